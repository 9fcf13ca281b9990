package report

import (
	"crypto/sha256"
	_ "embed" // the page's parts
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/gpumemtop/gpumemtop/internal/cli/safetext"
)

var (
	//go:embed html/page.html
	pageTemplate string
	//go:embed html/page.css
	pageStyle string
	//go:embed html/common.js
	commonScript string
	//go:embed html/timeline.js
	timelineScript string
	//go:embed html/flame.js
	flameScript string
)

// How much of each list the page shows.
const (
	pageProcesses = 100
	pageSites     = 20
	pageFrames    = 64
)

// pageView is what the template draws. Its text is ready to show, but not escaped.
type pageView struct {
	Policy string
	Style  template.CSS
	Script template.JS
	Data   chartData

	Title, Headline    string
	Notices            []string
	Silence            string
	Figures            []figureView
	Findings           []findingView
	NoFindings, Legend string
	Processes          []processView
	MoreProcesses      int
	Devices            [][]string
	DeviceRemarks      []string
}

type figureView struct{ Label, Value, Remark string }

type findingView struct{ Kind, Process, Summary, Anchor string }

type processView struct {
	Anchor, Title, Facts, Command, Summary string
	Open                                   bool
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
	Name, Place string
	Own         bool
}

// writeHTML writes one page that needs no other file and no network. Its policy
// lets the browser run nothing but our own script.
func writeHTML(w io.Writer, in Input) error {
	page, err := template.New("page").Funcs(template.FuncMap{"safe": safetext.Line}).Parse(pageTemplate)
	if err != nil {
		return fmt.Errorf("parse the page: %w", err)
	}
	d := Build(in.Snapshot, in.Scope)
	view := d.pageView()
	script := `"use strict";` + "\n" + commonScript + timelineScript + flameScript
	view.Style, view.Script, view.Data = template.CSS(pageStyle), template.JS(script), in.chartData(d)
	view.Policy = fmt.Sprintf("default-src 'none'; base-uri 'none'; form-action 'none'; script-src %s; style-src %s", hashSource(script), hashSource(pageStyle))
	return page.Execute(w, view)
}

