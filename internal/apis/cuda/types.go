package cuda

import "github.com/gpumemtop/gpumemtop/events"

const (
	// typePointer covers pinned host memory too: the two share one address space.
	typePointer events.TypeID = 1 + iota
	typeRegistered
	typeVirtual
	typeMapping
	typeArray
	typeMipmap
	typeExternal
	typeIPC
	typePool
	typeContext
	typeGreenContext
	typeStream
	typeEvent
	typeModule
	typeLibrary
	typeGraph
	typeGraphExec
)

var types = []events.Type{
	{ID: typePointer, API: "cuda", Name: "CUdeviceptr"},
	{ID: typeRegistered, API: "cuda", Name: "cuda_registration"},
	{ID: typeVirtual, API: "cuda", Name: "CUmemGenericAllocationHandle"},
	{ID: typeMapping, API: "cuda", Name: "cuda_mapping"},
	{ID: typeArray, API: "cuda", Name: "CUarray"},
	{ID: typeMipmap, API: "cuda", Name: "CUmipmappedArray"},
	{ID: typeExternal, API: "cuda", Name: "CUexternalMemory"},
	{ID: typeIPC, API: "cuda", Name: "CUipcMemHandle", Role: events.RoleHandle},
	{ID: typePool, API: "cuda", Name: "CUmemoryPool", Role: events.RoleHandle},
	{ID: typeContext, API: "cuda", Name: "CUcontext", Role: events.RoleContext},
	{ID: typeGreenContext, API: "cuda", Name: "CUgreenCtx", Role: events.RoleHandle},
	{ID: typeStream, API: "cuda", Name: "CUstream", Role: events.RoleHandle, Deep: true},
	{ID: typeEvent, API: "cuda", Name: "CUevent", Role: events.RoleHandle, Deep: true},
	{ID: typeModule, API: "cuda", Name: "CUmodule", Role: events.RoleHandle},
	{ID: typeLibrary, API: "cuda", Name: "CUlibrary", Role: events.RoleHandle},
	{ID: typeGraph, API: "cuda", Name: "CUgraph", Role: events.RoleHandle},
	{ID: typeGraphExec, API: "cuda", Name: "CUgraphExec", Role: events.RoleHandle},
}
