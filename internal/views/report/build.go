package report

import (
	"maps"
	"math"
	"strconv"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

// Scope is snapshot.Scope.
type Scope = snapshot.Scope

// builder turns the ledger's times, which count from the start, into dates.
type builder struct {
	start time.Time
	scope Scope
}

// Build makes the document of a snapshot.
func Build(s *snapshot.Snapshot, scope Scope) *Document {
	b := builder{start: s.Start.Time.UTC(), scope: scope}
	doc := &Document{
		Schema:             Schema,
		Started:            b.start,
		DurationSeconds:    s.Now.Seconds(),
		Host:               known(s.Start.Host),
		TracerVersion:      s.Start.Version,
		CutShort:           scope.CutShort,
		AtPeak:             scope.AtPeak,
		Calls:              s.Calls,
		LostEvents:         s.LostEvents,
		Stacks:             s.Start.Stacks,
		Libraries:          append([]string{}, s.Libraries...),
		Memory:             b.usage(s.Memory),
		Devices:            convert(s.Devices, b.device),
		Processes:          []Process{},
		ForgottenProcesses: s.Forgotten,
		begin:              scope.Begin,
	}
	if scope.Partial {
		doc.Span = &Span{FromSeconds: scope.From.Seconds(), ToSeconds: (s.Now - scope.Begin).Seconds()}
	}
	for i := range s.Processes {
		if Listed(&s.Processes[i]) {
			doc.Processes = append(doc.Processes, b.process(&s.Processes[i]))
		}
	}
	doc.Certainty = doc.certaintyOf(func(*Process) bool { return true })
	doc.Complete = doc.Certainty == Exact
	return doc
}

// Listed reports whether there is any sign that a process uses a GPU, or may have
// done so unseen, or that its heap was asked for.
func Listed(p *snapshot.Process) bool {
	return p.Traced || p.Heap != nil || p.DriverBytes != nil || p.DriverByDevice != nil || len(p.Gaps) > 0
}

// certaintyOf is that of a sum over some of the processes.
func (d *Document) certaintyOf(counts func(*Process) bool) Certainty {
	if d.LostEvents > 0 {
		return Approximate
	}
	certainty := Exact
	for i := range d.Processes {
		if p := &d.Processes[i]; counts(p) && certainty != Approximate && p.Certainty != Exact {
			certainty = p.Certainty
		}
	}
	return certainty
}

func (b builder) usage(u snapshot.Usage) Usage {
	usage := Usage{
		OutstandingBytes: u.Outstanding,
		PeakBytes:        u.Peak,
		AllocatedBytes:   u.Allocated,
		FreedBytes:       u.Freed,
		Allocations:      u.Allocations,
		Frees:            u.Frees,
	}
	if u.Peak > 0 {
		usage.PeakAt = new(b.start.Add(u.PeakAt))
	}
	return usage
}

func (b builder) usages(by map[string]snapshot.Usage) map[string]Usage {
	usages := make(map[string]Usage, len(by))
	for key, usage := range by {
		usages[key] = b.usage(usage)
	}
	return usages
}

func (b builder) device(d snapshot.Device) Device {
	device := Device{
		ID:                   d.Key,
		Name:                 known(d.Name),
		TotalBytes:           known(d.TotalBytes),
		DriverBytes:          d.DriverBytes,
		UnownedBytes:         d.Unowned,
		Memory:               b.usage(d.Memory),
		GrowthBytesPerMinute: rate(d.Growth),
	}
	if d.FullIn != nil {
		device.FullInSeconds = new(d.FullIn.Round(time.Second).Seconds())
	}
	return device
}

func (b builder) process(p *snapshot.Process) Process {
	process := b.identity(p)
	process.Gaps = convert(p.Gaps, func(g events.Gap) Gap { return Gap{string(g.Kind), g.Count, g.Detail} })
	process.Certainty = certaintyOf(p)
	if len(process.Gaps) == 0 && process.Certainty != Exact {
		process.Gaps = []Gap{{Kind: gapUntraced, Count: 1, Detail: "only the driver knows of it"}}
	}
	process.Complete = process.Certainty == Exact
	process.Handles = make(map[string]HandleCount, len(p.Handles))
	for name, count := range p.Handles {
		process.Handles[name] = HandleCount(count)
	}
	process.Failures = convert(p.Failures, b.failure)
	process.Survivors = convert(p.Survivors, func(s events.Survivor) Survivor { return Survivor(s) })
	process.Sites = convert(p.Sites, b.site)
	process.Findings = convert(p.Findings, func(f snapshot.Finding) Finding {
		return Finding{f.Kind, f.Summary, known(uint32(f.Site))}
	})
	b.addMemory(&process, p)
	b.addDriver(&process, p)
	return process
}

// gapUntraced is the reason that no event gives: a driver names a process, and no call of it was seen.
const gapUntraced = "untraced"

func certaintyOf(p *snapshot.Process) Certainty {
	switch {
	case p.Certainty == snapshot.LowerBound:
		return LowerBound
	case p.Certainty != snapshot.Exact || len(p.Gaps) > 0:
		return Approximate
	case !p.Traced && (p.DriverBytes != nil || p.DriverByDevice != nil):
		return LowerBound // it holds memory, and no call told of it
	}
	return Exact
}

func (b builder) identity(p *snapshot.Process) Process {
	process := Process{
		ID:       processID(p.ID),
		PID:      p.PID,
		NSPID:    known(p.NSPID),
		PPID:     known(p.PPID),
		Name:     p.Name,
		Command:  append([]string{}, p.Command...),
		User:     known(p.User),
		Launched: p.Launched,
		Calls:    p.Calls,
		Exited:   p.Exited,
	}
	if !p.Started.IsZero() {
		process.Started = new(p.Started.UTC())
	}
	if p.Exited {
		process.ExitedAt = new(b.start.Add(p.ExitedAt))
	}
	if c := p.Container; c != nil {
		process.Container = &Container{known(c.ID), known(c.Name), known(c.Pod), known(c.Namespace)}
	}
	return process
}

func processID(id events.ProcessID) string { return "p" + strconv.FormatUint(uint64(id), 10) }

func (b builder) addMemory(process *Process, p *snapshot.Process) {
	process.ByAPI, process.ByDevice = b.usages(p.ByAPI), b.usages(p.ByDevice)
	process.ByKind = make(map[string]Usage, len(p.ByKind))
	for kind, usage := range p.ByKind {
		process.ByKind[kind.String()] = b.usage(usage)
	}
	if p.Heap != nil {
		process.Heap = new(b.usage(*p.Heap))
	}
	// With its heap traced, a process was watched from its start.
	if p.Traced || (p.Heap != nil && process.Complete) {
		process.Memory = new(b.usage(p.Memory))
		process.GrowthBytesPerMinute = new(rate(p.Growth))
		process.WithoutStack = &WithoutStack{p.Stackless, p.StacklessBytes}
	}
}

func (b builder) addDriver(process *Process, p *snapshot.Process) {
	process.DriverBytes = p.DriverBytes
	process.DriverByDevice = map[string]uint64{}
	maps.Copy(process.DriverByDevice, p.DriverByDevice)
	// The driver's figure covers older objects too, and is stale after an exit.
	if p.DriverBytes != nil && p.Traced && !p.Exited && b.scope.From == 0 {
		process.UntracedBytes = new(int64(*p.DriverBytes - p.Memory.Outstanding))
		process.UntracedGrowthBytesPerMinute = new(rate(p.UntracedGrowth))
	}
}

func (b builder) failure(f snapshot.Failure) Failure {
	return Failure{
		Call:        f.Call,
		Error:       known(f.Error),
		SizeBytes:   f.Size,
		Count:       f.Count,
		OutOfMemory: f.OutOfMemory,
		Recovered:   f.Recovered,
		Origin:      origin(f.Origin),
		FirstAt:     b.start.Add(f.First),
		LastAt:      b.start.Add(f.Last),
		Device:      known(f.Device),
		Holders: convert(f.Holders, func(h snapshot.Holder) Holder {
			return Holder{processID(h.Process), h.PID, h.Name, h.Traced, h.DriverBytes}
		}),
		CallStack: callStack(f.Stack),
	}
}

func (b builder) site(s snapshot.Site) Site {
	return Site{
		ID:       uint32(s.ID),
		Type:     s.Type,
		Call:     s.Call,
		API:      s.API,
		Kind:     s.Kind.String(),
		Usage:    b.usage(s.Usage),
		Created:  s.Created,
		Live:     s.Live,
		Released: s.Released,
		Layered:  s.Layered,
		Device:   known(s.Device),
		Origin:   origin(s.Origin),
		Library:  known(s.Library),
		HeldBy: convert(s.HeldBy, func(h snapshot.HeldBy) HeldBy {
			return HeldBy{h.Call, h.Count, known(h.Child), origin(h.Origin), callStack(h.Stack)}
		}),
		CallStack: callStack(s.Stack),
	}
}

func callStack(s events.Stack) CallStack {
	return CallStack{Truncated: s.Truncated, StackNote: known(s.Note), Stack: convert(s.Frames, frame)}
}

func frame(f events.Frame) Frame {
	return Frame{known(f.Function), known(f.File), known(f.Line), known(f.Module), known(f.BuildID), known(f.Offset), f.Python}
}

func origin(f events.Frame) *Frame {
	if f == (events.Frame{}) {
		return nil
	}
	return new(frame(f))
}

// rate rounds a trend to whole bytes, within what an integer can hold.
func rate(bytesPerMinute float64) int64 {
	const limit = 1 << 62
	if math.IsNaN(bytesPerMinute) {
		return 0
	}
	return int64(math.Round(max(-limit, min(limit, bytesPerMinute))))
}

// known returns nil for the zero value, by which the ledger means "not known".
func known[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

// orZero undoes known.
func orZero[T any](pointer *T) (value T) {
	if pointer != nil {
		value = *pointer
	}
	return value
}

// convert maps a list, and never returns nil.
func convert[From, To any](list []From, one func(From) To) []To {
	converted := make([]To, len(list))
	for i, item := range list {
		converted[i] = one(item)
	}
	return converted
}
