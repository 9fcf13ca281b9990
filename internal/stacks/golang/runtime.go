package golang

import (
	"errors"

	"github.com/gpumemtop/gpumemtop/internal/host/elffile"
)

// Runtime says how to get from a thread that runs C to the goroutine that called it.
type Runtime struct {
	TLSG  int32  // the thread's g, from the thread pointer
	MCurG uint32 // the user's goroutine, in the runtime's m
	// CgoCall is where asmcgocall starts and ends. There the thread's own stack ends.
	CgoCall, CgoCallEnd uint64
}

var errUnknownRuntime = errors.New("this Go runtime is not recognised")

// Detect finds the offsets in the machine code of runtime.systemstack, which compares the
// thread's g with m.gsignal, m.g0 and m.curg. They change between releases.
func Detect(file *elffile.File) (*Runtime, error) {
	const reach = 128
	table, err := Open(file)
	if err != nil {
		return nil, err
	}
	runtime := &Runtime{CgoCall: table.Address("runtime.asmcgocall")}
	found := runtime.readOffsets(func(function string) []byte {
		code, _ := file.Loaded(table.Address(function), reach)
		return code
	})
	if !found {
		return nil, errUnknownRuntime
	}
	runtime.CgoCallEnd = table.end(runtime.CgoCall)
	return runtime, nil
}
