package report

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/rivo/uniseg"

	"github.com/gpumemtop/gpumemtop/internal/cli/safetext"
)

const pageWidth = 100

// page lays out text for a terminal. All that goes through it is made safe.
type page struct{ bytes.Buffer }

func (p *page) line(indent int, text string) {
	fmt.Fprintf(p, "%*s%s\n", indent, "", strings.TrimRight(safetext.Line(text), " "))
}

func (p *page) heading(indent int, text string) {
	p.WriteByte('\n')
	p.line(indent, text)
}

// paragraph wraps text, with later lines under the first one's start after lead.
func (p *page) paragraph(indent int, lead, text string) {
	if text == "" {
		return
	}
	line, empty := lead, true
	for word := range strings.FieldsSeq(safetext.Line(text)) {
		if !empty && indent+uniseg.StringWidth(line+" "+word) > pageWidth {
			p.line(indent, line)
			line, empty = strings.Repeat(" ", uniseg.StringWidth(lead)), true
		}
		if !empty {
			line += " "
		}
		line, empty = line+word, false
	}
	p.line(indent, line)
}

// table aligns each column as its letter in alignment says: l or r.
func (p *page) table(indent int, alignment string, rows [][]string) {
	widths := make([]int, len(alignment))
	for _, row := range rows {
		for i := range row {
			row[i] = safetext.Line(row[i])
			widths[i] = max(widths[i], uniseg.StringWidth(row[i]))
		}
	}
	for _, row := range rows {
		var cells []string
		for i, cell := range row {
			padding := strings.Repeat(" ", widths[i]-uniseg.StringWidth(cell))
			switch {
			case widths[i] == 0:
			case alignment[i] == 'r':
				cells = append(cells, padding+cell)
			default:
				cells = append(cells, cell+padding)
			}
		}
		p.line(indent, strings.Join(cells, "  "))
	}
}
