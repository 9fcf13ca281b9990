// Package events is the vocabulary of a trace.
//
// Everything that the ledger knows reaches it as an Event, so a recording gives
// the same figures as the live run did. Numeric constants are stored in
// recordings and never change. Later releases may add operations, kinds, fields
// and details: ignore those that you do not know.
package events

import "time"

// Op says what an Event does.
type Op uint8

// An object is named by (Process, Type, Handle). Operations on an object that
// was never created change nothing.
const (
	// OpInfo carries only its Detail. With none, it just advances the clock.
	OpInfo Op = iota
	// OpCreate makes an object with one reference. An object with a Parent holds
	// that parent until it is itself freed.
	OpCreate
	// OpRetain adds a reference.
	OpRetain
	// OpRelease drops a reference. The object is freed once it has neither
	// references nor live children.
	OpRelease
	// OpUndoRelease takes back an OpRelease of the thread's latest call, which
	// failed. A call with several releases is undone in reverse order.
	OpUndoRelease
	// OpDropOwned frees every object of the process whose Owner is this event's
	// Owner, whatever its references.
	OpDropOwned
	// OpFail is a failed call that asked for Size bytes. Detail is a *Failure.
	OpFail
	// OpExit ends the process, by exit or by exec.
	OpExit
	// OpPoolLevel says that Type's pool on Device now has Size bytes in use and
	// Offset bytes reserved. It follows the creation or release that it goes with,
	// and precedes a failure. It is needed only where the bytes in use changed by
	// other than that object's size, or the bytes reserved differ from the last level.
	OpPoolLevel
	// OpSettle says that the commands which could use the storage of Queued releases
	// have finished: of those with this event's Owner or, if that is 0, of all.
	OpSettle
)

// Kind is where an object's storage lies.
type Kind uint8

// A process's memory is the sum of KindDevice, KindManaged and KindUnknown.
const (
	KindNone     Kind = iota // no storage of its own: a view, a mapping or a bare handle
	KindDevice               // device memory
	KindManaged              // OpenCL SVM, CUDA managed memory
	KindHost                 // pinned memory, HSA system pools
	KindImported             // storage of another process or API
	KindUnknown              // device or host: the trace cannot tell
	KindHeap                 // the C library's heap, kept apart from all GPU figures
)

var kindNames = [...]string{"none", "device", "managed", "host", "imported", "unknown", "heap"}

// String returns the name that reports use.
func (k Kind) String() string {
	if int(k) < len(kindNames) {
		return kindNames[k]
	}
	return kindNames[KindNone] // like that, it counts in no total
}

// Traits qualify an Event.
type Traits uint8

const (
	// Layered marks storage that a lower API reports too, as HSA does for AMD's
	// OpenCL. It counts in its own API's breakdown and nowhere else.
	Layered Traits = 1 << iota
	// SameCall marks each event after the first that one call gives rise to.
	SameCall
	// Pooled marks a creation that the runtime serves from a pool of its own, as it
	// does cudaMallocAsync. The object counts as memory and is in use in that pool.
	Pooled
	// Queued marks a release of storage that unfinished commands may still use. What
	// it frees stays in the process's backlog until an OpSettle of the event's Owner.
	Queued
)

// Identifiers are local to one trace. Each is explained by a Detail, which comes
// before its first use; only a Stack may come later.
type (
	// ProcessID names one image of one process. 0 is the trace as a whole.
	ProcessID uint32
	// StackID names a call stack. 0 means that none was taken.
	StackID uint32
	// DeviceID names a device. 0 is an unknown device.
	DeviceID uint16
	// CallID names a function of a runtime. 0 means no call.
	CallID uint16
	// TypeID names a type of object.
	TypeID uint8
)

// Event is one step of a trace. The order of events is the order of effects.
type Event struct {
	// Time counts from Start.Time, and never decreases.
	Time time.Duration
	// Detail is nil for nearly all operations on objects.
	Detail Detail

	Handle uint64
	// Size is the number of bytes asked for. A view's size adds to no total.
	Size uint64
	// Parent, of type ParentType, is the object that this one holds, or 0.
	Parent uint64
	// Owner groups objects for OpDropOwned and releases for OpSettle, or is 0. It is unique across APIs.
	Owner uint64
	// Flags are the call's own flags, such as cl_mem_flags.
	Flags uint64
	// Offset is where a view starts in its parent.
	Offset uint64

	Process ProcessID
	Thread  uint32
	Stack   StackID
	Device  DeviceID
	Call    CallID

	Op         Op
	Type       TypeID
	ParentType TypeID
	Kind       Kind
	Traits     Traits
}
