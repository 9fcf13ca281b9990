package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/gpumemtop/gpumemtop/internal/cli/units"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

// Text writes the report of a whole trace for people.
func Text(w io.Writer, s *snapshot.Snapshot) error { return Build(s, Scope{}).WriteText(w) }

// textReport is a document on its way to a page.
type textReport struct {
	*Document
	page
}

// WriteText writes the findings, then the figures, then each process's evidence.
func (d *Document) WriteText(w io.Writer) error {
	t := &textReport{Document: d}
	t.line(0, "gpumemtop: "+d.headline())
	for _, notice := range d.notices() {
		t.paragraph(0, "", notice)
	}
	if silence := d.silence(); silence != "" {
		t.WriteByte('\n')
		t.paragraph(0, "", silence)
	}
	processes := d.ranked()
	t.findings(processes)
	if len(processes) > 1 {
		t.overview(processes)
	}
	for _, p := range first(processes, shownProcesses) {
		t.process(p)
	}
	if len(processes) > shownProcesses {
		t.WriteByte('\n')
		t.rest(0, len(processes), shownProcesses, "process")
	}
	t.devices()
	t.legend()
	_, err := t.WriteTo(w)
	return err
}

func (d *Document) headline() string {
	var skipped time.Duration
	if from := orZero(d.Span).FromSeconds; from > 0 {
		skipped = d.begin + seconds(from)
	}
	text := fmt.Sprintf("%s in %s, from %s", counted(d.Calls, "call"), lasting(seconds(d.DurationSeconds)-skipped), d.Started.Add(skipped).Format(time.RFC3339))
	if d.Host != nil {
		text += " on " + clipped(*d.Host, 64)
	}
	return text
}

// ranked puts the processes with most memory first.
func (d *Document) ranked() []*Process {
	ranked := make([]*Process, len(d.Processes))
	for i := range d.Processes {
		ranked[i] = &d.Processes[i]
	}
	held := func(p *Process) uint64 { return max(orZero(p.Memory).OutstandingBytes, orZero(p.DriverBytes)) }
	slices.SortStableFunc(ranked, func(a, b *Process) int {
		return cmp.Or(cmp.Compare(held(b), held(a)), cmp.Compare(orZero(b.Memory).PeakBytes, orZero(a.Memory).PeakBytes))
	})
	return ranked
}

func (d *Document) hasFindings() bool {
	return slices.ContainsFunc(d.Processes, func(p Process) bool { return len(p.Findings) > 0 })
}

func (d *Document) noFindings() string {
	if !d.Complete {
		return "None, but not all was seen: the gaps are listed below."
	}
	return "None. No steady growth, nothing held at an exit and no lack of memory was seen."
}

func (t *textReport) findings(processes []*Process) {
	if !t.hasFindings() {
		if t.silence() == "" {
			t.heading(0, "FINDINGS")
			t.paragraph(2, "", t.noFindings())
		}
		return
	}
	t.heading(0, "FINDINGS")
	for _, p := range processes {
		if len(p.Findings) > 0 && len(processes) > 1 {
			t.line(2, p.title())
		}
		for _, finding := range p.Findings {
			t.paragraph(2, "* ", finding.Summary)
		}
	}
}

func (t *textReport) overview(processes []*Process) {
	rows := [][]string{{"PID", "HELD", "PEAK", "DRIVER", "USER", "NAME"}}
	for _, p := range processes {
		held, peak, name := unknown, unknown, p.fullName()
		if p.Memory != nil {
			held, peak = p.Certainty.bytes(p.Memory.OutstandingBytes), p.Certainty.bytes(p.Memory.PeakBytes)
		}
		if p.Exited && orZero(p.Memory).OutstandingBytes > 0 {
			name += " (exited while holding this)"
		} else if p.Exited {
			name += " (exited)"
		}
		rows = append(rows, []string{strconv.Itoa(p.PID), held, peak, optionalBytes(p.DriverBytes), clipped(cmp.Or(orZero(p.User), unknown), 16), name})
	}
	together := "together now"
	if t.Memory.PeakAt != nil {
		together += ", and at their joint peak (" + t.moment(*t.Memory.PeakAt) + ")"
	}
	rows = append(rows, []string{"", t.Certainty.bytes(t.Memory.OutstandingBytes), t.Certainty.bytes(t.Memory.PeakBytes), "", "", together})
	t.heading(0, "PROCESSES")
	t.table(2, "rrrrll", rows)
}

func (t *textReport) devices() {
	if len(t.Devices) == 0 {
		return
	}
	rows := [][]string{{"", "HELD", "PEAK", "DRIVER", "CAPACITY"}}
	for i := range t.Devices {
		rows = append(rows, t.deviceCells(&t.Devices[i]))
	}
	t.heading(0, "DEVICES")
	t.table(2, "lrrrr", rows)
	for i := range t.Devices {
		for _, remark := range t.Devices[i].remarks() {
			t.paragraph(2, "", remark)
		}
	}
}

func (d *Document) deviceCells(device *Device) []string {
	size, memory := d.deviceCertainty(device).bytes, device.Memory
	return []string{clipped(device.title(), 60), size(memory.OutstandingBytes), size(memory.PeakBytes), optionalBytes(device.DriverBytes), optionalBytes(device.TotalBytes)}
}

func (d *Device) remarks() []string {
	var remarks []string
	if d.FullInSeconds != nil {
		remarks = append(remarks, fmt.Sprintf("at %s/min it is full in ~%s.", signed(d.GrowthBytesPerMinute, units.Bytes), lasting(seconds(*d.FullInSeconds))))
	}
	if unowned := orZero(d.UnownedBytes); unowned > 0 {
		remarks = append(remarks, "the driver counts "+units.Bytes(unowned)+" that belongs to no living process it names (its own reserve, or what a dead process left).")
	}
	return convert(remarks, func(remark string) string { return d.title() + ": " + remark })
}

const legend = "≥ at least this much   ~ not exact   ? not known"

func (t *textReport) legend() {
	if !t.Complete {
		t.heading(0, legend)
	}
}
