// Package monitor shares one ledger between the goroutine that feeds it and the
// views that read it, and adds the findings to what they read.
package monitor

import (
	"sync"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/findings"
	"github.com/gpumemtop/gpumemtop/internal/ledger"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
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

// CheckpointOf drops all processes but these from the monitor, for good, and
// returns the state that is left.
func (m *Monitor) CheckpointOf(keep []events.ProcessID) *events.Checkpoint {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.books.Keep(keep)
	return m.books.Checkpoint()
}

// Definitions returns events that let a new monitor follow the rest of the
// stream, with no objects and all figures at 0.
func (m *Monitor) Definitions() []events.Event {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.books.Definitions()
}

// Watch has Apply call a function after each change of counted memory. The
// function must not use the monitor.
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
		history.Steps[i].Origin = findings.Origin(history.Steps[i].Stack)
	}
	return history, found
}
