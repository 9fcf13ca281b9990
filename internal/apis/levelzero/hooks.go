// Package levelzero traces Intel's Level Zero at its loader, through which SYCL and
// PyTorch's XPU back end take their memory.
package levelzero

import (
	"runtime"
	"slices"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/apis"
)

const (
	typePointer events.TypeID = 1 + iota
	typePhysical
	typeMapping
	typeIPC
	typeContext
)

// API is Level Zero's core interface.
var API = &apis.API{
	Name:        "levelzero",
	Signature:   []string{"zeMemAllocDevice"},
	SkipSONames: []string{"libze_intel", "libze_null", "libze_tracing", "libze_validation"},
	Library: apis.Library{
		Names: []string{"libze_loader"}, DispatcherText: "ZE_ENABLE_ALT_DRIVERS", VendorExport: "zeGetMemProcAddrTable",
		StartUp: []string{"zeInit", "zeInitDrivers"},
	},
	Frames: apis.Frames{
		Modules:   []string{"libze_", "libsycl", "libur_", "libumf", "libpi_"},
		Functions: []string{"sycl::"},
		Files:     []string{"/include/sycl/"},
	},
	Hooks: slices.Concat(hooks,
		apis.BlindSpots("Level Zero images", "zeImageCreate"),
		apis.NewerAllocators("zeMemAlloc", "zeMemFree", "zePhysicalMemCreate")),
	Types: []events.Type{
		{ID: typePointer, API: "levelzero", Name: "ze_pointer"},
		{ID: typePhysical, API: "levelzero", Name: "ze_physical_mem_handle_t"},
		{ID: typeMapping, API: "levelzero", Name: "ze_mapping"},
		{ID: typeIPC, API: "levelzero", Name: "ze_ipc_mem_handle_t", Role: events.RoleHandle},
		{ID: typeContext, API: "levelzero", Name: "ze_context_handle_t", Role: events.RoleContext},
	},
	NewTranslator: newTranslator,
}

const (
	opAllocateDevice uint8 = iota
	opAllocateShared
	opAllocateHost
	opFree
	opPhysicalCreate
	opPhysicalDestroy
	opMap
	opUnmap
	opIPCOpen
	opIPCClose
	opContextCreate
	opContextDestroy
	opProperties
	opAddress
)

// Every creator's values begin with the first two of these.
const (
	valueMade = iota
	valueContext
	valueSize
	valueDevice
	valueImported // read if the descriptor's chain imports memory
	valueFlags    // of physical memory
)

const structureImportDescriptor = 0x19

var arg, made = apis.Arg, apis.Out

var hooks = []apis.Hook{
	allocator("zeMemAllocDevice", opAllocateDevice, 6, 3, arg(5)),
	allocator("zeMemAllocShared", opAllocateShared, 7, 4, arg(6)),
	allocator("zeMemAllocHost", opAllocateHost, 5, 3, arg(1)),
	releaser("zeMemFree", opFree, arg(2)),
	releaser("zeMemFreeExt", opFree, arg(3)),

	creator("zePhysicalMemCreate", opPhysicalCreate, 4, apis.Field(3, 24), arg(2), imports(3), apis.Field32(3, 16)),
	releaser("zePhysicalMemDestroy", opPhysicalDestroy, arg(2)),
	{Symbol: "zeVirtualMemMap", Op: opMap, Stack: apis.WithStack, Values: []apis.Value{arg(2), arg(1), arg(3), arg(4), arg(5)}},
	releaser("zeVirtualMemUnmap", opUnmap, arg(2), arg(3)),

	creator("zeMemOpenIpcHandle", opIPCOpen, ipcResultArg()),
	releaser("zeMemCloseIpcHandle", opIPCClose, arg(2)),

	creator("zeContextCreate", opContextCreate, 3),
	creator("zeContextCreateEx", opContextCreate, 5),
	{Symbol: "zeContextDestroy", Op: opContextDestroy, When: apis.AtEntryAndReturn, Values: []apis.Value{arg(1)}},

	{
		Symbol: "zeDeviceGetProperties", Op: opProperties, Values: []apis.Value{arg(1), arg(2)},
		Blob: apis.Blob{Kind: apis.FixedBlob, Value: 1, Size: propertiesBytes},
	},
	{Symbol: "zeDevicePciGetPropertiesExt", Op: opAddress, Values: []apis.Value{arg(1), apis.Field(2, 16), apis.Field(2, 24)}},
}

// ipcResultArg allows for the handle, a structure of 64 bytes. x86-64 passes that on the
// stack, where it takes no argument's place, and arm64 by its address.
func ipcResultArg() uint8 {
	if runtime.GOARCH == "arm64" {
		return 5
	}
	return 4
}

func imports(descriptorArg uint8) apis.Value {
	return apis.Chained(descriptorArg, structureImportDescriptor, 16, 4)
}

func creator(symbol string, op, resultArg uint8, more ...apis.Value) apis.Hook {
	return apis.Hook{Symbol: symbol, Op: op, Stack: apis.WithStack, Values: append([]apis.Value{made(resultArg), arg(1)}, more...)}
}

func allocator(symbol string, op, resultArg, sizeArg uint8, device apis.Value) apis.Hook {
	hook := creator(symbol, op, resultArg, arg(sizeArg), device, imports(2))
	hook.SizeArg = sizeArg
	return hook
}

func releaser(symbol string, op uint8, values ...apis.Value) apis.Hook {
	return apis.Hook{Symbol: symbol, Op: op, When: apis.AtEntryAndFailure, Stack: apis.ReleaseStack, Values: values}
}
