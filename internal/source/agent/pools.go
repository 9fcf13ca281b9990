package agent

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/apis"
	"github.com/gpumemtop/gpumemtop/internal/host/elffile"
	"github.com/gpumemtop/gpumemtop/internal/host/procs"
)

// closedPools are the job's libraries with a pool that only the probes can hook: its functions
// are called from within their own file, and only a change to the code could wrap those.
type closedPools struct {
	mutex  sync.Mutex
	byFile map[string]*apis.API
}

func (c *closedPools) add(file string, pool *apis.API) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.byFile[file] = pool
}

func (c *closedPools) usedBy(stack *events.Stack) *apis.API {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for i := range stack.Frames {
		if pool := c.byFile[stack.Frames[i].Module]; pool != nil {
			return pool
		}
	}
	return nil
}

func closedPoolGap(pool *apis.API) events.Gap {
	return notFollowed(fmt.Sprintf("the agent cannot see inside the %s pool", pool.Name), useProbes)
}

// WithPoolGaps returns a sink for the job's events that adds a gap where a process uses a closed
// pool. Only a stack shows that: many programs import TensorFlow or CuPy, and never use them.
func (j *Job) WithPoolGaps(sink func([]events.Event)) func([]events.Event) {
	type use struct {
		process events.ProcessID
		pool    *apis.API
	}
	told := map[use]bool{}
	return func(batch []events.Event) {
		var gaps []events.Event
		for i := range batch {
			stack, isStack := batch[i].Detail.(*events.Stack)
			if !isStack {
				continue
			}
			if u := (use{batch[i].Process, j.pools.usedBy(stack)}); u.pool != nil && !told[u] {
				told[u] = true
				gap := closedPoolGap(u.pool)
				gaps = append(gaps, events.Event{Time: batch[len(batch)-1].Time, Process: u.process, Detail: &gap})
			}
		}
		if sink(batch); len(gaps) > 0 {
			sink(gaps)
		}
	}
}

// closedPoolIn returns the framework whose closed pool lies in a file, or nil.
func closedPoolIn(table *apis.Table, pid int, file string) *apis.API {
	inPackage := func(name string) bool { return strings.Contains(file, "/"+name+"/") }
	for _, api := range table.APIs {
		var inner []string
		for _, hook := range api.Hooks {
			if hook.Found == apis.InSymtab {
				inner = append(inner, hook.Symbol)
			}
		}
		likely := slices.ContainsFunc(api.Frames.Packages, inPackage) || api.Library.HasName(path.Base(file))
		if len(inner) > 0 && likely && defines(pid, file, api.Signature, inner) {
			return api
		}
	}
	return nil
}

// defines reports whether a file exports one of the signature's functions, and has one of the others.
func defines(pid int, name string, signature, functions []string) bool {
	file, err := procs.OpenInRoot(pid, name)
	if err != nil {
		return false
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return false
	}
	parsed, err := elffile.Open(file, info.Size())
	return err == nil && len(parsed.Exports(signature...)) > 0 &&
		(len(parsed.FindFunctions(".dynsym", functions...)) > 0 || len(parsed.FindFunctions(".symtab", functions...)) > 0)
}
