package pages

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/cli/units"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/views/words"
	"github.com/gpumemtop/gpumemtop/tui/internal/canvas"
	"github.com/gpumemtop/gpumemtop/tui/internal/chart"
	"github.com/gpumemtop/gpumemtop/tui/internal/table"
)

// sites shows where a process's objects were made, as a list or as a tree.
type sites struct {
	app     *App
	process events.ProcessID
	table   table.Table[*node]
	rows    []*node
	match   filter
	tree    bool
	toggled map[nodeKey]bool // forks that the user has folded or unfolded
	stackPane

	// roots were built from this snapshot and filter, since stacks are long and many.
	roots       []*node
	builtFrom   *snapshot.Snapshot
	builtFilter string
}

func newSites(a *App, process events.ProcessID) *sites {
	return &sites{app: a, process: process, table: table.Table[*node]{SortBy: heldTitle}, toggled: map[nodeKey]bool{}}
}

func (s *sites) title() string {
	if s.tree {
		return "call tree"
	}
	return "call sites"
}

func (*sites) want(r *Request) { r.Query.Timelines, r.Query.TimelinesOf = false, nil }

func (s *sites) order() order { return &s.table }

func (s *sites) filter() *filter { return &s.match }

func (s *sites) move(m motion) { s.route(m, &s.table.Cursor) }

func (s *sites) click(x, y int) bool { return s.table.Click(x, y) == table.Selected }

func (s *sites) toggleTree() { s.tree, s.builtFrom = !s.tree, nil }

func (s *sites) selected() *node {
	if s.table.Row < len(s.rows) {
		return s.rows[s.table.Row]
	}
	return nil
}

func (s *sites) folded(n *node) bool { return n.startsFolded != s.toggled[n.key] }

func (s *sites) opens() string {
	switch row := s.selected(); {
	case row == nil:
		return ""
	case row.site != nil:
		return "objects"
	case s.folded(row):
		return "unfold"
	}
	return "fold"
}

func (s *sites) open() {
	row := s.selected()
	if row.site == nil {
		s.toggled[row.key] = !s.toggled[row.key]
		return
	}
	s.app.push(newObjects(s.app, s.process, row.site.ID, row.site.Type+" from "+where(row.site.Origin, row.site.Stack, 40).String()))
}

func (s *sites) admits(site *snapshot.Site) bool {
	return (site.Live > 0 || !s.app.marked()) && s.match.admits(func() []string {
		fields := []string{site.Type, site.Call, site.API, site.Kind.String(), site.Library, site.Pool, site.Stack.Purpose}
		for _, frame := range site.Stack.Frames {
			fields = append(fields, frame.Function, framePlace(frame, true), frame.Module, frame.Text)
		}
		return fields
	})
}

// arrange makes the rows anew. The selection starts on the site of the main finding.
func (s *sites) arrange(p *snapshot.Process) {
	if s.builtFrom != s.app.snapshot() || s.builtFilter != s.match.text {
		s.builtFrom, s.builtFilter, s.roots = s.app.snapshot(), s.match.text, nil
		for i := range p.Sites {
			if s.admits(&p.Sites[i]) {
				s.roots = append(s.roots, leaf(p, &p.Sites[i]))
			}
		}
		if s.tree {
			s.roots = callTrees(s.roots)
		} else {
			s.roots = byLine(s.roots)
		}
	}
	chosen := nodeKey{site: mainSite(p)}
	if previous := s.selected(); previous != nil {
		if chosen = previous.key; s.tree && previous.main != nil {
			chosen = nodeKey{site: previous.main.ID}
		}
	}
	s.rows = nil
	s.list(s.roots, "", true)
	if index := slices.IndexFunc(s.rows, func(n *node) bool { return n.key == chosen || s.folded(n) && n.holds(chosen) }); index >= 0 {
		s.table.Row = index
	}
}

