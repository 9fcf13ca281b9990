package agent

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
	"github.com/gpumemtop/gpumemtop/internal/host/procs"
)

func inOwnSession(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} }

func TestSIGTERMArrivesOnceAndLeavesAReport(t *testing.T) {
	for name, targets := range map[string]func(run int) []int{
		"to run alone":          func(run int) []int { return []int{run} },
		"to its process group":  func(run int) []int { return []int{-run} },
		"to each process of it": func(run int) []int { return append(procs.Descendants(run), run) },
	} {
		for where, launcher := range map[string]string{"": "env", ", with the command in a group of its own": "setsid"} {
			t.Run(name+where, func(t *testing.T) {
				t.Parallel()
				run, finish := startRun(t, inOwnSession, "--", launcher, linked(t), "counts_terms")
				run.Await(t, "ready")
				for _, pid := range targets(run.PID) {
					check(t, syscall.Kill(pid, syscall.SIGTERM))
				}
				document, result := finish()
				if wantKept(t, document, 1000); result.Status != 0 || !strings.Contains(result.Stdout, "came 1 times") {
					t.Errorf("%+v", result)
				}
			})
		}
	}
}

// The job then makes more calls than its buffer holds, and starts another program.
func TestJobOutlivesAKilledRun(t *testing.T) {
	t.Parallel()
	cue, give, err := os.Pipe()
	check(t, err)
	defer cue.Close()
	run, _ := startRun(t, func(cmd *exec.Cmd) { cmd.Stdin = cue }, "--buffer", "64K", "--", linked(t), "churns_on_cue", "2000")
	run.Await(t, "ready")
	helpers := procs.Descendants(run.PID)
	run.Signal(syscall.SIGKILL)
	give.Close()
	if result := run.Wait(t); !strings.HasSuffix(result.Stdout, "churned\nand started another\n") || result.Stderr != "" {
		t.Errorf("%+v", result)
	}
	for _, pid := range helpers {
		testrig.Eventually(t, "the helpers to leave", func() bool {
			info, err := procs.Describe(pid)
			return err != nil || info.Zombie
		})
	}
}

func TestDaemonOutlivesTheCommand(t *testing.T) {
	t.Parallel()
	cue := filepath.Join(t.TempDir(), "cue")
	check(t, syscall.Mkfifo(cue, 0o600))
	run, finish := startRun(t, nil, "--", "sh", "-c", `(read -r _ <"$1"; exec "$0" churns_on_cue 10 </dev/null) &`, linked(t), cue)
	testrig.Eventually(t, "run to end", func() bool { return syscall.Kill(run.PID, 0) != nil })
	check(t, os.WriteFile(cue, []byte("\n"), 0))
	document, result := finish()
	wantGap(t, document, "not_followed", "still ran")
	if !strings.HasSuffix(result.Stdout, "and started another\n") || result.Stderr != "" {
		t.Errorf("%+v", result)
	}
}

// inTightCgroup makes a command start in a new cgroup, below ours where it can be.
func inTightCgroup(t *testing.T, bytes int) func(*exec.Cmd) {
	t.Helper()
	testrig.NeedRoot(t)
	own, err := os.ReadFile("/proc/self/cgroup")
	check(t, err)
	parent, limit := "/sys/fs/cgroup", "memory.max"
	if firstVersion := regexp.MustCompile(`:memory:(.*)`).FindSubmatch(own); firstVersion != nil {
		parent, limit = "/sys/fs/cgroup/memory"+string(firstVersion[1]), "memory.limit_in_bytes"
	}
	dir, err := os.MkdirTemp(parent, "gpumemtop-test-")
	check(t, err)
	t.Cleanup(func() { testrig.Eventually(t, "the cgroup to be empty", func() bool { return os.Remove(dir) == nil }) })
	check(t, os.WriteFile(filepath.Join(dir, limit), []byte(strconv.Itoa(bytes)), 0))
	return func(cmd *exec.Cmd) {
		join := []string{"sh", "-ec", `echo $$ >"$0"; exec "$@"`, filepath.Join(dir, "cgroup.procs")}
		cmd.Path, cmd.Args = "/bin/sh", append(join, cmd.Args...)
	}
}

// Books of all its blocks would not fit beside the job.
func TestJobInATightCgroupSurvives(t *testing.T) {
	_, finish := startRun(t, inTightCgroup(t, 400<<20), "--", linked(t), "fills_memory", "250", "1000000")
	document, result := finish()
	if wantGap(t, document, "low_memory", ""); result.Status != 0 {
		t.Errorf("%+v", result)
	}
}

// The records of all its calls would not fit in the cgroup.
func TestCallsThatWaitForTheBooksFitInATightCgroup(t *testing.T) {
	testrig.ProbesOnly(t) // the agent's calls wait in a buffer of a fixed size
	run, finish := startRun(t, inTightCgroup(t, 128<<20), "--", linked(t), "churns_on_cue", "250000")
	run.Await(t, "ready")
	check(t, syscall.Kill(run.PID, syscall.SIGSTOP))
	fmt.Fprintln(run.Stdin)
	run.Await(t, "churned")
	check(t, syscall.Kill(run.PID, syscall.SIGCONT))
	document, result := finish()
	if wantGap(t, document, "lost_events", ""); result.Status != 0 {
		t.Errorf("%+v", result)
	}
}

func TestKernelWouldKillUsBeforeTheJob(t *testing.T) {
	score := func(pid any) string {
		text, err := os.ReadFile(fmt.Sprintf("/proc/%v/oom_score_adj", pid))
		check(t, err)
		return strings.TrimSpace(string(text))
	}
	run, finish := startRun(t, nil, "--", linked(t), "churns_on_cue", "1")
	run.Await(t, "ready")
	job := regexp.MustCompile(`pid=(\d+)`).FindStringSubmatch(run.Stdout())[1]
	if score(run.PID) != "1000" || score(job) != score("self") {
		t.Errorf("run has %s, and the job %s where it would have had %s", score(run.PID), score(job), score("self"))
	}
	finish()
}
