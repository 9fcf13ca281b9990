// Package report writes what the ledger knows, for people and for programs.
package report

import (
	"time"

	"github.com/gpumemtop/gpumemtop/internal/views/gate"
)

// Schema is the version of Document. New fields do not change it.
const Schema = 1

// Document is the JSON report. What is not known is null, and an empty list is [].
type Document struct {
	Schema          int           `json:"schema"`
	Started         time.Time     `json:"started"`
	DurationSeconds float64       `json:"duration_seconds"`
	Host            *string       `json:"host"`
	TracerVersion   string        `json:"tracer_version"`
	Source          *string       `json:"source"`
	CutShort        bool          `json:"cut_short"`
	Span            *Span         `json:"span"`
	AtPeak          bool          `json:"at_peak"`
	Complete        bool          `json:"complete"`
	Certainty       Certainty     `json:"certainty"`
	Gaps            []Gap         `json:"gaps"`
	Verdict         *gate.Verdict `json:"verdict"` // nil without --fail-on
	SinceBase       *SinceBase    `json:"since_base"`
	Findings        []Finding     `json:"findings"`
	Calls           uint64        `json:"calls"`
	LostEvents      uint64        `json:"lost_events"`
	Stacks          bool          `json:"stacks"`
	Libraries       []string      `json:"libraries"`
	Memory          Usage         `json:"memory"`
	Peak            *Breakdown    `json:"peak"`
	Devices         []Device      `json:"devices"`
	Processes       []Process     `json:"processes"`
	// ForgottenProcesses exited so long ago that only the totals remember them.
	ForgottenProcesses uint64 `json:"forgotten_processes"`
}

// SinceBase is how a run differs from that of `run --base`.
type SinceBase struct {
	Base  Run          `json:"base"`
	Lines []LineChange `json:"lines"`
}

// Span is the part of a recording that a report covers, counted from its start.
type Span struct {
	FromSeconds float64 `json:"from_seconds"`
	ToSeconds   float64 `json:"to_seconds"`
}

// Certainty says how far figures can be trusted.
type Certainty string

// The certainties.
const (
	Exact       Certainty = "exact"
	LowerBound  Certainty = "lower_bound"
	Approximate Certainty = "approximate"
)

// Usage is the account of some set of objects.
type Usage struct {
	OutstandingBytes uint64     `json:"outstanding_bytes"`
	PeakBytes        uint64     `json:"peak_bytes"`
	PeakAt           *time.Time `json:"peak_at"` // nil while nothing was ever held
	AllocatedBytes   uint64     `json:"allocated_bytes"`
	FreedBytes       uint64     `json:"freed_bytes"`
	Allocations      uint64     `json:"allocations"`
	Frees            uint64     `json:"frees"`
}

// Device is one device.
type Device struct {
	ID                   string    `json:"id"`
	Name                 *string   `json:"name"`
	TotalBytes           *uint64   `json:"total_bytes"`
	DriverBytes          *uint64   `json:"driver_bytes"`
	UnownedBytes         *uint64   `json:"unowned_bytes"`
	Memory               Usage     `json:"memory"`
	GrowthBytesPerMinute int64     `json:"growth_bytes_per_minute"`
	FullInSeconds        *float64  `json:"full_in_seconds"`
	Complete             bool      `json:"complete"`
	Certainty            Certainty `json:"certainty"`
	UtilisationPercent   *uint8    `json:"utilisation_percent"`
	TemperatureCelsius   *int32    `json:"temperature_celsius"`
	PowerWatts           *float64  `json:"power_watts"`
}

// Process is one image of one process.
type Process struct {
	ID        string     `json:"id"`
	PID       int        `json:"pid"`
	NSPID     *int       `json:"ns_pid"`
	PPID      *int       `json:"ppid"`
	Started   *time.Time `json:"started"`
	Name      string     `json:"name"`
	Command   []string   `json:"command"`
	User      *string    `json:"user"`
	UID       *uint32    `json:"uid"`
	Job       *string    `json:"job"`
	Container *Container `json:"container"`
	Launched  bool       `json:"launched"`
	Exited    bool       `json:"exited"`
	ExitedAt  *time.Time `json:"exited_at"`
	Complete  bool       `json:"complete"`
	Certainty Certainty  `json:"certainty"`
	Gaps      []Gap      `json:"gaps"`
	Calls     uint64     `json:"calls"`

	LastActiveAt       *time.Time `json:"last_active_at"`
	IdleSeconds        *float64   `json:"idle_seconds"`
	UtilisationPercent *uint8     `json:"utilisation_percent"`

	Memory               *Usage           `json:"memory"`
	ByAPI                map[string]Usage `json:"by_api"`
	ByKind               map[string]Usage `json:"by_kind"`
	ByDevice             map[string]Usage `json:"by_device"`
	Heap                 *Usage           `json:"heap"`
	GrowthBytesPerMinute *int64           `json:"growth_bytes_per_minute"`
	Pools                []Pool           `json:"pools"`
	Peak                 *Breakdown       `json:"peak"`
	// PeakBoundBytes is the peak with all that queued commands may have kept after its release.
	PeakBoundBytes *uint64 `json:"peak_bound_bytes"`

	DriverBytes    *uint64           `json:"driver_bytes"`
	DriverByDevice map[string]uint64 `json:"driver_by_device"`
	// UntracedBytes is DriverBytes less the memory outstanding.
	UntracedBytes                *int64 `json:"untraced_bytes"`
	UntracedGrowthBytesPerMinute *int64 `json:"untraced_growth_bytes_per_minute"`

	Handles      map[string]HandleCount `json:"handles"`
	Failures     []Failure              `json:"failures"`
	Survivors    []Survivor             `json:"survivors"`
	WithoutStack *WithoutStack          `json:"without_stack"`
	Sites        []Site                 `json:"sites"`
	Findings     []Finding              `json:"findings"`
}

