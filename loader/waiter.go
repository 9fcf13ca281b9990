package loader

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// waiter waits for a probe's wake-up, a doorbell or a time.
type waiter struct {
	poller, doorbell *os.File
	rawPoller        syscall.RawConn
}

func newWaiter(ring int) (*waiter, error) {
	poller, pollerErr := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	doorbell, doorbellErr := unix.Eventfd(0, unix.EFD_CLOEXEC)
	// Edge-triggered: a ring that merely holds records must not end a wait.
	edge := &unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLET}
	err := errors.Join(pollerErr, doorbellErr, unix.SetNonblock(poller, true),
		unix.EpollCtl(poller, unix.EPOLL_CTL_ADD, ring, edge), unix.EpollCtl(poller, unix.EPOLL_CTL_ADD, doorbell, edge))
	w := &waiter{poller: os.NewFile(uintptr(poller), "epoll"), doorbell: os.NewFile(uintptr(doorbell), "eventfd")}
	if err == nil {
		w.rawPoller, err = w.poller.SyscallConn()
	}
	if err != nil {
		w.close()
		return nil, fmt.Errorf("wait on the ring: %w", err)
	}
	return w, nil
}

// An interruption just ends the wait.
func woken(poller uintptr, within time.Duration) bool {
	var ready [2]unix.EpollEvent
	n, _ := unix.EpollWait(int(poller), ready[:], int(within.Milliseconds()))
	return n != 0
}

// block waits in the kernel, so that no other thread must run for this one to wake.
func (w *waiter) block(longest time.Duration) {
	_ = w.rawPoller.Control(func(poller uintptr) { woken(poller, longest) })
}

// park waits in Go's scheduler, whose monitor thread would keep polling a system call.
func (w *waiter) park(longest time.Duration) {
	_ = w.poller.SetReadDeadline(time.Now().Add(longest))
	_ = w.rawPoller.Read(func(poller uintptr) bool { return woken(poller, 0) })
}

func (w *waiter) ring() {
	_, _ = w.doorbell.Write([]byte{1, 0, 0, 0, 0, 0, 0, 0}) // fails only once nobody waits
}

func (w *waiter) close() {
	w.poller.Close()
	w.doorbell.Close()
}
