package report

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/google/pprof/profile"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/monitor"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/views/compare"
	"github.com/gpumemtop/gpumemtop/internal/views/report/levels"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func golden(t *testing.T, name, got string) {
	t.Helper()
	path := filepath.Join("testdata", name)
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if want, err := os.ReadFile(path); err != nil || string(want) != got {
		t.Errorf("%s differs (%v): see how with `go test -update` and `git diff`. It is now:\n%s", path, err, got)
	}
}

func render(t *testing.T, name string, in Input) (output []byte, warnings string) {
	t.Helper()
	format, err := FormatNamed(name)
	if err != nil {
		t.Fatal(err)
	}
	var out bytes.Buffer
	in.Warn = func(warning string) { warnings += warning + "\n" }
	if err := format.Write(&out, in); err != nil {
		t.Fatal(err)
	}
	return out.Bytes(), warnings
}

var fixedParts = regexp.MustCompile(`(?s)<style>.*?</style>|<script>.*?</script>|sha256-[^ "]*`)

// readable is a report with its warnings, decoded if it is binary.
func readable(t *testing.T, name string, in Input) string {
	t.Helper()
	output, warnings := render(t, name, in)
	switch name {
	case "pprof":
		parsed, err := profile.ParseData(output)
		if err != nil {
			t.Fatal(err)
		}
		return regexp.MustCompile(`Time: .*`).ReplaceAllString(parsed.String(), fmt.Sprint("Time: ", parsed.TimeNanos))
	case "perfetto":
		return strings.Join(dumpMessage(t, output, "Trace"), "\n") + "\n"
	case "html":
		return fixedParts.ReplaceAllString(string(output), "…")
	}
	return string(output) + warnings
}

// perfettoSchema is taken from Perfetto's .proto files, not from our constants.
var perfettoSchema = map[string]map[protowire.Number]string{
	"Trace":             {1: "TracePacket"},
	"TracePacket":       {8: "timestamp", 10: "trusted_packet_sequence_id", 11: "TrackEvent", 60: "TrackDescriptor"},
	"TrackEvent":        {9: "type", 11: "track_uuid", 23: "name", 30: "counter_value"},
	"TrackDescriptor":   {1: "uuid", 2: "name", 5: "parent_uuid", 8: "CounterDescriptor"},
	"CounterDescriptor": {3: "unit"},
}

func dumpMessage(t *testing.T, data []byte, message string) (fields []string) {
	for len(data) > 0 {
		number, wireType, tagSize := protowire.ConsumeTag(data)
		_, _, size := protowire.ConsumeField(data)
		name := perfettoSchema[message][number]
		if size < 0 || name == "" {
			t.Fatalf("%s has a bad field %d", message, number)
		}
		integer, _ := protowire.ConsumeVarint(data[tagSize:])
		inner, _ := protowire.ConsumeBytes(data[tagSize:])
		switch {
		case wireType == protowire.VarintType:
			fields = append(fields, fmt.Sprintf("%s=%d", name, integer))
		case perfettoSchema[name] != nil:
			fields = append(fields, name+"{"+strings.Join(dumpMessage(t, inner, name), " ")+"}")
		default:
			fields = append(fields, name+`="`+string(inner)+`"`)
		}
		data = data[size:]
	}
	return fields
}

func TestGoldenFiles(t *testing.T) {
	for _, format := range formats {
		if format.Name != "text" { // which has tests of its own
			golden(t, "sample."+format.Name+".golden", readable(t, format.Name, Input{Snapshot: sampleSnapshot()}))
		}
	}
}

func TestEveryFormatSaysThatARecordingWasCutShort(t *testing.T) {
	mark := regexp.MustCompile(`cut short|"cut_short": true|(?m)^total,.*,true,+$`)
	for _, format := range formats {
		for _, cutShort := range []bool{true, false} {
			if text := readable(t, format.Name, Input{Snapshot: sampleSnapshot(),
				Scope: snapshot.Scope{CutShort: cutShort}}); mark.MatchString(text) != cutShort {
				t.Errorf("%s, cut short %v:\n%s", format.Name, cutShort, text)
			}
		}
	}
}

func TestNoNameCanActOnATerminal(t *testing.T) {
	for _, format := range formats {
		text := readable(t, format.Name, Input{Snapshot: hostileSnapshot()})
		if !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }) {
			t.Errorf("%s has controls in it: %q", format.Name, text)
		}
	}
}

func TestNoCellIsAFormula(t *testing.T) {
	output, _ := render(t, "csv", Input{Snapshot: hostileSnapshot()})
	rows, err := csv.NewReader(bytes.NewReader(output)).ReadAll()
	if err != nil || !strings.HasPrefix(rows[1][3], "'=1+1;'@x") {
		t.Fatalf("%v in:\n%s", err, output)
	}
	if formula := regexp.MustCompile(`(?m)(^|[,;])"?[=+@-]`).Find(output); formula != nil {
		t.Errorf("a cell starts with %q in:\n%s", formula, output)
	}
}

func TestAnEmptyTrace(t *testing.T) {
	s := &snapshot.Snapshot{Start: events.Start{Time: sampleStart}, Now: time.Second,
		Processes: []snapshot.Process{{ID: 1, Process: events.Process{Launched: true}}}}
	for _, format := range formats {
		readable(t, format.Name, Input{Snapshot: s})
	}
	var fields map[string]json.RawMessage
	output, _ := render(t, "json", Input{Snapshot: s})
	if err := json.Unmarshal(output, &fields); err != nil || string(fields["processes"]) != "[]" ||
		string(fields["devices"]) != "[]" {
		t.Errorf("%v: lists must be [] in:\n%s", err, output)
	}
}

