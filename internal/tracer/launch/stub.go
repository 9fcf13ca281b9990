package launch

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/gpumemtop/gpumemtop/internal/host/invoker"
)

const (
	self              = "/proc/self/exe"
	statusAbandoned   = 125
	statusCannotStart = 126
	statusNotFound    = 127
)

// stub is the command before its exec. On their socket it says that it is ready,
// is told on a line what to preload, and then says why the exec failed, or nothing.
// That is an error number, or 0 and then why the agent could not be loaded.
type stub struct {
	cmd    *exec.Cmd
	socket *os.File
	name   string
}

func startStub(args []string, user *invoker.User) (*stub, error) {
	// The stub's end is inherited under its own number, so that every descriptor that
	// we inherited keeps its number too.
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		return nil, fmt.Errorf("start the command: %w", err)
	}
	unix.CloseOnExec(ends[0])
	s := &stub{socket: os.NewFile(uintptr(ends[0]), "stub"), name: args[0]}
	role := []string{stubRole, strconv.Itoa(ends[1]), inheritedSignals()}
	s.cmd = exec.Command(self, append(role, args...)...)
	s.cmd.Stdin, s.cmd.Stdout, s.cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	if user != nil {
		s.cmd.Env, s.cmd.SysProcAttr = user.Environ(), &syscall.SysProcAttr{Credential: &user.Credential}
	}
	err = s.cmd.Start()
	unix.Close(ends[1])
	if err != nil {
		s.socket.Close()
		return nil, fmt.Errorf("start the command: %w", err)
	}
	if _, err := io.ReadFull(s.socket, make([]byte, 1)); err != nil {
		s.abandon()
		return nil, fmt.Errorf("start the command: %w", err)
	}
	return s, nil
}

// userFor returns nil where the command is to have our own identity.
func userFor(command Command) (*invoker.User, error) {
	if command.User == "" {
		return invoker.Sudoer()
	}
	user, err := invoker.Lookup(command.User)
	switch {
	case err != nil:
		return nil, fmt.Errorf("--user: %w", err)
	case int(user.Credential.Uid) == os.Geteuid():
		return nil, nil
	case os.Geteuid() != 0:
		return nil, errors.New("--user needs root: run it with sudo")
	}
	return user, nil
}

func (s *stub) abandon() {
	s.socket.Close()
	_ = s.cmd.Wait() // it exits when it finds the socket closed
}

// release lets the stub exec, and returns a *StartError if that fails.
func (s *stub) release(library string) error {
	defer s.socket.Close()
	_, _ = fmt.Fprintln(s.socket, library) // if it has been killed, its status tells
	reply, _ := io.ReadAll(s.socket)
	if len(reply) == 0 {
		return nil
	}
	errno := syscall.Errno(reply[0])
	if errno == 0 {
		return fmt.Errorf("load the agent: %s; where that is forbidden, use --source probes --no-hold", reply[1:])
	}
	if errno != unix.ENOENT {
		return &StartError{statusCannotStart, fmt.Errorf("cannot run %s: %w", s.name, errno)}
	}
	err := fmt.Errorf("cannot run %s: it, or its interpreter, was not found", s.name)
	if os.Getenv("SUDO_UID") != "" && !strings.Contains(s.name, "/") {
		err = fmt.Errorf("%w; sudo resets PATH, so leave sudo out: gpumemtop does not need it", err)
	}
	return &StartError{statusNotFound, err}
}

func stubMain(args []string) int {
	if len(args) < 3 {
		return statusAbandoned
	}
	fd, _ := strconv.Atoi(args[0])
	unix.CloseOnExec(fd)
	socket := os.NewFile(uintptr(fd), "stub")
	if _, err := socket.Write([]byte{1}); err != nil {
		return statusAbandoned
	}
	library, err := bufio.NewReader(socket).ReadString('\n')
	if err != nil {
		return statusAbandoned
	}
	// The agent's own execve puts it into the command, as into each later program.
	if library = strings.TrimSpace(library); library != "" {
		if err := loadAgent(library); err != nil {
			fmt.Fprint(socket, "\x00", err)
			return statusAbandoned
		}
	}
	restoreSignals(args[1])
	_, _ = socket.Write([]byte{byte(execFromPath(args[2:]))})
	return statusCannotStart
}

// execFromPath searches as a shell does, and returns only on failure.
func execFromPath(args []string) syscall.Errno {
	candidates := []string{args[0]}
	if !strings.Contains(args[0], "/") && args[0] != "" {
		path, set := os.LookupEnv("PATH")
		if !set {
			path = "/usr/bin:/bin"
		}
		candidates = nil
		for dir := range strings.SplitSeq(path, ":") {
			candidates = append(candidates, filepath.Join(dir, args[0]))
		}
	}
	worst := unix.ENOENT
	for _, candidate := range candidates {
		errno := become(candidate, args)
		if errno == unix.ENOEXEC { // a script without a #! line
			errno = become("/bin/sh", append([]string{"sh", candidate}, args[1:]...))
		}
		// A folder of PATH that we may not enter does not make a missing command forbidden.
		if _, statErr := os.Stat(candidate); errno != unix.ENOENT && (statErr == nil || len(candidates) == 1) {
			worst = errno
		}
	}
	return worst
}
