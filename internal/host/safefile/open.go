package safefile

import (
	"errors"
	"io/fs"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// ErrNotRegular is the refusal to open a FIFO, a device, a folder or one of the
// kernel's own files, since opening or reading those can block or have effects.
var ErrNotRegular = errors.New("not a regular file")

// Root is a folder that no symbolic link or ".." leads out of. A process's root stays
// usable after the process has exited.
type Root struct{ dir *os.File }

// OpenRoot holds a folder.
func OpenRoot(path string) (*Root, error) {
	dir, err := os.OpenFile(path, unix.O_PATH|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	return &Root{dir}, nil
}

// Close lets go of the folder.
func (r *Root) Close() { r.dir.Close() }

// Open opens a regular file for reading.
func (r *Root) Open(path string) (*os.File, error) {
	handle, err := r.resolve(path, unix.O_PATH)
	if err != nil {
		return nil, err
	}
	defer unix.Close(handle)
	return reopenRegular(handle, path)
}

// OpenFolder opens a folder for listing.
func (r *Root) OpenFolder(path string) (*os.File, error) {
	fd, err := r.resolve(path, unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), path), nil
}

func (r *Root) resolve(path string, flags uint64) (fd int, err error) {
	const maxTries = 16 // a rename or mount elsewhere asks for another
	dir, err := r.dir.SyscallConn()
	if err != nil {
		return -1, err
	}
	how := unix.OpenHow{Flags: flags | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_MAGICLINKS}
	closed := dir.Control(func(root uintptr) {
		for range maxTries {
			if fd, err = unix.Openat2(int(root), path, &how); !errors.Is(err, unix.EAGAIN) && !errors.Is(err, unix.EINTR) {
				break
			}
		}
		// The probes need a newer kernel, so without openat2 we watch only our own command.
		if errors.Is(err, unix.ENOSYS) {
			fd, err = unix.Openat(int(root), "./"+path, int(how.Flags), 0)
		}
	})
	if err = errors.Join(closed, err); err != nil {
		return -1, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return fd, nil
}

// OpenLink opens the regular file behind a link that the kernel made, such as those
// in /proc/PID/map_files.
func OpenLink(path string) (*os.File, error) {
	handle, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	defer unix.Close(handle)
	return reopenRegular(handle, path)
}

// reopenRegular opens the very file that an O_PATH descriptor names, so that it
// cannot be swapped for another after the check.
func reopenRegular(handle int, name string) (*os.File, error) {
	if err := checkRegular(handle); err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	// Without O_NONBLOCK, a lease on the file would hold up the open.
	fd, err := unix.Open("/proc/self/fd/"+strconv.Itoa(handle), unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	return os.NewFile(uintptr(fd), name), nil
}

func checkRegular(handle int) error {
	var stat unix.Stat_t
	if err := unix.Fstat(handle, &stat); err != nil {
		return err
	}
	if stat.Mode&unix.S_IFMT != unix.S_IFREG {
		return ErrNotRegular
	}
	var filesystem unix.Statfs_t
	if err := unix.Fstatfs(handle, &filesystem); err != nil {
		return err
	}
	switch filesystem.Type {
	case unix.PROC_SUPER_MAGIC, unix.SYSFS_MAGIC, unix.DEBUGFS_MAGIC, unix.TRACEFS_MAGIC:
		return ErrNotRegular
	}
	return nil
}
