package findings

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gpumemtop/gpumemtop/internal/cli/units"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/stacks/origin"
	"github.com/gpumemtop/gpumemtop/internal/views/words"
)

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
	short := &shortage{inquiry: q, Failure: f, process: s, held: q.annotated(q.atFailure(s, f)), limited: s.metPoolLimit(f)}
	for i := range f.Holders {
		if f.Holders[i].Process != s.ID && !short.limited {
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
	}
	found := cmp.Or(short.byNeighbour(), short.byOtherPool(), short.byFragments(), short.byRequest(), short.byUse())

	finding := newFinding(snapshot.FindingOutOfMemory, s, found.site, fatal, max(short.held.Bytes, f.Size))
	finding.Held, finding.Advice = short.held, found.advice
	finding.Summary = fmt.Sprintf("Out of memory on %s after %s: %s. Then %s", where, s.when(cmp.Or(f.StateAt, f.First)),
		found.reason, q.asker(s, f))
	switch {
	case f.Size == 0:
		finding.Summary += " called " + cmp.Or(f.Call, "the runtime") + ", which " + failedWith(f) + "."
	case short.limited:
		finding.Summary += " asked for " + units.Bytes(f.Size) + times(f) + ", beyond the limit that is set for " +
			poolName(f.Pool) + "."
	default:
		finding.Summary += " asked for " + units.Bytes(f.Size) + times(f) + "."
	}
	// A pool that is watched tells when it gives up.
	switch absorbed := f.Pool == "" && s.Watches(origin.Of(f.Stack).Pool); {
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
	if short.others <= short.own || short.others < short.Size {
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
		reason: fmt.Sprintf("%s, and %s only %s", list(holders[:min(len(holders), 3)], len(holders)), short.who(short.process),
			units.Bytes(short.own)),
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
		reason := fmt.Sprintf("another pool in the same process, %s, had reserved %s at %s", poolName(name), units.Bytes(bytes),
			first[name].place())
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
		found.reason += fmt.Sprintf(": %s from %s, %s in all, pinned %s in %s", words.Count(pins.Objects, "small block"),
			found.site.place(),
			units.Bytes(pins.Bytes), units.Bytes(pins.Pinned), words.Count(pins.Segments, "segment"))
	}
	found.advice = "Allocate what lives long before what is large and brief."
	if pool.Name == "pytorch" {
		found.advice = "Set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True, " +
			"or allocate what lives long before what is large and brief."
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
		found.reason = fmt.Sprintf("too much was in use, %s of the %s in %s", units.Bytes(pool.InUse), units.Bytes(pool.Reserved),
			poolName(pool.Name))
		return diagnosis{reason: found.reason, advice: short.process.closedPoolAdvice(pool.Name)}
	}
	found.reason = short.who(short.process) + " held " + short.process.size(short.own)
	if lines := short.mainLines(short.held, 2, short.process.ID); lines != "" {
		found.reason += strings.Replace(", with "+lines, "with all of it", "all of it", 1)
	}
	for _, g := range short.groups {
		if g.growth != nil && slices.Contains(g.growth.sites, found.site) {
			found.advice = growthAdvice(g)
		}
	}
	if found.site != nil && found.site.Reserves != "" {
		found.site = nil
	}
	if short.Size/4 > short.own {
		found.site, found.advice = nil, "The request is far larger than all that was held. Ask for less there, or work in pieces."
	}
	return found
}
