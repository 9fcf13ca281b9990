package doctor

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/gpumemtop/gpumemtop/internal/apis/registry"
	"github.com/gpumemtop/gpumemtop/internal/host/procs"
	"github.com/gpumemtop/gpumemtop/internal/source"
	"github.com/gpumemtop/gpumemtop/internal/source/library"
)

// readableLibraries is what can be learnt without probes: the runtimes that a process
// has mapped or, for PID 0, those that are installed.
func readableLibraries(pid int) (found []source.Library) {
	table := registry.Table(false)
	root, paths, users := os.Getpid(), library.Installed(table), []int(nil)
	if pid != 0 {
		root, paths, users = pid, mappedCode(pid), []int{pid}
	}
	inspector := library.NewInspector(table)
	for _, path := range paths {
		contents, err := inspect(inspector, root, path)
		switch {
		case err != nil && table.NamedLikeRuntime(filepath.Base(path)):
			found = append(found, source.Library{Path: path, Problem: err.Error(), PIDs: users})
		case contents != nil && contents.Counted:
			found = append(found, source.Library{Path: path, Hooks: len(contents.Sites), PIDs: users})
		}
	}
	return found
}

func mappedCode(pid int) (paths []string) {
	mappings, _ := procs.Mappings(pid) // another user's are closed to us
	for _, mapping := range mappings {
		if mapping.Executable && mapping.Inode != 0 && !mapping.Deleted && !slices.Contains(paths, mapping.Path) {
			paths = append(paths, mapping.Path)
		}
	}
	return paths
}

func inspect(inspector *library.Inspector, pid int, path string) (*library.Contents, error) {
	file, err := procs.OpenInRoot(pid, path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	return inspector.Inspect(file, info.Size())
}
