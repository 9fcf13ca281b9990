package report

import (
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/views/words"
)

// HeapTrace writes the two lines of Samsung ONE's heap_trace for the command's
// process. They have no room for doubts, which are returned instead.
func HeapTrace(w io.Writer, s *snapshot.Snapshot) (doubts []string, err error) {
	p := commandProcess(s)
	if p == nil {
		return nil, errors.New("--format heap-trace is about one process: use it with `run`, on a recording of a command, " +
			"or choose one with -p")
	}
	cpu := figures(orZero(p.Heap))
	if p.Heap == nil {
		cpu = [3]string{words.Unknown, words.Unknown, words.Unknown}
		doubts = append(doubts, "the heap was not traced: for the CPU line, use `run` or `record --heap -- CMD`")
	}
	gpu := figures(p.Memory)
	for _, gap := range p.Gaps {
		doubts = append(doubts, "the figures are incomplete: "+words.Gap(gap))
	}
	if !p.Traced && s.Memory.Allocations > 0 {
		doubts = append(doubts, "the command's own process made no GPU call, but others did: --format text shows them")
	}
	_, err = fmt.Fprintf(w, "On CPU - Peak heap usage: %s B, Total allocated: %s B, Total deallocated: %s B\n"+
		"On GPU - Peak mem usage: %s B, Total allocated: %s B, Total deallocated: %s B\n",
		cpu[0], cpu[1], cpu[2], gpu[0], gpu[1], gpu[2])
	return doubts, err
}

func figures(u snapshot.Usage) [3]string {
	return [3]string{strconv.FormatUint(u.Peak, 10), strconv.FormatUint(u.Allocated, 10), strconv.FormatUint(u.Freed, 10)}
}

// commandProcess returns the last image of the launched process or, if none was
// launched, of the only one that was traced.
func commandProcess(s *snapshot.Snapshot) *snapshot.Process {
	var launched, traced *snapshot.Process
	several := false
	for i := range s.Processes {
		p := &s.Processes[i]
		if p.Launched || (launched != nil && p.PID == launched.PID && p.Started.Equal(launched.Started)) {
			launched = p
		}
		if p.Traced {
			several = several || (traced != nil && traced.PID != p.PID)
			traced = p
		}
	}
	if launched != nil || several {
		return launched
	}
	return traced
}
