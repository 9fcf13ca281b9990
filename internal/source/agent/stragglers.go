package agent

import (
	"slices"
	"strings"
	"time"

	"github.com/prometheus/procfs"

	"github.com/gpumemtop/gpumemtop/internal/host/procs"
)

// stragglers returns the job's processes once its command has ended. By then they have other
// parents, and only the library shows whose they are.
func (o *observer) stragglers() (pids []int, commandEnded bool) {
	if _, alive := readImage(o.config.PIDs[0]); alive {
		return nil, false
	}
	all, _ := procfs.AllProcs()
	for _, candidate := range all {
		if stat, err := candidate.Stat(); err != nil || stat.Starttime < o.startTicks {
			continue
		}
		mappings, _ := procs.Mappings(candidate.PID) // none, if it is not ours to read
		if slices.ContainsFunc(mappings, o.job.isLibrary) {
			pids = append(pids, candidate.PID)
		}
	}
	return pids, true
}

func (j *Job) isLibrary(m procs.Mapping) bool {
	return m.Inode == j.libraryID.Ino && strings.Contains(m.Path, FileName)
}

func (o *observer) noteStragglers() {
	pids, _ := o.stragglers()
	for _, pid := range pids {
		identity := o.identify(pid)
		o.Post(func() {
			o.gapFor(identity, notFollowed("it still ran when the command ended", "Make the command wait for it."))
		})
	}
}

func (o *observer) Done() <-chan struct{} { return o.jobEnded() }

func (o *observer) watchForEnd() <-chan struct{} {
	ended := make(chan struct{})
	go func() {
		for pids, commandEnded := o.stragglers(); !commandEnded || len(pids) > 0; pids, commandEnded = o.stragglers() {
			select {
			case <-o.closed:
				return
			case <-time.After(readEvery):
			}
		}
		close(ended)
	}()
	return ended
}
