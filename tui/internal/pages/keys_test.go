package pages

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/tui/internal/canvas"
)

func standard(t *testing.T) *rig { return newRig(t, 120, 32, fullColor) }

func crowd(r *rig, size int) {
	r.source.state.Processes = nil
	for i := range size {
		memory := usage(uint64(size-i)*mib, gib, 1, 0)
		r.source.state.Processes = append(
			r.source.state.Processes,
			tracedProcess(events.ProcessID(i+1), 1000+i, "ana", "cuda", gpu0, memory, fmt.Sprintf("job%d.", i)),
		)
	}
	r.refresh()
}

func TestSelectionStaysOnItsProcess(t *testing.T) {
	r := standard(t)
	r.press("j j j")
	r.selects("worker.py")
	r.source.state.Processes[3].Memory.Outstanding = 70 * gib
	r.refresh()
	r.lists("COMMAND", "8830", "8812")
	for _, key := range []string{"", "I", "s", "t", "g", "g", "g", "g", "m", "Enter Esc"} {
		r.press(key)
		r.selects("worker.py")
	}
}

func TestSelectionRestsOnTheFirstRowUntilAKeyIsPressed(t *testing.T) {
	r := standard(t)
	r.source.state.Processes[0].Failures = nil
	r.source.state.Processes[3].Memory.Outstanding = 70 * gib
	r.refresh()
	r.selects("worker.py")
}

func TestMovingThroughALongList(t *testing.T) {
	r := standard(t)
	crowd(r, 300)
	height := r.app.page().(*overview).table.Height
	for _, step := range []struct {
		keys string
		want int
	}{{"Up", 0}, {"Down j", 2}, {"k", 1}, {"PgDn", height}, {"PgUp", 1}, {"End", 299}, {"Down PgDn", 299}, {"Home", 0}} {
		r.press(step.keys)
		r.selects(fmt.Sprintf("job%d.", step.want))
	}
	r.app.Wheel(3)
	r.refresh()
	r.lists("COMMAND", "job3.")
	if asked := len(r.app.Want().Query.TimelinesOf); asked != height {
		t.Errorf("asked for %d timelines with %d rows in sight", asked, height)
	}
}

func TestSorting(t *testing.T) {
	r := standard(t)
	r.lists("HELD▼", "8812", "9120", "1403", "8830", "7001", "2210")
	r.press("I")
	r.lists("HELD▲", "8830", "1403", "9120", "8812", "7001")
	r.press("F6")
	r.lists("PEAK▼", "8812", "9120", "8830", "1403")
	r.click("PID", false)
	r.lists("PID▲", "1403", "8812", "8830", "9120")
	r.click("PID", false)
	r.lists("PID▼", "9120", "8830", "8812", "1403")
}

func TestMouseSelectsAndOpens(t *testing.T) {
	r := standard(t)
	r.click("ollama", false)
	r.selects("ollama")
	r.click("9120  bo", true)
	r.shows("processes › 9120 ollama runner")
	r.click("Esc back", false)
	r.click("q quit", false)
	r.selects("ollama")
	if !slices.Equal(r.calls, []string{"quit"}) {
		t.Errorf("calls = %q", r.calls)
	}
}

func TestFilter(t *testing.T) {
	r := standard(t)
	r.press("/ A N A Space w o r q Backspace")
	r.lists("COMMAND", "worker.py")
	r.shows("1 running matching ANA wor")
	r.press("x")
	r.shows("No process matches")
	r.press("Backspace Enter Enter")
	r.shows("processes › 8830")
	r.press("Esc")
	r.hides("ollama")
	r.press("Esc")
	r.shows("ollama")
	r.selects("worker.py")
	if len(r.calls) > 0 {
		t.Errorf("typed letters acted as keys: %q", r.calls)
	}

	r.press("Home Enter Enter / m o d e l . p y : 5 7")
	r.shows("1 site matching")
	r.selects("30.0G")
}

func TestGroupsAddUpRunningProcessesButNotPeaks(t *testing.T) {
	r := standard(t)
	r.press("g Home")
	// 46.83 GiB and 0.5 GiB; the 3 GiB of the process that exited are not held.
	if got := strings.Fields(r.selection()); !slices.Equal(got[:2], []string{"47.3G", "48.5G"}) {
		t.Errorf("ana's row is %q", got)
	}
	r.lists("ana (3)", "├ python train", "├ python worker", "└ sim", "bo (2)")
	r.press("Down Down Down Down")
	r.shows("bo: 2 processes. Those that still run hold 12.0 GiB, and 12.0 GiB of it has been idle for 10 min")
	r.press("g")
	r.lists("slurm:4711 (1)", "└ python train", "ollama.service (1)")
	r.press("g")
	r.lists("ml/train (1)", "└ python train", "no container (5)")
}

