// Package hip sees the requests that HIP refuses by itself. All that it grants, it takes
// from HSA, where it is counted.
package hip

import (
	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/apis"
	"github.com/gpumemtop/gpumemtop/internal/apis/perthread"
)

const errorOutOfMemory = 2

const (
	opDevice uint8 = iota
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
		allocator("hipMallocManaged", opDevice, 2),
		allocator("hipMemCreate", opDevice, 2),
		allocator("hipMallocPitch", opDevice, 3, 4),
		allocator("hipMemAllocPitch", opDevice, 3, 4),
		allocator("hipMallocAsync", opPooled, 2),
		allocator("hipMallocFromPoolAsync", opPooled, 2),
		allocator("hipHostMalloc", opHost, 2),
		allocator("hipHostAlloc", opHost, 2),
		allocator("hipMallocHost", opHost, 2),
	},
	NewFramework: func(_ apis.Process, runtimes apis.Runtimes) apis.Translator { return &translator{runtimes: runtimes} },
}

// allocator captures the arguments whose product is the size.
func allocator(symbol string, op uint8, factors ...uint8) apis.Hook {
	hook := apis.Hook{Symbol: symbol, Op: op, When: apis.AtEntryAndFailure, Stack: apis.WithStack}
	for _, arg := range factors {
		hook.Values = append(hook.Values, apis.Arg(arg))
	}
	return hook
}

type translator struct {
	runtimes apis.Runtimes
	// failuresBefore is Runtimes.Failures as each thread's latest call began.
	failuresBefore perthread.State[uint64]
}

func (t *translator) Translate(call *apis.Call, out *apis.Emitter) {
	before, failures := t.failuresBefore.Of(call.Thread), t.runtimes.Failures(call.Thread)
	if !call.Returned {
		*before = failures
		return
	}
	if toldByHSA := failures != *before; toldByHSA || uint32(call.Result) != errorOutOfMemory {
		return
	}
	size, device := apis.Product(call.Values...), t.runtimes.Ordinal("hsa", 0)
	failure := &events.Failure{Error: "hipErrorOutOfMemory"}
	switch op := call.Hook.Op; {
	case op == opDevice || apis.TooLarge(size, 0):
		failure.TooLarge = true
	case op == opHost:
		failure.Host, device = true, 0
	default:
		failure.Unsure = true
	}
	out.Fail(device, size, failure)
}
