package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"

	"github.com/gpumemtop/gpumemtop/internal/views/report"
)

func init() {
	sections = append(sections, section{"sources", (*bench).sources, false}, section{"tensors", (*bench).tensors, true})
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

// takeTurns is race for contenders that end their subjects themselves.
func (b *bench) takeTurns(job string, count int, contenders ...*contender) {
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
	}
}

// sources times rounds that fit the buffer, and then rounds so long that the observer must keep up.
func (b *bench) sources() {
	for _, pairs := range []int{pairsInRound, 15 * pairsInRound} {
		calls := b.path("calls")
		plain, probes := alone("not traced", calls), b.launched("probes, whole stacks", []string{"--source=probes"}, calls)
		agent := b.launched("agent, whole stacks", []string{"--source=agent"}, calls)
		bare := b.launched("agent, --no-stacks", []string{"--source=agent", "--no-stacks"}, calls)
		b.takeTurns("pairs", pairs, plain, agent, probes, bare)
		fmt.Printf("clCreateBuffer + clReleaseMemObject, %d in a row: %v µs\n", pairs, plain.micros)
		for _, c := range []*contender{probes, agent, bare} {
			c.micros = c.micros.less(plain.micros)
			fmt.Printf("  %-22s adds %v µs\n", c.name, c.micros)
		}
		fmt.Printf("  agent ÷ probes: %v (target 0.15)\n", agent.micros.over(probes.micros))
	}
}

// tensors compares processes, of which two alike can differ by some percent. So one more is left untraced.
func (b *bench) tensors() {
	script := b.path("testdata/small_steps.py")
	starts := []func() *contender{
		func() *contender { return alone("not traced", "python3", script) },
		func() *contender { return alone("not traced either", "python3", script) },
		func() *contender {
			return b.launched("agent (target 10%)", []string{"--source=agent"}, "python3", script)
		},
		func() *contender { return b.launched("probes", []string{"--source=probes"}, "python3", script) },
		func() *contender { return alone("history, Python stacks", "python3", script, "python") },
		func() *contender { return alone("history, all stacks", "python3", script, "all") },
	}
	contenders := make([]*contender, len(starts))
	for i, start := range starts {
		contenders[i] = start()
	}
	b.takeTurns("steps", timedSteps, contenders...)
	fmt.Printf("a training step at batch 1: %v µs\n", contenders[0].micros)
	for _, c := range contenders[1:] {
		fmt.Printf("  %-24s %s\n", c.name, c.micros.slowdown(contenders[0].micros))
	}
}
