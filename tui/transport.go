package tui

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/stream/playback"
	"github.com/gpumemtop/gpumemtop/tui/internal/pages"
)

const slowest, fastest = 1.0 / 64, 4096

// transport moves through a recording. It belongs to the feed's goroutine.
type transport struct {
	player  *playback.Player
	playing bool
	speed   float64
	movedAt time.Time
	failed  events.ProcessID // whose failed call was just sought
}

func (t *transport) state() pages.Playback {
	return pages.Playback{Begin: t.player.Begin(), Position: t.player.Position(), End: t.player.End(), Playing: t.playing, Speed: t.speed}
}

// advance plays the time since the last move. Where reading is slower than the
// speed asked for, it falls behind rather than take ever longer strides.
func (t *transport) advance() error {
	elapsed := min(time.Since(t.movedAt), 5*playingInterval)
	t.movedAt = time.Now()
	err := t.player.Seek(t.player.Position() + time.Duration(float64(elapsed)*t.speed))
	t.playing = err == nil && t.player.Position() < t.player.End()
	return err
}

// steer returns what the user should be told, if anything.
func (t *transport) steer(steering pages.Steering) (string, error) {
	p := t.player
	distance := time.Duration(steering.Share * float64(p.End()-p.Begin()))
	t.movedAt = time.Now()
	switch steering.Move {
	case pages.PlayOrPause:
		if t.playing = !t.playing; t.playing && p.Position() >= p.End() {
			return "", p.Seek(p.Begin())
		}
	case pages.Faster:
		t.speed = min(t.speed*2, fastest)
	case pages.Slower:
		t.speed = max(t.speed/2, slowest)
	case pages.SeekBy:
		return "", p.Seek(p.Position() + distance)
	case pages.SeekTo:
		return "", p.Seek(p.Begin() + distance)
	case pages.Step:
		t.playing = false
		return "", p.Step()
	case pages.StepBack:
		t.playing = false
		return "", p.StepBack()
	case pages.ToPeak:
		t.playing = false
		return t.toPeak(steering.Process)
	case pages.ToFailure:
		t.playing = false
		return t.toFailure()
	}
	return "", nil
}

func (t *transport) toPeak(process events.ProcessID) (string, error) {
	whole := t.player.Whole()
	peak, whose, seek := whole.Memory, "all processes together", t.player.SeekPeak
	if index := slices.IndexFunc(whole.Processes, func(p snapshot.Process) bool { return p.ID == process }); index >= 0 {
		peak, whose = whole.Processes[index].Memory, "this process"
		seek = func() error { return t.player.Seek(peak.PeakAt) }
	}
	switch {
	case peak.Peak == 0:
		return "", fmt.Errorf("there is no peak: no memory of %s was traced", whose)
	case peak.PeakAt < t.player.Begin():
		return "", fmt.Errorf("the peak of %s came before this recording begins", whose)
	}
	return "At the peak of " + whose + ".", seek()
}

// toFailure goes round to the first after the last.
func (t *transport) toFailure() (string, error) {
	failures := t.player.Failures()
	if len(failures) == 0 {
		return "", errors.New("no call failed in this recording")
	}
	next, _ := slices.BinarySearch(failures, t.player.Position()+1)
	next %= len(failures)
	if err := t.player.Seek(failures[next]); err != nil {
		return "", err
	}
	text := fmt.Sprintf("At failed call %d of %d", next+1, len(failures))
	for _, p := range t.player.Snapshot(snapshot.Query{}).Processes {
		if index := slices.IndexFunc(p.Failures, func(f snapshot.Failure) bool { return f.Last == failures[next] }); index >= 0 {
			t.failed = p.ID
			return fmt.Sprintf("%s: %s in %d %s.", text, p.Failures[index].Call, p.PID, p.Name), nil
		}
	}
	return text + ".", nil
}
