package findings

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/views/words"
)

// atPeak is nil for a process that never held anything.
func (s *subject) atPeak() *snapshot.Breakdown {
	var t tally
	s.tallyPeak(&t, s.Memory.Peak, func(at *site) snapshot.Level { return at.AtPeak })
	if t.bytes == 0 {
		return nil
	}
	return t.breakdown()
}

func (q *inquiry) atJointPeak() *snapshot.Breakdown {
	var t tally
	var explained uint64
	for _, s := range q.subjects {
		if explained += s.AtJointPeak; s.AtJointPeak > 0 || len(s.Pools) > 0 && s.Memory.Peak == 0 {
			s.tallyPeak(&t, s.AtJointPeak, func(at *site) snapshot.Level { return at.AtJointPeak })
		}
	}
	t.addOther("processes that are no longer listed", q.view.Memory.Peak-min(explained, q.view.Memory.Peak))
	if t.bytes == 0 {
		return nil
	}
	return t.breakdown()
}

// tallyPeak adds a process's part of a peak. A pool's segments give way to the blocks
// that were in them when most was in use, if they had room for those.
func (s *subject) tallyPeak(t *tally, total uint64, level func(*site) snapshot.Level) {
	segments := map[string]uint64{}
	for _, at := range s.sites {
		if at.Tier != snapshot.TierCounted {
			continue
		}
		total -= min(total, level(at).Bytes)
		if s.Watches(at.Reserves) {
			segments[at.Reserves] += level(at).Bytes
		} else {
			t.addSite(s.ID, at.Site, level(at))
		}
	}
	t.addOther("made before the recording began", total)
	for _, name := range s.watchedPools() {
		var inUse, unseen, reserved uint64
		late := false
		for _, pool := range s.Pools {
			if pool.Name == name && pool.InUse != nil {
				inUse, unseen, reserved, late = inUse+pool.InUse.Peak, unseen+pool.UnseenAtPeak, reserved+pool.ReservedAtPeak, late || pool.Late
			}
		}
		if !late && segments[name] > 0 {
			reserved = segments[name]
		}
		if !late && (inUse > reserved || segments[name] == 0 && s.Memory.Peak >= inUse) {
			t.addOther(poolName(name), segments[name]) // it was fuller at another time
			continue
		}
		for _, at := range s.sites {
			if at.Tier == snapshot.TierInside && at.Pool == name {
				t.addSite(s.ID, at.Site, at.AtPoolPeak)
			}
		}
		t.addOther(olderBlocks(name), unseen)
		t.addOther(freeBlocks(name), max(reserved, segments[name], inUse)-inUse)
	}
}

// annotated gives each line of a breakdown its pattern.
func (q *inquiry) annotated(b *snapshot.Breakdown) *snapshot.Breakdown {
	if b == nil {
		return nil
	}
	notes := map[snapshot.SiteRef]string{}
	note := func(sites []*site, text string) {
		for _, at := range sites {
			notes[at.ref()] = cmp.Or(notes[at.ref()], text)
		}
	}
	for _, g := range q.groups {
		if g.key.reserves != "" {
			continue
		}
		if waiting := g.only((*site).waitsForCollector); waiting != nil {
			note(waiting.sites, "waits for the garbage collector")
		}
		if at, _ := g.outgrown(); at != nil {
			note([]*site{at}, "keeps outgrown blocks")
		}
		if g.growth != nil {
			score, _ := g.score()
			note(g.growth.sites, g.growth.pace()+": "+score)
		}
		if left := g.only((*site).isLeftOver); left != nil {
			note(left.sites, "never freed")
		}
		if g.buildUp != nil {
			note(g.buildUp.sites, g.buildUp.note())
		}
	}
	for i := range b.Lines {
		line := &b.Lines[i]
		for _, ref := range line.Sites {
			line.Note = cmp.Or(line.Note, notes[ref])
		}
	}
	return b
}

func (q *inquiry) siteOf(ref snapshot.SiteRef) *site {
	for _, s := range q.known {
		if s.ID == ref.Process {
			return s.byID[ref.Site]
		}
	}
	return nil
}

// largest returns the main site of a breakdown's first line, or nil.
func (q *inquiry) largest(b *snapshot.Breakdown) *site {
	if len(b.Lines) == 0 || len(b.Lines[0].Sites) == 0 {
		return nil
	}
	return q.siteOf(b.Lines[0].Sites[0])
}

// mainLines writes "144.0 MiB from forward (train.py:18) and 48.0 MiB from …". Small ones are left out.
// It names the processes, but for one that has just been named.
func (q *inquiry) mainLines(b *snapshot.Breakdown, named events.ProcessID) string {
	const most = 3
	var parts []string
	var pool string // of the line before
	for _, line := range b.Lines[:min(most, len(b.Lines))] {
		if len(line.Sites) == 0 || line.Bytes < b.Lines[0].Bytes/10 {
			break
		}
		at := q.siteOf(line.Sites[0])
		size := words.Bytes(line.Bytes, q.certainty)
		if line.Bytes == b.Bytes {
			size = "all of it"
		}
		part := size + " from " + at.place()
		switch {
		case at.Reserves != "" && at.Reserves == pool:
			part = size + " at " + at.place()
		case at.Reserves != "":
			part = size + " taken by " + poolName(at.Reserves) + " at " + at.place()
		case line.Purpose != "":
			part = size + " for " + line.Purpose + " at " + at.place()
		}
		pool = at.Reserves
		if line.Processes > 1 {
			part += " in " + words.Count(line.Processes, "process")
		} else if line.Sites[0].Process != named {
			part, named = part+q.among([]*site{at}), line.Sites[0].Process
		}
		if line.Test != "" && !strings.HasSuffix(line.Test, "::"+line.Frame.Function) {
			part += " under " + line.Test
		}
		parts = append(parts, part)
	}
	return list(parts, len(parts))
}

