package cuda

import (
	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/apis"
	"github.com/gpumemtop/gpumemtop/internal/apis/perthread"
	"github.com/gpumemtop/gpumemtop/internal/apis/refcount"
)

// maxHandles bounds each table of contexts, streams, pools and captures. What does
// not fit is treated like an object that is older than the trace.
const maxHandles = 1 << 16

type operation uint8

const (
	opAlloc operation = iota
	opAllocPitch
	opAllocManaged
	opAllocHost
	opAllocAsync
	opAllocAsyncPerThread
	opImportPointer
	opFree
	opRegister
	opUnregister
	opPoolCreate
	opPoolAtLocation
	opPoolOfDevice
	opPoolDestroy
	opArrayCreate
	opMipmapCreate
	opArrayDestroy
	opMipmapDestroy
	opIPCOpen
	opIPCClose
	opExternalImport
	opExternalDestroy
	opVirtualCreate
	opVirtualImport
	opVirtualRetain
	opVirtualRelease
	opMap
	opUnmap
	opContextCreate
	opContextAttach
	opContextDetach
	opContextDestroy
	opPrimaryRetain
	opPrimaryRelease
	opPrimaryReset
	opGreenCreate
	opGreenConvert
	opGreenDestroy
	opSetCurrent
	opPushCurrent
	opPopCurrent
	opDeviceCount
	opDeviceUUID
	opDevicePCI
	opDeviceName
	opDeviceTotal
	opCaptureBegin
	opCaptureEnd
	opGraphAddNode
	opGraphCreate
	opGraphDestroy
	opExecCreate
	opExecDestroy
	opMayFail
	opStreamCreate
	opStreamDestroy
	opEventCreate
	opEventDestroy
	opModuleLoad
	opModuleUnload
	opLibraryLoad
	opLibraryUnload
	opLookUp
	operations
)

type handler func(*translator, *apis.Call, *apis.Emitter)

var handlers = [operations]handler{
	opAlloc:               allocator(typePointer, events.KindDevice),
	opAllocManaged:        allocator(typePointer, events.KindManaged),
	opAllocHost:           allocator(typePointer, events.KindHost),
	opAllocPitch:          (*translator).allocatePitched,
	opAllocAsync:          asyncAllocator(legacyStream),
	opAllocAsyncPerThread: asyncAllocator(perThreadStream),
	opImportPointer:       (*translator).importPointer,
	opFree:                destroyer(typePointer),
	opRegister:            allocator(typeRegistered, events.KindHost),
	opUnregister:          destroyer(typeRegistered),
	opPoolCreate:          (*translator).createPool,
	opPoolAtLocation:      ifSuccessful((*translator).notePoolAtLocation),
	opPoolOfDevice:        ifSuccessful((*translator).notePoolOfDevice),
	opPoolDestroy:         (*translator).destroyPool,
	opArrayCreate:         arrayCreator(typeArray),
	opMipmapCreate:        arrayCreator(typeMipmap),
	opArrayDestroy:        destroyer(typeArray),
	opMipmapDestroy:       destroyer(typeMipmap),
	opIPCOpen:             (*translator).openIPC,
	opIPCClose:            countedReleaser(typeIPC),
	opExternalImport:      allocator(typeExternal, events.KindImported),
	opExternalDestroy:     destroyer(typeExternal),

	opVirtualCreate:  (*translator).createVirtual,
	opVirtualImport:  (*translator).importVirtual,
	opVirtualRetain:  ifSuccessful((*translator).retainVirtual),
	opVirtualRelease: countedReleaser(typeVirtual),
	opMap:            (*translator).mapVirtual,
	opUnmap:          (*translator).unmapVirtual,

	opContextCreate:  (*translator).createContext,
	opContextAttach:  ifSuccessful((*translator).attachContext),
	opContextDetach:  (*translator).destroyContext,
	opContextDestroy: (*translator).destroyContext,
	opPrimaryRetain:  (*translator).retainPrimary,
	opPrimaryRelease: ifSuccessful((*translator).releasePrimary),
	opPrimaryReset:   ifSuccessful((*translator).resetPrimary),
	opGreenCreate:    (*translator).createGreen,
	opGreenConvert:   ifSuccessful((*translator).convertGreen),
	opGreenDestroy:   (*translator).destroyGreen,
	opSetCurrent:     ifSuccessful((*translator).setCurrent),
	opPushCurrent:    ifSuccessful((*translator).pushCurrent),
	opPopCurrent:     ifSuccessful((*translator).popCurrent),

	opDeviceCount: ifSuccessful((*translator).noteDeviceCount),
	opDeviceUUID:  ifSuccessful((*translator).noteDevice),
	opDevicePCI:   ifSuccessful((*translator).noteDevice),
	opDeviceName:  ifSuccessful((*translator).noteDevice),
	opDeviceTotal: ifSuccessful((*translator).noteDevice),

	opCaptureBegin: ifSuccessful((*translator).beginCapture),
	opCaptureEnd:   (*translator).endCapture,
	opGraphAddNode: ifSuccessful((*translator).addGraphNode),
	opGraphCreate:  freeHandleCreator(typeGraph),
	opGraphDestroy: destroyer(typeGraph),
	opExecCreate:   ownedHandleCreator(typeGraphExec),
	opExecDestroy:  destroyer(typeGraphExec),
	opMayFail:      (*translator).noteFailure,

	opStreamCreate:  (*translator).createStream,
	opStreamDestroy: (*translator).destroyStream,
	opEventCreate:   ownedHandleCreator(typeEvent),
	opEventDestroy:  destroyer(typeEvent),
	opModuleLoad:    ownedHandleCreator(typeModule),
	opModuleUnload:  destroyer(typeModule),
	opLibraryLoad:   freeHandleCreator(typeLibrary),
	opLibraryUnload: destroyer(typeLibrary),

	opLookUp: func(*translator, *apis.Call, *apis.Emitter) {},
}

