package findings

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/gpumemtop/gpumemtop/internal/cli/units"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/stacks/origin"
	"github.com/gpumemtop/gpumemtop/internal/views/words"
)

// failures tells of the calls that failed for lack of memory, or may have.
func (q *inquiry) failures(s *subject) (findings []ranked) {
	const ofEachKind = 3
	type sort struct {
		kind string
		standing
	}
	counts := map[sort]int{}
	for _, f := range s.distinctFailures() {
		var finding ranked
		switch {
		case f.Last < s.view.Since:
			continue
		case f.OutOfMemory:
			finding = q.outOfMemory(s, f)
		case f.TooLarge:
			finding = q.tooLarge(s, f)
		case f.Host || f.Unsure:
			finding = q.otherFailure(s, f)
		default:
			continue
		}
		if finding.Site == 0 {
			finding.Line = f.Origin
		}
		key := sort{finding.Kind, finding.standing}
		if counts[key]++; counts[key] <= ofEachKind {
			findings = append(findings, finding)
		}
	}
	return findings
}

// distinctFailures joins a failure with its retries, which differ only within a library,
// and leaves out the runtime's refusals to a pool that then failed itself.
func (s *subject) distinctFailures() (distinct []*snapshot.Failure) {
	for _, f := range s.Failures {
		if f.Pool == "" && slices.ContainsFunc(s.Failures, func(other snapshot.Failure) bool { return other.Pool != "" && other.Origin == f.Origin }) {
			continue
		}
		i := slices.IndexFunc(distinct, func(known *snapshot.Failure) bool {
			return known.Origin == f.Origin && known.Call == f.Call && known.Error == f.Error && known.Size == f.Size &&
				known.Device == f.Device && known.Recovered == f.Recovered && known.OutOfMemory == f.OutOfMemory
		})
		if i < 0 {
			distinct = append(distinct, &f)
			continue
		}
		distinct[i].Count, distinct[i].Last = distinct[i].Count+f.Count, max(distinct[i].Last, f.Last)
	}
	return distinct
}

// asker says where a call failed, and in which process if there are several.
func (q *inquiry) asker(s *subject, f *snapshot.Failure) string {
	place := placeOf(f.Call, origin.Of(f.Stack))
	if len(q.subjects) > 1 {
		place += " in " + q.who(s)
	}
	return place
}

func times(f *snapshot.Failure) string {
	if f.Count > 1 {
		return ", " + words.Count(f.Count, "time")
	}
	return ""
}

func failedWith(f *snapshot.Failure) string {
	if f.Error == "" {
		return "failed" + times(f)
	}
	return "failed with " + f.Error + times(f)
}

func (q *inquiry) tooLarge(s *subject, f *snapshot.Failure) ranked {
	finding := newFinding(snapshot.FindingTooLarge, s, nil, fatal, min(f.Size, f.Limit))
	device := s.deviceName(f.Device)
	switch {
	case f.Size > math.MaxInt64:
		finding.Summary = fmt.Sprintf("%s asked for a negative size, %d, which reads as %s. No device has that.", q.asker(s, f), int64(f.Size), units.Bytes(f.Size))
		finding.Advice = "A size has overflowed, most likely in a 32-bit int. Compute it in 64 bits."
	case f.Limit > 0 && f.Size > f.Limit:
		finding.Summary = fmt.Sprintf("%s asked for %s in one piece, %s above the %s that %s allows for a single allocation, however much is free.",
			q.asker(s, f), units.Bytes(f.Size), units.Bytes(f.Size-f.Limit), units.Bytes(f.Limit), device)
		finding.Advice = "Split it into pieces of at most " + units.Bytes(f.Limit) + "."
	default:
		finding.Summary = fmt.Sprintf("%s asked for %s in one piece, which is more than %s allows for a single allocation, however much is free.",
			q.asker(s, f), units.Bytes(f.Size), device)
		finding.Advice = "Check how the size is computed, or split it into pieces."
	}
	finding.Summary = "Too large: " + finding.Summary
	return finding
}

