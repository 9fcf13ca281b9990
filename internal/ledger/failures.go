package ledger

import (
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
	state       failureState
}

type failureKey struct {
	origin
	events.Failure
	size   uint64
	device events.DeviceID
}

// mayLackMemory reports whether a lack of device memory is, or may be, the cause.
func (k *failureKey) mayLackMemory() bool { return k.OutOfMemory || k.Unsure }

// otherFailures is the error of the entry that counts what has no room.
const otherFailures = "other failures (too many kinds to list)"

// spareFailures is the room beyond a process's limit: for its first lack of
// memory, and for otherFailures with and without one.
const spareFailures = 3

func (b *Books) fail(p *process, e *events.Event) {
	key := failureKey{origin: origin{e.Call, e.Stack}, size: e.Size, device: b.knownDevice(e.Device)}
	if detail, ok := e.Detail.(*events.Failure); ok && detail != nil {
		key.Failure = *detail
		key.Error, key.Pool = clip(key.Error), clip(key.Pool)
	}
	f := p.failure(key)
	if f == nil {
		f = b.addFailure(p, key)
	} else if f.recovered && b.mayLookAgain(p) {
		b.noteState(p, f)
	}
	f.count++
	f.last, f.recovered = b.now, false
	p.unrecovered = true
}

func (b *Books) addFailure(p *process, key failureKey) *failure {
	// The first lack of memory is the one to explain, so it always has room.
	if key.OutOfMemory && !p.ranOutOfMemory() || b.roomForFailure(p) {
		return b.appendFailure(p, key)
	}
	// So is the last, which a program that flushes its cache and retries reaches after many.
	old := slices.IndexFunc(p.failures, func(f failure) bool { return f.recovered && f.OutOfMemory })
	if !key.OutOfMemory || old < 0 || !b.mayLookAgain(p) {
		return b.otherFailure(p, key.OutOfMemory)
	}
	gone := p.failures[old]
	p.failures = slices.Delete(p.failures, old, old+1)
	b.used.failures--
	b.used.parts -= gone.state.size()
	other := b.otherFailure(p, true)
	other.recovered = other.recovered || other.count == 0
	other.count, other.first, other.last = other.count+gone.count, min(other.first, gone.first), max(other.last, gone.last)
	return b.appendFailure(p, key)
}

func (b *Books) roomForFailure(p *process) bool {
	if len(p.failures) >= b.limits.failuresPerProcess {
		return false
	}
	for b.used.failures >= b.limits.failures && b.forgetSome(nil) {
	}
	return b.used.failures < b.limits.failures
}

func (b *Books) otherFailure(p *process, outOfMemory bool) *failure {
	key := failureKey{Failure: events.Failure{Error: otherFailures, OutOfMemory: outOfMemory}}
	if f := p.failure(key); f != nil {
		return f
	}
	return b.appendFailure(p, key)
}

func (b *Books) appendFailure(p *process, key failureKey) *failure {
	p.failures = append(p.failures, failure{failureKey: key, first: b.now})
	b.used.failures++
	f := &p.failures[len(p.failures)-1]
	b.noteState(p, f)
	return f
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
func (p *process) noteSuccess(s *site, o *object) {
	p.unrecovered = false
	for i := range p.failures {
		if f := &p.failures[i]; (f.mayLackMemory() || f.Host) && f.size > 0 {
			f.recovered = f.recovered || f.madeGoodBy(s, o)
			p.unrecovered = p.unrecovered || !f.recovered
		}
	}
}

func (f *failure) madeGoodBy(s *site, o *object) bool {
	switch {
	case o.size < f.size:
		return false
	case f.Host:
		return s.kind == events.KindHost
	case !snapshot.IsMemory(s.kind) || f.device != o.device && f.device != anyDevice:
		return false
	}
	// Where a pool's blocks are not watched, a segment stands for them.
	return !s.inside() || f.Pool == "" || f.Pool == s.pool.name
}

func (v *viewer) failure(f *failure) snapshot.Failure {
	view := snapshot.Failure{
		Call: v.callName(f.call), Error: f.Error, Size: f.size, Count: f.count, First: f.first, Last: f.last,
		OutOfMemory: f.OutOfMemory, TooLarge: f.TooLarge, Host: f.Host, Unsure: f.Unsure, Limit: f.Limit, Pool: f.Pool,
		Stack: v.stack(f.stack), Recovered: f.recovered, Device: v.devices[f.device].Key,
	}
	f.state.view(&view)
	return view
}