func (q *inquiry) explainPeak(b *snapshot.Breakdown) []ranked {
	if b == nil || q.view.Since != 0 { // older objects are part of it
		return nil
	}
	at := q.largest(b)
	f := newFinding(snapshot.FindingPeak, q.subjects[0], at, thePeak, b.Bytes)
	f.Held, f.Summary = b, "The peak was "+q.size(b.Bytes)
	if lines := q.mainLines(b, 0); lines != "" {
		f.Summary += ": " + lines
	}
	f.Summary, f.Advice = f.Summary+".", q.lowerAdvice(b)
	if rose := q.mainBuildUp(); rose != nil {
		if f.Summary += " " + q.describeBuildUp(rose); rose.fate == unclear {
			f.Advice = "If " + rose.sites[0].LineLabel + " runs in every step, free what it makes: a longer run would hold more."
		}
	}
	return []ranked{f}
}

// allClear is the sentence that goes before the peak where nothing is amiss. It is empty if anything may be.
func (q *inquiry) allClear(all []ranked) string {
	amiss := func(f ranked) bool { return f.standing != trifle && f.Kind != snapshot.FindingPeak }
	if rose := q.mainBuildUp(); q.view.Moment || slices.ContainsFunc(all, amiss) || rose != nil && rose.fate == unclear {
		return ""
	}
	running := false
	for _, s := range q.subjects {
		unseen := func(gap events.Gap) bool { return gap.Kind != events.GapLateAttach }
		unsure := func(at *site) bool { return at.MayGrow || at.Grows || at.isLeftOver() && at.Usage.Outstanding > 0 }
		if slices.ContainsFunc(s.Gaps, unseen) || slices.ContainsFunc(s.sites, unsure) {
			return ""
		}
		running = running || !s.Exited
	}
	if running || q.certainty != snapshot.Exact {
		return "No growth was seen. "
	}
	return "No leak was found. "
}

// atEnd is what the lines hold now, or held when the program's own work ended.
func (q *inquiry) atEnd() *snapshot.Breakdown {
	var t tally
	for _, s := range q.subjects {
		for _, at := range s.sites {
			if at.isInUse() {
				t.addSite(s.ID, at.Site, at.lingering)
			}
		}
	}
	return t.breakdown()
}

// stackAdvice is for a site that has no line. It is empty where the stack itself says how to get one.
func (s *site) stackAdvice() string {
	switch {
	case !s.process.view.Start.Stacks:
		return "No line is known for it: trace it without --no-stacks."
	case s.blame.Advice == "":
		return "No line is known for it: -v shows what there is of its stack."
	}
	return ""
}

var purposeAdvice = map[string]string{
	"model weights":   "The weights are the largest part. Use a smaller quantisation, or put fewer layers on the GPU (-ngl).",
	"the KV cache":    "The KV cache grows with the context. Shorten that (-c), or quantise the cache (-ctk q8_0 -ctv q8_0).",
	"compute buffers": "Compute buffers grow with the batch. Lower it (-ub), or turn on flash attention (-fa).",
	"activations":     "Activations grow with the batch and the sequence length. Lower one, checkpoint them, or use torch.no_grad() where nothing is trained.",
	"parameters":      "The weights are the largest part. Load them in a smaller type, or shard them.",
	"gradients":       "Gradients are the largest part. Freeze what need not be trained, or call zero_grad(set_to_none=True) before the forward pass.",
	"optimizer state": "The optimizer's state is the largest part. An 8-bit or sharded optimizer needs less, and foreach=False makes fewer temporaries.",
}

// lowerAdvice is the next step for someone who wants less of a breakdown.
func (q *inquiry) lowerAdvice(b *snapshot.Breakdown) string {
	at := q.largest(b)
	if at == nil {
		return ""
	}
	line := &b.Lines[0]
	for _, pool := range at.process.Pools {
		free := slices.IndexFunc(b.Lines, func(l snapshot.Line) bool { return l.Key == freeBlocks(pool.Name) })
		if free >= 0 && b.Lines[free].Bytes > b.Bytes/2 && b.Bytes > 1<<30 {
			return "Most of it was never in use at once. " + reserveAdvice(pool.Name)
		}
	}
	switch {
	case at.Reserves != "":
		return closedPoolAdvice(at.Reserves)
	case len(at.frames) == 0:
		return at.stackAdvice()
	case line.Processes > 1:
		return fmt.Sprintf("Each of %s has its own copy from %s. Share one, or run fewer at once.", words.Count(line.Processes, "process"), line.Label)
	case purposeAdvice[line.Purpose] != "":
		return purposeAdvice[line.Purpose]
	case line.Objects > 1:
		return fmt.Sprintf("To lower the peak, start at %s: %s of its allocations were held at once.", line.Label, words.Grouped(line.Objects))
	}
	return "To lower the peak, start at " + line.Label + ": ask for less there, or free it sooner."
}
