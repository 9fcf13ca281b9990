package pages

import (
	"fmt"
	"math/bits"
	"slices"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/cli/units"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/views/words"
	"github.com/gpumemtop/gpumemtop/tui/internal/canvas"
	"github.com/gpumemtop/gpumemtop/tui/internal/table"
)

// objects lists live objects. There may be millions, so the ledger sorts them and
// hands over only those near the window.
type objects struct {
	app     *App
	process events.ProcessID
	site    snapshot.SiteID
	name    string
	table   table.Table[snapshot.Object]

	// page answers query, and is kept while another page of the screen is in view.
	page  snapshot.ObjectPage
	query snapshot.ObjectQuery
}

var objectOrders = map[string]snapshot.ObjectOrder{
	"SIZE": snapshot.LargestFirst, "AGE": snapshot.OldestFirst, "REFS": snapshot.MostReferencedFirst,
}

func newObjects(a *App, process events.ProcessID, site snapshot.SiteID, name string) *objects {
	return &objects{app: a, process: process, site: site, name: name, table: table.Table[snapshot.Object]{SortBy: "SIZE"}}
}

func (o *objects) title() string { return o.name }

func (o *objects) order() order { return &o.table }

func (o *objects) move(m motion) { m.apply(&o.table.Cursor) }

func (o *objects) click(x, y int) bool { return o.table.Click(x, y) == table.Selected }

// wanted reaches beyond the window on both sides, so that most keys need no query.
func (o *objects) wanted() snapshot.ObjectQuery {
	const margin = 100
	return snapshot.ObjectQuery{
		Process: o.process, Site: o.site, Since: o.app.mark, Order: objectOrders[o.table.SortBy], Reverse: o.table.Inverted,
		Offset: max(o.table.Top/margin-1, 0) * margin, Limit: o.table.Height + 3*margin,
	}
}

func (o *objects) want(r *Request) {
	r.Query.SitesOf, r.Query.Timelines, r.Query.TimelinesOf, r.Objects = o.process, false, nil, o.wanted()
}

// sameList reports whether two queries are for pages of one list.
func sameList(a, b snapshot.ObjectQuery) bool {
	a.Offset, a.Limit = b.Offset, b.Limit
	return a == b
}

func (o *objects) at(index int) (snapshot.Object, bool) {
	if index -= o.query.Offset; index >= 0 && index < len(o.page.Objects) {
		return o.page.Objects[index], true
	}
	return snapshot.Object{}, false
}

// adopt takes the latest page. Within one list, the selection stays on its object.
func (o *objects) adopt() {
	data := o.app.data
	if data.Request.Objects.Limit == 0 || !sameList(data.Request.Objects, o.wanted()) {
		return
	}
	previous, had := o.at(o.table.Row)
	had = had && sameList(o.query, data.Request.Objects)
	o.page, o.query = data.Objects, data.Request.Objects
	index := slices.IndexFunc(o.page.Objects, func(object snapshot.Object) bool { return object.ID == previous.ID })
	if had && index >= 0 {
		o.table.Row = o.query.Offset + index
	}
}

func (o *objects) opens() string {
	if _, found := o.at(o.table.Row); !found {
		return ""
	}
	return "history"
}

func (o *objects) open() {
	object, _ := o.at(o.table.Row)
	o.app.push(&history{app: o.app, process: o.process, known: snapshot.History{Object: object}})
}

func (o *objects) draw(c *canvas.Canvas, area canvas.Rect) {
	p := o.app.process(o.process)
	if p == nil {
		o.app.drawAbsence(c, area)
		return
	}
	o.adopt()
	rule := area.CutBottom(1)
	o.table.Columns = o.columns(p)
	o.table.Draw(c, area, o.page.Total, o.at)
	if o.query.Limit == 0 {
		return
	}
	census := words.Count(o.page.Total, "live object")
	if p.Exited {
		census += " at exit"
	}
	if o.page.Total > o.table.Height {
		census = fmt.Sprintf("%d of %s", o.table.Row+1, census)
	}
	if o.query.Since > 0 {
		census += " made since the mark"
	}
	if o.app.paused {
		census += ", as listed just now"
	}
	c.Rule(rule, muted(census))
}

type objectColumn = table.Column[snapshot.Object]

func (o *objects) columns(p *snapshot.Process) []objectColumn {
	now := o.app.lastMoment(p)
	sites := make(map[snapshot.SiteID]*snapshot.Site, len(p.Sites))
	for i := range p.Sites {
		sites[p.Sites[i].ID] = &p.Sites[i]
	}
	typeWidth, handleWidth := len("TYPE"), len("HANDLE")
	for _, object := range o.page.Objects {
		typeWidth = max(typeWidth, min(canvas.Width(object.Type), 20))
		handleWidth = max(handleWidth, len("0x")+(bits.Len64(object.Handle)+3)/4)
	}
	type object = snapshot.Object
	return []objectColumn{
		{Title: "HANDLE", Width: handleWidth, Right: true, Cell: func(x object, _ int) canvas.Line {
			return text(fmt.Sprintf("%#x", x.Handle))
		}},
		{Title: "TYPE", Width: typeWidth, Spare: 1, Cell: func(x object, _ int) canvas.Line { return text(x.Type) }},
		{Title: "KIND", Width: 8, Spare: 4, Cell: func(x object, _ int) canvas.Line { return text(kindName(x.Kind)) }},
		{Title: "SIZE", Width: 10, Right: true, Descending: true, Compare: by(func(x object) uint64 { return x.Size }), Cell: objectSize},
		{
			Title: "AGE", Width: 7, Right: true, Descending: true, Compare: by(func(x object) time.Duration { return -x.Created }),
			Cell: func(x object, _ int) canvas.Line { return text(clock(now - x.Created)) },
		},
		{
			Title: "REFS", Width: 5, Right: true, Descending: true, Compare: by(func(x object) uint32 { return x.References }),
			Cell: func(x object, _ int) canvas.Line { return text(count(uint64(x.References))) },
		},
		{Title: "CHILDREN", Width: 8, Right: true, Spare: 2, Cell: func(x object, _ int) canvas.Line {
			return text(count(uint64(x.Children)))
		}},
		{Title: "WHERE", Width: 22, Spare: 3, Cell: func(x object, width int) canvas.Line {
			if site := sites[x.Site]; site != nil {
				return where(site.Origin, site.Stack, width)
			}
			return nil
		}},
	}
}

// objectSize mutes the size of a view, which adds to no total.
func objectSize(x snapshot.Object, _ int) canvas.Line {
	switch {
	case x.Kind != events.KindNone:
		return text(units.Bytes(x.Size))
	case x.Size > 0:
		return muted(units.Bytes(x.Size))
	}
	return none
}

// lastMoment is the time against which a process's objects age.
func (a *App) lastMoment(p *snapshot.Process) time.Duration {
	if p.Exited {
		return p.ExitedAt
	}
	return a.snapshot().Now
}
