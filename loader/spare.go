package loader

import (
	"bytes"
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/host/procs"
	"github.com/gpumemtop/gpumemtop/internal/host/safefile"
	"github.com/gpumemtop/gpumemtop/internal/source"
	"github.com/gpumemtop/gpumemtop/internal/source/hazard"
)

// reason is why a process gets no probes.
type reason struct{ detail, remedy string }

const ignoreVariable = "GPUMEMTOP_IGNORE"

// emulators translate a program's code, and die of a breakpoint in it. rr is a debugger.
var emulators = map[string]*regexp.Regexp{
	"valgrind":  regexp.MustCompile(`^[a-z-]+-(amd64|arm64)-linux$`),
	"qemu-user": regexp.MustCompile(`^qemu-(x86_64|aarch64|i386|arm|riscv64|ppc64le|s390x)(-static)?$`),
	"DynamoRIO": regexp.MustCompile(`^libdynamorio\.so$`),
	"box64":     regexp.MustCompile(`^box64$`),
	"FEX":       regexp.MustCompile(`^FEX(Interpreter|Loader)?$`),
}

func emulatorOf(program string) string {
	for name, pattern := range emulators {
		if pattern.MatchString(program) {
			return name
		}
	}
	return ""
}

// onlookers use ptrace and set no breakpoints.
var onlookers = []string{"strace", "py-spy", "proot", "eu-stack", "pystack"}

// screen decides who is spared.
type screen struct {
	exclude   source.Exclusions
	hazardous bool
}

// standing is what may change about a process while it runs.
type standing struct {
	thread   int // one that is alive
	uid      uint32
	debugger string
	cgroups  []string
	confined bool
}

// atBirth judges what an image starts with.
func (screen) atBirth(program string, environment []byte) *reason {
	if name := emulatorOf(filepath.Base(strings.TrimSuffix(program, " (deleted)"))); name != "" {
		return &reason{
			"it runs under " + name + ", which a breakpoint would break",
			"Run it without " + name + ", or with gpumemtop run --source agent.",
		}
	}
	for variable := range bytes.SplitSeq(environment, []byte{0}) {
		if string(variable) == ignoreVariable+"=1" {
			return &reason{"it has " + ignoreVariable + "=1", "Start it without that variable."}
		}
	}
	return nil
}

func (s screen) judge(now standing) *reason {
	for _, excluded := range s.exclude.Cgroups {
		within := func(cgroup string) bool { return strings.HasPrefix(cgroup+"/", strings.TrimSuffix(excluded, "/")+"/") }
		if slices.ContainsFunc(now.cgroups, within) {
			return &reason{"its cgroup is excluded", "Trace without --exclude-cgroup " + excluded + "."}
		}
	}
	switch {
	case slices.Contains(s.exclude.UIDs, now.uid):
		return &reason{"its user is excluded", "Trace without --exclude-user " + procs.UserName(now.uid) + "."}
	case now.debugger != "":
		return &reason{
			"it is under a debugger (" + now.debugger + "), whose breakpoints ours would swallow",
			"Run it without the debugger, or with gpumemtop run --source agent.",
		}
	case now.confined:
		return &reason{"it is confined by seccomp, and " + hazard.Explanation, "Update the kernel: 6.12.14 and 6.14 have the fix."}
	}
	return nil
}

// statusField returns the first word of a line of /proc/PID/status.
func statusField(status []byte, name string) string {
	_, rest, _ := bytes.Cut(status, []byte("\n"+name+":\t"))
	line, _, _ := bytes.Cut(rest, []byte("\n"))
	for word := range bytes.FieldsSeq(line) {
		return string(word)
	}
	return ""
}

func (s screen) look(pid int) (found standing, err error) {
	err = procs.ThroughLiveThread(pid, func(dir string) error {
		status, err := os.ReadFile(dir + "/status")
		if err != nil {
			return err
		}
		if statusField(status, "VmSize") == "" { // it has exited, or is at it
			return fs.ErrNotExist
		}
		uid, _ := strconv.ParseUint(statusField(status, "Uid"), 10, 32)
		found.thread, _ = strconv.Atoi(filepath.Base(dir))
		found.uid, found.debugger = uint32(uid), debuggerOf(pid, statusField(status, "TracerPid"))
		if len(s.exclude.Cgroups) > 0 {
			listing, _ := os.ReadFile(dir + "/cgroup")
			for line := range strings.Lines(string(listing)) {
				if fields := strings.SplitN(strings.TrimSpace(line), ":", 3); len(fields) == 3 {
					found.cgroups = append(found.cgroups, fields[2])
				}
			}
		}
		return nil
	})
	found.confined = s.hazardous && hazard.Confined(pid)
	return found, err
}

// debuggerOf names a process's tracer, unless that is known to be harmless.
func debuggerOf(pid int, tracer string) string {
	if tracer == "0" {
		return ""
	}
	path, err := os.Readlink("/proc/" + tracer + "/exe")
	if err != nil || slices.Contains(onlookers, filepath.Base(path)) {
		return ""
	}
	// Leak sanitizers and crash reporters stop their own process from a child.
	own, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid))
	if status, _ := os.ReadFile("/proc/" + tracer + "/status"); own == path && statusField(status, "PPid") == strconv.Itoa(pid) {
		return ""
	}
	return filepath.Base(path)
}

// applyScreen takes the probes from a process that is to be spared, and moves them if their thread has exited.
func (t *tracker) applyScreen(p *process) {
	checking, pid := now(), p.PID
	if !p.screened && p.bornSpared == nil {
		p.bornSpared, _ = safefile.WaitAtMost(safefile.Brief, p.ids.Uid, func() (*reason, error) {
			var program string
			err := procs.ThroughLiveThread(pid, func(dir string) (err error) {
				program, err = os.Readlink(dir + "/exe")
				return err
			})
			return t.screen.atBirth(program, procs.Environment(pid)), err
		}, nil)
	}
	first := !p.screened
	p.screened = true
	found, err := t.screen.look(pid)
	if err != nil || !t.isRunning(p) {
		if first {
			p.spared = p.bornSpared
		}
		return
	}
	was := p.spared
	if p.spared = cmp.Or(p.bornSpared, t.screen.judge(found)); p.spared != nil && was == nil {
		t.spare(p)
	} else if found.thread != p.thread {
		t.moveToThread(p, found.thread)
	}
	p.checkedAt = checking
}

func (t *tracker) spare(p *process) {
	for _, u := range p.uses {
		if u.attached[usualHooks] == nil && p.ids.Forked != 0 && p.bornSpared == nil && (u.inherited || p.parked) {
			t.sweep(p, u, usualHooks, deepHooks, tripwires)
		}
		u.toldSpared = false
	}
	t.uncover(p, true)
}

func (t *tracker) tellSpared(p *process, u *use) {
	if u.toldSpared {
		return
	}
	u.toldSpared, u.judged = true, true
	gap := events.Gap{Kind: events.GapNotProbed, Detail: p.spared.detail, Remedy: p.spared.remedy}
	if p.called {
		gap.Kind = events.GapDetached
	}
	t.tell.gap(p.Process, gap, (u.Runtime || u.problem != nil) && !p.isIdleChild())
}

// recheck also tries again what has failed for a passing reason.
func (t *tracker) recheck(p *process) {
	if p.screened {
		t.applyScreen(p)
		t.cover(p)
	}
}
