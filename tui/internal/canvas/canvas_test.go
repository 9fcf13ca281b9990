package canvas

import (
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/gdamore/tcell/v2"
)

func TestClip(t *testing.T) {
	for _, c := range []struct {
		text  string
		width int
		want  string
	}{
		{"abc", 3, "abc"}, {"abcd", 3, "ab…"}, {"abc", 0, ""}, {"日本語", 4, "日…"}, {"日本語", 5, "日本…"},
		{"e\u0301e\u0301e\u0301", 2, "e\u0301…"}, {"\x1b[2J", 9, `\x1b[2J`}, {"[red]x", 9, "[red]x"},
	} {
		if got := (Line{Plain(c.text)}).Clip(c.width).String(); got != c.want {
			t.Errorf("%q in %d columns is %q, want %q", c.text, c.width, got, c.want)
		}
	}
}

func TestWrap(t *testing.T) {
	var got []string
	for _, row := range (Line{Plain("one two "), Bold("three abcdefghijkl 日本語日本")}).Wrap(9, 2) {
		got = append(got, strings.TrimRight(row.String(), " "))
	}
	if want := []string{"one two", "  three a", "  bcdefgh", "  ijkl 日", "  本語日", "  本"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

type countingScreen struct {
	tcell.Screen
	puts int
}

func (s *countingScreen) Put(int, int, string, tcell.Style) (string, int) {
	s.puts++
	return "", 1
}

func TestFlushSendsOnlyChanges(t *testing.T) {
	var c Canvas
	for _, step := range []struct {
		width int
		text  string
		want  int
	}{{10, "live 9s", 20}, {10, "live 9s", 0}, {10, "live 8s", 1}, {12, "live 8s", 24}} {
		var screen countingScreen
		c.Lines(c.Reset(step.width, 2), Line{Plain(step.text)})
		if c.Flush(&screen); screen.puts != step.want {
			t.Errorf("%q sent %d cells, want %d", step.text, screen.puts, step.want)
		}
	}
}

func FuzzTextStaysInItsPlace(f *testing.F) {
	for _, text := range []string{"plain words here", "日本語 🚀 🇩🇪", "\x1b]0;x\x07\r\n\xff", "\u0301\u0301x", "a" + strings.Repeat("\u0301", 99), "⸻ \u1160"} {
		f.Add(text, uint8(7))
	}
	f.Fuzz(func(t *testing.T, text string, columns uint8) {
		width, line := int(columns)+2, Line{Plain(text)}
		if got := line.Left(width).Width(); got != width {
			t.Errorf("padded to %d columns, want %d", got, width)
		}
		for _, row := range line.Wrap(width, 0) {
			if row.Width() > width {
				t.Errorf("row %q is wider than %d", row.String(), width)
			}
		}
		var c Canvas
		c.Reset(width+1, 1)
		c.Put(0, 0, width, line)
		for x, cell := range c.cells {
			if strings.ContainsFunc(cell.glyph, unicode.IsControl) || x == width && cell.glyph != "" {
				t.Errorf("cell %d holds %q", x, cell.glyph)
			}
		}
	})
}
