package procs

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"
)

// startDrift allows for two readings of one start time, which each go through the wall clock.
const startDrift = time.Second

// SameStart reports whether two start times can be those of one process.
func SameStart(a, b time.Time) bool { return a.Sub(b).Abs() < startDrift }

// Signal sends a signal to the process that started at that time, and never to a later one with its PID.
func Signal(pid int, started time.Time, signal syscall.Signal) error {
	ended := fmt.Errorf("process %d has ended", pid)
	// This holds a pidfd, so the process that is checked is the one that gets the signal.
	process, err := os.FindProcess(pid)
	if err != nil {
		return err
	}
	defer process.Release() //nolint:errcheck // it only closes the pidfd
	if info, err := Describe(pid); err != nil || info.Zombie || !SameStart(info.Started, started) {
		return ended
	}
	switch err := process.Signal(signal); {
	case errors.Is(err, os.ErrProcessDone):
		return ended
	case errors.Is(err, os.ErrPermission):
		return fmt.Errorf("process %d is another user's: use sudo", pid)
	default:
		return err
	}
}
