package pages

import (
	"slices"
	"testing"
	"time"

	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

func TestASignalGoesOnlyToTheProcessThatWasNamed(t *testing.T) {
	r := standard(t)
	r.press("F9 Esc F9 q F9 y")
	r.press("j j j F9 Right Right Right")
	r.shows("Send SIGKILL to ana's 8830 python worker.py?")
	r.source.state.Processes = r.source.state.Processes[:3] // another row is now selected
	r.refresh()
	r.press("Enter")
	if !slices.Equal(r.calls, []string{"KILL 8830"}) {
		t.Errorf("the host was asked for %q", r.calls)
	}
	r.press("/ s i m Enter F9")
	r.shows("this process has exited")
	r.replay()
	r.press("Esc Home F9")
	r.hides("Send SIG")
}

func TestHidingExitedProcessesAndOtherUsers(t *testing.T) {
	r := standard(t)
	r.press("x")
	r.hides("(exited)")
	r.shows("5 running, 1 exited hidden")
	r.press("x")
	r.shows("(exited)")
	r.app.setting.User = "bo"
	r.refresh()
	r.shows("ollama", "2 running of bo")
	r.hides("8812")
}

func TestAFreshLackOfMemoryStaysInTheHeader(t *testing.T) {
	r := standard(t)
	ended := &r.source.state.Processes[2]
	ended.Failures = []snapshot.Failure{{OutOfMemory: true, Last: sceneNow - time.Minute}}
	r.source.state.Processes[3].Failures = []snapshot.Failure{{OutOfMemory: true, Recovered: true, Last: sceneNow}}
	r.press("x / X o r g Enter")
	r.shows("OUT OF MEMORY 7001 ./sim, 1m00s ago (f)")
	for _, want := range []string{"7001 sim", "8812 python", "7001 sim"} {
		r.press("f")
		r.shows("processes › " + want)
	}
	r.press("Esc")
	r.selects("7001")
	r.source.state.Now += time.Hour
	r.refresh()
	r.hides("OUT OF MEMORY")
}

func TestIdlenessNeedsEvidence(t *testing.T) {
	r := standard(t)
	r.lists("93   busy", "0 11m00s", "?      ?")
}
