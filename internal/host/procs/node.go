package procs

import (
	"encoding/json"
	"io"
	"os"
	"sync"

	"github.com/gpumemtop/gpumemtop/internal/host/safefile"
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

// read returns the start of a regular file, or nothing.
func (r nodeRoot) read(path string) []byte {
	root, err := safefile.OpenRoot(string(r))
	if err != nil {
		return nil
	}
	defer root.Close()
	file, err := root.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	data, _ := io.ReadAll(io.LimitReader(file, maxNodeFileBytes))
	return data
}

// list returns the names in a folder, or none.
func (r nodeRoot) list(path string) []string {
	root, err := safefile.OpenRoot(string(r))
	if err != nil {
		return nil
	}
	defer root.Close()
	dir, err := root.OpenFolder(path)
	if err != nil {
		return nil
	}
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
