package ledger

import (
	"cmp"
	"slices"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

// Snapshot implements snapshot.Source, but for findings, origins and libraries.
func (b *Books) Snapshot(query snapshot.Query) *snapshot.Snapshot {
	view := &snapshot.Snapshot{
		Start: b.start, Now: b.now, Since: query.Since, Moment: query.Moment, Calls: b.calls, LostEvents: b.lostEvents, Forgotten: b.forgotten,
		Memory: snapshot.Usage(b.total.usage), Processes: make([]snapshot.Process, 0, len(b.processes)),
	}
	view.Libraries = append(view.Libraries, b.libraries...)
	if query.Timelines {
		view.Timeline = b.total.timeline.Points(b.now)
	}
	// The unknown device comes last, and only if something is on it.
	for _, d := range append(slices.Clone(b.devices[1:]), b.devices[0]) {
		if d != nil && (d.ID != 0 || d.memory.Allocations > 0 || d.driver.known) {
			view.Devices = append(view.Devices, b.viewDevice(d, query))
		}
	}
	types := b.namedTypes()
	for _, p := range b.processes {
		if p.exited && query.LiveOnly || !p.listed() {
			continue
		}
		view.Processes = append(view.Processes, snapshot.Process{})
		added := &view.Processes[len(view.Processes)-1]
		b.viewProcess(added, p, query)
		b.countObjects(added, p, types)
	}
	return view
}

func (b *Books) viewDevice(d *device, query snapshot.Query) snapshot.Device {
	view := snapshot.Device{Device: d.Device, Memory: snapshot.Usage(d.memory.usage), DriverBytes: d.driver.pointer(), Unowned: d.unowned.pointer()}
	_, view.MinutePeak = d.memory.timeline.Range(b.now-time.Minute, b.now)
	if query.Timelines {
		view.Timeline = d.memory.timeline.Points(b.now)
	}
	growth, steady := d.memory.timeline.Growth(b.now)
	if !steady && d.driver.known {
		// Leaked handles fill a device too, and only the driver sees that.
		if byDriver, rising := d.driverTimeline.Growth(b.now); rising {
			growth, steady = byDriver, true
		}
	}
	view.Growth = growth
	if steady {
		view.FullIn = view.FullAtRate(growth)
	}
	return view
}

func (b *Books) viewProcess(view *snapshot.Process, p *process, query snapshot.Query) {
	view.ID, view.Process, view.Exited, view.ExitedAt = p.id, p.identity, p.exited, p.exitedAt
	view.Traced, view.Calls, view.Progress, view.Survivors = p.traced, p.calls, p.progress, p.survivors
	view.Gaps, view.LostAt = b.gapsOf(p)
	b.viewAccounts(view, p)
	b.viewDriver(view, p)
	for i := range p.failures {
		view.Failures = append(view.Failures, b.viewFailure(&p.failures[i]))
	}
	end := b.now
	if p.exited {
		end = p.exitedAt
	} else {
		view.Growth, _ = p.memory.timeline.Growth(end)
	}
	if from := b.now - time.Minute; from <= end {
		_, view.MinutePeak = p.memory.timeline.Range(from, end)
	}
	view.Detailed = query.AllSites || query.SitesOf == p.id
	if view.Detailed || query.Timelines && (query.TimelinesOf == nil || slices.Contains(query.TimelinesOf, p.id)) {
		view.Timeline, view.DriverTimeline = p.memory.timeline.Points(end), p.driver.timeline.Points(end)
	}
	var levels []snapshot.Level
	if query.Since != 0 {
		levels = p.viewSince(view, query.Since)
	}
	if view.Detailed {
		view.UntracedTimeline = p.driver.untraced.Points(end)
		b.viewSites(view, p, query.Since, levels)
	}
	view.Certainty = snapshot.CertaintyOf(view.Gaps)
}

func (b *Books) viewAccounts(view *snapshot.Process, p *process) {
	view.Memory = snapshot.Usage(p.memory.usage)
	if heap := snapshot.Usage(p.byKind[events.KindHeap]); heap.Allocations > 0 || b.start.Heap && p.identity.Launched {
		view.Heap = &heap
	}
	if !p.traced {
		return
	}
	view.ByAPI, view.ByKind, view.ByDevice = map[string]snapshot.Usage{}, map[events.Kind]snapshot.Usage{}, map[string]snapshot.Usage{}
	for i, name := range b.apis {
		var u usage
		if i < len(p.byAPI) {
			u = p.byAPI[i]
		}
		if u.Allocations > 0 || i > 0 && p.usedAPIs>>i&1 != 0 && name != heapAPI {
			view.ByAPI[name] = snapshot.Usage(u)
		}
	}
	for kind, u := range p.byKind[:events.KindHeap] {
		if u.Allocations > 0 {
			view.ByKind[events.Kind(kind)] = snapshot.Usage(u)
		}
	}
	for _, share := range p.byDevice {
		view.ByDevice[b.devices[share.device].Key] = snapshot.Usage(share.usage)
	}
}

func (b *Books) viewDriver(view *snapshot.Process, p *process) {
	if len(p.driver.uses) > 0 {
		view.DriverByDevice = map[string]uint64{}
	}
	if !p.driver.current {
		return
	}
	view.DriverBytes = p.driver.on(anyDevice).pointer()
	for _, use := range p.driver.uses {
		if use.known {
			view.DriverByDevice[b.devices[use.device].Key] += use.bytes
		}
	}
	if !p.exited {
		view.UntracedGrowth, _ = p.driver.untraced.Growth(b.now)
	}
}

func (b *Books) namedTypes() (types []*objectType) {
	for i := range b.types {
		if t := &b.types[i]; t.Name != "" && t.API != heapAPI {
			types = append(types, t)
		}
	}
	return types
}

// countObjects lists a type with no objects only if some would have been seen.
func (b *Books) countObjects(view *snapshot.Process, p *process, types []*objectType) {
	if !p.traced {
		return
	}
	view.Handles = map[string]snapshot.HandleCount{}
	for _, t := range types {
		if p.usedAPIs>>t.api&1 != 0 && (p.deep || !t.Deep) {
			view.Handles[t.Name] = snapshot.HandleCount{}
		}
	}
	for _, s := range p.sites {
		if s.kind == events.KindHeap {
			continue
		}
		name := b.typeName(s.objectType)
		count := view.Handles[name]
		view.Handles[name] = snapshot.HandleCount{Created: count.Created + s.created, Live: count.Live + s.live}
		view.Objects += s.live
		if s.stack == 0 && !s.layered {
			view.Stackless += s.usage.Allocations
			view.StacklessBytes += s.usage.Allocated
		}
	}
}

// viewSince sums up the objects made from a time on, and returns each site's part.
func (p *process) viewSince(view *snapshot.Process, since time.Duration) []snapshot.Level {
	levels, undated := p.levelsSince(since)
	if undated > 0 {
		view.Gaps = withUndated(view.Gaps, undated)
	}
	for i, s := range p.sites {
		if s.inMemory() {
			view.SinceBytes += levels[i].Bytes
		}
		if s.kind != events.KindHeap {
			view.SinceObjects += levels[i].Objects
		}
	}
	return levels
}

func (b *Books) viewSites(view *snapshot.Process, p *process, since time.Duration, levels []snapshot.Level) {
	holds := p.holds(since)
	for i, s := range p.sites {
		if since != 0 && levels[i].Objects == 0 {
			continue
		}
		if p.exited && (since == 0 || levels[i].Objects == s.live) {
			holds[i] = s.holdsAtExit
		}
		site := b.viewSite(s, holds[i])
		if since != 0 {
			limitTo(&site, levels[i])
		}
		view.Sites = append(view.Sites, site)
	}
	slices.SortFunc(view.Sites, func(a, b snapshot.Site) int {
		return cmp.Or(cmp.Compare(b.Usage.Outstanding, a.Usage.Outstanding), cmp.Compare(b.Live, a.Live),
			cmp.Compare(b.Usage.Peak, a.Usage.Peak), cmp.Compare(a.ID, b.ID))
	})
}

func withUndated(gaps []events.Gap, count uint64) []events.Gap {
	if slices.ContainsFunc(gaps, func(gap events.Gap) bool { return gap.Kind == events.GapTableFull }) {
		return gaps
	}
	return append(gaps, events.Gap{Kind: events.GapTableFull, Count: count, Detail: "too many objects at exit to date each: some from the start of the span were left out"})
}

// limitTo makes a site look as if it had made only some of its live objects.
func limitTo(site *snapshot.Site, level snapshot.Level) {
	site.Created, site.Live = level.Objects, level.Objects
	if site.Kind != events.KindNone {
		site.Usage = snapshot.Usage{Outstanding: level.Bytes, Peak: level.Bytes, PeakAt: site.Trend.Last.At, Allocated: level.Bytes, Allocations: level.Objects}
	}
}

func (b *Books) viewSite(s *site, holds holds) snapshot.Site {
	view := snapshot.Site{
		ID: snapshot.SiteID(s.id), Type: b.typeName(s.objectType), Role: b.types[s.objectType].Role,
		Call: b.callName(s.call), API: b.apis[s.api], Kind: s.kind, Layered: s.layered, Device: b.devices[s.device].Key,
		Usage: snapshot.Usage(s.usage), Created: s.created, Live: s.live, Released: holds.released,
		Stack: b.stack(s.stack), Trend: s.viewTrend(),
	}
	for _, hold := range holds.reasons {
		heldBy := snapshot.HeldBy{Call: b.callName(hold.call), Count: hold.count, Stack: b.stack(hold.stack)}
		if hold.child {
			heldBy.Child = b.typeName(hold.childType)
		}
		view.HeldBy = append(view.HeldBy, heldBy)
	}
	return view
}
