package serve_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
	"github.com/gpumemtop/gpumemtop/internal/views/metrics"
)

type prometheus struct{ address string }

func startPrometheus(t *testing.T, target string) prometheus {
	dir, p := t.TempDir(), prometheus{freeAddress(t)}
	config := fmt.Sprintf(
		`{global: {scrape_interval: 500ms}, rule_files: [%q], scrape_configs: [{job_name: gpu, static_configs: [{targets: [%q]}]}]}`,
		deployed("alerts.yml"),
		target,
	)
	must(t, os.WriteFile(dir+"/config.yml", []byte(config), 0o600))
	process := testrig.Start(
		t,
		exec.Command(
			"prometheus",
			"--config.file",
			dir+"/config.yml",
			"--storage.tsdb.path",
			dir+"/data",
			"--web.listen-address",
			p.address,
		),
	)
	process.Await(t, "Server is ready to receive web requests")
	return p
}

// query returns the values of an instant vector.
func (p prometheus) query(t *testing.T, expression string) (values []string) {
	t.Helper()
	status, body := get(t, http.DefaultClient, "http://"+p.address+"/api/v1/query?query="+url.QueryEscape(expression))
	var answer struct {
		Data struct {
			Result []struct{ Value [2]json.Number }
		}
	}
	if err := json.Unmarshal([]byte(body), &answer); err != nil || status != http.StatusOK {
		t.Fatalf("%s: %v: %s", expression, err, body)
	}
	for _, sample := range answer.Data.Result {
		values = append(values, sample.Value[1].String())
	}
	return values
}

// dashboardQueries returns each panel's queries, as Grafana would send them.
func dashboardQueries(t *testing.T) map[string][]string {
	var dashboard struct {
		Panels []struct {
			Title   string
			Targets []struct{ Expr string }
		}
	}
	must(t, json.Unmarshal([]byte(read(t, deployed("dashboard.json"))), &dashboard))
	fill := strings.NewReplacer("$instance", ".*", "$__range", "3h", "$__rate_interval", "1m")
	queries := map[string][]string{}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries[panel.Title] = append(queries[panel.Title], fill.Replace(target.Expr))
		}
	}
	return queries
}

func TestPrometheusGetsExactFigures(t *testing.T) {
	t.Parallel()
	driver := t.TempDir()
	testrig.Compile(t, driver+"/libnvidia-ml.so.1", "-shared", "-fPIC", testrig.Root()+"/internal/host/drivers/testdata/nvml.c")
	untraced := strconv.Itoa(testrig.Start(t, exec.Command("cat")).PID)
	s := startServer(t, []string{"LD_LIBRARY_PATH=" + driver, "NVML_DOUBLE_PID=" + untraced})
	p, h := startPrometheus(t, s.address), startHolder(t, s)
	h.do(t, "+100000001", "+20000002", "+200000000", "-", "!")

	own := `{pid="` + h.pid() + `", process="holder"}`
	testrig.Eventually(
		t,
		"a scrape after the last call",
		func() bool { return slices.Equal(p.query(t, "gpumemtop_process_failures_total"+own), []string{"1"}) },
	)
	panels, user := dashboardQueries(t), `gpumemtop_process_complete{user="`+strconv.Itoa(h.uid)+`"}`
	for expression, want := range map[string]string{
		"gpumemtop_process_outstanding_bytes" + own:                             "120000003",
		"gpumemtop_process_peak_bytes" + own:                                    "320000003",
		"gpumemtop_process_allocated_bytes_total" + own:                         "320000003",
		"gpumemtop_process_freed_bytes_total" + own:                             "200000000",
		"gpumemtop_process_complete" + own:                                      "1",
		"gpumemtop_process_api_outstanding_bytes" + own:                         "120000003",
		"gpumemtop_process_device_outstanding_bytes" + own:                      "120000003",
		`gpumemtop_process_driver_bytes{process="cat", pid="` + untraced + `"}`: strconv.Itoa(1024 << 20),
		`gpumemtop_device_driver_bytes{device="uuid:MIG-aaaa"}`:                 strconv.Itoa(212 << 20),
		panels["Largest processes"][0] + " and " + user:                         "120000003",
		panels["Spikes"][0] + " and " + user:                                    "320000003",
		panels["By user"][0] + " and on (user) " + user:                         "120000003",
	} {
		// Other tests' processes may crowd this one out of a top ten for a while.
		var got []string
		testrig.Eventually(t, expression, func() bool { got = p.query(t, expression); return len(got) > 0 })
		if !slices.Equal(got, []string{want}) {
			t.Errorf("%s: got %v, want %s", expression, got, want)
		}
	}
	for title, queries := range panels {
		for _, expression := range queries {
			// Nothing here is in a pod or a pool, or known to both the driver and the trace.
			mayBeEmpty := title == "By pod" || title == "Pools" || strings.Contains(expression, "gpumemtop_process_driver_bytes")
			testrig.Eventually(t, expression, func() bool { return len(p.query(t, expression)) > 0 || mayBeEmpty })
		}
	}
	if page := s.metrics(t); strings.Contains(page, "secret") {
		t.Error("the metrics show an argument")
	}

	h.Wait(t)
	testrig.Eventually(t, "the end of the process's series", func() bool { return len(p.query(t, "count("+own+")")) == 0 })
}

func TestDeployedQueriesNameRealMetrics(t *testing.T) {
	queries := read(t, deployed("dashboard.json")) + read(t, deployed("alerts.yml"))
	for _, name := range regexp.MustCompile(`(?:process:)?gpumemtop_\w+`).FindAllString(queries, -1) {
		recorded := strings.Contains(queries, "record: "+name)
		if !recorded && !slices.ContainsFunc(metrics.Families, func(family *metrics.Family) bool { return family.Name == name }) {
			t.Errorf("there is no metric %s", name)
		}
	}
}

func TestAlertRules(t *testing.T) {
	t.Parallel()
	testrig.Must(t, exec.Command("promtool", "test", "rules", deployed("alerts_test.yml")))
}
