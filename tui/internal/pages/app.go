// Package pages holds what the screen shows and how it answers keys. It does no
// I/O and has no clock: it says what data it wants, and draws the data it is given.
package pages

import (
	"slices"
	"strconv"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/tui/internal/canvas"
)

// Request says what the page in view needs.
type Request struct {
	Query snapshot.Query
	// Frozen asks for the same moment as the first frozen request did.
	Frozen  bool
	Objects snapshot.ObjectQuery // none if its Limit is 0
	History snapshot.ObjectID    // of Query.SitesOf; none if 0
}

// Data answers a Request.
type Data struct {
	Request  Request
	Snapshot *snapshot.Snapshot
	Objects  snapshot.ObjectPage
	History  *snapshot.History // nil once the object has been freed
	Playback Playback
	// Choose, if not 0, is a process to select: the one whose failed call a recording has moved to.
	Choose events.ProcessID
}

// Detailed reports whether the data hold a process's sites and findings.
func (d Data) Detailed(id events.ProcessID) bool {
	return d.Request.Frozen || d.Request.Query.AllSites || d.Request.Query.SitesOf == id
}

// Host does what reaches beyond the screen. None of its functions may block.
type Host struct {
	Quit, Repaint func()
	WriteReport   func(Data, *snapshot.Process)
	// Deepen is nil where the probes are not ours to change.
	Deepen func(*snapshot.Process)
	// Signal is nil for a recording.
	Signal func(events.Process, Signal)
	// SaveJob writes a recording of a process's job.
	SaveJob func(Data, *snapshot.Process)
	// Steer is nil unless a recording is shown.
	Steer func(Steering)
}

// Setting says what the screen is looking at.
type Setting struct {
	// Origin is "live", or names the server or the recording.
	Origin string
	// Scope says which processes are watched, as in "every process on this machine".
	Scope string
	// User, if set, is the only one whose processes are listed.
	User string
	// Advice stands above the process table, if there is any.
	Advice string
	// Waiting, if set, is all that an empty screen says.
	Waiting string
}

func (s Setting) admits(p *snapshot.Process) bool {
	return s.User == "" || p.User == s.User || p.UID != nil && strconv.FormatUint(uint64(*p.UID), 10) == s.User
}

// page is one level on the way from the machine down to an object.
type page interface {
	// title is the page's step in the trail at the top of the screen.
	title() string
	want(*Request)
	draw(*canvas.Canvas, canvas.Rect)
	move(motion)
}

// App is the state of the screen.
type App struct {
	host    Host
	setting Setting
	data    Data
	listed  []*snapshot.Process // those that show a sign of using a GPU
	// passedBy counts those that cameAndWent. They may be why a total is a lower bound.
	passedBy int
	alarms   []alarm
	pages    []page

	paused  bool
	mark    time.Duration // 0 for none
	span    time.Duration // of graphs; 0 follows the length of the trace
	touched bool          // the user has pressed a key or clicked
	typing  bool          // keys go to the filter
	prompt  *signalPrompt // keys go to it, if it is set
	message canvas.Line   // until the next key
	ended   string
	rate    callRate
	buttons []button
	seekBar canvas.Rect
}

// New returns the overview, with no data yet.
func New(host Host, setting Setting) *App {
	a := &App{host: host, setting: setting, data: Data{Snapshot: &snapshot.Snapshot{}}}
	a.pages = []page{newOverview(a)}
	return a
}

func (a *App) page() page { return a.pages[len(a.pages)-1] }

func (a *App) overview() *overview { return a.pages[0].(*overview) }

func (a *App) push(next page) { a.pages = append(a.pages, next) }

func (a *App) snapshot() *snapshot.Snapshot { return a.data.Snapshot }

func (a *App) replaying() bool { return a.host.Steer != nil }

// driversOnly reports whether no call can be seen, as without root.
func (a *App) driversOnly() bool { return a.snapshot().Start.Source == "drivers" }

// Want returns what the last drawing needed.
func (a *App) Want() Request {
	request := Request{Frozen: a.paused, Query: snapshot.Query{Since: a.mark}}
	for _, p := range a.pages {
		p.want(&request)
	}
	return request
}

// cameAndWent is true of a process that only loaded a GPU library, as each run of nvidia-smi does.
func cameAndWent(p *snapshot.Process) bool {
	return p.Exited && !p.Traced && p.DriverByDevice == nil && len(p.Failures) == 0
}

// Update takes new data.
func (a *App) Update(data Data) {
	if data.Snapshot != a.data.Snapshot {
		a.listed, a.passedBy = nil, 0
		for i := range data.Snapshot.Processes {
			if p := &data.Snapshot.Processes[i]; p.Listed() && a.setting.admits(p) {
				a.listed = append(a.listed, p)
			}
		}
		if users := slices.DeleteFunc(slices.Clone(a.listed), cameAndWent); len(users) > 0 {
			a.listed, a.passedBy = users, len(a.listed)-len(users)
		}
		a.alarms = findAlarms(a.listed)
	}
	a.data = data
	if data.Choose != 0 {
		a.choose(data.Choose)
	}
	a.rate.observe(data.Snapshot)
}

// Tell shows the outcome of something that the Host was asked to do.
func (a *App) Tell(text string, err error) {
	a.message = canvas.Line{canvas.Good.Bold(text)}
	if err != nil {
		a.message = canvas.Line{canvas.Danger.Bold("Not done: " + err.Error())}
	}
}

// End says for good that no more events will come, and why.
func (a *App) End(reason string) { a.ended = reason }

// process finds a process, which may have been forgotten since it was chosen.
func (a *App) process(id events.ProcessID) *snapshot.Process {
	for _, p := range a.listed {
		if p.ID == id {
			return p
		}
	}
	return nil
}

// subject returns the process that the user is looking at, or nil.
func (a *App) subject() *snapshot.Process { return a.process(a.Want().Query.SitesOf) }

// marked reports whether the data at hand is limited to what has come since a mark.
func (a *App) marked() bool { return a.data.Request.Query.Since > 0 }

const minWidth, minHeight = 40, 10

// Draw draws the page in view on a blank canvas.
func (a *App) Draw(c *canvas.Canvas, area canvas.Rect) {
	if area.Width < minWidth || area.Height < minHeight {
		c.Lines(area, text("The window is too small: make it 40×10 or more, or press q to quit.").Wrap(area.Width, 0)...)
		return
	}
	header, footer := area.CutTop(1), area.CutBottom(1)
	if a.replaying() {
		a.drawTransport(c, area.CutBottom(1).Inset())
	}
	if a.ended != "" {
		drawWrapped(c, &area, canvas.Line{canvas.Warning.Bold(a.ended)})
	}
	if len(a.pages) > 1 {
		c.Lines(area.CutTop(1).Inset(), a.trail(area.Width-2))
	}
	if a.message != nil {
		message := a.message.Wrap(area.Width-2, 0)
		c.Lines(area.CutBottom(len(message)).Inset(), message...)
	}
	if a.prompt != nil {
		a.prompt.draw(c, &area, footer)
	}
	a.page().draw(c, area)
	a.drawHeader(c, header)
	if a.prompt == nil {
		a.drawFooter(c, footer)
	}
}

// drawWrapped takes from the top of an area the rows that a line needs.
func drawWrapped(c *canvas.Canvas, area *canvas.Rect, line canvas.Line) {
	rows := line.Wrap(area.Width-2, 0)
	c.Lines(area.CutTop(len(rows)).Inset(), rows...)
}
