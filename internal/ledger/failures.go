package ledger

import (
	"cmp"
	"slices"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

type failure struct {
	failureKey
	count       uint64
	first, last time.Duration
	recovered   bool
	holders     []holder
}

type failureKey struct {
	origin
	events.Failure
	size   uint64
	device events.DeviceID
}

type holder struct {
	process        events.ProcessID
	pid            int
	name           string
	traced, driver figure
}

// otherFailures is the error of the entry that counts what has no room.
const otherFailures = "other failures (too many kinds to list)"

// spareFailures is the room beyond a process's limit: for its first lack of
// memory, and for otherFailures with and without one.
const spareFailures = 3

func (b *Books) fail(p *process, e *events.Event) {
	key := failureKey{origin: origin{e.Call, e.Stack}, size: e.Size, device: b.knownDevice(e.Device)}
	if detail, ok := e.Detail.(*events.Failure); ok && detail != nil {
		key.Failure = events.Failure{Error: clip(detail.Error), OutOfMemory: detail.OutOfMemory}
	}
	f := p.failure(key)
	// The first lack of memory is the one to explain, so it always has room.
	if f == nil && (!key.OutOfMemory || p.ranOutOfMemory()) &&
		(len(p.failures) >= b.limits.failuresPerProcess || !b.makeRoom(&b.used.failures, b.limits.failures)) {
		key = failureKey{Failure: events.Failure{Error: otherFailures, OutOfMemory: key.OutOfMemory}}
		f = p.failure(key)
	}
	if f == nil {
		p.failures = append(p.failures, failure{failureKey: key, first: b.now, holders: b.holders(key.device)})
		b.used.failures++
		f = &p.failures[len(p.failures)-1]
	}
	f.count++
	f.last, f.recovered = b.now, false
	p.unrecovered = true
}

func (p *process) failure(key failureKey) *failure {
	for i := range p.failures {
		if p.failures[i].failureKey == key {
			return &p.failures[i]
		}
	}
	return nil
}

func (p *process) ranOutOfMemory() bool {
	return slices.ContainsFunc(p.failures, func(f failure) bool { return f.OutOfMemory })
}

// noteSuccess marks the failures that an allocation makes good.
func (p *process) noteSuccess(device events.DeviceID, size uint64) {
	p.unrecovered = false
	for i := range p.failures {
		if f := &p.failures[i]; f.OutOfMemory && f.size > 0 {
			f.recovered = f.recovered || size >= f.size && (f.device == device || f.device == anyDevice)
			p.unrecovered = p.unrecovered || !f.recovered
		}
	}
}

// holders lists who holds a device now, largest first.
func (b *Books) holders(device events.DeviceID) (holders []holder) {
	for _, p := range b.processes {
		if p.exited {
			continue
		}
		traced := figure{p.memory.Outstanding, p.traced}
		if device != anyDevice {
			traced.bytes = 0
			if share := p.share(device); share != nil {
				traced.bytes = share.Outstanding
			}
		}
		if traced.bytes > 0 || p.driver.names(device) {
			holders = append(holders, holder{p.id, p.identity.PID, p.identity.Name, traced, p.driver.on(device)})
		}
	}
	slices.SortStableFunc(holders, func(a, b holder) int { return cmp.Compare(b.bytes(), a.bytes()) })
	if len(holders) > maxHolders {
		return slices.Clone(holders[:maxHolders])
	}
	return holders
}

func (h holder) bytes() uint64 {
	if h.driver.known {
		return max(h.traced.bytes, h.driver.bytes)
	}
	return h.traced.bytes
}

func (b *Books) viewFailure(f *failure) snapshot.Failure {
	view := snapshot.Failure{
		Call: b.callName(f.call), Error: f.Error, OutOfMemory: f.OutOfMemory, Size: f.size, Count: f.count,
		First: f.first, Last: f.last, Stack: b.stack(f.stack), Recovered: f.recovered, Device: b.devices[f.device].Key,
	}
	for _, h := range f.holders {
		view.Holders = append(view.Holders, snapshot.Holder{Process: h.process, PID: h.pid, Name: h.name, Traced: h.traced.pointer(), DriverBytes: h.driver.pointer()})
	}
	return view
}
