// Package verify observes the generator with the real probes, and compares each
// figure with what the generator's own book or a recording says.
package verify

import (
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/gpumemtop/gpumemtop/internal/apis/opencl"
	"github.com/gpumemtop/gpumemtop/internal/cli/phases"
	"github.com/gpumemtop/gpumemtop/internal/cli/pidflag"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/stream"
	"github.com/gpumemtop/gpumemtop/internal/tracer"
	"github.com/gpumemtop/gpumemtop/internal/workload/generator"
	"github.com/gpumemtop/gpumemtop/internal/workload/replay/script"
	"github.com/gpumemtop/gpumemtop/internal/workload/tally"
)

// Tracer is a running trace.
type Tracer interface {
	// Epoch is the start of the trace on CLOCK_MONOTONIC, in nanoseconds.
	Epoch() int64
	// Close returns once all calls so far have reached the sink.
	Close() error
}

// Options say what to verify, and with what.
type Options struct {
	Generator *generator.Generator
	// Trace must cover this process's future children, and their hot calls.
	Trace  func(stream.Sink) (Tracer, error)
	Timer  *phases.Timer
	Target generator.Target
	// Every lists each figure, and not only the main ones and those that differ.
	Every bool

	// For scenarios.
	Only    []string
	Seed    uint64
	Exhaust bool

	// For a recording.
	pidflag.Value
}

// TraceOptions suit Options.Trace. The ring is large because every core may be
// making calls, and none is left to read them.
func TraceOptions(stacks bool) tracer.Options {
	return tracer.Options{PIDs: []int{os.Getpid()}, Stacks: stacks, Deep: true, BufferBytes: 64 << 20}
}

// Scenarios runs the built-in scenarios at the same time, and writes the comparison.
// It returns an error if a figure differs.
func Scenarios(options Options, w io.Writer) error {
	stop := options.Timer.Start("find device")
	offer, err := options.Generator.Describe(options.Target)
	if stop(); err != nil {
		return err
	}
	names := offer.Scenarios
	if len(options.Only) > 0 {
		names = options.Only
	}
	for _, name := range names {
		if !slices.Contains(offer.Scenarios, strings.ToLower(name)) {
			return generator.UnknownScenario(name)
		}
	}
	books, failures := make([]tally.Book, len(names)), make([]error, len(names))
	seen, err := observe(options, func() error {
		defer options.Timer.Start("run workloads")()
		// Each has a context, which on a small GPU is a good part of its memory.
		room := make(chan struct{}, max(4, min(offer.Memory>>28, uint64(len(names)))))
		var group sync.WaitGroup
		for i, name := range names {
			room <- struct{}{}
			group.Go(func() {
				books[i], failures[i] = runScenario(options, name)
				<-room
			})
		}
		group.Wait()
		return nil
	})
	if err != nil {
		return err
	}
	defer options.Timer.Start("compare")()
	subjects := make([]subject, len(names))
	for i := range subjects {
		subjects[i] = judgeScenario(names[i], &books[i], failures[i], seen)
	}
	heading := fmt.Sprintf("Scenarios on %s, on %s (seen as %s), with seed %d.", offer.Device, offer.Platform, seen.devices(),
		options.Seed)
	return conclude(w, heading, subjects, "", options.Every)
}

func runScenario(options Options, name string) (tally.Book, error) {
	return generator.Ask[tally.Book](options.Generator, append(options.Target.Args(), name, "--"+generator.BookFlag, "--pace=2ms",
		"--seed="+strconv.FormatUint(options.Seed, 10), "--exhaust="+strconv.FormatBool(options.Exhaust))...)
}

func judgeScenario(name string, b *tally.Book, failure error, seen *observation) subject {
	s := subject{name: name}
	switch {
	case failure != nil:
		s.failed, s.remarks = true, []string{failure.Error()}
	case b.Skipped != "":
		s.remarks = []string{"it cannot run here: " + b.Skipped}
	default:
		s.compareBook("", b, seen)
	}
	return s
}

// devices names those that memory was counted on.
func (o *observation) devices() string {
	keys := map[string]bool{}
	for _, device := range o.figures.Devices {
		if device.Memory.Allocations > 0 {
			keys[device.Key] = true
		}
	}
	if len(keys) == 0 {
		return "no device"
	}
	return strings.Join(slices.Sorted(maps.Keys(keys)), " and ")
}

// Recording replays the recording at path, and writes how the replay compares with
// it. It returns an error if a figure differs.
func Recording(path string, options Options, w io.Writer) error {
	stop := options.Timer.Start("read recording")
	recorded, err := script.Open(path, options.PIDs, os.Stderr, options.Names...)
	if stop(); err != nil {
		return err
	}
	defer recorded.Close()
	var replay tally.Replay
	seen, err := observe(options, func() (err error) {
		defer options.Timer.Start("replay")()
		args := append([]string{generator.ReplayCommand, "--" + generator.BookFlag}, options.Target.Args()...)
		if chosen := options.String(); chosen != "" {
			args = append(args, "--pid="+chosen)
		}
		replay, err = generator.Ask[tally.Replay](options.Generator, append(args, "--", path)...)
		return err
	})
	if err != nil {
		return err
	}
	defer options.Timer.Start("compare")()
	heading := fmt.Sprintf("A replay of %s on %s, on %s (seen as %s).", path, replay.Device, replay.Platform, seen.devices())
	return conclude(w, heading, judgeReplay(recorded.Figures, &replay, seen), replay.DescribeOmissions(), options.Every)
}

func judgeReplay(recorded *snapshot.Snapshot, replay *tally.Replay, seen *observation) (subjects []subject) {
	standIns := map[uint32]*tally.Replayed{}
	for i := range replay.Processes {
		standIns[replay.Processes[i].Recorded] = &replay.Processes[i]
	}
	layered := false
	for _, process := range recorded.Processes {
		s := subject{name: fmt.Sprintf("%d %s", process.PID, process.Name)}
		standIn := standIns[uint32(process.ID)]
		switch {
		case standIn != nil:
			observed := seen.process(standIn.PID)
			layered = layered || isLayered(observed)
			s.compareMemory("", expectedOf(process.Memory, standIn), observed.ByAPI[opencl.Name])
			s.compareBook("the replayer's own ", &standIn.Book, seen)
		case process.Memory.Allocations > 0:
			s.failed, s.remarks = true, []string{"it has memory in the recording, and was not replayed"}
		default:
			continue
		}
		subjects = append(subjects, s)
	}
	if len(subjects) > 1 && !layered {
		all := subject{name: "all together"}
		all.equal("peak bytes", recorded.Memory.Peak, seen.figures.Memory.Peak)
		all.equal("allocated bytes", recorded.Memory.Allocated, seen.figures.Memory.Allocated)
		// Every stand-in exits, which frees what a process that outlived the recording held.
		all.equal("freed bytes", recorded.Memory.Freed+recorded.Memory.Outstanding, seen.figures.Memory.Freed)
		subjects = append(subjects, all)
	}
	return subjects
}

func expectedOf(recorded snapshot.Usage, standIn *tally.Replayed) tally.Memory {
	return tally.Memory{
		PeakLow: recorded.Peak, PeakHigh: recorded.Peak, Allocated: recorded.Allocated, Freed: recorded.Freed,
		Allocations: uint64(int64(recorded.Allocations) + standIn.ExtraAllocations),
		Frees:       uint64(int64(recorded.Frees) + standIn.ExtraFrees),
	}
}
