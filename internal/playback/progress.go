package playback

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/gpumemtop/gpumemtop/internal/units"
)

const (
	progressDelay    = 500 * time.Millisecond
	progressInterval = 100 * time.Millisecond
	progressWidth    = 30
)

// progress draws a bar once a read has lasted long enough to need one.
type progress struct {
	out   io.Writer // nil if there is no terminal
	total int64     // 0 if not known
	due   time.Time
	drawn bool
}

func newProgress(out *os.File, total int64) *progress {
	p := &progress{total: total, due: time.Now().Add(progressDelay)}
	if out != nil && term.IsTerminal(int(out.Fd())) {
		p.out = out
	}
	return p
}

func (p *progress) show(done int64) {
	if p.out == nil || time.Now().Before(p.due) {
		return
	}
	p.due, p.drawn = time.Now().Add(progressInterval), true
	if p.total == 0 {
		fmt.Fprintf(p.out, "\rreading: %s\x1b[K", units.Bytes(uint64(done)))
		return
	}
	filled := int(min(done, p.total) * progressWidth / p.total)
	fmt.Fprintf(p.out, "\rreading [%s%s] %d%% of %s\x1b[K",
		strings.Repeat("#", filled), strings.Repeat("-", progressWidth-filled), 100*done/p.total, units.Bytes(uint64(p.total)))
}

func (p *progress) erase() {
	if p.drawn {
		fmt.Fprint(p.out, "\r\x1b[K")
	}
}
