// Package source is the contract between the loader and the tracer.
package source

import (
	"github.com/cilium/ebpf"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/apis"
)

// Config says what the loader probes.
type Config struct {
	Table *apis.Table
	// Private is the API, if any, that is probed only in the launched process.
	Private *apis.API
	// PIDs, as in our /proc, are watched with their future descendants. With none,
	// all processes are. Our own PID stands for our future children alone.
	PIDs []int
	// Launched says that PIDs is one process of ours, and Held that it and its
	// descendants are under our ptrace.
	Launched, Held bool
	Stacks, Deep   bool
	// Diagnose goes on where machine-wide tracing is refused, and then attaches nothing.
	Diagnose  bool
	RingBytes uint32
	// Connect is called once the probes' maps exist, before anything is attached.
	Connect func(maps map[string]*ebpf.Map) (Handler, error)
}

// Session is a running loader. Its methods may be called from any goroutine.
type Session interface {
	// Post runs a function among the Handler's ordered calls, after what has been
	// read so far.
	Post(func())
	// Sync returns once the Handler has been given all that happened before.
	Sync()
	// Settle returns once every library mapped so far has its probes.
	Settle()
	// TookHold reports whether a signal was sent to the thread only to hold it.
	TookHold(tid, signal int) bool
	// Ending says that a held process is about to exit, with its memory still there.
	Ending(pid int)
	// NeedsPtrace reports whether a held process must be let go, since it will use
	// ptrace itself. It is meant for after Settle.
	NeedsPtrace(pid int) bool
	// Enlist gives serials to processes that the probes may never have seen, so that
	// their ends are reported. It posts then with those that are alive.
	Enlist(pids []int, then func(byPID map[int]Process))
	// StopHolding says that some processes are no longer held.
	StopHolding()
	// Deepen adds the hot functions for one process.
	Deepen(pid int) error
	// Survey describes the kernel and every runtime library in use, for a diagnosis.
	Survey() Survey
	// Done is closed when no watched process is left.
	Done() <-chan struct{}
	// Close detaches. No call of the Handler follows.
	Close()
}

// Survey is what a Session knows of the machine.
type Survey struct {
	MultiLinks bool // the kernel has uprobe_multi
	Hazard     bool // return probes kill confined processes
	Libraries  []Library
}

// Library is a runtime, or a file named like one.
type Library struct {
	Path     string
	Hooks    int
	Unhooked []string
	Problem  string // why it is not probed
	PIDs     []int  // that have it mapped
}

// Process is one image of one process.
type Process struct {
	Serial  uint32
	HostPID int
	PID     int // in our /proc; 0 if it is not visible there
	// Bystander is set by Enlist for a process that is not watched.
	Bystander bool
}

// Identity is what the kernel said of a process.
type Identity struct {
	Process
	InnerPID, ParentPID int
	UID                 uint32
	SinceBoot           uint64 // when it started, in nanoseconds
	Name                string
	Command             []string
	CommandCut          bool
	Cgroups             []string
}

// Call is one report of a call. Nothing in it outlives the Handler's method.
type Call struct {
	apis.Call
	Time   uint64 // CLOCK_MONOTONIC
	Serial uint32
	Stack  uint32 // token for the resolver
	Row    int
}

// Handler receives what the loader learns.
type Handler interface {
	Ordered
	// Drained is called each time the ring has been read, and must not block. It reports
	// whether it wants the next call soon.
	Drained() (busy bool)
	// Glimpse says, as early as possible and from any goroutine, that a process has
	// mapped a runtime or made its first call. It must not block.
	Glimpse(Process)
	// Look is like Glimpse for a process that is held until it returns.
	Look(Process)
}

// Ordered is the part of a Handler that is called from one goroutine, in order.
type Ordered interface {
	Announce(Identity)
	Call(*Call)
	// Gap says that a process's figures are not exact. With list set, that is reason
	// to show it even if it makes no call. The zero Process stands for all.
	Gap(process Process, gap events.Gap, list bool)
	// Fork names a child, as in our /proc, of a process that has a serial.
	Fork(parent uint32, child int)
	// End is an exit or an exec. Gaps may still follow it, until Retire.
	End(serial uint32, time uint64, exec bool)
	Retire(serial uint32)
	Libraries(paths []string)
	// Tick says that all that happened before a time has been passed on.
	Tick(time uint64)
	// Pause follows each run of the above, with the bytes of records still waiting.
	Pause(backlog int)
}
