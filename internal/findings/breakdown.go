package findings

import (
	"cmp"
	"slices"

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
		return cmp.Or(cmp.Compare(min(len(b.Sites), 1), min(len(a.Sites), 1)), cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Key, b.Key))
	})
	return b
}
