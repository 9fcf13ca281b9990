package procs

import (
	"encoding/json"
	"io"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

const (
	maxNodeFileBytes = 8 << 20
	maxFolderEntries = 16384
)

// nodeRoot is a folder under which the machine's own files lie.
type nodeRoot string

const ownRoot nodeRoot = "/"

// nodeRoots starts with the root of process 1 if that is not ours, as in a
// container that shares the host's PIDs.
var nodeRoots = sync.OnceValue(func() []nodeRoot {
	const initRoot = "/proc/1/root"
	theirs, theirsErr := os.Stat(initRoot)
	ours, oursErr := os.Stat(string(ownRoot))
	if theirsErr == nil && oursErr == nil && !os.SameFile(theirs, ours) {
		return []nodeRoot{initRoot, ownRoot}
	}
	return []nodeRoot{ownRoot}
})

func (r nodeRoot) open() (int, error) {
	return unix.Open(string(r), unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
}

// read returns the start of a regular file, or nothing.
func (r nodeRoot) read(path string) []byte {
	root, err := r.open()
	if err != nil {
		return nil
	}
	defer unix.Close(root)
	file, err := openBelow(root, path)
	if err != nil {
		return nil
	}
	defer file.Close()
	data, _ := io.ReadAll(io.LimitReader(file, maxNodeFileBytes))
	return data
}

// list returns the names in a folder, or none.
func (r nodeRoot) list(path string) []string {
	root, err := r.open()
	if err != nil {
		return nil
	}
	defer unix.Close(root)
	fd, err := ResolveBelow(root, path, unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return nil
	}
	dir := os.NewFile(uintptr(fd), path)
	defer dir.Close()
	names, _ := dir.Readdirnames(maxFolderEntries)
	return names
}

// readJSON returns the zero value for a file that is missing or malformed.
func readJSON[T any](root nodeRoot, path string) T {
	var value, zero T
	if json.Unmarshal(root.read(path), &value) != nil {
		return zero
	}
	return value
}
