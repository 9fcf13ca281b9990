package pages

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/stacks/origin"
)

// The scene is made up: a machine with two GPUs and a process of each sort.
const (
	mib, gib = uint64(1 << 20), uint64(1 << 30)
	sceneNow = 12*time.Minute + 4*time.Second
	gpu0     = "pci:0000:17:00.0"
	gpu1     = "pci:0000:65:00.0"
)

var sceneStart = time.Date(2026, 3, 2, 11, 0, 0, 0, time.Local)

// curve samples a function of the seconds since the start.
func curve(from, to time.Duration, level func(second uint64) uint64) (timeline snapshot.Timeline) {
	for at := from; at <= to; at += time.Second {
		value := level(uint64(at / time.Second))
		timeline = append(timeline, snapshot.Point{Start: at, Min: value, Max: value, Last: value})
	}
	return timeline
}

func trainingLevel(second uint64) uint64 {
	if second == 500 {
		return 58 * gib
	}
	return min(second*gib/5, 44*gib) + second*4*mib
}

func usage(held, peak, allocations, frees uint64) snapshot.Usage {
	return snapshot.Usage{
		Outstanding: held,
		Peak:        peak,
		PeakAt:      500 * time.Second,
		Allocated:   held + 2*peak,
		Freed:       2 * peak,
		Allocations: allocations,
		Frees:       frees,
	}
}

func tracedProcess(id events.ProcessID, pid int, user, api, device string, memory snapshot.Usage, command ...string) snapshot.Process {
	return snapshot.Process{
		ID:      id,
		Traced:  true,
		Memory:  memory,
		Objects: memory.Allocations - memory.Frees,
		Process: events.Process{
			PID:     pid,
			NSPID:   pid,
			PPID:    700,
			User:    user,
			Name:    command[0],
			Command: command,
			Started: sceneStart.Add(time.Duration(id) * time.Second),
		},
		ByAPI:    map[string]snapshot.Usage{api: memory},
		ByKind:   map[events.Kind]snapshot.Usage{events.KindDevice: memory},
		ByDevice: map[string]snapshot.Usage{device: memory},
		Timeline: curve(0, sceneNow, func(uint64) uint64 { return memory.Outstanding }),
	}
}

func withDriver(p *snapshot.Process, device string, bytes uint64) {
	p.DriverBytes, p.DriverByDevice = &bytes, map[string]uint64{device: bytes}
	p.DriverTimeline = curve(0, sceneNow, func(uint64) uint64 { return bytes })
}

func python(function, file string, line int) events.Frame {
	return events.Frame{Function: function, File: file, Line: line, Python: true}
}

// pythonSite has a stack of library frames, then the user's own from the innermost.
func pythonSite(id snapshot.SiteID, call, library string, held, live uint64, own ...events.Frame) snapshot.Site {
	var frames []events.Frame
	for i := range 6 {
		frames = append(frames, events.Frame{Function: fmt.Sprintf("detail::allocate%d", i), Module: "/opt/venv/lib/" + library})
	}
	frames = append(append(frames, own...), python("<module>", "/srv/ml/train.py", 210))
	return snapshot.Site{
		ID: id, Type: "CUdeviceptr", Call: call, API: "cuda", Kind: events.KindDevice, Tier: snapshot.TierCounted,
		Usage: usage(held, held, live+3, 3), AtPeak: snapshot.Level{Objects: live, Bytes: held},
		Created: live + 3, Live: live, Stack: events.Stack{Frames: frames}, Origin: own[0], Library: library,
		SiteJudgement: snapshot.SiteJudgement{LineKey: origin.Key(own[0]), LineLabel: origin.Label(own[0]), LineFrame: own[0]},
	}
}

