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
	// eagerPolls are not slowed, since a short trace needs every sample that it can get.
	eagerPolls = 60
)

// Poller asks the drivers, each on a goroutine of its own.
type Poller struct {
	interval, hungAfter time.Duration
	changed             chan struct{}
	closed              chan struct{}
	closeOnce           sync.Once

	hurry []chan struct{} // ends a source's rest

	mu     sync.Mutex
	latest []answer // of each source
	// delivered is latest as it was last delivered, and nextDelivery is closed when that changes.
	delivered    []answer
	nextDelivery chan struct{}
}

// answer is what one source last said.
type answer struct {
	Sample
	asked time.Time // zero before the first poll
	hung  bool
}

// Start polls at the interval and calls deliver, from one goroutine, with each new
// sample. On a machine with no device it is never called.
func Start(interval time.Duration, deliver func(Sample)) *Poller {
	return start(interval, hungAfter, deliver, newNVIDIA("/", nvmlLibrary), newDRM("/"))
}

func start(interval, hungAfter time.Duration, deliver func(Sample), sources ...source) *Poller {
	p := &Poller{
		interval: interval, hungAfter: hungAfter,
		changed: make(chan struct{}, 1), closed: make(chan struct{}), nextDelivery: make(chan struct{}),
		latest: make([]answer, len(sources)), delivered: make([]answer, len(sources)),
	}
	for range sources {
		p.hurry = append(p.hurry, make(chan struct{}, 1))
	}
	identified := make(chan struct{}, len(sources))
	for slot, source := range sources {
		p.update(slot, func(answer) answer { return answer{Sample: withoutFigures(source.list())} })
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
	for _, device := range together(p.answers()).Devices {
		found = append(found, device.Device)
	}
	return found
}

// AwaitFresh returns once figures no older than two intervals have been delivered, or its patience
// is over. It does not wait for a driver that is known to hang.
func (p *Poller) AwaitFresh(patience time.Duration) {
	oldest, timeout := time.Now().Add(-2*p.interval), time.After(patience)
	for next := p.hurryStale(oldest); next != nil; next = p.hurryStale(oldest) {
		select {
		case <-next:
		case <-timeout:
			return
		case <-p.closed:
			return
		}
	}
}

// hurryStale returns nil if no source is to be waited for.
func (p *Poller) hurryStale(oldest time.Time) (nextDelivery chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for slot, last := range p.latest {
		if len(last.Devices) == 0 || last.hung || p.delivered[slot].asked.After(oldest) {
			continue
		}
		if nextDelivery = p.nextDelivery; !last.asked.IsZero() && last.asked.Before(oldest) {
			nudge(p.hurry[slot])
		}
	}
	return nextDelivery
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
	p.update(slot, func(answer) answer { return answer{Sample: named} })
	identified <- struct{}{}
	for polls := 1; ; polls++ {
		before := clock.Thread()
		sample := p.pollOnce(slot, source)
		rest := min(max(p.interval, restFactor*(clock.Thread()-before)), maxSlowdown*p.interval)
		if len(sample.Devices) == 0 {
			rest = absentInterval
		} else if polls <= eagerPolls {
			rest = p.interval
		}
		select {
		case <-p.closed:
			return
		case <-p.hurry[slot]:
		case <-time.After(rest):
		}
	}
}

func (p *Poller) pollOnce(slot int, source source) Sample {
	answered := false // guarded by p.mu
	var watchdog *time.Timer
	withdraw := func(last answer) answer {
		if answered || p.isClosed() {
			return last
		}
		watchdog.Reset(p.hungAfter) // holders go on exiting
		return answer{Sample: withdrawn(last.Sample), hung: true}
	}
	p.mu.Lock()
	watchdog = time.AfterFunc(p.hungAfter, func() { p.update(slot, withdraw); nudge(p.changed) })
	p.mu.Unlock()

	asked, sample := time.Now(), source.poll()
	p.update(slot, func(answer) answer {
		answered = true
		watchdog.Stop()
		select {
		case <-p.hurry[slot]: // whoever finds this answer stale too asks again
		default:
		}
		return answer{Sample: sample, asked: asked}
	})
	nudge(p.changed)
	return sample
}

func (p *Poller) update(slot int, change func(last answer) answer) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.latest[slot] = change(p.latest[slot])
}

func nudge(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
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
		answers := p.answers()
		sample := together(answers)
		// An empty sample is news only where it withdraws the last device.
		if (hadDevices || len(sample.Devices) > 0) && !p.isClosed() {
			deliver(sample)
		}
		hadDevices = len(sample.Devices) > 0
		p.mu.Lock()
		close(p.nextDelivery)
		p.delivered, p.nextDelivery = answers, make(chan struct{})
		p.mu.Unlock()
	}
}

func (p *Poller) answers() []answer {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.latest)
}

func together(answers []answer) (all Sample) {
	for _, sample := range answers {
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
