package ledger

import (
	"math"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/ledger/wire"
)

func (s schema) process(item **process) {
	c, p := s.Codec, made(item)
	wire.Uint(c, 1, &p.id)
	s.Message(2, func() { wire.Process(c, &p.identity) })
	wire.Bool(c, 3, &p.traced)
	wire.Bool(c, 4, &p.exited)
	s.time(5, &p.exitedAt)
	wire.Bool(c, 6, &p.deep)
	wire.Uint(c, 7, &p.usedAPIs)
	wire.Uint(c, 8, &p.progress)
	wire.Uint(c, 9, &p.serial)
	s.gaps(10, &p.gaps)
	s.account(11, &p.memory)
	s.byKind(12, &p.byKind)
	wire.List(c, 13, &p.byAPI, maxAPIs, s.usage)
	wire.List(c, 14, &p.byDevice, maxDevices+1, func(share *deviceShare) {
		s.deviceID(1, &share.device)
		s.Message(2, func() { s.usage(&share.usage) })
	})
	wire.Each(c, 15, p.sites, func(item **site) { s.site(p, made(item)) }, func(added *site) { s.addSite(p, added) })
	place := s.objects(16, p)
	s.releaseCalls(17, p, place)
	wire.Bool(c, 18, &p.forgotReleases)
	wire.List(c, 19, &p.failures, s.b.limits.failuresPerProcess+spareFailures, func(f *failure) { s.failure(p, f) })
	wire.Bool(c, 20, &p.unrecovered)
	s.Message(21, func() { s.driverView(&p.driver) })
	wire.List(c, 22, &p.survivors, maxListLength, func(child *events.Survivor) { wire.Survivor(c, child) })
	wire.Uint(c, 23, &p.calls)
	s.stackTable(24, &p.stacks)
	wire.List(c, 25, &p.pools, maxPools, s.pool)
	s.sitePools(26, p)
	s.Message(27, func() { s.usage(&p.inUse) })
	s.fresh(28, p)
	s.Message(29, func() { s.backlog(p) })
	s.Message(30, func() { s.steps(p) })
	wire.Uint(c, 31, &p.turnover)
	s.moment(32, &p.called)
	s.moment(33, &p.contextMade)
	if !s.Message(34, func() { s.time(1, &p.deepAt) }) {
		p.deepAt = s.b.now // version 1 does not say when a process last made a call
	}
	s.time(35, &p.lookedAt)
	s.siteID(36, p, &p.latestSite)
	wire.Uint(c, 37, &p.releaseStack)
	wire.List(c, 38, &p.extraReleases, maxExtraReleases, func(x *extraRelease) {
		s.origin(1, &x.origin)
		s.siteID(2, p, &x.site)
		wire.Uint(c, 3, &x.count)
		s.time(4, &x.first)
	})
	s.uses(39, &p.told)
	wire.Uint(c, 40, &p.freshMapping.start)
	wire.Uint(c, 41, &p.freshMapping.size)
}

func (s schema) addProcess(p *process) {
	b := s.b
	s.Require(p.id != 0 && b.processByID[p.id] == nil && p.serial <= math.MaxInt64, "process")
	s.Require(len(b.processes) < b.limits.liveProcesses+b.limits.exitedProcesses, "number of processes")
	b.processes = append(b.processes, p)
	b.processByID[p.id] = p
	b.joinUser(p)
	b.used.failures += len(p.failures)
	for i := range p.failures {
		b.used.parts += p.failures[i].state.size()
	}
	if p.exited {
		b.used.exited++
	}
}

func (s schema) byKind(n wire.Number, byKind *[events.KindHeap + 1]usage) {
	var usages []usage
	if !s.Reading() {
		usages = byKind[:]
	}
	wire.List(s.Codec, n, &usages, len(byKind), s.usage)
	copy(byKind[:], usages)
}

