package opencl

import (
	"encoding/binary"
	"fmt"
	"path/filepath"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/apis"
	"github.com/gpumemtop/gpumemtop/internal/apis/identity"
	"github.com/gpumemtop/gpumemtop/internal/apis/recent"
)

// The queries whose answers tell devices apart.
const (
	infoType           = 0x1000
	infoVendorID       = 0x1001
	infoMaxAllocation  = 0x1010
	infoMemorySize     = 0x101F
	infoName           = 0x102B
	infoUUID           = 0x106A
	infoContextDevices = 0x1081
	infoBusNVIDIA      = 0x4008
	infoTopologyAMD    = 0x4037
	infoPCI            = 0x410F
)

// The bits of a cl_device_type.
const (
	deviceDefault = 1 << iota
	deviceCPU
	deviceGPU
)

// device is what a program has happened to ask about a cl_device_id.
type device struct {
	class  uint64 // cl_device_type, or 0
	first  bool   // it leads its platform's list of all devices
	vendor uint16
	identity.Facts
	maxAllocation uint64
}

type context struct {
	dispatch uint64
	device   uint64 // the first, or 0
	several  bool
	class    uint64 // the cl_device_type that it was made from, or 0

	place   placement
	learnt  uint64 // topology.learnt when place was worked out
	doubted bool   // its layering has been reported as unknown
}

type queue struct {
	context *context
	device  uint64
}

// topology follows which vendor and device each context belongs to.
type topology struct {
	process   apis.Process
	libraries recent.Map[library] // by the address of their dispatch table
	devices   recent.Map[device]
	contexts  recent.Map[*context]
	queues    recent.Map[queue]
	learnt    uint64 // rises with each new fact

	// Most programs have one context, and this spares them the map.
	lastHandle uint64
	last       *context
}

// context returns a live context, which may be older than the trace.
func (t *topology) context(handle, dispatch uint64) *context {
	if t.last == nil || handle != t.lastHandle {
		found, known := t.contexts.Get(handle)
		if !known {
			found = t.addContext(handle, dispatch)
		}
		t.lastHandle, t.last = handle, found
	}
	return t.last
}

func (t *topology) addContext(handle, dispatch uint64) *context {
	t.learnt++
	t.lastHandle, t.last = handle, &context{dispatch: dispatch}
	t.contexts.Put(handle, t.last)
	return t.last
}

func (t *topology) newContext(call *apis.Call) *context {
	const valueClass, valueDeviceCount, valueFirstDevice = 3, 3, 4
	t.learnLibrary(call)
	made := t.addContext(call.Result, call.Values[valueDispatch])
	if call.Hook.Op == opContextFromType {
		made.class = call.Values[valueClass]
	} else {
		made.device, made.several = call.Values[valueFirstDevice], call.Values[valueDeviceCount] > 1
	}
	return made
}

// newQueue returns the queue's device, which is also the best evidence for that of
// a context whose own list was not seen.
func (t *topology) newQueue(call *apis.Call) events.DeviceID {
	const valueDevice = 3
	t.learnLibrary(call)
	made := queue{t.context(call.Values[valueParent], call.Values[valueDispatch]), call.Values[valueDevice]}
	t.learnMember(made.context, made.device, false)
	t.queues.Put(call.Result, made)
	return t.queueDevice(call.Result)
}

func (t *topology) learnMember(c *context, device uint64, several bool) {
	if c.device == 0 && device != 0 {
		c.device = device
		t.learnt++
	}
	if !c.several && (several || device != 0 && device != c.device) {
		c.several = true
		t.learnt++
	}
}

func (t *topology) learnContextDevices(call *apis.Call) {
	const valueFirstDevice, valueLength = 1, 2
	c, known := t.contexts.Get(call.Values[valueParent])
	if known && c.class != 0 {
		t.learnMember(c, call.Values[valueFirstDevice], call.Values[valueLength] > 8)
	}
}

// library is what is known of the file that holds a dispatch table.
type library struct {
	name string
	// A probe finds no file where the address space is busy. One miss says little,
	// but with two the table is taken to lie in no file.
	misses   int
	searched bool // for in the process's mappings
}

func (l library) inNoFile() bool { return l.name == "" && l.misses >= 2 }

