// Package clock reads the kernel's clocks, whose values the time package hides.
package clock

import (
	"time"

	"golang.org/x/sys/unix"
)

// Monotonic is the clock that the probes read.
func Monotonic() time.Duration { return read(unix.CLOCK_MONOTONIC) }

// SinceBoot goes on during a suspend, as the start times of processes do.
func SinceBoot() time.Duration { return read(unix.CLOCK_BOOTTIME) }

// Process is the processor time that this process has used.
func Process() time.Duration { return read(unix.CLOCK_PROCESS_CPUTIME_ID) }

// Thread is the processor time that the calling thread has used.
func Thread() time.Duration { return read(unix.CLOCK_THREAD_CPUTIME_ID) }

func read(id int32) time.Duration {
	var t unix.Timespec
	_ = unix.ClockGettime(id, &t) // every Linux has these clocks
	return time.Duration(t.Nano())
}
