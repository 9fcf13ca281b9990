package ledger

import (
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

type process struct {
	id       events.ProcessID
	traced   bool
	exited   bool
	deep     bool
	usedAPIs uint32 // a bit for each apiIndex
	calls    uint64
	pace
	called moment // of its latest call on a GPU
	serial uint64 // of the latest object

	objects store
	// Recent entries of siteByKey and releaseCalls: a map would double the cost of an event.
	recentSites [16]recentSite
	recentCalls [16]*releaseCall
	// unrecovered is set while some failure may yet be followed by a success.
	unrecovered bool

	memory   account
	byKind   [events.KindHeap + 1]usage
	byAPI    []usage // by apiIndex
	byDevice []deviceShare
	told     uses // its memory, if the stream leaves out its calls

	// peakEpochs has, by tier, the epoch of the peak that its sites add up to.
	peakEpochs [snapshot.TierHeap + 1]uint64
	backlog    backlog

	pools []*pool
	inUse usage  // inside all of them
	fresh []slot // the counted objects made since the last was freed
	// freshMapping is where the last of those is mapped, if it has no address of its own.
	freshMapping addressRange

	latestSite  uint32
	contextMade moment
	sites       []*site // a site's ID is its index plus 1
	siteByKey   map[siteKey]*site

	releaseCalls   map[uint32]*releaseCall // by thread
	forgotReleases bool
	releaseStack   events.StackID // of the latest release, if nothing was made since
	extraReleases  []extraRelease

	identity  events.Process
	user      *user
	deepAt    time.Duration
	exitedAt  time.Duration
	gaps      gapList
	failures  []failure
	lookedAt  time.Duration // when the state at a failure was last taken
	driver    driverView
	steps     steps
	stacks    stackTable
	survivors []events.Survivor
}

// pace measures a program by its own work, in objects other than the heap's.
type pace struct {
	progress uint64 // objects made, and queues settled
	turnover uint64 // objects freed
}

type deviceShare struct {
	device events.DeviceID
	usage  usage
}

// process finds or adds a process. It returns nil for the trace as a whole, and
// when there is no room.
func (b *Books) process(id events.ProcessID) *process {
	p := b.processByID[id]
	if p == nil && id != 0 {
		p = b.addProcess(id)
	}
	b.lastProcess = p
	return p
}

func (b *Books) addProcess(id events.ProcessID) *process {
	if len(b.processes)-b.used.exited >= b.limits.liveProcesses {
		b.gaps.add(b.now, events.Gap{
			Kind: events.GapTableFull, Count: 1, Detail: "too many live processes: events of the newest were left out",
		})
		return nil
	}
	p := &process{id: id, deep: b.deep, deepAt: b.now}
	b.joinUser(p)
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
	b.settleQueue(p, 0)
	for _, share := range p.byDevice {
		b.postExit(p, share)
	}
	for i, holds := range p.holds(0) {
		b.mark(p, p.sites[i])
		p.sites[i].holdsAtExit = holds
	}
	b.keepRemains(p)
	p.exited, p.exitedAt = true, b.now
	p.user.exited.add(p.load(), 1)
	b.used.exited++
	for _, call := range p.releaseCalls {
		b.used.pendingReleases -= len(call.releases)
	}
	b.used.objects -= p.objects.count
	b.used.histories -= p.objects.historyCount()
	p.objects, p.siteByKey, p.releaseCalls, p.fresh = store{}, nil, nil, nil
	clear(p.recentCalls[:])
	if b.used.exited > b.limits.exitedProcesses {
		b.forgetSome(nil)
	}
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
		for i, old := range p.fresh {
			p.fresh[i] = moved[old]
		}
		for _, call := range p.releaseCalls {
			for i := range call.releases {
				call.releases[i].slot = moved[call.releases[i].slot]
			}
		}
	}
}
