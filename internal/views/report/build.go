package report

import (
	"iter"
	"maps"
	"math"
	"strconv"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/views/words"
)

// builder turns the ledger's times, which count from the start, into dates.
type builder struct {
	start time.Time
	scope snapshot.Scope
}

// Build makes the whole document of a snapshot at once, for a caller that reads it in memory.
func Build(s *snapshot.Snapshot, scope snapshot.Scope) *Document {
	b := newBuilder(s, scope)
	doc := b.outline(s)
	for p := range listed(s) {
		process := b.process(p)
		process.Sites = convert(p.Sites, b.site)
		doc.Processes = append(doc.Processes, process)
	}
	return doc
}

func newBuilder(s *snapshot.Snapshot, scope snapshot.Scope) builder {
	return builder{start: s.Start.Time.UTC(), scope: scope}
}

// outline is the document without its processes.
func (b builder) outline(s *snapshot.Snapshot) *Document {
	doc := &Document{
		Schema:             Schema,
		Started:            b.start,
		DurationSeconds:    s.Now.Seconds(),
		Host:               known(s.Start.Host),
		TracerVersion:      s.Start.Version,
		Source:             known(s.Start.Source),
		CutShort:           b.scope.CutShort,
		AtPeak:             b.scope.AtPeak,
		Complete:           s.Certainty == snapshot.Exact,
		Certainty:          certainties[s.Certainty],
		Gaps:               convert(s.Gaps, gap),
		Findings:           convert(s.Findings, finding),
		Calls:              s.Calls,
		LostEvents:         s.LostEvents,
		Stacks:             s.Start.Stacks,
		Libraries:          append([]string{}, s.Libraries...),
		Memory:             b.usage(s.Memory),
		Peak:               breakdown(s.Peak),
		Devices:            convert(s.Devices, b.device),
		Processes:          []Process{},
		ForgottenProcesses: s.Forgotten,
	}
	if b.scope.Partial {
		doc.Span = &Span{FromSeconds: b.scope.From.Seconds(), ToSeconds: (s.Now - b.scope.Begin).Seconds()}
	}
	return doc
}

var certainties = [...]Certainty{snapshot.Exact: Exact, snapshot.LowerBound: LowerBound, snapshot.Doubtful: Approximate}

// listed yields the processes that a report is about.
func listed(s *snapshot.Snapshot) iter.Seq[*snapshot.Process] {
	return func(yield func(*snapshot.Process) bool) {
		for i := range s.Processes {
			if p := &s.Processes[i]; p.Listed() && !yield(p) {
				return
			}
		}
	}
}

func gap(g events.Gap) Gap { return Gap{string(g.Kind), g.Count, g.Detail, known(words.GapRemedy(g))} }

func finding(f snapshot.Finding) Finding {
	finding := Finding{
		Kind: f.Kind, Summary: f.Summary, Site: known(uint32(f.Site)), Bytes: f.Bytes,
		Line: optionalFrame(f.Line), Advice: known(f.Advice), Held: breakdown(f.Held),
	}
	if f.Process != 0 {
		finding.Process = new(processID(f.Process))
	}
	return finding
}

func breakdown(held *snapshot.Breakdown) *Breakdown {
	if held == nil {
		return nil
	}
	return &Breakdown{held.Bytes, convert(held.Lines, func(l snapshot.Line) Line {
		return Line{l.Label, optionalFrame(l.Frame), l.Bytes, l.Objects, l.Processes, known(l.Purpose), known(l.Note), known(l.Test)}
	})}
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
		Complete:             d.Certainty == snapshot.Exact,
		Certainty:            certainties[d.Certainty],
		UtilisationPercent:   d.Utilisation,
		TemperatureCelsius:   d.Celsius,
	}
	if d.Milliwatts != nil {
		device.PowerWatts = new(float64(*d.Milliwatts) / 1000)
	}
	if d.FullIn != nil {
		device.FullInSeconds = new(d.FullIn.Round(time.Second).Seconds())
	}
	return device
}