func (t *topology) learnLibrary(call *apis.Call) {
	dispatch := call.Values[valueDispatch]
	known, _ := t.libraries.Get(dispatch)
	switch {
	case len(call.Blob) > 0 && known.name != string(call.Blob):
		known.name = string(call.Blob)
	case dispatch != 0 && known.name == "" && !known.inNoFile():
		known.misses++
	default:
		return
	}
	t.libraries.Put(dispatch, known)
	t.learnt++
}

func (t *topology) library(dispatch uint64) library {
	known, _ := t.libraries.Get(dispatch)
	if known.name != "" || known.searched || dispatch == 0 {
		return known
	}
	known.searched = true
	if path := t.process.FileAt(dispatch); path != "" {
		known.name = filepath.Base(path)
	} else if t.process.Late() {
		known.misses = 2 // the probes have had no chance, and it has hardly ended just now
	}
	t.libraries.Put(dispatch, known)
	return known
}

func (t *topology) learnDevice(handle uint64, change func(*device)) {
	before, _ := t.devices.Get(handle)
	after := before
	if change(&after); after != before {
		t.devices.Put(handle, after)
		t.learnt++
	}
}

func (t *topology) learnDeviceIDs(call *apis.Call) {
	const valueFirstDevice, valueClass = 0, 1
	t.learnLibrary(call)
	t.learnDevice(call.Values[valueFirstDevice], func(d *device) {
		switch class := call.Values[valueClass]; {
		case class == deviceCPU || class == deviceGPU:
			d.class = class
		case class == deviceDefault || class&deviceCPU != 0:
			d.first = true
		}
	})
}

func (t *topology) learnDeviceInfo(call *apis.Call) {
	const valueDevice, valueQuery, valueNumber, valueWords = 1, 2, 3, 4
	if !call.Read(valueNumber) {
		return
	}
	var answer [24]byte
	for i, word := range call.Values[valueWords:] {
		binary.LittleEndian.PutUint64(answer[8*i:], word)
	}
	number, first, second := call.Values[valueNumber], call.Values[valueWords], call.Values[valueWords+1]
	t.learnDevice(call.Values[valueDevice], func(d *device) {
		switch call.Values[valueQuery] {
		case infoType:
			d.class = first
		case infoVendorID:
			if number <= 0xffff {
				d.vendor = uint16(number)
			}
		case infoMaxAllocation:
			d.maxAllocation = first
		case infoMemorySize:
			d.TotalBytes = first
		case infoName:
			d.Name = string(call.Blob)
		case infoUUID:
			d.UUID = identity.FormatUUID(answer[:])
		case infoPCI:
			d.PCI = identity.FormatPCI(uint32(first), uint32(first>>32), uint32(second), uint32(second>>32))
		case infoBusNVIDIA:
			d.Bus = fmt.Sprintf(":%02x:", number)
		case infoTopologyAMD:
			const topologyPCIe = 1
			if number == topologyPCIe {
				d.Bus = fmt.Sprintf(":%02x:%02x.", answer[21], answer[22])
			}
		}
	})
}

// contextDevice takes any handle, since that of a failed call may be invalid.
func (t *topology) contextDevice(handle uint64) events.DeviceID {
	if c, known := t.contexts.Get(handle); known {
		return t.place(c).device
	}
	return 0
}

// limitOf returns the most that one object of a context may have, or 0 if the program never asked.
func (t *topology) limitOf(c *context) uint64 {
	if c.several {
		return 0
	}
	d, _ := t.devices.Get(c.device)
	return d.maxAllocation
}

func (t *topology) queueDevice(handle uint64) events.DeviceID {
	q, known := t.queues.Get(handle)
	switch {
	case !known:
		return 0
	case q.context.several:
		return t.locate(&context{dispatch: q.context.dispatch, device: q.device}).device
	}
	return t.place(q.context).device
}

// freesMapped takes a queue that is older than the trace to be on the runtime of the latest context.
func (t *topology) freesMapped(queue uint64) bool {
	if q, known := t.queues.Get(queue); known {
		return t.place(q.context).freesMapped
	}
	return t.last != nil && t.place(t.last).freesMapped
}

func (t *topology) place(c *context) placement {
	if c.learnt != t.learnt {
		c.place, c.learnt = t.locate(c), t.learnt
	}
	return c.place
}
