package pages

import (
	"slices"
	"strings"

	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/views/words"
	"github.com/gpumemtop/gpumemtop/tui/internal/canvas"
)

// Printed returns the overview as plain text, with every process in it.
func Printed(s *snapshot.Snapshot, setting Setting, theme canvas.Theme) string {
	// Wide enough for every column and a long command; spaces at the ends are dropped.
	const tableWidth, barsWidth = 600, 120
	a := New(Host{}, setting)
	a.Update(Data{Snapshot: s})
	o := a.page().(*overview)
	o.arrange(tableWidth)
	o.table.Columns = slices.DeleteFunc(o.table.Columns, func(c holderColumn) bool { return c.Title == historyTitle })
	o.table.SortBy = ""
	o.table.Layout(tableWidth)

	var lines []canvas.Line
	for _, line := range deviceLines(gauges(s, theme), barsWidth, len(s.Devices)) {
		lines = append(lines, append(text(" "), line...))
	}
	lines = append(lines, o.table.Heading())
	for _, row := range o.rows {
		lines = append(lines, o.table.Line(row))
	}
	if len(o.rows) == 0 {
		lines = append(lines, text("No use of GPU memory was seen."))
	}
	if len(s.Libraries) == 0 && !a.driversOnly() {
		lines = append(lines, text("No GPU library was found."))
	}
	if s.LostEvents > 0 {
		lines = append(lines, text("Lost: "+words.Count(s.LostEvents, "event")+"."))
	}
	if setting.Advice != "" {
		lines = append(lines, text(setting.Advice))
	}
	var printed strings.Builder
	for _, line := range lines {
		printed.WriteString(strings.TrimRight(theme.Text(line), " ") + "\n")
	}
	return printed.String()
}
