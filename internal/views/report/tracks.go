package report

import (
	"cmp"
	"slices"
	"time"

	"github.com/gpumemtop/gpumemtop/internal/cli/safetext"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/views/report/levels"
	"github.com/gpumemtop/gpumemtop/internal/views/words"
)

// track is one line of a timeline.
type track struct {
	levels.Key
	name      string
	certainty snapshot.Certainty
	series    levels.Series
}

func (t track) peak() (peak uint64) {
	for _, point := range t.series {
		peak = max(peak, point.Bytes)
	}
	return peak
}

// tracks lists the total, the devices, and the processes by their peaks. Each has
// what is in use in its pools and the driver's figure after it, where there are such.
func (in Input) tracks() []track {
	s := in.Snapshot
	line := func(key levels.Key, name string, certainty snapshot.Certainty, timeline snapshot.Timeline) track {
		return track{key, safetext.Line(name), certainty, in.History.Series(key, timeline, s.Now)}
	}
	tracks := []track{line(levels.Key{}, "All processes", s.Certainty, s.Timeline)}
	for _, device := range s.Devices {
		title := words.Device(s.Devices, device.Key)
		tracks = append(tracks,
			line(levels.Key{OfDevice: true, Device: device.ID}, title, device.Certainty, device.Timeline),
			line(levels.Key{OfDevice: true, Device: device.ID, Driver: true}, title+", driver", snapshot.Exact, nil))
	}
	for _, p := range ranked(s) {
		title := words.Process(&p.Process)
		for _, t := range []track{
			line(levels.Key{Process: p.ID}, title, p.Certainty, p.Timeline),
			line(levels.Key{Process: p.ID, Inside: true}, title+", in use in pools", p.Certainty, nil),
			line(levels.Key{Process: p.ID, Driver: true}, title+", driver", snapshot.Exact, p.DriverTimeline),
		} {
			if p.Exited && t.peak() > 0 {
				// Its books keep what it held, but its line must end.
				t.series = slices.DeleteFunc(t.series, func(point levels.Point) bool { return point.At > p.ExitedAt })
				t.series = append(t.series, levels.Point{At: p.ExitedAt})
			}
			tracks = append(tracks, t)
		}
	}
	return slices.DeleteFunc(tracks, func(t track) bool { return t.peak() == 0 && t.Key != levels.Key{} })
}

// ranked lists the processes that held most first.
func ranked(s *snapshot.Snapshot) []*snapshot.Process {
	return slices.SortedStableFunc(listed(s), func(a, b *snapshot.Process) int {
		return cmp.Compare(max(b.Memory.Peak, orZero(b.DriverBytes)), max(a.Memory.Peak, orZero(a.DriverBytes)))
	})
}

// marker is a failed call, which a timeline points out.
type marker struct {
	at          time.Duration
	text        string
	outOfMemory bool
}

func (in Input) markers() (markers []marker) {
	for p := range listed(in.Snapshot) {
		for i := range p.Failures {
			f := &p.Failures[i]
			text := words.Process(&p.Process) + ": " + words.Failure(f, in.Scope.Begin)
			markers = append(markers, marker{max(f.First, f.StateAt), text, f.OutOfMemory && !f.Recovered})
		}
	}
	return markers
}
