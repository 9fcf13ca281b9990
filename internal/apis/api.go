// Package apis defines how a runtime's functions are hooked and how its calls
// become events. Each API has a package of its own below this one.
package apis

import (
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/host/hardware"
)

// API describes one runtime interface, or one framework.
type API struct {
	Name string
	// Signature: a file that exports any of these functions implements the API.
	Signature []string
	// SkipSONames are prefixes of libraries that match Signature but are only
	// reached through another one that does.
	SkipSONames []string
	Library     Library
	Frames      Frames
	Hooks       []Hook
	// CallName stands in reports for hooked functions whose own names would tell a user nothing.
	CallName string
	// Types are numbered from 1, in order. A Table gives them their numbers in a trace.
	Types []events.Type
	// Reentrant is set where the runtime calls back into the program, so that a
	// call inside another is real. Otherwise only the outermost call is reported.
	// Either way, one that the library makes to itself, or that one layer passes
	// on to the next, is not. A call inside one of another API is always reported.
	Reentrant bool
	// NewTranslator is called at a process's first call into a runtime, and NewFramework at
	// its first into a framework. An API that we do not count has neither, and only blind spots.
	NewTranslator func(Process) Translator
	NewFramework  func(Process, Runtimes) Translator
}

// Framework reports whether the API is a pool or other layer above a runtime, whose calls
// may enclose the runtime's.
func (a *API) Framework() bool { return a.NewFramework != nil }

// Runtime reports whether the process's figures rest on the API. Only then is it a late
// attach that the process had its library before the hooks came.
func (a *API) Runtime() bool { return a.NewTranslator != nil }

// Translator keeps one process's state for one API.
type Translator interface {
	// Translate is on the hot path, and must not keep the call.
	Translate(call *Call, out *Emitter)
}

// Call is one report from a source.
type Call struct {
	Hook *Hook
	// Returned is false in a report from the entry, where Result and the values
	// read at return mean nothing.
	Returned bool
	// Unfollowed marks the report from the entry of a CallsBack hook whose return the
	// source will not see. It comes whatever When and Quiet say, and is the call's only one.
	Unfollowed bool
	Failed     bool
	Result     uint64
	Values     []uint64
	// Unread has bit i set where Values[i] is 0 because its pointer was null or
	// its memory could not be read.
	Unread uint16
	Blob   []byte // empty if it could not be read
	Thread uint32
	// Deep says that the process's Deep hooks are attached too.
	Deep bool
}

// Read reports whether Values[i] could be read.
func (c *Call) Read(i int) bool { return c.Unread&(1<<i) == 0 }

// Process is what a Translator may ask about its process, which may have exited.
type Process interface {
	// Late reports whether calls may have been made before the probes came.
	Late() bool
	// FileAt returns the path of the file mapped at an address, or "".
	FileAt(address uint64) string
	// Getenv reads the environment that the process started with; known is false
	// if that could not be read.
	Getenv(name string) (value string, known bool)
	// Hardware lists the devices that the machine's drivers report.
	Hardware() []hardware.Device
	// Device returns the identifier for a key as in events.Device. A name or
	// capacity that the drivers give wins over the one given here.
	Device(key, name string, totalBytes uint64) events.DeviceID
	// Capacity returns the size of a device's memory, or 0 if that is not known.
	Capacity(events.DeviceID) uint64
}

// Emitter collects the events of calls.
type Emitter struct {
	Events []events.Event

	time    time.Duration
	process events.ProcessID
	thread  uint32
	stack   events.StackID
	call    events.CallID
	traits  events.Traits
}

// Begin sets what the events of the next call have in common.
func (e *Emitter) Begin(at time.Duration, process events.ProcessID, thread uint32, call events.CallID, stack events.StackID) {
	e.time, e.process, e.thread, e.call, e.stack, e.traits = at, process, thread, call, stack, 0
}

// Stack returns the stack of the call being translated, or 0.
func (e *Emitter) Stack() events.StackID { return e.stack }

// Time returns when the call being translated was made.
func (e *Emitter) Time() time.Duration { return e.time }

// Emit adds an event. The caller may fill in more of it until the next Emit, but
// only adds to its Traits.
func (e *Emitter) Emit(op events.Op, objectType events.TypeID, handle uint64) *events.Event {
	e.Events = append(e.Events, events.Event{})
	event := &e.Events[len(e.Events)-1]
	event.Time, event.Process, event.Thread, event.Call, event.Stack = e.time, e.process, e.thread, e.call, e.stack
	event.Op, event.Type, event.Handle, event.Traits = op, objectType, handle, e.traits
	e.traits = events.SameCall
	return event
}

// Gap marks the process's figures as not exact.
func (e *Emitter) Gap(kind events.GapKind, detail string) {
	e.Emit(events.OpInfo, 0, 0).Detail = &events.Gap{Kind: kind, Count: 1, Detail: detail}
}

// Fail reports that the call, which asked for size bytes, failed.
func (e *Emitter) Fail(device events.DeviceID, size uint64, failure *events.Failure) {
	event := e.Emit(events.OpFail, 0, 0)
	event.Device, event.Size, event.Detail = device, size, failure
}
