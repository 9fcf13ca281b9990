// Package cpython knows the structures of CPython 3.10 to 3.15 on 64-bit Linux.
package cpython

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/gpumemtop/gpumemtop/internal/host/elffile"
	"github.com/gpumemtop/gpumemtop/internal/source/probes"
)

// ErrNotPython says that a file holds no interpreter.
var ErrNotPython = errors.New("not a Python interpreter")

// The interpreter's loop, its garbage collector, and the function that shuts it down.
const (
	EvalFunction    = "_PyEval_EvalFrameDefault"
	CollectFunction = "gc_collect_main"
	EndFunction     = "Py_FinalizeEx"
)

// absent is PYTHON_ABSENT of the probes.
const absent = 0xffff

// Detect identifies the interpreter in an executable or library. It needs only exported
// symbols, which stripping leaves. Any error but ErrNotPython names an unsupported one.
func Detect(file *elffile.File) (*probes.BpfPythonLayout, error) {
	exports := file.Exports("PyEval_EvalCode", "Py_Version", "Py_NewRef", "_PyRuntime")
	if exports["PyEval_EvalCode"] == 0 {
		return nil, ErrNotPython
	}
	minor, err := minorVersion(file, exports)
	if err != nil {
		return nil, err
	}
	layout, supported := layouts[minor]
	if !supported {
		return nil, fmt.Errorf("CPython 3.%d is not supported, only 3.10 to 3.15", minor)
	}
	if table, published := debugOffsets[minor]; published {
		if err := table.apply(file, exports["_PyRuntime"], &layout); err != nil {
			return nil, fmt.Errorf("this CPython 3.%d %w", minor, err)
		}
	}
	layout.Minor = uint16(minor)
	return &layout, nil
}

func minorVersion(file *elffile.File, exports map[string]uint64) (int, error) {
	switch {
	case exports["Py_Version"] != 0: // since 3.11
		version, err := file.Loaded(exports["Py_Version"], 4)
		if err != nil || len(version) < 4 || version[3] != 3 {
			return 0, errors.New("this Python's version is unknown")
		}
		return int(version[2]), nil
	case exports["Py_NewRef"] != 0: // since 3.10
		return 10, nil
	}
	return 0, errors.New("CPython before 3.10 is not supported")
}

// layouts are as offsetof gives them with each version's headers.
var layouts = map[int]probes.BpfPythonLayout{
	10: {
		StateThreadId: 176, StateFrame: 24, StateCframe: 48, CframeFrame: absent, CframePrevious: 8,
		FramePrevious: 24, FrameCode: 32, FrameInstruction: absent, FrameLasti: 96, FrameOwner: absent, FrameIsEntry: absent,
		CodeFirstLine: 40, CodeFile: 104, CodeName: 112, CodeLines: 120, CodeVersion: absent,
		Collecting: 816, FrameGlobals: 48, AsciiData: 48, UnicodeData: 72,
	},
	11: {
		StateThreadId: 152, StateFrame: absent, StateCframe: 56, CframeFrame: 8, CframePrevious: 16,
		FramePrevious: 48, FrameCode: 32, FrameInstruction: 56, FrameLasti: absent, FrameOwner: absent, FrameIsEntry: 68,
		CodeFirstLine: 72, CodeFile: 112, CodeName: 128, CodeLines: 136, CodeVersion: absent, CodeInstructions: 184,
		Collecting: 848, FrameGlobals: 8, AsciiData: 48, UnicodeData: 72,
	},
	12: {
		StateThreadId: 136, StateFrame: absent, StateCframe: 56, CframeFrame: 0, CframePrevious: absent,
		FramePrevious: 8, FrameCode: 0, FrameInstruction: 56, FrameLasti: absent, FrameOwner: 70, FrameIsEntry: absent,
		CodeFirstLine: 68, CodeFile: 112, CodeName: 128, CodeLines: 136, CodeVersion: 92, CodeInstructions: 192,
		Collecting: 312, FrameGlobals: 24, AsciiData: 40, UnicodeData: 56,
	},
	13: unpublished,
	14: unpublished,
	15: unpublished,
}

// unpublished is what _Py_DebugOffsets leaves out.
var unpublished = probes.BpfPythonLayout{
	StateCframe: absent, CframeFrame: absent, CframePrevious: absent, FrameLasti: absent, FrameIsEntry: absent,
	FrameGlobals: 24, CodeVersion: 92, AsciiData: 40, UnicodeData: 56,
}

// offsetTable says where _Py_DebugOffsets, at the start of _PyRuntime, gives each offset.
// Those may change with any release, but the table's own layout only with the minor version.
type offsetTable struct {
	stateFrame, stateThreadID                                  int
	framePrevious, frameCode, frameInstruction, frameOwner     int
	codeFile, codeName, codeLines, codeFirstLine, instructions int
	collector, collecting                                      int
}

var debugOffsets = map[int]offsetTable{
	13: {184, 192, 232, 240, 248, 264, 280, 296, 304, 312, 344, 80, 576},
	14: {208, 216, 256, 264, 272, 288, 320, 336, 344, 352, 384, 88, 656},
	15: {208, 240, 320, 328, 336, 352, 384, 400, 408, 416, 448, 88, 760},
}

func (t offsetTable) apply(file *elffile.File, runtime uint64, layout *probes.BpfPythonLayout) error {
	const (
		cookie, freeThreaded, tableBytes = "xdebugpy", 16, 768
		// How far the probes read into each kind of object.
		frameReach, codeReach, stateReach = 96, 152, 176
	)
	table, err := file.Loaded(runtime, tableBytes)
	if err != nil || len(table) < tableBytes || string(table[:len(cookie)]) != cookie {
		return errors.New("has no table of offsets")
	}
	if table[freeThreaded] != 0 {
		return errors.New("is a free-threaded build, which is not supported")
	}
	offset := func(at int, reach uint64) uint16 {
		value := binary.LittleEndian.Uint64(table[at:])
		if value > reach {
			err = errors.New("has an unknown layout")
		}
		return uint16(value)
	}
	layout.StateFrame, layout.StateThreadId = offset(t.stateFrame, stateReach), offset(t.stateThreadID, stateReach)
	layout.FramePrevious, layout.FrameCode = offset(t.framePrevious, frameReach), offset(t.frameCode, frameReach)
	layout.FrameInstruction, layout.FrameOwner = offset(t.frameInstruction, frameReach), offset(t.frameOwner, frameReach)
	layout.CodeFile, layout.CodeName = offset(t.codeFile, codeReach), offset(t.codeName, codeReach)
	layout.CodeLines, layout.CodeFirstLine = offset(t.codeLines, codeReach), offset(t.codeFirstLine, codeReach)
	layout.CodeInstructions = offset(t.instructions, absent)
	layout.Collecting = offset(t.collector, absent/2) + offset(t.collecting, absent/2)
	return err
}
