package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/cli/units"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/views/words"
)

type processView struct {
	Anchor, Title, Facts, Command, Summary string
	Rows                                   [][]string
	Remarks, Gaps                          []string
	Groups                                 []groupView
}

type groupView struct {
	Title   string
	Entries []entryView
	More    int
}

// entryView is a site or a failure, which opens to show its stack.
type entryView struct {
	Anchor, Amount, Title string
	Reasons               []string
	Frames                []frameView
}

type frameView struct {
	Name, Text string
	Own        bool
}

func anchor(process events.ProcessID, site snapshot.SiteID) string {
	if site == 0 {
		return processID(process)
	}
	return fmt.Sprintf("%s-%d", processID(process), site)
}

func (in Input) processView(p *snapshot.Process) processView {
	view := processView{
		Anchor: anchor(p.ID, 0), Title: words.Process(&p.Process), Facts: in.facts(p),
		Command: words.Clip(words.Command(p.Command), 2000),
		Gaps:    convert(p.Gaps, words.Gap), Summary: "not traced; driver " + words.OptionalBytes(p.DriverBytes),
		Rows: in.usageRows(p),
	}
	held := "held"
	if p.Exited {
		held = "held at exit"
	}
	if p.Traced {
		view.Summary = fmt.Sprintf("peak %s, %s %s", words.Bytes(p.Memory.Peak, p.Certainty),
			words.Bytes(p.Memory.Outstanding, p.Certainty), held)
	}
	view.Remarks = in.remarks(p)
	addGroup(&view, "Failed calls", p.Failures, func(f snapshot.Failure) entryView { return in.failureView(&f) })
	for _, group := range []struct {
		title string
		tiers []snapshot.Tier
	}{
		{"Inside pools, ", []snapshot.Tier{snapshot.TierInside}},
		{"Memory ", []snapshot.Tier{snapshot.TierCounted, snapshot.TierBreakdown, snapshot.TierApart}},
		{"Handles ", []snapshot.Tier{snapshot.TierNone}},
		{"CPU heap ", []snapshot.Tier{snapshot.TierHeap}},
	} {
		var sites []*snapshot.Site
		for i := range p.Sites {
			if s := &p.Sites[i]; s.Live > 0 && slices.Contains(group.tiers, s.Tier) {
				sites = append(sites, s)
			}
		}
		addGroup(&view, group.title+held+", by call site", sites, func(s *snapshot.Site) entryView { return siteView(p, s) })
	}
	return view
}

func addGroup[T any](view *processView, title string, items []T, entry func(T) entryView) {
	if len(items) > 0 {
		view.Groups = append(view.Groups, groupView{title, convert(atMost(items, pageEntries), entry),
			max(0, len(items)-pageEntries)})
	}
}

// facts says whose a process is, and where it runs.
func (in Input) facts(p *snapshot.Process) string {
	var facts []string
	for _, fact := range [][2]string{{"user ", p.User}, {"job ", p.Job}, {"container ", words.Container(p.Container)}} {
		if fact[1] != "" {
			facts = append(facts, fact[0]+fact[1])
		}
	}
	if p.Exited {
		facts = append(facts, "exited at "+words.Duration(p.ExitedAt-in.Scope.Begin))
	}
	return strings.Join(facts, ", ")
}

// usageRows leaves out each part that would only repeat the process's total.
func (in Input) usageRows(p *snapshot.Process) (rows [][]string) {
	add := func(label string, u snapshot.Usage) {
		sizes := convert([]uint64{u.Outstanding, u.Peak, u.Allocated, u.Freed}, func(n uint64) string {
			return words.Bytes(n, p.Certainty)
		})
		if len(rows) == 0 || u != p.Memory {
			rows = append(rows, append([]string{label}, sizes...))
		}
	}
	if p.Traced {
		add("GPU memory", p.Memory)
	}
	for _, pool := range p.Pools {
		if pool.InUse != nil {
			add("in use in "+words.Pool(pool.Name)+"'s pool on "+words.Device(in.Snapshot.Devices, pool.Device), *pool.InUse)
		}
	}
	for _, api := range slices.Sorted(maps.Keys(p.ByAPI)) {
		add("through "+api, p.ByAPI[api])
	}
	for _, key := range slices.Sorted(maps.Keys(p.ByDevice)) {
		add("on "+words.Clip(words.Device(in.Snapshot.Devices, key), 48), p.ByDevice[key])
	}
	for _, kind := range slices.Sorted(maps.Keys(p.ByKind)) {
		if snapshot.IsMemory(kind) {
			add(kind.String()+" memory", p.ByKind[kind])
		} else {
			add(kind.String()+" memory (apart from the total)", p.ByKind[kind])
		}
	}
	if p.Heap != nil {
		add("CPU heap (apart from the total)", *p.Heap)
	}
	return rows
}

