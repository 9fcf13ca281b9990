// Package cuda traces CUDA at the driver's exports, which every runtime and
// framework reaches in the end, a statically linked one too.
package cuda

import (
	"slices"

	"github.com/gpumemtop/gpumemtop/internal/apis"
)

// API is the CUDA driver interface.
var API = &apis.API{
	Name:      "cuda",
	Signature: []string{"cuMemAlloc_v2"},
	Library: apis.Library{
		Names: []string{"libcuda"}, DeviceFile: "/dev/nvidia-uvm", RealExport: "cuGetExportTable",
		Reserves: 0x200000000, StartUp: []string{"cuInit"},
	},
	Frames: apis.Frames{
		Modules: []string{"libcuda.", "libcudart", "libnvidia-"},
		Functions: []string{"thrust::", "cub::", "cudart::", "__cuda", "libcudart_static", "__device_stub", "__nv_", "__sti_",
			"cudarc::", "cust::"},
		Files: []string{"/cuda_runtime.h"},
	},
	Hooks: slices.Concat(
		memoryHooks(), virtualMemoryHooks(), contextHooks(), deviceHooks(), graphHooks(), handleHooks(), lookUpHooks(),
		apis.NewerAllocators("cuMemAlloc", "cuMemHostAlloc", "cuMemCreate", "cuMemFree", "cuArrayCreate", "cuArray3DCreate",
			"cuMipmappedArrayCreate", "cuCtxCreate", "cuGraphAddNode", "cuGraphAddMemAllocNode"),
	),
	Types:         types,
	NewTranslator: newTranslator,
}

// A row says what a function does, and lists its values in the order in which its
// handler reads them.
type row struct {
	op      operation
	when    apis.When
	stack   apis.StackPolicy
	values  []apis.Value
	blob    apis.Blob
	sizeArg uint8
	deep    bool
	quiet   bool
	waits   bool
}

func creator(op operation, values ...apis.Value) row {
	return row{op: op, stack: apis.WithStack, values: values}
}

func releaser(op operation, values ...apis.Value) row {
	return row{op: op, when: apis.AtEntryAndFailure, values: values}
}

func observer(op operation, values ...apis.Value) row {
	return row{op: op, values: values}
}

func (r row) sized(arg uint8) row               { r.sizeArg = arg; return r }
func (r row) hot() row                          { r.deep = true; return r }
func (r row) at(when apis.When) row             { r.when = when; return r }
func (r row) taking(stack apis.StackPolicy) row { r.stack = stack; return r }

// waiting marks a function that waits for the device, and so for the program's host functions.
func (r row) waiting() row { r.waits = true; return r }

// withText adds the string that Values[1] points to.
func (r row) withText() row { r.blob = apis.Blob{Kind: apis.StringBlob, Value: 1}; return r }

// of makes a hook for each of the functions that share the row.
func (r row) of(symbols ...string) []apis.Hook {
	hooks := make([]apis.Hook, len(symbols))
	for i, symbol := range symbols {
		hooks[i] = apis.Hook{
			Symbol: symbol, Op: uint8(r.op), When: r.when, Stack: r.stack, Values: r.values,
			Blob: r.blob, SizeArg: r.sizeArg, Deep: r.deep, Quiet: r.quiet, CallsBack: r.waits,
		}
	}
	return hooks
}

var (
	arg, arg32     = apis.Arg, apis.Arg32
	field, field32 = apis.Field, apis.Field32
	made           = apis.Out(1)
)

