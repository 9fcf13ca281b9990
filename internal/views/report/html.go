package report

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"errors"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"

	"github.com/gpumemtop/gpumemtop/internal/cli/safetext"
	"github.com/gpumemtop/gpumemtop/internal/cli/units"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/views/compare"
	"github.com/gpumemtop/gpumemtop/internal/views/gate"
	"github.com/gpumemtop/gpumemtop/internal/views/words"
)

//go:embed html/page.html html/page.css html/*.js
var pageParts embed.FS

// scripts are joined in this order.
var scripts = []string{"common.js", "holdings.js", "timeline.js", "holders.js", "flame.js", "page.js"}

// How much of each list the page shows.
const (
	pageProcesses = 100
	pageEntries   = 20
	openFindings  = 3
)

// pageView is what the template draws. Its text is ready to show, but not escaped.
type pageView struct {
	Policy string
	Style  template.CSS
	Script template.JS
	Data   chartData

	Title, Headline        string
	Notices                []string
	Verdict                *gate.Verdict
	Changes                [][]string
	Findings, MoreFindings []findingView
	Processes              []processView
	MoreProcesses          int
	Devices                [][]string
	DeviceRemarks          []string
	Legend                 string
}

// findingView leads to a site in the chart or, where it has no bytes, to an entry of its process.
type findingView struct {
	Kind, Summary, Quote, Advice, Anchor string
	Site                                 int // or -1
}

// writeHTML writes one page that needs no other file and no network. Its policy
// lets the browser run nothing but our own script.
func writeHTML(w io.Writer, in Input) error {
	page, err := template.New("page.html").Funcs(template.FuncMap{"safe": safetext.Line}).ParseFS(pageParts, "html/page.html")
	read := func(name string) string {
		text, readErr := pageParts.ReadFile("html/" + name)
		err = errors.Join(err, readErr)
		return string(text)
	}
	script, style := `"use strict";`+"\n"+strings.Join(convert(scripts, read), ""), read("page.css")
	if err != nil {
		return fmt.Errorf("read the parts of the page: %w", err)
	}
	view := in.pageView()
	view.Style, view.Script = template.CSS(style), template.JS(script)
	view.Policy = "default-src 'none'; base-uri 'none'; form-action 'none'; script-src " + hashSource(script) + "; style-src " +
		hashSource(style)
	return page.Execute(w, view)
}

func hashSource(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

func (in Input) pageView() pageView {
	s, chart := in.Snapshot, in.chart()
	view := pageView{Title: "GPU memory", Headline: words.Extent(s, in.Scope), Notices: words.Notices(s, in.Scope),
		Data: chart.chartData}
	view.Verdict, view.Changes = in.Verdict, changeRows(in.Comparison)
	processes := ranked(s)
	switch len(processes) {
	case 0:
		view.Notices = append(view.Notices, "No use of GPU memory was seen. If that is wrong, ask `gpumemtop doctor PID`.")
	case 1:
		view.Title += " of " + words.ProcessName(&processes[0].Process)
	}
	for _, gap := range s.Gaps {
		view.Notices = append(view.Notices, "Not exact: "+words.Gap(gap))
	}
	if s.Certainty != snapshot.Exact {
		view.Legend = words.Legend
	}
	findings := convert(s.Findings, func(f snapshot.Finding) findingView {
		site, found := chart.sites[snapshot.SiteRef{Process: f.Process, Site: f.Site}]
		if !found {
			site = -1
		}
		return findingView{f.Kind, f.Summary, words.Clip(f.Line.Text, 160), f.Advice, anchor(f.Process, f.Site), site}
	})
	open := openFindings
	if trifle := slices.IndexFunc(s.Findings, func(f snapshot.Finding) bool { return f.Trifle }); trifle > 0 {
		open = min(open, trifle)
	}
	view.Findings = atMost(findings, open)
	view.MoreFindings = findings[len(view.Findings):]
	view.Processes = convert(atMost(processes, pageProcesses), in.processView)
	view.MoreProcesses = len(processes) - len(view.Processes)
	for i := range s.Devices {
		view.addDevice(s.Devices, &s.Devices[i])
	}
	return view
}

// changeRows is empty without a base.
func changeRows(r *compare.Result) [][]string {
	if r == nil {
		return nil
	}
	row := func(label string, base, current uint64) []string {
		change := words.Signed(int64(current-base), units.Bytes)
		if max(r.Base.Certainty, r.Current.Certainty) != snapshot.Exact {
			change = words.Mark(snapshot.Doubtful) + change
		}
		return []string{label, words.Bytes(base, r.Base.Certainty), words.Bytes(current, r.Current.Certainty), change}
	}
	rows := [][]string{row("The peak", r.Base.Memory.Peak, r.Current.Memory.Peak)}
	for _, line := range atMost(r.Lines, pageEntries) {
		rows = append(rows, row(words.Clip(line.Label+"  "+line.Frame.Text, 100), line.Base, line.Current))
	}
	return rows
}

func (v *pageView) addDevice(devices []snapshot.Device, d *snapshot.Device) {
	v.Devices = append(v.Devices, []string{
		words.Clip(words.Device(devices, d.Key), 60), words.Bytes(d.Memory.Outstanding, d.LiveCertainty),
		words.Bytes(d.Memory.Peak, d.Certainty), words.OptionalBytes(d.DriverBytes), words.OptionalBytes(known(d.TotalBytes)),
	})
	v.DeviceRemarks = append(v.DeviceRemarks, words.DeviceRemarks(devices, d)...)
}
