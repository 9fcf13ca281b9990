package loader

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"github.com/gpumemtop/gpumemtop/internal/apis"
	"github.com/gpumemtop/gpumemtop/internal/source"
	"github.com/gpumemtop/gpumemtop/internal/stacks/capture"
)

// Survey tries the probes on some processes, or on all, and says how that went.
func Survey(table *apis.Table, pids []int) (survey source.Survey, err error) {
	// With Stacks the kernel checks that code too. Nothing reads what it yields.
	s, err := open(source.Config{
		Table: table, PIDs: pids, Stacks: true, BufferBytes: 1 << 20,
		Connect: func(capture.Link) (source.Handler, error) { return source.Discard{}, nil },
	}, true)
	if err != nil {
		return survey, err
	}
	defer s.Close()
	s.tracker.tasks.do(func() { survey = s.tracker.survey() })
	return survey, nil
}

func (t *tracker) survey() source.Survey {
	survey := source.Survey{MultiLinks: t.kernel.multi, Hazard: t.screen.hazardous, Spared: map[int]string{}}
	libraries := map[inode]*source.Library{}
	note := func(found *verdict, failure error) *source.Library {
		id := inodeOf(found.real)
		if libraries[id] == nil {
			libraries[id] = &source.Library{Path: found.path, Hooks: len(found.Sites)}
		}
		if problem := cmp.Or(found.problem, failure); problem != nil {
			libraries[id].Problem = problem.Error()
		}
		return libraries[id]
	}
	for _, file := range t.installed() {
		if file.allocates() {
			note(file.verdict, t.tryOnOurselves(file))
		}
		file.Close()
	}
	for _, p := range t.processes {
		for _, u := range p.uses {
			if !u.allocates() {
				continue
			}
			entry := note(u.verdict, nil)
			if !isAbsence(u.failure) {
				note(u.verdict, u.failure)
			}
			entry.PIDs = append(entry.PIDs, p.PID)
			if p.spared != nil {
				survey.Spared[p.PID] = p.spared.detail + ". " + p.spared.remedy
			}
		}
	}
	for _, entry := range libraries {
		slices.Sort(entry.PIDs)
		survey.Libraries = append(survey.Libraries, *entry)
	}
	slices.SortFunc(survey.Libraries, func(a, b source.Library) int { return strings.Compare(a.Path, b.Path) })
	return survey
}

// tryOnOurselves finds out whether the kernel takes probes on a file.
func (t *tracker) tryOnOurselves(file examined) error {
	if len(file.Sites) == 0 {
		return nil
	}
	idle := plan{sites: []probe{{file.Sites[0].Offset, noRow}}}
	made, err := t.links.attach(file, idle, target{pid: os.Getpid(), thread: os.Getpid()})
	if err == nil {
		t.links.detach(made, true, func() {})
	}
	return err
}
