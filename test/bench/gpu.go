package main

import "fmt"

// Short turns keep the machine's drift out of the ratios.
const stepsInTurn = 3

// trainer starts train.py, under a source unless that is "".
func (b *bench) trainer(name, source, allocator string, arguments ...string) *contender {
	program := append([]string{
		"env", "PYTORCH_CUDA_ALLOC_CONF=backend:" + allocator, "python3", "-W", "ignore", b.path("testdata/train.py"),
	}, arguments...)
	if source == "" {
		return alone(name, program...)
	}
	return b.launched(name, []string{"--source=" + source}, program...)
}

// compareSteps has a second untraced process, to show how much two alike differ.
func (b *bench) compareSteps(title, allocator, batch string, rounds int, more ...*contender) {
	plain := b.trainer("not traced", "", allocator, batch)
	others := append([]*contender{
		b.trainer("not traced either", "", allocator, batch),
		b.trainer("agent", "agent", allocator, batch),
		b.trainer("probes", "probes", allocator, batch),
	}, more...)
	b.race(rounds, "steps", stepsInTurn, append(others, plain)...)
	fmt.Printf("%s: a step takes %v µs\n", title, plain.micros)
	for _, c := range others {
		fmt.Printf("  %-24s %v%%\n", c.name, c.micros.percentOver(plain.micros))
	}
}

func (b *bench) tensors() {
	b.compareSteps("bound by launches (targets: agent 10%, probes below the history)", "native", "1", 3*b.rounds,
		b.trainer("history, Python stacks", "", "native", "1", "python"), b.trainer("history, all stacks", "", "native", "1", "all"))
}

func (b *bench) largeSteps() {
	b.compareSteps("bound by the GPU (target 1%)", "native", "128", b.rounds)
}

func (b *bench) asyncSteps() {
	b.compareSteps("bound by launches, with cudaMallocAsync", "cudaMallocAsync", "1", 3*b.rounds)
}

func (b *bench) spikes() {
	const spikes, spikeBytes = 200, 1 << 30
	s := startSubject(command("python3", b.path("testdata/spikes.py")))
	w := b.watch("-p", s.pid())
	polled := s.ask("spikes", spikes)
	memory := w.report().Processes[0].Memory
	s.end()
	fmt.Printf("of %d spikes of 1 GiB for 5 ms, NVML polled each second saw %.0f; gpumemtop saw %d, with a peak of %d B\n",
		spikes, polled, memory.AllocatedBytes/spikeBytes, memory.PeakBytes)
}
