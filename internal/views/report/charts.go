package report

import (
	"path"
	"slices"
	"strings"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/cli/safetext"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/views/report/levels"
	"github.com/gpumemtop/gpumemtop/internal/views/words"
)

// Bounds on the size of the page.
const (
	chartTracks  = 32
	chartPoints  = 50_000
	chartMoments = 20_000
	chartChanges = 400_000
	chartMarkers = 100
)

// chartData is for the page's script, and html/common.js declares the same types.
// Times are in seconds from the start of the recording. Numbers that name
// something are indexes in these lists.
type chartData struct {
	From      float64       `json:"from"`
	To        float64       `json:"to"`
	Mark      string        `json:"mark"`
	Cache     string        `json:"cache"` // names what the sites leave of their pools
	Processes []string      `json:"processes"`
	Tracks    []chartTrack  `json:"tracks"`
	Markers   []chartMarker `json:"markers"`
	Lines     []chartLine   `json:"lines"`
	Sites     []chartSite   `json:"sites"`
	Weights   []chartWeight `json:"weights"`
	Frames    []chartFrame  `json:"frames"`
	// Nodes is a tree of all stacks: a parent and a frame for each node. Node 0 is the root.
	Nodes []int `json:"nodes"`
	// Times and Ends are the moments. Changes has a site and its bytes for each change.
	Times   []float64 `json:"times"`
	Ends    []int32   `json:"ends"`
	Changes []uint64  `json:"changes"`
	// PeakAt is before the first moment where the peak is older than the recording.
	PeakAt float64 `json:"peakAt"`
}

type chartTrack struct {
	Name    string    `json:"name"`
	Process int       `json:"process"` // or -1
	Driver  bool      `json:"driver"`
	Times   []float64 `json:"times"`
	Bytes   []uint64  `json:"bytes"`
}

type chartMarker struct {
	At          float64 `json:"at"`
	Text        string  `json:"text"`
	OutOfMemory bool    `json:"outOfMemory"`
}

type chartLine struct {
	Label string `json:"label"`
	Text  string `json:"text"`
	Note  string `json:"note"`
}

type chartSite struct {
	Process int `json:"process"`
	Line    int `json:"line"`
	// Role is "inside" a pool, "reserves" for a pool that we see into, or else the site's tier.
	Role   string   `json:"role"`
	Whole  int      `json:"whole"`  // the innermost node of its stack
	Folded int      `json:"folded"` // the same with libraries' frames folded
	AtPeak uint64   `json:"atPeak"` // of all processes together
	Values []uint64 `json:"values"` // one for each weight
}

type chartWeight struct {
	Title string `json:"title"`
	Unit  string `json:"unit"`
}

type chartFrame struct {
	Label string `json:"label"`
	Role  string `json:"role"` // process, own, library, call or missing
	Text  string `json:"text,omitempty"`
	Path  string `json:"path,omitempty"`
}

// charter gives each line, frame and node one entry.
type charter struct {
	chartData
	begin     time.Duration
	weights   []weight
	notes     map[snapshot.SiteRef]string
	processes map[events.ProcessID]int
	sites     map[snapshot.SiteRef]int
	lines     map[string]int
	frames    map[chartFrame]int
	labelled  map[events.Frame]chartFrame
	nodes     map[[2]int]int
}

func (in Input) chart() *charter {
	s := in.Snapshot
	c := &charter{
		begin: in.Scope.Begin, weights: weightsOf(s), notes: lineNotes(s),
		processes: map[events.ProcessID]int{}, sites: map[snapshot.SiteRef]int{}, lines: map[string]int{},
		frames: map[chartFrame]int{}, labelled: map[events.Frame]chartFrame{}, nodes: map[[2]int]int{},
	}
	c.chartData = chartData{
		From: in.Scope.From.Seconds(), To: c.seconds(s.Now), PeakAt: c.seconds(peakTime(s)), Mark: words.Mark(s.Certainty),
		Cache: "free in pools", Processes: []string{}, Lines: []chartLine{}, Sites: []chartSite{}, Frames: []chartFrame{},
		Nodes:   []int{0, 0},
		Weights: convert(c.weights, func(w weight) chartWeight { return chartWeight{w.title, w.unit} }),
		Markers: convert(atMost(in.markers(), chartMarkers), func(m marker) chartMarker {
			return chartMarker{c.seconds(m.at), words.Clip(m.text, 200), m.outOfMemory}
		}),
	}
	for _, p := range ranked(s) {
		c.addProcess(p)
	}
	c.addTracks(in.tracks())
	c.addMoments(in.History.Moments(chartMoments, chartChanges))
	return c
}

func (c *charter) seconds(at time.Duration) float64 { return float64(at-c.begin) / 1e9 }

// peakTime is that of the tensors where one process has all the memory: its pool stays at its own peak.
func peakTime(s *snapshot.Snapshot) time.Duration {
	for p := range listed(s) {
		if p.InUse != nil && p.InUse.Peak > 0 && p.AtJointPeak == s.Memory.Peak {
			return p.InUse.PeakAt
		}
	}
	return s.Memory.PeakAt
}

func lineNotes(s *snapshot.Snapshot) map[snapshot.SiteRef]string {
	notes := map[snapshot.SiteRef]string{}
	for _, line := range orZero(s.Peak).Lines {
		if len(line.Sites) > 0 {
			notes[line.Sites[0]] = line.Note
		}
	}
	return notes
}

