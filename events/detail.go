package events

import "time"

// Detail is the part of an Event that does not fit its fixed fields. It is a
// pointer to one of this package's types, and is not changed once it is sent.
type Detail interface{ detail() }

// Start opens every trace.
type Start struct {
	Time    time.Time
	Host    string
	Version string // of the gpumemtop that traced
	Stacks  bool   // call stacks are taken
	Heap    bool   // the command's heap is traced
}

// Call explains a CallID.
type Call struct {
	ID   CallID
	Name string
	API  string // "opencl", "hsa", "cuda" or "heap"
}

// Type explains a TypeID.
type Type struct {
	ID   TypeID
	Name string // the C type, such as "cl_mem"
	API  string
	Role Role
	Deep bool // watched only after a Deep
}

// Role is what a type of object means to someone who looks for a leak.
type Role uint8

// The roles.
const (
	RoleStorage Role = iota // memory, or a view or mapping of it
	RoleHandle              // has no size, but pins memory in the driver
	RoleContext             // a handle that stands for a process's use of a device
)

// Deep says that hot calls are traced from now on, in the event's process or,
// for process 0, in all.
type Deep struct{}

// Process describes the event's process. A later one replaces it.
type Process struct {
	PID       int // in the host's PID namespace
	NSPID     int // in its own
	PPID      int
	Started   time.Time
	Name      string
	Command   []string
	User      string
	Container *Container
	// Launched marks the command that gpumemtop started, unlike its descendants.
	Launched bool
	// Bystander marks a process that is not watched, but shares a device with one that is.
	Bystander bool
}

// Container says where a process runs. Fields that are not known are empty.
type Container struct {
	ID        string
	Name      string
	Pod       string
	Namespace string
}

// Stack explains a StackID.
type Stack struct {
	ID        StackID
	Frames    []Frame // innermost first
	Truncated bool    // outer frames are missing
	Note      string  // why frames are missing, if some are
}

// Frame is one function of a Stack. Fields that are not known are zero.
type Frame struct {
	Function string
	File     string
	Line     int
	Module   string // path of the executable or library
	BuildID  string
	Offset   uint64 // of the return address in Module
	Python   bool
}

// Device explains a DeviceID. A later one with the same ID replaces it.
type Device struct {
	ID DeviceID
	// Key is the same in every process and API: "pci:0000:17:00.0", "uuid:…" for a
	// partition, or else "name:…".
	Key        string
	Name       string
	TotalBytes uint64 // 0 if not known
}

// DriverSample is all that the drivers say at one moment. It replaces the last.
type DriverSample struct{ Uses []DriverUse }

// DriverUse is what one process holds on one device or, for process 0, all that
// is in use on the device.
type DriverUse struct {
	Process ProcessID
	Device  DeviceID
	Bytes   uint64
	Unknown bool // the driver names the process but gives no figure
}

// Survivors lists the children that keep a device open after the event's process
// has exited. A later one replaces it.
type Survivors struct{ Children []Survivor }

// Survivor is one of Survivors.
type Survivor struct {
	PID  int
	Name string
}

// Gap says that the figures of the event's process are not exact or, for process
// 0, that no process's are. Counts of one kind add up.
type Gap struct {
	Kind   GapKind
	Count  uint64
	Detail string
}

// GapKind is the reason for a Gap.
type GapKind string

// The kinds of gap.
const (
	GapLateAttach      GapKind = "late_attach"
	GapLostEvents      GapKind = "lost_events"
	GapTableFull       GapKind = "table_full"
	GapUnknownSize     GapKind = "unknown_size"
	GapUnknownLayering GapKind = "unknown_layering"
	GapUnhookedAPI     GapKind = "unhooked_api"
	GapGraphMemory     GapKind = "graph_memory"  // a CUDA graph allocates when it is launched
	GapUnknownOwner    GapKind = "unknown_owner" // a context's end may have freed more, or less
)

// Failure goes with OpFail.
type Failure struct {
	Error       string // the runtime's name for it; empty if the caller did not ask
	OutOfMemory bool
}

// Image goes with the OpCreate of an OpenCL image, so that it can be made again.
type Image struct {
	Type, ChannelOrder, ChannelType, MipLevels uint32
	Width, Height, Depth, ArraySize            uint64
}

// Libraries lists the runtime libraries being probed. It replaces the last.
type Libraries struct{ Paths []string }

// Checkpoint is a ledger's whole state, so that a stream can start with it.
type Checkpoint struct{ State []byte }

func (*Start) detail()        {}
func (*Call) detail()         {}
func (*Type) detail()         {}
func (*Deep) detail()         {}
func (*Process) detail()      {}
func (*Stack) detail()        {}
func (*Device) detail()       {}
func (*DriverSample) detail() {}
func (*Survivors) detail()    {}
func (*Gap) detail()          {}
func (*Failure) detail()      {}
func (*Image) detail()        {}
func (*Libraries) detail()    {}
func (*Checkpoint) detail()   {}
