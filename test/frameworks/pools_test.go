package frameworks_test

import (
	"io"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
	"github.com/gpumemtop/gpumemtop/internal/dev/testrig/expect"
)

func forEach(t *testing.T, doubles []double, test func(*testing.T, double)) {
	t.Parallel()
	for _, d := range doubles {
		t.Run(d.library, func(t *testing.T) {
			if d.pool != pytorch.pool {
				testrig.ProbesOnly(t)
			}
			test(t, d)
		})
	}
}

func TestLeakInsideAPoolThatDoesNotGrow(t *testing.T) {
	forEach(t, []double{pytorch, oldPyTorch, jax, cupyModule}, func(t *testing.T, d double) {
		document, output := expect.Success(t, nil, d.job(t, "leak")...)
		process, own := expect.Sole(t, document), printed(t, output)
		expect.Equal(t, "the pool", d.reported(t, process), own)
		expect.Equal(t, "memory", process.Memory.OutstandingBytes, own.Reserved)
		leads(t, document, "growth", "keeping")
	})
}

func TestReservedFallsWhenThePoolGivesSegmentsBack(t *testing.T) {
	forEach(t, []double{pytorch, jax, cupyModule}, func(t *testing.T, d double) {
		document, output := expect.Success(t, nil, d.job(t, "trimmed")...)
		expect.Equal(t, "the pool", d.reported(t, expect.Sole(t, document)), printed(t, output))
	})
}

func TestGateJudgesWhatIsInUse(t *testing.T) {
	forEach(t, []double{pytorch, jax, cupyModule}, func(t *testing.T, d double) {
		for job, status := range map[string]int{"leak": 10, "longer_batches": 0} {
			result := testrig.Finish(t, testrig.Command(t, append([]string{"run", "--fail-on", "growth", "--"}, d.job(t, job)...)...))
			if result.Status != status {
				t.Errorf("%s: status %d, want %d\n%s", job, result.Status, status, result.Stderr)
			}
		}
	})
}

func TestPyTorchsTotalsAreExactAfterALateAttach(t *testing.T) {
	t.Parallel()
	command := pytorch.job(t, "joined_late")
	job := testrig.Start(t, exec.Command(command[0], command[1:]...))
	job.Await(t, "started")
	watcher := testrig.Watch(t, "-p", strconv.Itoa(job.PID))
	if _, err := io.WriteString(job.Stdin, "\n"); err != nil {
		t.Fatal(err)
	}
	own := printed(t, job.Wait(t).Stdout)
	process := expect.Sole(t, watcher.Report(t), "late_attach")
	pool := process.Pools[0]
	expect.Equal(t, "in use and reserved", []uint64{pool.InUse.OutstandingBytes, pool.ReservedBytes}, []uint64{own.InUse, own.Reserved})
	expect.Equal(t, "older than the trace", pool.UnseenBytes, 3*7*mib)
}

func TestRefusalWithoutAFailedDriverCall(t *testing.T) {
	forEach(t, []double{pytorch, oldPyTorch, jax, cupyModule}, func(t *testing.T, d double) {
		document, _ := expect.Success(t, nil, d.job(t, "over_the_limit")...)
		first := leads(t, document, "out_of_memory", "filling")
		if !strings.Contains(first.Summary, line(t, "asking")) {
			t.Errorf("the line that asked is missing from %q", first.Summary)
		}

		document, _ = testrig.Traced(t, nil, slices.Concat([]string{"--deep=false", "--"}, d.job(t, "over_the_limit"))...)
		process := expect.Sole(t, document)
		if len(process.Failures) != 1 || !process.Failures[0].OutOfMemory || process.Failures[0].SizeBytes != 24*mib {
			t.Errorf("without --deep, want one lack of 24 MiB, got %+v", process.Failures)
		}
		for _, pool := range process.Pools {
			if pool.InUse != nil {
				t.Errorf("without --deep, a figure is given for what is in use: %+v", *pool.InUse)
			}
		}
	})
}

func TestARequestLargerThanTheCardIsNoLackOfMemory(t *testing.T) {
	forEach(t, []double{pytorch, jax, cupyModule}, func(t *testing.T, d double) {
		document, _ := expect.Success(t, nil, d.job(t, "larger_than_the_card")...)
		leads(t, document, "too_large", "a wrong size")
		for _, failure := range expect.Sole(t, document).Failures {
			expect.Equal(t, failure.Call+" ran out of memory", failure.OutOfMemory, false)
		}
	})
}

func TestFragmentationNamesTheSmallSurvivors(t *testing.T) {
	t.Parallel()
	document, _ := expect.Success(t, nil, pytorch.job(t, "fragmented")...)
	if first := leads(t, document, "out_of_memory", "pinning"); first.Advice == nil || !strings.Contains(*first.Advice, "expandable_segments") {
		t.Errorf("the setting that helps is missing from %+v", first)
	}
}

func TestPoolThatTheAgentCannotSeeIntoNeverPassesInSilence(t *testing.T) {
	t.Parallel()
	if !testrig.ThroughAgent() {
		t.Skip("the probes see into all of them")
	}
	for _, d := range []double{jax, cupyModule} {
		document, result := testrig.Traced(t, nil, slices.Concat([]string{"--fail-on", "growth", "--"}, d.job(t, "leak"))...)
		expect.Sole(t, document, "not_followed")
		expect.Equal(t, d.pool+": the status", result.Status, 11)
	}
}
