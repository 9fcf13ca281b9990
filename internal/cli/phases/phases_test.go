package phases

import (
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestRepeatedPhasesAddUp(t *testing.T) {
	var now Cost
	timer := New(func() Cost { return now })
	spend := func(name string, seconds time.Duration, rss int64) {
		defer timer.Start(name)()
		seconds *= time.Second
		now = Cost{now.CPU + 3*seconds, now.Wall + 4*seconds, now.User + 2*seconds, now.System + seconds, now.RSS + rss,
			now.PageFaults + 7}
	}
	spend("read", 1, 4096)
	spend("write out", 10, -1024)
	spend("read", 2, 2048)

	var text strings.Builder
	if err := timer.Write(&text); err != nil {
		t.Fatal(err)
	}
	const want = `PHASE      TIMES   CPU s  WALL s  USER s  SYSTEM s       RSS  PAGE FAULTS
read           2   9.000  12.000   6.000     3.000  +6.0 KiB           14
write out      1  30.000  40.000  20.000    10.000  -1.0 KiB            7
total          1  39.000  52.000  26.000    13.000  +5.0 KiB           21
`
	if text.String() != want {
		t.Errorf("got\n%s\nwant\n%s", &text, want)
	}
}

func TestProcessClockSeesMemoryBeingTouched(t *testing.T) {
	const size = 32 << 20
	before := ProcessClock()
	memory, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		t.Fatal(err)
	}
	for i := 0; i < size; i += os.Getpagesize() {
		memory[i] = 1
	}
	cost := ProcessClock().plus(before, -1)
	if cost.RSS < size/2 || cost.PageFaults <= 0 || cost.CPU <= 0 || cost.Wall <= 0 {
		t.Errorf("touching %d bytes cost %+v", size, cost)
	}
}
