package procs

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
)

func TestFamilyThroughAShell(t *testing.T) {
	name := fmt.Sprint("grandchild", os.Getpid())
	shell := exec.Command("bash", "-c", `(exec -a "$0" sh -c 'echo $$; read line'); true`, name)
	hold, _ := shell.StdinPipe()
	out, _ := shell.StdoutPipe()
	if err := shell.Start(); err != nil {
		t.Fatal(err)
	}
	defer shell.Wait() //nolint:errcheck // it ends with its input
	defer hold.Close()
	var grandchild int
	if _, err := fmt.Fscan(bufio.NewReader(out), &grandchild); err != nil {
		t.Fatal(err)
	}
	if got := Descendants(shell.Process.Pid); !slices.Equal(got, []int{grandchild}) {
		t.Errorf("the descendants are %v, want %d", got, grandchild)
	}
	if got := Ancestors(grandchild); !slices.Equal(got[:4], []int{grandchild, shell.Process.Pid, os.Getpid(), os.Getppid()}) {
		t.Errorf("the chain is %v", got)
	}
	if got, err := Find(name); err != nil || !slices.Equal(got, []int{grandchild}) {
		t.Errorf("found %v, %v", got, err)
	}
	if _, err := Find(name + "x"); err == nil {
		t.Error("found a name that nothing has")
	}
}

func TestSignalSparesALaterOwnerOfThePID(t *testing.T) {
	sleeper := exec.Command("sleep", "60")
	if err := sleeper.Start(); err != nil {
		t.Fatal(err)
	}
	info, _ := Describe(sleeper.Process.Pid)
	if err := Signal(info.PID, info.Started.Add(-time.Minute), syscall.SIGKILL); err == nil {
		t.Error("an earlier process was taken for this one")
	}
	if err := Signal(info.PID, info.Started, syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	if err := sleeper.Wait(); err == nil || !strings.Contains(err.Error(), "terminated") {
		t.Errorf("it ended with %v", err)
	}
}

func TestGoesBy(t *testing.T) {
	for command, want := range map[string]bool{
		"/usr/bin/python3.12 -u work/train.py": true,
		"python -m train":                      true,
		"./train --fast":                       true,
		"vim train.py":                         false,
		"python other.py train":                false,
		"bash -c train":                        false,
	} {
		if got := GoesBy(&events.Process{Command: strings.Fields(command)}, "train"); got != want {
			t.Errorf("%s: got %v", command, got)
		}
	}
}

func TestJobOf(t *testing.T) {
	id := strings.Repeat("ab", 32)
	for paths, want := range map[string]string{
		"/system.slice/slurmstepd.scope/job_42/step_0/user/task_0":                 "slurm:42",
		"/system.slice/slurmd.service /slurm_node7/uid_1000/job_7/step_batch":      "slurm:7",
		"job_9/step_extern/user/task_special":                                      "slurm:9",
		"/system.slice/slurmstepd.scope/s5K1KKYAYG5D00/step_0/user/task_0":         "slurm:s5K1KKYAYG5D00",
		"/system.slice/ollama.service":                                             "ollama.service",
		"/system.slice/jupyter-ana.service/kernels":                                "jupyter-ana.service",
		"/user.slice/user-1000.slice/user@1000.service/app.slice/train.service":    "train.service",
		"/user.slice/user-1000.slice/session-3.scope":                              "session-3.scope",
		"/user.slice/user-1000.slice/user@1000.service/init.scope":                 "",
		"/user.slice/user-1000.slice/user@1000.service/libpod-" + id + ".scope/in": "",
		"/home/job_5": "",
		"/":           "",
	} {
		if got := JobOf(strings.Fields(paths)...); got != want {
			t.Errorf("%s: got %q, want %q", paths, got, want)
		}
	}
}
