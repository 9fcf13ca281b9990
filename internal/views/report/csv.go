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

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/cli/safetext"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

// csvRow has a cell for each column that is known; the others stay empty.
type csvRow map[string]string

// New columns go last.
var csvColumns = []string{
	"scope", "process", "pid", "name", "user", "container", "exited", "device", "api", "kind", "type", "call", "origin",
	"outstanding_bytes", "peak_bytes", "peak_at", "allocated_bytes", "freed_bytes", "allocations", "frees",
	"live", "created", "driver_bytes", "complete", "certainty", "gaps", "cut_short", "layered", "stack",
	"tier", "pool", "reserved_bytes", "at_peak_bytes", "purpose", "job", "last_active_at",
}

// writeCSV writes a row for each process and pool, then for each of their sites, each
// device and the total. The column "scope" says which a row is.
func writeCSV(w io.Writer, in Input) error {
	s, out := in.Snapshot, csv.NewWriter(w)
	b := newBuilder(s, in.Scope)
	_ = out.Write(csvColumns) // Error repeats any error
	write := func(row csvRow) {
		row["cut_short"] = strconv.FormatBool(in.Scope.CutShort)
		_ = out.Write(convert(csvColumns, func(column string) string { return inert(row[column]) }))
	}
	for p := range listed(s) {
		process := b.process(p)
		row := processRow("process", p).withUsage(process.Memory)
		row["driver_bytes"], row["last_active_at"] = optionalNumber(p.DriverBytes), optionalTime(process.LastActiveAt)
		write(row)
		if process.Heap != nil {
			write(processRow("heap", p).withUsage(process.Heap))
		}
		for _, pool := range process.Pools {
			row := processRow("pool", p).withUsage(pool.InUse)
			row["pool"], row["device"], row["reserved_bytes"] = pool.Name, orZero(pool.Device), number(pool.ReservedBytes)
			write(row)
		}
	}
	for p := range listed(s) {
		for i := range p.Sites {
			write(siteRow(p, &p.Sites[i]).withUsage(new(b.usage(p.Sites[i].Usage))))
		}
	}
	for _, d := range s.Devices {
		row := csvRow{"scope": "device", "device": d.Key, "name": d.Name, "driver_bytes": optionalNumber(d.DriverBytes)}
		write(row.withUsage(new(b.usage(d.Memory))).withCertainty(d.Certainty))
	}
	write(csvRow{"scope": "total"}.withUsage(new(b.usage(s.Memory))).withCertainty(s.Certainty))
	out.Flush()
	return out.Error()
}

func processRow(scope string, p *snapshot.Process) csvRow {
	container := orZero(p.Container)
	return csvRow{
		"scope":     scope,
		"process":   processID(p.ID),
		"pid":       strconv.Itoa(p.PID),
		"name":      p.Name,
		"user":      p.User,
		"job":       p.Job,
		"container": cmp.Or(container.Name, container.ID),
		"exited":    strconv.FormatBool(p.Exited),
		"gaps":      strings.Join(convert(p.Gaps, func(g events.Gap) string { return string(g.Kind) }), " "),
	}.withCertainty(p.Certainty)
}

// siteRow gives what lies inside a pool a scope of its own, so that the rows of a scope still add up.
func siteRow(p *snapshot.Process, s *snapshot.Site) csvRow {
	row := processRow("site", p)
	if s.Tier == snapshot.TierInside {
		row["scope"] = "pool_site"
	}
	maps.Copy(row, csvRow{
		"device": s.Device, "api": s.API, "kind": s.Kind.String(), "type": s.Type, "call": s.Call,
		"live": number(s.Live), "created": number(s.Created), "layered": strconv.FormatBool(s.Tier == snapshot.TierBreakdown),
		"tier": s.Tier.String(), "pool": s.Pool, "at_peak_bytes": number(s.AtPeak.Bytes), "purpose": s.Stack.Purpose,
	})
	if frame, found := callerOf(s.Origin, s.Stack); found {
		row["origin"] = frameLabel(frame)
	}
	frames := convert(s.Stack.Frames, frameLabel)
	if s.Stack.Truncated {
		frames = append(frames, truncatedFrame)
	}
	row["stack"] = strings.Join(frames, " < ")
	return row
}

func (row csvRow) withCertainty(c snapshot.Certainty) csvRow {
	row["complete"], row["certainty"] = strconv.FormatBool(c == snapshot.Exact), string(certainties[c])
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
	row["peak_at"] = optionalTime(u.PeakAt)
	return row
}

func number(n uint64) string { return strconv.FormatUint(n, 10) }

func optionalNumber(n *uint64) string {
	if n == nil {
		return ""
	}
	return number(*n)
}

func optionalTime(t *time.Time) string {
	if t == nil {
		return ""
	}
	return t.Format(time.RFC3339Nano)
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
