package loader

import (
	"runtime"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// taskQueue runs functions in order, on one goroutine.
type taskQueue struct {
	mutex    sync.Mutex
	tasks    []func()
	doorbell chan struct{}
	stopping chan struct{}
	stopped  chan struct{}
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
			q.mutex.Lock()
			tasks := q.tasks
			q.tasks = nil
			q.mutex.Unlock()
			for i := 0; i < len(tasks) && !isClosed(q.stopping); i++ {
				tasks[i]()
			}
		}
	}
}

func (q *taskQueue) waiting() int {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	return len(q.tasks)
}

func (q *taskQueue) post(task func()) {
	q.mutex.Lock()
	q.tasks = append(q.tasks, task)
	q.mutex.Unlock()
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
