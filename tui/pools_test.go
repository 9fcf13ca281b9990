package tui

import (
	"testing"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/dev/scripted"
	"github.com/gpumemtop/gpumemtop/internal/ledger/monitor"
)

// training keeps 20 tensors of 10 MiB from line 58, by two stacks, in a pool of 1 GiB. Line 52 had 500 MiB at the peak.
func training() *monitor.Monitor {
	trace := scripted.New()
	p := trace.Start("python")
	at := func(line int, text, operation string) scripted.Process {
		return p.At(
			events.Frame{Function: "c10::cuda::malloc", Module: "/venv/site-packages/torch/lib/libc10_cuda.so"},
			events.Frame{Function: operation, Module: "/venv/site-packages/torch/lib/libtorch_cuda.so"},
			events.Frame{Function: "step", File: "/home/ana/train.py", Line: line, Text: text, Python: true, User: true})
	}
	forward := at(52, "loss = model(batch)", "at::addmm")
	keeps := []scripted.Process{at(58, "history.append(hidden)", "at::clone"), at(58, "history.append(hidden)", "at::cat")}
	segment := at(31, "model = build()", "at::empty").Segment(1024 * mib)
	for step := range uint64(20) {
		trace.Wait(time.Second)
		activations := forward.Block(segment, 0, 500*mib)
		keeps[step%2].Block(segment, (500+10*step)*mib, 10*mib)
		p.Release(activations)
	}
	books := monitor.New()
	books.Apply(trace.Events)
	return books
}

func TestDownToOneTensor(t *testing.T) {
	r := start(t, 140, 45, Options{Source: training()})
	r.await("HELD▼ IN USE PEAK", "1.0G 200M 1.0G", "200M 100% train.py:58 history.append(hidden)")
	r.press("Enter")
	r.await("At the peak 1.0G", "500M 49% train.py:52 loss = model(batch)", "■ held ■ in use", "PyTorch on 01:00.0 Card 200M 700M 1.0G")
	r.press("Enter")
	r.await("200M 20 20 tensor", "▸ train.py:58 history.append(hidden)", "2 frames in torch", "3 sites")
	r.press("Enter Down")
	r.await("├ at::clone", "└ at::cat")
	r.press("Enter")
	r.await("10 live objects")
	r.press("Enter")
	r.await("10.0 MiB (10485760 bytes) in PyTorch's pool")
	r.press("a")
	r.await("processes › findings", "growth 200M 101", "peak 1.0G")
	r.press("Down")
	r.await("Held then 1.0G 500M 49% train.py:52")
}