func training() snapshot.Process {
	p := tracedProcess(
		1,
		8812,
		"ana",
		"cuda",
		gpu0,
		usage(trainingLevel(724), 58*gib, 1200, 288),
		"/opt/venv/bin/python",
		"train.py",
		"--epochs",
		"90",
	)
	p.Name, p.NSPID, p.Growth, p.UntracedGrowth = "python", 7, float64(240*mib), float64(12*mib)
	p.Container = &events.Container{ID: "4f1c0a9be2d7735a", Name: "trainer", Pod: "train", Namespace: "ml"}
	p.Timeline, p.ByKind[events.KindHost] = curve(0, sceneNow, trainingLevel), usage(256*mib, 256*mib, 2, 0)
	withDriver(&p, gpu0, 48*gib)
	p.Job, p.Utilisation, p.IdleFor = "slurm:4711", new(uint8(93)), new(time.Duration(0))
	p.LastActiveAt = new(sceneNow)
	p.DriverTimeline = curve(0, sceneNow, func(second uint64) uint64 { return trainingLevel(second-second%7) + 1200*mib })
	p.Handles = map[string]snapshot.HandleCount{
		"CUdeviceptr": {Created: 1200, Live: 912},
		"CUcontext":   {Created: 1, Live: 1},
		"CUarray":     {},
	}

	loop := python("fit", "/srv/ml/train.py", 120)
	p.Sites = []snapshot.Site{
		pythonSite(
			1,
			"cuMemAlloc_v2",
			"libc10_cuda.so",
			30*gib,
			600,
			python("forward", "/srv/ml/model.py", 57),
			python("step", "/srv/ml/train.py", 88),
			loop,
		),
		pythonSite(2, "cuMemAlloc_v2", "libc10_cuda.so", 14*gib, 288, python("step", "/srv/ml/train.py", 91), loop),
		pythonSite(3, "cuMemCreate", "libnccl.so.2", 2896*mib, 24, python("make_group", "/srv/ml/dist.py", 141), loop),
		pythonSite(4, "cuMemHostAlloc", "libc10_cuda.so", 256*mib, 2, python("load", "/srv/ml/data.py", 12)),
		{ID: 5, Type: "CUcontext", Call: "cuDevicePrimaryCtxRetain", Role: events.RoleContext, Created: 1, Live: 1},
	}
	p.Sites[3].Kind, p.Sites[3].Tier = events.KindHost, snapshot.TierApart
	p.Sites[2].HeldBy = []snapshot.HeldBy{{Call: "cuMemMap", Child: "mapping", Count: 24, Origin: p.Sites[2].Origin}}
	p.Findings = []snapshot.Finding{
		{
			Kind:    snapshot.FindingGrowth,
			Site:    3,
			Summary: "Grows 240 MiB/min: 24 made, 0 freed at ncclCommInitRank ← make_group (dist.py:141)",
		},
		{Kind: snapshot.FindingOutOfMemory, Summary: "cuMemAlloc_v2 ran out of memory for 20.0 GiB while the process held 58.0 GiB"},
	}
	p.Failures = []snapshot.Failure{
		{
			Call:        "cuMemAlloc_v2",
			Error:       "CUDA_ERROR_OUT_OF_MEMORY",
			OutOfMemory: true,
			Size:        20 * gib,
			Count:       2,
			First:       500 * time.Second,
			Last:        501 * time.Second,
			Stack:       p.Sites[0].Stack,
			Origin:      p.Sites[0].Origin,
			Device:      gpu0,
			Holders: []snapshot.Holder{
				{PID: 8812, Name: "python", Traced: new(58 * gib)},
				{PID: 9120, Name: "ollama", DriverBytes: new(12 * gib)},
			},
		},
	}
	return p
}

func scene() *snapshot.Snapshot {
	late := tracedProcess(2, 9120, "bo", "cuda", gpu0, usage(gib, gib, 4, 0), "ollama", "runner")
	late.Certainty, late.Gaps = snapshot.LowerBound, []events.Gap{{Kind: events.GapLateAttach, Count: 1}}
	withDriver(&late, gpu0, 12*gib)
	late.Job, late.Utilisation, late.IdleFor = "ollama.service", new(uint8(0)), new(11*time.Minute)

	ended := tracedProcess(3, 7001, "ana", "opencl", gpu1, usage(3*gib, 4*gib, 20, 4), "./sim", "-n", "3")
	ended.Exited, ended.ExitedAt, ended.Timeline = true, 5*time.Minute, curve(0, 5*time.Minute, func(uint64) uint64 { return 3 * gib })

	worker := tracedProcess(4, 8830, "ana", "cuda", gpu1, usage(512*mib, 768*mib, 16, 8), "python", "worker.py")
	worker.PPID = 8812
	withDriver(&worker, gpu1, 500*mib)

	desktop := snapshot.Process{ID: 5, Process: events.Process{PID: 1403, PPID: 1, User: "root", Name: "Xorg"}}
	withDriver(&desktop, gpu1, 2*gib)
	linked := snapshot.Process{
		ID:        6,
		Process:   events.Process{PID: 2210, User: "bo", Name: "ffmpeg"},
		Gaps:      late.Gaps,
		Certainty: snapshot.LowerBound,
	}

	total := func(second uint64) uint64 { return trainingLevel(second) + 1536*mib + 3*gib*(1-min(second/301, 1)) }
	return &snapshot.Snapshot{
		Start: events.Start{
			Time:   sceneStart,
			Host:   "node7",
			Stacks: true,
		},
		Now:       sceneNow,
		Calls:     250_000,
		Libraries: []string{"/usr/lib/libcuda.so.1"},
		Memory:    usage(total(724), total(500), 1240, 300),
		Timeline:  curve(0, sceneNow, total),
		Certainty: snapshot.LowerBound,
		Devices: []snapshot.Device{
			{
				Device: events.Device{
					Key:        gpu0,
					Name:       "NVIDIA H100",
					TotalBytes: 80 * gib,
				},
				Memory:        usage(trainingLevel(724)+gib, 59*gib, 1204, 288),
				DriverBytes:   new(60 * gib),
				FullIn:        new(85 * time.Minute),
				Timeline:      curve(0, sceneNow, trainingLevel),
				LiveCertainty: snapshot.LowerBound,
				Utilisation:   new(uint8(93)),
				Celsius:       new(int32(61)),
				Milliwatts:    new(uint32(350_000)),
			},
			{
				Device: events.Device{Key: gpu1, Name: "NVIDIA H100", TotalBytes: 80 * gib}, Memory: usage(512*mib, 4*gib, 36, 12),
				DriverBytes: new(5620 * mib), Unowned: new(3 * gib),
				Utilisation: new(uint8(0)), Celsius: new(int32(33)), Milliwatts: new(uint32(71_000)),
			},
		},
		Processes: []snapshot.Process{training(), late, ended, worker, desktop, linked},
	}
}