func (s schema) site(p *process, v *site) {
	c := s.Codec
	s.origin(1, &v.origin)
	s.class(2, &v.class)
	wire.Uint(c, 3, &v.objectType)
	s.deviceID(4, &v.device)
	wire.Uint(c, 5, &v.key.device)
	wire.Uint(c, 6, &v.created)
	wire.Uint(c, 7, &v.live)
	wire.Uint(c, 8, &v.peakLive)
	s.Message(9, func() { s.usage(&v.usage) })
	s.Message(10, func() { s.trend(&v.trend) })
	wire.Uint(c, 11, &v.holdsAtExit.released)
	wire.List(c, 12, &v.holdsAtExit.reasons, maxHeldBy, func(h *hold) {
		s.origin(1, &h.origin)
		wire.Bool(c, 2, &h.child)
		wire.Uint(c, 3, &h.childType)
		wire.Uint(c, 4, &h.count)
	})
	wire.List(c, 13, &v.remains, s.b.limits.remainsPerSite, func(r *remains) {
		s.time(1, &r.first)
		s.time(2, &r.last)
		s.level(3, &r.Level)
	})
	marks := &v.marks
	if !s.Reading() {
		marks = new(s.b.marksOf(p, v))
	}
	s.level(14, &marks.own)
	s.level(15, &marks.joint)
	s.level(16, &marks.pool)
	s.level(17, &marks.backlog)
	wire.String(c, 18, &v.reserves)
	wire.List(c, 19, &v.freedBy, maxFreedBy, func(f *freedBy) {
		wire.Uint(c, 1, &f.stack)
		s.level(2, &f.Level)
		s.time(3, &f.at)
		wire.Uint(c, 4, &f.progress)
		s.level(5, &f.guessed)
	})
	wire.Bool(c, 20, &v.context)
}

func (s schema) addSite(p *process, added *site) {
	if s.Require(s.b.used.load[siteRoom]+len(p.sites) < s.b.limits.allSites(), "number of sites") {
		added.key.source = sourceOf(added.origin, added.objectType, added.class)
		p.addSite(added)
		s.b.used.remains += len(added.remains)
	}
}

func (s schema) trend(t *trend) {
	c := s.Codec
	step := func(v *snapshot.TrendStep) {
		s.time(1, &v.At)
		wire.Uint(c, 2, &v.Progress)
		wire.Uint(c, 3, &v.Created)
		s.level(4, &v.Peak)
		s.level(5, &v.Floor)
		wire.Uint(c, 6, &v.Turnover)
	}
	wire.Uint(c, 1, &t.stride)
	wire.Uint(c, 2, &t.left)
	wire.List(c, 3, &t.past, trendSteps-1, step)
	s.Message(4, func() { step(&t.current) })
	s.time(5, &t.lastAt)
	wire.Uint(c, 6, &t.lastPace.progress)
	s.level(7, &t.lastLevel)
	wire.Uint(c, 8, &t.records)
	wire.Uint(c, 9, &t.firstSize)
	wire.Uint(c, 10, &t.largestSize)
	wire.Uint(c, 11, &t.lastPace.turnover)
}

// objects come oldest first, and are referred to by their position from 1. When
// writing, it returns the position of each slot.
func (s schema) objects(n wire.Number, p *process) (place []slot) {
	order, place := p.objects.inOrder()
	var o object
	var past *history
	wire.Each(s.Codec, n, order, func(i *slot) {
		if o, past = (object{}), nil; !s.Reading() {
			o = *p.objects.at(*i)
			o.parent, past = place[o.parent], p.objects.historyOf(&o)
		}
		s.object(&o, &past)
	}, func(slot) { s.addObject(p, &o, past) })
	return place
}

