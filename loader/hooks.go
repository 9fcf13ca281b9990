package loader

import (
	"cmp"
	"fmt"
	"math"

	"github.com/cilium/ebpf"

	"github.com/gpumemtop/gpumemtop/internal/apis"
	"github.com/gpumemtop/gpumemtop/internal/source/probes"
)

// writeHooks gives the probes their table.
func writeHooks(hooks *ebpf.Map, table *apis.Table) error {
	for index, row := range table.Rows {
		if len(row.Values) > apis.MaxValues || len(row.Only.In) > apis.MaxFilterValues {
			return fmt.Errorf("the hook for %s asks for more than the probes can capture", row.Symbol)
		}
		if err := hooks.Put(uint32(index), encodeHook(row, table.APIs[row.API].Reentrant)); err != nil {
			return fmt.Errorf("write the hook for %s: %w", row.Symbol, err)
		}
	}
	return nil
}

// followOf keeps return probes out of calls that the program's code may unwind or leave.
func followOf(hook *apis.Hook) probes.BpfFollow {
	switch {
	case hook.When == apis.AtEntry:
		return probes.BpfFollowNO_NEED
	case hook.NeedsReturnSite():
		return probes.BpfFollowBY_RETURN_SITE
	case hook.CallsBack:
		return probes.BpfFollowUNFOLLOWED
	}
	return probes.BpfFollowBY_RETURN_PROBE
}

func encodeHook(row apis.Row, reentrant bool) *probes.BpfHook {
	hook := &probes.BpfHook{
		Api: uint8(row.API), Reentrant: flag(reentrant), When: uint8(row.When), Success: uint8(row.Success),
		Quiet: flag(row.Quiet), Stack: uint8(row.Stack), SizeArg: row.SizeArg, ValueCount: uint8(len(row.Values)),
		BlobKind: uint8(row.Blob.Kind), BlobValue: row.Blob.Value, BlobCount: row.Blob.Count, BlobSize: uint32(row.Blob.Size),
		Follow: uint8(followOf(row.Hook)), Urgent: flag(row.LookUp.NameArg != 0),
		StackOnlyIfMade: flag(row.Submits && row.Success == apis.StatusZero),
		StackIfArg:      row.StackIf.Arg, StackIfMask: row.StackIf.Mask, StackIfEqual: row.StackIf.Equal,
	}
	for i, value := range row.Values {
		encodeValue(hook, i, value)
	}
	if len(row.Only.In) > 0 {
		hook.FilterArg, hook.FilterMask, hook.FilterNot = row.Only.Arg, cmp.Or(row.Only.Mask, math.MaxUint32), flag(row.Only.Not)
		for i := range hook.Filter {
			hook.Filter[i] = row.Only.In[0]
		}
		copy(hook.Filter[:], row.Only.In)
	}
	return hook
}

func encodeValue(hook *probes.BpfHook, i int, value apis.Value) {
	encoded, bit := &hook.Values[i], uint16(1)<<i
	*encoded = probes.BpfHookValue{Mask: math.MaxUint64, Slot: value.Arg, Width: value.Width, Offset: value.Offset}
	if probes.BpfCallingConvention(value.Arg) > probes.BpfCallingConventionREGISTER_ARGS {
		encoded.StackArg = value.Arg
		hook.OnStack |= bit
	}
	switch value.From {
	case apis.FromArg:
		encoded.Mask >>= 64 - 8*value.Width
		encoded.Identifies = flag(encoded.StackArg == 0)
	case apis.FromMemoryAtEntry:
		hook.ReadAtEntry |= bit
	case apis.FromStackPointer:
		encoded.Slot = uint8(probes.BpfSlotSLOT_STACK_POINTER)
	case apis.FromReturnAddress:
		encoded.IsReturnAddress = 1
		hook.OnStack |= bit
	case apis.FromMemoryOnFailure:
		hook.ReadOnFailure |= bit
	case apis.FromMemoryAtReturn, apis.FromResultMemory, apis.FromSteadyMemory, apis.FromChain:
		encoded.Chained, encoded.Tag = uint16(flag(value.From == apis.FromChain)), value.Tag
		encoded.Steady = flag(value.From == apis.FromSteadyMemory)
		encoded.OfResult = flag(value.From == apis.FromResultMemory)
		hook.ReadOnSuccess |= bit
		hook.ReadOnFailure |= bit
	}
}

func flag(set bool) uint8 {
	if set {
		return 1
	}
	return 0
}
