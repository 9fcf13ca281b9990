// Package metrics shows snapshots to Prometheus.
package metrics

import (
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/procfs"

	"github.com/gpumemtop/gpumemtop/internal/cli/safetext"
	"github.com/gpumemtop/gpumemtop/internal/cli/version"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

const (
	maxScrapes    = 8
	maxLabelRunes = 253
	// A snapshot holds up the ledger, and any local user can ask for one. So each is
	// used again for this many times as long as it took.
	reuseFactor = 20
)

// Status is what the server knows beside the books.
type Status struct {
	OutOfMemory, TooLarge, OtherFailures uint64
	Dumps, FailedDumps                   uint64
	HistoryBytes                         uint64
	Viewers                              int
	DroppedViewers                       uint64
}

// Handler answers scrapes.
func Handler(books snapshot.Source, status func() Status) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(&collector{books: books, status: status})
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{
		MaxRequestsInFlight: maxScrapes,
		// Two names that are cut to one label must not cost the whole scrape.
		ErrorHandling: promhttp.ContinueOnError,
	})
}

type collector struct {
	books  snapshot.Source
	status func() Status

	mu         sync.Mutex
	latest     *snapshot.Snapshot
	reuseUntil time.Time
}

func (c *collector) Describe(out chan<- *prometheus.Desc) {
	for _, family := range Families {
		out <- family.description
	}
}

func (c *collector) Collect(out chan<- prometheus.Metric) {
	var all series
	state := c.snapshot()
	for i := range state.Devices {
		all.addDevice(&state.Devices[i])
	}
	all.addProcesses(state)
	all.addServer(state, c.status())
	all.addOwnCost()
	for _, metric := range all {
		out <- metric
	}
}

func (c *collector) snapshot() *snapshot.Snapshot {
	c.mu.Lock()
	defer c.mu.Unlock()
	if began := time.Now(); !began.Before(c.reuseUntil) {
		c.latest = c.books.Snapshot(snapshot.Query{LiveOnly: true})
		c.reuseUntil = time.Now().Add(min(reuseFactor*time.Since(began), time.Second))
	}
	return c.latest
}

// series is a scrape under construction. Labels from outside go through label first.
type series []prometheus.Metric

func (s *series) addFloat(family *Family, value float64, labels ...string) {
	*s = append(*s, prometheus.MustNewConstMetric(family.description, family.kind, value, labels...))
}

func (s *series) add(family *Family, value uint64, labels ...string) {
	s.addFloat(family, float64(value), labels...)
}

func (s *series) addIfKnown(family *Family, value *uint64, labels ...string) {
	if value != nil {
		s.add(family, *value, labels...)
	}
}

// addScaled adds a reading, if it is known, in the base unit that Prometheus asks for.
func addScaled[T uint8 | int32 | uint32 | time.Duration](s *series, family *Family, reading *T, perUnit float64, labels ...string) {
	if reading != nil {
		s.addFloat(family, float64(*reading)/perUnit, labels...)
	}
}

func (s *series) addUsage(families account, usage snapshot.Usage, recentPeak uint64, labels ...string) {
	s.add(families.outstanding, usage.Outstanding, labels...)
	s.add(families.peak, usage.Peak, labels...)
	s.add(families.recentPeak, recentPeak, labels...)
	s.add(families.allocated, usage.Allocated, labels...)
	s.add(families.freed, usage.Freed, labels...)
}

// label makes text short, visible and valid UTF-8.
func label(text string) string {
	runes := []rune(safetext.Line(text))
	return string(runes[:min(len(runes), maxLabelRunes)])
}

func (s *series) addDevice(device *snapshot.Device) {
	key := label(device.Key)
	s.add(deviceInfo, 1, key, label(device.Name))
	s.addUsage(deviceAccount, device.Memory, device.MinutePeak, key)
	s.addIfKnown(deviceAccount.driver, device.DriverBytes, key)
	s.addIfKnown(deviceUnowned, device.Unowned, key)
	addScaled(s, deviceUtilisation, device.Utilisation, 100, key)
	addScaled(s, deviceTemperature, device.Celsius, 1, key)
	addScaled(s, devicePower, device.Milliwatts, 1000, key)
	if device.TotalBytes > 0 {
		s.add(deviceCapacity, device.TotalBytes, key)
	}
}

func (s *series) addServer(state *snapshot.Snapshot, status Status) {
	s.add(buildInfo, 1, version.Number)
	s.add(calls, state.Calls)
	s.add(lostEvents, state.LostEvents)
	s.add(failures, status.OutOfMemory, "out_of_memory")
	s.add(failures, status.TooLarge, "too_large")
	s.add(failures, status.OtherFailures, "other")
	s.add(dumps, status.Dumps, "saved")
	s.add(dumps, status.FailedDumps, "failed")
	s.add(historyBytes, status.HistoryBytes)
	s.add(viewers, uint64(status.Viewers))
	s.add(droppedViewers, status.DroppedViewers)
}

func (s *series) addOwnCost() {
	self, err := procfs.Self()
	if err != nil {
		return
	}
	if stat, err := self.Stat(); err == nil {
		s.addFloat(ownCPU, stat.CPUTime())
		s.add(ownMemory, uint64(stat.ResidentMemory()))
	}
	if count, err := self.FileDescriptorsLen(); err == nil {
		s.add(ownDescriptors, uint64(count))
	}
}