type translator struct {
	process apis.Process
	devices devices
	counted *refcount.Table
	threads perthread.State[thread]

	contexts  map[uint64]*context // by handle
	primaries map[ordinal]*context
	doubted   []*context // see releasePrimary
	// unseen stands for the context of each thread that was not seen to choose one.
	unseen *context
	owners uint64
	// usedDevice is the device of every context so far, if severalUsed is false.
	usedDevice  ordinal
	severalUsed bool

	pools    map[uint64]place
	streams  map[uint64]*context
	captures map[capture]uint64 // to the graph that is added to, or 0 for a new one
}

func newTranslator(process apis.Process) apis.Translator {
	return &translator{
		process:    process,
		devices:    devices{process: process, known: map[ordinal]*device{}},
		counted:    refcount.New(typeVirtual, typeMapping),
		contexts:   map[uint64]*context{},
		primaries:  map[ordinal]*context{},
		unseen:     &context{device: unknownOrdinal},
		usedDevice: unknownOrdinal,
		pools:      map[uint64]place{},
		streams:    map[uint64]*context{},
		captures:   map[capture]uint64{},
	}
}

func (t *translator) Translate(call *apis.Call, out *apis.Emitter) {
	if len(t.doubted) > 0 && call.Returned && !call.Failed {
		t.confirmReleases(out)
	}
	handlers[call.Hook.Op](t, call, out)
	if call.Unfollowed && call.Hook.When == apis.AtEntryAndReturn {
		call.Returned = true // it is taken to succeed
		handlers[call.Hook.Op](t, call, out)
	}
}

func ifSuccessful(handle handler) handler {
	return func(t *translator, call *apis.Call, out *apis.Emitter) {
		if !call.Failed {
			handle(t, call, out)
		}
	}
}

// succeeded reports whether a call made the object in Values[0]. If it did not, or
// if the object's handle could not be read, the stream is told.
func succeeded(call *apis.Call, out *apis.Emitter, device events.DeviceID, size uint64) bool {
	switch {
	case call.Failed:
		out.Fail(device, size, failure(call.Result))
	case !call.Read(0) && size > 0:
		out.Gap(events.GapUnknownSize, "the result of "+call.Hook.Symbol+" could not be read")
	}
	// A request for no bytes can succeed with a null pointer.
	return !call.Failed && call.Values[0] != 0
}

// destroyer handles a function that frees Values[0].
func destroyer(objectType events.TypeID) handler {
	return func(_ *translator, call *apis.Call, out *apis.Emitter) { refcount.ReleaseOnly(call, out, objectType) }
}

func countedReleaser(objectType events.TypeID) handler {
	return func(t *translator, call *apis.Call, out *apis.Emitter) { t.counted.Release(call, out, objectType) }
}

// remember adds to a table unless it is full.
func remember[K comparable, V any](table map[K]V, key K, value V) {
	if _, ok := table[key]; ok || len(table) < maxHandles {
		table[key] = value
	}
}