// Pool is one pool of a process on one device.
type Pool struct {
	Name          string  `json:"name"`
	Device        *string `json:"device"`
	ReservedBytes uint64  `json:"reserved_bytes"`
	// ReservedComplete is false where ReservedBytes is an estimate.
	ReservedComplete bool   `json:"reserved_complete"`
	InUse            *Usage `json:"in_use"` // nil where we cannot see in
	// UnseenBytes is the part of InUse that is older than the trace, and so has no site.
	UnseenBytes uint64 `json:"unseen_bytes"`
}

// Container says where a process runs.
type Container struct {
	ID        *string `json:"id"`
	Name      *string `json:"name"`
	Pod       *string `json:"pod"`
	Namespace *string `json:"namespace"`
}

// Gap is a reason why figures are not exact.
type Gap struct {
	Kind   string  `json:"kind"`
	Count  uint64  `json:"count"`
	Detail string  `json:"detail"`
	Remedy *string `json:"remedy"`
}

// HandleCount counts the objects of one type.
type HandleCount struct {
	Created uint64 `json:"created"`
	Live    uint64 `json:"live"`
}

// Failure sums up the failed calls of one site that had one error and size.
type Failure struct {
	Call            string    `json:"call"`
	Error           *string   `json:"error"`
	SizeBytes       uint64    `json:"size_bytes"`
	Count           uint64    `json:"count"`
	OutOfMemory     bool      `json:"out_of_memory"`
	TooLarge        bool      `json:"too_large"`
	OutOfHostMemory bool      `json:"out_of_host_memory"`
	CauseUnknown    bool      `json:"cause_unknown"`
	LimitBytes      *uint64   `json:"limit_bytes"`
	Pool            *string   `json:"pool"`
	Recovered       bool      `json:"recovered"`
	FirstAt         time.Time `json:"first_at"`
	LastAt          time.Time `json:"last_at"`
	Device          *string   `json:"device"`
	Holders         []Holder  `json:"holders"`
	Origin          *Frame    `json:"origin"`
	CallStack
}

// Holder is what a process held on a device when a call first failed.
type Holder struct {
	Process     string  `json:"process"`
	PID         int     `json:"pid"`
	Name        string  `json:"name"`
	TracedBytes *uint64 `json:"traced_bytes"`
	DriverBytes *uint64 `json:"driver_bytes"`
}

// Survivor is a child that keeps a device open after its parent has exited.
type Survivor struct {
	PID  int    `json:"pid"`
	Name string `json:"name"`
}

// WithoutStack counts the allocations whose site is not known.
type WithoutStack struct {
	Allocations uint64 `json:"allocations"`
	Bytes       uint64 `json:"bytes"`
}

// Site sums up the objects that one call made from one stack.
type Site struct {
	ID          uint32   `json:"id"`
	Type        string   `json:"type"`
	Call        string   `json:"call"`
	API         string   `json:"api"`
	Kind        string   `json:"kind"`
	Layered     bool     `json:"layered"`
	Tier        string   `json:"tier"`
	Pool        *string  `json:"pool"`
	Reserves    *string  `json:"reserves"`
	Device      *string  `json:"device"`
	Usage       Usage    `json:"usage"`
	AtPeakBytes uint64   `json:"at_peak_bytes"`
	Purpose     *string  `json:"purpose"`
	Created     uint64   `json:"created"`
	Live        uint64   `json:"live"`
	Released    uint64   `json:"released"`
	Origin      *Frame   `json:"origin"`
	Library     *string  `json:"library"`
	Line        *string  `json:"line"` // the label of its Line
	Suppressed  bool     `json:"suppressed"`
	HeldBy      []HeldBy `json:"held_by"`
	CallStack
}

// HeldBy is one reason why some of a site's objects are alive.
type HeldBy struct {
	Call   string  `json:"call"`
	Count  uint64  `json:"count"`
	Child  *string `json:"child"`
	Origin *Frame  `json:"origin"`
	CallStack
}

// CallStack is where a call came from.
type CallStack struct {
	Truncated bool    `json:"truncated"`
	StackNote *string `json:"stack_note"`
	Stack     []Frame `json:"stack"` // innermost first
}

// Frame is one function of a stack.
type Frame struct {
	Function *string `json:"function"`
	File     *string `json:"file"`
	Line     *int    `json:"line"`
	Module   *string `json:"module"`
	BuildID  *string `json:"build_id"`
	Offset   *uint64 `json:"offset"`
	Python   bool    `json:"python"`
	Text     *string `json:"text"`
	User     bool    `json:"user"`
}

// Finding is a conclusion in plain words.
type Finding struct {
	Kind    string     `json:"kind"`
	Summary string     `json:"summary"`
	Process *string    `json:"process"`
	Site    *uint32    `json:"site"`
	Bytes   uint64     `json:"bytes"` // how much it explains
	Line    *Frame     `json:"line"`
	Advice  *string    `json:"advice"`
	Held    *Breakdown `json:"held"`
}

// Breakdown says who held what at one moment. Its lines add up to Bytes.
type Breakdown struct {
	Bytes uint64 `json:"bytes"`
	Lines []Line `json:"lines"`
}

// Line is the sites that a person would call one, across stacks and processes.
type Line struct {
	Label     string  `json:"label"`
	Frame     *Frame  `json:"frame"` // nil for bytes that no line holds
	Bytes     uint64  `json:"bytes"`
	Objects   uint64  `json:"objects"`
	Processes int     `json:"processes"`
	Purpose   *string `json:"purpose"`
	Note      *string `json:"note"`
	Test      *string `json:"test"`
}
