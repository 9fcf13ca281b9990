// Package hsa traces AMD's HSA runtime, through which HIP and AMD's OpenCL take
// their memory.
package hsa

import (
	"slices"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/apis"
)

// API is the HSA runtime interface, with AMD's extensions.
var API = &apis.API{
	Name:      "hsa",
	Signature: []string{"hsa_memory_allocate", "hsa_amd_memory_pool_allocate"},
	Library: apis.Library{
		Names: []string{"libhsa-runtime64"}, DeviceFile: "/dev/kfd", RealExport: "hsa_executable_freeze",
		StartUp: []string{"hsa_init"},
	},
	Frames: apis.Frames{Modules: []string{"libhsa", "libamdhip64"}, Functions: []string{"__hip"}, Files: []string{"/include/hip/"}},
	Hooks: slices.Concat(hooks, apis.NewerAllocators(
		"hsa_amd_memory_pool_allocate", "hsa_amd_memory_lock", "hsa_amd_vmem_handle_create", "hsa_amd_vmem_import",
		"hsa_amd_interop_map_buffer",
	)),
	Types:         types,
	Reentrant:     true,
	NewTranslator: newTranslator,
}

const (
	typeMemory events.TypeID = 1 + iota
	typeVirtual
	typeMapping
	typeLock
	typeIPC
	typeInterop
	typeSignal
	typeQueue
)

var types = []events.Type{
	{ID: typeMemory, API: "hsa", Name: "hsa_memory"},
	{ID: typeVirtual, API: "hsa", Name: "hsa_amd_vmem_alloc_handle_t"},
	{ID: typeMapping, API: "hsa", Name: "hsa_mapping"},
	{ID: typeLock, API: "hsa", Name: "hsa_locked_memory"},
	{ID: typeIPC, API: "hsa", Name: "hsa_amd_ipc_memory_t", Role: events.RoleHandle},
	{ID: typeInterop, API: "hsa", Name: "hsa_interop_buffer"},
	{ID: typeSignal, API: "hsa", Name: "hsa_signal_t", Role: events.RoleHandle, Deep: true},
	{ID: typeQueue, API: "hsa", Name: "hsa_queue_t", Role: events.RoleHandle},
}

const (
	opInit uint8 = iota
	opShutDown
	opAgentInfo
	opIteratePools
	opPoolInfo
	opAllocate
	opFree
	opVirtualCreate
	opVirtualImport
	opVirtualRetain
	opVirtualRelease
	opMap
	opUnmap
	opLock
	opUnlock
	opIPCAttach
	opIPCDetach
	opInteropMap
	opInteropUnmap
	opSharedVirtualMemory
	opSignalCreate
	opSignalAttach
	opSignalDestroy
	opQueueCreate
	opQueuesCreate
	opQueueDestroy
)

var (
	arg, arg32, made = apis.Arg, apis.Arg32, apis.Out
	stackPointer     = apis.Value{From: apis.FromStackPointer, Width: 8}
)

