package procs

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Mapping is one range of a process's address space.
type Mapping struct {
	Start, End, Offset uint64
	Executable         bool
	// Device and Inode are 0 for anonymous memory. On an overlay they may be the
	// overlay's own, not those of the file below.
	Device, Inode uint64
	// Path is as in the process's root. It may be empty, or a name like "[stack]".
	Path    string
	Deleted bool
}

// maxMapsBytes is room for a million mappings, the most that distributions allow.
const maxMapsBytes = 128 << 20

// Mappings lists all of a process's mappings, in order of address. A process that exits or
// starts another program meanwhile gives fs.ErrNotExist.
func Mappings(pid int) (mappings []Mapping, err error) {
	err = ThroughLiveThread(pid, func(dir string) error {
		file, err := os.Open(dir + "/maps")
		if err != nil {
			return err
		}
		defer file.Close()
		mappings, err = wholeMappings(file)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("read the mappings of process %d: %w", pid, err)
	}
	return mappings, nil
}

// wholeMappings refuses a listing that ended early, as the kernel's does, with no error, once
// the address space is gone. The stack comes after all libraries.
func wholeMappings(maps io.Reader) ([]Mapping, error) {
	mappings, err := parseMappings(maps)
	if err == nil && !slices.ContainsFunc(mappings, func(m Mapping) bool { return m.Path == "[stack]" }) {
		return nil, fs.ErrNotExist
	}
	return mappings, err
}

// parseMappings stands in for procfs's parser, which has no bound and changes the
// spaces in paths.
func parseMappings(maps io.Reader) ([]Mapping, error) {
	var mappings []Mapping
	limited := &io.LimitedReader{R: maps, N: maxMapsBytes}
	lines := bufio.NewScanner(limited)
	for lines.Scan() {
		if limited.N == 0 {
			return nil, fmt.Errorf("the list is longer than %d MiB", maxMapsBytes>>20)
		}
		mapping, err := parseMapping(lines.Text())
		if err != nil {
			return nil, err
		}
		mappings = append(mappings, mapping)
	}
	return mappings, lines.Err()
}

var errMalformedMapping = errors.New("malformed mapping")

// parseMapping reads "start-end perms offset major:minor inode   path".
func parseMapping(line string) (Mapping, error) {
	rest, valid := line, true
	field := func(end string) (text string) {
		text, rest, _ = strings.Cut(rest, end)
		return text
	}
	number := func(end string, base int) uint64 {
		value, err := strconv.ParseUint(field(end), base, 64)
		valid = valid && err == nil
		return value
	}
	var mapping Mapping
	mapping.Start, mapping.End = number("-", 16), number(" ", 16)
	mapping.Executable = strings.Contains(field(" "), "x")
	mapping.Offset = number(" ", 16)
	mapping.Device = unix.Mkdev(uint32(number(":", 16)), uint32(number(" ", 16)))
	mapping.Inode = number(" ", 10)
	if !valid || mapping.End < mapping.Start {
		return Mapping{}, fmt.Errorf("%w %q", errMalformedMapping, line)
	}
	path := strings.ReplaceAll(strings.TrimLeft(rest, " "), `\012`, "\n")
	mapping.Path, mapping.Deleted = strings.CutSuffix(path, " (deleted)")
	return mapping, nil
}
