package ledger

import (
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/timeline"
)

const unknownDevice = "unknown"

type device struct {
	events.Device
	memory account
	// driver is all that the driver counts on the device, and unowned the part of
	// it that the driver gives to no process.
	driver, unowned figure
	driverTimeline  timeline.Timeline
	sensors
}

// sensors point into the latest sample, which never changes.
type sensors struct {
	utilisation *uint8
	celsius     *int32
	milliwatts  *uint32
}

// driverView is what the drivers say of one process.
type driverView struct {
	uses    uses // from the latest sample that named the process
	namedAt time.Duration
	current bool // uses still hold, or held at the exit
	// beforeFall are the uses before the untraced part last fell by half, unless it
	// has risen since.
	beforeFall uses
	fellAt     time.Duration

	timeline timeline.Timeline
	untraced timeline.Timeline // the driver's figure less ours
	work     workload
}

func (b *Books) nameDevice(named events.Device) {
	if named.ID == 0 {
		return
	}
	named.Key, named.Name = clip(named.Key), clip(named.Name)
	if b.knownDevice(named.ID) == 0 {
		if b.used.devices >= maxDevices {
			return
		}
		b.used.devices++
		b.devices = reach(b.devices, int(named.ID))
		b.devices[named.ID] = &device{}
	}
	b.devices[named.ID].Device = named
}

// knownDevice turns a device that was never named into the unknown one.
func (b *Books) knownDevice(id events.DeviceID) events.DeviceID {
	if int(id) < len(b.devices) && b.devices[id] != nil {
		return id
	}
	return 0
}

func (b *Books) sampleDrivers(uses []events.DriverUse) {
	b.sampleDevices(uses)
	byProcess := map[events.ProcessID][]events.DriverUse{}
	for _, use := range uses {
		byProcess[use.Process] = append(byProcess[use.Process], use)
	}
	for _, p := range b.processes {
		switch {
		case p.exited:
		case p.driver.current || len(byProcess[p.id]) > 0:
			b.sampleProcess(p, byProcess[p.id])
		case b.now-p.driver.namedAt > dying && len(p.driver.uses) > 0 && !p.hasEndedItsContexts():
			b.noteAbsence(p)
		}
	}
}

// noteAbsence doubts the memory of a process that has left a device without a call,
// as it does when another process checkpoints it.
func (b *Books) noteAbsence(p *process) {
	for _, use := range p.driver.uses {
		share := p.share(use.device)
		if share != nil && share.Outstanding > 0 && use.bytes > 0 && b.devices[use.device].driver.known &&
			!p.gaps.has(events.GapOffDevice) {
			p.gaps.add(b.now, events.Gap{
				Kind: events.GapOffDevice, Count: 1, Detail: "the driver stopped naming it while it held memory, " +
					"as after a checkpoint",
				Remedy: "Go by the driver's figure for what is on the device.",
			})
		}
	}
}

// hasEndedItsContexts explains an absence: NVIDIA's driver names only a process that has a
// context, though pooled and virtual memory outlive that.
func (p *process) hasEndedItsContexts() (ended bool) {
	for _, s := range p.sites {
		if s.context && s.live > 0 {
			return false
		}
		ended = ended || s.context
	}
	return ended
}

func (b *Books) sampleProcess(p *process, uses []events.DriverUse) {
	v, before := &p.driver, p.driver.uses
	b.noteWork(p, uses)
	if v.current = len(uses) > 0; !v.current {
		if v.timeline.Current.Last != 0 {
			v.timeline.Record(b.now, 0, processSpans)
		}
		return
	}
	v.uses, v.namedAt = nil, b.now
	for _, use := range uses {
		v.uses.add(b.knownDevice(use.Device), figure{use.Bytes, !use.Unknown})
	}
	v.record(b.now, p.memory.Outstanding, before)
	b.noteSample(p, before)
	p.fitPools(b.now)
}

func (v *driverView) record(now time.Duration, traced uint64, before uses) {
	total := v.on(anyDevice)
	if !total.known {
		return
	}
	untraced := total.bytes - min(total.bytes, traced)
	if last := v.untraced.Current.Last; untraced > last {
		v.beforeFall = nil
	} else if untraced < last/2 && (v.beforeFall == nil || now-v.fellAt > dying) {
		v.beforeFall, v.fellAt = before, now
	}
	recordChange(&v.timeline, now, total.bytes, processSpans)
	recordChange(&v.untraced, now, untraced, processSpans)
}

func recordChange(t *timeline.Timeline, now time.Duration, value uint64, room int) {
	if t.Current.End == 0 || t.Current.Last != value {
		t.Record(now, value, room)
	}
}

func (b *Books) sampleDevices(uses []events.DriverUse) {
	for _, d := range b.devices {
		if d != nil {
			d.driver, d.unowned, d.sensors = figure{}, figure{}, sensors{}
		}
	}
	for _, use := range uses {
		if use.Process != 0 {
			continue
		}
		d := b.devices[b.knownDevice(use.Device)]
		if d.sensors = (sensors{use.Utilisation, use.Celsius, use.Milliwatts}); !use.Unknown {
			d.driver, d.unowned = figure{use.Bytes, true}, figure{use.Bytes, true}
			recordChange(&d.driverTimeline, b.now, use.Bytes, processSpans)
		}
	}
	for _, use := range uses {
		if d := b.devices[b.knownDevice(use.Device)]; use.Process != 0 {
			d.unowned.bytes -= min(d.unowned.bytes, use.Bytes)
			d.unowned.known = d.unowned.known && !use.Unknown
		}
	}
}

func (v *driverView) names(device events.DeviceID) bool { return v.current && v.uses.names(device) }

func (v *driverView) on(device events.DeviceID) figure {
	total := v.uses.on(device)
	total.known = total.known && v.current
	return total
}

// dying is how long before its exit a process may begin to close its devices.
const dying = 3 * time.Second

// freeze keeps the driver's last figure from before the process was dying.
func (v *driverView) freeze(now time.Duration) {
	if v.beforeFall != nil && now-v.fellAt <= dying {
		v.uses = v.beforeFall
	}
	v.beforeFall = nil
	v.current = v.current || len(v.uses) > 0 && now-v.namedAt <= dying
}