// otherFailure is a lack of host memory, or an error that has several causes.
func (q *inquiry) otherFailure(s *subject, f *snapshot.Failure) ranked {
	finding := newFinding(snapshot.FindingFailedCall, s, nil, minor, f.Size)
	finding.Summary = callAt(f.Call, f.Stack)
	if f.Size > 0 {
		finding.Summary += ", for " + units.Bytes(f.Size) + ","
	}
	finding.Summary += " " + failedWith(f) + ". "
	used, device := deviceUse(f), s.device(f.Device)
	switch {
	case f.Host:
		finding.Summary += "Host memory ran out, not the device's."
		finding.Advice = "Pin less, or look at the host's free memory and at `ulimit -l`."
	case device == nil || device.TotalBytes == 0:
		finding.Summary += "The reason cannot be known from here: a lack of memory is one of several."
	default:
		finding.Summary += fmt.Sprintf("The reason cannot be known from here: a lack of memory is one of several. %s of the %s on %s were seen in use.",
			units.Bytes(used), units.Bytes(device.TotalBytes), s.deviceName(f.Device))
		if used+min(f.Size, device.TotalBytes) > device.TotalBytes/4*3 {
			finding.Held = q.annotated(q.atFailure(s, f))
			finding.Advice = q.lowerAdvice(finding.Held)
		}
	}
	if !f.Recovered && (f.Host || finding.Held != nil) {
		finding.standing = cause
	}
	return finding
}

func heldBy(h *snapshot.Holder) (bytes uint64) {
	for _, figure := range []*uint64{h.Traced, h.DriverBytes} {
		if figure != nil {
			bytes = max(bytes, *figure)
		}
	}
	return bytes
}

// deviceUse is the most that is known to have been in use at a failure.
func deviceUse(f *snapshot.Failure) (used uint64) {
	for i := range f.Holders {
		used += heldBy(&f.Holders[i])
	}
	if f.DeviceBytes != nil {
		used = max(used, *f.DeviceBytes)
	}
	return used
}

// atFailure says who held the device: the failing process by line, and the others whole.
func (q *inquiry) atFailure(s *subject, f *snapshot.Failure) *snapshot.Breakdown {
	var t tally
	segments := map[string]uint64{}
	opened := func(pool string) bool {
		return slices.ContainsFunc(f.Pools, func(p snapshot.PoolState) bool { return p.Name == pool && p.Watched })
	}
	rest := f.Rest
	add := func(part snapshot.Part) {
		switch at := s.byID[part.Site]; {
		case at == nil:
			rest += part.Bytes
		case opened(at.Reserves):
			segments[at.Reserves] += part.Bytes
		default:
			t.addSite(s.ID, at.Site, part.Level)
		}
	}
	for _, part := range f.Parts {
		add(part)
	}
	for _, pool := range f.Pools {
		if !pool.Watched || !slices.Contains(s.watchedPools(), pool.Name) {
			continue
		}
		for _, part := range pool.Parts {
			add(part)
		}
		// The segments of the smaller sites are in the process's rest.
		rest -= min(rest, pool.Reserved-min(pool.Reserved, segments[pool.Name]))
		t.addOther("smaller lines in "+poolName(pool.Name), pool.Rest)
		t.addOther(olderBlocks(pool.Name), pool.Unseen)
		t.addOther(freeBlocks(pool.Name), max(pool.Reserved, segments[pool.Name], pool.InUse)-pool.InUse)
	}
	t.addOther("smaller lines", rest)
	own := t.bytes
	for i := range f.Holders {
		switch h := &f.Holders[i]; {
		case h.Process != s.ID && i < mostNames:
			t.addOther(holderName(h), heldBy(h))
		case h.Process != s.ID:
			t.addOther("other processes", heldBy(h))
		case s.Certainty == snapshot.Exact:
			t.addOther("context and code, by the driver's figure", heldBy(h)-min(own, heldBy(h)))
		default:
			t.addOther("not traced, by the driver's figure", heldBy(h)-min(own, heldBy(h)))
		}
	}
	return t.breakdown()
}

func holderName(h *snapshot.Holder) string {
	return fmt.Sprintf("%s (PID %d)", words.Clip(h.Name, 40), h.PID)
}