func TestAProcessOnTwoDevicesIsSplitBetweenThem(t *testing.T) {
	r := standard(t)
	worker := &r.source.state.Processes[3]
	worker.ByDevice = map[string]snapshot.Usage{gpu0: usage(112*mib, 200*mib, 1, 0), gpu1: usage(400*mib, 600*mib, 1, 0)}
	r.press("/ w o r k Enter g g g g")
	r.lists("65:00.0 H100 (1)", "400M   600M    500M", "17:00.0 H100 (1)", "112M   200M       –")
}

func TestProcessTree(t *testing.T) {
	r := standard(t)
	r.press("t")
	r.lists("8812  ana", "└ python worker.py", "ollama")
	// A younger process that reuses the parent's PID is not the parent.
	r.source.state.Processes[0].Started = sceneStart.Add(time.Hour)
	r.source.state.Processes[0].PPID = 8830
	r.refresh()
	r.lists("8830  ana", "└ python train.py")
}

func TestEnterGoesDownToTheCauseAndEscComesBack(t *testing.T) {
	r := standard(t)
	start := r.text()
	r.press("Enter PgDn")
	r.shows("CUDA_ERROR_OUT_OF_MEMORY")
	r.press("Enter")
	r.selects("make_group dist.py:141")
	r.press("Enter")
	r.selects("1000.0 MiB")
	if query := r.app.Want().Objects; query.Process != 1 || query.Site != 3 {
		t.Errorf("asked for %+v", query)
	}
	r.press("Enter")
	r.lists("STEP", "made", "retained", "released", "failed")
	r.press("Esc Esc Esc Esc Esc")
	if r.text() != start {
		t.Errorf("came back to:\n%s", r.text())
	}
}

func TestCallTreeAddsUpAndFolds(t *testing.T) {
	r := standard(t)
	r.press("Enter Enter t")
	r.selects("make_group")
	r.lists("GPU memory", "fit train.py:120", "forward model.py:57", "step train.py:91", "make_group", "pinned or imported memory")
	r.press("Home Down Enter")
	r.selects("46.8G")
	r.lists("GPU memory", "(3 sites)", "pinned or imported memory")
	r.press("Enter")
	r.shows("make_group")

	r.source.state.Processes[0].Sites[1].Tier = snapshot.TierBreakdown
	r.press("Home")
	r.selects("32.8G")
}

func TestCallTreeStartsFoldedBelowTheUsersLine(t *testing.T) {
	r := standard(t)
	sites := r.source.state.Processes[0].Sites
	sites[1] = pythonSite(2, "cuMemAlloc_v2", "libcublas.so", 14*gib, 288, sites[2].Stack.Frames[6:8]...)
	r.press("Enter Enter t")
	r.selects("▸ make_group dist.py:141 (2 sites)")
	r.press("Enter")
	r.lists("▾ make_group", "libcublas.so › cuMemAlloc_v2", "libnccl.so.2 › cuMemCreate")
}

func TestLongCommandsLoseTheirFolders(t *testing.T) {
	r := standard(t)
	r.source.state.Processes[3].Command = []string{"/usr/bin/python3", "/home/ana/projects/vision/jobs/run.py", "s3://a/b"}
	r.refresh()
	r.shows("python3 run.py s3://a/b")
	r.screen.SetSize(220, 32)
	r.refresh()
	r.shows("python3 /home/ana/projects/vision/jobs/run.py s3://a/b")
}

func TestObjectsArePaged(t *testing.T) {
	r := standard(t)
	r.press("o End")
	r.selects(" 1.0 MiB")
	r.shows("1000 of 1,000 live objects")
	if query := r.app.Want().Objects; query.Site != 0 || query.Offset == 0 || query.Limit > 400 {
		t.Errorf("asked for %+v", query)
	}
	r.press("Home s")
	r.selects("0x7f2a00000000")
	r.press("I Down")
	selected := r.selection()
	r.source.objects = append(r.source.objects, snapshot.Object{ID: 5000, Created: sceneNow})
	r.refresh()
	r.selects(strings.Fields(selected)[0])
}

