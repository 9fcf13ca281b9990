package findings_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/dev/scripted"
	"github.com/gpumemtop/gpumemtop/internal/ledger/monitor"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

const (
	mib  = scripted.MiB
	ms   = time.Millisecond
	site = "/opt/env/lib/python3.12/site-packages/"
)

func native(function, module string) events.Frame {
	return events.Frame{Function: function, Module: module, Offset: 0x1234}
}

func source(function, file string, line int) events.Frame {
	return events.Frame{Function: function, File: file, Line: line, Module: "/src/app"}
}

func python(function, file string, line int) events.Frame {
	return events.Frame{Function: function, File: file, Line: line, Python: true}
}

// tensorAt is the stack of PyTorch's cache as it grows for a line of train.py.
func tensorAt(line int) []events.Frame {
	return []events.Frame{
		native("", site+"nvidia/cuda_runtime/lib/libcudart.so.12"),
		native("cudaMalloc", site+"nvidia/cuda_runtime/lib/libcudart.so.12"),
		native("", site+"torch/lib/libc10_cuda.so"),
		native("at::detail::empty_cuda(c10::ArrayRef<long>)", site+"torch/lib/libtorch_cuda.so"),
		native("_PyEval_EvalFrameDefault", "/usr/bin/python3.12"),
		python("forward", site+"torch/nn/modules/linear.py", 125),
		python("step", "/home/u/train.py", line),
	}
}

// shuttingDown returns the thread inside exit(), where a runtime frees what is left.
func shuttingDown(p scripted.Process) scripted.Process {
	return p.At(source("~vector", "/usr/include/c++/12/vector", 1), native("exit", "/usr/lib/libc.so.6"))
}

func viewOf(p scripted.Process) *snapshot.Snapshot {
	m := monitor.New()
	m.Apply(p.Events)
	return m.Snapshot(snapshot.Query{AllSites: true})
}

// findingsOf returns the findings of a process, once the whole trace is folded.
func findingsOf(p scripted.Process) []snapshot.Finding { return viewOf(p).Processes[p.ID-1].Findings }

// expect requires the first finding of a kind to say some things.
func expect(t *testing.T, p scripted.Process, kind string, phrases ...string) {
	t.Helper()
	all := findingsOf(p)
	i := slices.IndexFunc(all, func(f snapshot.Finding) bool { return f.Kind == kind })
	if i < 0 {
		t.Fatalf("no %s among %+v", kind, all)
	}
	for _, phrase := range phrases {
		if !strings.Contains(all[i].Summary, phrase) {
			t.Errorf("%q is not in %q", phrase, all[i].Summary)
		}
	}
}

// expectKinds passes over the peak, which nearly every process has.
func expectKinds(t *testing.T, p scripted.Process, want ...string) {
	t.Helper()
	all := slices.DeleteFunc(findingsOf(p), func(f snapshot.Finding) bool { return f.Kind == snapshot.FindingPeak })
	if !slices.EqualFunc(all, want, func(f snapshot.Finding, kind string) bool { return f.Kind == kind }) {
		t.Errorf("got %+v, want %v", all, want)
	}
}

// loop runs rounds at a pace.
func loop(p scripted.Process, rounds int, pace time.Duration, round func(i int)) {
	for i := range rounds {
		round(i)
		p.Wait(pace)
	}
}

func driverSays(p scripted.Process, bytes uint64) {
	p.Sample(events.DriverUse{Process: p.ID, Device: p.Device, Bytes: bytes})
}
