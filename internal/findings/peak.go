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
		if s.watches(at.Reserves) {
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

func olderBlocks(pool string) string {
	return "in use in " + poolName(pool) + " since before it was watched"
}
func freeBlocks(pool string) string { return "free in " + poolName(pool) }

func (s *subject) watchedPools() (names []string) {
	for _, pool := range s.Pools {
		inside := func(at *site) bool { return at.Tier == snapshot.TierCounted && at.Pool == pool.Name }
		// A runtime's own pool has counted objects, and no segments to see.
		if pool.InUse != nil && !slices.Contains(names, pool.Name) && !slices.ContainsFunc(s.sites, inside) {
			names = append(names, pool.Name)
		}
	}
	return names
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
			score, _ := g.growth.score()
			note(g.growth.sites, g.growth.pace()+": "+score)
		}
		if left := g.only((*site).isLeftOver); left != nil {
			note(left.sites, "never freed")
		}
		if g.rose != nil {
			note(g.rose.sites, "rose, and "+g.site().process.tense("is still held", "stayed to the end"))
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
		case at.Reserves != "":
			part = size + " taken by " + poolName(at.Reserves) + " at " + at.place()
		case line.Purpose != "":
			part = size + " for " + line.Purpose + " at " + at.place()
		}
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
	f.Summary += "." + q.roseAndStayed()
	f.Advice = q.lowerAdvice(b)
	return []ranked{f}
}

// roseAndStayed states the largest rise on which there is no verdict.
func (q *inquiry) roseAndStayed() string {
	var most *growth
	for _, g := range q.groups {
		if g.rose != nil && g.key.reserves == "" && !slices.ContainsFunc(g.sites, (*site).waitsForCollector) && (most == nil || g.rose.gain.Bytes > most.gain.Bytes) {
			most = g.rose
		}
	}
	if most == nil || most.gain.Bytes < q.peak/100 {
		return ""
	}
	at := most.sites[0]
	fate := at.process.tense("is still held", "was kept to the end")
	if at.lingering.Objects < at.lasting.Objects/2 {
		fate += ", when the program freed it"
	}
	return fmt.Sprintf(" Memory from %s rose by %s, in %s, and %s.", at.place(), q.size(most.gain.Bytes), words.Count(most.gain.Objects, "allocation"), fate)
}

const stackAdvice = "No line is known for it. If stacks were off, trace it without --no-stacks."

var purposeAdvice = map[string]string{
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
		return stackAdvice
	case line.Processes > 1:
		return fmt.Sprintf("Each of %s has its own copy from %s. Share one, or run fewer at once.", words.Count(line.Processes, "process"), line.Label)
	case purposeAdvice[line.Purpose] != "":
		return purposeAdvice[line.Purpose]
	case line.Objects > 1:
		return fmt.Sprintf("To lower the peak, start at %s: %s of its allocations were held at once.", line.Label, words.Grouped(line.Objects))
	}
	return "To lower the peak, start at " + line.Label + ": ask for less there, or free it sooner."
}

// reserveAdvice says how to have a pool keep less free.
func reserveAdvice(pool string) string {
	switch pool {
	case "pytorch":
		return "Set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True, or call torch.cuda.empty_cache()."
	case "xla":
		return "Set XLA_PYTHON_CLIENT_PREALLOCATE=false for JAX, or TF_FORCE_GPU_ALLOW_GROWTH=true for TensorFlow."
	case "cupy":
		return "Call cupy.get_default_memory_pool().free_all_blocks(), or set CUPY_GPU_MEMORY_LIMIT."
	}
	return "Have " + poolName(pool) + " give back its free blocks."
}
