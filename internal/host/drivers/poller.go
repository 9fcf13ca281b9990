// Package drivers polls what the GPU drivers themselves say: who holds memory, and who is at work.
package drivers

import (
	"runtime"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gpumemtop/gpumemtop/internal/host/clock"
	"github.com/gpumemtop/gpumemtop/internal/host/hardware"
)

// Sample is everything known at one moment. It must not be changed.
type Sample struct {
	Devices []DeviceUse
	Holders []Holder
}

// DeviceUse is a device and all that is in use on it, which is nil if not known.
type DeviceUse struct {
	hardware.Device
	UsedBytes *uint64
	Sensors
}

// Sensors are a device's readings, each nil if not known.
type Sensors struct {
	Utilisation *uint8 // in percent
	Celsius     *int32
	Milliwatts  *uint32
}

// Holder is what one process holds on one device, which is nil if not known.
type Holder struct {
	PID       int
	DeviceKey string
	Bytes     *uint64
	// Utilisation, in percent, is 0 only on evidence that the process was idle since the last sample.
	Utilisation *uint8
}

// source is one family of drivers.
type source interface {
	// list names the devices without entering a driver.
	list() []hardware.Device
	// identify is list with what the driver adds, before the first poll.
	identify() []hardware.Device
	poll() Sample
	close()
}

const (
	// identifyWait is how long Start waits for the names of devices.
	identifyWait = 50 * time.Millisecond
	// hungAfter is how long a query may run before its last answer is withdrawn.
	hungAfter = 3 * time.Second
	// absentInterval is how often we look for a driver that was not there.
	absentInterval = 30 * time.Second
	// A costly source rests for restFactor times the processor time of its poll,
	// which keeps it to 0.2% of a core, but for no more than maxSlowdown intervals.
	restFactor  = 500
	maxSlowdown = 5
)

// Poller asks the drivers, each on a goroutine of its own.
type Poller struct {
	interval, hungAfter time.Duration
	changed             chan struct{}
	closed              chan struct{}
	closeOnce           sync.Once

	mu     sync.Mutex
	latest []Sample // of each source
}

// Start polls at the interval and calls deliver, from one goroutine, with each new
// sample. On a machine with no device it is never called.
func Start(interval time.Duration, deliver func(Sample)) *Poller {
	return start(interval, hungAfter, deliver, newNVIDIA("/", nvmlLibrary), newDRM("/"))
}

func start(interval, hungAfter time.Duration, deliver func(Sample), sources ...source) *Poller {
	p := &Poller{
		interval: interval, hungAfter: hungAfter,
		changed: make(chan struct{}, 1), closed: make(chan struct{}), latest: make([]Sample, len(sources)),
	}
	identified := make(chan struct{}, len(sources))
	for slot, source := range sources {
		p.update(slot, func(Sample) Sample { return withoutFigures(source.list()) })
		go p.watch(slot, source, identified)
	}
	go p.deliverChanges(deliver)
	timeout := time.After(identifyWait)
	for range sources {
		select {
		case <-identified:
		case <-timeout:
			return p
		}
	}
	return p
}

// Hardware lists the devices known so far, without asking a driver.
func (p *Poller) Hardware() []hardware.Device {
	var found []hardware.Device
	for _, device := range p.sample().Devices {
		found = append(found, device.Device)
	}
	return found
}

// Close ends the polling. It waits neither for a query nor for a delivery that is
// under way.
func (p *Poller) Close() { p.closeOnce.Do(func() { close(p.closed) }) }

// Closed is closed by Close.
func (p *Poller) Closed() <-chan struct{} { return p.closed }

func (p *Poller) watch(slot int, source source, identified chan<- struct{}) {
	runtime.LockOSThread() // so that the thread's clock measures the polls
	defer runtime.UnlockOSThread()
	defer source.close()
	named := withoutFigures(source.identify())
	p.update(slot, func(Sample) Sample { return named })
	identified <- struct{}{}
	for first := true; ; first = false {
		before := clock.Thread()
		sample := p.pollOnce(slot, source)
		rest := min(max(p.interval, restFactor*(clock.Thread()-before)), maxSlowdown*p.interval)
		if len(sample.Devices) == 0 {
			rest = absentInterval
		} else if first { // setting up is dear, and happens once
			rest = p.interval
		}
		select {
		case <-p.closed:
			return
		case <-time.After(rest):
		}
	}
}

func (p *Poller) pollOnce(slot int, source source) Sample {
	answered := false // guarded by p.mu
	var watchdog *time.Timer
	withdraw := func(last Sample) Sample {
		if answered || p.isClosed() {
			return last
		}
		watchdog.Reset(p.hungAfter) // holders go on exiting
		return withdrawn(last)
	}
	p.mu.Lock()
	watchdog = time.AfterFunc(p.hungAfter, func() { p.update(slot, withdraw); p.announce() })
	p.mu.Unlock()

	sample := source.poll()
	p.update(slot, func(Sample) Sample {
		answered = true
		watchdog.Stop()
		return sample
	})
	p.announce()
	return sample
}

func (p *Poller) update(slot int, change func(last Sample) Sample) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.latest[slot] = change(p.latest[slot])
}

func (p *Poller) announce() {
	select {
	case p.changed <- struct{}{}:
	default:
	}
}

func (p *Poller) isClosed() bool {
	select {
	case <-p.closed:
		return true
	default:
		return false
	}
}

func (p *Poller) deliverChanges(deliver func(Sample)) {
	hadDevices := false
	for {
		select {
		case <-p.closed:
			return
		case <-p.changed:
		}
		sample := p.sample()
		// An empty sample is news only where it withdraws the last device.
		if (hadDevices || len(sample.Devices) > 0) && !p.isClosed() {
			deliver(sample)
		}
		hadDevices = len(sample.Devices) > 0
	}
}

func (p *Poller) sample() Sample {
	p.mu.Lock()
	defer p.mu.Unlock()
	var all Sample
	for _, sample := range p.latest {
		all.Devices = append(all.Devices, sample.Devices...)
		all.Holders = append(all.Holders, sample.Holders...)
	}
	return all
}

func withoutFigures(found []hardware.Device) Sample {
	var sample Sample
	for _, device := range found {
		sample.Devices = append(sample.Devices, DeviceUse{Device: device})
	}
	return sample
}

// withdrawn keeps the devices and the living holders, but none of their figures.
func withdrawn(last Sample) Sample {
	sample := Sample{Devices: slices.Clone(last.Devices)}
	for i := range sample.Devices {
		sample.Devices[i].UsedBytes, sample.Devices[i].Sensors = nil, Sensors{}
	}
	for _, holder := range last.Holders {
		if _, err := unix.Getpgid(holder.PID); err == nil {
			sample.Holders = append(sample.Holders, Holder{PID: holder.PID, DeviceKey: holder.DeviceKey})
		}
	}
	return sample
}
