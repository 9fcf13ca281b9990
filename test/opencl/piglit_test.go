package opencl_test

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
	"github.com/gpumemtop/gpumemtop/internal/dev/testrig/expect"
)

// piglitUntraced is kept from one source's turn to the next.
var piglitUntraced string

// Piglit's API tests make every call that the specification forbids, and none that lacks memory.
func TestPiglitGivesTheSameResultsTraced(t *testing.T) {
	testrig.NeedRoot(t)
	tests, _ := filepath.Glob("/usr/lib/*/piglit/bin/cl-api-*")
	if len(tests) < 40 {
		t.Fatalf("%d of piglit's tests were found: see scripts/packages/opencl.txt", len(tests))
	}
	// Each test's results make one line.
	const one = `echo $0 $({ $0; echo "status $?"; } 2>/dev/null | grep -E "^(PIGLIT|status)")`
	const script = `printf '%s\n' "$@" | xargs -P 4 -n 1 sh -c '` + one + `' | sort`
	command := append([]string{"sh", "-c", script, "sh"}, tests...)
	if piglitUntraced == "" {
		piglitUntraced = testrig.Must(t, withPoCL(exec.Command(command[0], command[1:]...)))
	}
	if passed := strings.Count(piglitUntraced, `{"result": "pass" }`); passed < 30 {
		t.Fatalf("only %d tests pass untraced:\n%s", passed, piglitUntraced)
	}
	document, result := testrig.Traced(t, onPoCL, append([]string{"--"}, command...)...)
	expect.Equal(t, "results", result.Stdout, piglitUntraced)
	refused := 0
	for _, process := range document.Processes {
		for _, failure := range process.Failures {
			if refused++; failure.OutOfMemory {
				t.Errorf("%s: %s of %d B is taken for a lack of memory", process.Name, failure.Call, failure.SizeBytes)
			}
		}
		if len(process.Gaps) > 0 {
			t.Errorf("%s has gaps: %+v", process.Name, process.Gaps)
		}
	}
	if refused == 0 {
		t.Error("no refusal was seen")
	}
}
