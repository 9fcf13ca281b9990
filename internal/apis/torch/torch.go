// Package torch sees inside PyTorch's caching allocator, through the two functions with
// which that allocator keeps PyTorch's own profiler informed.
package torch

import (
	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/apis"
)

const poolName = "pytorch"

const typeBlock events.TypeID = 1

const (
	opUsage       uint8 = iota // device, in use, reserved, size (negative in a free), address
	opOutOfMemory              // device, in use, reserved, size
	opBackward
)

// The totals were signed in PyTorch 1.13, and are unsigned since 2.0.
const (
	usageSigned         = "_ZN3c1027reportMemoryUsageToProfilerEPvlllNS_6DeviceE"
	usageUnsigned       = "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"
	outOfMemorySigned   = "_ZN3c1027reportOutOfMemoryToProfilerElllNS_6DeviceE"
	outOfMemoryUnsigned = "_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE"
	engineExecute       = "_ZN5torch8autograd6Engine7executeERKSt6vectorINS0_4EdgeESaIS3_EERKS2_IN2at6TensorESaIS9_EEbbbS7_"
)

// API is PyTorch on CUDA, HIP and XPU. Exceptions pass through all that is hooked here,
// so nothing waits for a return.
var API = &apis.API{
	Name:      poolName,
	Signature: []string{usageSigned, usageUnsigned, engineExecute},
	Library:   apis.Library{Names: []string{"libc10", "libtorch_cpu"}},
	Frames: apis.Frames{
		Modules:   []string{"libc10", "libtorch"},
		Functions: []string{"c10::", "at::", "torch::"},
		Packages:  []string{"torch"},
	},
	CallName: "PyTorch's allocator",
	Hooks: []apis.Hook{
		usageHook(usageSigned), usageHook(usageUnsigned),
		outOfMemoryHook(outOfMemorySigned), outOfMemoryHook(outOfMemoryUnsigned),
		{Symbol: engineExecute, Op: opBackward, When: apis.AtEntry, Stack: apis.LendStack, Deep: true},
	},
	Types:        []events.Type{{ID: typeBlock, Name: "tensor", API: poolName, Role: events.RoleStorage, Deep: true, Pool: poolName}},
	NewFramework: newTranslator,
}

func usageHook(symbol string) apis.Hook {
	const signBit = 1 << 63
	return apis.Hook{
		Symbol: symbol, Op: opUsage, When: apis.AtEntry, Deep: true, Only: onGPU(5),
		Values: []apis.Value{apis.Arg32(5), apis.Arg(3), apis.Arg(4), apis.Arg(2), apis.Arg(1)},
		Stack:  apis.WithStack, StackIf: apis.Condition{Arg: 2, Mask: signBit}, SizeArg: 2,
	}
}

func outOfMemoryHook(symbol string) apis.Hook {
	return apis.Hook{
		Symbol: symbol, Op: opOutOfMemory, When: apis.AtEntry, Only: onGPU(4),
		Values: []apis.Value{apis.Arg32(4), apis.Arg(2), apis.Arg(3), apis.Arg(1)},
		Stack:  apis.WithStack, SizeArg: 1,
	}
}

// onGPU leaves out the CPU's tensors, which are reported too while a profiler runs.
func onGPU(deviceArg uint8) apis.Filter {
	return apis.Filter{Arg: deviceArg, Mask: 0xff, In: []uint32{deviceCUDA, deviceHIP, deviceXPU}}
}
