package hsa

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/apis"
	"github.com/gpumemtop/gpumemtop/internal/apis/identity"
	"github.com/gpumemtop/gpumemtop/internal/apis/perthread"
	"github.com/gpumemtop/gpumemtop/internal/host/hardware"
)

// Attributes of agents and pools.
const (
	agentName        = 0
	agentDevice      = 17
	agentAddress     = 0xA006
	agentProductName = 0xA009
	agentDomain      = 0xA00F

	poolSize     = 2
	poolLocation = 17
)

// maxHandles bounds the agents, and the pools, of one process.
const maxHandles = 4096

// topology is what a process has been told about its agents and their pools. No
// argument of an allocation says where it lies.
type topology struct {
	process    apis.Process
	agents     map[uint64]*agent
	pools      map[uint64]*pool
	iterations perthread.State[iteration]
}

type agent struct {
	kind              events.Kind // of its pools
	name, productName string
	domain, address   string // "0000:" and "17:00.0"
	totalBytes        uint64
	found             identity.Cache
}

type pool struct {
	kind     events.Kind
	agent    *agent
	capacity uint64
}

// iteration is a walk over an agent's pools. Its return cannot be probed, but the
// calls of its callback lie deeper on the stack than it does.
type iteration struct {
	agent        *agent
	stackPointer uint64
}

// place is where an allocation lies.
type place struct {
	kind     events.Kind
	device   events.DeviceID
	capacity uint64 // 0 if not known
}

func newTopology(process apis.Process) *topology {
	return &topology{process: process, agents: map[uint64]*agent{}, pools: map[uint64]*pool{}}
}

// entry finds or adds an entry. One that does not fit is forgotten after use.
func entry[T any](table map[uint64]*T, handle uint64) *T {
	value := table[handle]
	if value == nil {
		if value = new(T); len(table) < maxHandles {
			table[handle] = value
		}
	}
	return value
}

// learn takes a query, whose last value is its stack pointer.
func (t *topology) learn(call *apis.Call) {
	walk, stackPointer := t.iterations.Of(call.Thread), call.Values[len(call.Values)-1]
	if stackPointer >= walk.stackPointer {
		*walk = iteration{}
	}
	switch {
	case call.Hook.Op == opIteratePools:
		*walk = iteration{entry(t.agents, call.Values[0]), stackPointer}
	case call.Failed:
	case call.Hook.Op == opPoolInfo:
		entry(t.pools, call.Values[0]).learn(call, walk.agent)
	case call.Read(2):
		entry(t.agents, call.Values[0]).learn(call)
	}
}

// kindAt decodes both hsa_device_type_t and hsa_amd_memory_pool_location_t.
func kindAt(location uint64) events.Kind {
	switch location {
	case 0:
		return events.KindHost
	case 1:
		return events.KindDevice
	}
	return events.KindUnknown
}

func (a *agent) learn(call *apis.Call) {
	switch value := call.Values[2]; call.Values[1] {
	case agentDevice:
		a.kind = kindAt(value)
	case agentName:
		a.name = string(call.Blob)
	case agentProductName:
		a.productName = string(call.Blob)
	case agentDomain:
		a.domain = fmt.Sprintf("%04x:", value)
	case agentAddress:
		a.address = fmt.Sprintf("%02x:%02x.%x", value>>8&0xff, value>>3&0x1f, value&7)
	}
	a.found.RetrySoon()
}

func (p *pool) learn(call *apis.Call, iterated *agent) {
	// A later query may only seem to lie in a walk, so the first one decides.
	p.agent = cmp.Or(p.agent, iterated)
	switch attribute := call.Values[1]; {
	case attribute == poolLocation && call.Read(2):
		p.kind = kindAt(call.Values[2])
	case attribute == poolSize && call.Read(3):
		p.capacity = call.Values[3]
	}
}

// placeOf locates a pool or region. In ROCr its handle points to an object that
// names its agent among its first words. That is no promise of the interface, so a
// word counts only if it is the handle of a known agent; it then beats a walk.
func (t *topology) placeOf(handle uint64, firstWords []uint64) place {
	var p pool
	if known := t.pools[handle]; known != nil {
		p = *known
	}
	for _, word := range firstWords {
		if a := t.agents[word]; a != nil && word > maxHandles {
			p.agent = a
			break
		}
	}
	at := place{kind: p.kind, capacity: p.capacity}
	if p.agent != nil {
		at.kind = cmp.Or(at.kind, p.agent.kind)
	}
	if at.kind = cmp.Or(at.kind, events.KindUnknown); at.kind != events.KindDevice {
		return at
	}
	if p.agent == nil {
		p.agent = entry(t.agents, 0) // which is known only if the machine has no other
	}
	p.agent.kind, p.agent.totalBytes = events.KindDevice, max(p.agent.totalBytes, p.capacity)
	at.device = t.deviceOf(p.agent)
	return at
}

// loneGPU stands in for HIP's device numbers. They follow the order of the agents unless a
// variable hides some, so only a lone GPU is certain.
func (t *topology) loneGPU() events.DeviceID {
	var gpus []*agent
	for handle, a := range t.agents {
		if handle != 0 && a.kind == events.KindDevice {
			gpus = append(gpus, a)
		}
	}
	switch len(gpus) {
	case 0:
		unseen := entry(t.agents, 0)
		unseen.kind = events.KindDevice
		return t.deviceOf(unseen)
	case 1:
		return t.deviceOf(gpus[0])
	}
	return 0
}

// deviceOf returns 0 unless the evidence points to one GPU.
func (t *topology) deviceOf(a *agent) events.DeviceID {
	if a == nil || a.kind != events.KindDevice {
		return 0
	}
	return a.found.Get(func() events.DeviceID {
		if key := a.key(t.process.Hardware()); key != "" {
			return t.process.Device(key, cmp.Or(a.productName, a.name), a.totalBytes)
		}
		return 0
	})
}

// key never rests on an agent's place in the list, which ROCR_VISIBLE_DEVICES and
// containers change.
func (a *agent) key(present []hardware.Device) string {
	at := func(address string) (keys []string) {
		for _, h := range present {
			if h.Vendor == hardware.VendorAMD && strings.HasPrefix(h.PCI, a.domain) && strings.HasSuffix(h.PCI, address) {
				keys = append(keys, h.Key)
			}
		}
		return keys
	}
	matches := at(a.address)
	if slot, _, hasFunction := strings.Cut(a.address, "."); len(matches) == 0 && hasFunction {
		// A partition's number takes the place of the function. The drivers report the whole card.
		matches = at(slot + ".0")
	}
	switch {
	case len(matches) == 1:
		return matches[0]
	case len(matches) == 0 && a.address != "":
		return "pci:" + cmp.Or(a.domain, "0000:") + a.address
	}
	return ""
}
