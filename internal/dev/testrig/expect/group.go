package expect

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
	"github.com/gpumemtop/gpumemtop/internal/views/report"
)

// Group is the processes of one trace, which spares each case its own.
type Group struct {
	*report.Document
	printed map[string]string
}

// Each traces a command that must succeed once for each last argument, in turn.
func Each(t testing.TB, env, command []string, arguments ...string) Group {
	t.Helper()
	const separator = "<end of case>\n"
	script := fmt.Sprintf(`for last in %s; do "$@" $last || exit; printf '%s'; done`, strings.Join(arguments, " "), separator)
	document, result := testrig.Traced(t, env, append([]string{"--", "sh", "-c", script, "sh"}, command...)...)
	if result.Status != 0 {
		t.Fatalf("%v: status %d\n%s%s", command, result.Status, result.Stdout, result.Stderr)
	}
	g := Group{document, map[string]string{}}
	for i, printed := range strings.Split(result.Stdout, separator)[:len(arguments)] {
		g.printed[arguments[i]] = printed
	}
	return g
}

// Printed returns the output of the process whose last argument is given.
func (g Group) Printed(last string) string { return g.printed[last] }

// Process returns the one whose last argument is given. It must have just these gaps.
func (g Group) Process(t testing.TB, last string, gaps ...string) report.Process {
	t.Helper()
	chosen := *g.Document
	chosen.Processes = slices.DeleteFunc(slices.Clone(g.Processes), func(p report.Process) bool {
		return p.Memory == nil || len(p.Command) == 0 || p.Command[len(p.Command)-1] != last
	})
	return Sole(t, &chosen, gaps...)
}

// Held returns the bytes that a process holds by kind, without the kinds that hold none.
func Held(process report.Process) map[string]uint64 {
	held := Outstanding(process.ByKind)
	for kind, bytes := range held {
		if bytes == 0 {
			delete(held, kind)
		}
	}
	return held
}

// Causes describes each failure as "CALL SIZE CAUSE", in sorted order.
func Causes(process report.Process) []string {
	var lines []string
	for _, failure := range process.Failures {
		line := fmt.Sprintf("%s %d", failure.Call, failure.SizeBytes)
		for cause, holds := range map[string]bool{
			" oom": failure.OutOfMemory, " too_large": failure.TooLarge,
			" host": failure.OutOfHostMemory, " unsure": failure.CauseUnknown,
		} {
			if holds {
				line += cause
			}
		}
		lines = append(lines, line)
	}
	slices.Sort(lines)
	return lines
}

// SiteAt returns the bytes held by the sites that have "file:line" on their stacks.
func SiteAt(process report.Process, line string) (bytes uint64) {
	for _, site := range process.Sites {
		if slices.ContainsFunc(site.Stack, func(f report.Frame) bool {
			return f.File != nil && f.Line != nil && strings.HasSuffix(fmt.Sprintf("%s:%d", *f.File, *f.Line), "/"+line)
		}) {
			bytes += site.Usage.OutstandingBytes
		}
	}
	return bytes
}
