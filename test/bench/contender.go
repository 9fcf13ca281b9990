package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/gpumemtop/gpumemtop/internal/views/report"
)

// contender is a subject under one way of tracing.
type contender struct {
	name string
	*subject
	micros series
	finish func()
}

type attach func(s *subject, loader string) (detach func())

// contend gives each a copy of the OpenCL loader, so that all can stay attached while their rounds alternate.
func (b *bench) contend(name string, attach attach) *contender {
	loader := filepath.Join(must(os.MkdirTemp(b.dir, "loader")), "libOpenCL.so.1")
	installed := regexp.MustCompile(`/\S*libOpenCL\S*`).Find(must(exec.Command("ldd", b.path("calls")).Output()))
	check(os.WriteFile(loader, must(os.ReadFile(string(installed))), 0o755))
	s := b.startCaller(loader)
	detach := attach(s, loader)
	return &contender{name: name, subject: s, finish: func() {
		detach()
		s.end()
	}}
}

func (b *bench) startCaller(loader string) *subject {
	return startSubject(command(b.path("calls")), "LD_LIBRARY_PATH="+filepath.Dir(loader)+":"+os.Getenv("LD_LIBRARY_PATH"))
}

func untraced(*subject, string) func() { return func() {} }

// ours fails if calls went uncounted, for they would have come cheap.
func (b *bench) ours(wantAllocations int, flags ...string) attach {
	return func(s *subject, _ string) func() {
		w := b.watch(append(flags, "-p", s.pid())...)
		return func() {
			listed := w.report().Processes
			process := listed[slices.IndexFunc(listed, func(p report.Process) bool { return p.PID == s.cmd.Process.Pid })]
			if !process.Complete || process.Memory.Allocations != uint64(wantAllocations) {
				log.Panicf("%v counted %d of %d allocations: %+v", flags, process.Memory.Allocations, wantAllocations, process.Gaps)
			}
			if without := process.WithoutStack; without != nil && without.Allocations > 0 && len(flags) == 0 {
				fmt.Printf("%d of %d allocations have no stack\n", without.Allocations, wantAllocations)
			}
		}
	}
}

// race lets contenders take turns, and then finishes them.
func (b *bench) race(rounds int, job string, count int, contenders ...*contender) {
	for round := -1; round < rounds; round++ {
		for turn := range contenders {
			c := contenders[(turn+round+1)%len(contenders)]
			if micros := c.ask(job, count) / 1000; round >= 0 { // the first warms up
				c.micros = append(c.micros, micros)
			}
		}
	}
	for _, c := range contenders {
		c.finish()
	}
}

// launched runs a subject under `gpumemtop run`. It fails if calls went uncounted, for they would have come cheap.
func (b *bench) launched(name string, flags []string, program ...string) *contender {
	file := must(os.CreateTemp(b.dir, "report"))
	check(file.Close())
	args := append(append([]string{"run", "--format", "json", "-o", file.Name()}, flags...), "--")
	c := &contender{name: name, subject: startSubject(command(b.gpumemtop, append(args, program...)...))}
	c.finish = func() {
		c.end()
		var document report.Document
		check(json.Unmarshal(must(os.ReadFile(file.Name())), &document))
		if p := document.Processes[0]; !p.Complete || document.Stacks && p.WithoutStack != nil && p.WithoutStack.Allocations > 0 {
			log.Panicf("%s: gaps %+v, without a stack %+v", name, p.Gaps, p.WithoutStack)
		}
	}
	return c
}

func alone(name string, program ...string) *contender {
	s := startSubject(command(program[0], program[1:]...))
	return &contender{name: name, subject: s, finish: s.end}
}
