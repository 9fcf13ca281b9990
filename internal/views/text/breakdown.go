package text

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rivo/uniseg"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/stacks/origin"
	"github.com/gpumemtop/gpumemtop/internal/views/words"
)

// largest returns at most so many of a breakdown's lines. The last sums up the rest, and those
// that hold under a hundredth and have no pattern.
func largest(b *snapshot.Breakdown, most int) []snapshot.Line {
	bySize := slices.SortedStableFunc(slices.Values(b.Lines), func(a, b snapshot.Line) int { return cmp.Compare(b.Bytes, a.Bytes) })
	worthwhile := slices.DeleteFunc(bySize, func(line snapshot.Line) bool { return line.Bytes < b.Bytes/100 && line.Note == "" })
	if len(b.Lines) <= min(most, len(worthwhile)+1) {
		return b.Lines
	}
	worthwhile = worthwhile[:min(len(worthwhile), most-1)]
	rest := snapshot.Line{Label: words.Count(len(b.Lines)-len(worthwhile), "smaller part")}
	var shown []snapshot.Line
	for _, line := range b.Lines {
		if slices.ContainsFunc(worthwhile, func(kept snapshot.Line) bool { return kept.Key == line.Key }) {
			shown = append(shown, line)
		} else {
			rest.Bytes += line.Bytes
		}
	}
	return append(shown, rest)
}

// breakdown writes a row for each line: its size, share, label, quote and note.
func (r *report) breakdown(lines []snapshot.Line, whole uint64, certainty snapshot.Certainty) {
	const indent, longestLabel = 2, 36
	var rows [][]string
	for i := range lines {
		row := []string{words.Bytes(lines[i].Bytes, certainty), words.Percent(lines[i].Bytes, whole), ""}
		if len(lines[i].Sites) > 0 {
			row[2] = words.Clip(lines[i].Label, longestLabel)
		}
		rows = append(rows, row)
	}
	widths, start := widthsOf(rows), indent // of the quotes
	for _, width := range widths {
		start += width + gutter
	}
	room := max(r.width()-start, 20)
	remarks, noteAt := r.remarks(lines, room)
	table := page{colour: r.colour}
	table.table(indent, []column{{true, strong}, right, {style: place}}, rows)
	for i, row := range table.lines {
		if len(lines[i].Sites) == 0 {
			r.lines = append(r.lines, row+spaces(gutter)+r.paint(faint, words.Clip(lines[i].Label, room+longestLabel/2)))
			continue
		}
		remark := &remarks[i]
		row += spaces(widths[2]-uniseg.StringWidth(rows[i][2])+gutter) + remark.quote
		switch note := r.paint(warn, remark.note); {
		case remark.note == "":
			r.lines = append(r.lines, strings.TrimRight(row, " "))
		case remark.fits(noteAt, room):
			r.lines = append(r.lines, row+spaces(noteAt-uniseg.StringWidth(remark.quote))+note)
		case remark.quote == "":
			r.lines = append(r.lines, row+note)
		default:
			r.lines = append(r.lines, row, spaces(start)+note)
		}
	}
}

const gutter = 2

// remark is what follows a row's label. A note that has no room beside the quote goes beneath it.
type remark struct{ quote, note string }

func (m *remark) fits(noteAt, room int) bool {
	width := uniseg.StringWidth(m.quote)
	return (width == 0 || width+gutter <= noteAt) && noteAt+uniseg.StringWidth(m.note) <= room
}

// remarks also returns where the notes start that stand beside their quotes. A short note is worth the end of a quote.
func (r *report) remarks(lines []snapshot.Line, room int) (remarks []remark, noteAt int) {
	const shortestQuote = 40
	remarks = make([]remark, len(lines))
	longest := 0 // of the short notes
	for i := range lines {
		if len(lines[i].Sites) > 0 {
			remarks[i] = remark{words.Clip(quote(lines[i].Frame), room), words.Clip(r.note(&lines[i]), room)}
		}
		if width := uniseg.StringWidth(remarks[i].note); shortestQuote+gutter+width <= room {
			longest = max(longest, width)
		}
	}
	for i := range remarks {
		m := &remarks[i]
		width := uniseg.StringWidth(m.note)
		if width > 0 && width <= longest {
			m.quote = words.Clip(m.quote, room-gutter-longest)
		}
		if end := uniseg.StringWidth(m.quote) + gutter; width > 0 && end > gutter && end+max(width, longest) <= room {
			noteAt = max(noteAt, end)
		}
	}
	return remarks, noteAt
}

// quote is a frame's source line or, failing that, its function.
func quote(f events.Frame) string {
	if f.Text == "" && f.File != "" && f.Line > 0 && f.Module != origin.JITModule && origin.ShortName(f) != "" {
		return "in " + origin.ShortName(f)
	}
	return strings.TrimSpace(f.Text)
}

func (r *report) note(line *snapshot.Line) string {
	parts := []string{line.Purpose, line.Note}
	if line.Processes > 1 {
		parts = append(parts, "in "+words.Count(line.Processes, "process"))
	} else if len(r.processes) > 1 {
		owner := slices.IndexFunc(r.processes, func(p *snapshot.Process) bool { return p.ID == line.Sites[0].Process })
		parts = append(parts, "in "+words.Process(&r.processes[owner].Process))
	}
	if line.Test != "" && !strings.HasSuffix(line.Test, "::"+line.Frame.Function) {
		parts = append(parts, line.Test[strings.LastIndexByte(line.Test, ':')+1:])
	}
	if site := r.site(line.Sites[0]); site != nil && site.Suppressed {
		parts = append(parts, "suppressed")
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "; ")
}
