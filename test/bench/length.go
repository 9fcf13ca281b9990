package main

import (
	"fmt"
	"os"
	"strings"
	"syscall"
)

// length reports on a recording, and on one ten times as long.
func (b *bench) length() {
	for _, pairs := range []int{250_000, 2_500_000} {
		path := b.path("length.gmt")
		record := command(b.gpumemtop, "record", "-o", path, "--", b.path("calls"))
		record.Stdin, record.Env = strings.NewReader(fmt.Sprintln("pairs", pairs)), append(os.Environ(), "SUDO_UID=")
		check(record.Run())
		var nanos, mebibytes series
		for range 5 {
			report := command(b.gpumemtop, "report", path)
			report.Env = record.Env
			check(report.Run())
			state := report.ProcessState
			nanos = append(nanos, float64(state.UserTime()+state.SystemTime())/float64(2*pairs))
			mebibytes = append(mebibytes, float64(state.SysUsage().(*syscall.Rusage).Maxrss)/1024)
		}
		fmt.Printf("a report on %d events: %v ns an event, %v MiB\n", 2*pairs, nanos, mebibytes)
	}
}
