package pages

import (
	"slices"
	"strings"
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

func TestIdlenessAndWorkEachNeedEvidence(t *testing.T) {
	r := standard(t)
	r.lists("busy", "≥11m00s", "?  Xorg")
	resting := &r.source.state.Processes[1]
	resting.LastActiveAt = new(sceneNow - 11*time.Minute)
	r.refresh()
	r.lists("busy", " 11m00s")
	resting.LastActiveAt, resting.IdleFor = nil, new(2*time.Second)
	r.refresh()
	r.lists("busy", "≥2s")
}

func TestALateStartOffersTheWayToTheLines(t *testing.T) {
	r := standard(t)
	r.press("Down")
	r.shows("d watches its tensors")
	r.app.host.Deepen, r.app.setting.Origin = nil, "server"
	r.refresh()
	r.shows("sudo gpumemtop -p 9120")
	r.source.state.Processes[1].Deep = true
	r.refresh()
	r.hides("tensors")
}

func TestAnotherUsersProcessHasItsTotal(t *testing.T) {
	r := standard(t)
	r.source.state.Processes[5].Total = new(7 * gib)
	r.press("/ f f m Enter")
	r.selects("~7.0G")
}

func TestEachProcessNamesItsDevices(t *testing.T) {
	r := standard(t)
	eightGPUs(r)
	r.source.state.Processes[1].DriverByDevice["pci:0000:a5:00.0"] = gib
	r.refresh()
	r.lists("8812  ana    0 ", "9120  bo     0,7 ")
	r.shows("7 a5:00.0", "78.0G/80.0G   0% 33°C  71W")
}

func TestTheScreenOpensOnTheProcessThatRanOut(t *testing.T) {
	r := standard(t)
	r.source.state.Processes[2].Failures = []snapshot.Failure{{OutOfMemory: true, Last: sceneNow}}
	r.refresh()
	r.selects("7001")
	r.source.state.Now += time.Hour
	r.refresh()
	r.selects("8812")
}

func TestWhatOnlyLoadedALibraryGoesAtItsExit(t *testing.T) {
	r := standard(t)
	r.shows("ffmpeg")
	r.source.state.Processes[5].Exited = true
	r.refresh()
	r.hides("ffmpeg")
	r.shows("1 came and went unseen")
}

func TestALongFindingLeavesRoomForItsLineAndNextStep(t *testing.T) {
	r := newRig(t, 80, 24, fullColor)
	r.source.state.Processes = r.source.state.Processes[:4]
	r.source.state.Processes[0].Findings[0].Summary += strings.Repeat(" and so on", 60)
	r.source.state.Processes[0].Findings[0].Advice = "Keep less."
	r.refresh()
	r.shows("Grows 240 MiB/min", "64%  model.py:57", "→ Keep less.")
}
