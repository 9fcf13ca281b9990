package opencl_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
	"github.com/gpumemtop/gpumemtop/internal/dev/testrig/expect"
	"github.com/gpumemtop/gpumemtop/internal/views/report"
)

var notLeaks = []string{"steady", "warm-up", "workspace", "sawtooth", "retry", "random", "threads", "spike"}

// traceScenarios runs scenarios at the same time and at their own pace, as a user would.
func traceScenarios(t *testing.T, names ...string) group {
	t.Helper()
	const script = `printf '%s\n' "$@" | xargs -P 0 -n 1 "$0" workload`
	document, _ := expect.Success(t, onPoCL, append([]string{"sh", "-c", script, testrig.Binary(t)}, names...)...)
	return group{expect.Group{Document: document}}
}

// liveSite returns the only site of a type that has live objects.
func liveSite(t *testing.T, process report.Process, objectType string) report.Site {
	t.Helper()
	sites := slices.DeleteFunc(slices.Clone(process.Sites), func(s report.Site) bool { return s.Type != objectType || s.Live == 0 })
	if len(sites) != 1 {
		t.Fatalf("want one site with live %s, got %+v", objectType, sites)
	}
	return sites[0]
}

func expectOrigin(t *testing.T, origin *report.Frame, function string) {
	t.Helper()
	if origin == nil || origin.Function == nil || !strings.Contains(*origin.Function, "workload."+function) {
		t.Errorf("want an origin in %s, got %+v", function, origin)
	}
}

func TestLeakCases(t *testing.T) {
	g := traceScenarios(t, append([]string{"leak", "context-leak", "event-leak", "retain-leak", "frame-leak", "ratchet",
		"enqueue-failure"}, notLeaks...)...)

	t.Run("a plain leak", func(t *testing.T) {
		process := g.Process(t, "leak")
		expect.Finding(t, process, "growth", "workload.leak", "60 made, none freed")
		expect.Finding(t, process, "held_at_exit", "15.0 MiB")
	})
	t.Run("events keep released contexts", func(t *testing.T) {
		process := g.expectMemory(t, "context-leak", figures{2 * mib, 16 * mib, 16 * mib})
		expectHandles(t, process, "cl_mem", 16, 0)
		expectHandles(t, process, "cl_context", 8, 8)
		expect.Finding(t, process, "held_by", "8", "cl_context", "cl_event", "workload.contextLeak")
	})
	t.Run("a chain leaks its first event", func(t *testing.T) {
		process := g.Process(t, "event-leak")
		expectHandles(t, process, "cl_event", 1200, 600)
		expect.Finding(t, process, "growth", "cl_event", "workload.copyThrough")
	})
	t.Run("one retain too many", func(t *testing.T) {
		site := liveSite(t, g.Process(t, "retain-leak"), "cl_mem")
		if len(site.HeldBy) != 1 || site.HeldBy[0].Call != "clRetainMemObject" || site.HeldBy[0].Count != 60 {
			t.Fatalf("held by %+v", site.HeldBy)
		}
		expectOrigin(t, site.HeldBy[0].Origin, "retainLeak")
	})
	t.Run("each job leaves two frames", func(t *testing.T) {
		process := g.Process(t, "frame-leak")
		site := liveSite(t, process, "cl_mem")
		expect.Equal(t, "made, live", [2]uint64{site.Created, site.Live}, [2]uint64{480, 120})
		expectOrigin(t, site.Origin, "frameLeak")
		expect.Finding(t, process, "growth", "480 made, 360 freed")
	})
	t.Run("a pool ratchets up", func(t *testing.T) {
		process := g.Process(t, "ratchet")
		expect.Finding(t, process, "ratchet", "workload.ratchet", "512.0 KiB")
	})
	t.Run("an enqueue fails", func(t *testing.T) {
		process := g.Process(t, "enqueue-failure")
		expect.Finding(t, process, "failed_call", "clEnqueueNativeKernel", "Host memory ran out")
	})
	t.Run("what is no leak is not called growth", func(t *testing.T) {
		for _, name := range notLeaks {
			for _, finding := range g.Process(t, name).Findings {
				if finding.Kind != "peak" && (finding.Kind != "too_large" || name != "retry") {
					t.Errorf("%s: %+v", name, finding)
				}
			}
		}
	})
}

func TestANeighbourThatHasExitedIsPartOfThePeak(t *testing.T) {
	g := traceScenarios(t, "neighbour")
	g.expectMemory(t, "neighbour", figures{32 * mib, 32 * mib, 32 * mib})
	neighbour := g.expectMemory(t, "--rounds=1", figures{264 * mib, 264 * mib, 264 * mib})
	i := slices.IndexFunc(g.Devices, func(d report.Device) bool { return d.ID == "name:PoCL CPU" })
	if i < 0 || g.Devices[i].Memory.PeakBytes != 296*mib || !g.Devices[i].Memory.PeakAt.Equal(*neighbour.Memory.PeakAt) {
		t.Errorf("want a peak of 296 MiB at %v, got %+v", neighbour.Memory.PeakAt, g.Devices)
	}
}
