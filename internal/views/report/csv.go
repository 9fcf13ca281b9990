package report

import (
	"cmp"
	"encoding/csv"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gpumemtop/gpumemtop/internal/cli/safetext"
)

// csvRow has a cell for each column that is known; the others stay empty.
type csvRow map[string]string

// New columns go last.
var csvColumns = []string{
	"scope", "process", "pid", "name", "user", "container", "exited", "device", "api", "kind", "type", "call", "origin",
	"outstanding_bytes", "peak_bytes", "peak_at", "allocated_bytes", "freed_bytes", "allocations", "frees",
	"live", "created", "driver_bytes", "complete", "certainty", "gaps", "cut_short", "layered", "stack",
}

// WriteCSV writes a row for each process, then for each of their sites, each device
// and the total. The column "scope" says which a row is.
func (d *Document) WriteCSV(w io.Writer) error {
	var rows, sites []csvRow
	for i := range d.Processes {
		p := &d.Processes[i]
		row := processRow("process", p).withUsage(p.Memory)
		row["driver_bytes"] = optionalNumber(p.DriverBytes)
		rows = append(rows, row)
		if p.Heap != nil {
			rows = append(rows, processRow("heap", p).withUsage(p.Heap))
		}
		for j := range p.Sites {
			sites = append(sites, siteRow(p, &p.Sites[j]))
		}
	}
	rows = append(rows, sites...)
	for i := range d.Devices {
		device := &d.Devices[i]
		row := csvRow{"scope": "device", "device": device.ID, "name": orZero(device.Name), "driver_bytes": optionalNumber(device.DriverBytes)}
		rows = append(rows, row.withUsage(&device.Memory).withCertainty(d.deviceCertainty(device)))
	}
	rows = append(rows, csvRow{"scope": "total"}.withUsage(&d.Memory).withCertainty(d.Certainty))

	records := [][]string{csvColumns}
	for _, row := range rows {
		row["cut_short"] = strconv.FormatBool(d.CutShort)
		records = append(records, convert(csvColumns, func(column string) string { return inert(row[column]) }))
	}
	return csv.NewWriter(w).WriteAll(records)
}

func processRow(scope string, p *Process) csvRow {
	container := orZero(p.Container)
	return csvRow{
		"scope":     scope,
		"process":   p.ID,
		"pid":       strconv.Itoa(p.PID),
		"name":      p.Name,
		"user":      orZero(p.User),
		"container": cmp.Or(orZero(container.Name), orZero(container.ID)),
		"exited":    strconv.FormatBool(p.Exited),
		"gaps":      strings.Join(convert(p.Gaps, func(g Gap) string { return g.Kind }), " "),
	}.withCertainty(p.Certainty)
}

func siteRow(p *Process, s *Site) csvRow {
	row := processRow("site", p).withUsage(&s.Usage)
	maps.Copy(row, csvRow{
		"device": orZero(s.Device), "api": s.API, "kind": s.Kind, "type": s.Type, "call": s.Call,
		"live": number(s.Live), "created": number(s.Created), "layered": strconv.FormatBool(s.Layered),
	})
	if frame := caller(s.Origin, s.CallStack); frame != nil {
		row["origin"] = frame.label()
	}
	frames := convert(s.Stack, Frame.label)
	if s.Truncated {
		frames = append(frames, truncatedFrame)
	}
	row["stack"] = strings.Join(frames, " < ")
	return row
}

func (row csvRow) withCertainty(c Certainty) csvRow {
	row["complete"], row["certainty"] = strconv.FormatBool(c == Exact), string(c)
	return row
}

func (row csvRow) withUsage(u *Usage) csvRow {
	if u == nil {
		return row
	}
	maps.Copy(row, csvRow{
		"outstanding_bytes": number(u.OutstandingBytes), "peak_bytes": number(u.PeakBytes),
		"allocated_bytes": number(u.AllocatedBytes), "freed_bytes": number(u.FreedBytes),
		"allocations": number(u.Allocations), "frees": number(u.Frees),
	})
	if u.PeakAt != nil {
		row["peak_at"] = u.PeakAt.Format(time.RFC3339Nano)
	}
	return row
}

func number(n uint64) string { return strconv.FormatUint(n, 10) }

func optionalNumber(n *uint64) string {
	if n == nil {
		return ""
	}
	return number(*n)
}

// inert keeps a spreadsheet from taking a cell for a formula. Where a semicolon is
// the separator, what follows one starts a cell too.
func inert(cell string) string {
	parts := strings.Split(safetext.Line(cell), ";")
	for i, part := range parts {
		if text := strings.TrimLeft(part, ` "`); text != "" && slices.Contains([]rune("=+-@＝＋－＠"), []rune(text)[0]) {
			parts[i] = "'" + part
		}
	}
	return strings.Join(parts, ";")
}