func TestPagesOutliveTheirSubjects(t *testing.T) {
	r := standard(t)
	r.press("Enter Enter Enter Enter")
	r.source.objects = nil
	r.refresh()
	r.shows("no longer live", "retained")
	r.source.state.Processes = r.source.state.Processes[1:]
	for range 4 {
		r.refresh()
		r.shows("has been forgotten")
		r.press("w d Down Esc")
	}
	r.selects("ollama")
	if len(r.calls) > 0 {
		t.Errorf("calls = %q", r.calls)
	}
}

func TestMark(t *testing.T) {
	r := standard(t)
	r.press("m Enter Enter")
	r.shows("1 site ")
	r.press("Enter")
	if want := r.app.Want(); want.Query.Since != sceneNow+1 || want.Objects.Since != sceneNow+1 {
		t.Errorf("asked for %+v", want)
	}
	r.press("m Esc")
	r.shows("5 sites")
	r.press("Esc Esc")
	r.hides("NEW")
	r.shows("HELD▼")
}

func TestZoom(t *testing.T) {
	r := standard(t)
	r.shows("last 10m")
	r.press("+")
	r.shows("last 5m")
	r.press(strings.Repeat("- ", 20))
	r.shows("last 24h")
	r.press(strings.Repeat("+ ", 20))
	r.shows("last 250ms")
}

func TestASpikeBeyondAllCapacityDoesNotFlattenTheGraph(t *testing.T) {
	r := standard(t)
	r.source.state.Timeline[600].Max = 900 * gib
	r.refresh()
	_, y := r.find("160G┤")
	if !strings.Contains(r.rows()[y], "↑") {
		t.Errorf("the spike is not marked:\n%s", r.text())
	}
}

func TestKeysReachTheHost(t *testing.T) {
	r := standard(t)
	r.press("w Down d End Up d")
	r.shows("has exited")
	r.press("Ctrl-L q F10 / Ctrl-C")
	if want := []string{"write 8812", "deepen 9120", "repaint", "quit", "quit", "quit"}; !slices.Equal(r.calls, want) {
		t.Errorf("calls = %q, want %q", r.calls, want)
	}
	r.app.host.Deepen = nil
	r.press("Esc Home d")
	r.shows("only a screen that traces")
}

func TestHelpNamesEveryKeyOfItsMode(t *testing.T) {
	for _, replaying := range []bool{false, true} {
		r := newRig(t, 100, 80, fullColor)
		if replaying {
			r.replay()
		}
		r.press("F1")
		taken := map[string]bool{}
		for _, b := range bindings {
			if !b.exists(r.app) {
				if b.help != "" {
					r.hides(b.help)
				}
				continue
			}
			r.shows(strings.Join(b.keys, " "), b.help)
			for _, key := range b.keys {
				if taken[key] {
					t.Errorf("%s is bound twice", key)
				}
				taken[key] = true
			}
		}
	}
}

// Keys and clicks may come faster than data and drawings.
func TestRandomInput(t *testing.T) {
	var keys []string
	for _, b := range bindings {
		keys = append(keys, b.keys[0])
	}
	keys = append(keys, "Enter", "Enter", "Enter", "é")
	for seed := range uint64(6) {
		random := rand.New(rand.NewPCG(seed, 0))
		r := newRig(t, 80, 24, canvas.Theme{ASCII: seed%3 == 0})
		if seed%2 == 0 {
			r.replay()
		}
		everyone := r.source.state.Processes
		for range 600 {
			switch random.IntN(12) {
			case 0:
				r.app.Click(random.IntN(90), random.IntN(30), random.IntN(2) == 0)
			case 1:
				r.app.Wheel(random.IntN(7) - 3)
			case 2:
				r.screen.SetSize(30+random.IntN(60), 8+random.IntN(22))
			case 3:
				r.source.state.Processes = everyone[random.IntN(2)*random.IntN(len(everyone)+1):]
			case 4, 5:
				r.app.Update(r.source.answer(r.app.Want()))
			default:
				r.app.Key(keys[random.IntN(len(keys))])
			}
			if random.IntN(4) > 0 {
				r.app.Draw(&r.canvas, r.canvas.Reset(r.screen.Size()))
			}
		}
		r.screen.SetSize(80, 24)
		r.source.state.Processes = everyone
		r.press(strings.Repeat("Esc ", 12))
		r.shows("5 running, 1 exited")
	}
}
