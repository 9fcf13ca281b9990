// Package progress shows on a terminal how much of a file has been read.
package progress

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/gpumemtop/gpumemtop/internal/cli/units"
)

const (
	delay    = 500 * time.Millisecond
	interval = 100 * time.Millisecond
	width    = 30
)

// Bar is drawn once a read has lasted long enough to need one.
type Bar struct {
	out   io.Writer // nil if there is no terminal
	total int64     // 0 if not known
	due   time.Time
	drawn bool
}

// New returns a bar for total bytes, which is drawn only if out is a terminal.
func New(out *os.File, total int64) *Bar {
	b := &Bar{total: total, due: time.Now().Add(delay)}
	if out != nil && term.IsTerminal(int(out.Fd())) {
		b.out = out
	}
	return b
}

// Show says that so many bytes have been read.
func (b *Bar) Show(done int64) {
	if b.out == nil || time.Now().Before(b.due) {
		return
	}
	b.due, b.drawn = time.Now().Add(interval), true
	if b.total == 0 {
		fmt.Fprintf(b.out, "\rreading: %s\x1b[K", units.Bytes(uint64(done)))
		return
	}
	filled := int(min(done, b.total) * width / b.total)
	fmt.Fprintf(b.out, "\rreading [%s%s] %d%% of %s\x1b[K",
		strings.Repeat("#", filled), strings.Repeat("-", width-filled), 100*done/b.total, units.Bytes(uint64(b.total)))
}

// Erase leaves the line as it was.
func (b *Bar) Erase() {
	if b.drawn {
		fmt.Fprint(b.out, "\r\x1b[K")
	}
}
