package main

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"time"
)

const pairsInRound = 20000

func (b *bench) calls() {
	allocations := pairsInRound * (b.rounds + 1)
	plain := b.contend("not traced", untraced)
	floor := b.contend("empty probes (the floor)", func(s *subject, loader string) func() {
		return emptyProbes(s, loader, "clCreateBuffer", "clReleaseMemObject")
	})
	bare := b.contend("gpumemtop --no-stacks", b.ours(allocations, "--no-stacks"))
	stacks := b.contend("gpumemtop, whole stacks", b.ours(allocations))
	contenders := []*contender{plain, floor, bare, stacks}
	if _, err := exec.LookPath("bpftrace"); err == nil {
		contenders = append(contenders, b.contend("bpftrace", bpftrace("")),
			b.contend("bpftrace with ustack", bpftrace("@by[ustack] = sum(@size[tid]);")))
	}
	b.race(b.rounds, "pairs", pairsInRound, contenders...)
	fmt.Printf("clCreateBuffer + clReleaseMemObject: %v µs\n", plain.micros)
	for _, c := range contenders[1:] {
		c.micros = c.micros.less(plain.micros)
		fmt.Printf("  %-26s adds %v µs\n", c.name, c.micros)
	}
	fmt.Printf("--no-stacks ÷ the floor:          %v (target 1.2)\n", bare.micros.over(floor.micros))
	if peers := contenders[4:]; len(peers) > 0 {
		fmt.Printf("--no-stacks ÷ bpftrace:           %v (target 0.45)\n", bare.micros.over(peers[0].micros))
		fmt.Printf("the floor ÷ bpftrace:             %v\n", floor.micros.over(peers[0].micros))
		fmt.Printf("whole stacks ÷ bpftrace's ustack: %v (target 0.6)\n", stacks.micros.over(peers[1].micros))
	}
	if b.chart != "" {
		check(os.WriteFile(b.chart, chart(contenders[1:]), 0o644))
	}
}

func (b *bench) enqueues() {
	jobs := map[string]string{"markers": "an enqueue with no event", "events": "an enqueue with an event, and its release"}
	for job, title := range jobs {
		shallow, deep := b.contend("", b.ours(0, "--deep=false")), b.contend("", b.ours(0, "--deep"))
		b.race(b.rounds, job, 5000, shallow, deep)
		fmt.Printf("%s: %v µs; --deep adds %v µs\n", title, shallow.micros, deep.micros.less(shallow.micros))
	}
}

func (b *bench) flood() {
	const seconds, bufferBytes = 10, 4096
	w := b.watch("--no-stacks")
	s := startSubject(command(b.path("calls")))
	before := processorTime(w.cmd.Process.Pid)
	pairs := uint64(s.ask("flood", seconds))
	s.end()
	time.Sleep(time.Second)
	used := processorTime(w.cmd.Process.Pid) - before
	peak := field(fmt.Sprintf("/proc/%d/status", w.cmd.Process.Pid), "VmHWM:") / 1024
	document := w.report()
	exact := false
	for _, p := range document.Processes {
		if p.PID == s.cmd.Process.Pid {
			exact = p.Complete && p.Memory.AllocatedBytes == pairs*bufferBytes && p.Memory.FreedBytes == pairs*bufferBytes
		}
	}
	fmt.Printf("12 threads on %d cores for %d s: %.2f million calls/s, %d lost, totals exact: %t\n",
		runtime.NumCPU(), seconds, float64(2*pairs)/seconds/1e6, document.LostEvents, exact)
	fmt.Printf("the whole observer used %d ns of processor time a call, and at most %.0f MiB\n",
		used.Nanoseconds()/int64(2*pairs), peak)
}

// bpftrace does the least of our job, and more at the return if asked.
func bpftrace(more string) attach {
	return func(_ *subject, loader string) func() {
		cmd := command("bpftrace", "-B", "none", "-e", strings.NewReplacer("LIB", loader, "MORE", more).Replace(`
			uprobe:LIB:clCreateBuffer { @size[tid] = arg2; }
			uretprobe:LIB:clCreateBuffer { @live[pid, retval] = @size[tid]; MORE delete(@size[tid]); }
			uprobe:LIB:clReleaseMemObject { delete(@live[pid, arg0]); }
			interval:s:1 /!@said/ { @said = 1; printf("attached\n"); }`))
		output := must(cmd.StdoutPipe())
		check(cmd.Start())
		for line, said := "", bufio.NewReader(output); line != "attached\n"; {
			line = must(said.ReadString('\n'))
		}
		return func() {
			check(cmd.Process.Signal(os.Interrupt))
			_ = cmd.Wait() // it complains of a tracefs that it does not need
		}
	}
}
