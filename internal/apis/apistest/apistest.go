// Package apistest runs a translator over made-up calls, into a real ledger.
package apistest

import (
	"encoding/binary"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/apis"
	"github.com/gpumemtop/gpumemtop/internal/host/hardware"
	"github.com/gpumemtop/gpumemtop/internal/ledger/monitor"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

// Machine is what surrounds the process.
type Machine struct {
	Late        bool
	Environment map[string]string
	Hardware    []hardware.Device
}

// Process is one traced process.
type Process struct {
	Machine
	// Thread makes the calls that follow.
	Thread uint32
	// Text is the blob of the calls that follow.
	Text string
	// Unfollowed hides the returns of the calls that follow, where their hooks allow that.
	Unfollowed bool

	t           testing.TB
	table       *apis.Table
	translators *apis.Translators
	books       *monitor.Monitor
	lastCause   *events.Failure
	deviceKeys  []string
	capacities  map[events.DeviceID]uint64
}

// Start begins a process that uses an API.
func Start(t testing.TB, api *apis.API, machine Machine) *Process { return StartAll(t, machine, api) }

// StartAll begins a process that uses several.
func StartAll(t testing.TB, machine Machine, all ...*apis.API) *Process {
	table := apis.NewTable(all...)
	p := &Process{Machine: machine, Thread: 1, t: t, table: table, books: monitor.New(), capacities: map[events.DeviceID]uint64{}}
	p.define(0, &events.Start{Time: time.Unix(0, 0)})
	for i, row := range table.Rows {
		p.define(0, &events.Call{ID: apis.CallID(i), Name: row.Symbol, API: all[row.API].Name})
	}
	for i := range table.Types {
		p.define(0, &table.Types[i])
	}
	p.define(0, &events.Deep{})
	p.define(1, &events.Process{PID: 1})
	p.translators = table.NewTranslators(view{p})
	return p
}

func (p *Process) define(process events.ProcessID, detail events.Detail) {
	p.books.Apply([]events.Event{{Process: process, Detail: detail}})
}

// List makes an array the blob of the calls that follow.
func (p *Process) List(words ...uint64) {
	var blob []byte
	for _, word := range words {
		blob = binary.LittleEndian.AppendUint64(blob, word)
	}
	p.Text = string(blob)
}

// Call makes a successful call. Values that are left out are 0.
func (p *Process) Call(symbol string, values ...uint64) { p.Begin(symbol, values...)(0) }

// Begin enters a call, and returns the function that ends it with a result.
func (p *Process) Begin(symbol string, values ...uint64) func(status uint64) {
	row, found := p.table.RowOf(symbol)
	if !found || len(values) > len(p.table.Rows[row].Values) {
		p.t.Fatalf("no hook for %s with %d values", symbol, len(values))
	}
	call := apis.Call{Hook: p.table.Rows[row].Hook, Thread: p.Thread, Blob: []byte(p.Text), Deep: true}
	call.Values = append(values, make([]uint64, len(call.Hook.Values)-len(values))...)
	when := call.Hook.When
	if p.Unfollowed && call.Hook.CallsBack {
		call.Unfollowed = true
		p.report(row, call)
		return func(uint64) {}
	}
	if when != apis.AtReturn {
		p.report(row, call)
	}
	return func(status uint64) {
		call.Returned, call.Failed, call.Result = true, (status != 0) == (call.Hook.Success == apis.StatusZero), status
		if when != apis.AtEntry && (when != apis.AtEntryAndFailure || call.Failed) {
			p.report(row, call)
		}
	}
}

func (p *Process) report(row int, call apis.Call) {
	var out apis.Emitter
	out.Begin(0, 1, call.Thread, apis.CallID(row), 0)
	p.translators.Translate(row, &call, &out)
	p.books.Apply(out.Events)
	for _, event := range out.Events {
		if failure, failed := event.Detail.(*events.Failure); failed {
			p.lastCause = new(*failure)
			p.lastCause.Error = ""
		}
	}
}

// LastCause returns the latest failure without its name, or nil.
func (p *Process) LastCause() *events.Failure { return p.lastCause }

// Books returns the ledger's view of the process.
func (p *Process) Books() snapshot.Process { return p.books.Snapshot(snapshot.Query{}).Processes[0] }

// Held returns the bytes outstanding by device key, and by the name of each kind
// other than device. What holds nothing is left out.
func (p *Process) Held() map[string]uint64 {
	held, books := map[string]uint64{}, p.Books()
	for key, usage := range books.ByDevice {
		if usage.Outstanding > 0 {
			held[key] = usage.Outstanding
		}
	}
	for kind, usage := range books.ByKind {
		if usage.Outstanding > 0 && kind != events.KindDevice {
			held["kind:"+kind.String()] = usage.Outstanding
		}
	}
	return held
}

// Gaps returns the kinds of the process's gaps.
func (p *Process) Gaps() (kinds []events.GapKind) {
	for _, gap := range p.Books().Gaps {
		kinds = append(kinds, gap.Kind)
	}
	return kinds
}

// view is the process as its translator sees it.
type view struct{ p *Process }

func (v view) Late() bool                        { return v.p.Late }
func (v view) FileAt(uint64) string              { return "" }
func (v view) Getenv(name string) (string, bool) { return v.p.Environment[name], true }
func (v view) Hardware() []hardware.Device       { return v.p.Hardware }

func (v view) Capacity(id events.DeviceID) uint64 { return v.p.capacities[id] }

func (v view) Device(key, name string, totalBytes uint64) events.DeviceID {
	if !slices.Contains(v.p.deviceKeys, key) {
		v.p.deviceKeys = append(v.p.deviceKeys, key)
	}
	id := events.DeviceID(slices.Index(v.p.deviceKeys, key) + 1)
	v.p.capacities[id] = max(v.p.capacities[id], totalBytes)
	v.p.define(0, &events.Device{ID: id, Key: key, Name: name, TotalBytes: totalBytes})
	return id
}

// Fuzz feeds translators any calls in any order, as lost events and a hostile
// program can, and checks that the books still balance.
func Fuzz(f *testing.F, all ...*apis.API) {
	rows := apis.NewTable(all...).Rows
	const bytesPerCall = 3 + apis.MaxValues
	var everyHook []byte
	for row := range rows {
		for status := range byte(16) {
			everyHook = append(append(everyHook, byte(row), status, byte(row>>8)), slices.Repeat([]byte{1}, apis.MaxValues)...)
		}
	}
	f.Add(everyHook)
	f.Fuzz(func(t *testing.T, script []byte) {
		p := StartAll(t, Machine{}, all...)
		for ; len(script) >= bytesPerCall; script = script[bytesPerCall:] {
			hook := rows[(int(script[0])|int(script[2])<<8)%len(rows)]
			values := make([]uint64, len(hook.Values))
			for i := range values {
				values[i] = uint64(int8(script[3+i])) // small, or close to overflow
			}
			p.Thread, p.Unfollowed = uint32(script[1]>>6), script[1]&2 != 0
			p.Text = strings.Repeat(string(script[2:bytesPerCall]), int(script[1]>>2&3)*12)
			p.Begin(hook.Symbol, values...)(uint64(script[1] & 1))
		}
		if usage := p.Books().Memory; usage.Allocated-usage.Freed != usage.Outstanding {
			t.Errorf("the books do not balance: %+v", usage)
		}
	})
}
