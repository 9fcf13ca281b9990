// Package scripted writes streams of events for the tests of the ledger and of
// what is built on it.
package scripted

import (
	"time"

	"github.com/gpumemtop/gpumemtop/events"
)

// The types of a Trace.
const (
	Mem events.TypeID = 1 + iota
	Context
	Queue
	Event // watched only after a Deep
	HSAMemory
	Signal
	DevicePointer
	CUDAContext
	Graph
	IPC
	Physical
	Mapping
	HeapBlock
	Tensor // inside the pool "pytorch"
)

// The devices of a Trace, of 8 GiB each.
const (
	GPU0 events.DeviceID = 1 + iota
	GPU1
)

// MiB is a mebibyte.
const MiB = 1 << 20

var types = []struct {
	events.Type
	create string
}{
	{events.Type{ID: Mem, Name: "cl_mem", API: "opencl"}, "clCreateBuffer"},
	{events.Type{ID: Context, Name: "cl_context", API: "opencl", Role: events.RoleContext}, "clCreateContext"},
	{events.Type{ID: Queue, Name: "cl_command_queue", API: "opencl", Role: events.RoleHandle}, "clCreateCommandQueue"},
	{events.Type{ID: Event, Name: "cl_event", API: "opencl", Role: events.RoleHandle, Deep: true}, "clEnqueueNDRangeKernel"},
	{events.Type{ID: HSAMemory, Name: "hsa_memory", API: "hsa"}, "hsa_amd_memory_pool_allocate"},
	{events.Type{ID: Signal, Name: "hsa_signal_t", API: "hsa", Role: events.RoleHandle, Deep: true}, "hsa_signal_create"},
	{events.Type{ID: DevicePointer, Name: "CUdeviceptr", API: "cuda"}, "cuMemAlloc_v2"},
	{events.Type{ID: CUDAContext, Name: "CUcontext", API: "cuda", Role: events.RoleContext}, "cuDevicePrimaryCtxRetain"},
	{events.Type{ID: Graph, Name: "CUgraphExec", API: "cuda", Role: events.RoleHandle}, "cuGraphInstantiate"},
	{events.Type{ID: IPC, Name: "CUipcMemHandle", API: "cuda", Role: events.RoleHandle}, "cuIpcOpenMemHandle_v2"},
	{events.Type{ID: Physical, Name: "CUmemGenericAllocationHandle", API: "cuda"}, "cuMemCreate"},
	{events.Type{ID: Mapping, Name: "cuda_mapping", API: "cuda"}, "cuMemMap"},
	{events.Type{ID: HeapBlock, Name: "heap_block", API: "heap"}, "malloc"},
	{events.Type{ID: Tensor, Name: "tensor", API: "pytorch", Pool: "pytorch"}, "c10::alloc"},
}

// Each type's creator has the type's number. All types share these two.
const (
	retainCall events.CallID = 100 + iota
	releaseCall
)

// Began is when every Trace starts.
var Began = time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)

// Trace is a stream being written. Each event takes a microsecond.
type Trace struct {
	Events []events.Event
	Now    time.Duration

	processes events.ProcessID
	stacks    events.StackID
	handles   uint64
}

// New starts a trace with its calls, types and devices.
func New() *Trace {
	t := &Trace{}
	t.Info(0, &events.Start{Time: Began, Host: "node", Stacks: true})
	t.Info(0, &events.Call{ID: retainCall, Name: "clRetainMemObject"})
	t.Info(0, &events.Call{ID: releaseCall, Name: "clReleaseMemObject"})
	for _, known := range types {
		t.Info(0, &events.Call{ID: events.CallID(known.ID), Name: known.create, API: known.API})
		t.Info(0, &known.Type)
	}
	t.Info(0, &events.Device{ID: GPU0, Key: "pci:0000:01:00.0", Name: "Card", TotalBytes: 8 << 30})
	t.Info(0, &events.Device{ID: GPU1, Key: "pci:0000:02:00.0", Name: "Card", TotalBytes: 8 << 30})
	return t
}

// Add appends an event, which the caller may change until the next one.
func (t *Trace) Add(e events.Event) *events.Event {
	t.Now += time.Microsecond
	e.Time = t.Now
	t.Events = append(t.Events, e)
	return &t.Events[len(t.Events)-1]
}

// Last returns the latest event.
func (t *Trace) Last() *events.Event { return &t.Events[len(t.Events)-1] }

// Info adds a detail.
func (t *Trace) Info(process events.ProcessID, detail events.Detail) {
	t.Add(events.Event{Process: process, Detail: detail})
}

// Wait lets time pass.
func (t *Trace) Wait(d time.Duration) {
	t.Now += d
	t.Info(0, nil)
}

// Sample adds what the drivers say.
func (t *Trace) Sample(uses ...events.DriverUse) { t.Info(0, &events.DriverSample{Uses: uses}) }

