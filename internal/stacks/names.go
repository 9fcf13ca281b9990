package stacks

import (
	"errors"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/host/elffile"
	"github.com/gpumemtop/gpumemtop/internal/host/safefile"
	"github.com/gpumemtop/gpumemtop/internal/stacks/codemap"
	"github.com/gpumemtop/gpumemtop/internal/stacks/cpython"
	"github.com/gpumemtop/gpumemtop/internal/stacks/debuginfod"
	"github.com/gpumemtop/gpumemtop/internal/stacks/origin"
	"github.com/gpumemtop/gpumemtop/internal/stacks/symbols"
)

const (
	maxTableBytes  = 256 << 20
	maxTables      = 256
	maxNamedPlaces = 1 << 15
)

var errGoCallback = errors.New("the C frames that called back into Go are hidden")

// names looks up and caches the names of native frames. It is for one goroutine.
type names struct {
	places  map[place][]events.Frame
	tables  map[*codemap.Module]*table
	ownRoot *safefile.Root // nil if it cannot be opened
	used    bool
	jit     map[*codemap.Process]*jitNames
	sources sources
}

type place struct {
	module *codemap.Module
	offset uint64
}

type table struct {
	*symbols.Table
	closeDebugFile func()
	// lender is the process in whose root the debug file lies, or nil.
	lender *codemap.Process
}

func newNames() *names {
	root, _ := safefile.OpenRoot("/")
	return &names{
		places: map[place][]events.Frame{}, tables: map[*codemap.Module]*table{}, ownRoot: root, jit: map[*codemap.Process]*jitNames{},
	}
}

func (n *names) describe(p *codemap.Process, stack *mergedStack) *events.Stack {
	described, err := &events.Stack{Frames: make([]events.Frame, 0, len(stack.frames))}, stack.err
	made := make([]time.Time, 0, len(stack.frames)) // when each frame's code was made from its source
	started := p.Owner().Started
	n.learnJIT(p, stack)
	for _, frame := range stack.frames {
		if frame.code == collector {
			named := events.Frame{Function: cpython.CollectFunction, Module: "libpython"}
			described.Frames, made = append(described.Frames, named), append(made, started)
			continue
		}
		if frame.code != nil {
			named := events.Frame{Function: frame.code.Name, File: frame.code.File, Line: frame.line, Python: true}
			if origin.IsCellFile(named.File) {
				n.sources.nameCell(p, frame.code, &named)
			}
			described.Frames, made = append(described.Frames, named), append(made, started)
			continue
		}
		if frame.isJIT() {
			described.Frames, made = append(described.Frames, n.describeJIT(p, frame.address)), append(made, started)
			continue
		}
		for _, named := range n.lookUp(p, frame) {
			named.Module = frame.mapping.Path
			described.Frames, made = append(described.Frames, named), append(made, frame.mapping.Module.Built())
		}
	}
	if i := slices.IndexFunc(described.Frames, func(f events.Frame) bool { return f.Function == "runtime.cgocallback" }); i >= 0 {
		described.Frames, err = described.Frames[:i+1], errGoCallback
	}
	described.Truncated = err != nil
	own := origin.Mark(described)
	for _, i := range own[:min(len(own), quotedFrames)] {
		n.sources.quote(p, &described.Frames[i], made[i])
	}
	var notes []string
	if err != nil {
		notes = append(notes, err.Error())
	}
	if reason := whyNoPython(p, described.Frames); reason != "" {
		notes = append(notes, "no Python frames: "+reason)
	}
	notes = append(notes, stack.note, jitNote(p.History().JIT, described.Frames))
	described.Note = strings.Join(slices.DeleteFunc(notes, func(note string) bool { return note == "" }), "; ")
	return debuginfod.FromEnvironment().Rename(described)
}

func whyNoPython(p *codemap.Process, frames []events.Frame) string {
	switch {
	case p.Interpreter() != nil && p.Interpreter().Language().PythonErr != nil:
		return p.Interpreter().Language().PythonErr.Error()
	case slices.ContainsFunc(frames, func(f events.Frame) bool { return f.Python }):
		return ""
	case slices.ContainsFunc(frames, func(f events.Frame) bool { return f.Function == cpython.EvalFunction }):
		return "the call came before the interpreter was found, or its thread's state could not be read"
	}
	return ""
}

func (n *names) lookUp(p *codemap.Process, frame *frame) []events.Frame {
	key := place{frame.mapping.Module, frame.offset()}
	if frames := n.places[key]; frames != nil {
		return frames
	}
	file, err := key.module.ELF()
	if err != nil {
		return []events.Frame{{Offset: key.offset + 1}}
	}
	address, _ := file.Address(key.offset)
	frames := n.table(p, frame.mapping, file).Lookup(address)
	for i := range frames {
		frames[i].BuildID, frames[i].Offset = file.BuildID, address+1
	}
	if len(n.places) >= maxNamedPlaces {
		clear(n.places)
	}
	if key.module.Readable() {
		n.places[key] = frames
	} else {
		n.dropTable(key.module)
	}
	return frames
}

func (n *names) table(p *codemap.Process, mapping *codemap.Mapping, file *elffile.File) *table {
	n.used = true
	if t := n.tables[mapping.Module]; t != nil {
		return t
	}
	if n.tableBytes() > maxTableBytes || len(n.tables) >= maxTables {
		n.dropTables()
	}
	t := &table{closeDebugFile: func() {}}
	t.Table = symbols.Open(file, mapping.Path, func(path string, matches func(*elffile.File) bool) *elffile.File {
		// The host may have a container's debug files, but nothing else of it is looked at.
		if strings.HasPrefix(path, symbols.DebugRoot+"/") {
			if found := t.open(uint32(os.Getuid()), n.ownRoot, path, matches); found != nil {
				return found
			}
		}
		found := t.open(p.Owner().UID, p.Owner().Root, path, matches)
		if found != nil {
			t.lender = p
		}
		return found
	})
	n.tables[mapping.Module] = t
	return t
}

func (n *names) tableBytes() (bytes int) {
	for _, t := range n.tables {
		bytes += t.Size()
	}
	return bytes
}

// rest gives the tables' memory back: an idle observer would not collect it for minutes.
func (n *names) rest() {
	const worthCollecting = 8 << 20
	bytes := n.tableBytes()
	n.sources = sources{}
	if n.dropTables(); bytes > worthCollecting {
		debug.FreeOSMemory()
	}
}

func (t *table) open(user uint32, root *safefile.Root, path string, matches func(*elffile.File) bool) *elffile.File {
	if root == nil {
		return nil
	}
	file, err := safefile.Open(user, func() (*os.File, error) { return root.Open(path) })
	if err != nil {
		return nil
	}
	found, err := elffile.Open(file, int64(file.Size))
	if err != nil || !matches(found) {
		file.Close()
		return nil
	}
	t.closeDebugFile = file.Close
	return found
}

// takeUsed reports whether a table was needed since the last call.
func (n *names) takeUsed() (used bool) {
	used, n.used = n.used, false
	return used
}

// release closes the files that were opened in a process's root.
func (n *names) release(p *codemap.Process) {
	n.sources.release(p)
	delete(n.jit, p)
	for module, t := range n.tables {
		if t.lender == p {
			n.dropTable(module)
		}
	}
}

func (n *names) dropTable(module *codemap.Module) {
	n.tables[module].closeDebugFile()
	delete(n.tables, module)
}

func (n *names) dropTables() {
	for module := range n.tables {
		n.dropTable(module)
	}
}

func (n *names) close() {
	n.dropTables()
	if n.ownRoot != nil {
		n.ownRoot.Close()
	}
}
