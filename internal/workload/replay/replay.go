// Package replay makes a recording's calls again on a real OpenCL device. Each
// recorded process gets a stand-in, and they take turns in the recorded order.
package replay

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/cli/phases"
	"github.com/gpumemtop/gpumemtop/internal/cli/units"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/workload/cl"
	"github.com/gpumemtop/gpumemtop/internal/workload/generator"
	"github.com/gpumemtop/gpumemtop/internal/workload/replay/script"
	"github.com/gpumemtop/gpumemtop/internal/workload/tally"
)

const (
	maxStandIns    = 256 // at once
	stepsPerOrder  = 1024
	maxListedCalls = 10 * tally.MaxCalls // in all books together
)

// Result is what a replay did.
type Result struct {
	tally.Replay
	Recorded *snapshot.Snapshot
	Capacity uint64
}

// Run replays the recording at path.
func Run(path string, options generator.ReplayOptions, timer *phases.Timer) (*Result, error) {
	stop := timer.Start("read recording")
	recorded, err := script.Open(path, options.Processes.PIDs, os.Stderr, options.Processes.Names...)
	if stop(); err != nil {
		return nil, err
	}
	defer recorded.Close()
	stop = timer.Start("find device")
	device, err := cl.Choose(options.Platform, options.Device)
	if stop(); err != nil {
		return nil, err
	}
	if peak := recorded.Figures.Memory.Peak; peak > device.Memory && !options.Force {
		return nil, fmt.Errorf("it would not fit: the recording's peak is %s, and %s has %s; "+
			"choose another --device, fewer processes with -p, or try it with --force",
			units.Bytes(peak), device.Name, units.Bytes(device.Memory))
	}
	d := &director{
		planner: planner{calls: map[events.CallID]string{}, omitted: caveats(recorded)},
		options: options, timer: timer, links: map[events.ProcessID]*link{},
	}
	timer.Include(d.costs)
	if err := recorded.Each(d.direct); err != nil {
		return nil, err
	}
	if err := d.finish(); err != nil {
		return nil, err
	}
	if len(d.results) == 0 {
		return nil, errors.New("the recording has no call to replay: no process made device memory or an OpenCL object")
	}
	done := tally.Replay{Platform: device.Platform, Device: device.Name, Processes: d.results, Omissions: d.omitted}
	return &Result{done, recorded.Figures, device.Memory}, nil
}

// caveats says what is missing from the recording itself.
func caveats(recorded *script.Script) omissions {
	omitted, used := omissions{}, uint64(0)
	for _, process := range recorded.Figures.Processes {
		if process.Traced && len(process.Gaps) > 0 {
			omitted["processes recorded with gaps, whose real figures may differ"]++
		}
	}
	for _, device := range recorded.Figures.Devices {
		used += min(device.Memory.Allocations, 1)
	}
	if used > 1 {
		omitted["devices, all replayed on this one"] = used
	}
	if recorded.CutShort {
		omitted["the last moments, since the recording was cut short"] = 0
	}
	if recorded.FromCheckpoint {
		omitted["all before the recording starts midway; what was live then was made as plain buffers"] = 0
	}
	return omitted
}

// director hands steps to the stand-ins.
type director struct {
	planner
	options     generator.ReplayOptions
	timer       *phases.Timer
	links       map[events.ProcessID]*link
	results     []tally.Replayed
	listedCalls int

	// pending has the steps of current that it has not been sent yet.
	current events.ProcessID
	pending []step
	at      time.Duration // of the latest step

	began  time.Time // the moment that stands for origin
	origin time.Duration
}

func (d *director) costs() (costs []phases.Cost) {
	for _, l := range d.links {
		costs = append(costs, l.cost)
	}
	return costs
}

func (d *director) direct(e *events.Event) error {
	next, needed := d.plan(e)
	if !needed || d.links[e.Process] == nil && next.Form == asNothing {
		return nil
	}
	wait := d.untilDue(e.Time)
	if e.Process != d.current || len(d.pending) == stepsPerOrder || wait > 0 {
		if err := d.flush(); err != nil {
			return err
		}
	}
	if wait > 0 {
		stop := d.timer.Start("wait")
		time.Sleep(d.untilDue(e.Time))
		stop()
	}
	d.current, d.at = e.Process, e.Time
	if e.Op == events.OpExit {
		return d.end(e.Process)
	}
	d.pending = append(d.pending, next)
	if d.links[e.Process] == nil {
		return d.begin(e.Process)
	}
	return nil
}

func (d *director) untilDue(at time.Duration) time.Duration {
	if d.options.Speed == 0 {
		return 0
	}
	if d.began.IsZero() {
		d.began, d.origin = time.Now(), at
	}
	const longest = float64(1 << 62)
	return time.Duration(min(float64(at-d.origin)/d.options.Speed, longest)) - time.Since(d.began)
}

func (d *director) begin(process events.ProcessID) error {
	defer d.timer.Start("start process")()
	if len(d.links) == maxStandIns {
		return fmt.Errorf("the recording has more than %d processes at once, the limit for a replay: choose some with -p", maxStandIns)
	}
	l, err := startStandIn(d.options.Target)
	if err != nil {
		return err
	}
	d.links[process] = l
	_, err = l.send(order{Timed: d.timer != nil})
	return err
}

func (d *director) flush() error {
	if len(d.pending) == 0 {
		return nil
	}
	defer d.timer.Start("make calls")()
	_, err := d.links[d.current].send(order{Steps: d.pending, Timed: d.timer != nil})
	if d.pending = d.pending[:0]; err != nil {
		return fmt.Errorf("the replay failed within the first %v of the recording: %w", d.at.Round(time.Millisecond), err)
	}
	return nil
}

func (d *director) end(process events.ProcessID) error {
	if err := d.flush(); err != nil {
		return err
	}
	defer d.timer.Start("end process")()
	answer, err := d.links[process].send(order{Last: true})
	if err != nil {
		return err
	}
	delete(d.links, process)
	answer.Result.Recorded = uint32(process)
	if d.listedCalls += len(answer.Result.Calls); d.listedCalls > maxListedCalls {
		answer.Result.Calls, answer.Result.Unlisted = nil, 1 // since the clock began
	}
	d.results = append(d.results, *answer.Result)
	for what, count := range answer.Omitted {
		d.omitted[what] += count
	}
	return nil
}

// finish ends the stand-ins of processes that outlived the recording.
func (d *director) finish() error {
	for _, process := range slices.Sorted(maps.Keys(d.links)) {
		if err := d.end(process); err != nil {
			return err
		}
	}
	return nil
}
