package report

import (
	"fmt"
	"io"
	"strings"

	"github.com/gpumemtop/gpumemtop/internal/snapshot"
)

// Input is all that a format may draw on.
type Input struct {
	Snapshot *snapshot.Snapshot
	Scope    Scope
	// Warn is told what the format itself has no room to say.
	Warn func(string)
}

// Format is one way to write a report.
type Format struct {
	Name   string
	Binary bool
	Heap   bool // it needs the command's heap to be traced
	Write  func(io.Writer, Input) error
}

var formats = []Format{
	{Name: "text", Write: func(w io.Writer, in Input) error { return Build(in.Snapshot, in.Scope).WriteText(w) }},
	{Name: "json", Write: func(w io.Writer, in Input) error { return Build(in.Snapshot, in.Scope).WriteJSON(w) }},
	{Name: "heap-trace", Heap: true, Write: writeHeapTrace},
}

// FormatNames lists the formats for a person.
func FormatNames() string {
	return strings.Join(convert(formats, func(f Format) string { return f.Name }), ", ")
}

// FormatNamed finds a format by its name, in any case.
func FormatNamed(name string) (Format, error) {
	for _, format := range formats {
		if strings.EqualFold(format.Name, name) {
			return format, nil
		}
	}
	return Format{}, fmt.Errorf("there is no format %q: choose one of %s", name, FormatNames())
}

func writeHeapTrace(w io.Writer, in Input) error {
	doubts, err := HeapTrace(w, in.Snapshot)
	if in.Scope.CutShort {
		doubts = append(doubts, CutShortNotice)
	}
	for _, doubt := range doubts {
		in.Warn(doubt)
	}
	return err
}
