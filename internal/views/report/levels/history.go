package levels

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/monitor"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

// Bounds on a history's memory. Beyond the first, it is thinned.
const (
	maxPoints  = 1 << 19
	maxSeries  = 1 << 14
	maxMoments = 1 << 17
	maxChanges = 1 << 21
)

// Key names a series: of a process, of a device, or with neither, of the whole.
type Key struct {
	Process  events.ProcessID
	OfDevice bool
	Device   events.DeviceID
	Inside   bool // what is in use in a process's pools
	Driver   bool // the driver's figure, not ours
}

// History keeps every change of level in a stream.
// It is safe for concurrent use.
type History struct {
	mutex  sync.Mutex
	books  *monitor.Monitor
	series map[Key]*Series
	points int
	span   time.Duration
	begun  bool
	begin  time.Duration
	sample map[Key]uint64

	moments Moments
	// thinAt is above maxChanges where the sites alone are more than that.
	thinAt int
}

// NewHistory takes empty books, which only its own Apply may feed.
func NewHistory(books *monitor.Monitor) *History {
	h := &History{books: books, series: map[Key]*Series{}}
	h.books.Watch(func(change snapshot.Change) {
		h.add(Key{}, change.Time, change.TotalBytes)
		h.add(Key{Process: change.Process}, change.Time, change.ProcessBytes)
		h.add(Key{OfDevice: true, Device: change.Device}, change.Time, change.DeviceBytes)
		h.moments.add(change)
		h.add(Key{Process: change.Process, Inside: true}, change.Time, h.moments.insideOf[change.Process])
	})
	return h
}

// Apply is a stream.Sink.
func (h *History) Apply(batch []events.Event) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if !h.begun && len(batch) > 0 {
		h.begun, h.begin = true, batch[0].Time
		if _, restores := batch[0].Detail.(*events.Checkpoint); restores {
			h.restore(batch[:1])
			batch = batch[1:]
		}
	}
	h.books.Apply(batch)
	for i := range batch {
		if sample, ok := batch[i].Detail.(*events.DriverSample); ok {
			h.addDriverSample(batch[i].Time, sample.Uses)
		}
		if failure, ok := batch[i].Detail.(*events.Failure); ok && failure.OutOfMemory {
			h.moments.keepAt(batch[i].Time)
		}
	}
	if len(h.moments.List) > maxMoments || len(h.moments.Changes) > max(maxChanges, h.thinAt) {
		h.moments.Thin(maxMoments/2, maxChanges/2)
		h.thinAt = 2 * len(h.moments.Changes)
	}
}

// restore takes the state of a checkpoint for the first moment.
func (h *History) restore(checkpoint []events.Event) {
	h.books.Apply(checkpoint)
	s := h.books.Snapshot(snapshot.Query{AllSites: true, LiveOnly: true})
	for i := range s.Processes {
		p := &s.Processes[i]
		for j := range p.Sites {
			if site := &p.Sites[j]; site.Tier == snapshot.TierCounted || site.Tier == snapshot.TierInside {
				h.moments.set(snapshot.SiteRef{Process: p.ID, Site: site.ID}, site.Tier, site.Usage.Outstanding)
			}
		}
	}
	h.moments.close(h.begin, s.Memory.Outstanding)
}

// Moments returns a copy, thinned to two limits. A nil history has none.
func (h *History) Moments(moments, changes int) *Moments {
	if h == nil {
		return &Moments{}
	}
	h.mutex.Lock()
	defer h.mutex.Unlock()
	m := &Moments{Sites: slices.Clone(h.moments.Sites), List: slices.Clone(h.moments.List), Changes: slices.Clone(h.moments.Changes)}
	m.Thin(moments, changes)
	return m
}

func (h *History) addDriverSample(at time.Duration, uses []events.DriverUse) {
	sample := map[Key]uint64{}
	for key, bytes := range h.sample {
		if key.Process != 0 && bytes > 0 {
			sample[key] = 0 // unless it is named again
		}
	}
	for _, use := range uses {
		if use.Process == 0 && !use.Unknown {
			sample[Key{OfDevice: true, Device: use.Device, Driver: true}] += use.Bytes
		} else if !use.Unknown {
			sample[Key{Process: use.Process, Driver: true}] += use.Bytes
		}
	}
	for key, bytes := range sample {
		h.add(key, at, bytes)
	}
	h.sample = sample
}

func (h *History) add(key Key, at time.Duration, bytes uint64) {
	series := h.series[key]
	if series == nil {
		if len(h.series) == maxSeries || key.Inside && bytes == 0 {
			return
		}
		series = new(Series)
		h.series[key] = series
	}
	h.points -= len(*series)
	*series = series.with(Point{at, bytes})
	if h.points += len(*series); h.points > maxPoints {
		h.thin()
	}
}

func (h *History) thin() {
	all := slices.Collect(maps.Values(h.series))
	h.span, h.points = Thin(all, maxPoints/2, h.span), 0
	for _, series := range all {
		*series = slices.Clone(*series)
		h.points += len(*series)
	}
}

// Series returns a copy of one series, completed from the ledger's own timeline of
// the same figure, which ends at now. A nil history has only that to give.
func (h *History) Series(key Key, timeline snapshot.Timeline, now time.Duration) Series {
	if h != nil {
		h.mutex.Lock()
		defer h.mutex.Unlock()
		if series := h.series[key]; series != nil {
			return series.After(timeline, h.begin)
		}
	}
	return Series{}.After(timeline, now+1)
}
