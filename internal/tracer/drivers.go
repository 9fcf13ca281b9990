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
	// firstSamplePatience is how long after the start a Sync waits for a driver.
	firstSamplePatience = 1500 * time.Millisecond
)

// driverFeed brings the drivers' samples into the stream.
type driverFeed struct {
	poller   *drivers.Poller
	deadline time.Time
	first    chan struct{}

	mutex   sync.Mutex
	deliver func(drivers.Sample)
	early   *drivers.Sample
}

// startDrivers starts before the probes load, since NVML takes about as long.
func startDrivers() *driverFeed {
	f := &driverFeed{deadline: time.Now().Add(firstSamplePatience), first: make(chan struct{})}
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

func (f *driverFeed) feed(session source.Session, w *weaver) {
	markFirst := sync.OnceFunc(func() { close(f.first) })
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.deliver = func(sample drivers.Sample) {
		pids := make([]int, len(sample.Holders))
		for i, holder := range sample.Holders {
			pids[i] = holder.PID
		}
		session.Enlist(pids, func(byPID map[int]source.Process) { w.sampled(sample, byPID) })
		markFirst()
	}
	if f.early != nil {
		f.deliver(*f.early)
	}
}

func (f *driverFeed) awaitFirst() {
	if len(f.poller.Hardware()) == 0 {
		return
	}
	select {
	case <-f.first:
	case <-time.After(time.Until(f.deadline)):
	}
}

func (w *weaver) sampled(sample drivers.Sample, byPID map[int]source.Process) {
	detail := &events.DriverSample{}
	add := func(process events.ProcessID, device events.DeviceID, bytes *uint64) {
		use := events.DriverUse{Process: process, Device: device, Unknown: bytes == nil}
		if bytes != nil {
			use.Bytes = *bytes
		}
		detail.Uses = append(detail.Uses, use)
	}
	for _, device := range sample.Devices {
		add(0, w.devices.identify(device.Key, device.Name, device.TotalBytes), device.UsedBytes)
	}
	for _, holder := range sample.Holders {
		if known, ok := byPID[holder.PID]; ok {
			if p := w.processFor(known); !p.ended {
				w.declare(p)
				add(p.id, w.devices.identify(holder.DeviceKey, "", 0), holder.Bytes)
			}
		}
	}
	w.inform(0, detail)
}
