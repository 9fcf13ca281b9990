package report

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/cli/safetext"
	"github.com/gpumemtop/gpumemtop/internal/cli/units"
	"github.com/gpumemtop/gpumemtop/internal/views/words"
)

const unknown = "?"

// mark goes before each figure.
func (c Certainty) mark() string {
	switch c {
	case LowerBound:
		return "≥"
	case Approximate:
		return "~"
	}
	return ""
}

func (c Certainty) bytes(n uint64) string { return c.mark() + units.Bytes(n) }

// grouped writes 1234567 as 1,234,567.
func grouped(n uint64) string {
	digits := strconv.FormatUint(n, 10)
	for at := len(digits) - 3; at > 0; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits
}

func counted(n uint64, noun string) string {
	switch {
	case n == 1:
		return "1 " + noun
	case strings.HasSuffix(noun, "s"):
		return grouped(n) + " " + noun + "es"
	}
	return grouped(n) + " " + noun + "s"
}

func optionalBytes(n *uint64) string {
	if n == nil {
		return unknown
	}
	return units.Bytes(*n)
}

func signed(n int64, write func(uint64) string) string {
	switch {
	case n < 0:
		return "-" + write(uint64(-n))
	case n > 0:
		return "+" + write(uint64(n))
	}
	return write(0)
}

// percent never rounds a part down to none or up to all.
func percent(part, whole uint64) string {
	share := 100 * float64(part) / float64(max(whole, 1))
	switch {
	case part > 0 && share < 1:
		return "<1%"
	case part < whole && share > 99:
		return ">99%"
	}
	return fmt.Sprintf("%.0f%%", share)
}

func lasting(d time.Duration) string {
	switch {
	case d >= time.Minute:
		return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.Round(time.Second).String())
	case d >= time.Second:
		return d.Round(10 * time.Millisecond).String()
	}
	return d.Round(100 * time.Microsecond).String()
}

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }

// moment writes a time as --from and --to take it.
func (d *Document) moment(at time.Time) string {
	since := at.Sub(d.Started) - d.begin
	if since < 0 {
		return "-" + lasting(-since)
	}
	return lasting(since)
}

// clipped makes untrusted text safe, and no longer than limit.
func clipped(text string, limit int) string {
	runes := []rune(safetext.Line(text))
	if len(runes) <= limit {
		return string(runes)
	}
	return string(runes[:limit-1]) + "…"
}

// fullName undoes the kernel's cut to 15 bytes, where the command shows how.
func (p *Process) fullName() string {
	if len(p.Command) > 0 && len(p.Name) == 15 && strings.HasPrefix(path.Base(p.Command[0]), p.Name) {
		return clipped(path.Base(p.Command[0]), 40)
	}
	return clipped(p.Name, 40)
}

func (p *Process) title() string { return fmt.Sprintf("%s (PID %d)", p.fullName(), p.PID) }

// facts says whose a process is, and where it runs.
func (d *Document) facts(p *Process) []string {
	var facts []string
	if p.User != nil {
		facts = append(facts, "user "+*p.User)
	}
	if c := p.Container; c != nil {
		if c.Pod != nil {
			facts = append(facts, "pod "+strings.TrimPrefix(orZero(c.Namespace)+"/"+*c.Pod, "/"))
		}
		facts = append(facts, "container "+cmp.Or(orZero(c.Name), fmt.Sprintf("%.12s", orZero(c.ID))))
	}
	if p.NSPID != nil && *p.NSPID != p.PID {
		facts = append(facts, fmt.Sprintf("PID %d inside", *p.NSPID))
	}
	if p.ExitedAt != nil {
		facts = append(facts, "exited at "+d.moment(*p.ExitedAt))
	}
	return facts
}

func (p *Process) commandLine() string {
	return strings.Join(convert(p.Command, func(argument string) string {
		if argument == "" || strings.ContainsAny(argument, " \t\n\"'") {
			return strconv.Quote(argument)
		}
		return argument
	}), " ")
}

func (d *Device) title() string {
	switch {
	case d.Name == nil && d.ID == "unknown":
		return "unknown device"
	case d.Name == nil:
		return d.ID
	case strings.HasPrefix(d.ID, "name:"):
		return *d.Name
	}
	return *d.Name + " (" + d.ID + ")"
}

func (d *Document) deviceTitle(id string) string {
	for i := range d.Devices {
		if d.Devices[i].ID == id {
			return d.Devices[i].title()
		}
	}
	return id
}

func (d *Document) deviceCertainty(device *Device) Certainty { return device.Certainty }

// isCounted reports whether a kind of storage is part of a process's memory.
func isCounted(kind string) bool {
	return kind == events.KindDevice.String() || kind == events.KindManaged.String() || kind == events.KindUnknown.String()
}

func (s *Site) onHeap() bool { return s.Kind == events.KindHeap.String() }

func (h HeldBy) reason() string {
	if h.Child != nil {
		return fmt.Sprintf("held by %s live %s made by %s%s", grouped(h.Count), *h.Child, h.Call, from(h.Origin, h.CallStack))
	}
	return fmt.Sprintf("%s never released: %s%s", counted(h.Count, "reference"), h.Call, from(h.Origin, h.CallStack))
}

