package main

import "fmt"

// sources times rounds that fit the buffer, and then rounds so long that the observer must keep up.
func (b *bench) sources() {
	for _, pairs := range []int{pairsInRound, 15 * pairsInRound} {
		calls := b.path("calls")
		plain, probes := alone("not traced", calls), b.launched("probes, whole stacks", []string{"--source=probes"}, calls)
		agent := b.launched("agent, whole stacks", []string{"--source=agent"}, calls)
		bare := b.launched("agent, --no-stacks", []string{"--source=agent", "--no-stacks"}, calls)
		b.race(b.rounds, "pairs", pairs, plain, agent, probes, bare)
		fmt.Printf("clCreateBuffer + clReleaseMemObject, %d in a row: %v µs\n", pairs, plain.micros)
		for _, c := range []*contender{probes, agent, bare} {
			c.micros = c.micros.less(plain.micros)
			fmt.Printf("  %-22s adds %v µs\n", c.name, c.micros)
		}
		fmt.Printf("  agent ÷ probes: %v (target 0.15)\n", agent.micros.over(probes.micros))
	}
}
