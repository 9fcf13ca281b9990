package loader

import (
	"fmt"

	"github.com/cilium/ebpf"

	"github.com/gpumemtop/gpumemtop/internal/apis"
	"github.com/gpumemtop/gpumemtop/internal/probes"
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

func encodeHook(row apis.Row, reentrant bool) *probes.BpfHook {
	hook := &probes.BpfHook{
		Api: uint8(row.API), Reentrant: flag(reentrant), When: uint8(row.When), Success: uint8(row.Success),
		Quiet: flag(row.Quiet), Stack: uint8(row.Stack), SizeArg: row.SizeArg, ValueCount: uint8(len(row.Values)),
		BlobKind: uint8(row.Blob.Kind), BlobValue: row.Blob.Value, BlobCount: row.Blob.Count, BlobSize: uint32(row.Blob.Size),
	}
	for i, value := range row.Values {
		hook.Values[i] = probes.BpfHookValue{From: uint8(value.From), Arg: value.Arg, Width: value.Width, Offset: uint32(value.Offset)}
	}
	if len(row.Only.In) > 0 {
		hook.FilterArg = row.Only.Arg
		for i := range hook.Filter {
			hook.Filter[i] = row.Only.In[0]
		}
		copy(hook.Filter[:], row.Only.In)
	}
	return hook
}

func flag(set bool) uint8 {
	if set {
		return 1
	}
	return 0
}
