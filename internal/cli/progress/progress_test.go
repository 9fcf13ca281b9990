package progress

import (
	"strings"
	"testing"
	"time"
)

func TestTheProgressBarWaitsAndLeavesNothing(t *testing.T) {
	var screen strings.Builder
	bar := New(nil, 4096)
	bar.out, bar.due = &screen, time.Now().Add(time.Hour)
	bar.Show(10)
	bar.Erase()
	bar.due = time.Time{}
	bar.Show(2048)
	bar.Erase()
	if want := "\rreading [###############---------------] 50% of 4.0 KiB\x1b[K\r\x1b[K"; screen.String() != want {
		t.Errorf("%q", screen.String())
	}
}
