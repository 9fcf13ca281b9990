// Package doctor answers "why do I see nothing?", with the fix for each fault.
package doctor

import (
	"fmt"
	"io"
	"maps"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/gpumemtop/gpumemtop/internal/apis/registry"
	"github.com/gpumemtop/gpumemtop/internal/cli/safetext"
	"github.com/gpumemtop/gpumemtop/internal/host/drivers"
	"github.com/gpumemtop/gpumemtop/internal/host/procs"
	"github.com/gpumemtop/gpumemtop/internal/source"
	"github.com/gpumemtop/gpumemtop/internal/source/hazard"
	"github.com/gpumemtop/gpumemtop/internal/source/preflight"
	"github.com/gpumemtop/gpumemtop/loader"
)

type grade string

const (
	fine   grade = "ok"
	remark grade = "note"
	fault  grade = "FAIL"
)

type check struct {
	grade          grade
	subject, found string
}

type examination struct{ checks []check }

func (e *examination) add(g grade, subject, found string) {
	e.checks = append(e.checks, check{g, subject, found})
}

// require reports whether a condition of tracing holds.
func (e *examination) require(subject, ifFine string, err error) bool {
	if err != nil {
		e.add(fault, subject, err.Error())
	} else {
		e.add(fine, subject, ifFine)
	}
	return err == nil
}

// Examine checks the machine and, unless pid is 0, one process. It reports whether
// it found nothing that keeps memory from being seen.
func Examine(out io.Writer, pid int) (healthy bool, err error) {
	var e examination
	var pids []int
	if pid != 0 {
		info, err := procs.Describe(pid)
		if err != nil {
			return false, fmt.Errorf("there is no process with PID %d: `ps -e` lists them", pid)
		}
		e.add(fine, "process", describe(info))
		pids = []int{pid}
	}
	if e.machine() {
		survey, err := loader.Survey(registry.Table(false), pids)
		if e.require("probes", "they load and attach", err) {
			e.kernel(survey)
			e.spared(survey.Spared, pid)
			e.libraries(survey.Libraries, pid, true)
		}
	} else {
		e.libraries(readableLibraries(pid), pid, false)
	}
	e.drivers()
	return e.write(out), nil
}

func describe(info procs.Info) string {
	text := fmt.Sprintf("%d (%s) of user %s", info.PID, info.Name, info.User)
	if info.Container != nil {
		text += ", in container " + info.Container.ID[:min(12, len(info.Container.ID))]
	}
	return text
}

// machine reports whether probes can be tried.
func (e *examination) machine() bool {
	var system unix.Utsname
	_ = unix.Uname(&system) // cannot fail
	privileged := e.require("privileges", "we may load probes", preflight.Privileges())
	if !privileged {
		e.add(remark, "agent", "`gpumemtop run -- COMMAND` works without root")
	}
	typed := e.require("kernel", "Linux "+unix.ByteSliceToString(system.Release[:])+", with BTF", preflight.BTF())
	if err := preflight.Proc(); err != nil {
		return e.require("/proc", "", err)
	}
	if _, host, _ := preflight.PIDNamespace(); !host {
		e.add(remark, "namespace", "only this PID namespace can be searched for libraries: "+
			"start the container with --pid=host to see all")
	}
	return privileged && typed
}

func (e *examination) kernel(survey source.Survey) {
	if survey.MultiLinks {
		e.add(fine, "uprobe_multi", "a new process gets its probes within milliseconds")
	} else {
		e.add(remark, "uprobe_multi", "missing, so probes come and go slowly, and new processes are often marked late: "+
			"Linux 6.10 or later has it")
	}
	if survey.Hazard {
		e.add(fault, "safety", hazard.Explanation+": update it (6.12.14 and 6.14 have the fix), "+
			"or use -p or run on unconfined processes")
	} else {
		e.add(fine, "safety", "a child confined by seccomp survives a return probe")
	}
}

// spared is a fault only for the process that was asked about.
func (e *examination) spared(reasons map[int]string, asked int) {
	for _, pid := range slices.Sorted(maps.Keys(reasons)) {
		g := remark
		if pid == asked {
			g = fault
		}
		e.add(g, "process", fmt.Sprintf("%d gets no probes: %s", pid, reasons[pid]))
	}
}

func (e *examination) libraries(libraries []source.Library, pid int, tried bool) {
	traceable := 0
	for _, library := range libraries {
		if pid != 0 && len(library.PIDs) == 0 {
			continue
		}
		subject := library.Path + users(library.PIDs)
		switch {
		case library.Problem != "":
			e.add(fault, "library", subject+" is not probed: "+library.Problem+"; reinstall it if it is damaged")
		case tried:
			traceable++
			e.add(fine, "library", fmt.Sprintf("%s: %d functions probed", subject, library.Hooks))
		default:
			traceable++
			e.add(fine, "library", fmt.Sprintf("%s: %d functions to probe", subject, library.Hooks))
		}
	}
	switch {
	case traceable == 0 && pid != 0:
		e.add(fault, "library", "it has no GPU runtime mapped that we can read: "+
			"the work may be in a child (`pstree -p` shows them), not have begun, or use OpenGL or video, which are not counted")
	case traceable == 0:
		e.add(remark, "library", "no GPU runtime is installed or in use; one is probed as soon as a program maps it")
	case pid != 0:
		e.add(remark, "history", "what it allocated before tracing began is never counted: "+
			"start it with `gpumemtop run`, or keep `gpumemtop serve` running")
	}
}

func users(pids []int) string {
	switch len(pids) {
	case 0:
		return ""
	case 1:
		return fmt.Sprintf(" (mapped by PID %d)", pids[0])
	}
	return fmt.Sprintf(" (mapped by %d processes)", len(pids))
}

func (e *examination) drivers() {
	for _, status := range drivers.Survey() {
		g := remark
		if status.Found {
			g = fine
		}
		e.add(g, "driver", status.Name+": "+status.Detail)
	}
}

func (e *examination) write(out io.Writer) (healthy bool) {
	faults := 0
	for _, c := range e.checks {
		if c.grade == fault {
			faults++
		}
	}
	if faults == 0 {
		fmt.Fprint(out, "Nothing stands in the way of tracing.\n\n")
	} else {
		fmt.Fprint(out, "Each line marked FAIL keeps memory from being seen.\n\n")
	}
	for _, c := range e.checks {
		fmt.Fprintf(out, "%-4s  %-12s  %s\n", c.grade, c.subject, safetext.Line(c.found))
	}
	return faults == 0
}
