package remote

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

const maxSocketPath = 107

// bind makes a socket with that mode, in place of a stale one.
func bind(path string, mode fs.FileMode) (*net.UnixListener, error) {
	if path == "" || path[0] == '@' || len(path) > maxSocketPath {
		return nil, fmt.Errorf("socket %q: give the path of a file, of at most %d bytes", path, maxSocketPath)
	}
	if err := makeFolder(filepath.Dir(path)); err != nil {
		return nil, fmt.Errorf("make the socket's folder: %w", err)
	}
	if err := removeStale(path); err != nil {
		return nil, err
	}
	// Linux gives the file the mode that the socket has before it is bound, less the umask.
	config := net.ListenConfig{Control: func(_, _ string, raw syscall.RawConn) (err error) {
		controlErr := raw.Control(func(fd uintptr) { err = unix.Fchmod(int(fd), 0o600) })
		return errors.Join(controlErr, err)
	}}
	socket, err := config.Listen(context.Background(), "unix", path)
	if err != nil {
		return nil, err
	}
	if err := widen(path, mode); err != nil {
		return nil, errors.Join(err, socket.Close())
	}
	return socket.(*net.UnixListener), nil
}

// widen never follows a link, which the folder's owner could have put in the socket's place.
func widen(path string, mode fs.FileMode) error {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return fmt.Errorf("open %s: %w", path, err)
	}
	file := os.NewFile(uintptr(fd), path)
	defer file.Close()
	if info, err := file.Stat(); err != nil || info.Mode().Type() != fs.ModeSocket {
		return fmt.Errorf("%s is no longer our socket", path)
	}
	return os.Chmod(fmt.Sprint("/proc/self/fd/", fd), mode)
}

// makeFolder lets anyone enter a folder that is ours, whatever the umask. Each socket guards itself.
func makeFolder(dir string) error {
	if _, err := os.Stat(dir); err == nil && (dir != filepath.Dir(DefaultSocket) || os.Geteuid() != 0) {
		return nil
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	return os.Chmod(dir, 0o755)
}

func removeStale(path string) error {
	info, err := os.Lstat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case info.Mode().Type() != fs.ModeSocket:
		return fmt.Errorf("%s exists and is not a socket: choose another path with --socket", path)
	}
	conn, err := net.Dial("unix", path)
	if errors.Is(err, unix.ECONNREFUSED) {
		return os.Remove(path)
	}
	if err == nil {
		conn.Close()
	}
	return fmt.Errorf("a server is already running on %s: view it with `gpumemtop --connect`, or choose another path with --socket", path)
}
