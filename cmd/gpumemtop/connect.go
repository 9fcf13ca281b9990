package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/gpumemtop/gpumemtop/internal/serve/remote"
	"github.com/gpumemtop/gpumemtop/internal/stream"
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

func (f *connectFlag) start(options tracer.Options, sink stream.Sink) (liveStream, error) {
	if !f.wanted() {
		return tracer.Start(options, sink)
	}
	for _, name := range []string{"no-stacks", "deep", "buffer"} {
		if f.cmd.Flags().Changed(name) {
			return nil, usageError{fmt.Errorf("--%s does not go with --connect, for a viewer never changes the probes: give it to `gpumemtop serve`", name)}
		}
	}
	return remote.Connect(f.socket, options.PIDs, sink)
}

func serverRunning() bool { return remote.Running(remote.DefaultSocket) }