func (s *sites) list(nodes []*node, above string, roots bool) {
	nodes = slices.Clone(nodes)
	// The roots of a tree are kinds of memory, in an order of their own.
	if !roots || !s.tree {
		s.table.Sort(nodes)
	}
	for i, n := range nodes {
		below := ""
		if !roots {
			n.branches, below = branch(above, i == len(nodes)-1)
		}
		s.rows = append(s.rows, n)
		if n.site == nil && !s.folded(n) {
			s.list(n.children, below, false)
		}
	}
}

func (s *sites) draw(c *canvas.Canvas, area canvas.Rect) {
	p := s.app.process(s.process)
	if p == nil {
		s.rows = nil
		s.app.drawAbsence(c, area)
		return
	}
	s.table.Columns = s.columns(p, area.Width)
	if !slices.ContainsFunc(s.table.Columns, func(c nodeColumn) bool { return c.Title == s.table.SortBy }) {
		s.table.SortBy, s.table.Inverted = heldTitle, false
	}
	s.arrange(p)
	pane := s.cut(&area, len(s.rows))
	s.table.DrawAll(c, area, s.rows)
	total := 0
	for _, root := range s.roots {
		total += root.sites
	}
	s.stackPane.draw(c, pane, append(muted(words.Count(total, "site")), s.match.label()...),
		func(d *document) { s.explain(d, p, pane.Height) })
}

func (s *sites) explain(d *document, p *snapshot.Process, height int) {
	switch row := s.selected(); {
	case row == nil && !s.app.data.Detailed(p.ID):
	case row == nil && s.app.marked():
		d.paragraph(0, canvas.Muted.Span("Nothing that was made since the mark is live. m drops the mark."))
	case row == nil:
		d.paragraph(0, canvas.Muted.Span("There is no site to show."))
	case row.site == nil && row.main != nil:
		d.paragraph(0, canvas.Muted.Span(fmt.Sprintf("This line is reached by %d stacks. The one that holds most:", row.sites)))
		s.explainSite(d, p, row.main, height)
	case row.site == nil:
		d.paragraph(0, traced(p, row.held).span(units.Bytes),
			canvas.Plain(fmt.Sprintf(" in %s from %s below this", words.Count(row.live, "live object"), words.Count(row.sites, "site"))))
		if len(row.path) > 0 {
			s.writeStack(d, events.Stack{Frames: row.path}, row.origin)
		}
	default:
		s.explainSite(d, p, row.site, height)
	}
}

func (s *sites) explainSite(d *document, p *snapshot.Process, site *snapshot.Site, height int) {
	const roomyHeight = 12
	for _, finding := range p.Findings {
		if finding.Site != site.ID || s.opened {
			continue
		}
		// The process's page has the whole finding; here the stack matters more.
		if line := findingLine(finding); height < roomyHeight {
			d.lines = append(d.lines, line)
		} else {
			d.paragraph(2, line...)
		}
		break
	}
	if site.Reserves != "" {
		d.paragraph(2, muted("This line made "+words.Pool(site.Reserves)+"'s pool grow. Other lines may be what keeps that memory.")...)
	}
	for _, held := range site.HeldBy {
		if site.Reserves == "" && site.Tier != snapshot.TierInside {
			reason := canvas.Line{canvas.Warning.Span("Likely held by "), canvas.Plain(words.HeldBy(&held))}
			d.paragraph(2, append(reason, at(held.Origin, held.Stack, d.width)...)...)
		}
	}
	made := canvas.Line{canvas.Accent.Bold(site.Call), canvas.Muted.Span(fmt.Sprintf(" made %d %s", site.Created, site.Type))}
	if s.app.marked() {
		made[1].Text = fmt.Sprintf(" made %d live %s since the mark", site.Live, site.Type)
	} else if site.Usage.Allocated > 0 {
		made[1].Text += fmt.Sprintf(", %s in all (%s),", units.Bytes(site.Usage.Allocated), site.Kind)
	}
	if site.Library != "" {
		made[1].Text += " for " + site.Library
	}
	made[1].Text = strings.TrimSuffix(made[1].Text, ",")
	d.paragraph(2, made...)
	s.writeStack(d, site.Stack, site.Origin)
}

type nodeColumn = table.Column[*node]

