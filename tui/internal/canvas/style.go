package canvas

import "github.com/gdamore/tcell/v2"

// Color is a meaning, which a Theme turns into one of the terminal's colours.
type Color uint8

// The colours.
const (
	Default Color = iota
	Muted
	Accent
	Good
	Warning
	Danger
	Backdrop  // what lies behind the subject of a chart
	Band      // background of headings
	Highlight // background of the selection
	OnBand    // text on Band and on Highlight
	colorCount
)

// Style is how a cell looks.
type Style struct {
	Fg, Bg Color
	Bold   bool
}

// Theme is what a terminal can show.
type Theme struct {
	// Colors is the size of the terminal's palette; 0 for none.
	Colors int
	ASCII  bool
}

// The background is the user's, so text takes middle tones that can be read on
// black and on white alike.
var (
	richPalette = [colorCount]int{
		Muted: 244, Accent: 32, Good: 29, Warning: 166, Danger: 197, Backdrop: 103, Band: 239, Highlight: 25, OnBand: 231,
	}
	basicPalette = [colorCount]int{
		Accent: 6, Good: 2, Warning: 5, Danger: 1, Highlight: 4, OnBand: 7,
	}
)

// Plain reports whether the parts of a chart need shapes of their own to be told apart.
func (t Theme) Plain() bool { return t.Colors < 256 || t.ASCII }

func (t Theme) color(c Color) tcell.Color {
	index := 0
	switch {
	case t.Colors >= 256:
		index = richPalette[c]
	case t.Colors >= 8:
		index = basicPalette[c]
	}
	if index == 0 {
		return tcell.ColorDefault
	}
	return tcell.PaletteColor(index)
}

func (t Theme) style(s Style) tcell.Style {
	style := tcell.StyleDefault.Bold(s.Bold)
	background := t.color(s.Bg)
	switch {
	case background == tcell.ColorDefault && s.Bg == Highlight:
		return style.Reverse(true)
	case background == tcell.ColorDefault && s.Bg == Band:
		return style.Bold(true).Underline(true)
	}
	return style.Foreground(t.color(s.Fg)).Background(background).Dim((s.Fg == Muted || s.Fg == Backdrop) && t.Colors < 256)
}
