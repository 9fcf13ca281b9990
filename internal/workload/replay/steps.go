package replay

import (
	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/apis/opencl"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/workload/cl"
)

// form is what a recorded object is made as.
type form uint8

const (
	asNothing form = iota // it still holds its parent
	asBuffer
	asImage
	asSVM
	asSubBuffer
	asImageView
	asContext
	asQueue
	asSampler
	asEvent
)

func (f form) hasStorage() bool { return f == asBuffer || f == asImage || f == asSVM }

type key struct {
	Type   events.TypeID
	Handle uint64
}

// step is an event, as a stand-in needs it.
type step struct {
	Op             events.Op
	Thread         uint32
	Object, Parent key
	Form           form
	Via            cl.Via
	Size, Offset   uint64
	Flags, Owner   uint64
	Image          *events.Image
}

// omissions counts what could not be reproduced, by its description.
type omissions map[string]uint64

// planner turns events into steps.
type planner struct {
	types   [256]events.Type
	calls   map[events.CallID]string
	omitted omissions
}

// plan returns false for an event that needs no step.
func (p *planner) plan(e *events.Event) (step, bool) {
	s := step{Op: e.Op, Thread: e.Thread, Object: key{e.Type, e.Handle}, Owner: e.Owner}
	if p.types[e.Type].Pool != "" { // the pool's segments are what the device must hold
		if e.Op == events.OpCreate {
			p.omitted["blocks inside a framework's pool, whose segments were made"]++
		}
		return s, false
	}
	switch e.Op {
	case events.OpInfo:
		p.define(e.Detail)
	case events.OpFail, events.OpUndoRelease:
		p.omitted["failed calls, which were not made again"]++
	case events.OpCreate:
		p.planCreation(e, &s)
		return s, e.Kind != events.KindHeap
	case events.OpRetain, events.OpRelease, events.OpDropOwned, events.OpExit:
		return s, true
	}
	return s, false
}

func (p *planner) define(detail events.Detail) {
	switch detail := detail.(type) {
	case *events.Type:
		p.types[detail.ID] = *detail
	case *events.Call:
		p.calls[detail.ID] = detail.Name
	}
}

var ways = map[string]cl.Via{
	"clCreateBufferWithProperties": cl.WithProperties, "clCreateImageWithProperties": cl.WithProperties,
	"clCreateImage2D": cl.Legacy, "clCreateImage3D": cl.Legacy,
}

func (p *planner) planCreation(e *events.Event, s *step) {
	s.Parent, s.Size, s.Offset = key{e.ParentType, e.Parent}, e.Size, e.Offset
	s.Image, _ = e.Detail.(*events.Image)
	objectType := p.types[e.Type]
	switch {
	case e.Traits&events.Layered != 0:
		p.omitted["OpenCL objects made only as the memory beneath them"]++
	case e.Kind == events.KindHeap:
		p.omitted["blocks of the heap"]++
	case e.Kind != events.KindNone && !snapshot.IsMemory(e.Kind):
		p.omitted["objects in "+e.Kind.String()+" memory"]++
	case objectType.API == opencl.Name:
		s.Via, s.Flags = ways[p.calls[e.Call]], e.Flags
		s.Form = p.openCLForm(e, objectType.Name, s.Image != nil)
	case e.Kind != events.KindNone:
		s.Form = asBuffer
	case objectType.Role != events.RoleStorage: // a mapping's whole effect is its hold
		p.omitted[objectType.Name+" handles"]++
	}
}

var handleForms = map[string]form{
	opencl.ContextType: asContext, opencl.QueueType: asQueue, opencl.SamplerType: asSampler, opencl.EventType: asEvent,
}

func (p *planner) openCLForm(e *events.Event, typeName string, image bool) form {
	isView := e.Kind == events.KindNone && e.ParentType == e.Type && e.Parent != 0
	switch {
	case typeName == opencl.SVMType && e.Kind != events.KindNone:
		return asSVM
	case typeName == opencl.MappingType: // its whole effect is its hold
		return asNothing
	case typeName != opencl.MemType && e.Kind == events.KindNone:
		if handleForms[typeName] == asNothing {
			p.omitted[typeName+" handles, since no code is recorded"]++
		}
		return handleForms[typeName]
	case isView && image:
		return asImageView
	case isView:
		return asSubBuffer
	case e.Kind == events.KindNone:
		p.omitted["buffers over SVM"]++
		return asNothing
	case image:
		return asImage
	case p.calls[e.Call] == "clCreatePipe":
		p.omitted["pipes made as buffers"]++
	}
	return asBuffer
}
