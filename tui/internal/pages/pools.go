package pages

import (
	"fmt"
	"slices"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/cli/units"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/views/words"
	"github.com/gpumemtop/gpumemtop/tui/internal/canvas"
)

func isWatched(pool snapshot.Pool) bool { return pool.InUse != nil }

func hasClosedPool(p *snapshot.Process) bool {
	return slices.ContainsFunc(p.Pools, func(pool snapshot.Pool) bool { return !isWatched(pool) })
}

// poolInUse is exact after a late attach too, since each of a pool's calls carries its level.
func poolInUse(p *snapshot.Process, pool *snapshot.Pool) figure {
	if pool.InUse == nil {
		return figure{}
	}
	return sinceMark(p, pool.InUse.Outstanding)
}

// inUseTimeline is nil unless exactly one of a process's pools is watched.
func inUseTimeline(p *snapshot.Process) (timeline snapshot.Timeline) {
	for i := range p.Pools {
		if pool := &p.Pools[i]; pool.InUse != nil && timeline != nil {
			return nil
		} else if pool.InUse != nil {
			timeline = pool.Timeline
		}
	}
	return timeline
}

// growthOf follows what is in use, where that is known: a cache that grows is no leak.
func growthOf(p *snapshot.Process) (bytesPerMinute float64) {
	if p.InUse == nil {
		return p.Growth
	}
	for i := range p.Pools {
		bytesPerMinute += p.Pools[i].Growth
	}
	return bytesPerMinute
}

func writePools(d *document, s *snapshot.Snapshot, p *snapshot.Process) {
	if len(p.Pools) == 0 {
		return
	}
	var rows [][]canvas.Line
	var unseen uint64
	for i := range p.Pools {
		pool := &p.Pools[i]
		used, reserved := poolInUse(p, pool), sinceMark(p, pool.Reserved)
		if !pool.ReservedKnown {
			reserved.certainty = snapshot.Doubtful
		}
		peak := used
		if pool.InUse != nil {
			peak.value = pool.InUse.Peak
		}
		if pool.Late {
			peak.certainty = max(peak.certainty, snapshot.LowerBound)
		}
		unseen += pool.Unseen
		name := canvas.Line{canvas.Plain(words.Pool(pool.Name)), canvas.Muted.Span(" on " + words.Device(s.Devices, pool.Device))}
		rows = append(rows, []canvas.Line{name, used.size(), peak.size(), reserved.size()})
	}
	d.grid([]string{"Pools", "IN USE", "PEAK", "RESERVED"}, rows)
	if unseen > 0 {
		d.paragraph(0, canvas.Muted.Span(units.Bytes(unseen)+" of what is in use is older than the trace, and so has no line."))
	}
}

// wayToTensors is nil unless watching a process's tensors could show lines that are not seen now.
func (a *App) wayToTensors(p *snapshot.Process) canvas.Line {
	late := p.DriverBytes != nil && hasGap(p, events.GapLateAttach)
	switch {
	case p.Deep || !hasClosedPool(p) && !late:
		return nil
	case p.Exited || a.replaying():
		return canvas.Line{canvas.Good.Span("Next time, "), canvas.Accent.Bold("gpumemtop run -- CMD"), canvas.Good.Span(" shows the lines.")}
	case a.host.Deepen == nil:
		command := fmt.Sprint("sudo gpumemtop -p ", p.PID)
		return canvas.Line{canvas.Accent.Bold(command), canvas.Good.Span(" shows tensors by line (PyTorch, JAX, CuPy).")}
	}
	return canvas.Line{canvas.Accent.Bold("d"), canvas.Good.Span(" watches its tensors from now on, by line (PyTorch, JAX, CuPy).")}
}