func hashSource(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

func (d *Document) pageView() pageView {
	view := pageView{Title: "GPU memory", Headline: d.headline(), Notices: d.notices(), Silence: d.silence(), Figures: d.figureViews()}
	processes := d.ranked()
	if len(processes) == 1 {
		view.Title += " of " + processes[0].fullName()
	}
	if !d.hasFindings() && view.Silence == "" {
		view.NoFindings = d.noFindings()
	}
	if !d.Complete {
		view.Legend = legend
	}
	for i, p := range processes {
		for _, f := range p.Findings {
			view.Findings = append(view.Findings, findingView{strings.ReplaceAll(f.Kind, "_", " "), p.title(), f.Summary, anchor(p, f.Site)})
		}
		if i < pageProcesses || len(p.Findings) > 0 {
			view.Processes = append(view.Processes, d.processView(p, i < 3))
		}
	}
	view.MoreProcesses = len(processes) - len(view.Processes)
	for i := range d.Devices {
		view.Devices = append(view.Devices, d.deviceCells(&d.Devices[i]))
		view.DeviceRemarks = append(view.DeviceRemarks, d.Devices[i].remarks()...)
	}
	return view
}

func anchor(p *Process, site *uint32) string {
	if site == nil {
		return p.ID
	}
	return fmt.Sprintf("%s-%d", p.ID, *site)
}

func (d *Document) figureViews() []figureView {
	peakAt := ""
	if d.Memory.PeakAt != nil {
		peakAt = "at " + d.moment(*d.Memory.PeakAt)
	}
	var left, exits uint64
	for i := range d.Processes {
		if p := &d.Processes[i]; p.Exited {
			left, exits = left+orZero(p.Memory).OutstandingBytes, exits+1
		}
	}
	size := d.Certainty.bytes
	figures := []figureView{{"Peak", size(d.Memory.PeakBytes), peakAt}}
	if running := uint64(len(d.Processes)) - exits; running > 0 {
		figures = append(figures, figureView{"Held", size(d.Memory.OutstandingBytes), "by " + counted(running, "running process")})
	}
	if exits > 0 {
		figures = append(figures, figureView{"Held at exit", size(left), "by " + counted(exits, "exited process")})
	}
	return append(figures, figureView{"Allocated", size(d.Memory.AllocatedBytes), "in " + counted(d.Memory.Allocations, "allocation")})
}

func (d *Document) processView(p *Process, open bool) processView {
	view := processView{
		Anchor: p.ID, Title: p.title(), Facts: strings.Join(d.facts(p), ", "), Command: clipped(p.commandLine(), 2000),
		Open: open, Gaps: convert(p.Gaps, Gap.explanation), Summary: "not traced; driver " + optionalBytes(p.DriverBytes),
	}
	if p.Memory != nil {
		view.Summary = fmt.Sprintf("%s %s, peak %s", p.Certainty.bytes(p.Memory.OutstandingBytes), p.heldLabel(), p.Certainty.bytes(p.Memory.PeakBytes))
		exact := func(n uint64) string { return p.Certainty.mark() + grouped(n) + " B" }
		view.Rows = append(view.Rows, part{"GPU memory", *p.Memory}.cells(p.Certainty.bytes), part{"in bytes", *p.Memory}.cells(exact))
	}
	for _, part := range d.parts(p) {
		view.Rows = append(view.Rows, part.cells(p.Certainty.bytes))
	}
	view.Remarks = slices.DeleteFunc([]string{p.driverSentence(), p.survivorSentence(), p.handleSentence(), d.stacklessShare(p)},
		func(remark string) bool { return remark == "" })
	if len(p.Failures) > 0 {
		view.Groups = append(view.Groups, groupView{Title: "Failed calls", Entries: convert(p.Failures, d.failureView)})
	}
	for _, group := range p.siteGroups(p.Sites) {
		view.Groups = append(view.Groups, groupView{
			Title:   group.title,
			Entries: convert(first(group.sites, pageSites), func(s *Site) entryView { return siteView(p, s) }),
			More:    max(0, len(group.sites)-pageSites),
		})
	}
	return view
}

func siteView(p *Process, s *Site) entryView {
	return entryView{anchor(p, &s.ID), s.amount(p.Certainty), s.title(), convert(s.HeldBy, s.why), frameViews(s.Origin, s.CallStack)}
}

func (d *Document) failureView(f Failure) entryView {
	view := entryView{Amount: d.failureTitle(&f), Title: strings.TrimSpace(from(f.Origin, f.CallStack)), Frames: frameViews(f.Origin, f.CallStack)}
	for _, h := range f.Holders {
		view.Reasons = append(view.Reasons, fmt.Sprintf("%s (PID %d): traced %s, driver %s", h.Name, h.PID, d.tracedBy(h), optionalBytes(h.DriverBytes)))
	}
	if len(view.Reasons) > 0 {
		view.Reasons = slices.Insert(view.Reasons, 0, d.holdersTitle(&f))
	}
	return view
}

func frameViews(origin *Frame, stack CallStack) []frameView {
	own := stack.indexOf(origin)
	var frames []frameView
	for i, f := range first(stack.Stack, pageFrames) {
		directory, _ := path.Split(orZero(f.File))
		frames = append(frames, frameView{f.label(), directory, i == own})
	}
	if len(stack.Stack) > pageFrames {
		frames = append(frames, frameView{Name: "… " + counted(uint64(len(stack.Stack)-pageFrames), "more frame")})
	}
	if missing := stack.missingFrames(); missing != "" || stack.StackNote != nil {
		frames = append(frames, frameView{Name: missing, Place: orZero(stack.StackNote)})
	}
	return frames
}
