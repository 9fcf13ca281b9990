// Package loader finds runtime libraries, attaches the probes, drains their ring
// and counts what is lost. It serves the gpumemtop command; its types are internal.
//
// Three goroutines share the work, so that none of its slow parts holds up another:
// the drainer empties the kernel's ring, the discoverer opens files and attaches,
// and the deliverer calls the handler.
package loader

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/gpumemtop/gpumemtop/internal/host/clock"
	"github.com/gpumemtop/gpumemtop/internal/source"
	"github.com/gpumemtop/gpumemtop/internal/source/hazard"
	"github.com/gpumemtop/gpumemtop/internal/source/preflight"
)

// Probes sees calls through uprobes. It needs root, and can watch any process.
var Probes = source.Kind{Name: "probes", Open: func(config source.Config) (source.Source, error) {
	s, err := open(config, false)
	if err != nil {
		return nil, err
	}
	return s, nil
}}

// open returns once the libraries in use have their probes. For a diagnosis it goes on
// where machine-wide tracing is refused, and then attaches nothing.
func open(config source.Config, diagnose bool) (*session, error) {
	if err := preflight.All(); err != nil {
		return nil, err
	}
	trial := hazard.Prepare()
	defer trial.Close()
	kernel, err := loadKernel(config)
	if err != nil {
		return nil, err
	}
	s := &session{kernel: kernel, backlog: newBacklog()}
	if err := s.start(config, trial, diagnose); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

type session struct {
	kernel     *kernel
	backlog    *backlog
	drainer    *drainer
	discoverer *discoverer
	running    sync.WaitGroup
	closeOnce  sync.Once
}

func (s *session) start(config source.Config, trial *hazard.Trial, diagnose bool) error {
	hazardous, err := trial.Run(s.kernel.attachTrial)
	if err != nil {
		return fmt.Errorf("try a return probe on a child of our own: %w (`gpumemtop doctor` may tell why)", err)
	}
	if hazardous && len(config.PIDs) == 0 && !diagnose {
		return errors.New(hazard.Explanation + ", so machine-wide tracing is refused: update the kernel (6.12.14 and 6.14 have the fix), or use -p or run on unconfined processes")
	}
	handler, err := config.Connect(s.kernel.collection.Maps)
	if err != nil {
		return err
	}
	deliverer := newDeliverer(config, handler, &s.kernel.attachedAt)
	if s.discoverer, err = newDiscoverer(config, s.kernel, hazardous, notes{s.backlog, deliverer}, handler); err != nil {
		return err
	}
	if s.drainer, err = newDrainer(s.kernel, notes{s.backlog, deliverer}, s.discoverer, handler); err != nil {
		return err
	}
	s.running.Go(func() { deliverer.run(s.backlog) })
	s.running.Go(s.drainer.run)
	go s.discoverer.run()
	if err := s.kernel.attachTracepoints(); err != nil {
		return err
	}
	s.discoverer.do(func() { err = s.discoverer.begin() })
	return err
}

func (s *session) Post(f func()) { s.backlog.post(f) }

func (s *session) Settle() {
	s.drainer.catchUp(false)
	s.discoverer.do(func() {})
}

func (s *session) Sync() {
	s.drainer.catchUp(true)
	s.discoverer.do(s.discoverer.reconcileIfDue)
	s.backlog.wait()
}

func (s *session) TookHold(tid, signal int) bool {
	var sent uint32
	holds := s.kernel.Holds
	return holds.Lookup(uint32(tid), &sent) == nil && int(sent) == signal && holds.Delete(uint32(tid)) == nil
}

func (s *session) NeedsPtrace(pid int) (needs bool) {
	s.discoverer.do(func() { needs = s.discoverer.followed[pid] != nil && s.discoverer.followed[pid].debugger })
	return needs
}

func (s *session) Ending(pid int) {
	var process source.Process
	s.discoverer.do(func() {
		if follow := s.discoverer.followed[pid]; follow != nil && len(follow.uses) > 0 {
			process = processOf(s.kernel.serialOf(follow.ids.HostPid), follow.ids)
		}
	})
	if process.Serial != 0 {
		s.drainer.handler.Look(process)
	}
}

func (s *session) StopHolding() { s.discoverer.do(s.discoverer.stopHolding) }

func (s *session) Enlist(pids []int, then func(map[int]source.Process)) {
	s.discoverer.do(func() {
		found := s.discoverer.enlistAll(pids)
		s.backlog.post(func() { then(found) })
	})
}

func (s *session) Deepen(pid int) (err error) {
	s.discoverer.do(func() { err = s.discoverer.deepen(pid) })
	return err
}

func (s *session) Admit(int) { s.Settle() }

func (s *session) Done() <-chan struct{} { return s.discoverer.done }

func (s *session) Close() {
	s.closeOnce.Do(func() {
		s.backlog.close()
		if s.drainer != nil {
			s.drainer.stop()
			s.discoverer.stop()
		}
		s.running.Wait()
		// Without uprobe_multi, detaching takes many seconds. It goes on behind us, and
		// the kernel finishes it if we exit.
		detached := make(chan struct{})
		go func() {
			s.kernel.close()
			close(detached)
		}()
		select {
		case <-detached:
		case <-time.After(time.Second):
		}
	})
}

// now reads the clock that the probes read.
func now() uint64 { return uint64(clock.Monotonic()) }
