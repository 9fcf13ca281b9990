package agent

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/gpumemtop/gpumemtop/internal/apis"
	"github.com/gpumemtop/gpumemtop/internal/host/elffile"
	"github.com/gpumemtop/gpumemtop/internal/host/procs"
)

const maxLibraries = 4096

// libraries is what is known of the files that the job has mapped, by path.
type libraries struct {
	runtimes []string
	// closedPools has the framework, or nil, whose pool in that file only the probes can hook.
	closedPools map[string]*apis.API
}

func (o *observer) isRuntime(file string) bool {
	return slices.ContainsFunc(o.config.Table.APIs, func(api *apis.API) bool { return api.Runtime() && api.Library.HasName(path.Base(file)) })
}

func (o *observer) lookAtLibraries(p *process) {
	mappings, _ := procs.Mappings(p.PID) // none, if it has gone
	o.noteLibraries(p, mappings)
}

func (o *observer) noteLibraries(p *process, mappings []procs.Mapping) {
	known := &o.libraries
	for _, m := range mappings {
		if !m.Executable || m.Inode == 0 {
			continue
		}
		pool, seen := known.closedPools[m.Path]
		if !seen && len(known.closedPools) < maxLibraries {
			pool = o.closedPoolIn(p.PID, m.Path)
			known.closedPools[m.Path] = pool
			if o.isRuntime(m.Path) {
				known.runtimes = append(known.runtimes, m.Path)
				o.handler.Libraries(slices.Clone(known.runtimes))
			}
		}
		if pool != nil && o.config.Deep {
			o.handler.Gap(p.Process, notFollowed(fmt.Sprintf("the agent cannot see inside the %s pool", pool.Name), useProbes), true)
		}
	}
}

// closedPoolIn looks for hooked functions that are called from within their own file. Only a
// change to its code could wrap those.
func (o *observer) closedPoolIn(pid int, file string) *apis.API {
	for _, api := range o.config.Table.APIs {
		var inner []string
		for _, hook := range api.Hooks {
			if hook.Found == apis.InSymtab {
				inner = append(inner, hook.Symbol)
			}
		}
		inPackage := slices.ContainsFunc(api.Frames.Packages, func(name string) bool { return strings.Contains(file, "/"+name+"/") })
		if len(inner) > 0 && (inPackage || api.Library.HasName(path.Base(file))) && defines(pid, file, api.Signature, inner) {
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
