package report

import (
	"slices"

	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/views/report/levels"
)

// Bounds on the size of the page.
const (
	chartTracks = 32
	chartPoints = 100_000
)

// chartData is for the page's script, and html/common.js declares the same types.
// Times are in seconds from the start of the recording.
type chartData struct {
	From    float64       `json:"from"`
	To      float64       `json:"to"`
	Lines   []chartLine   `json:"lines"`
	Markers []chartMarker `json:"markers"`
	Mark    string        `json:"mark"`
	Weights []flameWeight `json:"weights"`
	Frames  []flameFrame  `json:"frames"`
	Samples []flameSample `json:"samples"`
}

type chartLine struct {
	Name   string    `json:"name"`
	Mark   string    `json:"mark"`
	Role   string    `json:"role"` // total, device or process
	Driver bool      `json:"driver"`
	Times  []float64 `json:"times"`
	Bytes  []uint64  `json:"bytes"`
}

type chartMarker struct {
	At      float64 `json:"at"`
	Text    string  `json:"text"`
	Failure bool    `json:"failure"`
}

type flameWeight struct {
	Name  string `json:"name"`
	Title string `json:"title"`
	Unit  string `json:"unit"`
}

type flameFrame struct {
	Label string `json:"label"`
	Role  string `json:"role"` // process, python, source, library, call or missing
}

type flameSample struct {
	Frames []int    `json:"frames"` // outermost first
	Values []uint64 `json:"values"` // one for each weight
}

func (in Input) chartData(d *Document) chartData {
	begin := in.Scope.Begin
	data := chartData{To: (in.Snapshot.Now - begin).Seconds(), From: in.Scope.From.Seconds(), Mark: d.Certainty.mark()}
	data.Markers = convert(d.markers(), func(m marker) chartMarker {
		return chartMarker{(m.at - begin).Seconds(), clipped(m.text, 200), m.failure}
	})
	tracks := first(in.tracks(d), chartTracks)
	if len(d.Devices) == 1 {
		tracks = slices.DeleteFunc(tracks, func(t track) bool { return t.OfDevice && !t.Driver }) // the same as the total
	}
	all, points := make([]*levels.Series, len(tracks)), 0
	for i := range tracks {
		all[i], points = &tracks[i].series, points+len(tracks[i].series)
	}
	if points > chartPoints {
		levels.Thin(all, chartPoints, 0)
	}
	data.Lines = convert(tracks, func(t track) chartLine {
		return chartLine{
			Name: t.name, Mark: t.certainty.mark(), Role: t.role(), Driver: t.Driver,
			Times: convert(t.series, func(p levels.Point) float64 { return float64(p.At-begin) / 1e9 }),
			Bytes: convert(t.series, func(p levels.Point) uint64 { return p.Bytes }),
		}
	})
	data.addFlame(in.Snapshot, d)
	return data
}

func (t track) role() string {
	switch {
	case t.OfDevice:
		return "device"
	case t.Process != 0:
		return "process"
	}
	return "total"
}

func (data *chartData) addFlame(s *snapshot.Snapshot, d *Document) {
	data.Weights = convert(allWeights, func(t weight) flameWeight { return flameWeight{t.name, t.title, t.unit} })
	data.Frames, data.Samples = []flameFrame{}, []flameSample{}
	known := map[flameFrame]int{}
	index := func(frame flameFrame) int {
		if _, ok := known[frame]; !ok {
			known[frame], data.Frames = len(data.Frames), append(data.Frames, frame)
		}
		return known[frame]
	}
	for i, p := range slices.Collect(listed(s)) {
		for j, site := range d.Processes[i].Sites {
			values := convert(allWeights, func(t weight) uint64 { return t.of(&p.Sites[j]) })
			if slices.Max(values) > 0 {
				data.Samples = append(data.Samples, flameSample{convert(flameFrames(&d.Processes[i], &site), index), values})
			}
		}
	}
}

func flameFrames(p *Process, s *Site) []flameFrame {
	frames := []flameFrame{{p.title(), "process"}}
	if missing := s.missingFrames(); missing != "" {
		frames = append(frames, flameFrame{missing, "missing"})
	}
	for _, f := range slices.Backward(withoutStartup(s.Stack)) {
		role := "library"
		if f.Python {
			role = "python"
		} else if f.File != nil {
			role = "source"
		}
		frames = append(frames, flameFrame{f.label(), role})
	}
	return append(frames, flameFrame{clipped(s.Call, 80), "call"})
}
