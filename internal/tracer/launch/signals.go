package launch

import (
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gpumemtop/gpumemtop/internal/host/clock"
)

const (
	// spread is how long a service manager or scheduler may take to signal all processes of a job.
	spread = 50 * time.Millisecond
	// reportGrace is how long after the command's end signals still leave us to write the report.
	reportGrace = 10 * time.Second
)

// caughtSignal is struct caught_signal.
type caughtSignal struct {
	Number int64
	Time   time.Duration
}

// relay passes on to the command the signals that were sent to us alone. The others have reached
// it already, and many programs take a second one as an order to drop everything.
type relay struct {
	send func(syscall.Signal)
	// seenByJob returns the signals that the rest of the job has had since the last time.
	seenByJob func() signalSet
	// sharedUntil has, for each signal, when we last learnt that the job had it too.
	sharedUntil [64 + 1]time.Duration
}

// relaySignals returns a function to call once the command has ended. The insider is in our process
// group and the outsider is not, so one of them has had the same signals as the command.
func relaySignals(command *os.Process, insider, outsider *companion) (stop func(), err error) {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC|unix.O_NONBLOCK); err != nil {
		return nil, fmt.Errorf("relay signals: %w", err)
	}
	r := &relay{
		send: func(signal syscall.Signal) { _ = command.Signal(signal) }, // it may have ended
		seenByJob: func() signalSet {
			inside, outside := insider.signalsSeen(), outsider.signalsSeen()
			if group, err := unix.Getpgid(command.Pid); err == nil && group != unix.Getpgrp() {
				return outside
			}
			return inside
		},
	}
	catchSignals(command.Pid, ends[1])
	go r.run(os.NewFile(uintptr(ends[0]), "signals"))
	return func() { time.AfterFunc(reportGrace, releaseSignals) }, nil
}

func (r *relay) run(caught io.Reader) {
	for next := (caughtSignal{}); binary.Read(caught, binary.NativeEndian, &next) == nil; {
		time.Sleep(next.Time + spread - clock.Monotonic())
		seen, now := r.seenByJob(), clock.Monotonic()
		for signal := syscall.Signal(1); int(signal) < len(r.sharedUntil); signal++ {
			if seen.has(signal) {
				r.sharedUntil[signal] = now
			}
		}
		if next.Time > r.sharedUntil[next.Number] {
			r.send(syscall.Signal(next.Number))
		}
	}
}
