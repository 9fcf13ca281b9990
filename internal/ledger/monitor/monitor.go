// Package monitor shares one ledger between the goroutine that feeds it and the
// views that read it, and adds the findings to what they read.
package monitor

import (
	"sync"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/findings"
	"github.com/gpumemtop/gpumemtop/internal/ledger"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/stacks/origin"
)

// Monitor is a ledger that is safe for concurrent use.
type Monitor struct {
	mutex sync.Mutex
	books *ledger.Books
	err   error

	explainer findings.Explainer
}

// New returns an empty monitor.
func New() *Monitor {
	return &Monitor{books: ledger.New()}
}

// Apply is a stream.Sink. A checkpoint restores the monitor if it is the first
// event of all, and is ignored otherwise.
func (m *Monitor) Apply(batch []events.Event) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if err := m.books.Apply(batch); err != nil {
		m.err = err
	}
}

// Err reports a checkpoint that could not be restored.
func (m *Monitor) Err() error {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.err
}

// Checkpoint returns the whole state.
func (m *Monitor) Checkpoint() *events.Checkpoint {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.books.Checkpoint()
}

// CheckpointOf returns the state as if only these processes had been traced.
func (m *Monitor) CheckpointOf(chosen []events.ProcessID) *events.Checkpoint {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.books.CheckpointOf(chosen)
}

// Excerpt is ledger.Books.Excerpt. The functions must not use the monitor.
func (m *Monitor) Excerpt(whole ledger.Whole, rewrite ledger.Rewrite) *events.Checkpoint {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.books.Excerpt(whole, rewrite)
}

// SetBudget is ledger.Books.SetBudget.
func (m *Monitor) SetBudget(bytes uint64) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.books.SetBudget(bytes)
}

// Definitions returns events that let a new monitor follow the rest of the
// stream, with no objects and all figures at 0.
func (m *Monitor) Definitions() []events.Event {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.books.Definitions()
}

// Watch has Apply call a function after each change of counted memory, or of what is
// in use inside a pool. The function must not use the monitor.
func (m *Monitor) Watch(watch func(snapshot.Change)) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.books.Watch(watch)
}

// Snapshot implements snapshot.Source. Findings are drawn outside the lock.
func (m *Monitor) Snapshot(query snapshot.Query) *snapshot.Snapshot {
	m.mutex.Lock()
	view := m.books.Snapshot(query)
	m.mutex.Unlock()
	m.explainer.Explain(view)
	return view
}

// Objects implements snapshot.Source.
func (m *Monitor) Objects(query snapshot.ObjectQuery) snapshot.ObjectPage {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.books.Objects(query)
}

// History implements snapshot.Source.
func (m *Monitor) History(process events.ProcessID, object snapshot.ObjectID) (snapshot.History, bool) {
	m.mutex.Lock()
	history, found := m.books.History(process, object)
	m.mutex.Unlock()
	for i := range history.Steps {
		history.Steps[i].Origin = origin.Frame(history.Steps[i].Stack)
	}
	return history, found
}
