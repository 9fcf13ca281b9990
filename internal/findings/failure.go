package findings

import (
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
			finding.Line = s.lineOf(f.Stack)
		}
		key := sort{finding.Kind, finding.standing}
		if counts[key]++; counts[key] <= ofEachKind {
			findings = append(findings, finding)
		}
	}
	return findings
}

// ranOut reports whether a request for device memory failed for good.
func (s *subject) ranOut() bool {
	return slices.ContainsFunc(s.Failures, func(f snapshot.Failure) bool { return f.OutOfMemory && !f.Recovered })
}

// distinctFailures joins a failure with its retries, which differ only within a library,
// and leaves out the runtime's refusals to a pool that then failed itself.
func (s *subject) distinctFailures() (distinct []*snapshot.Failure) {
	for _, f := range s.Failures {
		if f.Pool == "" && slices.ContainsFunc(s.Failures,
			func(other snapshot.Failure) bool { return other.Pool != "" && other.Origin == f.Origin }) {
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
	blame := origin.Of(f.Stack)
	place := placeOf(f.Call, blame)
	if line := s.lineOf(f.Stack); line != blame.Frame {
		place = through(line, blame.Frame)
	}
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
		finding.Summary = fmt.Sprintf("%s asked for a negative size, %d, which reads as %s. No device has that.", q.asker(s, f),
			int64(f.Size), units.Bytes(f.Size))
		finding.Advice = "A size has overflowed, most likely in a 32-bit int. Compute it in 64 bits."
	case f.Limit > 0 && f.Size > f.Limit:
		finding.Summary = fmt.Sprintf("%s asked for %s in one piece, %s above the %s that %s allows for a single allocation, "+
			"however much is free.",
			q.asker(s, f), units.Bytes(f.Size), units.Bytes(f.Size-f.Limit), units.Bytes(f.Limit), device)
		finding.Advice = "Split it into pieces of at most " + units.Bytes(f.Limit) + "."
	default:
		finding.Summary = fmt.Sprintf("%s asked for %s in one piece, which is more than %s allows for a single allocation, "+
			"however much is free.",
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
		finding.Summary += fmt.Sprintf("The reason cannot be known from here: a lack of memory is one of several. "+
			"%s of the %s on %s were seen in use.",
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

// metPoolLimit reports whether a pool refused a request for which the device had room.
func (s *subject) metPoolLimit(f *snapshot.Failure) bool {
	device := s.device(f.Device)
	if f.Pool == "" || f.DeviceBytes == nil || device == nil {
		return false
	}
	// The driver's figures lag, so ours may be the higher.
	used := max(deviceUse(f), f.Held)
	for _, pool := range f.Pools {
		used = max(used, pool.Reserved)
	}
	return used+f.Size < device.TotalBytes/20*19
}

// atFailure says who held the device: the failing process by line, and the others whole.
// Where a pool met its own limit, nobody else had a part in that.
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
	if s.metPoolLimit(f) {
		return t.breakdown()
	}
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
