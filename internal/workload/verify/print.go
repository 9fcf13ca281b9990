package verify

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/gpumemtop/gpumemtop/internal/cli/safetext"
)

// ErrMismatch is the error of a comparison that ran to its end and failed.
var ErrMismatch = errors.New("verification failed")

// conclude writes the verdict, then the evidence.
func conclude(w io.Writer, heading string, subjects []subject, footer string, every bool) error {
	var figures, differing, broken int
	for _, s := range subjects {
		figures += len(s.checks)
		differing += len(s.checks) - s.passes()
		if s.failed {
			broken++
		}
	}
	var verdict error
	switch {
	case broken > 0:
		verdict = fmt.Errorf("%w: %d of %d did not run, and %d of %d figures differ", ErrMismatch, broken, len(subjects),
			differing, figures)
	case differing > 0:
		verdict = fmt.Errorf("%w: %d of %d figures differ", ErrMismatch, differing, figures)
	case figures == 0:
		verdict = fmt.Errorf("%w: nothing could be run on this device", ErrMismatch)
	}
	var text strings.Builder
	if verdict == nil {
		fmt.Fprintf(&text, "PASS: all %d figures are as expected.\n", figures)
	} else {
		fmt.Fprintf(&text, "FAIL: %v.\n", strings.TrimPrefix(verdict.Error(), ErrMismatch.Error()+": "))
	}
	fmt.Fprintf(&text, "%s\n\n", safetext.Line(heading))
	writeOverview(&text, subjects)
	writeFigures(&text, subjects, every)
	writeRemarks(&text, subjects)
	_, err := io.WriteString(w, text.String()+footer)
	return errors.Join(verdict, err)
}

func (s *subject) passes() (count int) {
	for _, c := range s.checks {
		if c.passed() {
			count++
		}
	}
	return count
}

func result(passed bool) string {
	if passed {
		return "ok"
	}
	return "MISMATCH"
}

func newTable(text *strings.Builder) *tabwriter.Writer {
	return tabwriter.NewWriter(text, 0, 0, 2, ' ', 0)
}

func writeOverview(text *strings.Builder, subjects []subject) {
	table := newTable(text)
	fmt.Fprintln(table, "\tPEAK\t\tALLOCATED\t\tFREED\t\tFIGURES")
	fmt.Fprintln(table, "in bytes\texpected\tobserved\texpected\tobserved\texpected\tobserved\tas expected")
	for _, s := range subjects {
		fmt.Fprintf(table, "%s\t", safetext.Line(s.name))
		switch {
		case s.failed:
			fmt.Fprintln(table, "\t\t\t\t\t\tDID NOT RUN")
		case len(s.checks) == 0:
			fmt.Fprintln(table, "\t\t\t\t\t\tskipped")
		default:
			for _, c := range s.checks[:3] {
				fmt.Fprintf(table, "%s\t%d\t", c.expected(), c.observed)
			}
			fmt.Fprintf(table, "%d/%d %s\n", s.passes(), len(s.checks), result(s.passed()))
		}
	}
	_ = table.Flush() // a strings.Builder takes all
}

func writeFigures(text *strings.Builder, subjects []subject, every bool) {
	table, header := newTable(text), "\n\tfigure\texpected\tobserved\n"
	for _, s := range subjects {
		for _, c := range s.checks {
			if every || !c.passed() {
				fmt.Fprintf(table, "%s%s\t%s\t%s\t%d\t%s\n", header, safetext.Line(s.name), safetext.Line(c.figure), c.expected(),
					c.observed, result(c.passed()))
				header = ""
			}
		}
	}
	_ = table.Flush() // a strings.Builder takes all
}

func writeRemarks(text *strings.Builder, subjects []subject) {
	gap := "\n"
	for _, s := range subjects {
		for _, remark := range s.remarks {
			fmt.Fprintf(text, "%s%s: %s\n", gap, safetext.Line(s.name), safetext.Line(remark))
			gap = ""
		}
	}
}
