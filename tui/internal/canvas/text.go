package canvas

import (
	"iter"
	"strings"
	"unicode/utf8"

	"github.com/rivo/uniseg"

	"github.com/gpumemtop/gpumemtop/internal/cli/safetext"
)

// Span is text in one style. It has no markup, and control characters in it are
// shown as escapes, so it may hold any name.
type Span struct {
	Text  string
	Style Style
}

// Line is a row of spans.
type Line []Span

// Plain returns text in the terminal's own colour.
func Plain(text string) Span { return Span{Text: text} }

// Bold returns bold text.
func Bold(text string) Span { return Span{text, Style{Bold: true}} }

// Span returns text in this colour.
func (c Color) Span(text string) Span { return Span{text, Style{Fg: c}} }

// Bold returns bold text in this colour.
func (c Color) Bold(text string) Span { return Span{text, Style{Fg: c, Bold: true}} }

const (
	ellipsis = "…"
	// A terminal cell holds only so many combining marks.
	maxGlyphBytes = 32
)

// glyphs yields the characters of text as the user sees them, with their widths.
func glyphs(text string) iter.Seq2[string, int] {
	return func(yield func(string, int) bool) {
		rest := text
		if !printableASCII(rest) {
			rest = safetext.Line(rest)
		}
		for rest != "" {
			glyph, width := firstGlyph(rest)
			rest = rest[len(glyph):]
			if width == 0 || width > 2 || len(glyph) > maxGlyphBytes {
				glyph, width = string(utf8.RuneError), 1
			}
			if !yield(glyph, width) {
				return
			}
		}
	}
}

func firstGlyph(text string) (glyph string, width int) {
	if size := plainRune(text); size > 0 && (size == len(text) || plainRune(text[size:]) > 0) {
		return text[:size], 1
	}
	glyph, _, width, _ = uniseg.FirstGraphemeClusterInString(text, -1)
	return glyph, width
}

// plainRune returns the length of a first character that is narrow and joins no
// other, or else 0. Rules, blocks and ASCII fill most of the screen.
func plainRune(text string) int {
	if r, size := utf8.DecodeRuneInString(text); r < utf8.RuneSelf || r == '·' || r >= '─' && r <= '▟' {
		return size
	}
	return 0
}

func printableASCII(text string) bool {
	for i := range len(text) {
		if text[i] < ' ' || text[i] > '~' {
			return false
		}
	}
	return true
}

// Width returns the number of columns that text takes.
func Width(text string) int {
	if printableASCII(text) {
		return len(text)
	}
	total := 0
	for _, width := range glyphs(text) {
		total += width
	}
	return total
}

// Width returns the number of columns that the line takes.
func (l Line) Width() int {
	total := 0
	for _, span := range l {
		total += Width(span.Text)
	}
	return total
}

// String returns the line's text, safe to print.
func (l Line) String() string {
	var text strings.Builder
	for _, span := range l {
		text.WriteString(safetext.Line(span.Text))
	}
	return text.String()
}

// Spaces returns a gap of n columns.
func Spaces(n int) Span { return Plain(strings.Repeat(" ", max(n, 0))) }

// Left pads or cuts the line to width, keeping it to the left.
func (l Line) Left(width int) Line {
	l = l.Clip(width)
	return append(l[:len(l):len(l)], Spaces(width-l.Width()))
}

// Right pads or cuts the line to width, keeping it to the right.
func (l Line) Right(width int) Line {
	l = l.Clip(width)
	return append(Line{Spaces(width - l.Width())}, l...)
}

// Clip cuts a line that is wider than width, and marks the cut.
func (l Line) Clip(width int) Line {
	if l.Width() <= width {
		return l
	}
	if width <= 0 {
		return nil
	}
	head, _ := l.split(width - 1)
	return append(head, Muted.Span(ellipsis))
}

// split returns as much as fits in width, and the rest.
func (l Line) split(width int) (head, tail Line) {
	for i, span := range l {
		text := safetext.Line(span.Text)
		end := 0
		for end < len(text) {
			glyph, _ := firstGlyph(text[end:])
			if width -= Width(glyph); width < 0 {
				return append(head, Span{text[:end], span.Style}), append(Line{{text[end:], span.Style}}, l[i+1:]...)
			}
			end += len(glyph)
		}
		head = append(head, span)
	}
	return head, nil
}

// Wrap breaks the line at spaces into rows of at most width columns. Rows after
// the first start with indent spaces.
func (l Line) Wrap(width, indent int) []Line {
	if l.Width() <= width || width-indent < 2 {
		return []Line{l}
	}
	var rows []Line
	var row Line
	used := 0
	breakRow := func() { rows, row, used = append(rows, row), Line{Spaces(indent)}, indent }
	for _, span := range l {
		for word := range strings.SplitAfterSeq(span.Text, " ") {
			need := Width(strings.TrimSuffix(word, " "))
			if used+need > width && need > 0 && need <= width-indent {
				breakRow()
			}
			rest := Line{{strings.TrimSuffix(word, " "), span.Style}}
			for need > 0 && used+need > width {
				var head Line
				head, rest = rest.split(width - used)
				row, need = append(row, head...), need-head.Width()
				breakRow()
			}
			row, used = append(row, rest...), used+need
			if strings.HasSuffix(word, " ") && used < width {
				row, used = append(row, Span{" ", span.Style}), used+1
			}
		}
	}
	return append(rows, row)
}

// Restyle returns the line with every span in one style.
func (l Line) Restyle(style Style) Line {
	restyled := make(Line, len(l))
	for i, span := range l {
		restyled[i] = Span{span.Text, style}
	}
	return restyled
}