func (s schema) object(o *object, past **history) {
	c := s.Codec
	wire.Uint(c, 1, &o.serial)
	wire.Uint(c, 2, &o.state)
	wire.Uint(c, 3, &o.objectType)
	wire.Uint(c, 4, &o.handle)
	wire.Uint(c, 5, &o.size)
	s.time(6, &o.created)
	wire.Uint(c, 7, &o.site)
	s.deviceID(8, &o.device)
	wire.Int(c, 9, &o.references)
	wire.Uint(c, 10, &o.parent)
	wire.Uint(c, 11, &o.owner)
	wire.Uint(c, 12, &o.posting)
	wire.Uint(c, 13, &o.steps)
	wire.Uint(c, 14, &o.flags)
	wire.Uint(c, 15, &o.retainCall)
	wire.Uint(c, 16, &o.retainStack)
	if s.Reading() || *past != nil {
		s.Message(17, func() { s.history(made(past)) })
	}
}

func (s schema) addObject(p *process, o *object, past *history) {
	b, store := s.b, &p.objects
	b.used.objects++
	if past != nil {
		b.used.histories++
	}
	valid := s.Require(!p.exited && b.used.objects <= 2*b.limits.objects && b.used.histories <= b.limits.histories,
		"number of objects") &&
		s.Require(o.state == live && o.references >= 0 || o.state == freed || o.state == gone, "state of an object") &&
		s.Require(o.serial <= p.serial && (store.count == 0 || o.serial > store.at(slot(store.count)).serial), "order of objects") &&
		s.Require(o.site >= 1 && int(o.site) <= len(p.sites), "site of an object") &&
		s.Require(!p.siteOf(o).inMemory() || p.share(o.device) != nil, "device of an object") &&
		s.Require(o.parent == 0 || int(o.parent) <= store.count && store.at(o.parent).depth < maxDepth, "parent of an object") &&
		s.Require(o.state == gone || store.find(o.objectType, o.handle) == 0, "handle of an object")
	if valid {
		store.adopt(*o, past)
	}
}

func (s schema) history(h *history) {
	var steps []step
	var nested []origin
	if !s.Reading() {
		steps, nested = h.steps[:h.count], h.nested[:]
	}
	wire.List(s.Codec, 1, &steps, historySteps, func(v *step) {
		s.time(1, &v.at)
		s.origin(2, &v.origin)
		wire.Uint(s.Codec, 3, &v.references)
		wire.Uint(s.Codec, 4, &v.op)
	})
	wire.List(s.Codec, 2, &nested, nestedRetains, func(v *origin) { s.origin(1, v) })
	h.count = uint8(copy(h.steps[:], steps))
	copy(h.nested[:], nested)
}

func (s schema) releaseCalls(n wire.Number, p *process, place []slot) {
	c := s.Codec
	wire.Each(c, n, p.releaseCallsByAge(), func(item **releaseCall) {
		call := made(item)
		wire.Uint(c, 1, &call.thread)
		s.time(2, &call.at)
		wire.List(c, 3, &call.releases, maxReleasesPerCall, func(release *pendingRelease) {
			wire.Uint(c, 1, &release.objectType)
			wire.Uint(c, 2, &release.handle)
			if s.Reading() {
				wire.Uint(c, 3, &release.slot)
			} else {
				wire.Uint(c, 3, &place[release.slot])
			}
		})
	}, func(call *releaseCall) { s.addReleaseCall(p, call) })
}

func (s schema) addReleaseCall(p *process, call *releaseCall) {
	s.Require(!p.exited && p.releaseCalls[call.thread] == nil && len(p.releaseCalls) < s.b.limits.threadsPerProcess, "thread")
	if p.releaseCalls == nil {
		p.releaseCalls = map[uint32]*releaseCall{}
	}
	p.releaseCalls[call.thread] = call
	s.b.used.pendingReleases += len(call.releases)
	for _, release := range call.releases {
		if release.slot != 0 && s.Require(int(release.slot) <= p.objects.count, "object of a release") {
			p.objects.at(release.slot).pins++
		}
	}
}
