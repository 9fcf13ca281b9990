// Package symbols names the code of one ELF file: function, file, line and inlined calls.
package symbols

import (
	"cmp"
	"strings"
	"sync"

	"github.com/ianlancetaylor/demangle"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/host/elffile"
	"github.com/gpumemtop/gpumemtop/internal/stacks/debuginfo"
	"github.com/gpumemtop/gpumemtop/internal/stacks/golang"
)

const (
	maxNameBits = 10
	maxText     = 1 << maxNameBits
	symbolBytes = 16
)

// Table reads each source of names when it is first needed. It is for one goroutine.
type Table struct {
	debugInfo func() *debuginfo.Info
	goTable   func() *golang.Table
	functions []func() *elffile.Functions // best first

	file     *elffile.File
	location string
	dwarf    *debuginfo.Info
	bytes    int
}

// Open finds the sources for a file that lies at location.
func Open(file *elffile.File, location string, open Opener) *Table {
	t := &Table{file: file, location: location}
	debug := file
	if file.Section(".debug_info") == nil {
		debug = cmp.Or(findDebugFile(file, location, open), file)
	}
	t.debugInfo = sync.OnceValue(func() *debuginfo.Info {
		t.dwarf = debuginfo.Open(debug)
		return t.dwarf
	})
	t.goTable = sync.OnceValue(func() (table *golang.Table) {
		if golang.Is(file) {
			if table, _ = golang.Open(file); table != nil {
				t.bytes += table.Size()
			}
		}
		return table
	})
	t.addFunctions(".symtab", func() *elffile.File {
		if file.Section(".symtab") != nil {
			return file
		}
		return debug
	})
	t.addFunctions(".dynsym", func() *elffile.File { return file })
	t.addFunctions(".symtab", func() *elffile.File {
		mini := miniDebugInfo(file)
		if mini != nil {
			t.bytes += int(mini.Size())
		}
		return mini
	})
	return t
}

func (t *Table) addFunctions(section string, source func() *elffile.File) {
	t.functions = append(t.functions, sync.OnceValue(func() *elffile.Functions {
		file := source()
		if file == nil {
			return new(elffile.Functions)
		}
		functions := file.Functions(section)
		t.bytes += functions.Len() * symbolBytes
		return functions
	}))
}

// Size estimates the memory that the table holds.
func (t *Table) Size() int {
	if t.dwarf == nil {
		return t.bytes
	}
	return t.bytes + t.dwarf.Size()
}

// Lookup returns the function, file and line at a virtual address: first those of any
// inlined calls, innermost first. There is always a frame, though it may be empty.
func (t *Table) Lookup(address uint64) []events.Frame {
	frames := t.debugInfo().Frames(address)
	if len(frames) == 0 {
		frames = make([]events.Frame, 1)
	}
	outer := &frames[len(frames)-1]
	if outer.Function == "" && t.goTable() != nil {
		if function, file, line := t.goTable().Lookup(address); function != "" {
			*outer = events.Frame{Function: function, File: file, Line: line}
		}
	}
	// DWARF has only the bare name of a C++ function that is not exported.
	if !debuginfo.IsMangled(outer.Function) {
		if symbol := t.symbol(address); outer.Function == "" || debuginfo.IsMangled(symbol) {
			outer.Function = symbol
		}
	}
	for i := range frames {
		frames[i].Function, frames[i].File = clip(readable(frames[i].Function)), clip(frames[i].File)
	}
	if pool := poolFunction(t.file, t.location, address); pool != "" {
		return append([]events.Frame{{Function: pool}}, frames...)
	}
	return frames
}

func (t *Table) symbol(address uint64) string {
	for _, functions := range t.functions {
		if name := functions().Name(address); name != "" {
			name, _, _ = strings.Cut(name, "@") // its version
			return name
		}
	}
	return ""
}

func readable(name string) (text string) {
	const longestMangled = 4096
	if !debuginfo.IsMangled(name) || len(name) > longestMangled {
		return name
	}
	defer func() {
		if recover() != nil {
			text = name
		}
	}()
	return demangle.Filter(name, demangle.NoParams, demangle.NoClones, demangle.MaxLength(maxNameBits))
}

func clip(text string) string {
	if len(text) <= maxText {
		return text
	}
	return strings.ToValidUTF8(text[:maxText], "") + "…"
}
