package pages

import (
	"math"
	"testing"
	"time"

	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

func TestFormats(t *testing.T) {
	doubtful := figure{1024, true, snapshot.Doubtful}
	for _, c := range [][2]string{
		{count(99_999), "99999"}, {count(100_000), "100k"}, {count(999_600), "1.0M"}, {count(math.MaxUint64), "18.4E"},
		{clock(-time.Second), "0s"}, {clock(724 * time.Second), "12m04s"}, {clock(187 * time.Minute), "3h07m"}, {clock(50 * time.Hour), "2d02h"},
		{preciseClock(59999900 * time.Microsecond), "59.999s"}, {preciseClock(time.Hour + 1500*time.Millisecond), "1h00m01.500s"},
		{signed(-1536, size), "-1.5K"}, {signed(0.2, size), "0"},
		{figure{}.size().String(), "?"}, {figure{}.plus(figure{}).size().String(), "?"},
		{exact(1024).plus(figure{}).size().String(), "≥1.0K"}, {exact(1024).plus(doubtful).size().String(), "~2.0K"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}
