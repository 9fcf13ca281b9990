package stacks

import (
	"io"
	"path"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/host/safefile"
	"github.com/gpumemtop/gpumemtop/internal/stacks/codemap"
	"github.com/gpumemtop/gpumemtop/internal/stacks/cpython"
	"github.com/gpumemtop/gpumemtop/internal/stacks/origin"
)

const (
	quotedFrames   = 4 // of the user's own, from the innermost
	maxQuoteBytes  = 160
	maxSourceBytes = 4 << 20
	maxSourcesHeld = 16 << 20
	// clockSlack allows for the coarse start time of a process, and for a file server's clock.
	clockSlack = time.Second
)

// sources reads and caches source files and notebook cells. It is for one goroutine.
type sources struct {
	files map[sourceKey]*source
	bytes int
}

// sourceKey has the process, since what one user may read another may not.
type sourceKey struct {
	process *codemap.Process
	file    string
}

type source struct {
	cell     string // its name, if it is one
	text     string
	modified time.Time
	quotes   map[int]string
}

func (s *sources) get(key sourceKey, read func() source) *source {
	const entryBytes = 256
	found := s.files[key]
	if found == nil {
		if s.files == nil || s.bytes > maxSourcesHeld {
			*s = sources{files: map[sourceKey]*source{}}
		}
		found = new(read())
		found.quotes = map[int]string{}
		s.files[key] = found
		s.bytes += entryBytes + len(found.text)
	}
	return found
}

func (s *sources) release(p *codemap.Process) {
	for key := range s.files {
		if key.process == p {
			delete(s.files, key)
		}
	}
}

// nameCell gives a frame in a notebook the cell's name and the line's text.
func (s *sources) nameCell(p *codemap.Process, code *cpython.Code, frame *events.Frame) {
	found := s.get(sourceKey{p, code.File}, func() source { return readCell(p, code) })
	if found.cell != "" {
		frame.File, frame.Text = found.cell, found.quote(frame.Line)
	}
}

func readCell(p *codemap.Process, code *cpython.Code) source {
	if p.Interpreter() == nil || p.Interpreter().Language().Python == nil {
		return source{}
	}
	layout := p.Interpreter().Language().Python
	heap := cpython.Heap{
		Memory: processMemory(p.PID()), Minor: int(layout.Minor), ASCIIData: uint64(layout.AsciiData),
		UnicodeData: uint64(layout.UnicodeData),
	}
	found, _ := safefile.Wait(p.Owner().UID, func() (source, error) {
		if cell, found := heap.FindCell(code.Globals, code.File); found {
			// IPython compiles a cell without its leading blank lines.
			blank := cell.Source[:len(cell.Source)-len(strings.TrimLeft(cell.Source, " \t\r\n"))]
			return source{cell: origin.CellName(cell.Count), text: cell.Source[strings.LastIndexByte(blank, '\n')+1:]}, nil
		}
		return source{}, nil
	}, nil)
	return found
}

// processMemory is a PID.
type processMemory int

func (pid processMemory) ReadAt(data []byte, address int64) (int, error) {
	if len(data) == 0 {
		return 0, nil
	}
	local := []unix.Iovec{{Base: &data[0], Len: uint64(len(data))}}
	remote := []unix.RemoteIovec{{Base: uintptr(address), Len: len(data)}}
	if n, err := unix.ProcessVMReadv(int(pid), local, remote, 0); err != nil || n < len(data) {
		return 0, io.ErrUnexpectedEOF
	}
	return len(data), nil
}

// quote sets a frame's Text, unless its file has changed since the code was made from it.
func (s *sources) quote(p *codemap.Process, frame *events.Frame, made time.Time) {
	if frame.Text != "" || frame.Line <= 0 || !path.IsAbs(frame.File) || frame.Module == origin.JITModule {
		return
	}
	found := s.get(sourceKey{p, frame.File}, func() source { return readSource(p.Owner(), frame.File) })
	if found.modified.Before(made.Add(clockSlack)) {
		frame.Text = found.quote(frame.Line)
	}
}

func readSource(owner codemap.Owner, path string) source {
	file, err := owner.Open(path)
	if err != nil {
		return source{}
	}
	defer file.Close()
	if file.Size > maxSourceBytes {
		return source{}
	}
	text := make([]byte, file.Size)
	if _, err := file.ReadAt(text, 0); err != nil {
		return source{}
	}
	return source{text: strings.TrimPrefix(string(text), "\ufeff"), modified: file.ModTime()}
}

func (s *source) quote(number int) string {
	quote, known := s.quotes[number]
	if known {
		return quote
	}
	left := number
	for line := range strings.Lines(s.text) {
		if left--; left == 0 {
			quote = strings.Join(strings.Fields(line[:min(len(line), 16*maxQuoteBytes)]), " ")
			break
		}
	}
	if len(quote) > maxQuoteBytes {
		quote = strings.ToValidUTF8(quote[:maxQuoteBytes], "") + "…"
	}
	if strings.ContainsRune(quote, 0) {
		quote = ""
	}
	// The copy lets go of the file's text.
	s.quotes[number] = strings.Clone(strings.ToValidUTF8(quote, string(utf8.RuneError)))
	return s.quotes[number]
}
