package report

import (
	"fmt"
	"io"
	"strings"

	"github.com/gpumemtop/gpumemtop/internal/cli/safetext"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/views/compare"
	"github.com/gpumemtop/gpumemtop/internal/views/gate"
	"github.com/gpumemtop/gpumemtop/internal/views/report/levels"
	"github.com/gpumemtop/gpumemtop/internal/views/text"
	"github.com/gpumemtop/gpumemtop/internal/views/words"
)

// Input is all that a format may draw on.
type Input struct {
	Snapshot *snapshot.Snapshot
	Scope    snapshot.Scope
	// Verdict and Comparison are nil without --fail-on and --base.
	Verdict    *gate.Verdict
	Comparison *compare.Result
	Text       text.Options
	// History has seen the snapshot's stream. Without it, timelines are coarse.
	History *levels.History
	// Warn is told what the format itself has no room to say.
	Warn func(string)
}

// doubts are the notices and gaps, for a format that has only room for sentences.
func (in Input) doubts() []string {
	doubts := words.Notices(in.Snapshot, in.Scope)
	for p := range listed(in.Snapshot) {
		for _, gap := range p.Gaps {
			doubts = append(doubts, words.Process(&p.Process)+" is not exact: "+words.Gap(gap))
		}
	}
	return convert(doubts, safetext.Line)
}

// Format is one way to write a report.
type Format struct {
	Name     string
	Binary   bool
	Heap     bool // it needs the command's heap to be traced
	Timeline bool // it is better with a History
	Write    func(io.Writer, Input) error
	// WriteComparison writes the input's Comparison alone. It is nil where the format has none.
	WriteComparison func(io.Writer, Input) error
}

var formats = []Format{
	{Name: "text", Write: writeText, WriteComparison: writeTextComparison},
	{Name: "json", Write: writeJSON, WriteComparison: writeJSONComparison},
	{Name: "csv", Write: writeCSV},
	{Name: "heap-trace", Heap: true, Write: writeHeapTrace},
	{Name: "pprof", Binary: true, Write: writePprof},
	{Name: "perfetto", Binary: true, Timeline: true, Write: writePerfetto},
	{Name: "html", Timeline: true, Write: writeHTML},
}

func writeText(w io.Writer, in Input) error {
	if err := text.Write(w, in.Snapshot, in.Scope, in.Text); err != nil || in.Comparison == nil {
		return err
	}
	if _, err := fmt.Fprintln(w); err != nil {
		return err
	}
	return writeTextComparison(w, in)
}

func writeTextComparison(w io.Writer, in Input) error {
	return text.WriteComparison(w, in.Comparison, in.Text)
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

var formatsByEnding = map[string]string{
	".json": "json", ".csv": "csv", ".html": "html", ".htm": "html",
	".pprof": "pprof", ".pb.gz": "pprof", ".pftrace": "perfetto", ".perfetto": "perfetto", ".perfetto-trace": "perfetto",
}

// FormatOfFile names the format that a file's name asks for, which is text unless its ending is known.
func FormatOfFile(path string) string {
	for ending, name := range formatsByEnding {
		if strings.HasSuffix(strings.ToLower(path), ending) {
			return name
		}
	}
	return "text"
}

func writeHeapTrace(w io.Writer, in Input) error {
	doubts, err := HeapTrace(w, in.Snapshot)
	if in.Scope.CutShort {
		doubts = append(doubts, words.CutShort)
	}
	for _, doubt := range doubts {
		in.Warn(doubt)
	}
	return err
}
