package agent

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/apis"
	"github.com/gpumemtop/gpumemtop/internal/apis/registry"
	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
	"github.com/gpumemtop/gpumemtop/internal/source"
	"github.com/gpumemtop/gpumemtop/internal/stacks/capture"
)

// transcript writes down what a handler is told.
type transcript struct {
	source.Discard
	lines []string
}

func (t *transcript) Call(call *source.Call) {
	line := fmt.Sprint(call.Hook.Symbol, " ", call.Values)
	if call.Hook.Blob.Kind != apis.NoBlob {
		line = fmt.Sprintf("%s %q", call.Hook.Symbol, call.Blob)
	}
	if call.Unread != 0 {
		line += fmt.Sprintf(" unread %b", call.Unread)
	}
	if call.Failed {
		line += fmt.Sprint(" failed ", int32(call.Result))
	}
	t.lines = append(t.lines, line)
}

func (t *transcript) Gap(_ source.Process, gap events.Gap, _ bool) {
	t.lines = append(t.lines, string(gap.Kind))
}

func (t *transcript) End(uint32, uint64, bool) { t.lines = append(t.lines, "end") }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// observe runs a program under the agent. We keep the files ourselves.
func observe(t *testing.T, table *apis.Table, program string) []string {
	t.Helper()
	job, err := NewJob()
	must(t, err)
	defer job.Close()
	keeper := exec.Command("cat")
	keeper.ExtraFiles = job.Files()
	library, err := job.Write(Plan{
		Table: table, Keeper: testrig.Start(t, keeper).PID, KeptFrom: 3, UID: uint32(os.Geteuid()), GID: uint32(os.Getegid()),
	})
	must(t, err)
	told := new(transcript)
	opened, err := job.Source().Open(source.Config{
		Table: table, PIDs: []int{os.Getpid()}, BufferBytes: 64 << 10,
		Connect: func(capture.Link) (source.Handler, error) { return told, nil },
	})
	must(t, err)
	defer opened.Close()
	cmd := exec.Command(program)
	cmd.Env = []string{"LD_PRELOAD=" + library}
	testrig.Must(t, cmd)
	opened.Sync()
	return told.lines
}

func TestEveryShapeOfHook(t *testing.T) {
	dir := t.TempDir()
	runtime := testrig.Compile(t, filepath.Join(dir, "runtime.so"), "-shared", "-fPIC", "testdata/runtime.c")
	program := testrig.Compile(t, filepath.Join(dir, "caller"), "testdata/caller.c", runtime)
	values := func(all ...apis.Value) []apis.Value { return all }
	hooks := []apis.Hook{
		{Symbol: "many", Success: apis.ResultNonZero, Values: values(apis.Arg(1), apis.Arg(7), apis.Arg(9), apis.Arg32(14))},
		{Symbol: "fill", Values: values(apis.EntryField(1, 0, 8), apis.Out(1), apis.Field32(2, 0))},
		{Symbol: "chained", Values: values(apis.Chained(1, 9, 16, 8), apis.Chained(1, 7, 16, 8))},
		{Symbol: "named", Values: values(apis.Arg(1)), Blob: apis.Blob{Kind: apis.StringBlob}},
		{
			Symbol: "filtered", When: apis.AtEntry, Values: values(apis.Arg32(1)),
			Only: apis.Filter{Arg: 1, Mask: 0xff, In: []uint32{2}},
		},
		{Symbol: "release", When: apis.AtEntryAndFailure, Values: values(apis.Arg(1))},
		{Symbol: "outer"},
		apis.LookUpHook("look_up", 0, 1),
		{Symbol: "extension", Found: apis.LookedUp, Values: values(apis.Arg(1))},
	}
	const want = `many [1 7 9 14]
fill [5 77 0] unread 100
fill [0 0 77] unread 11 failed 3
chained [42 0] unread 10
named "text"
named ""
filtered [258]
release [3]
release [0]
release [0] failed -5
FROM THE CALLBACK
outer []
look_up "other" failed 0
look_up "extension"
extension [6]
end`
	for reentrant, inner := range map[bool]string{false: "", true: "release [2]\n"} {
		got := strings.Join(observe(t, apis.NewTable(&apis.API{Hooks: hooks, Reentrant: reentrant}), program), "\n")
		if want := strings.Replace(want, "FROM THE CALLBACK\n", inner, 1); got != want {
			t.Errorf("reentrant %t: got\n%s\nwant\n%s", reentrant, got, want)
		}
	}
}

// The C library's own loader is the judge of the symbol table.
func TestLoaderFindsEveryHookedFunction(t *testing.T) {
	table := registry.Table(false)
	var definitions, uses strings.Builder
	for _, row := range table.Rows {
		if _, isFamily := row.Prefix(); !isFamily {
			fmt.Fprintf(&definitions, "void %s(void) {}\n", row.Symbol)
			fmt.Fprintf(&uses, "void %s(void); use = %[1]s;\n", row.Symbol)
		}
	}
	compile := func(output, code string, flags ...string) string {
		must(t, os.WriteFile(output+".c", []byte(code), 0o644))
		return testrig.Compile(t, output, append([]string{output + ".c"}, flags...)...)
	}
	dir := t.TempDir()
	runtime := compile(dir+"/runtime.so", definitions.String(), "-shared", "-fPIC")
	program := compile(dir+"/uses", "void (*volatile use)(void);\nint main(void) {\n"+uses.String()+"}\n", runtime)
	compile(runtime, "", "-shared", "-fPIC")
	if testrig.Finish(t, exec.Command(program)).Status != 127 {
		t.Fatal("the functions are there without the agent")
	}
	observe(t, table, program)
}

func TestHookThatTheLibraryDoesNotKnowIsRefused(t *testing.T) {
	table := apis.NewTable(&apis.API{Hooks: []apis.Hook{{Symbol: "novel", Values: []apis.Value{{From: 200}}}}})
	if _, err := encodeSettings(cSettings{}, Plan{Table: table}); err == nil || !strings.Contains(err.Error(), "novel") {
		t.Errorf("got %v", err)
	}
}