// The runtime passes on the exceptions of the program's callbacks, and one that met
// a return probe would end the program. So functions that call back are AtEntry:
// the iterator, and the frees, which run deallocation callbacks. A free fails only
// for a pointer that is no live allocation, so there is nothing to undo.
var hooks = []apis.Hook{
	{Symbol: "hsa_init", Op: opInit},
	{Symbol: "hsa_shut_down", Op: opShutDown, CallsBack: true},
	{
		Symbol: "hsa_agent_get_info", Op: opAgentInfo,
		Values: []apis.Value{arg(1), arg32(2), apis.Field32(3, 0), arg(3), stackPointer},
		Blob:   apis.Blob{Kind: apis.StringBlob, Value: 3},
		Only:   apis.Filter{Arg: 2, In: []uint32{agentName, agentDevice, agentAddress, agentProductName, agentDomain}},
	},
	{Symbol: "hsa_amd_agent_iterate_memory_pools", Op: opIteratePools, When: apis.AtEntry, Values: []apis.Value{arg(1), stackPointer}},
	{Symbol: "hsa_amd_memory_pool_get_info", Op: opPoolInfo,
		Values: []apis.Value{arg(1), arg32(2), apis.Field32(3, 0), made(3), stackPointer}},

	poolAllocator("hsa_memory_allocate", opAllocate, 3),
	poolAllocator("hsa_amd_memory_pool_allocate", opAllocate, 4),
	{Symbol: "hsa_memory_free", Op: opFree, When: apis.AtEntry, Stack: apis.ReleaseStack, Values: []apis.Value{arg(1)}},
	{Symbol: "hsa_amd_memory_pool_free", Op: opFree, When: apis.AtEntry, Stack: apis.ReleaseStack, Values: []apis.Value{arg(1)}},

	poolAllocator("hsa_amd_vmem_handle_create", opVirtualCreate, 5),
	creator("hsa_amd_vmem_import_shareable_handle", opVirtualImport, made(2)),
	creator("hsa_amd_vmem_import_fabric_handle", opVirtualImport, made(3)), // the handle takes two registers
	{Symbol: "hsa_amd_vmem_retain_alloc_handle", Op: opVirtualRetain, Stack: apis.RetainStack, Values: []apis.Value{made(1)}},
	releaser("hsa_amd_vmem_handle_release", opVirtualRelease, arg(1)),
	creator("hsa_amd_vmem_map", opMap, arg(1), arg(2), arg(3), arg(4)),
	releaser("hsa_amd_vmem_unmap", opUnmap, arg(1), arg(2)),

	creator("hsa_amd_memory_lock", opLock, arg(1), arg(2)),
	creator("hsa_amd_memory_lock_to_pool", opLock, arg(1), arg(2)),
	releaser("hsa_amd_memory_unlock", opUnlock, arg(1)),
	creator("hsa_amd_ipc_memory_attach", opIPCAttach, made(5), arg(2)),
	releaser("hsa_amd_ipc_memory_detach", opIPCDetach, arg(1)),
	creator("hsa_amd_interop_map_buffer", opInteropMap, made(6), made(5)),
	creator("hsa_amd_interop_map_buffer_with_size", opInteropMap, made(7), made(6)),
	releaser("hsa_amd_interop_unmap_buffer", opInteropUnmap, arg(1)),
	{Symbol: "hsa_amd_svm_attributes_set", Op: opSharedVirtualMemory},

	hot(creator("hsa_signal_create", opSignalCreate, made(4))),
	hot(creator("hsa_amd_signal_create", opSignalCreate, made(5))),
	hot(creator("hsa_amd_ipc_signal_attach", opSignalAttach, made(2))),
	hot(releaser("hsa_signal_destroy", opSignalDestroy, arg(1))),
	creator("hsa_queue_create", opQueueCreate, made(8), arg(1)),
	creator("hsa_soft_queue_create", opQueueCreate, made(6)),
	queuesCreator(),
	releaser("hsa_queue_destroy", opQueueDestroy, arg(1)),
}

// poolAllocator captures the result, the size, the pool, and the pool's first words.
func poolAllocator(symbol string, op, resultArg uint8) apis.Hook {
	hook := creator(symbol, op, made(resultArg), arg(2), arg(1), apis.Field(1, 16), apis.Field(1, 24), apis.Field(1, 32))
	hook.SizeArg = 2
	return hook
}

// queuesCreator captures the agent, the number of descriptors, and the queues of as many as fit.
func queuesCreator() apis.Hook {
	const descriptorBytes, offsetQueue = 96, 32
	hook := creator("hsa_amd_queue_create", opQueuesCreate, arg(1), arg32(3))
	for i := range uint16(apis.MaxValues - 2) {
		hook.Values = append(hook.Values, apis.Field(2, i*descriptorBytes+offsetQueue))
	}
	return hook
}

func creator(symbol string, op uint8, values ...apis.Value) apis.Hook {
	return apis.Hook{Symbol: symbol, Op: op, Stack: apis.WithStack, Values: values}
}

func releaser(symbol string, op uint8, values ...apis.Value) apis.Hook {
	return apis.Hook{Symbol: symbol, Op: op, When: apis.AtEntryAndFailure, Stack: apis.ReleaseStack, Values: values}
}

func hot(hook apis.Hook) apis.Hook {
	hook.Deep = true
	return hook
}
