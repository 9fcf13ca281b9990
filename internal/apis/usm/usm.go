// Package usm describes Intel's unified shared memory, through which SYCL allocates on
// OpenCL. It is an extension, so the OpenCL translator counts its calls, with what that
// knows of their contexts. No loader exports these functions: programs look them up.
package usm

import (
	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/apis"
)

const (
	valueContext = iota
	valueError
	valueDispatch
	valueSize
	valueDevice
)

var kinds = map[string]events.Kind{
	"clDeviceMemAllocINTEL": events.KindDevice,
	"clSharedMemAllocINTEL": events.KindManaged,
	"clHostMemAllocINTEL":   events.KindHost,
}

// Hooks returns the rows, with the operations that OpenCL has for them. A free's only value
// is the pointer.
func Hooks(opAllocate, opFree uint8) []apis.Hook {
	allocator := func(symbol string, sizeArg uint8, device ...apis.Value) apis.Hook {
		status := apis.Value{From: apis.FromMemoryOnFailure, Arg: sizeArg + 2, Width: 4}
		return apis.Hook{
			Symbol: symbol, Found: apis.LookedUp, Op: opAllocate, Success: apis.ResultNonZero, Stack: apis.WithStack, SizeArg: sizeArg,
			Values: append([]apis.Value{apis.Arg(1), status, apis.Field(1, 0), apis.Arg(sizeArg)}, device...),
		}
	}
	free := func(symbol string, waits bool) apis.Hook {
		return apis.Hook{
			Symbol: symbol, Found: apis.LookedUp, Op: opFree, When: apis.AtEntryAndFailure, Stack: apis.ReleaseStack,
			Values: []apis.Value{apis.Arg(2)}, CallsBack: waits, TakenToSucceed: true,
		}
	}
	return []apis.Hook{
		allocator("clDeviceMemAllocINTEL", 4, apis.Arg(2)),
		allocator("clSharedMemAllocINTEL", 4, apis.Arg(2)),
		allocator("clHostMemAllocINTEL", 3),
		free("clMemFreeINTEL", false),
		free("clMemBlockingFreeINTEL", true),
	}
}

// Request is what a call of an allocator asked for.
type Request struct {
	Context  uint64
	Dispatch uint64 // the context's first word
	Device   uint64 // 0 if none was named
	Size     uint64
	Kind     events.Kind
	Status   int32 // of a failed call whose caller asked for it, else 0
}

// RequestOf decodes a call of an allocator.
func RequestOf(call *apis.Call) Request {
	v := call.Values
	request := Request{Context: v[valueContext], Dispatch: v[valueDispatch], Size: v[valueSize], Kind: kinds[call.Hook.Symbol]}
	if len(v) > valueDevice {
		request.Device = v[valueDevice]
	}
	if call.Failed {
		request.Status = int32(v[valueError])
	}
	return request
}
