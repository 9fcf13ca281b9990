//go:build soak

package serve_test

import (
	"flag"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
)

var soakTime = flag.Duration("soak", 10*time.Minute, "how long the soak lasts")

// pace starts 20 processes a second, or more if the first half of the soak needs that to fill
// the ledger's list of 2,048 exited ones.
func pace() <-chan time.Time { return time.Tick(min(time.Second/20, *soakTime/5000)) }

type reading struct{ memory, descriptors, processor float64 }

func (s *server) reading(t *testing.T) reading {
	page := s.metrics(t)
	value := func(name string) float64 {
		number, err := strconv.ParseFloat(regexp.MustCompile(`\ngpumemtop_` + name + ` (.*)`).FindStringSubmatch(page)[1], 64)
		must(t, err)
		return number
	}
	return reading{value("resident_memory_bytes") / (1 << 20), value("open_fds"), value("cpu_seconds_total")}
}

func median(readings []reading, of func(reading) float64) float64 {
	var values []float64
	for _, r := range readings {
		values = append(values, of(r))
	}
	slices.Sort(values)
	return values[len(values)/2]
}

// churn runs one short-lived process. Most are forks, for starting PoCL is dear.
func churn(t *testing.T, parent *holder, serial int) {
	if serial%20 != 0 {
		parent.do(t, "f")
		return
	}
	orders := strings.Repeat("+4096\n+65536\n-\n", 10)
	if serial%200 == 0 {
		orders += "o\n"
	}
	cmd := exec.Command(parent.program)
	cmd.Stdin = strings.NewReader(orders)
	must(t, cmd.Run())
}

func TestSoak(t *testing.T) {
	s := startServer(t, nil, "--users", "--history", max(*soakTime/10, 10*time.Second).String())
	resident := startHolder(t, s)
	resident.do(t, "+123456")
	var readings []reading
	processes, due := 0, pace()
	for began := time.Now(); time.Since(began) < *soakTime; <-due {
		churn(t, resident, processes)
		processes++
		if time.Since(began) < time.Duration(len(readings)+1)**soakTime/120 {
			continue
		}
		readings = append(readings, s.reading(t))
		if len(readings)%12 == 0 {
			testrig.Must(t, s.viewer(t, "report", "-d", "1ms", "-p", resident.pid()))
			testrig.Must(t, asUser(resident.uid, s.viewer(t, "report", "-d", "1ms")))
			t.Logf("%4.0fs, %d processes: %+v", time.Since(began).Seconds(), processes, readings[len(readings)-1])
		}
	}

	final := s.report(t)
	resident.expect(t, final, 123456, 123456)
	dumps, _ := filepath.Glob(s.dumps + "/*.gmt")
	if final.ForgottenProcesses == 0 || len(dumps) == 0 {
		t.Errorf("%d processes forgotten and %d dumps: the soak never reached a steady state", final.ForgottenProcesses, len(dumps))
	}
	third, fourth := readings[len(readings)/2:len(readings)*3/4], readings[len(readings)*3/4:]
	flat := func(what string, of func(reading) float64, slack float64) {
		before, after := median(third, of), median(fourth, of)
		t.Logf("median %s: %.1f in the third quarter, %.1f in the fourth", what, before, after)
		if after > before*1.05+slack {
			t.Errorf("%s grew", what)
		}
	}
	flat("resident MiB", func(r reading) float64 { return r.memory }, 4)
	flat("descriptors", func(r reading) float64 { return r.descriptors }, 2)
}
