package report

import (
	"cmp"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/stacks/origin"
)

const (
	mib    = 1 << 20
	gib    = 1 << 30
	sample = "pci:0000:17:00.0"
)

var sampleStart = time.Date(2026, 12, 25, 11, 0, 0, 0, time.UTC)

func usageOf(held, peak, allocated, allocations, frees uint64, peakAt time.Duration) snapshot.Usage {
	return snapshot.Usage{Outstanding: held, Peak: peak, PeakAt: peakAt, Allocated: allocated, Freed: allocated - held,
		Allocations: allocations, Frees: frees}
}

// steps makes a timeline with one level, in MiB, for each ten seconds.
func steps(levels ...uint64) (timeline snapshot.Timeline) {
	for i, level := range levels {
		timeline = append(timeline, snapshot.Point{Start: time.Duration(i) * 10 * time.Second, Min: level * mib, Max: level * mib,
			Last: level * mib})
	}
	return timeline
}

func pythonStack(function string, line int) events.Stack {
	return events.Stack{Frames: []events.Frame{
		{Function: "c10::cuda::CUDACachingAllocator::malloc", Module: "/venv/torch/lib/libc10_cuda.so", BuildID: "ab12",
			Offset: 0x1f00},
		{Module: "/venv/torch/lib/libtorch_cuda.so", Offset: 0x99a0},
		{Function: function, File: "/home/ana/train.py", Line: line, Python: true},
		{Function: "PyEval_EvalCode", Module: "/usr/bin/python3.11", Offset: 0x5000},
		{Function: "<module>", File: "/home/ana/train.py", Line: 90, Python: true},
	}}
}

func nativeStack(function string, line int) events.Stack {
	return events.Stack{Frames: []events.Frame{
		{Function: function, File: "/src/sim.c", Line: line, Module: "/opt/sim", Offset: 0x1200 + uint64(line)},
		{Function: "main", File: "/src/sim.c", Line: 70, Module: "/opt/sim", Offset: 0x1100},
		{Function: "__libc_start_main", Module: "/lib/libc.so.6", Offset: 0x27000},
		{Function: "_start", Module: "/opt/sim", Offset: 0x1020},
	}}
}

func trainer() snapshot.Process {
	memory, pinned := usageOf(6*gib, 7*gib, 9*gib, 40, 16, 45*time.Second), usageOf(64*mib, 64*mib, 64*mib, 1, 0, time.Second)
	step, load := pythonStack("step", 41), pythonStack("load", 12)
	return snapshot.Process{
		ID: 1, Traced: true, Calls: 60,
		Process: events.Process{
			PID: 8812, NSPID: 7, PPID: 8800, Started: sampleStart.Add(time.Second), Name: "python", User: "ana",
			Command:   []string{"python", "train.py", "--name", "big run"},
			Container: &events.Container{ID: "0123456789abcdef", Pod: "train", Namespace: "ml"},
		},
		Memory: memory, Growth: 210 * mib, Timeline: steps(1024, 2048, 3072, 4096, 7168, 6144),
		DriverTimeline: steps(1536, 2560, 3584, 4608, 6656),
		ByAPI:          map[string]snapshot.Usage{"cuda": memory}, ByDevice: map[string]snapshot.Usage{sample: memory},
		ByKind:      map[events.Kind]snapshot.Usage{events.KindDevice: memory, events.KindHost: pinned},
		DriverBytes: new(uint64(6*gib + 512*mib)), DriverByDevice: map[string]uint64{sample: 6*gib + 512*mib},
		UntracedGrowth: 2 * mib,
		Handles:        map[string]snapshot.HandleCount{"CUdeviceptr": {Created: 40, Live: 24}, "CUstream": {}},
		Stackless:      10, StacklessBytes: 10 * mib,
		Failures: []snapshot.Failure{{
			Call: "cuMemAlloc_v2", Error: "CUDA_ERROR_OUT_OF_MEMORY", OutOfMemory: true, Size: 70 * gib, Count: 2,
			First: 52 * time.Second, Last: 53 * time.Second,
			Stack: step, Origin: step.Frames[2], Device: sample,
			Holders: []snapshot.Holder{{Process: 1, PID: 8812, Name: "python", Traced: new(uint64(6 * gib))},
				{Process: 3, PID: 900, Name: "Xorg", DriverBytes: new(uint64(300 * mib))}},
		}},
		Sites: []snapshot.Site{
			{
				ID: 1, Tier: snapshot.TierCounted, AtPeak: snapshot.Level{Objects: 28, Bytes: 7 * gib},
				Type: "CUdeviceptr", Call: "cuMemAlloc_v2", API: "cuda", Kind: events.KindDevice, Device: sample, Created: 30,
				Live:  24,
				Usage: usageOf(6*gib, 7*gib, 9*gib-10*mib, 30, 6, 45*time.Second), Stack: step, Origin: step.Frames[2],
				Library: "libc10_cuda.so",
				HeldBy:  []snapshot.HeldBy{{Call: "cuMemAlloc_v2", Count: 24, Stack: step, Origin: step.Frames[2]}},
			},
			{
				ID: 2, Tier: snapshot.TierApart, Type: "void*", Call: "cuMemHostAlloc", API: "cuda", Kind: events.KindHost,
				Created: 1, Live: 1,
				Usage: pinned, Stack: load, Origin: load.Frames[2],
			},
			{
				ID: 3, Tier: snapshot.TierCounted, Type: "CUdeviceptr", Call: "cuMemAlloc_v2", API: "cuda", Kind: events.KindDevice,
				Created: 10,
				Usage:   usageOf(0, mib, 10*mib, 10, 10, 2*time.Second),
			},
		},
		Findings: []snapshot.Finding{{Kind: "growth", Site: 1, Summary: "Memory grows by 210 MiB/min: " +
			"30 made and 6 freed by cuMemAlloc_v2, from step (train.py:41). At this rate the device is full in ~5h."}},
	}
}