func (s *sites) columns(p *snapshot.Process, width int) []nodeColumn {
	number := func(title string, spare int, format func(uint64) string, value func(*node) uint64) nodeColumn {
		return nodeColumn{
			Title: title, Width: figureWidth, Right: true, Spare: spare, Descending: true, Compare: by(value),
			Cell: func(n *node, _ int) canvas.Line { return canvas.Line{traced(p, value(n)).span(format)} },
		}
	}
	bytes := func(title string, spare int, value func(*node) uint64) nodeColumn {
		column := number(title, spare, size, value)
		column.Cell = func(n *node, _ int) canvas.Line {
			if n.class == noMemory {
				return none
			}
			return traced(p, value(n)).size()
		}
		return column
	}
	all := []nodeColumn{bytes(heldTitle, 0, func(n *node) uint64 { return n.held }), s.shareColumn(p, width)}
	if !s.app.marked() {
		atPeak := bytes("AT PEAK", 1, func(n *node) uint64 { return n.atPeak })
		atPeak.Width += 2
		all = append(all, atPeak)
	}
	all = append(all, number("LIVE", 0, count, func(n *node) uint64 { return n.live }))
	if !s.app.marked() {
		all = append(all, number("MADE", 3, count, func(n *node) uint64 { return n.made }))
	}
	if s.tree {
		return append(all, nodeColumn{Title: "CALLERS, FROM THE OUTERMOST", Width: width * 2 / 3, Cell: s.treeCell})
	}
	all = append(all,
		siteColumn(p, width, "TYPE", 4, func(site *snapshot.Site) string { return site.Type }),
		siteColumn(p, width, "KIND", table.Luxury+2, func(site *snapshot.Site) string { return kindName(site.Kind) }),
		siteColumn(p, width, "CALL", 2, func(site *snapshot.Site) string { return site.Call }),
	)
	if slices.ContainsFunc(p.Sites, func(site snapshot.Site) bool { return site.Stack.Purpose != "" }) {
		all = append(all, siteColumn(p, width, "FOR", 1, purposeOf))
	}
	if slices.ContainsFunc(p.Sites, func(site snapshot.Site) bool { return site.Library != "" }) {
		all = append(all, siteColumn(p, width, "LIBRARY", table.Luxury+1, func(site *snapshot.Site) string { return site.Library }))
	}
	return append(all, nodeColumn{
		Title: "WHERE", Width: 28, Ample: width / 3, Compare: by(func(n *node) string { return n.main.LineLabel }), Cell: s.lineCell,
	})
}

func kindName(kind events.Kind) string {
	if kind == events.KindNone {
		return "–"
	}
	return kind.String()
}

func siteColumn(p *snapshot.Process, screenWidth int, title string, spare int, value func(*snapshot.Site) string) nodeColumn {
	limit := min(max(screenWidth/5, 18), 28)
	width := len(title) + 1
	for i := range p.Sites {
		width = max(width, min(canvas.Width(value(&p.Sites[i])), limit))
	}
	return nodeColumn{
		Title: title, Width: width, Spare: spare, Compare: by(func(n *node) string { return value(n.main) }),
		Cell: func(n *node, _ int) canvas.Line { return text(value(n.main)) },
	}
}

// shareColumn draws each row's part of the process's memory.
func (s *sites) shareColumn(p *snapshot.Process, width int) nodeColumn {
	total := p.Memory.Outstanding
	if s.app.marked() {
		total = p.SinceBytes
	}
	if p.InUse != nil && (total == 0 || !s.app.marked()) {
		total = max(total, p.InUse.Outstanding)
	}
	return nodeColumn{Title: "SHARE", Width: min(max(width/14, 5), 14), Spare: table.Luxury, Cell: func(n *node, width int) canvas.Line {
		if n.class > poolStorage {
			return nil
		}
		if n.held < total/uint64(2*width) {
			return chart.Bar(width, total, "·")
		}
		return chart.Bar(width, total, "·", chart.Part{Amount: n.held, Glyph: "▆", Color: canvas.Accent})
	}}
}
