package findings

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/stacks/origin"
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

// annotated gives each line of a breakdown, which may be nil, its pattern.
func (q *inquiry) annotated(b *snapshot.Breakdown) *snapshot.Breakdown {
	if b == nil {
		return nil
	}
	groups := map[snapshot.SiteRef]*group{}
	for _, g := range q.groups {
		for _, at := range g.sites {
			groups[at.ref()] = g
		}
	}
	for i := range b.Lines {
		line, asked := &b.Lines[i], map[*group]bool{nil: true}
		for _, ref := range line.Sites {
			if g := groups[ref]; line.Note == "" && !asked[g] && g.key.reserves == "" {
				line.Note, asked[g] = g.note(line), true
			}
		}
	}
	return b
}

// note gives the pattern of those of a group's sites that are in a line.
func (g *group) note(line *snapshot.Line) string {
	sites := sitesIn(line, g.sites)
	switch outgrown, _ := g.outgrown(); {
	case slices.ContainsFunc(sites, (*site).waitsForCollector):
		return "waits for the garbage collector"
	case slices.Contains(sites, outgrown):
		return "keeps outgrown blocks"
	case g.growth != nil && g.growthNote(line) != "":
		return g.growthNote(line)
	case slices.ContainsFunc(sites, (*site).isLeftOver):
		return "never freed"
	case g.buildUp != nil && len(sitesIn(line, g.buildUp.sites)) > 0:
		return g.buildUp.note()
	}
	return ""
}

// sitesIn picks those of some sites that are in a line.
func sitesIn(line *snapshot.Line, sites []*site) []*site {
	in := make(map[snapshot.SiteRef]bool, len(line.Sites))
	for _, ref := range line.Sites {
		in[ref] = true
	}
	return slices.DeleteFunc(slices.Clone(sites), func(at *site) bool { return !in[at.ref()] })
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

// mainLines writes "144.0 MiB from forward (train.py:18) and 48.0 MiB from …", for the largest few.
// It names the processes, but for one that has just been named.
func (q *inquiry) mainLines(b *snapshot.Breakdown, most int, named events.ProcessID) string {
	var parts []string
	var pool string // of the line before
	if free := slices.MaxFunc(b.Lines, func(a, b snapshot.Line) int { return cmp.Compare(a.Bytes, b.Bytes) }); isFreeBlocks(&free) {
		parts = append(parts, words.Bytes(free.Bytes, q.certainty)+" "+free.Label)
	}
	for i, line := range b.Lines {
		if len(line.Sites) == 0 || len(parts) == most || i > 0 && line.Bytes < b.Bytes/16 {
			break
		}
		at := q.siteOf(line.Sites[0])
		size, place := words.Bytes(line.Bytes, q.certainty), LinePlace(&line)
		if line.Bytes == b.Bytes {
			size = "all of it"
		}
		var part string
		switch {
		case at.Reserves != "" && at.Reserves == pool:
			part = size + " at " + place
		case at.Reserves != "":
			part = size + " taken by " + poolName(at.Reserves) + " at " + place
		case line.Purpose != "":
			part = size + " for " + line.Purpose + " at " + place
		case at.line > 0: // the allocator is no news
			part = size + " from " + place
		default:
			part = size + " from " + at.place()
		}
		if pool = at.Reserves; line.Processes > 1 {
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
	if lines := q.mainLines(b, 3, 0); lines != "" {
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
	origin.Activations:    "Activations grow with the batch and the sequence length. Lower one, checkpoint them, or use torch.no_grad() where nothing is trained.",
	origin.Parameters:     "To lower the peak, load the weights in a smaller type, or shard them.",
	origin.Gradients:      "To hold fewer gradients, freeze what need not be trained, or call zero_grad(set_to_none=True) before the forward pass.",
	origin.OptimizerState: "An 8-bit or sharded optimizer needs less state.",
	origin.Temporaries:    "Give the optimizer fused=True or foreach=False, and its step makes fewer temporaries.",
	origin.ModelWeights:   "The weights are the largest part. Use a smaller quantisation, or put fewer layers on the GPU (-ngl).",
	origin.KVCache:        "The KV cache grows with the context. Shorten that (-c), or quantise the cache (-ctk q8_0 -ctv q8_0).",
	origin.ComputeBuffers: "Compute buffers grow with the batch. Lower it (-ub), or turn on flash attention (-fa).",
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
		return at.process.closedPoolAdvice(at.Reserves)
	case len(at.frames) == 0:
		return at.stackAdvice()
	case line.Processes > 1:
		return fmt.Sprintf("Each of %s has its own copy from %s. Share one, or run fewer at once.", words.Count(line.Processes, "process"), line.Label)
	case line.Purpose == origin.Workspace && len(b.Lines) > 1 && len(b.Lines[1].Sites) > 0: // a library's, and mostly fixed
		return q.lowerAdvice(&snapshot.Breakdown{Bytes: b.Bytes, Lines: b.Lines[1:]})
	case purposeAdvice[line.Purpose] != "":
		return purposeAdvice[line.Purpose]
	case line.Objects > 1:
		return fmt.Sprintf("To lower the peak, start at %s: %s of its allocations were held at once.", line.Label, words.Grouped(line.Objects))
	}
	return "To lower the peak, start at " + line.Label + ": ask for less there, or free it sooner."
}
