package hsa

import (
	"strings"
	"testing"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/apis/apistest"
	"github.com/gpumemtop/gpumemtop/internal/dev/testrig/expect"
	"github.com/gpumemtop/gpumemtop/internal/host/hardware"
)

const (
	cpu, gpu       = 0xa000, 0xb000
	poolA, poolB   = 0xa100, 0xb100
	caller, deeper = 0x7000, 0x6000 // stack pointers
)

type held = map[string]uint64

func radeon(address string) hardware.Device {
	return hardware.Device{Key: "pci:" + address, PCI: address, Vendor: hardware.VendorAMD}
}

// start begins a process that has asked which of its two agents is the GPU.
func start(t testing.TB, cards ...hardware.Device) *apistest.Process {
	p := apistest.Start(t, API, apistest.Machine{Hardware: cards})
	p.Call("hsa_init")
	p.Call("hsa_agent_get_info", cpu, agentDevice, 0, 0, caller)
	p.Call("hsa_agent_get_info", gpu, agentDevice, 1, 0, caller)
	return p
}

func walk(p *apistest.Process, agent, pool uint64) {
	p.Call("hsa_amd_agent_iterate_memory_pools", agent, caller)
	p.Call("hsa_amd_memory_pool_get_info", pool, 0, 0, 0, deeper)
}

func allocateFromBoth(p *apistest.Process) {
	p.Call("hsa_amd_memory_pool_allocate", 0x100, 1, poolA)
	p.Call("hsa_amd_memory_pool_allocate", 0x200, 2, poolB)
}

func TestPoolsChangeOwnersBetweenRounds(t *testing.T) {
	p := start(t, radeon("0000:03:00.0"))
	walk(p, cpu, poolA)
	walk(p, gpu, poolB)
	p.Call("hsa_amd_memory_pool_get_info", poolA, 0, 0, 0, deeper) // after the walk, from a helper
	allocateFromBoth(p)
	expect.Equal(t, "first round", p.Held(), held{"kind:host": 1, "pci:0000:03:00.0": 2})

	p.Call("hsa_shut_down")
	p.Call("hsa_init")
	p.Call("hsa_agent_get_info", gpu, agentDevice, 1, 0, caller)
	walk(p, gpu, poolA)
	allocateFromBoth(p)
	expect.Equal(t, "second round", p.Held(), held{"pci:0000:03:00.0": 1, "unknown": 2, "kind:unknown": 2})
}

func TestQueriesOutsideAWalkProveNothing(t *testing.T) {
	p := start(t)
	p.Call("hsa_amd_agent_iterate_memory_pools", gpu, caller)
	p.Thread = 2
	p.Call("hsa_amd_memory_pool_get_info", poolA, 0, 0, 0, deeper)
	p.Thread = 1
	p.Call("hsa_amd_memory_pool_get_info", poolB, 0, 0, 0, caller)
	allocateFromBoth(p)
	expect.Equal(t, "held", p.Held(), held{"unknown": 3, "kind:unknown": 3})
}

func TestAPoolsOwnWordBeatsAWalk(t *testing.T) {
	p := start(t)
	walk(p, gpu, poolA)
	p.Call("hsa_memory_allocate", 0x100, 1, poolA, 0x101, cpu)
	expect.Equal(t, "held", p.Held(), held{"kind:host": 1})
}

func TestIdentityOfAGPU(t *testing.T) {
	const bus3 = 3 << 8
	hardware := []hardware.Device{radeon("0000:03:00.0"), radeon("0001:03:00.0"), radeon("0001:04:1f.2")}
	for want, answers := range map[string]map[uint64]uint64{
		"unknown":                     {},
		"unknown without its domain":  {agentAddress: bus3},
		"pci:0001:03:00.0":            {agentAddress: bus3, agentDomain: 1},
		"pci:0001:04:1f.2 by address": {agentAddress: 4<<8 | 0x1f<<3 | 2},
	} {
		p := start(t, hardware...)
		for attribute, value := range answers {
			p.Call("hsa_agent_get_info", gpu, attribute, value, 0, caller)
		}
		walk(p, gpu, poolB)
		p.Call("hsa_amd_memory_pool_allocate", 0x100, 1, poolB)
		expect.Equal(t, want, p.Held(), held{strings.Fields(want)[0]: 1})
	}
}

func TestOnlyMemoryThatHMMTakesMarksAGap(t *testing.T) {
	p := start(t)
	p.Begin("hsa_amd_svm_attributes_set")(0x1000)
	expect.Equal(t, "after a failure", p.Gaps(), nil)
	p.Call("hsa_amd_svm_attributes_set")
	expect.Equal(t, "gaps", p.Gaps(), []events.GapKind{events.GapUnhookedAPI})
}

func TestAPartitionIsOnTheCardThatTheDriversReport(t *testing.T) {
	for want, cards := range map[string][]hardware.Device{
		"pci:0000:c1:00.0": {radeon("0000:c1:00.0"), radeon("0000:c5:00.0")},
		"pci:0000:c1:00.3": {radeon("0000:c1:00.0"), radeon("0000:c1:00.3")},
	} {
		p := start(t, cards...)
		p.Call("hsa_agent_get_info", gpu, agentAddress, 0xc1<<8|3, 0, caller)
		walk(p, gpu, poolB)
		p.Call("hsa_amd_memory_pool_allocate", 0x200, 2, poolB)
		expect.Equal(t, "held", p.Held(), held{want: 2})
	}
}
