package ledger

import (
	"cmp"
	"slices"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

const (
	// driverLag is how far the driver's figure may run ahead of a call's return, or behind it.
	driverLag = time.Second
	// leastStep is above what loading a library's kernels mostly takes.
	leastStep = 64 << 20
)

// steps finds the rises of the driver's figure that no call explains. A step must take
// the untraced part to a new height, since some drivers back a buffer only at its first
// use, and the untraced part is low until then.
type steps struct {
	last    sample
	highest uint64 // of the untraced part, before last
	found   []driverStep
}

type sample struct {
	at       time.Duration
	bytes    figure
	progress uint64
}

type driverStep struct {
	from, at     time.Duration
	device       events.DeviceID
	before, base uint64 // the driver's figure before it, and the untraced part
	after        uint64 // the driver's figure
	made         uint64
	site         uint32
	// bytes and startUp are final once calls that were under way have had time to return.
	bytes          uint64
	startUp, final bool
}

// untracedAround is the least that a driver's figure from some time has beyond ours.
func (p *process) untracedAround(from, to time.Duration, driver uint64) uint64 {
	_, traced := p.memory.timeline.Range(from-driverLag, to+driverLag)
	return driver - min(driver, traced)
}

// noteSample follows each sample that names the process. before are the uses of the last.
func (b *Books) noteSample(p *process, before uses) {
	s := &p.steps
	p.finishSteps(b.now - driverLag)
	last, now := s.last, sample{b.now, p.driver.on(anyDevice), p.progress}
	if s.last = now; !last.bytes.known || !now.bytes.known {
		return
	}
	s.highest = max(s.highest, p.untracedAround(last.at, last.at, last.bytes.bytes))
	step := driverStep{
		from: last.at, at: b.now, before: last.bytes.bytes, base: s.highest, after: now.bytes.bytes,
		made: now.progress - last.progress, site: p.latestSite,
	}
	if p.measure(&step); step.bytes < leastStep {
		return
	}
	step.device, step.startUp = risenMost(before, p.driver.uses)
	if s.found = append(s.found, step); len(s.found) > maxDriverSteps {
		least := slices.MinFunc(s.found, func(a, b driverStep) int { return cmp.Compare(a.bytes, b.bytes) })
		i := slices.Index(s.found, least)
		s.found = slices.Delete(s.found, i, i+1)
	}
}

// risenMost returns a device, and whether the process was not on it before.
func risenMost(before, after uses) (device events.DeviceID, isNew bool) {
	var most uint64
	for _, use := range after {
		var was uint64
		i := slices.IndexFunc(before, func(old deviceUse) bool { return old.device == use.device })
		if i >= 0 {
			was = before[i].bytes
		}
		if use.bytes > was+most {
			most, device, isNew = use.bytes-was, use.device, i < 0
		}
	}
	return device, isNew
}

func (p *process) measure(step *driverStep) {
	untraced := p.untracedAround(step.from, step.at, step.after)
	step.bytes = min(step.after-min(step.after, step.before), untraced-min(untraced, step.base))
}

func (p *process) finish(step *driverStep) {
	p.measure(step)
	// NVIDIA's driver names a process before it has made its context, which then takes up to a GiB.
	bare := step.before < leastStep && step.bytes < 1<<30
	step.startUp = step.startUp || bare || step.site == 0 || p.contextMade.known && p.contextMade.at >= step.from-driverLag
	step.final = true
}

// finishSteps makes final the steps up to some time.
func (p *process) finishSteps(until time.Duration) {
	found := p.steps.found
	for i := range found {
		if !found[i].final && found[i].at <= until {
			p.finish(&found[i])
		}
	}
	p.steps.found = slices.DeleteFunc(found, func(step driverStep) bool { return step.bytes < leastStep })
}

func (v *viewer) driverSteps(p *process) (views []snapshot.DriverStep) {
	driver := p.driver.on(anyDevice).bytes
	untraced := driver - min(driver, p.memory.Outstanding)
	for _, step := range p.steps.found {
		if !step.final && (p.exited || step.at <= v.now-driverLag) {
			p.finish(&step)
		}
		if p.traced && step.final && step.bytes >= leastStep {
			views = append(views, snapshot.DriverStep{
				From: step.from, At: step.at, Device: v.devices[step.device].Key, Bytes: step.bytes, StartUp: step.startUp,
				Made: step.made, After: snapshot.SiteID(step.site), Kept: min(step.bytes, untraced-min(untraced, step.base)),
			})
		}
	}
	return views
}
