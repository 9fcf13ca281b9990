package metrics

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"
)

// Family is the series of one name.
type Family struct {
	Name   string
	Labels []string

	kind        prometheus.ValueType
	description *prometheus.Desc
}

// Families lists every metric.
var Families []*Family

func define(kind prometheus.ValueType, name, help string, labels []string) *Family {
	name = "gpumemtop_" + name
	family := &Family{Name: name, Labels: labels, kind: kind, description: prometheus.NewDesc(name, help, labels, nil)}
	Families = append(Families, family)
	return family
}

func gauge(name, help string, labels ...string) *Family {
	return define(prometheus.GaugeValue, name, help, labels)
}

func counter(name, help string, labels ...string) *Family {
	return define(prometheus.CounterValue, name, help, labels)
}

// account is the figures that processes and devices have in common.
type account struct{ outstanding, peak, recentPeak, allocated, freed, driver *Family }

func defineAccount(subject string, labels ...string) account {
	return account{
		outstanding: gauge(subject+"_outstanding_bytes", "Traced memory that is allocated and not yet freed.", labels...),
		peak:        gauge(subject+"_peak_bytes", "The most traced memory at any event.", labels...),
		recentPeak:  gauge(subject+"_recent_peak_bytes", "The most traced memory at any event of the last minute.", labels...),
		allocated:   counter(subject+"_allocated_bytes_total", "Traced memory ever allocated.", labels...),
		freed:       counter(subject+"_freed_bytes_total", "Traced memory ever freed.", labels...),
		driver:      gauge(subject+"_driver_bytes", "The driver's own figure; absent where it gives none.", labels...),
	}
}

// Prometheus sets a label "job" itself, so a process's is "process_job".
var processLabels = []string{"pid", "process", "user", "container", "pod", "namespace", "process_job"}

func withLabel(labels []string, more ...string) []string { return slices.Concat(labels, more) }

var (
	processAccount  = defineAccount("process", processLabels...)
	processObjects  = gauge("process_objects", "Live objects of every traced type.", processLabels...)
	processFailures = counter("process_failures_total", "Traced calls that failed.", processLabels...)
	processComplete = gauge("process_complete", "1 if the traced figures are exact, 0 if they have gaps or are unknown.",
		processLabels...)
	processByAPI = gauge("process_api_outstanding_bytes", "Outstanding memory by API. One API may sit on another, so do not add them.",
		withLabel(processLabels, "api")...)
	processByDevice = gauge("process_device_outstanding_bytes", "Outstanding memory by device.", withLabel(processLabels, "device")...)
	driverByDevice  = gauge("process_device_driver_bytes", "The driver's own figure by device.", withLabel(processLabels, "device")...)

	poolLabels   = withLabel(processLabels, "pool", "device")
	poolReserved = gauge("process_pool_reserved_bytes", "What a pool has taken from the runtime.", poolLabels...)
	poolInUse    = gauge("process_pool_in_use_bytes", "What the program holds inside a pool; absent where that is not watched.",
		poolLabels...)
	poolPeak = gauge("process_pool_in_use_peak_bytes", "The most that the program has held inside a pool.", poolLabels...)

	processStart      = gauge("process_start_time_seconds", "When the process started, in seconds since 1970.", processLabels...)
	processLastActive = gauge("process_last_active_time_seconds", "When it last worked, in seconds since 1970.", processLabels...)
	processIdle       = gauge("process_idle_seconds", "How long it is known to have done nothing; absent without evidence.",
		processLabels...)
	processUtilisation = gauge("process_utilisation_ratio", "The share of time that its busiest device worked for it.", processLabels...)

	userProcesses   = gauge("user_processes", "A user's living processes that use a GPU.", "user")
	userOutstanding = gauge("user_outstanding_bytes", "The traced memory of a user's living processes.", "user")
	userDriver      = gauge("user_driver_bytes", "The driver's figures for a user's living processes.", "user")

	deviceAccount     = defineAccount("device", "device")
	deviceInfo        = gauge("device_info", "1, with the device's name.", "device", "name")
	deviceCapacity    = gauge("device_capacity_bytes", "The device's memory; absent if it is not known.", "device")
	deviceUnowned     = gauge("device_unowned_bytes", "What the driver counts on the device beyond its processes.", "device")
	deviceUtilisation = gauge("device_utilisation_ratio", "The share of time that the device worked.", "device")
	deviceTemperature = gauge("device_temperature_celsius", "The device's temperature.", "device")
	devicePower       = gauge("device_power_watts", "The power that the device draws.", "device")

	failures         = counter("failures_total", "Traced calls that failed, in processes living or not.", "reason")
	calls            = counter("calls_total", "Traced calls.")
	lostEvents       = counter("lost_events_total", "Events that the tracer lost.")
	omittedProcesses = gauge("omitted_processes", "Living processes that the limit on series leaves out.")
	dumps            = counter("dumps_total", "Dumps of the history after a failed allocation.", "result")
	historyBytes     = gauge("history_bytes", "Size of the rolling recording.")
	viewers          = gauge("viewers", "Viewers connected to the socket.")
	droppedViewers   = counter("dropped_viewers_total", "Viewers dropped for falling behind.")
	ownCPU           = counter("cpu_seconds_total",
		"Processor time of gpumemtop itself, without what the probes cost the traced programs.")
	ownMemory      = gauge("resident_memory_bytes", "Resident memory of gpumemtop itself.")
	ownDescriptors = gauge("open_fds", "Open descriptors of gpumemtop itself.")
	buildInfo      = gauge("build_info", "1, with the release.", "version")
)
