// Package peer tells who is at the other end of a Unix socket.
package peer

import (
	"errors"
	"fmt"
	"net"
	"os"

	"golang.org/x/sys/unix"
)

// Of returns the peer's credentials.
func Of(socket *net.UnixConn) (who *unix.Ucred, err error) {
	raw, err := socket.SyscallConn()
	if err != nil {
		return nil, err
	}
	controlErr := raw.Control(func(fd uintptr) { who, err = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED) })
	return who, errors.Join(controlErr, err)
}

// Check admits root, and the user that we run as.
func Check(socket *net.UnixConn) error {
	who, err := Of(socket)
	if err == nil && who.Uid != 0 && int(who.Uid) != os.Geteuid() {
		return fmt.Errorf("the socket is for root alone, and user %d is on it", who.Uid)
	}
	return err
}
