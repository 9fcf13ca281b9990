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
	Source  string // "probes", "agent", or "drivers" where no call can be seen
}

// Call explains a CallID.
type Call struct {
	ID   CallID
	Name string
	API  string // such as "opencl", "cuda" or "heap"
	// Submits marks a call that gives the device work, and is seen after a Deep. Mark
	// all of an API's or none: silence of that API is then taken for idleness.
	Submits bool
}

// Type explains a TypeID.
type Type struct {
	ID   TypeID
	Name string // the C type, such as "cl_mem"
	API  string
	Role Role
	Deep bool // watched only after a Deep
	// Pool names the pool, such as "pytorch", that objects of this type lie inside. They
	// add to no total but that pool's, and their handles are their addresses.
	Pool string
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
	UID       *uint32 // nil if not known
	Job       string  // the Slurm job or systemd unit, or empty
	Ancestors []int   // their PIDs in the host's namespace, the parent first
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
	Purpose   string  // what memory from here is for, such as "gradients", if the frames show it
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
	Text     string // the source line, as it read at the time of the trace
	User     bool   // the tracer took this for the user's own code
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
	// These are nil where the driver does not tell.
	Utilisation *uint8  // the percentage of time that the device worked
	Celsius     *int32  // of process 0 only
	Milliwatts  *uint32 // of process 0 only
}

// Totals are the memory of living processes whose calls a stream leaves out. They replace
// the last, and mean nothing for a process whose calls the stream has.
type Totals struct{ Uses []DriverUse }

// Survivors lists the children that keep a device open after the event's process
// has exited. A later one replaces it.
type Survivors struct{ Children []Survivor }

// Survivor is one of Survivors.
type Survivor struct {
	PID  int
	Name string
}

// Failure goes with OpFail.
type Failure struct {
	Error string // the runtime's name for it; empty if the caller did not ask
	// At most one of these four is set.
	OutOfMemory bool // device memory is known to have run out
	TooLarge    bool // the size is negative, or above Limit
	Host        bool // host memory, pinned or not, ran out
	Unsure      bool // a lack of device memory is one of several possible causes

	Limit uint64 // the most that one object may have, or 0 if not known
	Pool  string // the pool that refused, as in Type.Pool; empty if the runtime did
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
func (*Totals) detail()       {}
func (*Survivors) detail()    {}
func (*Gap) detail()          {}
func (*Failure) detail()      {}
func (*Image) detail()        {}
func (*Libraries) detail()    {}
func (*Checkpoint) detail()   {}