func simulator() snapshot.Process {
	memory := usageOf(192, 1536*mib, 1536*mib, 3, 2, 15*time.Second)
	grid, keep, queue := nativeStack("make_grid", 21), nativeStack("keep", 33), nativeStack("open_queue", 9)
	queue.Frames, queue.Truncated, queue.Note = queue.Frames[:1], true, "no unwind table"
	return snapshot.Process{
		ID: 2, Traced: true, Calls: 31, Exited: true, ExitedAt: 30 * time.Second, Certainty: snapshot.LowerBound,
		Process: events.Process{PID: 7001, NSPID: 7001, PPID: 1, Name: "sim", User: "bo", Command: []string{"./sim"}, Launched: true},
		Gaps:    []events.Gap{{Kind: events.GapLateAttach, Count: 1}},
		Memory:  memory, Heap: new(usageOf(100, 4096, 5000, 7, 6, time.Second)), Timeline: steps(512, 1536, 0),
		ByAPI: map[string]snapshot.Usage{"opencl": memory}, ByKind: map[events.Kind]snapshot.Usage{events.KindDevice: memory},
		ByDevice:  map[string]snapshot.Usage{sample: memory},
		Handles:   map[string]snapshot.HandleCount{"cl_mem": {Created: 3, Live: 1}, "cl_command_queue": {Created: 25, Live: 25}},
		Survivors: []events.Survivor{{PID: 7002, Name: "worker"}},
		Sites: []snapshot.Site{
			{
				ID: 1, Tier: snapshot.TierCounted, AtPeak: snapshot.Level{Objects: 3, Bytes: 1536 * mib},
				Type: "cl_mem", Call: "clCreateBuffer", API: "opencl", Kind: events.KindDevice, Created: 3, Live: 1, Usage: memory,
				Stack: grid, Origin: grid.Frames[0],
				HeldBy: []snapshot.HeldBy{{Call: "clRetainMemObject", Count: 1, Stack: keep, Origin: keep.Frames[0]},
					{Call: "clCreateSubBuffer", Child: "cl_mem", Count: 2, Stack: keep}},
			},
			{ID: 2, Type: "cl_command_queue", Call: "clCreateCommandQueue", API: "opencl", Created: 25, Live: 25, Stack: queue},
			{
				ID: 3, Tier: snapshot.TierHeap, Type: "heap block", Call: "malloc", API: "heap", Kind: events.KindHeap, Created: 7,
				Live:  1,
				Usage: usageOf(100, 4096, 5000, 7, 6, time.Second),
			},
		},
		Findings: []snapshot.Finding{{Kind: "held_at_exit", Site: 2,
			Summary: "25 cl_command_queue were held at exit, from open_queue (sim.c:9)."}},
	}
}

