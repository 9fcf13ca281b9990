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

// Detect finds the offsets in the machine code of runtime.systemstack, which loads the
// thread's g and compares it with m.gsignal, m.g0 and m.curg. They change between releases.
func Detect(file *elffile.File) (*Runtime, error) {
	const reach = 128
	table, err := Open(file)
	if err != nil {
		return nil, err
	}
	code, _ := file.Loaded(table.Address("runtime.systemstack"), reach)
	runtime := &Runtime{CgoCall: table.Address("runtime.asmcgocall")}
	runtime.readOffsets(code)

	// Before Go 1.21 asmcgocall had no frame pointer to start from.
	first, _ := file.Loaded(runtime.CgoCall, 1)
	if runtime.TLSG >= 0 || runtime.MCurG == 0 || !savesFramePointer(first) {
		return nil, errUnknownRuntime
	}
	runtime.CgoCallEnd = table.end(runtime.CgoCall)
	return runtime, nil
}
