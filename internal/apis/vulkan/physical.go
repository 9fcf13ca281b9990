package vulkan

import (
	"bytes"
	"cmp"
	"encoding/binary"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/apis"
	"github.com/gpumemtop/gpumemtop/internal/apis/identity"
)

// The start of VkPhysicalDeviceProperties.
const (
	offsetVendor     = 8
	offsetDeviceType = 16
	offsetName       = 20
	propertiesBytes  = offsetName + 256

	deviceTypeCPU = 4
)

// VkPhysicalDeviceMemoryProperties.
const (
	maxMemoryTypes, offsetMemoryTypes, memoryTypeBytes = 32, 4, 8
	maxHeaps, offsetHeaps, heapBytes                   = 16, 264, 16
	memoryPropertiesBytes                              = offsetHeaps + maxHeaps*heapBytes

	heapDeviceLocal = 1
)

// physical is what a program has asked about a VkPhysicalDevice.
type physical struct {
	identity.Facts
	vendor uint16
	cpu    bool
	limit  uint64 // of one allocation, or 0
	heaps  []heap // by memory type
	found  identity.Cache
}

type heap struct {
	kind events.Kind
	size uint64
}

// answerOf returns the last bytes of a query's blob, which are the structure that every version
// of the query has. It returns nil if they could not be read.
func answerOf(call *apis.Call, size int) []byte {
	if len(call.Blob) < max(size, int(call.Hook.Blob.Size)) {
		return nil
	}
	return call.Blob[len(call.Blob)-size:]
}

func (p *physical) learnProperties(call *apis.Call) {
	answer := answerOf(call, propertiesBytes)
	if answer == nil {
		return
	}
	name, _, _ := bytes.Cut(answer[offsetName:], []byte{0})
	p.Name, p.cpu = string(name), binary.LittleEndian.Uint32(answer[offsetDeviceType:]) == deviceTypeCPU
	if vendor := binary.LittleEndian.Uint32(answer[offsetVendor:]); vendor <= 0xffff { // others are no PCI identifiers
		p.vendor = uint16(vendor)
	}
	p.found = identity.Cache{}
	v := call.Values
	if len(v) <= valuePCI {
		return
	}
	p.limit = cmp.Or(v[valueLimit], v[valueVulkan11Limit], p.limit)
	for _, at := range []int{valueUUID, valueVulkan11UUID} {
		if v[at] != 0 || v[at+1] != 0 {
			p.UUID = identity.FormatUUID(binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, v[at]), v[at+1]))
		}
	}
	// A driver without the extension leaves the structure as it was, and no GPU is at address 0.
	if v[valuePCI] != 0 || v[valuePCI+1] != 0 {
		p.PCI = identity.FormatPCI(uint32(v[valuePCI]), uint32(v[valuePCI]>>32), uint32(v[valuePCI+1]), uint32(v[valuePCI+1]>>32))
	}
}

func (p *physical) learnMemory(call *apis.Call) {
	answer := answerOf(call, memoryPropertiesBytes)
	if answer == nil {
		return
	}
	p.heaps = p.heaps[:0]
	for memoryType := range min(binary.LittleEndian.Uint32(answer), maxMemoryTypes) {
		index := binary.LittleEndian.Uint32(answer[offsetMemoryTypes+memoryType*memoryTypeBytes+4:])
		described := answer[offsetHeaps+index%maxHeaps*heapBytes:]
		h := heap{events.KindHost, binary.LittleEndian.Uint64(described)}
		if binary.LittleEndian.Uint32(described[8:])&heapDeviceLocal != 0 {
			h.kind, p.TotalBytes = events.KindDevice, max(p.TotalBytes, h.size)
		}
		p.heaps = append(p.heaps, h)
	}
}

func (p *physical) heapOf(memoryType uint64) heap {
	if memoryType < uint64(len(p.heaps)) {
		return p.heaps[memoryType]
	}
	return heap{kind: events.KindUnknown}
}

// limitIn returns the most that one allocation from a heap may have, or 0 if that is not known.
func (p *physical) limitIn(h heap) uint64 {
	return min(cmp.Or(p.limit, h.size), cmp.Or(h.size, p.limit))
}

// identify returns 0 unless the evidence points to one device. Even a machine's only GPU is
// no safe guess, since Mesa brings a Vulkan device that is the CPU.
func (p *physical) identify(process apis.Process) events.DeviceID {
	return p.found.Get(func() events.DeviceID {
		if p.cpu {
			return identity.Named(process, p.Name, p.TotalBytes)
		}
		return identity.Find(process, p.vendor, p.Facts)
	})
}
