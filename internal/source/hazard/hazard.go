// Package hazard finds out whether this kernel's return probes kill processes
// that are confined by seccomp.
//
// From Linux 6.11 a probed function returns through a system call. Until later
// fixes, a filter that did not know that call applied to it like to any other.
// Version numbers do not tell, because of backports, so a child of ours tries.
package hazard

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/gpumemtop/gpumemtop/internal/host/procs"
)

const (
	childVariable = "GPUMEMTOP_SECCOMP_CHILD"
	// assumeVariable makes the child die as it would on an affected kernel.
	assumeVariable = "GPUMEMTOP_ASSUME_SECCOMP_HAZARD"
	// uretprobeCall is the number on x86-64. No other processor has that call, or uses the number.
	uretprobeCall = 335
)

// Explanation says what a failed trial means.
const Explanation = "this kernel kills seccomp-confined processes, such as those in containers, when a return probe fires in them"

// The child must be ready in any program that imports this package.
func init() {
	if os.Getenv(childVariable) != "" {
		os.Exit(child())
	}
}

func child() int {
	runtime.LockOSThread()
	// Go cannot walk a stack through a return probe, so nothing may interrupt the call.
	all := unix.Sigset_t{Val: [16]uint64{^uint64(0)}}
	if unix.PthreadSigmask(unix.SIG_BLOCK, &all, nil) != nil || unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) != nil {
		return 1
	}
	if _, err := io.ReadFull(os.Stdin, make([]byte, 1)); err != nil || confine() != nil {
		return 1
	}
	callLeaf()
	if os.Getenv(assumeVariable) != "" {
		_, _, _ = unix.RawSyscall(unix.SYS_GETPPID, 0, 0, 0)
	}
	return 0
}

// confine forbids the system call of return probes, and one that stands in for it.
func confine() error {
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: uretprobeCall, Jt: 2},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_GETPPID, Jt: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_KILL_PROCESS},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	_, _, errno := unix.RawSyscall(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return errno
	}
	return nil
}

// Attach puts a return probe at an offset of a file, for one process.
type Attach func(path string, offset uint64, pid int) (io.Closer, error)

// Trial is a child that waits to be probed.
type Trial struct {
	cmd   *exec.Cmd
	start io.WriteCloser
	err   error
}

const self = "/proc/self/exe"

// Prepare starts the child, which can then get ready while the probes load.
func Prepare() *Trial {
	t := &Trial{cmd: exec.Command(self)}
	t.cmd.Env = append(os.Environ(), childVariable+"=1")
	// A Ctrl-C is not for it.
	t.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if t.start, t.err = t.cmd.StdinPipe(); t.err == nil {
		t.err = t.cmd.Start()
	}
	return t
}

// Close ends the child, if Run has not.
func (t *Trial) Close() {
	if t.err == nil && t.cmd.ProcessState == nil {
		t.start.Close()
		_ = t.cmd.Wait() // it fails, having been told nothing
	}
}

// Run reports whether the confined child was killed by a return probe.
func (t *Trial) Run(attach Attach) (killed bool, err error) {
	offset, err := leafOffset()
	if err = errors.Join(t.err, err); err != nil {
		return false, err
	}
	cmd := t.cmd
	probe, err := attach(self, offset, cmd.Process.Pid)
	if err != nil {
		return false, err
	}
	// Detaching takes long, and nothing waits for it.
	defer func() { go probe.Close() }()
	if _, err := t.start.Write([]byte{1}); err != nil || cmd.Wait() == nil {
		return false, err
	}
	if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		return true, nil
	}
	// Where there is no seccomp, nothing can be confined.
	if _, err := unix.PrctlRetInt(unix.PR_GET_SECCOMP, 0, 0, 0, 0); errors.Is(err, unix.EINVAL) {
		return false, nil
	}
	return false, fmt.Errorf("the child ended with %s", cmd.ProcessState)
}

func leafOffset() (uint64, error) {
	mappings, err := procs.Mappings(os.Getpid())
	address := uint64(leafAddress())
	for _, mapping := range mappings {
		if mapping.Start <= address && address < mapping.End {
			return mapping.Offset + address - mapping.Start, nil
		}
	}
	return 0, errors.Join(errors.New("find our own code in /proc"), err)
}

// Confined reports whether any thread of a process is under seccomp.
func Confined(pid int) bool {
	tasks := "/proc/" + strconv.Itoa(pid) + "/task/"
	threads, _ := os.ReadDir(tasks)
	for _, thread := range threads {
		status, _ := os.ReadFile(tasks + thread.Name() + "/status")
		if _, mode, found := bytes.Cut(status, []byte("\nSeccomp:\t")); found && !bytes.HasPrefix(mode, []byte("0")) {
			return true
		}
	}
	return false
}
