package ledger

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
)

// releaseCall is a thread's latest call that released something. Its objects
// stay in the store until the thread's next one, in case it fails.
type releaseCall struct {
	thread   uint32
	at       time.Duration
	releases []pendingRelease
}

// pendingRelease has slot 0 where the release changed nothing.
type pendingRelease struct {
	handle     uint64
	slot       slot
	objectType events.TypeID
}

// releaseCall returns the call that a release is part of.
func (b *Books) releaseCall(p *process, e *events.Event) *releaseCall {
	recent := &p.recentCalls[e.Thread%uint32(len(p.recentCalls))]
	call := *recent
	if call == nil || call.thread != e.Thread {
		if call = p.releaseCalls[e.Thread]; call == nil {
			call = b.addThread(p, e.Thread)
		}
		*recent = call
	}
	if e.Traits&events.SameCall == 0 || call.at != b.now {
		b.settle(p, call)
		call.at = b.now
	}
	return call
}

// addThread makes room by forgetting the half that has been idle longest: the
// ledger is not told when a thread ends.
func (b *Books) addThread(p *process, thread uint32) *releaseCall {
	if len(p.releaseCalls) >= b.limits.threadsPerProcess || b.used.pendingReleases >= b.limits.pendingReleases {
		calls := p.releaseCallsByAge()
		for _, call := range calls[:(len(calls)+1)/2] {
			b.settle(p, call)
			delete(p.releaseCalls, call.thread)
			p.forgotReleases = true
		}
		clear(p.recentCalls[:])
	}
	if p.releaseCalls == nil {
		p.releaseCalls = map[uint32]*releaseCall{}
	}
	call := &releaseCall{thread: thread}
	p.releaseCalls[thread] = call
	return call
}

func (p *process) releaseCallsByAge() []*releaseCall {
	return slices.SortedFunc(maps.Values(p.releaseCalls), func(c, d *releaseCall) int {
		return cmp.Or(cmp.Compare(c.at, d.at), cmp.Compare(c.thread, d.thread))
	})
}

// makeRoomIn is for a call that releases one more object.
func (b *Books) makeRoomIn(p *process, call *releaseCall) {
	if len(call.releases) >= maxReleasesPerCall || b.used.pendingReleases >= b.limits.pendingReleases {
		b.settle(p, call)
		p.forgotReleases = true
	}
}

// settle makes a call's releases final.
func (b *Books) settle(p *process, call *releaseCall) {
	for _, release := range call.releases {
		b.unpin(p, release.slot)
	}
	b.used.pendingReleases -= len(call.releases)
	const keptRoom = 64
	if call.releases = call.releases[:0]; cap(call.releases) > keptRoom {
		call.releases = nil
	}
}

func (b *Books) undoRelease(p *process, e *events.Event) {
	release, found := p.releaseCalls[e.Thread].take(e.Type, e.Handle)
	if !found {
		if p.forgotReleases {
			b.overflow(p, "too many releases at once: one that failed could not be taken back")
		}
		return
	}
	b.used.pendingReleases--
	if release.slot == 0 {
		return
	}
	if o := p.objects.at(release.slot); o.state != gone {
		o.addReference()
		if o.history != 0 {
			b.noteStep(p, o, e)
		}
		b.revive(p, o)
	}
	b.unpin(p, release.slot)
}

// take removes the call's latest release of an object.
func (c *releaseCall) take(objectType events.TypeID, handle uint64) (pendingRelease, bool) {
	if c == nil {
		return pendingRelease{}, false
	}
	for i, release := range slices.Backward(c.releases) {
		if release.handle == handle && release.objectType == objectType {
			c.releases = slices.Delete(c.releases, i, i+1)
			return release, true
		}
	}
	return pendingRelease{}, false
}

// revive takes back the free of an object that is wanted after all, and then
// those of its parents in turn.
func (b *Books) revive(p *process, o *object) {
	for o.state == freed && o.references >= 0 && o.wanted() {
		o.state = live
		s := p.siteOf(o)
		s.live++
		s.forgetFree(p.levelOf(o))
		if s.kind != events.KindHeap {
			p.turnover -= min(p.turnover, 1)
		}
		if s.kind != events.KindNone {
			b.cancelFree(p, s, o)
		}
		if o.parent == 0 {
			return
		}
		o = p.objects.at(o.parent)
		o.children++
		o.references = max(o.references, 0)
	}
}
