package agent

// #include "abi.h"
import "C"

import (
	"cmp"
	"fmt"
	"math"
	"unsafe"

	"github.com/gpumemtop/gpumemtop/internal/apis"
)

// The library's names for the constants of package apis. One that is missing here is an error.
var (
	whens = map[apis.When]u8{
		apis.AtReturn: C.AT_RETURN, apis.AtEntry: C.AT_ENTRY,
		apis.AtEntryAndFailure: C.AT_ENTRY_AND_FAILURE, apis.AtEntryAndReturn: C.AT_ENTRY_AND_RETURN,
	}
	failsWithZero = map[apis.Success]u8{apis.StatusZero: 0, apis.ResultNonZero: 1}
	stackPolicies = map[apis.StackPolicy]u8{
		apis.NoStack: C.NO_STACK, apis.WithStack: C.WITH_STACK, apis.RetainStack: C.RETAIN_STACK,
		apis.ReleaseStack: C.RELEASE_STACK, apis.LendStack: C.LEND_STACK,
	}
	blobKinds = map[apis.BlobKind]u8{
		apis.NoBlob: C.NO_BLOB, apis.StringBlob: C.STRING_BLOB, apis.FixedBlob: C.FIXED_BLOB,
		apis.ArrayBlob: C.ARRAY_BLOB, apis.FileNameBlob: C.FILE_NAME_BLOB,
	}
	valueSources = map[apis.Source]u8{
		apis.FromArg: C.FROM_ARG, apis.FromMemoryAtReturn: C.FROM_MEMORY_AT_RETURN, apis.FromResultMemory: C.FROM_RESULT_MEMORY,
		apis.FromStackPointer: C.FROM_STACK_POINTER, apis.FromSteadyMemory: C.FROM_STEADY_MEMORY,
		apis.FromMemoryOnFailure: C.FROM_MEMORY_ON_FAILURE, apis.FromMemoryAtEntry: C.FROM_MEMORY_AT_ENTRY,
		apis.FromChain: C.FROM_CHAIN, apis.FromReturnAddress: C.FROM_RETURN_ADDRESS,
	}
)

// encodeSettings returns the settings, the rows and their names, as the library reads them.
func encodeSettings(settings cSettings, plan Plan) ([]byte, error) {
	rows := plan.Table.Rows
	if len(rows) > C.MAX_ROWS {
		return nil, fmt.Errorf("the agent has room for %d functions, and there are %d", C.MAX_ROWS, len(rows))
	}
	var hooks, names []byte
	namesAt := int(unsafe.Sizeof(settings)) + len(rows)*int(unsafe.Sizeof(cHook{}))
	for index, row := range rows {
		hook, ok := encodeHook(row, plan)
		name, isFamily := row.Prefix()
		if !ok || isFamily && settings.family_count == C.MAX_FAMILIES {
			return nil, fmt.Errorf("the hook for %s asks for more than the agent can do", row.Symbol)
		}
		if isFamily {
			settings.families[settings.family_count] = u16(index)
			settings.family_count++
		}
		hook.name = u32(namesAt + len(names))
		hooks, names = append(hooks, bytesOf(&hook)...), append(append(names, name...), 0)
	}
	settings.row_count, settings.only_holds, settings.stacks = u32(len(rows)), flag(plan.OnlyHolds), flag(plan.Stacks)
	settings.holds_at_start = flag(plan.HoldsAtStart)
	return append(append(bytesOf(&settings), hooks...), names...), nil
}

func encodeHook(row apis.Row, plan Plan) (hook cHook, ok bool) {
	ok = len(row.Values) <= len(hook.values) && len(row.Only.In) <= len(hook.filter)
	_, isFamily := row.Prefix()
	hook = cHook{
		api: u8(row.API), reentrant: flag(plan.Table.APIs[row.API].Reentrant),
		off:  flag(row.Deep && !plan.Deep || row.Found == apis.InSymtab && !plan.OnlyHolds),
		when: translate(whens, row.When, &ok), fails_with_zero: translate(failsWithZero, row.Success, &ok),
		stack: translate(stackPolicies, row.Stack, &ok), size_arg: u8(row.SizeArg), quiet: flag(row.Quiet),
		stack_if_arg: u8(row.StackIf.Arg), stack_if_mask: u64(row.StackIf.Mask), stack_if_equal: u64(row.StackIf.Equal),
		once: flag(row.BlindSpot != "" || isFamily), looked_up: flag(row.Found == apis.LookedUp),
		needs_return_site: flag(row.NeedsReturnSite()), stack_only_if_made: flag(row.Submits && row.Success == apis.StatusZero),
		name_arg: u8(row.LookUp.NameArg), address_arg: u8(row.LookUp.AddressArg), only_exports: flag(row.LookUp.OnlyExports),
		blob_kind: translate(blobKinds, row.Blob.Kind, &ok), blob_value: u8(row.Blob.Value),
		blob_count: u8(row.Blob.Count), blob_size: u16(row.Blob.Size),
		filter_arg: u8(row.Only.Arg), filter_count: u8(len(row.Only.In)), filter_not: flag(row.Only.Not),
		filter_mask: u32(cmp.Or(row.Only.Mask, math.MaxUint32)), value_count: u8(len(row.Values)),
	}
	if !ok {
		return hook, false
	}
	for i, allowed := range row.Only.In {
		hook.filter[i] = u32(allowed)
	}
	for i, value := range row.Values {
		hook.values[i] = cValue{
			from: translate(valueSources, value.From, &ok), arg: u8(value.Arg), width: u8(value.Width),
			offset: u32(value.Offset), tag: u32(value.Tag),
		}
	}
	return hook, ok
}

// translate clears ok if the library has no name for a constant.
func translate[Constant comparable](names map[Constant]u8, constant Constant, ok *bool) u8 {
	name, known := names[constant]
	*ok = *ok && known
	return name
}

func flag(set bool) u8 {
	if set {
		return 1
	}
	return 0
}
