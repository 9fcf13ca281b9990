package main

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/host/procs"
	"github.com/gpumemtop/gpumemtop/internal/serve/remote"
	"github.com/gpumemtop/gpumemtop/internal/source/preflight"
	"github.com/gpumemtop/gpumemtop/internal/stream"
	"github.com/gpumemtop/gpumemtop/internal/stream/selection"
	"github.com/gpumemtop/gpumemtop/internal/tracer"
)

// liveStream is a tracer of our own, or a connection to the one in `serve`. A
// connection that ends is Done, and Close then says why.
type liveStream interface {
	Sync()
	Deepen(pid int) error
	Done() <-chan struct{}
	Close() error
}

// connectFlag chooses between the two.
type connectFlag struct {
	cmd     *cobra.Command
	connect bool
	socket  string
}

func addConnectFlag(cmd *cobra.Command) *connectFlag {
	f := &connectFlag{cmd: cmd}
	cmd.Flags().BoolVar(&f.connect, "connect", false, "read from a running 'gpumemtop serve', which knows processes from their birth")
	cmd.Flags().StringVar(&f.socket, "socket", remote.DefaultSocket, "`PATH` of that server's socket; implies --connect")
	return f
}

func (f *connectFlag) wanted() bool { return f.connect || f.cmd.Flags().Changed("socket") }

// tracerFlags are those that change the probes.
var tracerFlags = []string{"no-stacks", "deep", "buffer", "exclude-user", "exclude-cgroup"}

// asksToTrace reports whether a flag was given that only a tracer of our own can follow.
func (f *connectFlag) asksToTrace() bool {
	return slices.ContainsFunc(tracerFlags, f.cmd.Flags().Changed)
}

// usesServer is true also for someone who may not trace, but whom a server answers.
func (f *connectFlag) usesServer() bool {
	return f.wanted() || preflight.Privileges() != nil && !f.asksToTrace() && remote.Reachable(f.socket)
}

func (f *connectFlag) start(options tracer.Options, sink stream.Sink) (liveStream, error) {
	if f.usesServer() {
		return f.startViewer(options.PIDs, sink)
	}
	return tracer.Start(options, sink)
}

func (f *connectFlag) startViewer(pids []int, sink stream.Sink) (*remote.Client, error) {
	const why = "does not go with --connect, for a viewer never changes the probes: give it to `gpumemtop serve`"
	if err := refuseFlags(f.cmd, why, tracerFlags...); err != nil {
		return nil, err
	}
	return remote.Connect(f.socket, pids, sink)
}

// screenStream is a liveStream, with what the screen says of it.
type screenStream struct {
	liveStream
	// Origin is "server", "drivers", or empty for a tracer of our own.
	Origin string
	// Advice is one line on how to get more, or empty.
	Advice string
}

// startScreen opens the best stream that we may have: our own trace, a server's, or the drivers' view.
func (f *connectFlag) startScreen(options tracer.Options, sink stream.Sink) (screenStream, error) {
	switch {
	case f.usesServer():
		viewer, err := f.startViewer(options.PIDs, sink)
		if err == nil && viewer.OwnOnly() {
			return screenStream{viewer, "server", "You see your own processes in full. Of other users', only root sees more."}, nil
		}
		return screenStream{viewer, "server", ""}, err
	case preflight.Privileges() == nil || f.asksToTrace():
		live, err := tracer.Start(options, sink)
		if remote.Reachable(f.socket) {
			return screenStream{live, "", "A server is running: with --connect you see processes from their birth."}, err
		}
		return screenStream{liveStream: live}, err
	}
	live, err := startDriversOnly(options.PIDs, sink)
	return screenStream{live, "drivers", "The drivers' view. For lines: sudo gpumemtop, or gpumemtop run -- CMD"}, err
}

func startDriversOnly(pids []int, sink stream.Sink) (liveStream, error) {
	if len(pids) == 0 {
		return tracer.StartDriversOnly(sink), nil
	}
	for _, pid := range pids {
		if _, err := procs.Describe(pid); err != nil {
			return nil, fmt.Errorf("-p %d: there is no such process: `ps -e` lists them", pid)
		}
	}
	filter := selection.Of(selection.Choice{PIDs: pids})
	return tracer.StartDriversOnly(func(batch []events.Event) {
		chosen, _ := filter.Apply(batch) // only a checkpoint can fail
		sink(chosen)
	}), nil
}
