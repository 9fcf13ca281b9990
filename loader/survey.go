package loader

import (
	"cmp"
	"slices"
	"strings"

	"github.com/gpumemtop/gpumemtop/internal/apis"
	"github.com/gpumemtop/gpumemtop/internal/source"
)

// Survey tries the probes on some processes, or on all, and says how that went.
func Survey(table *apis.Table, pids []int) (survey source.Survey, err error) {
	// With Stacks the kernel checks that code too. Nothing reads what it yields.
	s, err := open(source.Config{
		Table: table, PIDs: pids, Stacks: true, BufferBytes: 1 << 20,
		Connect: func(any) (source.Handler, error) { return source.Discard{}, nil },
	}, true)
	if err != nil {
		return survey, err
	}
	defer s.Close()
	s.discoverer.do(func() { survey = s.discoverer.survey() })
	return survey, nil
}

func (d *discoverer) survey() source.Survey {
	libraries := map[inode]*source.Library{}
	for id, runtime := range d.runtimes {
		libraries[id] = &source.Library{Path: runtime.path, Hooks: len(runtime.contents.Sites), Unhooked: runtime.contents.Unhooked}
		if runtime.failure != nil {
			libraries[id].Problem = runtime.failure.Error()
		}
	}
	d.eachSighting(d.scanSince(now()), func(seen sighting) {
		id, pid := inodeOf(seen.mapped.key), int(seen.process.ids.LocalPid)
		entry := libraries[id]
		if entry == nil {
			entry = &source.Library{Path: seen.found.path, Hooks: len(seen.found.Sites), Unhooked: seen.found.Unhooked}
			libraries[id] = entry
		}
		if problem := cmp.Or(seen.found.problem, seen.err); seen.runtime == nil && problem != nil {
			entry.Problem = problem.Error()
		}
		if !slices.Contains(entry.PIDs, pid) {
			entry.PIDs = append(entry.PIDs, pid)
		}
	})
	survey := source.Survey{MultiLinks: d.kernel.multi, Hazard: d.hazardous}
	for _, entry := range libraries {
		survey.Libraries = append(survey.Libraries, *entry)
	}
	slices.SortFunc(survey.Libraries, func(a, b source.Library) int { return strings.Compare(a.Path, b.Path) })
	return survey
}
