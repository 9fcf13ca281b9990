package main

import "fmt"

func (b *bench) pytorch() {
	b.train("backend:native", "0.5%", nil)
	b.train("backend:cudaMallocAsync", "6%", nil, []string{"--no-stacks"})
}

func (b *bench) train(allocator, target string, flagSets ...[]string) {
	const warmSteps, timedSteps = 10, 25
	s := startSubject(command("python3", b.path("testdata/train.py")), "PYTORCH_CUDA_ALLOC_CONF="+allocator)
	defer s.end()
	s.ask("steps", 30)
	for _, flags := range flagSets {
		// -p has the settings of `run`, and can come and go while one process trains.
		plain, traced, calls := alternate(b.rounds, func() *watcher { return b.watch(append(flags, "-p", s.pid())...) }, func() float64 {
			s.ask("steps", warmSteps) // a tracer sees each stack for the first time
			return s.ask("steps", timedSteps) / 1e6
		})
		fmt.Printf("%s %v: a step takes %v ms and makes %d hooked calls; traced: %s (target %s)\n",
			allocator, flags, plain, calls/(warmSteps+timedSteps), traced.slowdown(plain), target)
	}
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
