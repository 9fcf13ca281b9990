// Package hold keeps a launched command and its descendants from running new code
// until that code has its probes.
//
// It uses ptrace, which the kernel undoes if we die. No system call is traced: the
// command stops only at a fork, an exec, an exit, a signal, and at the signal that
// a probe sends it when it maps a file that may be a runtime.
package hold

import (
	"errors"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/gpumemtop/gpumemtop/internal/source"
)

// Holder holds one process, and all that it starts.
type Holder struct{ session chan source.Session }

// Seize takes hold of a process. It must not be a child of this one, whose waits
// would be confused with ours.
func Seize(pid int) (*Holder, error) {
	holder := &Holder{session: make(chan source.Session, 1)}
	seized := make(chan error)
	go func() {
		// The hold belongs to this thread, and ends with it.
		runtime.LockOSThread()
		err := ptrace(unix.PTRACE_SEIZE, pid, unix.PTRACE_O_TRACEFORK|unix.PTRACE_O_TRACEVFORK|
			unix.PTRACE_O_TRACECLONE|unix.PTRACE_O_TRACEEXEC|unix.PTRACE_O_TRACEEXIT)
		seized <- err
		if err != nil {
			return
		}
		if session := <-holder.session; session != nil {
			serve(session)
		}
	}()
	if err := <-seized; err != nil {
		return nil, err
	}
	return holder, nil
}

// Serve lets the held processes run. With nil, it lets go of them.
func (h *Holder) Serve(session source.Session) { h.session <- session }

func serve(session source.Session) {
	for {
		var status unix.WaitStatus
		tid, err := unix.Wait4(-1, &status, unix.WALL|unix.WNOTHREAD, nil)
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return // none is left
		case status.Stopped():
			request, signal := answer(session, tid, int(status>>16), status.StopSignal())
			_ = ptrace(request, tid, int(signal)) // it may have been killed meanwhile
		}
	}
}

// answer does what a stop is for, and says how the thread is to go on.
func answer(session source.Session, tid, event int, signal unix.Signal) (request int, deliver unix.Signal) {
	switch event {
	case 0:
		if !session.TookHold(tid, int(signal)) {
			return unix.PTRACE_CONT, signal
		}
		return afterNewCode(session, tid), 0
	case unix.PTRACE_EVENT_EXEC:
		return afterNewCode(session, tid), 0
	case unix.PTRACE_EVENT_STOP:
		if signal != unix.SIGTRAP {
			return unix.PTRACE_LISTEN, 0 // job control has stopped it, and will continue it
		}
		if isMainThread(tid) { // a new child, which needs links of its own
			session.Settle()
		}
	case unix.PTRACE_EVENT_EXIT:
		if isMainThread(tid) {
			session.Ending(tid)
		}
	}
	return unix.PTRACE_CONT, 0
}

func afterNewCode(session source.Session, tid int) (request int) {
	session.Settle()
	// A process has one tracer at most. Debuggers and leak sanitizers show themselves
	// while they are loading, when they have just this thread.
	if session.NeedsPtrace(tid) {
		session.StopHolding()
		return unix.PTRACE_DETACH
	}
	return unix.PTRACE_CONT
}

func isMainThread(tid int) bool { return !errors.Is(unix.Tgkill(tid, tid, 0), unix.ESRCH) }

func ptrace(request, tid, data int) error {
	if _, _, errno := unix.Syscall6(unix.SYS_PTRACE, uintptr(request), uintptr(tid), 0, uintptr(data), 0, 0); errno != 0 {
		return errno
	}
	return nil
}
