package metrics

import (
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

type fixed struct {
	snapshot.Source
	state snapshot.Snapshot
}

func (f *fixed) Snapshot(snapshot.Query) *snapshot.Snapshot { return &f.state }

func scrape(t *testing.T, state snapshot.Snapshot) string {
	t.Helper()
	response := httptest.NewRecorder()
	Handler(
		&fixed{state: state},
		func() Status { return Status{OutOfMemory: 3} },
	).ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/", nil))
	if response.Code != http.StatusOK {
		t.Fatalf("status %d: %s", response.Code, response.Body)
	}
	return response.Body.String()
}

func traced(pid int, name string, bytes uint64) snapshot.Process {
	return snapshot.Process{Process: events.Process{PID: pid, Name: name}, Traced: true, Memory: snapshot.Usage{Outstanding: bytes}}
}

func check(t *testing.T, page string, want bool, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(page, part) != want {
			t.Errorf("whether the page has %q: want %v", part, want)
		}
	}
}

func TestEveryFamily(t *testing.T) {
	train := traced(7, "train", 100)
	train.User, train.Command = "ana", []string{"train", "--token=secret"}
	train.Container = &events.Container{ID: "abc", Name: "main", Pod: "job-0", Namespace: "ml"}
	train.Memory, train.MinutePeak = snapshot.Usage{Outstanding: 100, Peak: 400, Allocated: 900, Freed: 800}, 300
	train.ByAPI, train.ByDevice = map[string]snapshot.Usage{"cuda": train.Memory}, map[string]snapshot.Usage{"pci:1": train.Memory}
	train.DriverBytes, train.DriverByDevice = new(uint64(618)), map[string]uint64{"pci:1": 618}
	train.Failures = []snapshot.Failure{{Count: 2}, {Count: 3}}
	gpu := snapshot.Device{
		Device:      events.Device{Key: "pci:1", Name: "H100", TotalBytes: 8000},
		MinutePeak:  700,
		DriverBytes: new(uint64(650)),
		Unowned:     new(uint64(32)),
	}
	train.Job, train.Started, train.Utilisation = "slurm:42", time.Unix(900, 0), new(uint8(0))
	train.LastActiveAt, train.IdleFor = new(5*time.Second), new(time.Minute)
	train.Pools = []snapshot.Pool{{Name: "pytorch", Device: "pci:1", Reserved: 100, InUse: &snapshot.Usage{Outstanding: 60, Peak: 90}}}
	gpu.Utilisation, gpu.Celsius, gpu.Milliwatts = new(uint8(85)), new(int32(61)), new(uint32(312500))
	second := traced(8, "eval", 11)
	second.User = "ana"
	page := scrape(t, snapshot.Snapshot{
		Start: events.Start{
			Time: time.Unix(1000, 0),
		},
		LostEvents: 9,
		Processes:  []snapshot.Process{train, second},
		Devices:    []snapshot.Device{gpu},
	})

	const who = `namespace="ml",pid="7",pod="job-0",process="train",process_job="slurm:42",user="ana"} `
	check(
		t,
		page,
		true,
		`process_outstanding_bytes{container="main",`+who+"100\n",
		`process_peak_bytes{container="main",`+who+"400\n",
		`process_recent_peak_bytes{container="main",`+who+"300\n",
		`process_allocated_bytes_total{container="main",`+who+"900\n",
		`process_freed_bytes_total{container="main",`+who+"800\n",
		`process_driver_bytes{container="main",`+who+"618\n",
		`process_failures_total{container="main",`+who+"5\n",
		`process_complete{container="main",`+who+"1\n",
		`process_api_outstanding_bytes{api="cuda",container="main",`+who+"100\n",
		`process_device_driver_bytes{container="main",device="pci:1",`+who+"618\n",
		`device_recent_peak_bytes{device="pci:1"} 700`,
		`device_unowned_bytes{device="pci:1"} 32`,
		`device_capacity_bytes{device="pci:1"} 8000`,
		`process_last_active_time_seconds{container="main",`+who+"1005\n",
		`process_idle_seconds{container="main",`+who+"60\n",
		`pool_in_use_bytes{container="main",device="pci:1",`+strings.Replace(who, "process=", `pool="pytorch",process=`, 1)+"60\n",
		`device_utilisation_ratio{device="pci:1"} 0.85`,
		`device_power_watts{device="pci:1"} 312.5`,
		`user_outstanding_bytes{user="ana"} 111`,
		`user_driver_bytes{user="ana"} 618`,
		`user_processes{user="ana"} 2`,
		`failures_total{reason="out_of_memory"} 3`,
		"lost_events_total 9\n",
	)
	check(t, page, false, "secret")
	if problems, err := promlint.New(strings.NewReader(page)).Lint(); err != nil || len(problems) > 0 {
		t.Errorf("promlint: %v, %v", problems, err)
	}
	manual, err := os.ReadFile("../../../docs/fleet.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, family := range Families {
		check(t, page, true, "# TYPE "+family.Name+" ")
		check(t, string(manual), true, "`"+strings.TrimPrefix(family.Name, "gpumemtop_")+"`")
	}
}

func TestUnknownIsAbsentNotZero(t *testing.T) {
	exited, late := traced(1, "exited", 5), traced(2, "late", 5)
	exited.Exited, late.Certainty = true, snapshot.LowerBound
	late.Pools = []snapshot.Pool{{Name: "pyopencl", Reserved: 5}}
	graphics := snapshot.Process{Process: events.Process{PID: 3, Name: "Xorg"}, DriverBytes: new(uint64(4))}
	page := scrape(t, snapshot.Snapshot{Processes: []snapshot.Process{exited, late, graphics}, Devices: []snapshot.Device{{}}})
	check(t, page, true,
		`complete{container="",namespace="",pid="2",pod="",process="late",process_job="",user=""} 0`,
		`complete{container="",namespace="",pid="3",pod="",process="Xorg",process_job="",user=""} 0`,
		`driver_bytes{container="",namespace="",pid="3",pod="",process="Xorg",process_job="",user=""} 4`)
	check(t, page, false, `pid="1"`, "capacity_bytes", "idle_seconds", "last_active", "utilisation", "in_use", "device_driver_bytes",
		`outstanding_bytes{container="",namespace="",pid="3"`, `driver_bytes{container="",namespace="",pid="2"`)
}

func TestOddNamesStayText(t *testing.T) {
	odd := traced(1, "a\xff\"}\nb", 1)
	odd.Container, odd.User = &events.Container{ID: "0123456789abcdef"}, strings.Repeat("é", 1000)
	page := scrape(t, snapshot.Snapshot{Processes: []snapshot.Process{odd, traced(2, "twin", 1), traced(2, "twin", 1)}})
	check(t, page, true, `process="a\\xff\"}\\nb"`, `container="0123456789ab"`, `user="`+strings.Repeat("é", 253)+`"`, `process="twin"`)
}

func TestSeriesAreCappedAndTheLargestKept(t *testing.T) {
	var state snapshot.Snapshot
	for pid := 1; pid <= 2000; pid++ {
		state.Processes = append(state.Processes, traced(pid, "p", uint64(pid)))
	}
	page := scrape(t, state)
	if count := strings.Count(page, "\ngpumemtop_process_"); count != 5000 {
		t.Errorf("%d series", count)
	}
	// Each of these has 8 series, so 625 fit.
	check(t, page, true, `pid="2000"`, `pid="1376"`, "omitted_processes 1375\n")
	check(t, page, false, `pid="1375"`)
}
