package tracer

import (
	"slices"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/host/procs"
	"github.com/gpumemtop/gpumemtop/internal/source"
)

const (
	titleInterval = time.Second
	// A process is looked at each time while it is young, and then at every tenth.
	youngTitleLooks = 30
	oldTitleEvery   = 10
)

// title is what one process was last seen to call itself.
type title struct {
	looks int
	events.Process
}

func sameTitle(a, b *events.Process) bool {
	return a.Name == b.Name && slices.Equal(a.Command, b.Command)
}

// followTitles describes a process again when it renames itself, as the workers of Ray and vLLM do
// after their first call. It reads /proc off the stream's goroutine, since a process can stall that.
func followTitles(from source.Source, b *streamBuilder, stop <-chan struct{}) {
	titles := map[*process]*title{}
	for {
		select {
		case <-time.After(titleInterval):
		case <-stop:
			return
		}
		listed := make(chan map[*process]int, 1)
		from.Post(func() { listed <- b.livingPIDs() })
		select {
		case living := <-listed:
			titles = lookAtTitles(living, titles, func(p *process, now events.Process) { from.Post(func() { b.retitle(p, &now) }) })
		case <-stop:
			return
		}
	}
}

func lookAtTitles(living map[*process]int, last map[*process]*title, changed func(*process, events.Process)) map[*process]*title {
	titles := make(map[*process]*title, len(living))
	for p, pid := range living {
		t := last[p]
		if t == nil {
			t = &title{}
		}
		titles[p] = t
		if t.looks++; t.looks > youngTitleLooks && t.looks%oldTitleEvery != 0 {
			continue
		}
		var now events.Process
		if now.Name, now.Command = procs.Title(pid); len(now.Command) > 0 && !sameTitle(&now, &t.Process) {
			t.Process = now
			changed(p, now)
		}
	}
	return titles
}

// livingPIDs has the processes that are in the stream, with their PIDs in our /proc.
func (b *streamBuilder) livingPIDs() map[*process]int {
	living := map[*process]int{}
	for _, p := range b.byHostPID {
		if p.PID != 0 {
			living[p] = p.PID
		}
	}
	return living
}

// retitle comes after the end of an image whose successor's title it has, and so does nothing then.
func (b *streamBuilder) retitle(p *process, now *events.Process) {
	if p.ended || p.identity == nil {
		return
	}
	told := *p.identity
	if told.Name == now.Name && (told.CommandCut || slices.Equal(told.Command, now.Command)) {
		return
	}
	told.Name, told.Command, told.CommandCut = now.Name, now.Command, false
	b.Announce(told)
}
