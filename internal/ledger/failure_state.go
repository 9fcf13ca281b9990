package ledger

import (
	"cmp"
	"slices"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

// failureState is who held what at a failure.
type failureState struct {
	at      time.Duration
	holders []holder
	device  figure // the driver's
	held    uint64
	parts   []part
	pools   []poolState
}

type holder struct {
	process        events.ProcessID
	pid            int
	name           string
	traced, driver figure
}

type part struct {
	site uint32
	snapshot.Level
}

type poolState struct {
	name                    string
	inUse, reserved, unseen uint64
	watched                 bool
	parts                   []part
	pins                    []pin
}

func (s *failureState) size() int {
	size := len(s.parts)
	for i := range s.pools {
		size += len(s.pools[i].parts)
	}
	return size
}

// mayLookAgain keeps a program that fails in a loop from taking all of our time:
// noteState visits each of its objects.
func (b *Books) mayLookAgain(p *process) bool {
	const timeForEach = 500 * time.Nanosecond
	return b.now-p.lookedAt >= time.Duration(p.objects.count+len(b.processes))*timeForEach
}

func (b *Books) noteState(p *process, f *failure) {
	if f.TooLarge || f.Host {
		return // nobody else is to blame
	}
	b.used.parts -= f.state.size()
	f.state = failureState{at: b.now, holders: b.holders(f.device)}
	if !f.mayLackMemory() {
		return
	}
	p.lookedAt = b.now
	onDevice := func(device events.DeviceID) bool { return device == f.device || f.device == anyDevice }
	counted, pooled := map[uint32]snapshot.Level{}, map[*pool]map[uint32]snapshot.Level{}
	for _, l := range p.pools {
		pooled[l] = map[uint32]snapshot.Level{}
	}
	for o := range p.objects.liveSince(0) {
		if onDevice(o.device) && p.siteOf(o).inMemory() {
			counted[o.site] = plus(counted[o.site], p.levelOf(o))
			f.state.held += o.size
		}
	}
	for _, s := range p.sites {
		if s.pool != nil {
			pooled[s.pool][s.id] = s.stored()
		}
	}
	f.state.device, f.state.parts = b.devices[f.device].driver, b.keepParts(counted)
	for _, l := range p.pools {
		if !onDevice(l.device) {
			continue
		}
		state := poolState{l.name, l.inUse.Outstanding, l.reservedNow(), l.unseen, p.watches(l), b.keepParts(pooled[l]), nil}
		if l.name == f.Pool {
			state.pins = p.pins(l)
		}
		f.state.pools = append(f.state.pools, state)
	}
}

// keepParts keeps the largest, and fewer once the room for them is short.
func (b *Books) keepParts(levels map[uint32]snapshot.Level) []part {
	const fewParts = 8
	parts, room := sortedParts(levels), maxParts
	if b.used.parts >= b.limits.parts {
		room = fewParts
	}
	parts = append([]part(nil), parts[:min(len(parts), room)]...)
	b.used.parts += len(parts)
	return parts
}

func sortedParts(levels map[uint32]snapshot.Level) (parts []part) {
	for site, level := range levels {
		if level.Bytes > 0 {
			parts = append(parts, part{site, level})
		}
	}
	slices.SortFunc(parts, func(a, b part) int { return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.site, b.site)) })
	return parts
}

func sum(parts []part) (bytes uint64) {
	for _, part := range parts {
		bytes += part.Bytes
	}
	return bytes
}

// holders lists who holds a device now, largest first.
func (b *Books) holders(device events.DeviceID) (holders []holder) {
	for _, p := range b.processes {
		if p.exited {
			continue
		}
		traced := p.held().on(device)
		traced.known = traced.known || p.traced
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

func (s *failureState) view(view *snapshot.Failure) {
	view.StateAt, view.DeviceBytes = s.at, s.device.pointer()
	view.Held, view.Rest, view.Parts = s.held, s.held-sum(s.parts), viewParts(s.parts)
	for _, h := range s.holders {
		view.Holders = append(view.Holders, snapshot.Holder{
			Process: h.process, PID: h.pid, Name: h.name, Traced: h.traced.pointer(), DriverBytes: h.driver.pointer(),
		})
	}
	for _, l := range s.pools {
		state := snapshot.PoolState{
			Name: l.name, InUse: l.inUse, Reserved: l.reserved, Watched: l.watched,
			Parts: viewParts(l.parts), Unseen: l.unseen, Rest: l.inUse - l.unseen - sum(l.parts),
		}
		for _, pin := range l.pins {
			state.Pins = append(state.Pins, snapshot.Pin{Part: pin.view(), Segments: pin.segments, Pinned: pin.pinned})
		}
		view.Pools = append(view.Pools, state)
	}
}

func (p part) view() snapshot.Part {
	return snapshot.Part{Site: snapshot.SiteID(p.site), Level: p.Level}
}

func viewParts(parts []part) (views []snapshot.Part) {
	for _, part := range parts {
		views = append(views, part.view())
	}
	return views
}
