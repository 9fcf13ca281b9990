// Package loader finds runtime libraries, attaches the probes, drains their ring
// and counts what is lost. It serves the gpumemtop command; its types are internal.
//
// Three goroutines share the work, so that none of its slow parts holds up another:
// the drainer empties the kernel's ring, the tracker opens files and attaches,
// and the deliverer calls the handler. A fourth, the relief, stands in for a late drainer.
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
	"github.com/gpumemtop/gpumemtop/internal/stacks/capture"
	"github.com/gpumemtop/gpumemtop/internal/stacks/capture/bpflink"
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
// where machine-wide tracing is refused.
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
	s := &session{kernel: kernel, backlog: newBacklog(config)}
	if err := s.start(config, trial, diagnose); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

type session struct {
	kernel    *kernel
	backlog   *backlog
	drainer   *drainer
	tracker   *tracker
	running   sync.WaitGroup
	closeOnce sync.Once
}

func (s *session) start(config source.Config, trial *hazard.Trial, diagnose bool) error {
	hazardous, err := trial.Run(s.kernel.attachTrial)
	if err != nil {
		return fmt.Errorf("try a return probe on a child of our own: %w (`gpumemtop doctor` may tell why)", err)
	}
	if hazardous && len(config.PIDs) == 0 && !diagnose {
		return errors.New(hazard.Explanation + ", so machine-wide tracing is refused: " +
			"update the kernel (6.12.14 and 6.14 have the fix), or use -p or run on unconfined processes")
	}
	var stacks capture.Link
	if config.Stacks {
		if stacks, err = bpflink.Open(s.kernel.collection.Maps); err != nil {
			return err
		}
	}
	handler, err := config.Connect(stacks)
	if err != nil {
		return err
	}
	tell := messenger{s.backlog, newDeliverer(config, handler)}
	t := &tracker{
		config: config, kernel: s.kernel, tasks: newTaskQueue(), tell: tell, handler: handler,
		catchUp: func() { s.drainer.catchUp(false) }, catalog: newCatalog(config.Table, s.kernel.Irrelevant),
		family: newFamily(config.PIDs), screen: screen{config.Exclude, hazardous}, processes: map[uint32]*process{},
	}
	if s.tracker = t; t.machineWide() {
		t.rations = rations{}
	}
	if t.links, err = newLinkKeeper(s.kernel, t.tasks, t.overwritten); err != nil {
		return err
	}
	if s.drainer, err = newDrainer(s.kernel, tell, t, handler); err != nil {
		return err
	}
	s.running.Go(func() { tell.to.run(s.backlog) })
	s.running.Go(s.drainer.run)
	go t.tasks.run(choresEvery, t.chores, t.releaseAll)
	if err := s.kernel.attachTracepoints(); err != nil {
		return err
	}
	t.tasks.do(func() { err = t.begin() })
	s.holdTrials() // so that a late process is known as such by its next call
	return err
}

func (s *session) holdTrials() {
	heard := now()
	s.drainer.catchUp(false)
	s.tracker.tasks.do(func() { s.tracker.holdTrialsBefore(heard) })
}

func (s *session) Post(f func()) { s.backlog.post(f) }

func (s *session) Sync() {
	t := s.tracker
	s.drainer.catchUp(true)
	t.tasks.do(t.reconcileIfDue)
	s.holdTrials()
	t.tasks.do(func() {
		t.voiceDoubtsOfUnheld()
		t.tellStragglers()
	})
	s.backlog.wait()
}

func (s *session) Admit(hold source.Hold) {
	var admitted source.Process
	s.drainer.catchUp(false)
	s.tracker.tasks.do(func() { admitted = s.tracker.admit(hold) })
	if admitted.Serial != 0 {
		s.tracker.handler.Look(admitted)
	}
}

func (s *session) Distrust() {
	s.Sync()
	s.tracker.tasks.do(s.tracker.distrust)
}

func (s *session) Enlist(pids []int, then func(map[int]source.Process)) {
	s.tracker.tasks.do(func() {
		found := s.tracker.enlistAll(pids)
		s.backlog.post(func() { then(found) })
	})
}

func (s *session) Deepen(pid int) (err error) {
	s.tracker.tasks.do(func() { err = s.tracker.deepen(pid) })
	return err
}

func (s *session) Done() <-chan struct{} { return s.tracker.family.done }

func (s *session) Close() {
	s.closeOnce.Do(func() {
		s.backlog.close()
		if s.drainer != nil {
			s.drainer.stop()
			s.tracker.tasks.stop()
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