// sampleSnapshot has a running process, an exited one, one that only the driver
// knows, and a shell that has nothing to do with a GPU.
func sampleSnapshot() *snapshot.Snapshot {
	memory, timeline := usageOf(6*gib, 7*gib, 9*gib+1536*mib, 43, 19, 45*time.Second), steps(1536, 3584, 3072, 4096, 7168, 6144)
	return explained(&snapshot.Snapshot{
		Start:     events.Start{Time: sampleStart, Host: "node7", Version: "0.1.0", Stacks: true, Heap: true},
		Certainty: snapshot.LowerBound, Gaps: simulator().Gaps,
		Now: time.Minute, Calls: 91, Libraries: []string{"/usr/lib/libcuda.so.1"}, Memory: memory, Timeline: timeline,
		Devices: []snapshot.Device{{
			Device: events.Device{ID: 1, Key: sample, Name: "NVIDIA H100", TotalBytes: 80 * gib}, Memory: memory, Timeline: timeline,
			DriverBytes: new(uint64(8 * gib)), Unowned: new(uint64(1236 * mib)), Growth: 210 * mib, FullIn: new(5 * time.Hour),
			Certainty: snapshot.LowerBound, Utilisation: new(uint8(87)), Celsius: new(int32(61)), Milliwatts: new(uint32(350_500)),
		}},
		Processes: []snapshot.Process{
			trainer(), simulator(),
			{
				ID: 3, Process: events.Process{PID: 900, Name: "Xorg"}, DriverBytes: new(uint64(300 * mib)),
				DriverByDevice: map[string]uint64{sample: 300 * mib}, Certainty: snapshot.LowerBound,
				Gaps: []events.Gap{{Kind: events.GapUntraced, Count: 1, Detail: "only the driver knows of it"}},
			},
			{ID: 4, Process: events.Process{PID: 8800, Name: "bash"}},
		},
	})
}

// explained adds what the findings would, in a form that does not change with their wording.
func explained(s *snapshot.Snapshot) *snapshot.Snapshot {
	for i := range s.Processes {
		p := &s.Processes[i]
		for _, finding := range p.Findings {
			finding.Process = p.ID
			s.Findings = append(s.Findings, finding)
		}
		for j := range p.Sites {
			site := &p.Sites[j]
			site.LineFrame, site.LineLabel = site.Origin, cmp.Or(origin.Label(site.Origin), site.Call)
			site.LineKey = site.LineLabel
		}
	}
	site := &s.Processes[0].Sites[0]
	site.AtJointPeak = site.AtPeak
	s.Peak = &snapshot.Breakdown{Bytes: site.AtPeak.Bytes, Lines: []snapshot.Line{{
		Key: site.LineKey, Label: site.LineLabel, Frame: site.LineFrame, Level: site.AtPeak, Processes: 1,
		Sites: []snapshot.SiteRef{{Process: 1, Site: 1}},
	}}}
	return s
}

// hostile tries to act on a terminal, a spreadsheet and a browser.
const hostile = "=1+1;@x\x1b[2J\u009b\u202e\xff\n</script><img src=x onerror=\"document.title='owned'\">"

// hostileSnapshot has that in each name that comes from a traced program or a file.
func hostileSnapshot() *snapshot.Snapshot {
	s := sampleSnapshot()
	s.Start.Host, s.Devices[0].Name, s.Libraries = hostile, hostile, []string{hostile}
	stack := events.Stack{Note: hostile, Frames: []events.Frame{{Function: hostile, File: hostile, Module: hostile, Line: 1,
		Text: hostile}}}
	p := &s.Processes[0]
	p.Name, p.User, p.Command, p.Container = hostile, hostile, []string{hostile}, &events.Container{Name: hostile, Pod: hostile}
	p.Gaps, p.Survivors = []events.Gap{{Kind: hostile, Detail: hostile}}, []events.Survivor{{Name: hostile}}
	p.Findings[0].Summary, p.Handles[hostile], p.ByAPI[hostile] = hostile, snapshot.HandleCount{Created: 1}, p.Memory
	failure, site := &p.Failures[0], &p.Sites[0]
	failure.Call, failure.Error, failure.Stack, failure.Holders[0].Name = hostile, hostile, stack, hostile
	site.Type, site.Call, site.API, site.Library, site.Stack, site.Origin = hostile, hostile, hostile, hostile, stack, stack.Frames[0]
	site.LineLabel, site.LineFrame.Text, site.Stack.Purpose, p.Job = hostile, hostile, hostile, hostile
	s.Findings[0].Summary, s.Findings[0].Advice, s.Peak.Lines[0].Note, s.Gaps = hostile, hostile, hostile, p.Gaps
	site.HeldBy = []snapshot.HeldBy{{Call: hostile, Child: hostile, Count: 1, Stack: stack}}
	return s
}
