// Package hip sees the requests that HIP refuses by itself. All that it grants, it takes
// from HSA, where it is counted.
package hip

import (
	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/apis"
	"github.com/gpumemtop/gpumemtop/internal/apis/identity"
	"github.com/gpumemtop/gpumemtop/internal/apis/perthread"
	"github.com/gpumemtop/gpumemtop/internal/host/hardware"
)

const errorOutOfMemory = 2

const (
	opDevice uint8 = iota
	opManaged
	opHost
	// opPooled is for requests that a pool's own limit can refuse too.
	opPooled
)

// API is HIP's allocators.
var API = &apis.API{
	Name:      "hip",
	Signature: []string{"hipMalloc"},
	Library:   apis.Library{Names: []string{"libamdhip64"}},
	Hooks: []apis.Hook{
		allocator("hipMalloc", opDevice, 2),
		allocator("hipExtMallocWithFlags", opDevice, 2),
		allocator("hipMallocManaged", opManaged, 2),
		allocator("hipMemCreate", opDevice, 2),
		allocator("hipMallocPitch", opDevice, 3, 4),
		allocator("hipMemAllocPitch", opDevice, 3, 4),
		allocator("hipMallocAsync", opPooled, 2),
		allocator("hipMallocFromPoolAsync", opPooled, 2),
		allocator("hipHostMalloc", opHost, 2),
		allocator("hipHostAlloc", opHost, 2),
		allocator("hipMallocHost", opHost, 2),
	},
	NewFramework: func(process apis.Process, runtimes apis.Runtimes) apis.Translator {
		return &translator{process: process, runtimes: runtimes}
	},
}

// allocator captures the arguments whose product is the size. HIP may wait for its streams in
// the call, and the stacks of HSA's calls lead through it.
func allocator(symbol string, op uint8, factors ...uint8) apis.Hook {
	hook := apis.Hook{Symbol: symbol, Op: op, When: apis.AtEntryAndFailure, Stack: apis.WithStack, CallsBack: true}
	for _, arg := range factors {
		hook.Values = append(hook.Values, apis.Arg(arg))
	}
	return hook
}

type translator struct {
	process  apis.Process
	runtimes apis.Runtimes
	// failuresBefore is Runtimes.Failures as each thread's latest call began.
	failuresBefore perthread.State[uint64]
}

func (t *translator) Translate(call *apis.Call, out *apis.Emitter) {
	before, failures := t.failuresBefore.Of(call.Thread), t.runtimes.Failures(call.Thread)
	size := apis.Product(call.Values...)
	switch {
	case call.Unfollowed:
		if call.Hook.Op == opDevice && apis.TooLarge(size, t.largestDevice()) {
			t.refuse(call, size, out)
		}
	case !call.Returned:
		*before = failures
	case uint32(call.Result) == errorOutOfMemory && failures == *before: // else HSA has told
		t.refuse(call, size, out)
	}
}

// largestDevice returns 0 unless the drivers give the capacity of each.
func (t *translator) largestDevice() (bytes uint64) {
	for _, device := range identity.HardwareOf(t.process, hardware.VendorAMD) {
		if device.TotalBytes == 0 {
			return 0
		}
		bytes = max(bytes, device.TotalBytes)
	}
	return bytes
}

func (t *translator) refuse(call *apis.Call, size uint64, out *apis.Emitter) {
	failure, device := &events.Failure{Error: "hipErrorOutOfMemory"}, t.runtimes.Ordinal("hsa", 0)
	switch op := call.Hook.Op; {
	case op == opDevice || op == opManaged || apis.TooLarge(size, t.largestDevice()) && op != opHost:
		failure.TooLarge = true
	case op == opHost:
		failure.Host, device = true, 0
	default:
		failure.Unsure = true
	}
	out.Fail(device, size, failure)
}
