package screen

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"testing"

	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
)

var asNobody = []string{"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"}

// startHolder runs a copy of the program, since other users may not reach this folder.
func startHolder(t *testing.T, mode string) *testrig.Process {
	program, err := os.ReadFile("testdata/holder.py")
	if err != nil {
		t.Fatal(err)
	}
	dir := testrig.PublicDir(t)
	if err := errors.Join(os.WriteFile(filepath.Join(dir, "holder.py"), program, 0o644), os.Chown(dir, 65534, 65534)); err != nil {
		t.Fatal(err)
	}
	command := append(slices.Clone(asNobody), "env", "HOME="+dir, "XDG_CACHE_HOME="+dir, "POCL_CACHE_DIR="+dir+"/cache",
		preloading(t, patient), python, "holder.py", mode)
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir = dir
	holder := testrig.Start(t, cmd)
	holder.Await(t, "ready")
	return holder
}

func TestAnAdminFindsAnIdleHolderAndEndsIt(t *testing.T) {
	term := open(t, 160, 45, testrig.Binary(t), "--deep", "-u", "nobody")
	term.await(`live \d`)
	idle, busy := startHolder(t, "idle"), startHolder(t, "busy")
	term.press("/", "holder.py", "Enter")
	rows := []string{
		fmt.Sprintf(`%d nobody .*30.0M .* \d+s .*holder.py`, idle.PID),
		fmt.Sprintf(`%d nobody .*30.0M .* busy .*holder.py`, busy.PID),
	}
	term.await(append(rows, `IDLE AGE`, `idle\s*$`, "2 running matching holder.py of nobody")...)
	term.tmux("resize-window", "-x", "80", "-y", "24")
	term.await(append(rows, `\A.*gpumemtop live.*\n(.*\n){22}.*q quit\n\z`, `IDLE`)...)

	term.press("/", " idle", "Enter", "W")
	name := fmt.Sprintf("gpumemtop-%d.gmt", idle.PID)
	term.await(`belongs\s+to\s+nobody`)
	read := exec.Command(
		asNobody[0],
		append(asNobody[1:], testrig.Binary(t), "report", filepath.Join(term.dir, name), "--format", "json")...)
	if saved := testrig.Parse(t, testrig.Must(t, read)); saved.Memory.OutstandingBytes != 30<<20 {
		t.Errorf("the owner reads %+v", saved)
	}

	term.press("F9")
	term.await(fmt.Sprintf(`Send SIGTERM to nobody's %d python3 holder.py idle\?`, idle.PID))
	term.press("Enter")
	term.await(`Sent SIGTERM`, `\(exited\)`)
	term.press("x")
	term.await("1 exited hidden")
	if err := syscall.Kill(busy.PID, 0); err != nil {
		t.Errorf("the busy one: %v", err)
	}
}

func TestTheScreenOpensWithoutRoot(t *testing.T) {
	t.Parallel()
	// A /run of its own hides any server that this machine has.
	command := []string{"unshare", "--mount", "sh", "-c", `mount -t tmpfs none /run && exec "$@"`, "sh"}
	term := open(t, 80, 24, append(append(command, asNobody...), testrig.Binary(t))...)
	term.await(`gpumemtop drivers \d`, "sudo gpumemtop")
	term.press("q")
	term.awaitRestored(0)
}

func TestAPIDOrANameChoosesTheProcess(t *testing.T) {
	t.Parallel()
	name := filepath.Join(t.TempDir(), fmt.Sprintf("job%d.py", os.Getpid()))
	script, err := filepath.Abs("testdata/script.py")
	if err != nil || os.Symlink(script, name) != nil {
		t.Fatal("link the script: ", err)
	}
	job := testrig.Start(t, exec.Command(python, name))
	job.Await(t, "ready")
	for _, args := range [][]string{{strconv.Itoa(job.PID)}, {"-p", filepath.Base(name)}} {
		open(t, 80, 24, append([]string{testrig.Binary(t)}, args...)...).await(fmt.Sprintf(`%d root`, job.PID), "─ 1 running ─")
	}
}
