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
	maxPoints = 1 << 19
	maxSeries = 1 << 14
)

// Key names a series: of a process, of a device, or with neither, of the whole.
type Key struct {
	Process  events.ProcessID
	OfDevice bool
	Device   events.DeviceID
	Driver   bool // the driver's figure, not ours
}

// History keeps every change of level in a stream, in books of its own.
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
}

// NewHistory returns an empty history.
func NewHistory() *History {
	h := &History{books: monitor.New(), series: map[Key]*Series{}}
	h.books.Watch(func(change snapshot.Change) {
		h.add(Key{}, change.Time, change.TotalBytes)
		h.add(Key{Process: change.Process}, change.Time, change.ProcessBytes)
		h.add(Key{OfDevice: true, Device: change.Device}, change.Time, change.DeviceBytes)
	})
	return h
}

// Apply is a stream.Sink.
func (h *History) Apply(batch []events.Event) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if !h.begun && len(batch) > 0 {
		h.begun, h.begin = true, batch[0].Time
	}
	h.books.Apply(batch)
	for i := range batch {
		if sample, ok := batch[i].Detail.(*events.DriverSample); ok {
			h.addDriverSample(batch[i].Time, sample.Uses)
		}
	}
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
		if len(h.series) == maxSeries {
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
