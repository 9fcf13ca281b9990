package agreement

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/gpumemtop/gpumemtop/internal/ledger/monitor"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/views/gate"
	"github.com/gpumemtop/gpumemtop/internal/views/metrics"
	"github.com/gpumemtop/gpumemtop/internal/views/report"
	"github.com/gpumemtop/gpumemtop/internal/views/text"
	"github.com/gpumemtop/gpumemtop/tui"
)

var views = map[string]func(*testing.T, *monitor.Monitor, scenario){
	"json": checkJSON, "text": checkText, "screen": checkScreen, "metrics": checkMetrics, "gate": checkGate,
}

func TestEveryViewOfEveryPathAgrees(t *testing.T) {
	for name, s := range scenarios {
		for pathName, path := range paths {
			t.Run(name+"/"+pathName, func(t *testing.T) {
				books := path(t, s)
				must(t, books.Err())
				if bytes.Contains(books.Checkpoint().State, []byte("stranger")) {
					t.Error("the books have something of the stranger")
				}
				for viewName, check := range views {
					t.Run(viewName, func(t *testing.T) { check(t, books, s) })
				}
			})
		}
	}
}

func (s scenario) processes() map[int]figures {
	return map[int]figures{workerPID: wantWorker, helperPID: s.wantHelper}
}

func whole(books *monitor.Monitor) *snapshot.Snapshot {
	return books.Snapshot(snapshot.Query{AllSites: true, Timelines: true})
}

func checkJSON(t *testing.T, books *monitor.Monitor, s scenario) {
	type part struct {
		PID       int
		Certainty string
		Complete  bool
		Memory    *struct {
			Held uint64 `json:"outstanding_bytes"`
			Peak uint64 `json:"peak_bytes"`
		}
	}
	var document struct {
		part
		Processes []part
	}
	data, err := json.Marshal(report.Build(whole(books), snapshot.Scope{}))
	must(t, err)
	must(t, json.Unmarshal(data, &document))
	figuresOf := func(p part) (f figures) {
		f.mark = map[string]string{"lower_bound": "≥", "approximate": "~"}[p.Certainty]
		if p.Complete != (f.mark == "") {
			t.Errorf("PID %d is %s, and complete is %t", p.PID, p.Certainty, p.Complete)
		}
		if p.Memory != nil {
			f.traced, f.held, f.peak = true, p.Memory.Held/mib, p.Memory.Peak/mib
		}
		return f
	}
	got, want := map[int]figures{0: figuresOf(document.part)}, s.processes()
	want[0] = figures{true, wantWorker.held + s.wantHelper.held, s.peak, s.mark}
	for _, p := range document.Processes {
		got[p.PID] = figuresOf(p)
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v\nwant %+v", got, want)
	}
}

// checkRows wants a row for each process, with what it holds and then its peak. What
// is in use in its pools may stand between.
func checkRows(t *testing.T, page string, s scenario, size func(mark string, mib uint64) string) {
	for pid, want := range s.processes() {
		cells := `\? +\?`
		if want.traced {
			cells = size(want.mark, want.held) + `( +\S+)? +` + size(want.mark, want.peak)
		}
		wantMatch(t, page, fmt.Sprintf(`(?m)^ *%d\b.* %s( |$)`, pid, cells))
	}
}

func wantMatch(t *testing.T, page, pattern string) {
	t.Helper()
	if !regexp.MustCompile(pattern).MatchString(page) {
		t.Errorf("no match for %s in:\n%s", pattern, page)
	}
}

func checkText(t *testing.T, books *monitor.Monitor, s scenario) {
	var brief, verbose strings.Builder
	must(t, text.Write(&brief, whole(books), snapshot.Scope{}, text.Options{}))
	must(t, text.Write(&verbose, whole(books), snapshot.Scope{}, text.Options{Verbose: true}))
	checkRows(t, verbose.String(), s, func(mark string, mib uint64) string { return fmt.Sprintf(`%s%d\.0 MiB`, mark, mib) })
	mark := map[string]string{"": "", "≥": "(≥|at least )", "~": "(~|about )"}[s.mark]
	wantMatch(t, brief.String(), fmt.Sprintf(`\s%s%d\.0 MiB`, mark, s.peak))
}

// checkScreen reads the table that the screen prints where it has no terminal.
func checkScreen(t *testing.T, books *monitor.Monitor, s scenario) {
	t.Setenv("LC_ALL", "C.UTF-8")
	out, err := os.Create(filepath.Join(t.TempDir(), "screen"))
	must(t, err)
	defer out.Close()
	stdout := os.Stdout
	os.Stdout = out
	err = tui.Run(t.Context(), tui.Options{Source: books})
	os.Stdout = stdout
	must(t, err)
	page, err := os.ReadFile(out.Name())
	must(t, err)
	size := func(mark string, mib uint64) string { return fmt.Sprintf(`%s%d(\.0)?M`, mark, mib) }
	checkRows(t, string(page), s, size)
	wantMatch(t, string(page), " "+size(s.mark, wantWorker.held+s.wantHelper.held)+" traced")
}

func checkMetrics(t *testing.T, books *monitor.Monitor, s scenario) {
	response := httptest.NewRecorder()
	metrics.Handler(books, func() metrics.Status { return metrics.Status{} }).ServeHTTP(response,
		httptest.NewRequest(http.MethodGet, "/", nil))
	value := func(family string, pid int) (uint64, bool) {
		match := regexp.MustCompile(fmt.Sprintf(`(?m)^gpumemtop_%s\{.*pid="%d".*\} (\S+)$`, family,
			pid)).FindStringSubmatch(response.Body.String())
		if match == nil {
			return 0, false
		}
		number, err := strconv.ParseFloat(match[1], 64)
		must(t, err)
		return uint64(number), true
	}
	for pid, want := range s.processes() {
		held, traced := value("process_outstanding_bytes", pid)
		peak, _ := value("process_peak_bytes", pid)
		complete, _ := value("process_complete", pid)
		if got := (figures{traced, held / mib, peak / mib, want.mark}); got != want || (complete == 1) != (want.mark == "") {
			t.Errorf("PID %d: got %+v and complete %d, want %+v", pid, got, complete, want)
		}
	}
}

// checkGate sets limits on both sides of the peak. A lower bound can fail the one, but
// not pass the other.
func checkGate(t *testing.T, books *monitor.Monitor, s scenario) {
	view := whole(books)
	for i := range view.Processes {
		view.Processes[i].Exited = true // or the gate would wait for them
	}
	var got [2]int
	for i, limit := range []uint64{s.peak*mib - 1, s.peak * mib} {
		g, err := gate.New(gate.Options{FailOn: []string{fmt.Sprint("peak:", limit)}})
		must(t, err)
		got[i] = g.Judge(books, view, nil).Status
	}
	want := map[string][2]int{"": {gate.Failed, gate.Passed}, "≥": {gate.Failed, gate.CannotTell},
		"~": {gate.CannotTell, gate.CannotTell}}[s.mark]
	if got != want {
		t.Errorf("just below the peak and at it: got %v, want %v", got, want)
	}
}