// shortage is a lack of device memory under explanation.
type shortage struct {
	*inquiry
	*snapshot.Failure
	process *subject
	held    *snapshot.Breakdown
	pool    snapshot.PoolState // the one that refused, if any
	// own and others are what the process and its neighbours held.
	own, others uint64
	// limited says that the device had room, so a pool's own limit was reached.
	limited bool
}

// diagnosis is why memory was short. The zero value says that it was not for this reason.
type diagnosis struct {
	reason, advice string
	site           *site
}

func (q *inquiry) outOfMemory(s *subject, f *snapshot.Failure) ranked {
	short := &shortage{inquiry: q, Failure: f, process: s, held: q.annotated(q.atFailure(s, f))}
	for i := range f.Holders {
		if f.Holders[i].Process != s.ID {
			short.others += heldBy(&f.Holders[i])
		}
	}
	short.own = short.held.Bytes - short.others
	where := s.deviceName(f.Device)
	if i := slices.IndexFunc(f.Pools, func(p snapshot.PoolState) bool { return p.Name == f.Pool }); i >= 0 {
		short.pool = f.Pools[i]
	}
	if device := s.device(f.Device); device != nil && device.TotalBytes > 0 {
		where += " (" + units.Bytes(device.TotalBytes) + ")"
		short.limited = f.Pool != "" && f.DeviceBytes != nil && max(deviceUse(f), short.held.Bytes)+f.Size < device.TotalBytes/20*19
	}
	found := cmp.Or(short.byNeighbour(), short.byOtherPool(), short.byFragments(), short.byRequest(), short.byUse())

	finding := newFinding(snapshot.FindingOutOfMemory, s, found.site, fatal, max(short.held.Bytes, f.Size))
	finding.Held, finding.Advice = short.held, found.advice
	finding.Summary = fmt.Sprintf("Out of memory on %s after %s: %s. Then %s", where, s.when(cmp.Or(f.StateAt, f.First)), found.reason, q.asker(s, f))
	switch {
	case f.Size == 0:
		finding.Summary += " called " + cmp.Or(f.Call, "the runtime") + ", which " + failedWith(f) + "."
	case short.limited:
		finding.Summary += " asked for " + units.Bytes(f.Size) + times(f) + ", beyond the limit that is set for " + poolName(f.Pool) + "."
	default:
		finding.Summary += " asked for " + units.Bytes(f.Size) + times(f) + "."
	}
	// A pool that is watched tells when it gives up.
	switch absorbed := f.Pool == "" && s.watches(origin.Of(f.Stack).Pool); {
	case f.Recovered:
		finding.Summary += " An allocation at least as large succeeded afterwards, as when a cache is flushed."
		finding.standing = minor
	case absorbed:
		finding.Summary += " The pool that asked made do without it."
		finding.standing = minor
	}
	return finding
}

func (short *shortage) byNeighbour() diagnosis {
	if short.limited || short.others <= short.own || short.others < short.Size {
		return diagnosis{}
	}
	var holders []string
	var largest *snapshot.Holder
	for i := range short.Holders {
		if h := &short.Holders[i]; h.Process != short.process.ID {
			largest, holders = cmp.Or(largest, h), append(holders, holderName(h)+" held "+units.Bytes(heldBy(h)))
		}
	}
	for _, s := range short.known {
		if s.ID == largest.Process {
			if at := s.mainSiteOn(short.Device); at != nil && len(at.frames) > 0 {
				holders[0] += " (mostly from " + at.place() + ")"
			}
		}
	}
	return diagnosis{
		reason: fmt.Sprintf("%s, and %s only %s", list(holders[:min(len(holders), 3)], len(holders)), short.who(short.process), units.Bytes(short.own)),
		advice: "A neighbour filled the device. End or shrink " + holderName(largest) + ", or use another device.",
	}
}

// mainSiteOn returns a site of the line that held over half of the process's peak, or nil.
func (s *subject) mainSiteOn(device string) *site {
	b := s.atPeak()
	if b == nil || len(b.Lines[0].Sites) == 0 || b.Lines[0].Bytes <= b.Bytes/2 {
		return nil
	}
	if at := s.byID[b.Lines[0].Sites[0].Site]; at.Device == device {
		return at
	}
	return nil
}