func memoryHooks() []apis.Hook {
	array3D := []apis.Value{made, field(2, 0), field(2, 8), field32(2, 24), field32(2, 28), field(2, 16), field32(2, 32)}
	return slices.Concat(
		creator(opAlloc, made, arg(2)).sized(2).of("cuMemAlloc_v2"),
		creator(opAllocPitch, made, apis.Out(2), arg(3), arg(4)).of("cuMemAllocPitch_v2"),
		creator(opAllocManaged, made, arg(2)).sized(2).of("cuMemAllocManaged"),
		creator(opAllocHost, made, arg(2)).sized(2).of("cuMemAllocHost_v2", "cuMemHostAlloc"),
		creator(opAllocAsync, made, arg(2), arg(3)).sized(2).of("cuMemAllocAsync"),
		creator(opAllocAsyncPerThread, made, arg(2), arg(3)).sized(2).of("cuMemAllocAsync_ptsz"),
		creator(opAllocAsync, made, arg(2), arg(4), arg(3)).sized(2).of("cuMemAllocFromPoolAsync"),
		creator(opAllocAsyncPerThread, made, arg(2), arg(4), arg(3)).sized(2).of("cuMemAllocFromPoolAsync_ptsz"),
		creator(opImportPointer, made).of("cuMemPoolImportPointer"),
		releaser(opFree, arg(1)).taking(apis.ReleaseStack).waiting().of("cuMemFree_v2", "cuMemFreeHost"),
		releaser(opFree, arg(1)).taking(apis.ReleaseStack).of("cuMemFreeAsync", "cuMemFreeAsync_ptsz"),

		// The first versions of these functions have 32-bit pointers and sizes.
		creator(opAlloc, field32(1, 0), arg32(2)).of("cuMemAlloc"),
		creator(opAllocPitch, field32(1, 0), field32(2, 0), arg32(3), arg32(4)).of("cuMemAllocPitch"),
		creator(opAllocHost, made, arg32(2)).of("cuMemAllocHost"),
		releaser(opFree, arg32(1)).waiting().of("cuMemFree"),

		creator(opRegister, arg(1), arg(2)).sized(2).of("cuMemHostRegister_v2", "cuMemHostRegister"),
		releaser(opUnregister, arg(1)).waiting().of("cuMemHostUnregister"),

		creator(opPoolCreate, made, field32(2, 0), field32(2, 8), field32(2, 12)).of("cuMemPoolCreate"),
		observer(opPoolAtLocation, made, arg32(3), field32(2, 0), field32(2, 4)).of("cuMemGetDefaultMemPool", "cuMemGetMemPool"),
		observer(opPoolOfDevice, made, arg32(2)).of("cuDeviceGetDefaultMemPool", "cuDeviceGetMemPool"),
		releaser(opPoolDestroy, arg(1)).of("cuMemPoolDestroy"),

		creator(opArrayCreate, made, field(2, 0), field(2, 8), field32(2, 16), field32(2, 20)).of("cuArrayCreate_v2"),
		creator(opArrayCreate, array3D...).of("cuArray3DCreate_v2"),
		creator(opMipmapCreate, append(slices.Clip(array3D), arg32(3))...).of("cuMipmappedArrayCreate"),
		releaser(opArrayDestroy, arg(1)).taking(apis.ReleaseStack).waiting().of("cuArrayDestroy"),
		releaser(opMipmapDestroy, arg(1)).taking(apis.ReleaseStack).waiting().of("cuMipmappedArrayDestroy"),

		creator(opIPCOpen, made).of("cuIpcOpenMemHandle_v2", "cuIpcOpenMemHandle"),
		releaser(opIPCClose, arg(1)).taking(apis.ReleaseStack).waiting().of("cuIpcCloseMemHandle"),
		creator(opExternalImport, made, field(2, 24)).of("cuImportExternalMemory"),
		releaser(opExternalDestroy, arg(1)).of("cuDestroyExternalMemory"),
	)
}

func virtualMemoryHooks() []apis.Hook {
	return slices.Concat(
		creator(opVirtualCreate, made, field32(3, 0), field32(3, 8), field32(3, 12), arg(2)).sized(2).of("cuMemCreate"),
		creator(opVirtualImport, made).of("cuMemImportFromShareableHandle"),
		observer(opVirtualRetain, made).taking(apis.RetainStack).of("cuMemRetainAllocationHandle"),
		releaser(opVirtualRelease, arg(1)).taking(apis.ReleaseStack).of("cuMemRelease"),
		creator(opMap, arg(1), arg(2), arg(3), arg(4)).of("cuMemMap"),
		releaser(opUnmap, arg(1), arg(2)).waiting().of("cuMemUnmap"),
	)
}

// runtimesRelease is the name that the CUDA runtime calls. Programs get the one with a suffix.
const runtimesRelease = "cuDevicePrimaryCtxRelease"

func contextHooks() []apis.Hook {
	return slices.Concat(
		creator(opContextCreate, made, arg32(3)).of("cuCtxCreate_v2", "cuCtxCreate"),
		creator(opContextCreate, made, arg32(5)).of("cuCtxCreate_v3"),
		creator(opContextCreate, made, arg32(4)).of("cuCtxCreate_v4"),
		observer(opContextAttach, made).of("cuCtxAttach"),
		observer(opContextDetach, arg(1)).at(apis.AtEntryAndReturn).waiting().of("cuCtxDetach"),
		observer(opContextDestroy, arg(1)).at(apis.AtEntryAndReturn).waiting().of("cuCtxDestroy_v2", "cuCtxDestroy"),

		creator(opPrimaryRetain, made, arg32(2)).of("cuDevicePrimaryCtxRetain"),
		observer(opPrimaryRelease, arg32(1)).waiting().of("cuDevicePrimaryCtxRelease_v2", runtimesRelease),
		observer(opPrimaryReset, arg32(1)).waiting().of("cuDevicePrimaryCtxReset_v2", "cuDevicePrimaryCtxReset"),

		creator(opGreenCreate, made, arg32(3)).of("cuGreenCtxCreate"),
		observer(opGreenConvert, made, arg(2)).of("cuCtxFromGreenCtx"),
		releaser(opGreenDestroy, arg(1)).at(apis.AtEntryAndReturn).of("cuGreenCtxDestroy"),

		observer(opSetCurrent, arg(1)).of("cuCtxSetCurrent"),
		observer(opPushCurrent, arg(1)).of("cuCtxPushCurrent_v2", "cuCtxPushCurrent"),
		observer(opPopCurrent).of("cuCtxPopCurrent_v2", "cuCtxPopCurrent"),
	)
}

