// Package phases measures what each phase of a command costs, for --time-report.
package phases

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"sync"
	"text/tabwriter"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gpumemtop/gpumemtop/internal/cli/units"
	"github.com/gpumemtop/gpumemtop/internal/host/clock"
)

// Cost is a reading of a process's counters, or the difference between two.
type Cost struct {
	CPU, Wall, User, System time.Duration
	RSS                     int64 // bytes
	PageFaults              int64
}

func (c Cost) plus(other Cost, sign int64) Cost {
	times := time.Duration(sign)
	return Cost{
		CPU: c.CPU + times*other.CPU, Wall: c.Wall + times*other.Wall,
		User: c.User + times*other.User, System: c.System + times*other.System,
		RSS: c.RSS + sign*other.RSS, PageFaults: c.PageFaults + sign*other.PageFaults,
	}
}

// Clock reads the counters.
type Clock func() Cost

// ProcessClock counts this process. All but RSS include the children that it has
// waited for.
func ProcessClock() Cost {
	var self, children unix.Rusage
	// With these arguments, neither call can fail.
	_ = unix.Getrusage(unix.RUSAGE_SELF, &self)
	_ = unix.Getrusage(unix.RUSAGE_CHILDREN, &children)
	return Cost{
		CPU:        clock.Process() + time.Duration(children.Utime.Nano()+children.Stime.Nano()),
		Wall:       clock.Monotonic(),
		User:       time.Duration(self.Utime.Nano() + children.Utime.Nano()),
		System:     time.Duration(self.Stime.Nano() + children.Stime.Nano()),
		RSS:        residentBytes(),
		PageFaults: self.Minflt + self.Majflt + children.Minflt + children.Majflt,
	}
}

func residentBytes() int64 {
	statm, _ := os.ReadFile("/proc/self/statm")
	fields := bytes.Fields(statm)
	if len(fields) < 2 {
		return 0
	}
	pages, _ := strconv.ParseInt(string(fields[1]), 10, 64)
	return pages * int64(os.Getpagesize())
}

type phase struct {
	name  string
	count int
	cost  Cost
}

// Timer adds up phases by name. A nil Timer measures and writes nothing.
type Timer struct {
	clock  Clock
	began  Cost
	mutex  sync.Mutex
	phases []*phase
}

// New returns a Timer whose total counts from now.
func New(clock Clock) *Timer { return &Timer{clock: clock, began: clock()} }

// Include adds the readings of children that are still running, but for their wall time.
func (t *Timer) Include(children func() []Cost) {
	if t == nil {
		return
	}
	own := t.clock
	t.clock = func() Cost {
		sum := own()
		for _, child := range children() {
			child.Wall = 0
			sum = sum.plus(child, 1)
		}
		return sum
	}
}

// Start begins a phase, and returns the function that ends it.
func (t *Timer) Start(name string) (stop func()) {
	if t == nil {
		return func() {}
	}
	began := t.clock()
	return func() {
		cost := t.clock().plus(began, -1)
		t.mutex.Lock()
		defer t.mutex.Unlock()
		i := slices.IndexFunc(t.phases, func(p *phase) bool { return p.name == name })
		if i < 0 {
			i, t.phases = len(t.phases), append(t.phases, &phase{name: name})
		}
		t.phases[i].count++
		t.phases[i].cost = t.phases[i].cost.plus(cost, 1)
	}
}

// Write prints a row for each phase that has ended, and one for the total so far.
func (t *Timer) Write(w io.Writer) error {
	if t == nil {
		return nil
	}
	t.mutex.Lock()
	defer t.mutex.Unlock()
	rows := append(slices.Clone(t.phases), &phase{name: "total", count: 1, cost: t.clock().plus(t.began, -1)})
	width := 0
	for _, p := range rows {
		width = max(width, len(p.name))
	}
	table := tabwriter.NewWriter(w, 0, 0, 0, ' ', tabwriter.AlignRight)
	fmt.Fprintf(table, "%-*s\t  TIMES\t  CPU s\t  WALL s\t  USER s\t  SYSTEM s\t  RSS\t  PAGE FAULTS\t\n", width, "PHASE")
	for _, p := range rows {
		c := p.cost
		fmt.Fprintf(table, "%-*s\t  %d\t  %.3f\t  %.3f\t  %.3f\t  %.3f\t  %s\t  %d\t\n", width, p.name, p.count,
			c.CPU.Seconds(), c.Wall.Seconds(), c.User.Seconds(), c.System.Seconds(), signedBytes(c.RSS), c.PageFaults)
	}
	return table.Flush()
}

func signedBytes(n int64) string {
	if n < 0 {
		return "-" + units.Bytes(uint64(-n))
	}
	return "+" + units.Bytes(uint64(n))
}

// FlagUsage describes --time-report.
const FlagUsage = "print the time, memory and page faults of each phase on stderr"

// Measure runs work and, if a report is wanted, then writes it to w.
func Measure(wanted bool, w io.Writer, work func(*Timer) error) error {
	if !wanted {
		return work(nil)
	}
	timer := New(ProcessClock)
	err := work(timer)
	return cmp.Or(err, timer.Write(w))
}
