// Package source is the contract between the tracer and what sees the calls: the
// probes in the kernel, or the agent in the program.
package source

import (
	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/apis"
	"github.com/gpumemtop/gpumemtop/internal/stacks/capture"
)

// Kind is one way to see calls.
type Kind struct {
	Name string // as in events.Start
	// Open returns once calls are being watched. Its errors are ready to be shown.
	Open func(Config) (Source, error)
}

// Config says what a Source watches.
type Config struct {
	Table *apis.Table
	// Private is the API, if any, that is watched only in the launched process.
	Private *apis.API
	// PIDs, as in our /proc, are watched with their descendants. With none, all
	// processes are. Our own PID stands for our future children alone.
	PIDs []int
	// Launched says that PIDs is one process of ours, which waits to start its command.
	Launched     bool
	Exclude      Exclusions
	Stacks, Deep bool
	BufferBytes  uint32
	// BacklogBytes lowers the source's own bound on calls that wait for the handler; 0 leaves it.
	BacklogBytes uint64
	// Connect is called once, before anything is reported. Without Stacks the link is zero.
	Connect func(stacks capture.Link) (Handler, error)
}

// Exclusions name processes that are listed, but left untouched.
type Exclusions struct {
	UIDs []uint32
	// Cgroups are paths from the root of the hierarchy. Those below them are excluded too.
	Cgroups []string
}

// Source watches calls. Its methods may be called from any goroutine.
type Source interface {
	// Post runs a function among the Handler's ordered calls, after what has been
	// read so far.
	Post(func())
	// Sync returns once the Handler has been given all that happened before.
	Sync()
	// Enlist gives serials to processes that the source may never have seen, so that
	// their ends are reported. It posts then with those that are alive.
	Enlist(pids []int, then func(byPID map[int]Process))
	// Deepen adds the hot functions for one process.
	Deepen(pid int) error
	// Done is closed when no watched process is left.
	Done() <-chan struct{}
	// Close lets go of all processes. No call of the Handler follows.
	Close()
}

// Admitter is a Source that needs time to get ready for a process, or for its new library.
type Admitter interface {
	// Admit returns once the calls into all that a process has mapped will be seen. The
	// caller vouches that the process waits meanwhile, and that it is admitted again before
	// it calls any library that it maps later. Such a process is never late.
	Admit(Hold)
	// Distrust says, at the end, that some process could not ask and so did not wait. What was
	// taken on trust becomes a gap.
	Distrust()
}

// Hold is a process that waits to be admitted.
type Hold struct {
	PID int
	// ReturnAddress, unless it is 0, is where a call of a hook that NeedsReturnSite will return to.
	ReturnAddress uint64
	// Bypasses says that from now on it may call without waiting, so nobody vouches for what it maps later.
	Bypasses bool
}

// Process is one image of one process.
type Process struct {
	Serial  uint32 // never 0, and never used twice
	HostPID int
	PID     int // in our /proc; 0 if it is not visible there
	// Bystander is set by Enlist for a process that is not watched.
	Bystander bool
}

// Identity is what a process was when the source first saw it.
type Identity struct {
	Process
	InnerPID int
	// Ancestors are host PIDs, the parent first: by birth, where the source saw that.
	Ancestors  []int
	UID        uint32
	SinceBoot  uint64 // when it started, in nanoseconds
	Name       string
	Command    []string
	CommandCut bool
	Cgroups    []string
}

// Call is one report of a call. Nothing in it outlives the Handler's method.
type Call struct {
	apis.Call
	Time   uint64 // CLOCK_MONOTONIC
	Serial uint32
	Stack  uint32 // token for the resolver
	Row    int
}

// Handler receives what a Source learns.
type Handler interface {
	Ordered
	// Drained is called each time the source has read what waits, and must not block. It
	// reports whether it wants the next call soon.
	Drained() (busy bool)
	// Glimpse says, as early as possible and from any goroutine, that a process has
	// mapped a runtime or made its first call. It must not block.
	Glimpse(Process)
	// Look is like Glimpse for a process that waits until it returns.
	Look(Process)
}

// Ordered is the part of a Handler that is called from one goroutine, in order.
type Ordered interface {
	// Announce comes before a process's first call. A later one replaces it.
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
	// Libraries lists the runtimes that are being watched.
	Libraries(paths []string)
	// Tick says that all that happened before a time has been passed on. It comes about
	// twice a second, and at each Sync.
	Tick(time uint64)
	// Pause follows each run of the above. Behind says that so many calls wait that some may be lost.
	Pause(behind bool)
}
