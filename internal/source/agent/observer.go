package agent

import (
	"errors"
	"math/bits"
	"sync"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/apis"
	"github.com/gpumemtop/gpumemtop/internal/host/clock"
	"github.com/gpumemtop/gpumemtop/internal/host/procs"
	"github.com/gpumemtop/gpumemtop/internal/source"
	"github.com/gpumemtop/gpumemtop/internal/stacks/capture"
	"github.com/gpumemtop/gpumemtop/internal/stacks/capture/shared"
)

// Name is the agent's in events.Start and on the command line.
const Name = "agent"

const (
	tickEvery = 500 * time.Millisecond
	// readEvery bounds how long a call waits to be read. A ring that fills wakes us sooner.
	readEvery = 20 * time.Millisecond
)

// observer is the source.Source of a job. One goroutine reads the rings and calls the handler.
type observer struct {
	job     *Job
	config  source.Config
	handler source.Handler
	server  *Server
	stacks  *shared.Area // nil without stacks
	// startTicks is when the command started, as /proc counts it.
	startTicks uint64

	mutex  sync.Mutex
	posted []func()
	// checkEnds asks for a look at each process before the posted functions run.
	checkEnds, closing bool

	stopped, closed chan struct{}
	// jobEnded begins to watch for that.
	jobEnded  func() <-chan struct{}
	closeOnce sync.Once

	// The rest belongs to the reading goroutine.
	processes
	call      source.Call
	lastTick  time.Duration
	lastRound uint64
	unheard   uint32
}

// Source returns the source that reads the job's calls. The job must outlive it.
func (j *Job) Source() source.Kind {
	return source.Kind{Name: Name, Open: j.open}
}

func (j *Job) open(config source.Config) (_ source.Source, err error) {
	o := &observer{job: j, config: config, stopped: make(chan struct{}), closed: make(chan struct{})}
	o.jobEnded = sync.OnceValue(o.watchForEnd)
	o.byPID, o.libraries.seen = map[int]*process{}, map[string]*apis.API{}
	o.call.Values = make([]uint64, apis.MaxValues)
	command, _ := procs.Describe(config.PIDs[0]) // without it, more processes are looked at
	o.startTicks = command.StartTicks
	var link capture.Link
	if config.Stacks {
		if j.stackMemory, err = newSharedMemory("gpumemtop-stacks", shared.Bytes); err != nil {
			return nil, err
		}
		o.stacks = shared.New(j.stackMemory.bytes)
		link = o.stacks.Link()
	}
	if o.handler, err = config.Connect(link); err != nil {
		return nil, err
	}
	if o.server, err = serve(j.Rendezvous, o.handle); err != nil {
		return nil, err
	}
	go o.run()
	go o.patrol()
	return o, nil
}

func (o *observer) ringBytes() int { return 1 << (bits.Len32(o.config.BufferBytes) - 1) }

func (o *observer) run() {
	defer close(o.stopped)
	for {
		o.mutex.Lock()
		posted, checkEnds, closing := o.posted, o.checkEnds, o.closing
		o.posted, o.checkEnds = nil, false
		o.mutex.Unlock()
		if closing {
			return
		}
		o.round(checkEnds)
		for _, work := range posted {
			work()
		}
		longest := readEvery
		if o.handler.Drained() {
			longest = time.Millisecond
		}
		o.handler.Pause(false) // a process waits for room in its ring, so no backlog builds up
		o.job.sleep(longest, o.hasWork)
	}
}

// round passes on all that happened before it began.
func (o *observer) round(checkEnds bool) {
	if checkEnds {
		o.findEnded(true) // so that these ends lie before the round's time
	}
	now := clock.Monotonic()
	o.findEnded(false)
	o.readUntil(uint64(now))
	o.reportLosses()
	o.retireEnded()
	o.lastRound = uint64(now)
	if checkEnds || now-o.lastTick >= tickEvery {
		o.handler.Tick(uint64(now))
		o.lastTick = now
	}
}

func (o *observer) hasWork() bool {
	for _, p := range o.reporting {
		if !p.ring.blocked() && !p.ring.damaged && p.ring.unread() >= uint64(len(p.ring.data))/8 {
			return true
		}
	}
	o.mutex.Lock()
	defer o.mutex.Unlock()
	return len(o.posted) > 0 || o.closing
}

func (o *observer) reportLosses() {
	for _, p := range o.reporting {
		lost := longWord(&p.ring.header.lost).Swap(0)
		if p.ring.damaged && !p.damageTold {
			lost, p.damageTold = lost+1, true
		}
		if lost > 0 {
			const causes = "gpumemtop stood still, or the program wrote over them"
			o.handler.Gap(p.Process, events.Gap{Kind: events.GapLostEvents, Count: lost, Detail: causes}, true)
		}
	}
	if unheard := o.job.Unheard(); unheard != o.unheard {
		o.handler.Gap(source.Process{}, unheardGap, true)
		o.unheard = unheard
	}
}

func (o *observer) post(work func(), checkEnds bool) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	if !o.closing {
		o.posted, o.checkEnds = append(o.posted, work), o.checkEnds || checkEnds
		o.job.wake()
	}
}

// await is post, and returns once the work is done or the source is closed.
func (o *observer) await(work func(), checkEnds bool) {
	finished := make(chan struct{})
	o.post(func() {
		work()
		close(finished)
	}, checkEnds)
	select {
	case <-finished:
	case <-o.stopped:
	}
}

func (o *observer) Post(work func()) { o.post(work, false) }

func (o *observer) Sync() {
	o.noteStragglers()
	o.await(func() { o.handler.Pause(false) }, true)
}

func (o *observer) Deepen(int) error {
	if o.config.Deep {
		return nil
	}
	return errors.New("the agent cannot add the hot calls to a job that has started: run it with --deep")
}

func (o *observer) Close() {
	o.closeOnce.Do(func() {
		word(&o.job.state.closed).Store(1)
		close(o.closed)
		o.server.Close()
		o.mutex.Lock()
		o.closing = true
		o.job.wake()
		o.mutex.Unlock()
		<-o.stopped
		for _, p := range o.reporting {
			p.memory.unmap()
		}
	})
}
