package tracer

import (
	"slices"
	"testing"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/apis"
	"github.com/gpumemtop/gpumemtop/internal/apis/registry"
	"github.com/gpumemtop/gpumemtop/internal/host/hardware"
	"github.com/gpumemtop/gpumemtop/internal/ledger/monitor"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/source"
	"github.com/gpumemtop/gpumemtop/internal/stacks/capture"
)

func newRig(t testing.TB) (*streamBuilder, *monitor.Monitor) {
	t.Helper()
	books := monitor.New()
	w := newStreamBuilder(Options{}, registry.Table(false), func() []hardware.Device { return nil }, books.Apply)
	w.connect("test", capture.Link{})
	return w, books
}

// callOf fills in the values of a call from its arguments.
func callOf(w *streamBuilder, symbol string, result uint64, args ...uint64) *source.Call {
	row := slices.IndexFunc(w.table.Rows, func(row apis.Row) bool { return row.Symbol == symbol })
	hook := w.table.Rows[row].Hook
	call := &source.Call{Serial: 1, Row: row, Time: w.epoch}
	call.Call = apis.Call{Hook: hook, Result: result, Returned: hook.When == apis.AtReturn}
	for _, value := range hook.Values {
		if call.Values = append(call.Values, 0); value.From == apis.FromArg {
			call.Values[len(call.Values)-1] = args[value.Arg-1]
		}
	}
	return call
}

func TestWhoEntersTheStream(t *testing.T) {
	w, books := newRig(t)
	process := func(serial uint32) source.Process { return source.Process{Serial: serial, HostPID: 100 + int(serial)} }
	for serial := range uint32(3) {
		w.Announce(source.Identity{Process: process(serial + 1), Command: []string{"program"}})
	}
	unhooked := events.Gap{Kind: events.GapUnhookedAPI, Count: 1}
	// A gap waits for the first call, and is told once however often it is found.
	w.Gap(process(1), unhooked, false)
	w.Call(callOf(w, "clCreateBuffer", 0x1000, 0x10, 0, 64, 0, 0))
	w.Gap(process(1), unhooked, false)
	// This one never uses a GPU.
	w.Gap(process(2), unhooked, false)
	// This one is found to have been late only after its exit.
	w.End(3, w.epoch, false)
	w.Gap(process(3), events.Gap{Kind: events.GapLateAttach, Count: 1}, true)
	w.Pause(false)

	listed := books.Snapshot(snapshot.Query{}).Processes
	if len(listed) != 2 {
		t.Fatalf("%+v", listed)
	}
	if p := listed[0]; p.PID != 101 || p.Memory.Outstanding != 64 || !slices.Contains(p.Gaps, unhooked) {
		t.Errorf("the caller is %+v", p)
	}
	if p := listed[1]; p.PID != 103 || !p.Exited || p.Traced || p.Certainty == snapshot.Exact {
		t.Errorf("the late one is %+v", p)
	}
}

// BenchmarkCallsToLedger is the way of one call from the loader's handler into the ledger.
func BenchmarkCallsToLedger(b *testing.B) {
	w, books := newRig(b)
	w.Announce(source.Identity{Process: source.Process{Serial: 1, HostPID: 1}, Command: []string{"program"}})
	calls := []*source.Call{callOf(w, "clCreateBuffer", 0x1000, 0x10, 0, 64, 0, 0), callOf(w, "clReleaseMemObject", 0, 0x1000)}
	for i := 0; b.Loop(); i++ {
		call := calls[i%2]
		call.Time += 1000
		w.Call(call)
	}
	w.Pause(false)
	if usage := books.Snapshot(snapshot.Query{}).Memory; usage.Allocations+usage.Frees != uint64(b.N) {
		b.Fatalf("%d calls gave %+v", b.N, usage)
	}
}
