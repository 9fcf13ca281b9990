package reports

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
	"github.com/gpumemtop/gpumemtop/internal/ledger/monitor"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/stream"
	"github.com/gpumemtop/gpumemtop/internal/stream/recording"
	"github.com/gpumemtop/gpumemtop/internal/tracer"
	"github.com/gpumemtop/gpumemtop/internal/tracer/launch"
	"github.com/gpumemtop/gpumemtop/internal/views/report"
	"github.com/gpumemtop/gpumemtop/internal/views/report/levels"
)

func scenarios(t *testing.T) (names []string) {
	list, _, _ := strings.Cut(gpumemtop(t, "workload", "--list"), "Devices:")
	for _, match := range regexp.MustCompile(`(?m)^  (\S+)`).FindAllStringSubmatch(list, -1) {
		names = append(names, match[1])
	}
	if len(names) < 10 {
		t.Fatalf("too few scenarios in:\n%s", list)
	}
	return names
}

// traceScenarios runs them all at once under one tracer, in this process, so that
// the live books are fed by events that no codec has touched.
func traceScenarios(t *testing.T, names []string, sink stream.Sink) {
	const script = `for name; do "$0" workload "$name" --pace 1ms & all="$all $!"; done; for one in $all; do wait $one || exit; done`
	shell := exec.Command("sh", append([]string{"-c", script, testrig.Binary(t)}, names...)...)
	live, err := launch.TraceChildren(launch.Probes, tracer.Options{Stacks: true, Deep: true, BufferBytes: 64 << 20}, sink)
	if err != nil {
		t.Fatal(err)
	}
	if result, err := testrig.Finish(t, shell), live.Close(); result.Status != 0 || err != nil {
		t.Fatalf("%+v, %v", result, err)
	}
}

func TestLiveAndRecordedReportsAreEqualForEveryScenario(t *testing.T) {
	var file bytes.Buffer
	names, books := scenarios(t), monitor.New()
	history := levels.NewHistory(books)
	recorder := recording.NewRecorder(&file, recording.RecorderOptions{Books: monitor.New()})
	traceScenarios(t, names, stream.Tee(history.Apply, recorder.Apply))
	path := filepath.Join(t.TempDir(), "all.gmt")
	summary, err := recorder.Close(true)
	if err = errors.Join(err, os.WriteFile(path, file.Bytes(), 0o600)); err != nil {
		t.Fatal(err)
	}
	t.Logf("%d events in %d bytes", summary.Events, summary.Bytes)

	live := books.Snapshot(snapshot.Query{AllSites: true, Timelines: true})
	traced := map[string]bool{}
	for _, p := range live.Processes {
		for _, argument := range p.Command {
			traced[argument] = traced[argument] || p.Traced
		}
	}
	for _, name := range names {
		if !traced[name] {
			t.Errorf("no call of %s was seen", name)
		}
	}
	for _, name := range []string{"json", "text", "csv", "html", "pprof", "perfetto"} {
		var want bytes.Buffer
		format, _ := report.FormatNamed(name)
		if err := format.Write(&want, report.Input{Snapshot: live, History: history}); err != nil {
			t.Fatal(err)
		}
		if got := gpumemtop(t, "report", path, "--format", name, "-o", "-"); got != want.String() {
			t.Errorf("%s differs: %s", name, firstDifference(got, want.String()))
		}
	}
}

func firstDifference(recorded, live string) string {
	at := 0
	for at < min(len(recorded), len(live)) && recorded[at] == live[at] {
		at++
	}
	around := func(text string) string { return strconv.Quote(text[max(0, at-200):min(len(text), at+200)]) }
	return "recorded " + around(recorded) + "\nlive " + around(live)
}
