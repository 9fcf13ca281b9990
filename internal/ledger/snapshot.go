package ledger

import (
	"cmp"
	"slices"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

// viewer makes one snapshot.
type viewer struct {
	*Books
	query  snapshot.Query
	stacks map[events.StackID]events.Stack // each is spelled out once
	named  []*objectType
	// These have a bit for each apiIndex.
	heapAPIs, poolAPIs, submittingAPIs uint32
}

func (b *Books) viewer(query snapshot.Query) *viewer {
	v := &viewer{Books: b, query: query, stacks: map[events.StackID]events.Stack{}}
	var runtimeAPIs uint32
	for i := range b.types {
		t := &b.types[i]
		switch {
		case t.Name == "":
			continue
		case t.API == heapAPI:
			v.heapAPIs |= 1 << t.api
			continue
		case t.Pool != "":
			v.poolAPIs |= 1 << t.api
		default:
			runtimeAPIs |= 1 << t.api
		}
		v.named = append(v.named, t)
	}
	v.poolAPIs &^= runtimeAPIs
	for id, call := range b.callNames {
		if call.Submits {
			v.submittingAPIs |= 1 << b.callAPIs[id]
		}
	}
	return v
}

func (v *viewer) stack(id events.StackID) events.Stack {
	stack, found := v.stacks[id]
	if !found {
		stack = v.Books.stack(id)
		v.stacks[id] = stack
	}
	return stack
}

// Snapshot implements snapshot.Source, but for what the findings add.
func (b *Books) Snapshot(query snapshot.Query) *snapshot.Snapshot {
	v, doubtful := b.viewer(query), b.doubtful()
	whole := b.doubtOver(doubtful, func(*process) bool { return true })
	view := &snapshot.Snapshot{
		Start: b.start, Now: b.now, Since: query.Since, Moment: query.Moment, Calls: b.calls, LostEvents: b.lostEvents,
		Forgotten: b.forgotten, ForgottenUntidy: b.forgottenUntidy, Libraries: append([]string(nil), b.libraries...),
		Memory: snapshot.Usage(b.total.usage), PeakBound: max(b.total.Peak, b.backlog.peak),
		Certainty: whole.certainty, LiveCertainty: whole.live, Gaps: whole.gaps,
		Processes: make([]snapshot.Process, 0, len(b.processes)),
	}
	if query.Timelines {
		view.Timeline = b.total.timeline.Points(b.now)
	}
	// The unknown device comes last, and only if something is on it.
	for _, d := range append(slices.Clone(b.devices[1:]), b.devices[0]) {
		if d != nil && (d.ID != 0 || d.memory.Allocations > 0 || d.driver.known) {
			view.Devices = append(view.Devices, v.device(d, b.doubtOver(doubtful, func(p *process) bool { return p.mayUse(d.ID) })))
		}
	}
	for _, p := range b.processes {
		if p.exited && query.LiveOnly || !p.listed() {
			continue
		}
		view.Processes = append(view.Processes, snapshot.Process{})
		added := &view.Processes[len(view.Processes)-1]
		v.process(added, p)
		if added.Certainty > view.Certainty {
			// The query itself has made it so.
			view.Gaps, view.Certainty = append(view.Gaps, added.Gaps[len(added.Gaps)-1]), added.Certainty
		}
	}
	return view
}

func (v *viewer) device(d *device, doubt doubt) snapshot.Device {
	view := snapshot.Device{
		Device: d.Device, Memory: snapshot.Usage(d.memory.usage), DriverBytes: d.driver.pointer(), Unowned: d.unowned.pointer(),
		Certainty: doubt.certainty, LiveCertainty: doubt.live, Gaps: doubt.gaps,
		Utilisation: d.utilisation, Celsius: d.celsius, Milliwatts: d.milliwatts,
	}
	_, view.MinutePeak = d.memory.timeline.Range(v.now-time.Minute, v.now)
	if v.query.Timelines {
		view.Timeline = d.memory.timeline.Points(v.now)
	}
	growth, steady := d.memory.timeline.Growth(v.now)
	if !steady && d.driver.known {
		// Leaked handles fill a device too, and only the driver sees that.
		if byDriver, rising := d.driverTimeline.Growth(v.now); rising {
			growth, steady = byDriver, true
		}
	}
	view.Growth = growth
	if steady {
		view.FullIn = view.FullAtRate(growth)
	}
	return view
}

// endOf is where a process's timelines end.
func (b *Books) endOf(p *process) time.Duration {
	if p.exited {
		return p.exitedAt
	}
	return b.now
}

func (v *viewer) process(view *snapshot.Process, p *process) {
	query, end, gaps := &v.query, v.endOf(p), v.gapsOf(p)
	view.ID, view.Process, view.Exited, view.ExitedAt = p.id, p.identity, p.exited, p.exitedAt
	view.Traced, view.Calls, view.Progress, view.Survivors = p.traced, p.calls, p.progress, p.survivors
	view.Gaps, view.LostAt, view.Deep = gaps.undated(), gaps.lostAt(), p.deep
	view.Backlog, view.DriverSteps = p.viewBacklog(), v.driverSteps(p)
	view.Detailed = query.AllSites || query.SitesOf == p.id
	timelines := view.Detailed || query.Timelines && (query.TimelinesOf == nil || slices.Contains(query.TimelinesOf, p.id))
	v.accounts(view, p)
	v.driver(view, p)
	v.activity(view, p)
	v.viewPools(view, p, timelines)
	v.sumSites(view, p)
	for i := range p.failures {
		view.Failures = append(view.Failures, v.failure(&p.failures[i]))
	}
	if !p.exited {
		view.Growth, _ = p.memory.timeline.Growth(end)
	}
	if from := v.now - time.Minute; from <= end {
		_, view.MinutePeak = p.memory.timeline.Range(from, end)
	}
	if timelines {
		view.Timeline, view.DriverTimeline = p.memory.timeline.Points(end), p.driver.timeline.Points(end)
	}
	var levels []snapshot.Level
	if query.Since != 0 {
		levels = p.viewSince(view, query.Since)
	}
	if view.Detailed {
		view.UntracedTimeline, view.ExtraReleases, view.Sites = p.driver.untraced.Points(end), v.extraReleases(p), v.sites(p, levels)
	}
	view.Certainty = snapshot.CertaintyOf(view.Gaps)
}

func (v *viewer) accounts(view *snapshot.Process, p *process) {
	view.Memory = snapshot.Usage(p.memory.usage)
	if heap := snapshot.Usage(p.byKind[events.KindHeap]); heap.Allocations > 0 || v.start.Heap && p.identity.Launched {
		view.Heap = &heap
	}
	if !p.traced {
		if !p.exited {
			view.Total = p.told.on(anyDevice).pointer()
		}
		return
	}
	view.ByAPI, view.ByKind, view.ByDevice = map[string]snapshot.Usage{}, map[events.Kind]snapshot.Usage{},
		map[string]snapshot.Usage{}
	for i, name := range v.apis {
		var u usage
		if i < len(p.byAPI) {
			u = p.byAPI[i]
		}
		if u.Allocations > 0 || i > 0 && (p.usedAPIs&^v.poolAPIs)>>i&1 != 0 && name != heapAPI {
			view.ByAPI[name] = snapshot.Usage(u)
		}
	}
	for kind, u := range p.byKind[:events.KindHeap] {
		if u.Allocations > 0 {
			view.ByKind[events.Kind(kind)] = snapshot.Usage(u)
		}
	}
	for _, share := range p.byDevice {
		view.ByDevice[v.devices[share.device].Key] = snapshot.Usage(share.usage)
	}
}

func (v *viewer) driver(view *snapshot.Process, p *process) {
	if len(p.driver.uses) > 0 {
		view.DriverByDevice = map[string]uint64{}
	}
	if !p.driver.current {
		return
	}
	view.DriverBytes = p.driver.on(anyDevice).pointer()
	for _, use := range p.driver.uses {
		if use.known {
			view.DriverByDevice[v.devices[use.device].Key] += use.bytes
		}
	}
	if !p.exited {
		view.UntracedGrowth, _ = p.driver.untraced.Growth(v.now)
	}
}

// sumSites lists a type with no objects only if some would have been seen.
func (v *viewer) sumSites(view *snapshot.Process, p *process) {
	if !p.traced {
		return
	}
	view.Handles, view.PeakUnexplained = map[string]snapshot.HandleCount{}, p.memory.Peak
	for _, t := range v.named {
		if p.usedAPIs>>t.api&1 != 0 && (p.deep || !t.Deep) {
			view.Handles[t.Name] = snapshot.HandleCount{}
		}
	}
	for _, s := range p.sites {
		if s.kind == events.KindHeap {
			continue
		}
		name := v.typeName(s.objectType)
		count := view.Handles[name]
		view.Handles[name] = snapshot.HandleCount{Created: count.Created + s.created, Live: count.Live + s.live}
		view.Objects += s.live
		if s.stack == 0 && s.inKind() {
			view.Stackless += s.usage.Allocations
			view.StacklessBytes += s.usage.Allocated
		}
		if s.inMemory() {
			marks := v.marksOf(p, s)
			view.AtJointPeak += marks.joint.Bytes
			view.PeakUnexplained -= min(view.PeakUnexplained, marks.own.Bytes)
		}
	}
}

// viewSince sums up the objects made from a time on, and returns each site's part.
func (p *process) viewSince(view *snapshot.Process, since time.Duration) []snapshot.Level {
	levels, undated := p.levelsSince(since)
	if undated > 0 && !slices.ContainsFunc(view.Gaps, func(gap events.Gap) bool { return gap.Kind == events.GapTableFull }) {
		view.Gaps = append(view.Gaps, events.Gap{
			Kind: events.GapTableFull, Count: undated,
			Detail: "too many objects at exit to date each: some from the start of the span were left out",
		})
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

func (v *viewer) sites(p *process, levels []snapshot.Level) (sites []snapshot.Site) {
	since := v.query.Since
	holds := p.holds(since)
	if since == 0 {
		sites = slices.Grow(sites, len(p.sites))
	}
	for i, s := range p.sites {
		if since != 0 && levels[i].Objects == 0 {
			continue
		}
		if p.exited && (since == 0 || levels[i].Objects == s.live) {
			holds[i] = s.holdsAtExit
		}
		site := v.site(p, s, holds[i])
		if since != 0 {
			limitTo(&site, levels[i])
		}
		sites = append(sites, site)
	}
	slices.SortFunc(sites, func(a, b snapshot.Site) int {
		return cmp.Or(cmp.Compare(b.Usage.Outstanding, a.Usage.Outstanding), cmp.Compare(b.Live, a.Live),
			cmp.Compare(b.Usage.Peak, a.Usage.Peak), cmp.Compare(a.ID, b.ID))
	})
	return sites
}

// limitTo makes a site look as if it had made only some of its live objects.
func limitTo(site *snapshot.Site, level snapshot.Level) {
	site.Created, site.Live, site.FreedBy = level.Objects, level.Objects, nil
	if site.Kind != events.KindNone {
		site.Usage = snapshot.Usage{
			Outstanding: level.Bytes, Peak: level.Bytes, PeakAt: site.Trend.Last.At, Allocated: level.Bytes,
			Allocations: level.Objects,
		}
	}
}

func (v *viewer) site(p *process, s *site, holds holds) snapshot.Site {
	marks := v.marksOf(p, s)
	view := snapshot.Site{
		ID: snapshot.SiteID(s.id), Type: v.typeName(s.objectType), Role: v.types[s.objectType].Role, Call: v.callName(s.call),
		API: v.apis[s.api], Kind: s.kind, Tier: s.tier, Layered: s.layered(), Device: v.devices[s.device].Key,
		Pool: s.poolName(), Reserves: s.reserves, Usage: snapshot.Usage(s.usage), Created: s.created, Live: s.live,
		AtPeak: marks.own, AtPoolPeak: marks.pool, AtJointPeak: marks.joint,
		Released: holds.released, Stack: v.stack(s.stack), Trend: s.viewTrend(),
	}
	if s.inside() {
		view.AtJointPeak = marks.own
	}
	if p.backlogMatters() {
		view.Backlog = marks.backlog
	}
	for _, hold := range holds.reasons {
		heldBy := snapshot.HeldBy{Call: v.callName(hold.call), Count: hold.count, Stack: v.stack(hold.stack)}
		if hold.child {
			heldBy.Child = v.typeName(hold.childType)
		}
		view.HeldBy = append(view.HeldBy, heldBy)
	}
	for _, f := range s.freedBy {
		view.FreedBy = append(view.FreedBy, snapshot.FreedBy{Stack: v.stack(f.stack), Level: f.Level, At: f.at, Progress: f.progress})
	}
	return view
}
