package ledger

import (
	"cmp"
	"slices"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
)

type process struct {
	id       events.ProcessID
	traced   bool
	exited   bool
	deep     bool
	usedAPIs uint32 // a bit for each apiIndex
	calls    uint64
	progress uint64 // objects made, but for those of the heap
	serial   uint64 // of the latest object

	objects store
	// Recent entries of siteByKey and releaseCalls: a map would double the cost of an event.
	recentSites [16]*site
	recentCalls [16]*releaseCall
	// unrecovered is set while some failure may yet be followed by a success.
	unrecovered bool

	memory   account
	byKind   [events.KindHeap + 1]usage
	byAPI    []usage // by apiIndex
	byDevice []deviceShare

	sites     []*site // a site's ID is its index plus 1
	siteByKey map[siteKey]*site

	releaseCalls   map[uint32]*releaseCall // by thread
	forgotReleases bool

	identity  events.Process
	exitedAt  time.Duration
	gaps      gapList
	failures  []failure
	driver    driverView
	survivors []events.Survivor
}

type deviceShare struct {
	device events.DeviceID
	usage  usage
}

// process finds or adds a process. It returns nil for the trace as a whole, and
// when there is no room.
func (b *Books) process(id events.ProcessID) *process {
	if p := b.lastProcess; p != nil && p.id == id {
		return p
	}
	p := b.processByID[id]
	if p == nil && id != 0 {
		p = b.addProcess(id)
	}
	b.lastProcess = p
	return p
}

func (b *Books) addProcess(id events.ProcessID) *process {
	if len(b.processes)-b.used.exited >= b.limits.liveProcesses {
		b.gaps.add(b.now, events.Gap{Kind: events.GapTableFull, Count: 1, Detail: "too many live processes: events of the newest were left out"})
		return nil
	}
	p := &process{id: id, deep: b.deep}
	b.processes = append(b.processes, p)
	b.processByID[id] = p
	return p
}

// listed is false for a process that matters only as a holder of some device.
func (p *process) listed() bool { return p.traced || !p.identity.Bystander }

// share returns the process's account on a device, or nil if it has none.
func (p *process) share(device events.DeviceID) *usage {
	for i := range p.byDevice {
		if p.byDevice[i].device == device {
			return &p.byDevice[i].usage
		}
	}
	return nil
}

// exit gives the process's memory back to the machine, and keeps of its objects
// only what they add up to.
func (b *Books) exit(p *process) {
	p.driver.freeze(b.now)
	for _, share := range p.byDevice {
		b.postExit(p, share)
	}
	for i, holds := range p.holds(0) {
		p.sites[i].holdsAtExit = holds
	}
	b.keepRemains(p)
	b.dropObjects(p)
	if b.used.exited > b.limits.exitedProcesses {
		b.forgetOldest()
	}
}

func (b *Books) dropObjects(p *process) {
	p.exited, p.exitedAt = true, b.now
	b.used.exited++
	for _, call := range p.releaseCalls {
		b.used.pendingReleases -= len(call.releases)
	}
	b.used.objects -= p.objects.count
	b.used.histories -= p.objects.historyCount()
	p.objects, p.siteByKey, p.releaseCalls = store{}, nil, nil
	clear(p.recentCalls[:])
}

// forgetOldest drops the processes that exited first, and reports whether there
// were any. It takes many at once, since it visits all that remain.
func (b *Books) forgetOldest() bool {
	if b.used.exited == 0 {
		return false
	}
	gone := slices.DeleteFunc(slices.Clone(b.processes), func(p *process) bool { return !p.exited })
	slices.SortStableFunc(gone, func(p, q *process) int { return cmp.Compare(p.exitedAt, q.exitedAt) })
	gone = gone[:1+len(gone)/16]
	for _, p := range gone {
		if p.listed() {
			b.forgotten++
		}
	}
	b.forget(gone)
	return true
}

// forget drops processes that have exited.
func (b *Books) forget(gone []*process) {
	for _, p := range gone {
		delete(b.processByID, p.id)
		b.used.exited--
		b.used.sites -= len(p.sites)
		b.used.failures -= len(p.failures)
		for _, s := range p.sites {
			b.used.remains -= len(s.remains)
		}
	}
	b.processes = slices.DeleteFunc(b.processes, func(p *process) bool { return b.processByID[p.id] == nil })
	b.lastProcess = nil
	b.dropStacksOf(gone)
}

// makeRoom forgets exited processes until a count is within its limit, for the
// living matter more.
func (b *Books) makeRoom(used *int, limit int) bool {
	for *used >= limit {
		if !b.forgetOldest() {
			return false
		}
	}
	return true
}

func (b *Books) tick() {
	if b.now-b.tidiedAt >= 30*time.Second {
		b.tidy()
	}
}

// tidy returns the room that a past spike of objects took. It changes no result.
func (b *Books) tidy() {
	b.tidiedAt = b.now
	for _, p := range b.processes {
		if !p.objects.sparse() {
			continue
		}
		moved := p.objects.compact()
		for _, call := range p.releaseCalls {
			for i := range call.releases {
				call.releases[i].slot = moved[call.releases[i].slot]
			}
		}
	}
}
