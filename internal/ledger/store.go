package ledger

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/index"
)

// slot is an object's place in its store. 0 is none.
type slot = uint32

type objectState uint8

// The numbers are stored in checkpoints.
const (
	vacant objectState = iota
	live
	// freed objects linger while the release that freed them may yet fail.
	freed
	// gone objects can never come back, and linger only while something points at them.
	gone
)

// object has no pointers, so the garbage collector need not visit a million.
type object struct {
	handle  uint64
	size    uint64
	created time.Duration
	serial  uint64
	owner   uint64
	posting uint64 // the journal's number for its free

	// references may fall below 0 once it is freed, until releases are undone.
	references int32
	children   uint32 // live ones
	pins       uint32 // children in any state, and releases that may be undone
	parent     slot
	// next and previous join the objects of one owner in a ring; next also links vacant slots.
	next, previous slot
	site           uint32
	history        uint32
	steps          uint32 // calls on it since its creation
	retainStack    events.StackID
	retainCall     events.CallID
	device         events.DeviceID
	objectType     events.TypeID
	state          objectState
	depth          uint8
	flags          objectFlags
}

type objectFlags uint8

const (
	wasRetained objectFlags = 1 << iota
	isSegment               // of a pool
)

const pageSlots = 1024

// store holds one process's objects in pages, so that growing copies none.
type store struct {
	pages     [][]object
	slots     slot // in the pages, with slot 0
	vacancy   slot
	count     int
	byHandle  index.Table     // live and freed objects
	byOwner   map[uint64]slot // the oldest in each ring
	histories []history       // an object's history is an index plus 1
	spare     []uint32        // histories that are not in use
}

// at returns a pointer that is good until the next add.
func (s *store) at(i slot) *object { return &s.pages[i/pageSlots][i%pageSlots] }

// find returns the slot of a live or freed object, or 0.
func (s *store) find(objectType events.TypeID, handle uint64) slot {
	return s.findHashed(hashOf(objectType, handle), objectType, handle)
}

func hashOf(objectType events.TypeID, handle uint64) uint32 {
	return index.Hash(uint8(objectType), handle)
}

func (s *store) findHashed(hash uint32, objectType events.TypeID, handle uint64) slot {
	return s.byHandle.Find(hash, func(i slot) bool {
		o := s.at(i)
		return o.handle == handle && o.objectType == objectType
	})
}

// add takes a vacant slot, for the caller to fill and then link.
func (s *store) add() (slot, *object) {
	s.count++
	if i := s.vacancy; i != 0 {
		o := s.at(i)
		s.vacancy = o.next
		return i, o
	}
	switch {
	case s.slots == 0:
		s.pages, s.slots = [][]object{make([]object, 1, 4)}, 1 // most processes have few
	case s.slots%pageSlots == 0:
		s.pages = append(s.pages, make([]object, 0, pageSlots))
	}
	page := &s.pages[len(s.pages)-1]
	*page = append(*page, object{})
	s.slots++
	return s.slots - 1, s.at(s.slots - 1)
}

// link enters a new object in the index and with its parent and its owner.
func (s *store) link(i slot, o *object, hash uint32) {
	if o.parent != 0 {
		parent := s.at(o.parent)
		parent.pins++
		o.depth = parent.depth + 1
		if o.state == live {
			parent.children++
		}
	}
	if o.state == gone {
		return
	}
	s.byHandle.Insert(hash, i)
	if o.owner != 0 {
		s.joinOwner(i, o)
	}
}

// joinOwner keeps each ring in order of age, which a checkpoint preserves.
func (s *store) joinOwner(i slot, o *object) {
	first := s.byOwner[o.owner]
	if first == 0 {
		if s.byOwner == nil {
			s.byOwner = map[uint64]slot{}
		}
		s.byOwner[o.owner], o.previous, o.next = i, i, i
		return
	}
	o.previous, o.next = s.at(first).previous, first
	s.at(o.previous).next, s.at(first).previous = i, i
}

// bury makes a freed object gone.
func (s *store) bury(i slot, o *object) {
	o.state = gone
	s.byHandle.Remove(hashOf(o.objectType, o.handle), i)
	if o.owner == 0 {
		return
	}
	previous := s.at(o.previous)
	previous.next, s.at(o.next).previous = o.next, o.previous
	if o.next == i {
		delete(s.byOwner, o.owner)
	} else if previous.serial > o.serial {
		s.byOwner[o.owner] = o.next
	}
}

func (s *store) vacate(i slot, o *object) {
	o.state, o.next, s.vacancy = vacant, s.vacancy, i
	s.count--
}

// liveSince visits the live objects made from a time on, in no useful order.
func (s *store) liveSince(since time.Duration) iter.Seq[*object] {
	return func(yield func(*object) bool) {
		for _, page := range s.pages {
			for i := range page {
				if o := &page[i]; o.state == live && o.created >= since && !yield(o) {
					return
				}
			}
		}
	}
}

// inOrder lists the occupied slots, oldest first and so parents before children.
// place gives each slot's position in that list, from 1.
func (s *store) inOrder() (order, place []slot) {
	order, place = make([]slot, 0, s.count), make([]slot, s.slots+1)
	for i := slot(1); i < s.slots; i++ {
		if s.at(i).state != vacant {
			order = append(order, i)
		}
	}
	slices.SortFunc(order, func(i, j slot) int { return cmp.Compare(s.at(i).serial, s.at(j).serial) })
	for position, i := range order {
		place[i] = slot(position + 1)
	}
	return order, place
}

// adopt adds an object from another store, whose parent is already here.
func (s *store) adopt(from object, past *history) {
	i, o := s.add()
	*o = from
	o.children, o.pins, o.next, o.previous, o.history = 0, 0, 0, 0, 0
	if past != nil {
		*s.addHistory(o) = *past
	}
	s.link(i, o, hashOf(o.objectType, o.handle))
}

func (s *store) sparse() bool { return s.slots > pageSlots && s.count < int(s.slots)/4 }

// compact moves the objects together, and returns the new slot for each old one.
func (s *store) compact() (moved []slot) {
	order, moved := s.inOrder()
	var dense store
	for _, i := range order {
		o := *s.at(i)
		o.parent = moved[o.parent]
		dense.adopt(o, s.historyOf(&o))
	}
	for _, i := range order {
		dense.at(moved[i]).pins = s.at(i).pins
	}
	*s = dense
	return moved
}
