package launch

import (
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gpumemtop/gpumemtop/internal/host/invoker"
)

// companionPatience bounds the wait for a companion that someone has stopped.
const companionPatience = 10 * time.Second

// companion is a process beside the command, with its user, session, cgroup and arguments.
// So a signal that goes to the whole job reaches it, and one for us alone does not. It can also keep
// the agent's files open for the job. Its code is in companion.c.
type companion struct {
	pid    int
	socket *os.File
}

func startCompanion(args []string, user *invoker.User, kept []*os.File, ownGroup bool) (*companion, error) {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("start the command's companion: %w", err)
	}
	_ = unix.SetNonblock(ends[0], true) // so that it takes a deadline
	c, theirs := &companion{socket: os.NewFile(uintptr(ends[0]), "companion")}, os.NewFile(uintptr(ends[1]), "companion")
	cmd := &exec.Cmd{Path: self, Args: append([]string{companionName}, args...), Dir: "/", Stdin: theirs, ExtraFiles: kept}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: ownGroup}
	if user != nil {
		cmd.SysProcAttr.Credential = &user.Credential
	}
	err = cmd.Start()
	if theirs.Close(); err == nil {
		c.pid = cmd.Process.Pid
		go func() { _ = cmd.Wait() }() // it has nothing to say by its status
		_, err = c.ask()
	}
	if err != nil {
		c.dismiss()
		return nil, fmt.Errorf("start the command's companion: %w", err)
	}
	return c, nil
}

func (c *companion) ask() (seen signalSet, err error) {
	if err = c.socket.SetDeadline(time.Now().Add(companionPatience)); err == nil {
		_, err = c.socket.Write([]byte{0})
	}
	if err == nil {
		err = binary.Read(c.socket, binary.NativeEndian, &seen)
	}
	return seen, err
}

// signalsSeen returns those that have come since the last time; none, if it has gone.
func (c *companion) signalsSeen() signalSet {
	seen, _ := c.ask()
	return seen
}

// dismiss lets it leave, which it does once nothing is left of the job.
func (c *companion) dismiss() { c.socket.Close() }
