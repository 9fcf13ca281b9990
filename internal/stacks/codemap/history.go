package codemap

import (
	"errors"
	"math"
	"slices"
	"sort"
	"strings"

	"github.com/gpumemtop/gpumemtop/internal/stacks/capture"
)

const (
	maxSnapshots = 8
	maxChanges   = 1024
)

// The reasons why an address has no module.
var (
	ErrNotSeen    = errors.New("the process or one of its libraries was gone before it could be looked at")
	ErrNoFile     = errors.New("a caller's code is in no file that can be read")
	ErrTrampoline = errors.New("an outer call is being traced too, which hides its caller")
)

// Mapping is a range of code.
type Mapping struct {
	Start, End, Offset uint64
	Path               string
	Module             *Module // nil if there is no file, or it could not be opened

	device, inode uint64
	deleted       bool
	file          *sharedFile
}

// IsAgent reports whether the code is that of our own preloaded library.
func (m *Mapping) IsAgent() bool { return strings.HasSuffix(m.Path, "libgpumemtop-agent.so") }

// snapshot is a process's code as it was read between two times.
type snapshot struct {
	began, ended uint64
	mappings     []*Mapping // by address
}

func (s *snapshot) find(address uint64) *Mapping {
	i := sort.Search(len(s.mappings), func(i int) bool { return s.mappings[i].End > address })
	if i == len(s.mappings) || s.mappings[i].Start > address {
		return nil
	}
	return s.mappings[i]
}

// History tells what was mapped at an address when a sample was taken, which may be
// before or after any look that we had. It is immutable.
type History struct {
	StartStack uint64               // tells the process's image from the next one, after an exec
	JIT        *JIT                 // nil if the process has none
	snapshots  []*snapshot          // oldest first
	changes    []capture.CodeChange // oldest first
}

func (h History) withChange(change capture.CodeChange) History {
	if len(h.changes) >= maxChanges {
		// What is forgotten may have changed anything.
		forgotten := capture.CodeChange{Time: h.changes[maxChanges/2].Time, Start: 1, Length: math.MaxInt64}
		h.changes = append([]capture.CodeChange{forgotten}, h.changes[maxChanges/2+1:]...)
	}
	h.changes = append(h.changes, change)
	return h
}

// withSnapshot also returns the mappings that no snapshot has any longer.
func (h History) withSnapshot(s *snapshot) (History, []*Mapping) {
	h.snapshots = append(slices.Clone(h.snapshots), s)
	if len(h.snapshots) <= maxSnapshots {
		return h, nil
	}
	oldest, next := h.snapshots[0], h.snapshots[1]
	h.snapshots = h.snapshots[1:]
	return h, slices.DeleteFunc(slices.Clone(oldest.mappings), func(m *Mapping) bool { return next.find(m.Start) == m })
}

// replaced reports whether other code was mapped at an address between two times.
func (h History) replaced(address, from, to uint64) bool {
	for _, change := range slices.Backward(h.changes) {
		if change.Time < from {
			break
		}
		if change.Time <= to && change.Start != 0 && address-change.Start < change.Length {
			return true
		}
	}
	return false
}

// LookedSince reports whether the mappings were read after a time.
func (h History) LookedSince(time uint64) bool {
	return len(h.snapshots) > 0 && h.snapshots[len(h.snapshots)-1].began > time
}

// Covers reports whether we have looked since the last change before a time.
func (h History) Covers(time uint64) bool {
	for _, change := range slices.Backward(h.changes) {
		if change.Time <= time {
			return h.LookedSince(change.Time)
		}
	}
	return h.LookedSince(0)
}

// Find returns the mapping that held a return address, less one, at a time. Those of
// JIT code and of our agent have no Module.
func (h History) Find(address, time uint64) (*Mapping, error) {
	// The first look after that time is the most likely to be right.
	after := sort.Search(len(h.snapshots), func(i int) bool { return h.snapshots[i].began > time })
	for i := range h.snapshots {
		index := after + i
		if index >= len(h.snapshots) {
			index = len(h.snapshots) - 1 - i
		}
		s := h.snapshots[index]
		mapping := s.find(address)
		if mapping == nil || mapping.Module == nil {
			if next := s.find(address + 1); next != nil && next.Path == "[uprobes]" {
				return nil, ErrTrampoline
			}
		}
		if mapping == nil || h.replaced(address, min(time, s.began), max(time, s.ended)) {
			continue
		}
		if mapping.Module == nil && !mapping.IsAgent() && (h.JIT == nil || !mapping.IsGenerated()) {
			return nil, ErrNoFile
		}
		return mapping, nil
	}
	return nil, ErrNotSeen
}
