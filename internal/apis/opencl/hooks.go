// Package opencl hooks the OpenCL API and turns its calls into events.
package opencl

import (
	"slices"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/apis"
	"github.com/gpumemtop/gpumemtop/internal/apis/usm"
)

const (
	typeMem events.TypeID = 1 + iota
	typeSVM
	typeContext
	typeQueue
	typeProgram
	typeKernel
	typeSampler
	typeEvent
	typeMapping
	typeUSM
)

// The names that a trace gives to this API and its types.
const (
	Name        = "opencl"
	MemType     = "cl_mem"
	SVMType     = "svm_pointer"
	ContextType = "cl_context"
	QueueType   = "cl_command_queue"
	ProgramType = "cl_program"
	KernelType  = "cl_kernel"
	SamplerType = "cl_sampler"
	EventType   = "cl_event"
	MappingType = "cl_mapping"
	USMType     = "usm_pointer"
)

// API is OpenCL, as an ICD loader or a library that replaces one exports it.
var API = &apis.API{
	Name:      Name,
	Signature: []string{"clCreateBuffer"},
	SkipSONames: []string{
		"libamdocl", "libnvidia-opencl", "libigdrcl", "libintelocl", "libMesaOpenCL", "libRusticlOpenCL",
		"liboclgrind-rt-icd",
	},
	Library: apis.Library{
		Names: []string{"libOpenCL"}, DispatcherText: "OCL_ICD_VENDORS", VendorExport: "clGetExtensionFunctionAddress",
		VendorDevices: map[string]string{"libnvidia-opencl": "/dev/nvidia-uvm", "libamdocl": "/dev/kfd"},
		VendorPlugin:  "libpocl-devices-",
		StartUp:       []string{"clGetPlatformIDs", "clGetDeviceIDs", "clCreateContextFromType"},
	},
	Frames: apis.Frames{
		Modules:   []string{"libOpenCL", "libpocl", "liboclgrind", "libamdocl", "libnvidia-", "libigdrcl", "libintelocl"},
		Functions: []string{"cl::", "boost::compute::", "github.com/jgillich/go-opencl/", "ocl::", "ocl_core::", "opencl3::", "cl3::"},
		Files:     []string{"/CL/cl.hpp", "/CL/cl2.hpp", "/CL/opencl.hpp"},
	},
	Hooks: slices.Concat(storageHooks, usm.Hooks(opUSMAlloc, opUSMFree), handleHooks, referenceHooks(), commandHooks(),
		queryHooks, blindSpots()),
	Types: []events.Type{
		{ID: typeMem, Name: MemType, API: Name, Role: events.RoleStorage},
		{ID: typeSVM, Name: SVMType, API: Name, Role: events.RoleStorage},
		{ID: typeContext, Name: ContextType, API: Name, Role: events.RoleContext},
		{ID: typeQueue, Name: QueueType, API: Name, Role: events.RoleHandle},
		{ID: typeProgram, Name: ProgramType, API: Name, Role: events.RoleHandle},
		{ID: typeKernel, Name: KernelType, API: Name, Role: events.RoleHandle},
		{ID: typeSampler, Name: SamplerType, API: Name, Role: events.RoleHandle},
		{ID: typeEvent, Name: EventType, API: Name, Role: events.RoleHandle, Deep: true},
		{ID: typeMapping, Name: MappingType, API: Name, Role: events.RoleStorage},
		{ID: typeUSM, Name: USMType, API: Name, Role: events.RoleStorage},
	},
	Reentrant:     true, // destructor callbacks release other objects
	NewTranslator: newTranslator,
}

const (
	opBuffer uint8 = iota
	opSubBuffer
	opImage
	opImage2D
	opImage3D
	opPipe
	opImport
	opSVMAlloc
	opSVMFree
	opUSMAlloc
	opUSMFree
	opEnqueueSVMFree
	opContext
	opContextFromType
	opQueue
	opProgram
	opKernel
	opCloneKernel
	opAllKernels
	opSampler
	opUserEvent
	opEnqueue
	opTransfer
	opMap
	opUnmap
	opFinish
	opWaitForEvents
	opFlush
	opDeviceIDs
	opDeviceInfo
	opContextInfo
	opResolve

	// An object's type is added to these.
	opRetain  uint8 = 64
	opRelease uint8 = 128
)

// Every creator's values begin with the first two of these, and those of a
// creator in a context with the first three.
const (
	valueParent = iota
	valueError
	valueDispatch
	valueFlags
	valueHost
	valueSize
)

// An image has these in place of valueSize.
const (
	valueFormat = valueSize + iota
	valueWidth
	valueHeight
	valueDepth
	valueImageType
	valueArraySize
	valueMipLevels
	valueViewed
)

func errorAt(n uint8) apis.Value {
	return apis.Value{From: apis.FromMemoryOnFailure, Arg: n, Width: 4}
}

// dispatchOf is the first word of an object, which points into its vendor's library.
func dispatchOf(n uint8) apis.Value { return apis.Field(n, 0) }