func (in Input) remarks(p *snapshot.Process) (remarks []string) {
	if driver := words.Driver(p, in.Scope); driver != "" {
		remarks = append(remarks, driver)
	}
	for _, pool := range p.Pools {
		if pool.InUse == nil {
			remarks = append(remarks, "What is in use in "+words.Pool(pool.Name)+"'s pool was not seen.")
		} else if pool.Unseen > 0 {
			remarks = append(remarks, units.Bytes(pool.Unseen)+" in "+words.Pool(pool.Name)+
				"'s pool is older than the trace, and has no line.")
		}
	}
	for _, child := range p.Survivors {
		remarks = append(remarks, fmt.Sprintf("Its child %s (PID %d) keeps the device open.", child.Name, child.PID))
	}
	if p.Stackless > 0 && in.Snapshot.Start.Stacks {
		remarks = append(remarks, fmt.Sprintf("No stack was taken for %s (%s). They still count in every total.",
			words.Count(p.Stackless, "allocation"), units.Bytes(p.StacklessBytes)))
	}
	return remarks
}

func siteView(p *snapshot.Process, s *snapshot.Site) entryView {
	amount := fmt.Sprintf("%s%s of %s %s", words.Mark(p.Certainty), words.Grouped(s.Live), words.Grouped(s.Created), s.Type)
	if s.Usage.Outstanding > 0 {
		amount = words.Bytes(s.Usage.Outstanding, p.Certainty) + " in " + amount
	}
	view := entryView{Anchor: anchor(p.ID, s.ID), Amount: amount, Title: s.Call + calledFrom(s.Origin, s.Stack),
		Frames: frameViews(s.Origin, s.Stack)}
	switch {
	case s.Suppressed:
		view.Amount += " (suppressed)"
	case s.Reserves != "":
		view.Amount += " (the storage of " + words.Pool(s.Reserves) + "'s pool)"
		return view
	case s.Tier == snapshot.TierApart:
		view.Amount += " (" + s.Kind.String() + " memory)"
	case s.Tier == snapshot.TierBreakdown:
		view.Amount += " (counted in the API below)"
	}
	for i := range s.HeldBy {
		if h := &s.HeldBy[i]; h.Child != "" || h.Call != s.Call {
			view.Reasons = append(view.Reasons, "held by "+words.HeldBy(h)+calledFrom(h.Origin, h.Stack))
		}
	}
	return view
}

func (in Input) failureView(f *snapshot.Failure) entryView {
	view := entryView{Amount: words.Failure(f, in.Scope.Begin), Title: calledFrom(f.Origin, f.Stack),
		Frames: frameViews(f.Origin, f.Stack)}
	for _, h := range f.Holders {
		view.Reasons = append(view.Reasons, fmt.Sprintf("%s (PID %d) then held %s on %s",
			h.Name, h.PID, words.OptionalBytes(cmp.Or(h.DriverBytes, h.Traced)), words.Device(in.Snapshot.Devices, f.Device)))
	}
	return view
}

func calledFrom(own events.Frame, stack events.Stack) string {
	if frame, found := callerOf(own, stack); found {
		return " ← " + frameLabel(frame)
	}
	return ""
}

func frameViews(own events.Frame, stack events.Stack) []frameView {
	frames := convert(words.Fold(stack, own), func(run words.Run) frameView {
		if run.Folded {
			return frameView{Name: "… " + words.Count(len(run.Frames), "frame") + " in " + run.Libraries()}
		}
		return frameView{frameLabel(run.Frames[0]), words.Clip(run.Frames[0].Text, 160), run.Frames[0] == own}
	})
	if missing := standIn(stack); missing != "" || stack.Note != "" {
		frames = append(frames, frameView{Name: missing, Text: stack.Note})
	}
	return frames
}
