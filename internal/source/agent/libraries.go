package agent

import (
	"path"
	"slices"

	"github.com/gpumemtop/gpumemtop/internal/apis"
	"github.com/gpumemtop/gpumemtop/internal/host/procs"
)

const maxLibraries = 4096

// libraries is what is known of the files that the job has mapped.
type libraries struct {
	runtimes []string
	// seen has each path, with the framework whose closed pool lies there, or nil.
	seen map[string]*apis.API
}

func (o *observer) isRuntime(file string) bool {
	return slices.ContainsFunc(o.config.Table.APIs, func(api *apis.API) bool {
		return api.Runtime() && api.Library.HasName(path.Base(file))
	})
}

func (o *observer) lookAtLibraries(p *process) {
	mappings, _ := procs.Mappings(p.PID) // none, if it has gone
	o.noteLibraries(p, mappings)
}

func (o *observer) noteLibraries(p *process, mappings []procs.Mapping) {
	for _, m := range mappings {
		if !m.Executable || m.Inode == 0 {
			continue
		}
		if _, seen := o.libraries.seen[m.Path]; !seen && len(o.libraries.seen) < maxLibraries {
			o.noteLibrary(p.PID, m.Path)
		}
		// Without stacks nothing tells whether the pool is used.
		if pool := o.libraries.seen[m.Path]; pool != nil && !o.config.Stacks {
			o.handler.Gap(p.Process, closedPoolGap(pool), true)
		}
	}
}

func (o *observer) noteLibrary(pid int, file string) {
	var pool *apis.API
	if o.config.Deep {
		pool = closedPoolIn(o.config.Table, pid, file)
	}
	if o.libraries.seen[file] = pool; pool != nil {
		o.job.pools.add(file, pool)
	}
	if o.isRuntime(file) {
		o.libraries.runtimes = append(o.libraries.runtimes, file)
		o.handler.Libraries(slices.Clone(o.libraries.runtimes))
	}
}
