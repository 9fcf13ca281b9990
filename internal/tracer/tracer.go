package tracer

import (
	"cmp"
	"fmt"
	"os"
	"runtime/debug"
	"sync"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/apis"
	"github.com/gpumemtop/gpumemtop/internal/apis/heap"
	"github.com/gpumemtop/gpumemtop/internal/apis/registry"
	"github.com/gpumemtop/gpumemtop/internal/cli/version"
	"github.com/gpumemtop/gpumemtop/internal/host/clock"
	"github.com/gpumemtop/gpumemtop/internal/source"
	"github.com/gpumemtop/gpumemtop/internal/stacks/capture"
	"github.com/gpumemtop/gpumemtop/internal/stream"
	"github.com/gpumemtop/gpumemtop/loader"
)

const defaultBufferBytes = 8 << 20

// Table returns the hooks of every API that is traced.
func Table(withHeap bool) *apis.Table { return registry.Table(withHeap) }

// Tracer is a running trace. Its methods may be called from any goroutine but the sink's.
type Tracer struct {
	source    source.Source
	builder   *streamBuilder
	drivers   *driverFeed
	closeOnce sync.Once
}

// Start traces through the probes.
func Start(options Options, sink stream.Sink) (*Tracer, error) {
	return StartWith(loader.Probes, options, sink)
}

// StartWith returns once calls are being watched. Its errors are ready to be shown.
func StartWith(kind source.Kind, options Options, sink stream.Sink) (*Tracer, error) {
	t := &Tracer{drivers: startDrivers()}
	t.builder = newStreamBuilder(options, registry.Table(options.Heap), t.drivers.poller.Hardware, sink)
	var err error
	t.source, err = kind.Open(source.Config{
		Table: t.builder.table, Private: heap.API, PIDs: options.PIDs, Launched: options.Launched, Exclude: options.Exclude,
		Stacks: options.Stacks, Deep: options.Deep, BufferBytes: uint32(cmp.Or(options.BufferBytes, defaultBufferBytes)),
		BacklogBytes: options.BacklogBytes,
		Connect: func(link capture.Link) (source.Handler, error) {
			t.builder.connect(kind.Name, link)
			return t.builder, nil
		},
	})
	if err != nil {
		t.drivers.poller.Close()
		t.builder.stacks.close()
		return nil, err
	}
	t.drivers.feed(t.source, t.builder)
	// Loading leaves megabytes of garbage, and an idle trace would never collect it.
	go debug.FreeOSMemory()
	return t, nil
}

// Admit is source.Admitter's Admit, for the sources that need it.
func (t *Tracer) Admit(hold source.Hold) {
	if admitter, ok := t.source.(source.Admitter); ok {
		admitter.Admit(hold)
	}
}

// Distrust is source.Admitter's too.
func (t *Tracer) Distrust() {
	if admitter, ok := t.source.(source.Admitter); ok {
		admitter.Distrust()
	}
}

// Epoch returns the moment of events.Start in nanoseconds of CLOCK_MONOTONIC.
func (t *Tracer) Epoch() int64 { return int64(t.builder.epoch) }

// Sync returns once every call and exit so far has reached the sink, with the names
// of its stack.
func (t *Tracer) Sync() {
	t.drivers.awaitFirst()
	t.source.Sync()
	if t.builder.stacks.flush() {
		t.source.Sync()
	}
}

// Deepen adds the hot calls of one process, given by its PID in the stream.
func (t *Tracer) Deepen(pid int) error {
	found := make(chan *process, 1)
	t.source.Post(func() { found <- t.builder.byHostPID[pid] })
	t.source.Sync()
	var target *process
	select {
	case target = <-found:
	default:
	}
	if target == nil {
		return fmt.Errorf("process %d has ended", pid)
	}
	if err := t.source.Deepen(target.PID); err != nil {
		return err
	}
	t.source.Post(func() { t.builder.deepened(target) })
	return nil
}

// Done is closed when all of Options.PIDs and their descendants have exited.
func (t *Tracer) Done() <-chan struct{} { return t.source.Done() }

// Close syncs and then detaches. The sink is not called after it.
func (t *Tracer) Close() error {
	t.closeOnce.Do(func() {
		t.Sync()
		t.drivers.poller.Close()
		t.source.Close()
		t.builder.stacks.close()
	})
	return nil
}

// opening returns the details that start every stream, and the moment of the start.
func opening(sourceName string, options Options, table *apis.Table) (details []events.Detail, epoch uint64) {
	host, _ := os.Hostname()
	details = append(details, &events.Start{
		Time: time.Now().Round(0), Host: host, Version: version.Number, Source: sourceName, Stacks: options.Stacks, Heap: options.Heap,
	})
	epoch = uint64(clock.Monotonic())
	for row, hook := range table.Rows {
		api := table.APIs[hook.API]
		details = append(details, &events.Call{
			ID: apis.CallID(row), Name: cmp.Or(api.CallName, hook.Symbol), API: api.Name, Submits: hook.Submits,
		})
	}
	for i := range table.Types {
		details = append(details, &table.Types[i])
	}
	if options.Deep {
		details = append(details, &events.Deep{})
	}
	return details, epoch
}