// contextDispatch matters only for a context whose creation was not seen, so one
// that takes over another's address does no harm.
var contextDispatch = apis.Value{From: apis.FromSteadyMemory, Arg: 1, Width: 8}

func creator(symbol string, op, errorArg uint8, more ...apis.Value) apis.Hook {
	return apis.Hook{
		Symbol: symbol, Op: op, Success: apis.ResultNonZero, Stack: apis.WithStack,
		Values: append([]apis.Value{apis.Arg(1), errorAt(errorArg)}, more...),
	}
}

func storageCreator(symbol string, op, errorArg, flagsArg uint8, more ...apis.Value) apis.Hook {
	return creator(symbol, op, errorArg, append([]apis.Value{contextDispatch, apis.Arg(flagsArg)}, more...)...)
}

func bufferCreator(symbol string, flagsArg uint8) apis.Hook {
	hook := storageCreator(symbol, opBuffer, flagsArg+3, flagsArg, apis.Arg(flagsArg+2), apis.Arg(flagsArg+1))
	hook.SizeArg = flagsArg + 1
	return hook
}

func imageCreator(symbol string, flagsArg uint8) apis.Hook {
	format, desc := flagsArg+1, flagsArg+2
	return storageCreator(symbol, opImage, flagsArg+4, flagsArg, apis.Arg(flagsArg+3),
		apis.Field(format, 0), apis.Field(desc, 8), apis.Field(desc, 16), apis.Field(desc, 24),
		apis.Field32(desc, 0), apis.Field(desc, 32), apis.Field32(desc, 56), apis.Field(desc, 64))
}

// withProperties adds the list in argument 2. Its length is not known, and a read
// that runs off its page fails, so the first key is also the hook's last value.
func withProperties(hook apis.Hook) apis.Hook {
	hook.Blob = apis.Blob{Kind: apis.FixedBlob, Value: uint8(len(hook.Values)), Size: 128}
	hook.Values = append(hook.Values, apis.Arg(2), apis.Field(2, 0))
	return hook
}

var storageHooks = []apis.Hook{
	bufferCreator("clCreateBuffer", 2),
	withProperties(bufferCreator("clCreateBufferWithProperties", 3)),
	creator("clCreateSubBuffer", opSubBuffer, 5, apis.Arg(2), apis.Field(4, 0), apis.Field(4, 8)),
	imageCreator("clCreateImage", 2),
	withProperties(imageCreator("clCreateImageWithProperties", 3)),
	storageCreator("clCreateImage2D", opImage2D, 8, 2, apis.Arg(7), apis.Field(3, 0), apis.Arg(4), apis.Arg(5)),
	storageCreator("clCreateImage3D", opImage3D, 10, 2, apis.Arg(9), apis.Field(3, 0), apis.Arg(4), apis.Arg(5), apis.Arg(6)),
	storageCreator("clCreatePipe", opPipe, 6, 2, apis.Arg32(3), apis.Arg32(4)),
	storageCreator("clCreateFromGLBuffer", opImport, 4, 2),
	storageCreator("clCreateFromGLRenderbuffer", opImport, 4, 2),
	storageCreator("clCreateFromGLTexture", opImport, 6, 2),
	storageCreator("clCreateFromGLTexture2D", opImport, 6, 2),
	storageCreator("clCreateFromGLTexture3D", opImport, 6, 2),
	storageCreator("clCreateFromEGLImageKHR", opImport, 6, 4),
	{
		Symbol: "clSVMAlloc", Op: opSVMAlloc, Success: apis.ResultNonZero, Stack: apis.WithStack, SizeArg: 3,
		Values: []apis.Value{apis.Arg(1), apis.Arg(3), dispatchOf(1), apis.Arg(2)},
	},
	{Symbol: "clSVMFree", Op: opSVMFree, When: apis.AtEntry, Stack: apis.ReleaseStack, Values: []apis.Value{apis.Arg(2)}},
	{
		Symbol: "clEnqueueSVMFree", Op: opEnqueueSVMFree, When: apis.AtEntryAndReturn, Stack: apis.WithStack, Submits: true,
		CallsBack: true,
		Values:    []apis.Value{apis.Out(8), apis.Arg(1), apis.Arg32(2), apis.Arg(3), apis.Arg(4)},
		Blob:      apis.Blob{Kind: apis.ArrayBlob, Count: 2, Value: 3, Size: 8},
	},
}

// namingLibrary adds the name of the file that valueDispatch points into.
func namingLibrary(hook apis.Hook) apis.Hook {
	hook.Blob = apis.Blob{Kind: apis.FileNameBlob, Value: valueDispatch}
	return hook
}

func deep(hook apis.Hook) apis.Hook {
	hook.Deep = true
	return hook
}

func callingBack(hook apis.Hook) apis.Hook {
	hook.CallsBack = true
	return hook
}

var resultDispatch = apis.Value{From: apis.FromResultMemory, Width: 8}

