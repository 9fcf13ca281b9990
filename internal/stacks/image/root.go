package image

import (
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/gpumemtop/gpumemtop/internal/host/elffile"
	"github.com/gpumemtop/gpumemtop/internal/host/procs"
)

// Root is a process's root folder. Unlike procs.OpenInRoot, it still finds debug files
// after the process has exited.
type Root struct{ dir *os.File }

// OpenRoot holds a process's root.
func OpenRoot(pid int) (root *Root, err error) {
	err = procs.ThroughLiveThread(pid, func(dir string) error {
		opened, err := os.OpenFile(dir+"/root", unix.O_PATH|unix.O_DIRECTORY, 0)
		if err == nil {
			root = &Root{opened}
		}
		return err
	})
	return root, err
}

// Close lets go of the folder.
func (r *Root) Close() { r.dir.Close() }

// OpenELF opens a file within the root, and returns the function that closes it.
func (r *Root) OpenELF(path string) (parsed *elffile.File, closeFile func(), err error) {
	opened, err := openFile(func() (*os.File, error) { return r.open(path) })
	if err != nil {
		return nil, nil, err
	}
	if parsed, err = elffile.Open(opened, int64(opened.identity.size)); err != nil {
		opened.close()
		return nil, nil, err
	}
	return parsed, opened.close, nil
}

// open takes only a regular file that occupies storage, which none in /proc or /sys does.
func (r *Root) open(path string) (*os.File, error) {
	handle, err := procs.ResolveBelow(int(r.dir.Fd()), path, unix.O_PATH)
	if err != nil {
		return nil, err
	}
	defer unix.Close(handle)
	var stat unix.Stat_t
	if unix.Fstat(handle, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG || stat.Blocks == 0 {
		return nil, procs.ErrNotRegular
	}
	return os.OpenFile("/proc/self/fd/"+strconv.Itoa(handle), os.O_RDONLY|unix.O_NONBLOCK, 0)
}