func (short *shortage) byOtherPool() diagnosis {
	asking := cmp.Or(short.Pool, origin.Of(short.Stack).Pool)
	reserved, first := map[string]uint64{}, map[string]*site{}
	for _, part := range short.Parts {
		if at := short.process.byID[part.Site]; at != nil && at.Reserves != "" && at.Reserves != asking {
			reserved[at.Reserves], first[at.Reserves] = reserved[at.Reserves]+part.Bytes, cmp.Or(first[at.Reserves], at)
		}
	}
	for name, bytes := range reserved {
		if short.limited || bytes <= short.own/2 {
			continue
		}
		reason := fmt.Sprintf("another pool in the same process, %s, had reserved %s at %s", poolName(name), units.Bytes(bytes), first[name].place())
		if i := slices.IndexFunc(short.Pools, func(p snapshot.PoolState) bool { return p.Name == name && p.Watched }); i >= 0 {
			if short.Pools[i].InUse > bytes/4*3 {
				continue // its lines say more
			}
			reason += ", with " + units.Bytes(short.Pools[i].InUse) + " in use"
		}
		return diagnosis{reason, reserveAdvice(name), first[name]}
	}
	return diagnosis{}
}

func (short *shortage) byFragments() diagnosis {
	pool := &short.pool
	free := pool.Reserved - min(pool.Reserved, pool.InUse)
	if free == 0 || free < short.Size || free < pool.Reserved/5 {
		return diagnosis{}
	}
	found := diagnosis{reason: fmt.Sprintf("fragmentation. %s had %s free of its %s, but in no piece large enough",
		poolName(pool.Name), units.Bytes(free), units.Bytes(pool.Reserved))}
	var pins snapshot.Pin
	for _, pin := range pool.Pins {
		at := short.process.byID[pin.Site]
		if found.site = cmp.Or(found.site, at); at != nil && at.LineKey == found.site.LineKey {
			pins.Level, pins.Segments, pins.Pinned = plus(pins.Level, pin.Level), pins.Segments+pin.Segments, pins.Pinned+pin.Pinned
		}
	}
	if found.site != nil {
		found.reason += fmt.Sprintf(": %s from %s, %s in all, pinned %s in %s", words.Count(pins.Objects, "small block"), found.site.place(),
			units.Bytes(pins.Bytes), units.Bytes(pins.Pinned), words.Count(pins.Segments, "segment"))
	}
	found.advice = "Allocate what lives long before what is large and brief."
	if pool.Name == "pytorch" {
		found.advice = "Set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True, or allocate what lives long before what is large and brief."
	}
	return found
}

// byRequest is for a request that would not have fitted on an empty device.
func (short *shortage) byRequest() diagnosis {
	device := short.process.device(short.Device)
	if device == nil || device.TotalBytes == 0 || short.Size <= device.TotalBytes {
		return diagnosis{}
	}
	return diagnosis{
		reason: "one request was larger than the whole device, whatever else it held",
		advice: "Check how that size is computed, or work in pieces.",
	}
}

func (short *shortage) byUse() diagnosis {
	found := diagnosis{site: short.largest(short.held), advice: short.lowerAdvice(short.held)}
	switch pool := &short.pool; {
	case short.own == 0:
		return diagnosis{reason: short.who(short.process) + " was seen to hold nothing there"}
	case pool.Name != "" && !pool.Watched:
		found.reason = fmt.Sprintf("too much was in use, %s of the %s in %s", units.Bytes(pool.InUse), units.Bytes(pool.Reserved), poolName(pool.Name))
		return diagnosis{reason: found.reason, advice: closedPoolAdvice(pool.Name)}
	}
	found.reason = short.who(short.process) + " held " + short.process.size(short.own)
	if lines := short.mainLines(short.held, short.process.ID); lines != "" {
		found.reason += ", with " + lines
	}
	for _, g := range short.groups {
		if g.growth != nil && slices.Contains(g.growth.sites, found.site) {
			found.advice = growthAdvice(g)
		}
	}
	if found.site != nil && found.site.Reserves != "" {
		found.site = nil
	}
	if short.Size > short.own {
		found.advice = "The request is larger than all that was held. Ask for less, or work in pieces."
	}
	return found
}
