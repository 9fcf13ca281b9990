package cuda

import (
	"testing"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/apis"
	"github.com/gpumemtop/gpumemtop/internal/apis/apistest"
	"github.com/gpumemtop/gpumemtop/internal/dev/testrig/expect"
	"github.com/gpumemtop/gpumemtop/internal/host/hardware"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

const (
	contextA, contextB = 0xa000, 0xb000
	streamA, streamB   = 0xa100, 0xb100
	invalidValue       = 1
)

type held = map[string]uint64

// withTwoDevices starts a process that knows the devices a and b, and uses a.
func withTwoDevices(t testing.TB) *apistest.Process {
	p := apistest.Start(t, API, apistest.Machine{Hardware: []hardware.Device{card("a", "H100"), card("b", "H100")}})
	p.Call("cuDeviceGetCount", 2)
	p.Call("cuDevicePrimaryCtxRetain", contextA, 0)
	p.Call("cuCtxSetCurrent", contextA)
	return p
}

func TestEachThreadHasItsOwnContext(t *testing.T) {
	p := withTwoDevices(t)
	p.Thread = 2
	p.Call("cuCtxSetCurrent", contextB) // the runtime does this before it retains
	p.Call("cuDevicePrimaryCtxRetain", contextB, 1)
	p.Call("cuMemAlloc_v2", 0x100, 1)
	p.Begin("cuCtxPushCurrent_v2", contextA)(invalidValue)
	p.Call("cuMemAlloc_v2", 0x200, 2)
	p.Thread = 1
	p.Call("cuMemAlloc_v2", 0x300, 4)
	expect.Equal(t, "held", p.Held(), held{"a": 4, "b": 3})

	p.Begin("cuDevicePrimaryCtxReset", 0)(invalidValue)
	p.Call("cuDevicePrimaryCtxReset", 1)
	expect.Equal(t, "after a reset", p.Held(), held{"a": 4})
	expect.Equal(t, "gaps", p.Gaps(), nil)
}

func TestContextHandleIsReusedBeforeItsDestroyReturns(t *testing.T) {
	p := withTwoDevices(t)
	p.Call("cuCtxCreate_v2", contextB, 0)
	p.Call("cuMemAlloc_v2", 0x100, 1)
	finishDestroy := p.Begin("cuCtxDestroy_v2", contextB)
	p.Thread = 2
	p.Call("cuCtxCreate_v3", contextB, 1)
	p.Call("cuMemAlloc_v2", 0x200, 2)
	finishDestroy(0)
	p.Call("cuMemAlloc_v2", 0x300, 4)
	expect.Equal(t, "held", p.Held(), held{"b": 6})
	expect.Equal(t, "contexts", p.Books().Handles["CUcontext"], snapshot.HandleCount{Created: 3, Live: 2})
}

func TestOnlyTheLastDetachEndsAContext(t *testing.T) {
	p := withTwoDevices(t)
	p.Call("cuCtxCreate_v2", contextB, 1)
	p.Call("cuCtxAttach", contextB)
	p.Call("cuMemAlloc_v2", 0x100, 1)
	p.Call("cuCtxDetach", contextB)
	expect.Equal(t, "after one", p.Held(), held{"b": 1})
	p.Call("cuCtxDetach", contextB)
	p.Call("cuMemAlloc_v2", 0x200, 2)
	expect.Equal(t, "after both", p.Held(), held{"a": 2})
}

func TestGreenContextAllocatesInThePrimaryOne(t *testing.T) {
	const green = 0xc000
	p := withTwoDevices(t)
	p.Call("cuGreenCtxCreate", green, 1)
	p.Call("cuCtxFromGreenCtx", contextB, green)
	p.Call("cuCtxSetCurrent", contextB)
	p.Call("cuMemAlloc_v2", 0x100, 1)
	expect.Equal(t, "held", p.Held(), held{"b": 1})
	p.Call("cuGreenCtxDestroy", green)
	expect.Equal(t, "after the last reference", p.Held(), held{})
}

func TestAfterALateStart(t *testing.T) {
	p := apistest.Start(t, API, apistest.Machine{Late: true, Hardware: []hardware.Device{card("a", "H100")}})
	p.Call("cuCtxSetCurrent", contextA)
	p.Call("cuMemAlloc_v2", 0x100, 1)
	p.Thread = 2
	p.Call("cuMemAlloc_v2", 0x200, 2)
	p.Call("cuDevicePrimaryCtxRetain", contextA, 0)
	p.Call("cuDevicePrimaryCtxRelease_v2", 0)
	expect.Equal(t, "after a library's retain and release", p.Held(), held{"a": 3})
	p.Call("cuDevicePrimaryCtxReset", 0)
	expect.Equal(t, "after a reset", p.Held(), held{})
}

func TestEndOfAContextBesideMemoryOfUnknownContext(t *testing.T) {
	p := withTwoDevices(t)
	p.Thread = 2
	p.Call("cuMemAlloc_v2", 0x100, 1)
	expect.Equal(t, "held", p.Held(), held{"unknown": 1})
	p.Call("cuDevicePrimaryCtxReset", 0)
	expect.Equal(t, "gaps", p.Gaps(), []events.GapKind{events.GapUnknownOwner})
}

func TestAsyncMemoryLiesWithItsStreamOrPool(t *testing.T) {
	const managedPool, unseenPool = 0xd000, 0xd100
	p := withTwoDevices(t)
	p.Call("cuCtxCreate_v4", contextB, 1)
	p.Call("cuStreamCreate", streamB)
	p.Call("cuCtxPopCurrent_v2")
	p.Call("cuMemAllocAsync", 0x100, 1, streamB)
	p.Call("cuMemAllocAsync_ptsz", 0x200, 2, 0)
	p.Call("cuMemAllocAsync", 0x300, 4, streamA)
	p.Call("cuMemPoolCreate", managedPool, allocationManaged, locationDevice, 1)
	p.Begin("cuMemPoolDestroy", managedPool)(invalidValue)
	p.Call("cuMemAllocFromPoolAsync", 0x400, 8, 0, managedPool)
	p.Call("cuMemAllocFromPoolAsync", 0x500, 16, 0, unseenPool)
	p.Call("cuCtxDestroy_v2", contextB)
	expect.Equal(t, "held", p.Held(), held{"a": 2, "b": 9, "unknown": 20, "kind:managed": 8, "kind:unknown": 16})
}

func TestCapture(t *testing.T) {
	const graph, captureInvalidated = 0xe000, 901
	p := withTwoDevices(t)
	p.Call("cuGraphCreate", graph)
	p.Call("cuStreamBeginCaptureToGraph", streamA, graph)
	p.Call("cuMemAllocAsync", 0x100, 1, 0)
	expect.Equal(t, "gaps after the legacy stream's allocation", p.Gaps(), nil)
	p.Call("cuMemAllocAsync", 0x200, 2, streamB)
	p.Call("cuStreamEndCapture", streamA, graph)
	p.Call("cuStreamBeginCapture_v2_ptsz", 0)
	p.Call("cuMemAllocAsync_ptsz", 0x300, 4, 0)
	p.Begin("cuStreamEndCapture_ptsz", 0)(captureInvalidated)
	p.Call("cuMemAllocAsync", 0x400, 8, streamA)
	expect.Equal(t, "held", p.Held(), held{"a": 9})
	expect.Equal(t, "gaps", p.Gaps(), []events.GapKind{events.GapGraphMemory})
	expect.Equal(t, "graphs", p.Books().Handles["CUgraph"], snapshot.HandleCount{Created: 1, Live: 1})
}

func TestOnlyAllocationNodesMarkAGap(t *testing.T) {
	p := withTwoDevices(t)
	p.Call("cuGraphAddNode_v2", 0)
	expect.Equal(t, "after a kernel node", p.Gaps(), nil)
	p.Call("cuGraphAddNode_v2", nodeTypeMemAlloc)
	p.Call("cuGraphAddMemAllocNode")
	expect.Equal(t, "allocation nodes", p.Books().Gaps[0].Count, 2)
}

func TestUnmapOfARangeWithHoles(t *testing.T) {
	p := withTwoDevices(t)
	for _, address := range []uint64{0x1000, 0x3000, 0x4000} {
		p.Call("cuMemCreate", address+1, 1, locationDevice, 1, 0x1000)
		p.Call("cuMemMap", address, 0x1000, 0, address+1)
		p.Call("cuMemRelease", address+1)
	}
	p.Begin("cuMemUnmap", 0, 0x8000)(invalidValue)
	expect.Equal(t, "after a failure", p.Held(), held{"b": 0x3000})
	p.Call("cuMemUnmap", 0x1000, 0x3000)
	expect.Equal(t, "held", p.Held(), held{"b": 0x1000})
}

func TestImportsAreNotTheProcessesMemory(t *testing.T) {
	p := withTwoDevices(t)
	p.Call("cuMemImportFromShareableHandle", 0x10)
	p.Call("cuMemMap", 0x1000, 4, 0, 0x10)
	p.Call("cuImportExternalMemory", 0x20, 8)
	p.Call("cuMemPoolImportPointer", 0x30)
	expect.Equal(t, "held", p.Held(), held{"kind:imported": 12})
	p.Call("cuMemUnmap", 0x1000, 4)
	p.Call("cuDestroyExternalMemory", 0x20)
	p.Call("cuMemFreeAsync", 0x30)
	expect.Equal(t, "frees", p.Books().ByKind[events.KindImported].Frees, 3)
}

func TestArraySizes(t *testing.T) {
	for name, test := range map[string]struct {
		values []uint64 // width, height, format, channels, depth, flags, levels
		want   uint64
	}{
		"one dimension":        {[]uint64{100, 0, 0x20, 2}, 800},
		"levels are clamped":   {[]uint64{4, 2, 0x01, 1, 0, 0, 99}, 8 + 2 + 1},
		"a volume shrinks":     {[]uint64{4, 4, 0x02, 1, 4, 0, 2}, 2 * (64 + 8)},
		"a cube keeps its six": {[]uint64{4, 4, 0x01, 1, 6, arrayCubemap, 2}, 6 * (16 + 4)},
		"compressed blocks":    {[]uint64{9, 4, 0x91, 4}, 3 * 8},
		"sparse":               {[]uint64{64, 64, 0x20, 4, 0, arraySparse}, 0},
	} {
		p := withTwoDevices(t)
		p.Call("cuMipmappedArrayCreate", append([]uint64{0x100}, test.values...)...)
		expect.Equal(t, name, p.Books().Memory.Outstanding, test.want)
		expect.Equal(t, name+": gaps", p.Gaps(), nil)
	}
	const nv12 = 0xb0
	p := withTwoDevices(t)
	p.Call("cuArrayCreate_v2", 0x100, 64, 64, nv12, 3)
	expect.Equal(t, "gaps of a video format", p.Gaps(), []events.GapKind{events.GapUnknownSize})
}

func TestFailuresAreNamed(t *testing.T) {
	for status, want := range map[uint64]events.Failure{
		2:                  {Error: "CUDA_ERROR_OUT_OF_MEMORY", OutOfMemory: true},
		0xdeadbeef000002bc: {Error: "CUDA_ERROR_ILLEGAL_ADDRESS"},
		12345:              {Error: "CUDA_ERROR_12345"},
	} {
		expect.Equal(t, "failure", *failure(status), want)
	}
}

func BenchmarkAsyncPair(b *testing.B) {
	translator := newTranslator(onlyCard{})
	alloc := apis.Call{Hook: &apis.Hook{Op: uint8(opAllocAsync)}, Returned: true, Values: []uint64{0x100, 64, streamA}}
	free := apis.Call{Hook: &apis.Hook{Op: uint8(opFree)}, Values: []uint64{0x100}}
	var out apis.Emitter
	for b.Loop() {
		out.Events = out.Events[:0]
		translator.Translate(&alloc, &out)
		translator.Translate(&free, &out)
	}
}

type onlyCard struct{ apis.Process }

func (onlyCard) Hardware() []hardware.Device                   { return []hardware.Device{card("a", "H100")} }
func (onlyCard) Device(string, string, uint64) events.DeviceID { return 1 }

func TestOnlyTheDevicesLackIsOutOfMemory(t *testing.T) {
	const capacity = 1 << 30
	for _, test := range []struct {
		symbol string
		size   uint64
		want   events.Failure
	}{
		{"cuMemAlloc_v2", capacity, events.Failure{OutOfMemory: true}},
		{"cuMemAlloc_v2", capacity + 1, events.Failure{TooLarge: true, Limit: capacity}},
		{"cuMemAllocManaged", capacity + 1, events.Failure{OutOfMemory: true}},
		{"cuMemAllocManaged", 1 << 63, events.Failure{TooLarge: true}},
		{"cuMemHostAlloc", capacity + 1, events.Failure{Host: true}},
		{"cuMemHostRegister_v2", 100, events.Failure{Host: true}},
	} {
		p := withTwoDevices(t)
		p.Call("cuDeviceTotalMem_v2", 0, capacity)
		p.Begin(test.symbol, 0, test.size)(errorOutOfMemory)
		expect.Equal(t, test.symbol, p.LastCause(), &test.want)
	}
}

func TestALocalityDomainIsPartOfItsDevice(t *testing.T) {
	const pinned, secondDeviceThirdDomain = 1, 0x0201
	p := withTwoDevices(t)
	p.Call("cuMemCreate", 0x100, pinned, locationLocalityDomain, secondDeviceThirdDomain, 64)
	expect.Equal(t, "held", p.Held(), held{"b": 64})
}

func TestARecaptureMakesNoGraphAndNoMemory(t *testing.T) {
	const graph = 0x900
	p := withTwoDevices(t)
	p.Call("cuStreamBeginRecaptureToGraph", streamA, graph)
	p.Call("cuMemAllocAsync", 0x100, 64, streamA)
	p.Call("cuStreamEndCapture", streamA, graph)
	expect.Equal(t, "held", p.Held(), held{})
	expect.Equal(t, "graphs", p.Books().Handles["CUgraph"].Created, 0)
	expect.Equal(t, "gaps", p.Gaps(), []events.GapKind{events.GapGraphMemory})
}

func TestAResetWhoseReturnIsNotSeenIsTakenToSucceed(t *testing.T) {
	p := withTwoDevices(t)
	p.Call("cuCtxCreate_v2", contextB, 1)
	p.Call("cuMemAlloc_v2", 0x100, 64)
	p.Unfollowed = true
	p.Call("cuCtxDestroy_v2", contextB)
	expect.Equal(t, "held", p.Held(), held{})
}

func TestTheRuntimesUnseenReleaseFreesNothingAtExit(t *testing.T) {
	const deinitialized = 4
	p := withTwoDevices(t)
	p.Call("cuDevicePrimaryCtxRetain", contextB, 1)
	p.Call("cuCtxSetCurrent", contextB)
	p.Call("cuMemAlloc_v2", 0x100, 64)
	p.Unfollowed = true
	p.Call("cuDevicePrimaryCtxRelease", 1)
	p.Begin("cuCtxSetCurrent")(deinitialized)
	expect.Equal(t, "while the driver refuses calls", p.Books().Memory.Outstanding, 64)
	p.Call("cuCtxSetCurrent")
	expect.Equal(t, "once it has accepted one", p.Books().Memory.Outstanding, 0)
}
