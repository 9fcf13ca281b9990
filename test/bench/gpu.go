package main

import (
	"fmt"
	"os"
	"regexp"
)

const warmSteps, timedSteps = 5, 15

func (b *bench) pytorch() {
	s := b.trainer("backend:native")
	// Telling 0.5% from nothing takes many rounds.
	b.compareSteps(s, "default allocator (target 0.5%)", 5*b.rounds)
	s.end()

	s = b.trainer("backend:cudaMallocAsync")
	b.compareSteps(s, "cudaMallocAsync (target 6%)", b.rounds)
	b.compareSteps(s, "cudaMallocAsync, --no-stacks", b.rounds, "--no-stacks")
	libcuda := string(regexp.MustCompile(`/\S*/libcuda\.so\S*`).Find(must(os.ReadFile("/proc/" + s.pid() + "/maps"))))
	plain, traced := alternate(b.rounds, func() func() { return emptyProbes(s, libcuda, "cuMemAllocAsync", "cuMemFreeAsync") }, s.stepMillis)
	fmt.Printf("cudaMallocAsync, empty probes (the floor): %s\n", traced.slowdown(plain))
	s.end()
}

func (b *bench) trainer(allocator string) *subject {
	s := startSubject(command("python3", b.path("testdata/train.py")), "PYTORCH_CUDA_ALLOC_CONF="+allocator)
	s.ask("steps", 30)
	return s
}

func (s *subject) stepMillis() float64 {
	s.ask("steps", warmSteps) // a tracer sees each stack for the first time
	return s.ask("steps", timedSteps) / 1e6
}

// compareSteps uses -p, which has the settings of `run`, and can come and go while one
// process trains.
func (b *bench) compareSteps(s *subject, title string, rounds int, flags ...string) {
	var calls uint64
	plain, traced := alternate(rounds, func() func() {
		w := b.watch(append(flags, "-p", s.pid())...)
		return func() { calls = w.report().Calls }
	}, s.stepMillis)
	fmt.Printf("%s: a step takes %v ms and makes %d hooked calls; traced: %s\n", title, plain, calls/(warmSteps+timedSteps), traced.slowdown(plain))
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