// process leaves out the sites, which may be too many to hold at once.
func (b builder) process(p *snapshot.Process) Process {
	process := b.identity(p)
	process.Gaps, process.Certainty, process.Complete = convert(p.Gaps, gap), certainties[p.Certainty], p.Certainty == snapshot.Exact
	process.Handles = make(map[string]HandleCount, len(p.Handles))
	for name, count := range p.Handles {
		process.Handles[name] = HandleCount(count)
	}
	process.Failures = convert(p.Failures, b.failure)
	process.Survivors = convert(p.Survivors, func(s events.Survivor) Survivor { return Survivor(s) })
	process.Sites, process.Pools = []Site{}, convert(p.Pools, b.pool)
	process.Findings = convert(p.Findings, func(f snapshot.Finding) Finding {
		f.Process = p.ID
		return finding(f)
	})
	process.UtilisationPercent = p.Utilisation
	if p.LastActiveAt != nil {
		process.LastActiveAt = new(b.start.Add(*p.LastActiveAt))
	}
	if p.IdleFor != nil {
		process.IdleSeconds = new(p.IdleFor.Seconds())
	}
	b.addMemory(&process, p)
	b.addDriver(&process, p)
	return process
}

func (b builder) pool(p snapshot.Pool) Pool {
	pool := Pool{Name: p.Name, Device: known(p.Device), ReservedBytes: p.Reserved, ReservedComplete: p.ReservedKnown,
		UnseenBytes: p.Unseen}
	if p.InUse != nil {
		pool.InUse = new(b.usage(*p.InUse))
	}
	return pool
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
		UID:      p.UID,
		Job:      known(p.Job),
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
		process.Peak, process.PeakBoundBytes = breakdown(p.Peak), new(max(p.Backlog.PeakBound, p.Memory.Peak))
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
		Call:            f.Call,
		Error:           known(f.Error),
		SizeBytes:       f.Size,
		Count:           f.Count,
		OutOfMemory:     f.OutOfMemory,
		TooLarge:        f.TooLarge,
		OutOfHostMemory: f.Host,
		CauseUnknown:    f.Unsure,
		LimitBytes:      known(f.Limit),
		Pool:            known(f.Pool),
		Recovered:       f.Recovered,
		Origin:          optionalFrame(f.Origin),
		FirstAt:         b.start.Add(f.First),
		LastAt:          b.start.Add(f.Last),
		Device:          known(f.Device),
		Holders: convert(f.Holders, func(h snapshot.Holder) Holder {
			return Holder{processID(h.Process), h.PID, h.Name, h.Traced, h.DriverBytes}
		}),
		CallStack: callStack(f.Stack),
	}
}

func (b builder) site(s snapshot.Site) Site {
	return Site{
		ID:          uint32(s.ID),
		Type:        s.Type,
		Call:        s.Call,
		API:         s.API,
		Kind:        s.Kind.String(),
		Usage:       b.usage(s.Usage),
		Created:     s.Created,
		Live:        s.Live,
		Released:    s.Released,
		Layered:     s.Tier == snapshot.TierBreakdown,
		Tier:        s.Tier.String(),
		Pool:        known(s.Pool),
		Reserves:    known(s.Reserves),
		AtPeakBytes: s.AtPeak.Bytes,
		Purpose:     known(s.Stack.Purpose),
		Device:      known(s.Device),
		Origin:      optionalFrame(s.Origin),
		Line:        known(s.LineLabel),
		Suppressed:  s.Suppressed,
		Library:     known(s.Library),
		HeldBy:      convert(s.HeldBy, heldBy),
		CallStack:   callStack(s.Stack),
	}
}

func heldBy(h snapshot.HeldBy) HeldBy {
	return HeldBy{h.Call, h.Count, known(h.Child), optionalFrame(h.Origin), callStack(h.Stack)}
}

func callStack(s events.Stack) CallStack {
	return CallStack{Truncated: s.Truncated, StackNote: known(s.Note), Stack: convert(s.Frames, frame)}
}

func frame(f events.Frame) Frame {
	return Frame{known(f.Function), known(f.File), known(f.Line), known(f.Module), known(f.BuildID), known(f.Offset), f.Python,
		known(f.Text), f.User}
}

func optionalFrame(f events.Frame) *Frame {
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
