package opencl_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
	"github.com/gpumemtop/gpumemtop/internal/stream"
	"github.com/gpumemtop/gpumemtop/internal/tracer/launch"
	"github.com/gpumemtop/gpumemtop/internal/workload/generator"
	"github.com/gpumemtop/gpumemtop/internal/workload/verify"
)

func TestVerifyOnPoCL(t *testing.T) {
	result := testrig.Finish(t, withPoCL(testrig.Command(t, "verify", "--time-report", "--seed", "7")))
	if result.Status != 0 || regexp.MustCompile(`skipped|left out|accepted|yet to destroy`).MatchString(result.Stdout) {
		t.Errorf("want every scenario to run whole and pass, got %+v", result)
	}
	expectWords(t, result.Stdout, "PASS", "expected", "observed", "by event profiling", "clGetHostTimer: CL_INVALID_OPERATION")
	expectWords(t, result.Stderr, "attach probes", "run workloads", "PAGE FAULTS")
}

func TestVerifySaysWhatADeviceLacks(t *testing.T) {
	cmd := testrig.Command(t, "verify", "--scenario", "svm,images,failures,clock,mapped", "--platform", "oclgrind")
	cmd.Env = append(os.Environ(), "OCL_ICD_VENDORS=/usr/lib/oclgrind/liboclgrind-rt-icd.so")
	expectWords(t, testrig.Must(t, cmd), "PASS", "svm: it cannot run here: the device has no shared virtual memory",
		"older than OpenCL 2.1")
}

func TestVerifyAllPrintsEveryFigureOfTheChosenScenario(t *testing.T) {
	output := testrig.Must(t, withPoCL(testrig.Command(t, "verify", "--all", "--scenario", "retain")))
	rows := regexp.MustCompile(`(?m)^retain  [a-z].* ok$`).FindAllString(output, -1)
	// The verdict counts the figures of every scenario that ran.
	expectWords(t, output, fmt.Sprintf("PASS: all %d figures", len(rows)), "retain  cl_mem created")
}

// tampering changes the first event that it applies to, and returns what takes its place.
type tampering struct {
	applies func(events.Event) bool
	change  func(events.Event) []events.Event
	figure  string // that must show it
}

func (m tampering) over(sink stream.Sink) stream.Sink {
	done := false
	return func(batch []events.Event) {
		if i := slices.IndexFunc(batch, m.applies); i >= 0 && !done {
			batch, done = slices.Concat(batch[:i], m.change(batch[i]), batch[i+1:]), true
		}
		sink(batch)
	}
}

func is(op events.Op) func(events.Event) bool {
	return func(e events.Event) bool { return e.Op == op }
}

func isStorage(e events.Event) bool { return e.Kind == events.KindDevice }

func drop(events.Event) []events.Event { return nil }

func edit(change func(*events.Event)) func(events.Event) []events.Event {
	return func(e events.Event) []events.Event {
		change(&e)
		return []events.Event{e}
	}
}

func verifyWith(t *testing.T, m tampering, run func(verify.Options, io.Writer) error) {
	t.Helper()
	testrig.ProbesOnly(t)
	name, value, _ := strings.Cut(onPoCL[0], "=")
	t.Setenv(name, value)
	g, err := generator.At(filepath.Join(filepath.Dir(testrig.Binary(t)), generator.Name))
	if err != nil {
		t.Fatal(err)
	}
	var output strings.Builder
	err = run(verify.Options{Generator: g, Only: []string{"retain", "failures"}, Trace: func(sink stream.Sink) (verify.Tracer, error) {
		return launch.TraceChildren(launch.Probes, verify.TraceOptions(false), m.over(sink))
	}}, &output)
	switch shown := regexp.MustCompile(m.figure + `.* MISMATCH`).MatchString(output.String()); {
	case m.figure == "" && err != nil:
		t.Errorf("%v, with nothing changed:\n%s", err, &output)
	case m.figure != "" && (!errors.Is(err, verify.ErrMismatch) || !shown):
		t.Errorf("want a mismatch in %s, got %v:\n%s", m.figure, err, &output)
	}
}

func TestVerifyFailsWhenEventsAreTamperedWith(t *testing.T) {
	for name, m := range map[string]tampering{
		"nothing":         {isStorage, edit(func(*events.Event) {}), ""},
		"one byte more":   {isStorage, edit(func(e *events.Event) { e.Size++ }), "allocated bytes"},
		"another kind":    {isStorage, edit(func(e *events.Event) { e.Kind = events.KindManaged }), "managed bytes"},
		"an early time":   {isStorage, edit(func(e *events.Event) { e.Time -= time.Minute }), "between their own timestamps"},
		"a missed retain": {is(events.OpRetain), drop, "between their own timestamps"},
		"a retain twice":  {is(events.OpRetain), func(e events.Event) []events.Event { return []events.Event{e, e} }, "at no such time"},
		"a missed error":  {is(events.OpFail), drop, "failed clCreateBuffer"},
	} {
		t.Run(name, func(t *testing.T) { verifyWith(t, m, verify.Scenarios) })
	}
	t.Run("a missed release in a replay", func(t *testing.T) {
		path := save(t, madeUp(allocate(first, 1, 100, 0), do(events.OpRelease, first, block, 1)))
		verifyWith(t, tampering{is(events.OpRelease), drop, "freed bytes"}, func(options verify.Options, w io.Writer) error {
			return verify.Recording(path, options, w)
		})
	})
}
