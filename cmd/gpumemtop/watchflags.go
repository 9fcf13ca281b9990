package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/gpumemtop/gpumemtop/internal/cli/units"
	"github.com/gpumemtop/gpumemtop/internal/stream"
)

// watchFlags are those of a command that watches running processes for a while.
type watchFlags struct {
	*traceFlags
	connect  *connectFlag
	duration time.Duration
}

func addWatchFlags(cmd *cobra.Command) *watchFlags {
	f := &watchFlags{traceFlags: addTraceFlags(cmd).withPIDs(), connect: addConnectFlag(cmd)}
	cmd.Flags().VarP((*units.Duration)(&f.duration), "duration", "d",
		"stop after this `TIME`, such as 10s (default: at Ctrl-C, or when the processes of -p are gone)")
	return f
}

// watch traces until the time is up, a signal comes, the processes are gone or
// abort is closed. Once it has begun, an error means that the stream broke off.
func (f *watchFlags) watch(sink stream.Sink, abort <-chan struct{}) (begun bool, err error) {
	options, err := f.options(false)
	if err != nil {
		return false, err
	}
	if f.cmd.Flags().Changed("duration") && f.duration == 0 {
		return false, usageError{errors.New("-d 0: give a time above 0, or leave -d out to watch until Ctrl-C")}
	}
	endings := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) {
		endings = append(endings, syscall.SIGHUP)
	}
	signalled, stop := signal.NotifyContext(context.Background(), endings...)
	// The handlers outlast the watch, so that a signal that sudo or a process group
	// delivers twice cannot cost the output. One that comes a second later does kill.
	context.AfterFunc(signalled, func() { time.AfterFunc(time.Second, stop) })
	withheld, open := stream.Withhold(sink)
	live, err := f.connect.start(options, withheld)
	if err != nil {
		return false, err
	}
	open()
	fmt.Fprintln(os.Stderr, "gpumemtop: tracing")
	var timeUp <-chan time.Time
	if f.duration > 0 {
		timeUp = time.After(f.duration)
	}
	select {
	case <-signalled.Done():
	case <-timeUp:
	case <-live.Done():
	case <-abort:
	}
	return true, live.Close()
}

// refuseFlags names the first of some flags that was given where it has no meaning.
func refuseFlags(cmd *cobra.Command, why string, names ...string) error {
	for _, name := range names {
		if cmd.Flags().Changed(name) {
			return usageError{fmt.Errorf("--%s %s", name, why)}
		}
	}
	return nil
}
