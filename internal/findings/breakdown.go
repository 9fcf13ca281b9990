package findings

import (
	"cmp"
	"slices"
	"strings"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/views/words"
)

// Lines groups what the sites of an explained snapshot held at some moment by the
// user's line, and by purpose within it. The caller picks sites that add up.
func Lines(processes []*snapshot.Process, level func(*snapshot.Site) snapshot.Level) *snapshot.Breakdown {
	var t tally
	for _, p := range processes {
		for i := range p.Sites {
			t.addSite(p.ID, &p.Sites[i], level(&p.Sites[i]))
		}
	}
	return t.breakdown()
}

// tally is a breakdown in the making.
type tally struct {
	rows  []*row
	byKey map[string]*row
	bytes uint64
}

type row struct {
	snapshot.Line
	shares []share
}

type share struct {
	snapshot.SiteRef
	bytes uint64
	test  string
}

func (t *tally) row(line snapshot.Line, level snapshot.Level) *row {
	if t.byKey == nil {
		t.byKey = map[string]*row{}
	}
	r := t.byKey[line.Key]
	if r == nil {
		r = &row{Line: line}
		t.byKey[line.Key], t.rows = r, append(t.rows, r)
	}
	r.Level, t.bytes = plus(r.Level, level), t.bytes+level.Bytes
	return r
}

func (t *tally) addSite(process events.ProcessID, site *snapshot.Site, level snapshot.Level) {
	if level.Bytes == 0 {
		return
	}
	line := snapshot.Line{Key: site.LineKey, Frame: site.LineFrame, Label: site.LineLabel, Purpose: words.Purpose(site)}
	if line.Purpose != "" {
		line.Key += "|" + line.Purpose
	}
	r := t.row(line, level)
	r.shares = append(r.shares, share{snapshot.SiteRef{Process: process, Site: site.ID}, level.Bytes, site.Test})
}

// addOther adds bytes that no line holds.
func (t *tally) addOther(label string, bytes uint64) {
	if bytes > 0 {
		t.row(snapshot.Line{Key: label, Label: label}, snapshot.Level{Bytes: bytes})
	}
}

func (t *tally) breakdown() *snapshot.Breakdown {
	b := &snapshot.Breakdown{Bytes: t.bytes}
	for _, r := range t.rows {
		slices.SortStableFunc(r.shares, func(a, b share) int { return cmp.Compare(b.bytes, a.bytes) })
		processes := map[events.ProcessID]bool{}
		for _, s := range r.shares {
			r.Sites, r.Test, processes[s.Process] = append(r.Sites, s.SiteRef), cmp.Or(r.Test, s.test), true
		}
		r.Processes = len(processes)
		b.Lines = append(b.Lines, r.Line)
	}
	slices.SortStableFunc(b.Lines, func(a, b snapshot.Line) int {
		return cmp.Or(cmp.Compare(min(len(b.Sites), 1), min(len(a.Sites), 1)), cmp.Compare(b.Bytes, a.Bytes),
			cmp.Compare(a.Key, b.Key))
	})
	return b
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
