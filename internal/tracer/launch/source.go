package launch

import (
	"errors"
	"strings"

	"github.com/gpumemtop/gpumemtop/internal/source/agent"
	"github.com/gpumemtop/gpumemtop/internal/source/preflight"
	"github.com/gpumemtop/gpumemtop/internal/tracer"
)

// Source is the choice of how calls are seen. It is the value of a flag.
type Source string

const (
	// Auto takes the probes where we may load them as we are, and otherwise the agent.
	Auto Source = "auto"
	// Probes asks for sudo, if need be.
	Probes Source = "probes"
	// Agent needs no privilege.
	Agent Source = agent.Name
)

func (s *Source) String() string { return string(*s) }

// Type implements pflag.Value.
func (s *Source) Type() string { return "string" }

// Set implements pflag.Value.
func (s *Source) Set(name string) error {
	switch chosen := Source(strings.ToLower(name)); chosen {
	case Auto, Probes, Agent:
		*s = chosen
		return nil
	}
	return errors.New("choose auto, probes or agent")
}

var errHeapNeedsProbes = errors.New("the agent does not trace the heap: use --source probes")

// start calls one of two functions, or the second after the first has failed.
func (s Source) start(options tracer.Options, startProbes, startAgent func() error) (withProbes bool, err error) {
	switch {
	case s == Agent && options.Heap:
		return false, errHeapNeedsProbes
	case s == Probes || options.Heap:
		return true, startProbes()
	case s != Agent && preflight.All() == nil && startProbes() == nil:
		// Only trying tells whether the kernel is new enough, and our root is the real one.
		return true, nil
	}
	return false, startAgent()
}
