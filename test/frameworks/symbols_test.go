package frameworks_test

import (
	"debug/elf"
	"slices"
	"testing"

	"github.com/gpumemtop/gpumemtop/internal/apis"
	"github.com/gpumemtop/gpumemtop/internal/apis/bfc"
	"github.com/gpumemtop/gpumemtop/internal/apis/cupy"
	"github.com/gpumemtop/gpumemtop/internal/apis/torch"
	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
)

// A C++ symbol spells out its parameters, so finding it checks the hook's signature.
func TestRealLibrariesHaveTheHookedFunctions(t *testing.T) {
	const debian, conda = "frameworks/pytorch-1.13/usr/lib/*/", "frameworks/conda/lib/"
	for _, library := range []struct {
		api   *apis.API
		path  string
		hooks int
	}{
		{torch.API, debian + "libc10.so.1.13", 2},
		{torch.API, debian + "libtorch_cpu.so.1.13", 1},
		{torch.API, conda + "libc10.so", 2},
		{torch.API, conda + "libtorch_cpu.so", 1},
		{bfc.API, conda + "libtensorflow_framework.so", 2},
		{cupy.API, conda + "python3.*/site-packages/cupy/cuda/memory.*.so", len(cupy.API.Hooks)},
	} {
		t.Run(library.path, func(t *testing.T) {
			file, err := elf.Open(testrig.Fetched(t, library.path))
			if err != nil {
				t.Fatal(err)
			}
			defer file.Close()
			exported, _ := file.DynamicSymbols()
			if !slices.ContainsFunc(library.api.Signature, func(name string) bool { return defines(exported, name) }) {
				t.Errorf("it exports none of %q", library.api.Signature)
			}
			var found []string
			for _, hook := range library.api.Hooks {
				symbols := exported
				if hook.Found == apis.InSymtab {
					local, _ := file.Symbols()
					symbols = slices.Concat(exported, local)
				}
				if defines(symbols, hook.Symbol) {
					found = append(found, hook.Symbol)
				}
			}
			if len(found) != library.hooks {
				t.Errorf("want %d hooked functions, found %q", library.hooks, found)
			}
		})
	}
}

func defines(symbols []elf.Symbol, name string) bool {
	return slices.ContainsFunc(symbols, func(s elf.Symbol) bool { return s.Name == name && s.Section != elf.SHN_UNDEF })
}
