package launch

import (
	"errors"
	"os"
	"strings"

	"github.com/gpumemtop/gpumemtop/internal/host/invoker"
	"github.com/gpumemtop/gpumemtop/internal/source/agent"
	"github.com/gpumemtop/gpumemtop/internal/stream"
	"github.com/gpumemtop/gpumemtop/internal/tracer"
)

const preloadVariable = "LD_PRELOAD"

// Children is a trace of the programs that this process starts, from their first call.
type Children struct {
	*tracer.Tracer
	job   *job
	holds *agent.Server // nil with the agent as the source
	// preloaded is what the variable was before.
	preloaded string
}

// TraceChildren puts the agent into our own environment, until Close. The children must run as
// whoever typed our command. With the probes, we must be root ourselves.
func TraceChildren(source Source, options tracer.Options, sink stream.Sink) (*Children, error) {
	user, err := invoker.Sudoer()
	if err != nil {
		return nil, err
	}
	c := &Children{preloaded: os.Getenv(preloadVariable)}
	if c.job, err = startJob(nil, user); err != nil {
		return nil, err
	}
	options.PIDs = []int{os.Getpid()}
	withProbes, err := source.start(options, func() (err error) {
		c.Tracer, err = tracer.Start(options, sink)
		return err
	}, func() (err error) {
		c.Tracer, err = c.job.observe(options, sink)
		return err
	})
	if err != nil {
		c.job.close()
		return nil, err
	}
	library, err := c.job.writeLibrary(options, withProbes)
	if err == nil && withProbes {
		c.holds, err = agent.ServeHolds(c.job.Rendezvous, c.Admit)
	}
	if err == nil {
		err = os.Setenv(preloadVariable, strings.TrimSuffix(library+":"+c.preloaded, ":"))
	}
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// Close returns once all calls so far have reached the sink.
func (c *Children) Close() error {
	defer c.job.close()
	if c.holds != nil {
		c.holds.Close()
		if c.job.Unheard() > 0 {
			c.Distrust()
		}
	}
	return errors.Join(c.Tracer.Close(), os.Setenv(preloadVariable, c.preloaded))
}