// Process writes the calls of one thread. Its fields go into each of them.
type Process struct {
	*Trace
	ID     events.ProcessID
	Thread uint32
	Stack  events.StackID
	Device events.DeviceID
}

// Start adds a process, whose PID is 100 more than its ID.
func (t *Trace) Start(name string) Process {
	t.processes++
	t.Info(t.processes, &events.Process{PID: 100 + int(t.processes), Name: name, Command: []string{name}, Started: Began.Add(t.Now)})
	return Process{Trace: t, ID: t.processes, Thread: 1, Device: GPU0}
}

// At returns the thread at a new stack, given innermost first.
func (p Process) At(frames ...events.Frame) Process {
	p.stacks++
	p.Stack = p.stacks
	p.Info(p.ID, &events.Stack{ID: p.Stack, Frames: frames})
	return p
}

// Line is At for one line of main.c.
func (p Process) Line(line int) Process {
	return p.At(events.Frame{Function: "main", File: "/src/main.c", Line: line, Module: "/src/app"})
}

// Object names what a Process has made.
type Object struct {
	Type   events.TypeID
	Handle uint64
}

// Do adds an operation on an object.
func (p Process) Do(op events.Op, call events.CallID, o Object) *events.Event {
	return p.Add(events.Event{Op: op, Call: call, Type: o.Type, Handle: o.Handle, Process: p.ID, Thread: p.Thread, Stack: p.Stack,
		Device: p.Device})
}

// Child makes an object of no size that holds a parent, or nothing if that is zero.
func (p Process) Child(objectType events.TypeID, parent Object) Object {
	p.handles += 16
	o := Object{objectType, p.handles}
	e := p.Do(events.OpCreate, events.CallID(objectType), o)
	e.ParentType, e.Parent = parent.Type, parent.Handle
	return o
}

// Handle makes an object of no size.
func (p Process) Handle(objectType events.TypeID) Object { return p.Child(objectType, Object{}) }

// Allocate makes device memory.
func (p Process) Allocate(objectType events.TypeID, size uint64) Object {
	o := p.Handle(objectType)
	p.Last().Kind, p.Last().Size = events.KindDevice, size
	return o
}

// Buffer makes a cl_mem.
func (p Process) Buffer(size uint64) Object { return p.Allocate(Mem, size) }

// Retain adds a reference.
func (p Process) Retain(o Object) { p.Do(events.OpRetain, retainCall, o) }

// Release drops a reference to each object, in a call each.
func (p Process) Release(objects ...Object) {
	for _, o := range objects {
		p.Do(events.OpRelease, releaseCall, o)
	}
}

// Undo says that the thread's latest release failed.
func (p Process) Undo(o Object) { p.Do(events.OpUndoRelease, releaseCall, o) }

// RunOut fails to make an object for lack of memory.
func (p Process) RunOut(objectType events.TypeID, size uint64, errorName string) {
	e := p.Do(events.OpFail, events.CallID(objectType), Object{})
	e.Size, e.Detail = size, &events.Failure{Error: errorName, OutOfMemory: true}
}

// Segment makes device memory whose handle is an address with room for all of it.
func (p Process) Segment(size uint64) Object {
	o := p.Allocate(DevicePointer, size)
	p.handles += size
	return o
}

// Block makes a tensor at an offset in a Segment.
func (p Process) Block(segment Object, offset, size uint64) Object {
	o := Object{Tensor, segment.Handle + offset}
	e := p.Do(events.OpCreate, events.CallID(Tensor), o)
	e.Kind, e.Size = events.KindDevice, size
	return o
}

// Level gives the totals of the pool of tensors, as a part of the latest call.
func (p Process) Level(inUse, reserved uint64) {
	e := p.Do(events.OpPoolLevel, events.CallID(Tensor), Object{Type: Tensor})
	e.Size, e.Offset, e.Traits = inUse, reserved, events.SameCall
}

// PoolRunsOut has the pool of tensors refuse a size.
func (p Process) PoolRunsOut(size uint64) {
	e := p.Do(events.OpFail, events.CallID(Tensor), Object{Type: Tensor})
	e.Size, e.Detail = size, &events.Failure{Error: "OutOfMemoryError", OutOfMemory: true, Pool: "pytorch"}
}

// ReleaseQueued releases an object that unfinished commands of a queue may use.
func (p Process) ReleaseQueued(o Object, queue uint64) {
	e := p.Do(events.OpRelease, releaseCall, o)
	e.Traits, e.Owner = events.Queued, queue
}

// Settle says that a queue's commands have finished; 0 stands for all queues.
func (p Process) Settle(queue uint64) { p.Do(events.OpSettle, 0, Object{}).Owner = queue }

// Gap marks the process's figures as not exact.
func (p Process) Gap(kind events.GapKind) { p.Info(p.ID, &events.Gap{Kind: kind, Count: 1}) }

// Exit ends the process.
func (p Process) Exit() { p.Add(events.Event{Op: events.OpExit, Process: p.ID}) }