// fakeSource answers as the ledger does, from a snapshot that a test may replace.
type fakeSource struct {
	state   *snapshot.Snapshot
	objects []snapshot.Object
	site    snapshot.Site // of all objects
}

func newFakeSource() *fakeSource {
	f := &fakeSource{state: scene()}
	f.site = f.state.Processes[0].Sites[2]
	for i := range uint64(1000) {
		f.objects = append(f.objects, snapshot.Object{
			ID: snapshot.ObjectID(i + 1), Site: 3, Type: "CUdeviceptr", Handle: 0x7f2a00000000 + i<<28, Kind: events.KindDevice,
			Size: (i*37%1000 + 1) * mib, Created: time.Duration(i) * 700 * time.Millisecond, References: uint32(1 + i%2), Children: 1,
		})
	}
	return f
}

func (f *fakeSource) answer(request Request) Data {
	view := *f.state
	view.Processes = slices.Clone(view.Processes)
	for i := range view.Processes {
		p := &view.Processes[i]
		if request.Query.Since > 0 && len(p.Sites) > 0 {
			p.Sites, p.SinceBytes, p.SinceObjects = p.Sites[2:3], p.Sites[2].Usage.Outstanding, p.Sites[2].Live
		}
		if !request.Frozen && p.ID != request.Query.SitesOf {
			p.Sites, p.Findings = nil, nil
		}
		if !request.Frozen && !slices.Contains(request.Query.TimelinesOf, p.ID) {
			p.Timeline, p.DriverTimeline = nil, nil
		}
	}
	data := Data{Request: request, Snapshot: &view, Objects: f.page(request.Objects)}
	data.Playback = Playback{Position: view.Now, End: 20 * time.Minute, Speed: 1}
	if index := slices.IndexFunc(f.objects, func(o snapshot.Object) bool { return o.ID == request.History }); index >= 0 {
		object, site := f.objects[index], f.site
		data.History = &snapshot.History{Object: object, Steps: []snapshot.Step{
			{Time: object.Created, Op: events.OpCreate, Call: "cuMemCreate", References: 1, Stack: site.Stack, Origin: site.Origin},
			{
				Time:       object.Created + time.Millisecond,
				Op:         events.OpRetain,
				Call:       "cuMemRetainAllocationHandle",
				References: 2,
				Stack:      site.Stack,
				Origin:     site.Origin,
			},
			{Time: object.Created + time.Second, Op: events.OpRelease, Call: "cuMemRelease", References: 1},
			{Time: object.Created + time.Second, Op: events.OpUndoRelease, Call: "cuMemRelease", References: 2},
		}}
	}
	return data
}

func (f *fakeSource) page(query snapshot.ObjectQuery) snapshot.ObjectPage {
	if query.Limit == 0 {
		return snapshot.ObjectPage{}
	}
	objects := slices.SortedStableFunc(slices.Values(f.objects), func(a, b snapshot.Object) int {
		return [...]int{
			snapshot.LargestFirst: cmp.Compare(b.Size, a.Size), snapshot.OldestFirst: cmp.Compare(a.Created, b.Created),
			snapshot.MostReferencedFirst: cmp.Compare(b.References, a.References),
		}[query.Order]
	})
	if query.Reverse {
		slices.Reverse(objects)
	}
	return snapshot.ObjectPage{
		Total:   len(objects),
		Objects: objects[min(query.Offset, len(objects)):min(query.Offset+query.Limit, len(objects))],
	}
}
