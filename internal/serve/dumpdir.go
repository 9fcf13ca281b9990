package serve

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/gpumemtop/gpumemtop/internal/cli/units"
	"github.com/gpumemtop/gpumemtop/internal/serve/remote"
)

const (
	// unfinished is the name of a file until it is whole.
	unfinished = ".failure.part"
	// catalogue says whose failure each dump is of. A dump that it lacks is root's alone to read.
	catalogue = ".dumps.json"
	nameTime  = "20060102T150405.000"
)

var dumpPattern = regexp.MustCompile(`^failure-(\d{8}T\d{6}\.\d{3})Z-pid(\d+)\.gmt$`)

// dumpDir keeps dumps within a limit, and touches no other file. One goroutine saves; any may read.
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
	// Better to fail now than at the first failed allocation. But a full disk may have room by then.
	err = dir.writeUnfinished(excerpt{}.writeTo)
	if _ = root.Remove(unfinished); err != nil && !errors.Is(err, syscall.ENOSPC) {
		root.Close()
		return nil, fmt.Errorf("write in %s: %w", path, err)
	}
	return dir, nil
}

// save returns the path of the new dump. Where the whole history is too large, it
// saves the latest part.
func (d *dumpDir) save(past excerpt, dump remote.Dump) (path string, err error) {
	for len(past) > 1 && past.size() > d.maxBytes {
		past = past[1:]
	}
	if past.size() > d.maxBytes {
		return "", fmt.Errorf("it needs %s: raise --dump-limit", units.Bytes(uint64(past.size())))
	}
	dump.Name = fmt.Sprintf("failure-%sZ-pid%d.gmt", dump.Time.UTC().Format(nameTime), dump.PID)
	defer d.root.Remove(unfinished) //nolint:errcheck // it is there only after an error
	kept, err := d.makeRoom(storedDump{dump, past.size()})
	if err != nil {
		return "", err
	}
	if err := d.writeUnfinished(past.writeTo); err != nil {
		return "", err
	}
	if err := d.root.Rename(unfinished, dump.Name); err != nil {
		return "", err
	}
	if err := d.writeUnfinished(func(out io.Writer) error { return json.NewEncoder(out).Encode(append(kept, dump)) }); err != nil {
		return "", err
	}
	return filepath.Join(d.root.Name(), dump.Name), d.root.Rename(unfinished, catalogue)
}

func (d *dumpDir) writeUnfinished(write func(io.Writer) error) error {
	_ = d.root.Remove(unfinished) // left by a crash
	file, err := d.root.OpenFile(unfinished, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriter(file)
	if err = write(buffered); err == nil {
		err = buffered.Flush()
	}
	return errors.Join(err, file.Close())
}

// makeRoom removes dumps until a fresh one fits, and returns those that are left.
func (d *dumpDir) makeRoom(fresh storedDump) ([]remote.Dump, error) {
	stored, err := d.stored()
	if err != nil {
		return nil, err
	}
	evicted, err := evictions(stored, fresh, d.maxBytes)
	if err != nil {
		return nil, err
	}
	for _, dump := range evicted {
		if err := d.root.Remove(dump.Name); err != nil {
			return nil, err
		}
	}
	return d.List()
}

// stored goes by the folder, since an administrator may have removed files. It has the oldest first.
func (d *dumpDir) stored() (stored []storedDump, err error) {
	entries, err := fs.ReadDir(d.root.FS(), ".")
	if err != nil {
		return nil, err
	}
	described := d.readCatalogue()
	for _, entry := range entries {
		parts := dumpPattern.FindStringSubmatch(entry.Name())
		if parts == nil {
			continue
		}
		info, err := entry.Info()
		if err != nil || !info.Mode().IsRegular() {
			continue
		}
		dump := remote.Dump{Name: entry.Name()}
		dump.Time, _ = time.Parse(nameTime, parts[1])
		dump.PID, _ = strconv.Atoi(parts[2])
		if at := slices.IndexFunc(described, func(known remote.Dump) bool { return known.Name == dump.Name }); at >= 0 {
			dump = described[at]
		}
		stored = append(stored, storedDump{dump, info.Size()})
	}
	return stored, nil
}

// readCatalogue trusts only a file of our own, since it says who may read what.
func (d *dumpDir) readCatalogue() (dumps []remote.Dump) {
	file, err := d.root.OpenFile(catalogue, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() || json.NewDecoder(file).Decode(&dumps) != nil {
		return nil
	}
	return dumps
}

// List implements remote.Dumps.
func (d *dumpDir) List() ([]remote.Dump, error) {
	stored, err := d.stored()
	dumps := make([]remote.Dump, len(stored))
	for i := range stored {
		dumps[i] = stored[i].Dump
	}
	return dumps, err
}

// Open implements remote.Dumps.
func (d *dumpDir) Open(name string) (io.ReadCloser, error) { return d.root.Open(name) }
