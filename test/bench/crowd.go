package main

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/gpumemtop/gpumemtop/internal/views/report"
)

// crowd times one process while others have the same library probed.
func (b *bench) crowd() {
	const pairs = pairsInRound / 10
	among := func(processes int, job string) *contender {
		return b.contend(fmt.Sprintf("%d processes that %s", processes, job), func(s *subject, loader string) func() {
			flags, others := []string{"--no-stacks"}, make([]*subject, processes-1)
			for i := range others {
				others[i] = b.startCaller(loader)
				flags = append(flags, "-p", others[i].pid())
			}
			detach := b.ours(pairs*(b.rounds+1), flags...)(s, loader)
			s.ask("greet", 1)
			for _, other := range others {
				if job == "call" {
					other.ask("greet", 1)
				}
			}
			return func() {
				for _, other := range others {
					other.in.Close() // all at once, which spares the kernel most of its work
				}
				for _, other := range others {
					other.end()
				}
				detach()
			}
		})
	}
	plain := b.contend("not traced", untraced)
	crowds := []*contender{among(64, "never call"), among(1, "call"), among(16, "call"), among(64, "call"), among(256, "call")}
	time.Sleep(3 * time.Second) // the idle are parked meanwhile
	b.race(b.rounds, "pairs", pairs, append(crowds, plain)...)
	for _, c := range crowds {
		fmt.Printf("among %-30s a create and a release add %v µs\n", c.name+",", c.micros.less(plain.micros))
	}
}

// starts counts the programs that are exact though nothing held them for their probes.
func (b *bench) starts() {
	const programs, bufferBytes = 60, 4096
	for _, atOnce := range []int{1, 4} {
		w := b.watch()
		var pids []int
		for len(pids) < programs {
			time.Sleep(200 * time.Millisecond) // after a pause, the kernel takes longest to place probes
			started := make([]*exec.Cmd, atOnce)
			for i := range started {
				started[i] = command(b.path("calls"))
				started[i].Stdin = strings.NewReader("pairs 1\n")
				check(started[i].Start())
				pids = append(pids, started[i].Process.Pid)
			}
			for _, cmd := range started {
				check(cmd.Wait())
			}
		}
		exact := slices.DeleteFunc(w.report().Processes, func(p report.Process) bool {
			return !slices.Contains(pids, p.PID) || !p.Complete || p.Memory == nil || p.Memory.AllocatedBytes != bufferBytes
		})
		fmt.Printf("%d at a time: %d of %d programs are exact and marked so (target 95%%)\n", atOnce, len(exact), programs)
	}
}
