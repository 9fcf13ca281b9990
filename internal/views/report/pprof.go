package report

import (
	"fmt"
	"io"
	"slices"

	"github.com/google/pprof/profile"

	"github.com/gpumemtop/gpumemtop/internal/cli/safetext"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/views/words"
)

// profileBuilder gives each function and location of a profile one entry.
type profileBuilder struct {
	*profile.Profile
	functions map[functionKey]*profile.Function
	locations map[profile.Line]*profile.Location
}

type functionKey struct{ name, file string }

// writePprof writes the sites as a profile, with a sample type for each weight.
func writePprof(w io.Writer, in Input) error {
	s := in.Snapshot
	b := profileBuilder{
		Profile: &profile.Profile{
			DefaultSampleType: "inuse_space",
			TimeNanos:         s.Start.Time.UnixNano(),
			DurationNanos:     int64(s.Now),
			Comments:          in.doubts(),
			// The names are all here, so pprof need not look for a program.
			Mapping: []*profile.Mapping{
				{ID: 1, File: "gpumemtop", HasFunctions: true, HasFilenames: true, HasLineNumbers: true, HasInlineFrames: true},
			},
		},
		functions: map[functionKey]*profile.Function{},
		locations: map[profile.Line]*profile.Location{},
	}
	weights := weightsOf(s)
	b.SampleType = convert(weights, func(w weight) *profile.ValueType { return &profile.ValueType{Type: w.name, Unit: w.unit} })
	for p := range listed(s) {
		for i := range p.Sites {
			b.addSample(p, &p.Sites[i], weights)
		}
	}
	if err := b.CheckValid(); err != nil {
		return fmt.Errorf("make the profile: %w", err)
	}
	return b.Write(w)
}

func (b *profileBuilder) addSample(p *snapshot.Process, s *snapshot.Site, weights []weight) {
	values := convert(weights, func(w weight) int64 { return int64(w.of(s)) })
	if !slices.ContainsFunc(values, func(value int64) bool { return value != 0 }) {
		return
	}
	sample := &profile.Sample{Value: values, Label: map[string][]string{}, Location: []*profile.Location{b.location(s.Call, "", 0)}}
	for key, value := range map[string]string{
		"process": words.Process(&p.Process), "pid": fmt.Sprint(p.PID), "api": s.API, "kind": s.Kind.String(), "type": s.Type,
		"device": s.Device, "pool": s.Pool, "purpose": s.Stack.Purpose,
	} {
		if value != "" {
			sample.Label[key] = []string{safetext.Line(value)}
		}
	}
	for _, frame := range s.Stack.Frames {
		sample.Location = append(sample.Location, b.location(functionName(frame), frame.File, frame.Line))
	}
	if missing := standIn(s.Stack); missing != "" {
		sample.Location = append(sample.Location, b.location(missing, "", 0))
	}
	b.Sample = append(b.Sample, sample)
}

func (b *profileBuilder) location(name, file string, line int) *profile.Location {
	key := functionKey{safetext.Line(name), safetext.Line(file)}
	function := b.functions[key]
	if function == nil {
		function = &profile.Function{ID: uint64(len(b.Function) + 1), Name: key.name, Filename: key.file}
		b.functions[key], b.Function = function, append(b.Function, function)
	}
	at := profile.Line{Function: function, Line: int64(line)}
	location := b.locations[at]
	if location == nil {
		location = &profile.Location{ID: uint64(len(b.Location) + 1), Mapping: b.Mapping[0], Line: []profile.Line{at}}
		b.locations[at], b.Location = location, append(b.Location, location)
	}
	return location
}
