package apis

import (
	"slices"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/apis/perthread"
)

// Runtimes is what a framework may ask about the runtimes below it, in its own process.
type Runtimes interface {
	// Ordinal returns the device that an API numbers n, or 0 if that is not known.
	Ordinal(api string, n int) events.DeviceID
	// LastStorage says where a thread's latest allocation lay, or would have. The kind is
	// KindNone if the thread made none, and KindUnknown after a failure that was not the host's.
	LastStorage(thread uint32) (events.Kind, events.DeviceID)
	// Failures counts the requests of a thread that the runtimes have refused.
	Failures(thread uint32) uint64
	// Grants counts those that they have met.
	Grants(thread uint32) uint64
}

// Numberer is a Translator whose API gives devices numbers.
type Numberer interface {
	Ordinal(n int) events.DeviceID
}

// Translators takes one process's calls into all APIs of a table.
type Translators struct {
	table    *Table
	process  Process
	byAPI    []Translator
	declared map[string]bool // the blind spots that the process has already
	storage  perthread.State[storage]
}

type storage struct {
	kind             events.Kind
	device           events.DeviceID
	failures, grants uint64
}

// NewTranslators begins a process.
func (t *Table) NewTranslators(process Process) *Translators {
	return &Translators{table: t, process: process, byAPI: make([]Translator, len(t.APIs)), declared: map[string]bool{}}
}

// Translate takes a call of one of the table's rows. Its events have the type numbers of
// Table.Types.
func (t *Translators) Translate(row int, call *Call, out *Emitter) {
	if what := call.Hook.BlindSpot; what != "" {
		if !t.declared[what] {
			t.declared[what] = true
			out.Gap(events.GapUnhookedAPI, what)
		}
		return
	}
	api, first := t.table.Rows[row].API, len(out.Events)
	t.of(api).Translate(call, out)
	shift, isRuntime := t.table.typeShifts[api], !t.table.APIs[api].Framework()
	for i := first; i < len(out.Events); i++ {
		event := &out.Events[i]
		if event.Type != 0 {
			event.Type += shift
		}
		if event.ParentType != 0 {
			event.ParentType += shift
		}
		if event.Owner != 0 {
			event.Owner = event.Owner<<8 | uint64(api) // each API numbers its own
		}
		if isRuntime && event.Size > 0 {
			t.noteStorage(event)
		}
	}
}

func (t *Translators) of(api int) Translator {
	if t.byAPI[api] == nil {
		if described := t.table.APIs[api]; described.Framework() {
			t.byAPI[api] = described.NewFramework(t.process, t)
		} else {
			t.byAPI[api] = described.NewTranslator(t.process)
		}
	}
	return t.byAPI[api]
}

func (t *Translators) noteStorage(event *events.Event) {
	last := t.storage.Of(event.Thread)
	if failure, failed := event.Detail.(*events.Failure); failed {
		last.kind, last.device, last.failures = events.KindUnknown, event.Device, last.failures+1
		if failure.Host {
			last.kind = events.KindHost
		}
	} else if event.Kind != events.KindNone && event.Kind != events.KindHeap {
		last.kind, last.device, last.grants = event.Kind, event.Device, last.grants+1
	}
}

// Failures implements Runtimes.
func (t *Translators) Failures(thread uint32) uint64 { return t.storage.Of(thread).failures }

// Grants implements Runtimes.
func (t *Translators) Grants(thread uint32) uint64 { return t.storage.Of(thread).grants }

// LastStorage implements Runtimes.
func (t *Translators) LastStorage(thread uint32) (events.Kind, events.DeviceID) {
	last := t.storage.Of(thread)
	return last.kind, last.device
}

// Ordinal implements Runtimes.
func (t *Translators) Ordinal(api string, n int) events.DeviceID {
	index := slices.IndexFunc(t.table.APIs, func(a *API) bool { return a.Name == api && a.NewTranslator != nil })
	if index < 0 {
		return 0
	}
	if numberer, ok := t.of(index).(Numberer); ok {
		return numberer.Ordinal(n)
	}
	return 0
}
