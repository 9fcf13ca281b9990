package report

import (
	"fmt"
	"io"
	"slices"

	"github.com/google/pprof/profile"

	"github.com/gpumemtop/gpumemtop/internal/cli/safetext"
)

// profileBuilder gives each function and location of a profile one entry.
type profileBuilder struct {
	*profile.Profile
	functions map[functionKey]*profile.Function
	locations map[profile.Line]*profile.Location
}

type functionKey struct{ name, file string }

// WritePprof writes the sites as a profile. Its first four sample types are those
// of a Go heap profile, and add up to the processes' memory; other storage, handles
// and the CPU heap have types of their own.
func (d *Document) WritePprof(w io.Writer) error {
	b := profileBuilder{
		Profile: &profile.Profile{
			DefaultSampleType: "inuse_space",
			TimeNanos:         d.Started.UnixNano(),
			DurationNanos:     int64(seconds(d.DurationSeconds)),
			Comments:          d.doubts(),
			// The names are all here, so pprof need not look for a program.
			Mapping: []*profile.Mapping{{ID: 1, File: "gpumemtop", HasFunctions: true, HasFilenames: true, HasLineNumbers: true, HasInlineFrames: true}},
		},
		functions: map[functionKey]*profile.Function{},
		locations: map[profile.Line]*profile.Location{},
	}
	types := sampleTypes
	if !slices.ContainsFunc(d.Processes, func(p Process) bool { return p.Heap != nil }) {
		types = types[:len(types)-heapSampleTypes]
	}
	b.SampleType = convert(types, func(t sampleType) *profile.ValueType { return &profile.ValueType{Type: t.name, Unit: t.unit} })
	for i := range d.Processes {
		for j := range d.Processes[i].Sites {
			b.addSample(&d.Processes[i], &d.Processes[i].Sites[j], types)
		}
	}
	if err := b.CheckValid(); err != nil {
		return fmt.Errorf("make the profile: %w", err)
	}
	return b.Write(w)
}

// sampleType is one way to weigh sites, in a profile or a flame graph.
type sampleType struct {
	name, unit, title string
	applies           func(*Site) bool
	value             func(*Site) uint64
}

func (t sampleType) of(s *Site) uint64 {
	if !t.applies(s) {
		return 0
	}
	return t.value(s)
}

func outstandingBytes(s *Site) uint64 { return s.Usage.OutstandingBytes }
func allocatedBytes(s *Site) uint64   { return s.Usage.AllocatedBytes }
func liveObjects(s *Site) uint64      { return s.Live }
func onHostOrImported(s *Site) bool   { return !isCounted(s.Kind) && !s.onHeap() && !s.Layered }

const heapSampleTypes = 2 // the last ones

var sampleTypes = []sampleType{
	{"alloc_objects", "count", "Allocations made", (*Site).counts, func(s *Site) uint64 { return s.Usage.Allocations }},
	{"alloc_space", "bytes", "Memory allocated", (*Site).counts, allocatedBytes},
	{"inuse_objects", "count", "Allocations held", (*Site).counts, liveObjects},
	{"inuse_space", "bytes", "Memory held", (*Site).counts, outstandingBytes},
	{"inuse_handles", "count", "Handles held", func(s *Site) bool { return s.Usage.Allocations == 0 }, liveObjects},
	{"other_inuse_space", "bytes", "Pinned and imported memory held", onHostOrImported, outstandingBytes},
	{"heap_alloc_space", "bytes", "CPU heap allocated", (*Site).onHeap, allocatedBytes},
	{"heap_inuse_space", "bytes", "CPU heap held", (*Site).onHeap, outstandingBytes},
}

func (b *profileBuilder) addSample(p *Process, s *Site, types []sampleType) {
	values := convert(types, func(t sampleType) int64 { return int64(t.of(s)) })
	if !slices.ContainsFunc(values, func(value int64) bool { return value != 0 }) {
		return
	}
	sample := &profile.Sample{Value: values, Label: map[string][]string{}, Location: []*profile.Location{b.location(s.Call, "", 0)}}
	for key, value := range map[string]string{
		"process": p.title(), "pid": fmt.Sprint(p.PID), "api": s.API, "kind": s.Kind, "type": s.Type, "device": orZero(s.Device),
	} {
		if value != "" {
			sample.Label[key] = []string{safetext.Line(value)}
		}
	}
	for _, frame := range s.Stack {
		sample.Location = append(sample.Location, b.location(frame.name(), orZero(frame.File), orZero(frame.Line)))
	}
	if missing := s.missingFrames(); missing != "" {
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
