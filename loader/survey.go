package loader

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/gpumemtop/gpumemtop/internal/watch"
)

func (d *discoverer) survey() watch.Survey {
	libraries := map[inode]*watch.Library{}
	for id, runtime := range d.runtimes {
		libraries[id] = &watch.Library{Path: runtime.path, Hooks: len(runtime.contents.Sites), Unhooked: runtime.contents.Unhooked}
		if runtime.failure != nil {
			libraries[id].Problem = runtime.failure.Error()
		}
	}
	scanned := d.scanSince(now())
	for _, pid := range slices.Sorted(maps.Keys(scanned)) {
		if !d.watches(pid) {
			continue
		}
		for _, mapped := range scanned[pid].files {
			runtime, found, err := d.runtimeOfScanned(scanned[pid], mapped)
			if !found.matters() {
				continue
			}
			entry := libraries[inodeOf(mapped.key)]
			if entry == nil {
				entry = &watch.Library{Path: found.path, Hooks: len(found.Sites), Unhooked: found.Unhooked}
				libraries[inodeOf(mapped.key)] = entry
			}
			if problem := cmp.Or(found.problem, err); runtime == nil && problem != nil {
				entry.Problem = problem.Error()
			}
			if !slices.Contains(entry.PIDs, pid) {
				entry.PIDs = append(entry.PIDs, pid)
			}
		}
	}
	survey := watch.Survey{MultiLinks: d.kernel.multi, Hazard: d.hazardous}
	for _, entry := range libraries {
		survey.Libraries = append(survey.Libraries, *entry)
	}
	slices.SortFunc(survey.Libraries, func(a, b watch.Library) int { return strings.Compare(a.Path, b.Path) })
	return survey
}
