package text

import (
	"cmp"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/stacks/origin"
	"github.com/gpumemtop/gpumemtop/internal/views/words"
)

// sites lists handles apart from memory, and writes as it goes, since there may be many.
func (r *report) sites(w io.Writer, p *snapshot.Process) error {
	var memory, handles, freed, heap []*snapshot.Site
	for i := range p.Sites {
		switch s := &p.Sites[i]; {
		case s.Tier == snapshot.TierHeap:
			if s.Live > 0 {
				heap = append(heap, s)
			}
		case s.Usage.Outstanding > 0:
			memory = append(memory, s)
		case s.Live > 0:
			handles = append(handles, s)
		case s.Usage.Peak > 0:
			freed = append(freed, s)
		}
	}
	slices.SortStableFunc(freed, func(a, b *snapshot.Site) int {
		return cmp.Or(cmp.Compare(b.AtPeak.Bytes, a.AtPeak.Bytes), cmp.Compare(b.Usage.Peak, a.Usage.Peak))
	})
	for _, list := range []struct {
		title string
		sites []*snapshot.Site
	}{
		{"Memory " + heldLabel(p), memory}, {"Handles " + heldLabel(p), handles}, {"Memory that was all freed", freed},
		{"CPU heap " + heldLabel(p), heap},
	} {
		if len(list.sites) > 0 {
			r.heading(2, list.title+", by call site")
		}
		for _, s := range list.sites {
			r.siteEntry(p, s)
			if err := r.flush(w, 1); err != nil {
				return err
			}
		}
	}
	if r.Start.Stacks && p.Stackless > 0 {
		r.gap()
		r.paragraph(2, plain, "", fmt.Sprintf("No stack was taken for %s, of %s in all. They still count in every total.",
			words.Count(p.Stackless, "allocation"), words.Bytes(p.StacklessBytes, p.Certainty)))
	}
	return nil
}

func amount(s *snapshot.Site, c snapshot.Certainty) string {
	var remarks []string
	remark := func(applies bool, text string) {
		if applies {
			remarks = append(remarks, text)
		}
	}
	remark(s.Live > 0 && s.Created > s.Live, "of "+words.Grouped(s.Created)+" made")
	remark(s.Released > 0, words.Grouped(s.Released)+" released but still held")
	remark(s.Usage.Peak > 0 && s.Kind != events.KindDevice && s.Tier != snapshot.TierHeap, s.Kind.String()+" memory")
	remark(s.Tier == snapshot.TierBreakdown, "counted in the API below")
	remark(s.Pool != "", "in "+words.Pool(s.Pool)+"'s pool")
	remark(s.Reserves != "", "taken by "+words.Pool(s.Reserves)+"'s pool")
	remark(s.Stack.Purpose != "" && s.Reserves == "", s.Stack.Purpose)
	remark(s.Kept.Objects > s.Live && s.Kept.Bytes > 0, words.Bytes(s.Kept.Bytes, c)+" kept until the shutdown")
	remark(s.Suppressed, "suppressed")
	objects := words.Objects(cmp.Or(s.Live, s.Created), s.Type)
	if len(remarks) > 0 {
		objects += " (" + strings.Join(remarks, ", ") + ")"
	}
	switch {
	case s.Usage.Outstanding > 0:
		return words.Bytes(s.Usage.Outstanding, c) + " in " + objects
	case s.Live > 0:
		return words.Mark(c) + objects
	}
	return fmt.Sprintf("%s at the process's peak, %s at its own, %s allocated in %s", words.Bytes(s.AtPeak.Bytes, c),
		words.Bytes(s.Usage.Peak, c), words.Bytes(s.Usage.Allocated, c), objects)
}

func (r *report) siteEntry(p *snapshot.Process, s *snapshot.Site) {
	title := amount(s, p.Certainty) + ": " + words.Clip(s.Call, 60)
	if s.Library != "" {
		title += ", through " + words.Clip(path.Base(s.Library), 40)
	}
	r.paragraph(2, plain, "* ", title)
	r.stack(s.Stack, s.Origin)
	for _, hold := range s.HeldBy {
		from := ""
		if hold.Origin != (events.Frame{}) {
			from = ", at " + origin.Describe(hold.Origin)
		}
		r.paragraph(6, warn, "why: ", words.HeldBy(&hold)+from)
	}
}

// stack writes the responsible frame, and the user's own frames outwards from it.
func (r *report) stack(stack events.Stack, responsible events.Frame) {
	const longest = 160
	start := max(slices.Index(stack.Frames, responsible), 0)
	own := origin.UserFrames(stack)
	lead := "at   "
	for i := start; i < len(stack.Frames); i++ {
		if _, isOwn := slices.BinarySearch(own, i); i > start && !isOwn && len(own) > 0 {
			continue
		}
		f := stack.Frames[i]
		r.line(6, place, lead+words.Clip(cmp.Or(origin.Describe(f), words.Unknown), longest))
		if f.Text != "" {
			r.lines[len(r.lines)-1] += "  " + words.Clip(strings.TrimSpace(f.Text), longest/2)
		}
		lead = "from "
	}
	var remarks []string
	if stack.Truncated {
		remarks = append(remarks, "the stack is truncated")
	}
	if stack.Note != "" {
		remarks = append(remarks, stack.Note)
	}
	if len(stack.Frames) == 0 && len(remarks) == 0 && r.Start.Stacks {
		remarks = append(remarks, "no stack")
	}
	r.paragraph(6, faint, "… ", strings.Join(remarks, "; "))
}