var handleHooks = []apis.Hook{
	namingLibrary(creator("clCreateContext", opContext, 6, resultDispatch, apis.Arg32(2), apis.Field(3, 0))),
	namingLibrary(creator("clCreateContextFromType", opContextFromType, 5, resultDispatch, apis.Arg(2))),
	namingLibrary(creator("clCreateCommandQueue", opQueue, 4, dispatchOf(1), apis.Arg(2), apis.Arg(3))),
	namingLibrary(creator("clCreateCommandQueueWithProperties", opQueue, 4,
		dispatchOf(1), apis.Arg(2), apis.Field(3, 8), apis.Field(3, 0))),
	creator("clCreateProgramWithSource", opProgram, 5),
	creator("clCreateProgramWithBinary", opProgram, 7),
	creator("clCreateProgramWithBuiltInKernels", opProgram, 5),
	creator("clCreateProgramWithIL", opProgram, 4),
	callingBack(creator("clLinkProgram", opProgram, 9)),
	creator("clCreateKernel", opKernel, 3),
	creator("clCloneKernel", opCloneKernel, 2),
	{
		Symbol: "clCreateKernelsInProgram", Op: opAllKernels, Stack: apis.WithStack,
		Values: []apis.Value{apis.Arg(1), apis.Arg32(2), apis.Arg(3), apis.Field32(4, 0)},
		Blob:   apis.Blob{Kind: apis.ArrayBlob, Count: 1, Value: 2, Size: 8},
	},
	creator("clCreateSampler", opSampler, 5),
	creator("clCreateSamplerWithProperties", opSampler, 3),
	deep(creator("clCreateUserEvent", opUserEvent, 2)),
	deep(creator("clCreateEventFromGLsyncKHR", opUserEvent, 3)),
	deep(creator("clCreateEventFromEGLSyncKHR", opUserEvent, 4)),
}

func referenceHooks() (hooks []apis.Hook) {
	for _, counted := range []struct {
		noun string
		id   events.TypeID
	}{
		{"MemObject", typeMem}, {"Context", typeContext}, {"CommandQueue", typeQueue}, {"Program", typeProgram},
		{"Kernel", typeKernel}, {"Sampler", typeSampler}, {"Event", typeEvent},
	} {
		handle, hot := []apis.Value{apis.Arg(1)}, counted.id == typeEvent
		hooks = append(hooks,
			apis.Hook{Symbol: "clRetain" + counted.noun, Op: opRetain + uint8(counted.id), Values: handle,
				Stack: apis.RetainStack, Deep: hot},
			apis.Hook{
				Symbol: "clRelease" + counted.noun, Op: opRelease + uint8(counted.id), When: apis.AtEntryAndFailure,
				Values: handle, Stack: apis.ReleaseStack, Deep: hot, CallsBack: true, TakenToSucceed: true,
			})
	}
	return hooks
}

var queryHooks = []apis.Hook{
	namingLibrary(apis.Hook{
		Symbol: "clGetDeviceIDs", Op: opDeviceIDs, Quiet: true,
		Values: []apis.Value{apis.Out(4), apis.Arg(2), dispatchOf(1)},
	}),
	{
		Symbol: "clGetDeviceInfo", Op: opDeviceInfo, Quiet: true,
		Values: []apis.Value{apis.Arg(4), apis.Arg(1), apis.Arg32(2), apis.Field32(4, 0), apis.Field(4, 0), apis.Field(4, 8),
			apis.Field(4, 16)},
		Blob: apis.Blob{Kind: apis.StringBlob, Value: 0},
		// A filter has room for eight values. Without the last bit, one of them covers infoVendorID too.
		Only: apis.Filter{Arg: 2, Mask: ^uint32(1), In: []uint32{
			infoType, infoMaxAllocation, infoMemorySize &^ 1, infoName &^ 1, infoUUID, infoPCI &^ 1, infoBusNVIDIA,
			infoTopologyAMD &^ 1,
		}},
	},
	{
		Symbol: "clGetContextInfo", Op: opContextInfo,
		Values: []apis.Value{apis.Arg(1), apis.Out(4), apis.Out(5)},
		Only:   apis.Filter{Arg: 2, In: []uint32{infoContextDevices}},
	},
	apis.LookUpHook("clGetExtensionFunctionAddress", opResolve, 1),
	apis.LookUpHook("clGetExtensionFunctionAddressForPlatform", opResolve, 2),
}

func blindSpots() (hooks []apis.Hook) {
	for _, symbol := range []string{
		"clCreateBufferWithPropertiesINTEL", "clCreateImageWithPropertiesINTEL", "clCreateFromVA_APIMediaSurfaceINTEL",
		"clSVMAllocWithPropertiesKHR", "clSVMAllocARM", "clImportMemoryARM", "clCreateBufferNV",
	} {
		hooks = append(hooks, apis.Hook{Symbol: symbol, Found: apis.LookedUp, When: apis.AtEntry, BlindSpot: "OpenCL's " + symbol})
	}
	return append(hooks, apis.NewerAllocators("clCreateBuffer", "clCreateImage", "clSVMAlloc")...)
}
