package text

import (
	"cmp"
	"io"
	"regexp"
	"strings"

	"github.com/rivo/uniseg"

	"github.com/gpumemtop/gpumemtop/internal/cli/safetext"
)

// style is the parameters of an ANSI colour sequence.
type style string

const (
	plain  style = ""
	strong style = "1"
	faint  style = "2"
	alarm  style = "1;31"
	warn   style = "33"
	good   style = "32"
	place  style = "36"
)

// page lays out text for a terminal. All that goes through it is made safe.
type page struct {
	lines   []string
	colour  bool
	columns int // of the terminal, or 0
}

// width keeps lines short enough to read.
func (p *page) width() int { return min(max(cmp.Or(p.columns, 100), 60), 120) }

func spaces(count int) string { return strings.Repeat(" ", max(count, 0)) }

func (p *page) paint(s style, text string) string {
	if !p.colour || s == plain || strings.TrimSpace(text) == "" {
		return text
	}
	return "\x1b[" + string(s) + "m" + text + "\x1b[0m"
}

func (p *page) line(indent int, s style, text string) {
	p.lines = append(p.lines, strings.Repeat(" ", indent)+p.paint(s, strings.TrimRight(safetext.Line(text), " ")))
}

func (p *page) gap() {
	if len(p.lines) > 0 && p.lines[len(p.lines)-1] != "" {
		p.lines = append(p.lines, "")
	}
}

func (p *page) heading(indent int, text string) {
	p.gap()
	p.line(indent, strong, text)
}

// unbroken is a word, with the unit that follows it.
var unbroken = regexp.MustCompile(`[^ ]+( ([KMGTPE]iB|B\b)[^ ]*)?`)

// wrap breaks text into lines, with later ones under the first one's start after lead.
func wrap(width int, lead, text string) (lines []string) {
	line, empty := lead, true
	for _, word := range unbroken.FindAllString(safetext.Line(text), -1) {
		if !empty && uniseg.StringWidth(line+" "+word) > width {
			lines, line, empty = append(lines, line), strings.Repeat(" ", uniseg.StringWidth(lead)), true
		}
		if !empty {
			line += " "
		}
		line, empty = line+word, false
	}
	if empty {
		return nil
	}
	return append(lines, line)
}

func (p *page) paragraph(indent int, s style, lead, text string) {
	for _, line := range wrap(p.width()-indent, lead, text) {
		p.line(indent, s, line)
	}
}

// brief is a paragraph that is cut after some lines.
func (p *page) brief(most, indent int, s style, lead, text string) {
	lines := wrap(p.width()-indent, lead, text)
	if len(lines) > most {
		lines = append(lines[:most-1], lines[most-1]+" …")
	}
	for _, line := range lines {
		p.line(indent, s, line)
	}
}

// column says how the cells of a table's column look.
type column struct {
	right bool
	style style
}

var left, right = column{}, column{right: true}

// widthsOf makes the cells safe, and measures their columns.
func widthsOf(rows [][]string) (widths []int) {
	for _, row := range rows {
		widths = append(widths, make([]int, max(len(row)-len(widths), 0))...)
		for i := range row {
			row[i] = safetext.Line(row[i])
			widths[i] = max(widths[i], uniseg.StringWidth(row[i]))
		}
	}
	return widths
}

// table leaves out the columns that are empty.
func (p *page) table(indent int, columns []column, rows [][]string) {
	widths := widthsOf(rows)
	for _, row := range rows {
		var cells []string
		for i, cell := range row {
			switch padding := strings.Repeat(" ", widths[i]-uniseg.StringWidth(cell)); {
			case widths[i] == 0:
			case columns[i].right:
				cells = append(cells, padding+p.paint(columns[i].style, cell))
			default:
				cells = append(cells, p.paint(columns[i].style, cell)+padding)
			}
		}
		p.lines = append(p.lines, strings.TrimRight(strings.Repeat(" ", indent)+strings.Join(cells, "  "), " "))
	}
}

// flush writes all lines but a last one, which tells gap what came before.
func (p *page) flush(w io.Writer, keep int) error {
	done := max(len(p.lines)-keep, 0)
	if done == 0 {
		return nil
	}
	_, err := io.WriteString(w, strings.Join(p.lines[:done], "\n")+"\n")
	p.lines = p.lines[done:]
	return err
}
