package tracer

import (
	"cmp"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/cilium/ebpf"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/apis"
	"github.com/gpumemtop/gpumemtop/internal/apis/cuda"
	"github.com/gpumemtop/gpumemtop/internal/apis/heap"
	"github.com/gpumemtop/gpumemtop/internal/apis/hsa"
	"github.com/gpumemtop/gpumemtop/internal/apis/opencl"
	"github.com/gpumemtop/gpumemtop/internal/apis/unhooked"
	"github.com/gpumemtop/gpumemtop/internal/cli/version"
	"github.com/gpumemtop/gpumemtop/internal/host/clock"
	"github.com/gpumemtop/gpumemtop/internal/source"
	"github.com/gpumemtop/gpumemtop/internal/source/hold"
	"github.com/gpumemtop/gpumemtop/internal/source/preflight"
	"github.com/gpumemtop/gpumemtop/internal/stream"
	"github.com/gpumemtop/gpumemtop/loader"
)

const defaultBufferBytes = 8 << 20

// Table returns the hooks of every API that is traced.
func Table(withHeap bool) *apis.Table {
	all := slices.Concat([]*apis.API{opencl.API, hsa.API, cuda.API}, unhooked.APIs)
	if withHeap {
		all = append(all, heap.API)
	}
	return apis.NewTable(all...)
}

// Tracer is a running trace. Its methods may be called from any goroutine but the sink's.
type Tracer struct {
	session   source.Session
	weaver    *weaver
	drivers   *driverFeed
	closeOnce sync.Once
}

// Start returns once the probes are in place. Its errors are ready to be shown.
func Start(options Options, sink stream.Sink) (*Tracer, error) {
	if err := preflight.All(); err != nil {
		return nil, err
	}
	t := &Tracer{drivers: startDrivers()}
	t.weaver = newWeaver(options, Table(options.Heap), t.drivers.poller.Hardware, sink)
	var holder *hold.Holder
	if options.Launched && !options.NoHold {
		// Where ptrace is forbidden, the command runs unheld, and its report says if that cost anything.
		holder, _ = hold.Seize(options.PIDs[0])
	}
	var err error
	t.session, err = loader.Open(source.Config{
		Table: t.weaver.table, Private: heap.API, PIDs: options.PIDs, Launched: options.Launched, Held: holder != nil,
		Stacks: options.Stacks, Deep: options.Deep, RingBytes: uint32(cmp.Or(options.BufferBytes, defaultBufferBytes)),
		Connect: func(maps map[string]*ebpf.Map) (source.Handler, error) { return t.weaver, t.weaver.connect(maps) },
	})
	if holder != nil {
		holder.Serve(t.session)
	}
	if err != nil {
		t.drivers.poller.Close()
		t.weaver.stacks.close()
		return nil, err
	}
	t.drivers.feed(t.session, t.weaver)
	// Loading leaves megabytes of garbage, and an idle trace would never collect it.
	go debug.FreeOSMemory()
	return t, nil
}

// Survey tries the probes on some processes, or on all, and says how that went.
func Survey(pids []int) (source.Survey, error) {
	w := newWeaver(Options{}, Table(false), func() []apis.Hardware { return nil }, func([]events.Event) {})
	session, err := loader.Open(source.Config{
		Table: w.table, PIDs: pids, Diagnose: true, RingBytes: defaultBufferBytes,
		// The kernel then checks the code for stacks too. Nothing reads what it yields.
		Stacks:  true,
		Connect: func(map[string]*ebpf.Map) (source.Handler, error) { return w, nil },
	})
	if err != nil {
		return source.Survey{}, err
	}
	defer session.Close()
	return session.Survey(), nil
}

// Epoch returns the moment of events.Start in nanoseconds of CLOCK_MONOTONIC.
func (t *Tracer) Epoch() int64 { return int64(t.weaver.epoch) }

// Sync returns once every call and exit so far has reached the sink, with the names
// of its stack.
func (t *Tracer) Sync() {
	t.drivers.awaitFirst()
	t.session.Sync()
	if t.weaver.stacks.flush() {
		t.session.Sync()
	}
}

// Deepen adds the hot calls of one process, given by its PID in the stream.
func (t *Tracer) Deepen(pid int) error {
	found := make(chan *process, 1)
	t.session.Post(func() { found <- t.weaver.byHostPID[pid] })
	t.session.Sync()
	var target *process
	select {
	case target = <-found:
	default:
	}
	if target == nil {
		return fmt.Errorf("process %d has ended", pid)
	}
	if err := t.session.Deepen(target.PID); err != nil {
		return err
	}
	t.session.Post(func() { t.weaver.deepened(target) })
	return nil
}

// Done is closed when all of Options.PIDs and their descendants have exited.
func (t *Tracer) Done() <-chan struct{} { return t.session.Done() }

// Close syncs and then detaches. The sink is not called after it.
func (t *Tracer) Close() error {
	t.closeOnce.Do(func() {
		t.Sync()
		t.drivers.poller.Close()
		t.session.Close()
		t.weaver.stacks.close()
	})
	return nil
}

// opening returns the details that start every stream, and the moment of the start.
func opening(options Options, table *apis.Table) (details []events.Detail, epoch uint64) {
	host, _ := os.Hostname()
	details = append(details, &events.Start{Time: time.Now().Round(0), Host: host, Version: version.Number, Stacks: options.Stacks, Heap: options.Heap})
	epoch = uint64(clock.Monotonic())
	for row, hook := range table.Rows {
		details = append(details, &events.Call{ID: apis.CallID(row), Name: hook.Symbol, API: table.APIs[hook.API].Name})
	}
	for _, api := range table.APIs {
		for i := range api.Types {
			details = append(details, &api.Types[i])
		}
	}
	if options.Deep {
		details = append(details, &events.Deep{})
	}
	return details, epoch
}
