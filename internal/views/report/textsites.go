package report

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/gpumemtop/gpumemtop/events"
)

// siteGroup is one list of sites, in the order that suits it.
type siteGroup struct {
	title string
	sites []*Site
}

// siteGroups lists handles apart from memory, so that bytes cannot crowd them out.
func (p *Process) siteGroups(sites []Site) []siteGroup {
	var memory, handles, freed, heap []*Site
	for i := range sites {
		switch s := &sites[i]; {
		case s.onHeap():
			if s.Live > 0 {
				heap = append(heap, s)
			}
		case s.Usage.OutstandingBytes > 0:
			memory = append(memory, s)
		case s.Live > 0:
			handles = append(handles, s)
		case s.Usage.PeakBytes > 0:
			freed = append(freed, s)
		}
	}
	for _, held := range [][]*Site{memory, heap} {
		slices.SortStableFunc(held, func(a, b *Site) int { return cmp.Compare(b.Usage.OutstandingBytes, a.Usage.OutstandingBytes) })
	}
	slices.SortStableFunc(handles, func(a, b *Site) int { return cmp.Compare(b.Live, a.Live) })
	slices.SortStableFunc(freed, func(a, b *Site) int { return cmp.Compare(b.Usage.PeakBytes, a.Usage.PeakBytes) })
	return slices.DeleteFunc([]siteGroup{
		{"Memory " + p.heldLabel() + ", by call site", memory},
		{"Handles " + p.heldLabel() + ", by call site", handles},
		{"Memory that was all freed, by the peak of its call site", freed},
		{"CPU heap " + p.heldLabel() + ", by call site", heap},
	}, func(group siteGroup) bool { return len(group.sites) == 0 })
}

// joinLookalikes sums the sites that differ only in frames that text leaves out, so
// that one line of a program is one entry. Peaks do not add up, and the highest stays.
func joinLookalikes(sites []Site) []Site {
	var joined []Site
	index := map[string]int{}
	for _, s := range sites {
		key := fmt.Sprint(s.Type, s.Call, s.Kind, s.Layered, s.Live > 0, orZero(s.Library), convert(first(s.ownFrames(s.Origin), shownFrames), Frame.label))
		if at, seen := index[key]; seen {
			joined[at].absorb(&s)
		} else {
			s.HeldBy = slices.Clone(s.HeldBy)
			index[key], joined = len(joined), append(joined, s)
		}
	}
	return joined
}

func (s *Site) absorb(other *Site) {
	s.Created, s.Live, s.Released = s.Created+other.Created, s.Live+other.Live, s.Released+other.Released
	s.Usage.OutstandingBytes += other.Usage.OutstandingBytes
	s.Usage.AllocatedBytes += other.Usage.AllocatedBytes
	s.Usage.PeakBytes = max(s.Usage.PeakBytes, other.Usage.PeakBytes)
	s.absorbed++
	for _, reason := range other.HeldBy {
		same := func(h HeldBy) bool {
			return h.Call == reason.Call && orZero(h.Child) == orZero(reason.Child) && from(h.Origin, h.CallStack) == from(reason.Origin, reason.CallStack)
		}
		if at := slices.IndexFunc(s.HeldBy, same); at >= 0 {
			s.HeldBy[at].Count += reason.Count
		} else {
			s.HeldBy = append(s.HeldBy, reason)
		}
	}
}

func (t *textReport) sites(p *Process) {
	for _, group := range p.siteGroups(joinLookalikes(p.Sites)) {
		t.heading(2, group.title)
		for _, site := range first(group.sites, shownSites) {
			t.site(p, site)
		}
		t.rest(2, len(group.sites), shownSites, "site")
	}
	if share := t.stacklessShare(p); share != "" {
		t.WriteByte('\n')
		t.paragraph(2, "", share)
	}
}

func (s *Site) amount(c Certainty) string {
	var remarks []string
	if s.Live > 0 && s.Created > s.Live {
		remarks = append(remarks, "of "+grouped(s.Created)+" made")
	}
	if s.Released > 0 {
		remarks = append(remarks, grouped(s.Released)+" released but still held")
	}
	if s.Usage.PeakBytes > 0 && s.Kind != events.KindDevice.String() && !s.onHeap() {
		remarks = append(remarks, s.Kind+" memory")
	}
	if s.Layered {
		remarks = append(remarks, "counted in the API below")
	}
	if s.absorbed > 0 && s.Live == 0 {
		remarks = append(remarks, fmt.Sprintf("the highest peak of %d stacks", s.absorbed+1))
	}
	objects := s.Type
	if len(remarks) > 0 {
		objects += " (" + strings.Join(remarks, ", ") + ")"
	}
	switch {
	case s.Usage.OutstandingBytes > 0:
		return fmt.Sprintf("%s in %s %s", c.bytes(s.Usage.OutstandingBytes), grouped(s.Live), objects)
	case s.Live > 0:
		return fmt.Sprintf("%s%s %s", c.mark(), grouped(s.Live), objects)
	}
	return fmt.Sprintf("peak %s, %s allocated in %s %s", c.bytes(s.Usage.PeakBytes), c.bytes(s.Usage.AllocatedBytes), grouped(s.Created), objects)
}

func (t *textReport) site(p *Process, s *Site) {
	title := "* " + s.amount(p.Certainty) + ": " + s.Call
	if s.Library != nil {
		title += ", through " + clipped(path.Base(*s.Library), 40)
	}
	t.line(2, title)
	t.stack(s.Origin, s.CallStack)
	for _, reason := range first(s.HeldBy, shownReasons) {
		t.paragraph(6, "why: ", s.why(reason))
	}
	t.rest(6, len(s.HeldBy), shownReasons, "reason")
}

// why does not repeat the site where its own creation is the reason.
func (s *Site) why(h HeldBy) string {
	if h.Child == nil && h.Call == s.Call && from(h.Origin, h.CallStack) == from(s.Origin, s.CallStack) {
		return counted(h.Count, "reference") + " from this call never released"
	}
	return h.reason()
}

func (t *textReport) stack(origin *Frame, stack CallStack) {
	frames := stack.ownFrames(origin)
	lead := "at   "
	for _, frame := range first(frames, shownFrames) {
		t.line(6, lead+frame.label())
		lead = "from "
	}
	var remarks []string
	if len(frames) > shownFrames {
		remarks = append(remarks, counted(uint64(len(frames)-shownFrames), "more frame"))
	}
	if stack.Truncated {
		remarks = append(remarks, "the stack is truncated")
	}
	if stack.StackNote != nil {
		remarks = append(remarks, *stack.StackNote)
	}
	if len(stack.Stack) == 0 && len(remarks) == 0 && t.Stacks {
		remarks = append(remarks, "no stack")
	}
	t.paragraph(6, "… ", strings.Join(remarks, "; "))
}
