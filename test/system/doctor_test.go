package system

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
)

func TestDoctor(t *testing.T) {
	library, damaged := freshDouble(t), filepath.Join(t.TempDir(), "libOpenCL.so.1")
	check(t, os.WriteFile(damaged, []byte("\x7fELF"), 0o644))
	pidOf := func(script, library string) string {
		process := act(t, script+" say ready wait", library)
		process.Await(t, "ready")
		return strconv.Itoa(process.PID)
	}
	user := pidOf("load LIB", library)
	t.Setenv("GPUMEMTOP_IGNORE", "1")
	spared := pidOf("load LIB", library)
	check(t, os.Unsetenv("GPUMEMTOP_IGNORE"))
	for _, c := range []struct {
		name   string
		args   []string
		uid    uint32
		status int
		says   []string
	}{
		{"machine", nil, 0, 0, []string{"survives a return probe", library + " (mapped by 2 processes): 2 functions probed", "NVML"}},
		{"process", []string{user}, 0, 0, []string{library, "gpumemtop run"}},
		{"spared", []string{spared}, 0, 1, []string{"FAIL  process", "GPUMEMTOP_IGNORE"}},
		{"no runtime", []string{pidOf("", "")}, 0, 1, []string{"FAIL  library", "child"}},
		{"no root", nil, 65534, 1, []string{"FAIL  privileges", "sudo", "libOpenCL"}},
		{"no such process", []string{"2147483647"}, 0, 1, []string{"no process"}},
		{"no PID", []string{"python"}, 0, 2, []string{"not a PID"}},
	} {
		wantDiagnosis(t, c.name, c.args, c.uid, c.status, c.says)
	}
	wantDiagnosis(t, "damaged", []string{pidOf("map LIB", damaged)}, 0, 1, []string{damaged, "too short"})
}

func wantDiagnosis(t *testing.T, name string, args []string, uid uint32, status int, says []string) {
	t.Helper()
	cmd := testrig.Command(t, append([]string{"doctor"}, args...)...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uid, Gid: uid}}
	result := testrig.Finish(t, cmd)
	for _, words := range says {
		if result.Status != status || !strings.Contains(result.Stdout+result.Stderr, words) {
			t.Errorf("%s: %+v, want status %d and %q", name, result, status, words)
		}
	}
}
