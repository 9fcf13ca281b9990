package report

import (
	"cmp"
	"slices"

	"github.com/gpumemtop/gpumemtop/internal/cli/safetext"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/views/report/levels"
)

// track is one line of a timeline.
type track struct {
	levels.Key
	name      string
	certainty Certainty
	series    levels.Series
}

func (t track) peak() (peak uint64) {
	for _, point := range t.series {
		peak = max(peak, point.Bytes)
	}
	return peak
}

// tracks lists the total, the devices, and the processes by their peaks. Each has
// the driver's figure after it, where there is one.
func (in Input) tracks(d *Document) []track {
	s := in.Snapshot
	line := func(key levels.Key, name string, certainty Certainty, timeline snapshot.Timeline) track {
		if key.Driver {
			name += ", driver"
		}
		return track{key, safetext.Line(name), certainty, in.History.Series(key, timeline, s.Now)}
	}
	tracks := []track{line(levels.Key{}, "All processes", d.Certainty, s.Timeline)}
	for i, device := range s.Devices {
		title := d.Devices[i].title()
		tracks = append(tracks,
			line(levels.Key{OfDevice: true, Device: device.ID}, title, d.deviceCertainty(&d.Devices[i]), device.Timeline),
			line(levels.Key{OfDevice: true, Device: device.ID, Driver: true}, title, Exact, nil))
	}
	processes := slices.SortedStableFunc(slices.Values(s.Processes), func(a, b snapshot.Process) int {
		return cmp.Compare(max(b.Memory.Peak, orZero(b.DriverBytes)), max(a.Memory.Peak, orZero(a.DriverBytes)))
	})
	for _, p := range processes {
		title := (&Process{Name: p.Name, Command: p.Command, PID: p.PID}).title()
		for _, t := range []track{
			line(levels.Key{Process: p.ID}, title, certainties[p.Certainty], p.Timeline),
			line(levels.Key{Process: p.ID, Driver: true}, title, Exact, p.DriverTimeline),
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