func deviceHooks() []apis.Hook {
	return slices.Concat(
		observer(opDeviceCount, field32(1, 0)).of("cuDeviceGetCount"),
		observer(opDeviceUUID, arg32(2), field(1, 0), field(1, 8)).of("cuDeviceGetUuid_v2", "cuDeviceGetUuid"),
		observer(opDevicePCI, arg32(3), arg(1)).withText().of("cuDeviceGetPCIBusId"),
		observer(opDeviceName, arg32(3), arg(1)).withText().of("cuDeviceGetName"),
		observer(opDeviceTotal, arg32(2), made).of("cuDeviceTotalMem_v2"),
	)
}

func graphHooks() []apis.Hook {
	// Kernel launches are too many to hook, but a graph's launch stands for many
	// kernels, and it is there that a graph takes its memory.
	launch := creator(opMayFail).hot()
	launch.quiet = true
	return slices.Concat(
		observer(opCaptureBegin, arg(1)).
			of("cuStreamBeginCapture_v2", "cuStreamBeginCapture_v2_ptsz", "cuStreamBeginCapture", "cuStreamBeginCapture_ptsz"),
		observer(opCaptureBegin, arg(1), arg(2)).of("cuStreamBeginCaptureToGraph", "cuStreamBeginCaptureToGraph_ptsz"),
		observer(opCaptureBegin, arg(1), arg(3)).of("cuStreamBeginRecaptureToGraph", "cuStreamBeginRecaptureToGraph_ptsz"),
		creator(opCaptureEnd, arg(1), apis.Out(2)).of("cuStreamEndCapture", "cuStreamEndCapture_ptsz"),
		observer(opGraphAddNode).of("cuGraphAddMemAllocNode"),
		observer(opGraphAddNode, field32(5, 0)).of("cuGraphAddNode"),
		observer(opGraphAddNode, field32(6, 0)).of("cuGraphAddNode_v2", "cuGraphAddNode_v3"),
		creator(opGraphCreate, made).of("cuGraphCreate", "cuGraphClone"),
		releaser(opGraphDestroy, arg(1)).of("cuGraphDestroy"),
		creator(opExecCreate, made).of("cuGraphInstantiateWithFlags", "cuGraphInstantiateWithParams",
			"cuGraphInstantiateWithParams_ptsz", "cuGraphInstantiate_v2", "cuGraphInstantiate"),
		releaser(opExecDestroy, arg(1)).of("cuGraphExecDestroy"),
		launch.of("cuGraphLaunch", "cuGraphLaunch_ptsz", "cuGraphUpload", "cuGraphUpload_ptsz"),
	)
}

func handleHooks() []apis.Hook {
	return slices.Concat(
		creator(opStreamCreate, made).hot().of("cuStreamCreate", "cuStreamCreateWithPriority"),
		creator(opStreamCreate, made, arg(2)).hot().of("cuGreenCtxStreamCreate"),
		releaser(opStreamDestroy, arg(1)).hot().of("cuStreamDestroy_v2", "cuStreamDestroy"),
		creator(opEventCreate, made).hot().of("cuEventCreate", "cuIpcOpenEventHandle"),
		releaser(opEventDestroy, arg(1)).hot().of("cuEventDestroy_v2", "cuEventDestroy"),
		creator(opModuleLoad, made).of("cuModuleLoad", "cuModuleLoadData", "cuModuleLoadDataEx", "cuModuleLoadFatBinary"),
		releaser(opModuleUnload, arg(1)).waiting().of("cuModuleUnload"),
		creator(opLibraryLoad, made).of("cuLibraryLoadData", "cuLibraryLoadFromFile"),
		releaser(opLibraryUnload, arg(1)).waiting().of("cuLibraryUnload"),
	)
}

func lookUpHooks() []apis.Hook {
	lookUp := apis.LookUp{NameArg: 1, AddressArg: 2, OnlyExports: true}
	return []apis.Hook{
		{Symbol: "cuGetProcAddress_v2", Op: uint8(opLookUp), LookUp: lookUp},
		{Symbol: "cuGetProcAddress", Op: uint8(opLookUp), LookUp: lookUp},
	}
}
