package tracer

import (
	"sync"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/host/drivers"
	"github.com/gpumemtop/gpumemtop/internal/source"
)

const (
	driverInterval = time.Second
	// driverPatience is how long a Sync waits for a driver.
	driverPatience = 1500 * time.Millisecond
)

// driverFeed brings the drivers' samples into the stream.
type driverFeed struct {
	poller *drivers.Poller

	mutex   sync.Mutex
	deliver func(drivers.Sample)
	early   *drivers.Sample
}

// startDrivers starts before the probes load, since NVML takes about as long.
func startDrivers() *driverFeed {
	f := &driverFeed{}
	f.poller = drivers.Start(driverInterval, func(sample drivers.Sample) {
		f.mutex.Lock()
		defer f.mutex.Unlock()
		if f.deliver == nil {
			f.early = &sample
		} else {
			f.deliver(sample)
		}
	})
	return f
}

// feed starts what the builder learns from the machine rather than from its source.
func (f *driverFeed) feed(from source.Source, b *streamBuilder) {
	f.deliverTo(func(sample drivers.Sample) {
		from.Enlist(sample.PIDs(), func(byPID map[int]source.Process) { b.sampled(sample, byPID) })
	})
	go followTitles(from, b, f.poller.Closed())
}

func (f *driverFeed) deliverTo(deliver func(drivers.Sample)) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.deliver = deliver
	if f.early != nil {
		f.deliver(*f.early)
	}
}

func (f *driverFeed) awaitFirst() { f.poller.AwaitFresh(driverPatience) }

func (b *streamBuilder) sampled(sample drivers.Sample, byPID map[int]source.Process) {
	b.inform(0, sample.Detail(b.devices.identifyHardware, func(pid int) events.ProcessID {
		known, isKnown := byPID[pid]
		if !isKnown {
			return 0
		}
		p := b.processFor(known)
		if p.ended {
			return 0
		}
		b.declare(p)
		return p.id
	}))
}
