package serve

import (
	"bufio"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/gpumemtop/gpumemtop/internal/cli/units"
)

const (
	maxDumps = 100
	// unfinished is the name of a dump until it is whole.
	unfinished = ".failure.part"
)

var dumpPattern = regexp.MustCompile(`^failure-\d{8}T\d{6}\.\d{3}Z-pid\d+\.gmt$`)

// dumpDir keeps the latest dumps within a limit, and touches no other file.
type dumpDir struct {
	root     *os.Root
	maxBytes int64
}

func openDumpDir(path string, maxBytes int64) (*dumpDir, error) {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(path)
	if err != nil {
		return nil, err
	}
	dir := &dumpDir{root: root, maxBytes: maxBytes}
	// Better to fail now than at the first failed allocation.
	if err := errors.Join(dir.writeUnfinished(nil), root.Remove(unfinished)); err != nil {
		root.Close()
		return nil, fmt.Errorf("write in %s: %w", path, err)
	}
	return dir, nil
}

// save returns the path of the new dump. Where the whole history is too large, it
// saves the latest part.
func (d *dumpDir) save(past excerpt, at time.Time, pid int) (string, error) {
	for len(past) > 1 && past.size() > d.maxBytes {
		past = past[1:]
	}
	if past.size() > d.maxBytes {
		return "", fmt.Errorf("it needs %s: raise --dump-limit", units.Bytes(uint64(past.size())))
	}
	name := fmt.Sprintf("failure-%sZ-pid%d.gmt", at.UTC().Format("20060102T150405.000"), pid)
	err := d.makeRoom(past.size())
	if err == nil {
		err = d.writeUnfinished(past)
	}
	if err == nil {
		err = d.publish(name)
	}
	if err != nil {
		_ = d.root.Remove(unfinished)
		return "", err
	}
	return filepath.Join(d.root.Name(), name), nil
}

func (d *dumpDir) writeUnfinished(past excerpt) error {
	_ = d.root.Remove(unfinished) // left by a crash
	file, err := d.root.OpenFile(unfinished, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriter(file)
	if err = past.writeTo(buffered); err == nil {
		err = buffered.Flush()
	}
	return errors.Join(err, file.Close())
}

func (d *dumpDir) publish(name string) error {
	info, err := d.root.Lstat(unfinished)
	if err != nil {
		return err
	}
	// The size was only an estimate until now.
	if err := d.makeRoom(info.Size()); err != nil {
		return err
	}
	return d.root.Rename(unfinished, name)
}

// makeRoom removes the oldest dumps until one more of that size fits.
func (d *dumpDir) makeRoom(bytes int64) error {
	entries, err := fs.ReadDir(d.root.FS(), ".")
	if err != nil {
		return err
	}
	count := 1
	for _, entry := range slices.Backward(entries) {
		if !dumpPattern.MatchString(entry.Name()) {
			continue
		}
		info, err := entry.Info()
		if err != nil || !info.Mode().IsRegular() {
			continue
		}
		if bytes, count = bytes+info.Size(), count+1; bytes > d.maxBytes || count > maxDumps {
			if err := d.root.Remove(entry.Name()); err != nil {
				return err
			}
		}
	}
	return nil
}