func (d *Document) failureTitle(f *Failure) string {
	text := f.Call
	if f.SizeBytes > 0 {
		text += " of " + units.Bytes(f.SizeBytes)
	}
	text += " failed"
	if f.Error != nil {
		text += " with " + *f.Error
	}
	if f.Count == 1 {
		text += " at " + d.moment(f.FirstAt)
	} else {
		text += fmt.Sprintf(" %s, from %s to %s", counted(f.Count, "time"), d.moment(f.FirstAt), d.moment(f.LastAt))
	}
	if f.Recovered && f.OutOfMemory {
		text += "; one as large succeeded later"
	}
	return text
}

func (g Gap) explanation() string {
	return words.Gap(events.Gap{Kind: events.GapKind(g.Kind), Count: g.Count, Detail: g.Detail, Remedy: orZero(g.Remedy)})
}

// certaintyOf is that of a sum over some of the processes.
func (d *Document) certaintyOf(counts func(*Process) bool) Certainty {
	certainty := Exact
	for i := range d.Processes {
		if p := &d.Processes[i]; counts(p) && certainty != Approximate && p.Certainty != Exact {
			certainty = p.Certainty
		}
	}
	return certainty
}

// stacklessShare is empty where every allocation has a stack, or none was asked for.
func (d *Document) stacklessShare(p *Process) string {
	if !d.Stacks || p.WithoutStack == nil || p.WithoutStack.Allocations == 0 {
		return ""
	}
	var all Usage
	for _, usage := range p.ByKind {
		all.Allocations += usage.Allocations
		all.AllocatedBytes += usage.AllocatedBytes
	}
	without := p.WithoutStack
	return fmt.Sprintf("No stack was taken for %s of the allocations (%s of the bytes). They still count in every total.",
		percent(without.Allocations, max(all.Allocations, without.Allocations)), percent(without.Bytes, max(all.AllocatedBytes, without.Bytes)))
}

// driverSentence compares the driver's figure with ours; it is empty without one.
func (p *Process) driverSentence() string {
	if p.DriverBytes == nil {
		return ""
	}
	text := "The driver counts " + units.Bytes(*p.DriverBytes)
	if p.Exited {
		text = "The driver last counted " + units.Bytes(*p.DriverBytes)
	}
	switch difference := orZero(p.UntracedBytes); {
	case p.UntracedBytes == nil:
		return text + "."
	case difference > 0:
		text += ", " + units.Bytes(uint64(difference)) + " more than is traced (contexts, code, padding)"
	case difference < 0:
		text += ", " + units.Bytes(uint64(-difference)) + " less than is traced (buffers not used yet, or paged out)"
	default:
		text += ", the same as is traced"
	}
	if trend := orZero(p.UntracedGrowthBytesPerMinute); trend != 0 {
		return text + "; the difference moves by " + signed(trend, units.Bytes) + "/min."
	}
	return text + "."
}

// notices say how the report as a whole must be read.
func (d *Document) notices() []string {
	var notices []string
	if d.CutShort {
		notices = append(notices, CutShortNotice)
	}
	if d.begin > 0 {
		notices = append(notices, "The recording starts "+lasting(d.begin)+" into the trace, with the books as they stood. Times count from there.")
	}
	switch {
	case d.AtPeak:
		notices = append(notices, "This is who held what at the peak, "+lasting(seconds(orZero(d.Span).ToSeconds))+" into the recording.")
	case d.Span != nil && d.Span.FromSeconds == 0:
		notices = append(notices, "This is how things stood "+lasting(seconds(d.Span.ToSeconds))+" into the recording.")
	case d.Span != nil:
		notices = append(notices, fmt.Sprintf("This is what the span from %s to %s left behind. Older objects count in no traced figure.",
			lasting(seconds(d.Span.FromSeconds)), lasting(seconds(d.Span.ToSeconds))))
	}
	if d.LostEvents > 0 {
		notices = append(notices, fmt.Sprintf("Lost: %s, so figures marked ~ may be too high or too low.", counted(d.LostEvents, "event")))
	}
	if d.ForgottenProcesses > 0 {
		notices = append(notices, "Counted in the totals but no longer listed: "+counted(d.ForgottenProcesses, "exited process")+".")
	}
	return notices
}

// CutShortNotice marks every report of a recording that has no proper end.
const CutShortNotice = "The recording was cut short: what came after its last whole block is missing."

// silence explains a report that has no traced process; it is empty otherwise.
func (d *Document) silence() string {
	switch {
	case slices.ContainsFunc(d.Processes, func(p Process) bool { return len(p.ByAPI)+len(p.Failures) > 0 || p.madeHandles() }):
		return ""
	case len(d.Libraries) == 0:
		return "No GPU call was seen: nothing that was watched loaded an OpenCL, HSA or CUDA library. If that is wrong, ask `gpumemtop doctor PID`."
	}
	return "No GPU allocation was seen in " + strings.Join(convert(d.Libraries, path.Base), ", ") +
		". Memory taken before tracing began is not seen; under `gpumemtop run` there is none. If some is missing, ask `gpumemtop doctor PID`."
}

func (p *Process) madeHandles() bool {
	return slices.ContainsFunc(p.Sites, func(s Site) bool { return !s.onHeap() })
}