func (c *charter) addProcess(p *snapshot.Process) {
	process := len(c.Processes)
	c.processes[p.ID], c.Processes = process, append(c.Processes, words.Process(&p.Process))
	if slices.ContainsFunc(p.Pools, func(pool snapshot.Pool) bool { return pool.Late && pool.InUse != nil }) {
		c.Cache = "free in pools, or in use since before the trace"
	}
	root := c.node(0, chartFrame{Label: c.Processes[process], Role: "process"})
	for i := range p.Sites {
		s, ref := &p.Sites[i], snapshot.SiteRef{Process: p.ID, Site: p.Sites[i].ID}
		site := chartSite{
			Process: process, Line: c.line(ref, s), Role: s.Tier.String(), AtPeak: s.AtJointPeak.Bytes,
			Values: convert(c.weights, func(w weight) uint64 { return w.of(s) }),
		}
		if s.Tier == snapshot.TierCounted && p.Watches(s.Reserves) {
			site.Role = "reserves"
		}
		site.Whole, site.Folded = c.stack(root, s)
		c.sites[ref], c.Sites = len(c.Sites), append(c.Sites, site)
	}
}

func (c *charter) line(ref snapshot.SiteRef, s *snapshot.Site) int {
	purpose := words.Purpose(s)
	index, known := c.lines[s.LineKey+purpose]
	if !known {
		index, c.lines[s.LineKey+purpose] = len(c.Lines), len(c.Lines)
		c.Lines = append(c.Lines, chartLine{words.Clip(s.LineLabel, 160), words.Clip(s.LineFrame.Text, 160), words.Clip(purpose, 80)})
	}
	if note := c.notes[ref]; note != "" {
		c.Lines[index].Note = words.Clip(strings.TrimPrefix(purpose+"; "+note, "; "), 200)
	}
	return index
}

func (c *charter) stack(root int, s *snapshot.Site) (whole, folded int) {
	if missing := standIn(s.Stack); missing != "" {
		root = c.node(root, chartFrame{Label: missing, Role: "missing", Text: safetext.Line(s.Stack.Note)})
	}
	whole, folded = root, root
	for i, run := range slices.Backward(words.Fold(s.Stack, s.Origin)) {
		for _, frame := range slices.Backward(run.Frames) {
			whole = c.node(whole, c.frame(frame, frame.User || frame == s.Origin))
		}
		switch {
		case !run.Folded:
			folded = c.node(folded, c.Frames[c.Nodes[2*whole+1]])
		case i == 0 || folded != root: // every program starts in the same way
			folded = c.node(folded, chartFrame{Label: words.Clip("… "+run.Libraries(), 80), Role: "library"})
		}
	}
	call := chartFrame{Label: words.Clip(s.Call, 80), Role: "call"}
	return c.node(whole, call), c.node(folded, call)
}

func (c *charter) frame(f events.Frame, own bool) chartFrame {
	frame, known := c.labelled[f]
	if !known {
		folder, _ := path.Split(f.File)
		frame = chartFrame{Label: frameLabel(f), Role: "library", Text: words.Clip(f.Text, 160), Path: words.Clip(folder, 200)}
		c.labelled[f] = frame
	}
	if own {
		frame.Role = "own"
	}
	return frame
}

func (c *charter) node(parent int, frame chartFrame) int {
	index, known := c.frames[frame]
	if !known {
		index, c.frames[frame], c.Frames = len(c.Frames), len(c.Frames), append(c.Frames, frame)
	}
	key := [2]int{parent, index}
	if c.nodes[key] == 0 {
		c.nodes[key], c.Nodes = len(c.Nodes)/2, append(c.Nodes, parent, index)
	}
	return c.nodes[key]
}

// addTracks keeps what the moments do not tell: the total, which may be older than they are, and the drivers' figures.
func (c *charter) addTracks(tracks []track) {
	tracks = atMost(slices.DeleteFunc(tracks, func(t track) bool { return !t.Driver && t.Key != levels.Key{} }), chartTracks)
	all, points := make([]*levels.Series, len(tracks)), 0
	for i := range tracks {
		all[i], points = &tracks[i].series, points+len(tracks[i].series)
	}
	if points > chartPoints {
		levels.Thin(all, chartPoints, 0)
	}
	c.Tracks = convert(tracks, func(t track) chartTrack {
		process, found := c.processes[t.Process]
		if !found {
			process = -1
		}
		return chartTrack{
			Name: t.name, Process: process, Driver: t.Driver,
			Times: convert(t.series, func(p levels.Point) float64 { return c.seconds(p.At) }),
			Bytes: convert(t.series, func(p levels.Point) uint64 { return p.Bytes }),
		}
	})
}

// addMoments gives the sites that the snapshot lacks, as those of forgotten processes, one line together.
func (c *charter) addMoments(m *levels.Moments) {
	unlisted := len(c.Lines)
	indexes := convert(m.Sites, func(ref snapshot.SiteRef) uint64 {
		index, known := c.sites[ref]
		if !known {
			c.Lines = append(c.Lines[:unlisted], chartLine{Label: "processes that are no longer listed"})
			index = len(c.Sites)
			c.Sites = append(c.Sites, chartSite{Process: -1, Line: unlisted, Role: "unlisted",
				Values: make([]uint64, len(c.weights))})
		}
		return uint64(index)
	})
	c.Times = convert(m.List, func(moment levels.Moment) float64 { return c.seconds(moment.At) })
	c.Ends = convert(m.List, func(moment levels.Moment) int32 { return moment.End })
	c.Changes = make([]uint64, 0, 2*len(m.Changes))
	for _, change := range m.Changes {
		c.Changes = append(c.Changes, indexes[change.Site], change.Bytes)
	}
}