func TestGoToolPprofOpensTheProfile(t *testing.T) {
	output, _ := render(t, "pprof", Input{Snapshot: sampleSnapshot()})
	path := filepath.Join(t.TempDir(), "gpu.pb.gz")
	if err := os.WriteFile(path, output, 0o600); err != nil {
		t.Fatal(err)
	}
	// 6 GiB and 192 B are in use; the 64 MiB of pinned memory and the heap stand apart.
	for index, want := range map[string]string{"inuse_space": `of 6442451136B total(?s:.*) 192B .* make_grid /src/sim.c:21`,
		"alloc_objects": `of 43B? total`} {
		top, err := exec.Command("go", "tool", "pprof", "-top", "-lines", "-nodefraction=0", "-unit=B", "-sample_index="+index,
			path).CombinedOutput()
		if err != nil || !regexp.MustCompile(want).Match(top) {
			t.Errorf("%v: no %q in:\n%s", err, want, top)
		}
	}
}

func TestPerfettoKeepsASpikeOfAMicrosecond(t *testing.T) {
	history := levels.NewHistory(monitor.New())
	create := events.Event{Time: time.Second, Op: events.OpCreate, Process: 1, Type: 1, Handle: 1, Size: 12345,
		Kind: events.KindDevice, Device: 1}
	history.Apply([]events.Event{
		{Detail: &events.Device{ID: 1, Key: sample}}, create,
		{Time: time.Second + time.Microsecond, Op: events.OpRelease, Process: 1, Type: 1, Handle: 1},
	})
	text := readable(t, "perfetto", Input{Snapshot: sampleSnapshot(), History: history})
	for _, want := range []string{`timestamp=1000000000 TrackEvent{type=4 counter_value=12345 `,
		`timestamp=1000001000 TrackEvent{type=4 counter_value=0 `} {
		if got := strings.Count(text, want); got != 3 {
			t.Errorf("%q is on %d tracks, not on those of the total, the device and the process", want, got)
		}
	}
}

func TestHeapTrace(t *testing.T) {
	image := func(pid int, launched bool, gpu uint64) snapshot.Process {
		p := snapshot.Process{Process: events.Process{PID: pid, Launched: launched}, Traced: true,
			Memory: usageOf(0, gpu, gpu, 1, 1, 0)}
		if launched {
			p.Heap = new(usageOf(1, 5, 7, 2, 1, 0))
		}
		return p
	}
	const cpu, unknownCPU = "On CPU - Peak heap usage: 5 B, Total allocated: 7 B, Total deallocated: 6 B\n",
		"On CPU - Peak heap usage: ? B, Total allocated: ? B, Total deallocated: ? B\n"
	const gpu = "On GPU - Peak mem usage: 192 B, Total allocated: 192 B, Total deallocated: 192 B\n"
	for name, c := range map[string]struct {
		processes []snapshot.Process
		want      string
		doubts    int
	}{
		"the last image, not a child": {[]snapshot.Process{image(5, true, 1), image(5, true, 192), image(6, false, 2)}, cpu + gpu, 0},
		"the only process":            {[]snapshot.Process{image(6, false, 192)}, unknownCPU + gpu, 1},
		"no telling which":            {[]snapshot.Process{image(6, false, 192), image(7, false, 192)}, "", 0},
	} {
		var out strings.Builder
		doubts, err := HeapTrace(&out, &snapshot.Snapshot{Processes: c.processes})
		if out.String() != c.want || len(doubts) != c.doubts || (err != nil) != (c.want == "") {
			t.Errorf("%s: %q, doubts %q, error %v", name, out.String(), doubts, err)
		}
	}
}

func TestStreamedJSONIsTheWholeDocument(t *testing.T) {
	s := hostileSnapshot()
	s.Processes[0].Name = "\n      \"sites\": ["
	var want bytes.Buffer
	if err := (&jsonWriter{out: &want}).document(Build(s, snapshot.Scope{})); err != nil {
		t.Fatal(err)
	}
	if got, _ := render(t, "json", Input{Snapshot: s}); string(got) != want.String() {
		t.Errorf("streamed:\n%s\nat once:\n%s", got, &want)
	}
}

func TestComparisonGoldenFiles(t *testing.T) {
	base := sampleSnapshot()
	base.Processes[0].Memory.Outstanding, base.Processes[0].Sites[0].Usage.Outstanding, base.Processes[0].Sites[0].Live = gib, gib, 4
	base.Memory.Peak, base.Peak.Lines[0].Bytes = 2*gib, 2*gib
	base.Processes[1].Sites = base.Processes[1].Sites[:1]
	in := Input{Comparison: compare.Of(compare.Run{Snapshot: base, Scope: snapshot.Scope{CutShort: true}},
		compare.Run{Snapshot: sampleSnapshot()})}
	for _, format := range formats[:2] {
		var out strings.Builder
		if err := format.WriteComparison(&out, in); err != nil {
			t.Fatal(err)
		}
		golden(t, "comparison."+format.Name+".golden", out.String())
	}
}
