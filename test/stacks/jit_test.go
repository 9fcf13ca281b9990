package stacks_test

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
	"github.com/gpumemtop/gpumemtop/internal/stacks/origin"
)

// followAdvice runs a program bare, and then with the flags that its stacks ask for.
func followAdvice(t *testing.T, runtime string, arguments []string, blamed func(events.Stack) string, want map[uint64]string) {
	note := stacksBySize(t, record(t, append([]string{runtime}, arguments...)...))[9001].Note
	flags := regexp.MustCompile(` -[\w:+-]+`).FindAllString(note, -1)
	if len(flags) == 0 {
		t.Fatalf("the note %q names no flag", note)
	}
	// The shell keeps its PID for the runtime, which names its map by it.
	dir := t.TempDir()
	script := fmt.Sprintf(`cd %s; echo $$ > pid; exec %s %s "$@"`, dir, runtime, strings.Join(flags, ""))
	t.Cleanup(func() {
		pid, _ := os.ReadFile(dir + "/pid")
		_ = os.Remove("/tmp/perf-" + strings.TrimSpace(string(pid)) + ".map")
	})
	stacks := stacksBySize(t, record(t, append([]string{"sh", "-c", script, "sh"}, arguments...)...))
	for size, place := range want {
		stack := stacks[size]
		if got := blamed(stack); got != place || stack.Truncated || stack.Note != "" {
			t.Errorf("size %d is blamed on %s (%s), want %s", size, got, stack.Note, place)
		}
	}
}

func TestNode(t *testing.T) {
	addon := testrig.Compile(t, t.TempDir()+"/addon.node", "-g0", "-s", "-shared", "-fPIC", "testdata/addon.c", "-lOpenCL")
	followAdvice(t, "node", []string{testrig.Root() + "/test/stacks/testdata/video.js", addon},
		func(stack events.Stack) string { return placeOf(origin.Frame(stack)) },
		map[uint64]string{9001: "resize " + markers()["js_resize"], 9002: "decode " + markers()["js_decode"]})
}

func TestJVM(t *testing.T) {
	dir := t.TempDir()
	addon := testrig.Compile(t, dir+"/libaddon.so", "-DJAVA", "-g0", "-s", "-shared", "-fPIC", "testdata/addon.c", "-lOpenCL")
	testrig.Must(t, exec.Command("javac", "-d", dir, "testdata/Video.java"))
	followAdvice(t, "java", []string{"-XX:-UsePerfData", "-XX:TieredStopAtLevel=1", "-cp", dir, "Video", addon},
		func(stack events.Stack) string {
			return origin.Frame(stack).Function + " < " + origin.CallerOf(stack, origin.Frame(stack)).Function
		},
		map[uint64]string{9001: "Video.buffer < Video.resize", 9002: "Video.buffer < Video.decode"})
}
