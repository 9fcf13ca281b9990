package main

import "fmt"

func (b *bench) pytorch() {
	for _, allocator := range []struct{ setting, target string }{{"backend:native", "0.5%"}, {"backend:cudaMallocAsync", "6%"}} {
		s := startSubject(command("python3", b.path("testdata/train.py")), "PYTORCH_CUDA_ALLOC_CONF="+allocator.setting)
		s.ask("steps", 30)
		// -p has the settings of `run`, and can come and go while one process trains.
		plain, traced := alternate(b.rounds, func() *watcher { return b.watch("-p", s.pid()) }, func() float64 {
			s.ask("steps", 15) // a tracer sees each stack for the first time
			return s.ask("steps", 25) / 1e6
		})
		s.end()
		fmt.Printf("%s: a step takes %v ms; traced: %s (target %s)\n", allocator.setting, plain, traced.slowdown(plain), allocator.target)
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
