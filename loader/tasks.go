package loader

import (
	"runtime"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// taskQueue runs functions in order, on one goroutine.
type taskQueue struct {
	mutex sync.Mutex
	// Those that are urgent pass the others.
	urgent, tasks []func()
	doorbell      chan struct{}
	stopping      chan struct{}
	stopped       chan struct{}
}

func newTaskQueue() *taskQueue {
	return &taskQueue{doorbell: make(chan struct{}, 1), stopping: make(chan struct{}), stopped: make(chan struct{})}
}

// hurry gives the calling goroutine a thread that runs promptly on a loaded machine.
// The thread ends with it, so nothing else inherits its priority.
func hurry() {
	runtime.LockOSThread()
	_ = unix.Setpriority(unix.PRIO_PROCESS, unix.Gettid(), -10) // a help, not a need
}

// run also does chores at an interval, and last things once it is stopped.
func (q *taskQueue) run(interval time.Duration, chores, last func()) {
	hurry()
	defer close(q.stopped)
	due := time.NewTicker(interval)
	defer due.Stop()
	for {
		select {
		case <-q.stopping:
			last()
			return
		case <-due.C:
			chores()
		case <-q.doorbell:
			if task := q.next(); task != nil {
				task()
				q.ring()
			}
		}
	}
}

func (q *taskQueue) next() (task func()) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	line := &q.urgent
	if len(*line) == 0 {
		line = &q.tasks
	}
	if len(*line) > 0 {
		task, (*line)[0], *line = (*line)[0], nil, (*line)[1:]
	}
	return task
}

func (q *taskQueue) waiting() int {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	return len(q.urgent) + len(q.tasks)
}

func (q *taskQueue) post(task func()) { q.join(&q.tasks, task) }

func (q *taskQueue) postUrgent(task func()) { q.join(&q.urgent, task) }

func (q *taskQueue) join(line *[]func(), task func()) {
	q.mutex.Lock()
	*line = append(*line, task)
	q.mutex.Unlock()
	q.ring()
}

func (q *taskQueue) ring() {
	select {
	case q.doorbell <- struct{}{}:
	default:
	}
}

// do runs a task after those that wait, and waits for it.
func (q *taskQueue) do(task func()) {
	done := make(chan struct{})
	q.post(func() {
		task()
		close(done)
	})
	select {
	case <-done:
	case <-q.stopped:
	}
}

func (q *taskQueue) stop() {
	close(q.stopping)
	<-q.stopped
}
