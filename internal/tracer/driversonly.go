package tracer

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/cli/version"
	"github.com/gpumemtop/gpumemtop/internal/host/drivers"
	"github.com/gpumemtop/gpumemtop/internal/host/procs"
	"github.com/gpumemtop/gpumemtop/internal/stream"
)

// DriversOnly is a stream of what the drivers tell anyone. It needs no rights, and sees no call.
type DriversOnly struct {
	feed   *driverFeed
	began  time.Time
	ticker *time.Ticker
	closed chan struct{}

	mutex   sync.Mutex
	sink    stream.Sink // nil once closed
	out     []events.Event
	devices *devices
	holders map[int]holder // by PID
	lastID  events.ProcessID
}

// holder is a process that a driver has named.
type holder struct {
	id events.ProcessID
	procs.Info
	stuck bool
}

// StartDriversOnly never fails: a machine with no GPU gives a stream with no device.
func StartDriversOnly(sink stream.Sink) *DriversOnly {
	d := &DriversOnly{
		feed: startDrivers(), began: time.Now(), ticker: time.NewTicker(driverInterval), closed: make(chan struct{}),
		sink: sink, holders: map[int]holder{},
	}
	d.devices = newDevices(d.feed.poller.Hardware, func(device *events.Device) { d.add(events.Event{Detail: device}) })
	host, _ := os.Hostname()
	d.send(func() {
		d.add(events.Event{Detail: &events.Start{Time: d.began.Round(0), Host: host, Version: version.Number, Source: "drivers"}})
	})
	d.feed.deliverTo(func(sample drivers.Sample) { d.send(func() { d.sampled(sample) }) })
	go d.tick()
	return d
}

func (d *DriversOnly) tick() {
	defer d.ticker.Stop()
	for {
		select {
		case <-d.ticker.C:
			d.send(func() { d.add(events.Event{}) })
		case <-d.closed:
			return
		}
	}
}

func (d *DriversOnly) add(e events.Event) {
	e.Time = time.Since(d.began)
	d.out = append(d.out, e)
}

// send gives the sink the events that a function adds.
func (d *DriversOnly) send(add func()) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if d.sink != nil {
		d.out = d.out[:0]
		add()
		d.sink(d.out)
	}
}

func (d *DriversOnly) sampled(sample drivers.Sample) {
	named := sample.PIDs()
	for _, pid := range slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Clone(named), maps.Keys(d.holders))))) {
		d.lookAt(pid, slices.Contains(named, pid))
	}
	d.add(events.Event{Detail: sample.Detail(d.devices.identifyHardware, func(pid int) events.ProcessID { return d.holders[pid].id })})
}

// lookAt tells of a process's start, new title or end. One that /proc hides is known by its PID alone.
func (d *DriversOnly) lookAt(pid int, named bool) {
	known, isKnown := d.holders[pid]
	info := ask(pid, &known.stuck, func() procs.Info { info, _ := procs.Describe(pid); return info })
	visible := info.PID != 0
	if info.PID = pid; known.stuck && isKnown {
		info = known.Info
	}
	if isKnown && (info.StartTicks != known.StartTicks || !named && (!visible || info.Zombie)) {
		d.add(events.Event{Op: events.OpExit, Process: known.id})
		delete(d.holders, pid)
		isKnown, named = false, named && visible
	}
	switch {
	case !isKnown && !named:
		return
	case isKnown && sameTitle(&known.Process, &info.Process):
		d.holders[pid] = known
		return
	case !isKnown:
		d.lastID++
		known.id = d.lastID
	}
	info.Ancestors = procs.Ancestors(info.PPID)
	d.holders[pid] = holder{known.id, info, known.stuck}
	d.add(events.Event{Process: known.id, Detail: &info.Process})
}

// Sync returns once the drivers have answered for the first time, or have had their time to.
func (d *DriversOnly) Sync() {
	d.feed.awaitFirst()
	d.send(func() { d.add(events.Event{}) })
}

// Deepen always fails.
func (d *DriversOnly) Deepen(pid int) error {
	return fmt.Errorf("the drivers' view has no calls: use `sudo gpumemtop -p %d`", pid)
}

// Done is closed only by Close.
func (d *DriversOnly) Done() <-chan struct{} { return d.closed }

// Close ends the stream. The sink is not called after it.
func (d *DriversOnly) Close() error {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if d.sink != nil {
		d.sink = nil
		d.feed.poller.Close()
		close(d.closed)
	}
	return nil
}
