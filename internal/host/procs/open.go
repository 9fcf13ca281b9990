package procs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// ErrNotRegular is the refusal to open a FIFO, a device, a folder or one of the
// kernel's own files, since opening or reading those can block or have effects.
var ErrNotRegular = errors.New("not a regular file")

// OpenInRoot opens a regular file for reading as the process would find it: no
// symbolic link or ".." leads out of its root.
func OpenInRoot(pid int, path string) (*os.File, error) {
	var root int
	err := ThroughLiveThread(pid, func(dir string) (err error) {
		root, err = unix.Open(dir+"/root", unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("open the root of process %d: %w", pid, err)
	}
	defer unix.Close(root)
	return openBelow(root, path)
}

// OpenMapped opens the regular file behind one whole mapping, even if it has been
// deleted or replaced. It needs CAP_SYS_ADMIN or CAP_CHECKPOINT_RESTORE.
func OpenMapped(pid int, start, end uint64) (*os.File, error) {
	entry := fmt.Sprintf("/map_files/%x-%x", start, end)
	name := "/proc/" + strconv.Itoa(pid) + entry
	var handle int
	err := ThroughLiveThread(pid, func(dir string) (err error) {
		handle, err = unix.Open(dir+entry, unix.O_PATH|unix.O_CLOEXEC, 0)
		return err
	})
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	defer unix.Close(handle)
	return reopenRegular(handle, name)
}

func openBelow(root int, path string) (*os.File, error) {
	handle, err := ResolveBelow(root, path, unix.O_PATH)
	if err != nil {
		return nil, err
	}
	defer unix.Close(handle)
	return reopenRegular(handle, path)
}

// maxResolveTries bounds the retries that a rename or mount elsewhere asks for.
const maxResolveTries = 16

// ResolveBelow opens a path so that no symbolic link or ".." leads out of a root.
func ResolveBelow(root int, path string, flags uint64) (fd int, err error) {
	how := unix.OpenHow{Flags: flags | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_MAGICLINKS}
	for range maxResolveTries {
		fd, err = unix.Openat2(root, path, &how)
		if err == nil {
			return fd, nil
		}
		if !errors.Is(err, unix.EAGAIN) && !errors.Is(err, unix.EINTR) {
			break
		}
	}
	return -1, &fs.PathError{Op: "open", Path: path, Err: err}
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
