package main

import (
	"bufio"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"time"
)

const pairsInRound = 20000

// contender is a subject under one way of tracing. Each has a copy of the OpenCL
// loader to itself, so that all can stay attached while their rounds alternate.
type contender struct {
	name string
	*subject
	micros series
	finish func()
}

type attach func(s *subject, loader string) (finish func())

func (b *bench) contend(name string, attach attach) *contender {
	dir := must(os.MkdirTemp(b.dir, "loader"))
	loader := filepath.Join(dir, "libOpenCL.so.1")
	installed := regexp.MustCompile(`/\S*libOpenCL\S*`).Find(must(exec.Command("ldd", b.path("calls")).Output()))
	check(os.WriteFile(loader, must(os.ReadFile(string(installed))), 0o755))
	c := &contender{name: name, subject: startSubject(command(b.path("calls")), "LD_LIBRARY_PATH="+dir+":"+os.Getenv("LD_LIBRARY_PATH"))}
	c.finish = attach(c.subject, loader)
	return c
}

func untraced(*subject, string) func() { return func() {} }

// ours fails if calls went uncounted, for they would have come cheap.
func (b *bench) ours(wantAllocations int, flags ...string) attach {
	return func(s *subject, _ string) func() {
		w := b.watch(append(flags, "-p", s.pid())...)
		return func() {
			process := w.report().Processes[0]
			if !process.Complete || process.Memory.Allocations != uint64(wantAllocations) {
				log.Panicf("%v counted %d of %d allocations: %+v", flags, process.Memory.Allocations, wantAllocations, process.Gaps)
			}
			if without := process.WithoutStack; without != nil && without.Allocations > 0 && len(flags) == 0 {
				fmt.Printf("%d of %d allocations have no stack\n", without.Allocations, wantAllocations)
			}
		}
	}
}

func (b *bench) race(job string, count int, contenders []*contender) {
	for round := -1; round < b.rounds; round++ {
		for turn := range contenders {
			c := contenders[(turn+round+1)%len(contenders)]
			if micros := c.ask(job, count) / 1000; round >= 0 { // the first warms up
				c.micros = append(c.micros, micros)
			}
		}
	}
	for _, c := range contenders {
		c.finish()
		c.end()
	}
}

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
		contenders = append(contenders, b.contend("bpftrace", bpftrace("")), b.contend("bpftrace with ustack", bpftrace("@by[ustack] = sum(@size[tid]);")))
	}
	b.race("pairs", pairsInRound, contenders)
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
	for job, title := range map[string]string{"markers": "an enqueue with no event", "events": "an enqueue with an event, and its release"} {
		shallow, deep := b.contend("", b.ours(0, "--deep=false")), b.contend("", b.ours(0, "--deep"))
		b.race(job, 5000, []*contender{shallow, deep})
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
	fmt.Printf("12 threads on %d cores for %d s: %.2f million calls/s, %d lost, totals exact: %t\n", runtime.NumCPU(), seconds, float64(2*pairs)/seconds/1e6, document.LostEvents, exact)
	fmt.Printf("the whole observer used %d ns of processor time a call, and at most %.0f MiB\n", used.Nanoseconds()/int64(2*pairs), peak)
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
