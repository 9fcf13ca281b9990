package pages

import (
	"slices"
	"strings"

	"github.com/gpumemtop/gpumemtop/internal/findings"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/stacks/origin"
	"github.com/gpumemtop/gpumemtop/internal/views/words"
	"github.com/gpumemtop/gpumemtop/tui/internal/canvas"
)

// heldNow lets a pool's storage give way to the tensors in it.
func heldNow(p *snapshot.Process, sinceMark bool) *snapshot.Breakdown {
	held := findings.Lines([]*snapshot.Process{p}, func(site *snapshot.Site) snapshot.Level {
		if class := classOf(p, site); class != gpuMemory && class != poolMemory {
			return snapshot.Level{}
		}
		return snapshot.Level{Objects: site.Live, Bytes: site.Usage.Outstanding}
	})
	if p.Peak != nil {
		notes := map[string]string{}
		for _, line := range p.Peak.Lines {
			notes[line.Key] = line.Note
		}
		for i := range held.Lines {
			held.Lines[i].Note = notes[held.Lines[i].Key]
		}
	}
	var unseen uint64
	for i := range p.Pools {
		unseen += p.Pools[i].Unseen
	}
	if unseen > 0 && !sinceMark {
		held.Bytes += unseen
		held.Lines = append(held.Lines, snapshot.Line{Label: "tensors that are older than the watch", Level: snapshot.Level{Bytes: unseen}})
	}
	return held
}

// breakdownLines lists who held what under a title, in at most height rows. It is empty if that is too few.
func breakdownLines(title string, held *snapshot.Breakdown, certainty snapshot.Certainty, width, height int) []canvas.Line {
	if held == nil || len(held.Lines) == 0 || height < 2 {
		return nil
	}
	rows := held.Lines
	if height == 2 {
		rows = rows[:1]
	} else if len(rows) > height-1 {
		rest := snapshot.Line{Label: "the rest"}
		for _, line := range rows[height-2:] {
			rest.Bytes += line.Bytes
		}
		rows = append(slices.Clip(rows[:height-2]), rest)
	}
	labels := 0
	for _, line := range rows {
		if len(line.Sites) > 0 {
			labels = max(labels, min(canvas.Width(line.Label), width/4+4))
		}
	}
	amount := func(bytes uint64) canvas.Span { return figure{bytes, true, certainty}.span(size) }
	lines := []canvas.Line{{canvas.Accent.Bold(title + " "), amount(held.Bytes)}}
	for _, line := range rows {
		row := slices.Concat(canvas.Line{amount(line.Bytes)}.Right(figureWidth+2),
			muted(words.Percent(line.Bytes, held.Bytes)).Right(5), text("  "))
		if len(line.Sites) == 0 {
			lines = append(lines, append(row, canvas.Muted.Span(line.Label)))
			continue
		}
		row = append(row, canvas.Line{canvas.Bold(line.Label)}.Left(labels)...)
		lines = append(lines, append(row, describeLine(&line, width-row.Width())...))
	}
	return lines
}

// describeLine quotes a line, or else names its function, and leaves up to half the room to what is known of it.
func describeLine(line *snapshot.Line, width int) canvas.Line {
	var remarks canvas.Line
	if line.Purpose != "" {
		remarks = append(remarks, canvas.Muted.Span("  "+line.Purpose))
	}
	if line.Processes > 1 {
		remarks = append(remarks, canvas.Muted.Span("  in "+words.Count(line.Processes, "process")))
	}
	if line.Note != "" {
		remarks = append(remarks, canvas.Warning.Span("  "+line.Note))
	}
	quote := strings.TrimSpace(line.Frame.Text)
	if quote == "" && line.Frame.File != "" && line.Frame.Function != "" {
		quote = "in " + origin.ShortName(line.Frame)
	}
	if quote == "" {
		return remarks
	}
	return append(text("  "+quote).Clip(max(width-remarks.Width(), width/2)), remarks...)
}

// evidence is the table that goes with a process's first finding: who held what at a lack of memory, or else now.
func (a *App) evidence(p *snapshot.Process, width, height int) []canvas.Line {
	switch {
	case a.marked():
		return breakdownLines("Made since the mark", heldNow(p, true), sinceMark(p, 0).certainty, width, height)
	case len(p.Findings) > 0 && p.Findings[0].Kind == snapshot.FindingOutOfMemory && p.Findings[0].Held != nil:
		return breakdownLines("Held at the failure", p.Findings[0].Held, p.Certainty, width, height)
	case p.Exited:
		return breakdownLines("At the peak", p.Peak, p.Certainty, width, height)
	case p.InUse != nil:
		return breakdownLines("In use now", heldNow(p, false), p.Certainty, width, height)
	}
	return breakdownLines("Held now", heldNow(p, false), p.Certainty, width, height)
}
