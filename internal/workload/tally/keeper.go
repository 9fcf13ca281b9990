package tally

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
)

// Entry is one object. Its maker sets the exported fields but for Handle.
type Entry struct {
	Type    string
	Bytes   uint64 // 0 for a view or a bare handle
	Managed bool
	Parent  *Entry
	Handle  uint64
	// OnFree is called before the call that frees the object is made.
	OnFree func()

	serial               uint64
	references, children int
}

// Refusal is a creator's failure. Its name is empty where the runtime gave none.
type Refusal struct{ Call, Name string }

func (r *Refusal) Error() string {
	return fmt.Sprintf("%s failed: %s", r.Call, cmp.Or(r.Name, "no reason given"))
}

// Keeper makes calls and enters them in a book, for any number of threads.
type Keeper struct {
	mutex  sync.Mutex
	book   Book
	live   map[*Entry]struct{}
	serial uint64
	// underway is the bytes that running creators ask for, and settled the bytes
	// freed by calls that have returned.
	underway, settled uint64
	// Two bounds on the peak: by what each creation that worked may have met while it
	// ran, and by all that was ever asked for at once, in vain or not.
	mostMet, mostAsked uint64
}

// NewKeeper starts an empty book.
func NewKeeper(platform, device string) *Keeper {
	return &Keeper{
		book: Book{PID: os.Getpid(), Platform: platform, Device: device, Handles: map[string]Handles{}, Failures: map[string]uint64{}},
		live: map[*Entry]struct{}{},
	}
}

// Edit gives the book to a function while no call is being entered.
func (k *Keeper) Edit(edit func(*Book)) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	edit(&k.book)
}

// Create enters an object with one reference or, if create returns 0 and perhaps
// the name of an error, a failure. It then returns a *Refusal.
func (k *Keeper) Create(call string, entry *Entry, create func() (handle uint64, errorName string)) error {
	k.mutex.Lock()
	k.underway += entry.Bytes
	settled := k.settled
	k.mostAsked = max(k.mostAsked, k.book.Memory.Allocated+k.underway-settled)
	k.mutex.Unlock()

	begin := Now()
	handle, errorName := create()
	end := Now()

	k.mutex.Lock()
	defer k.mutex.Unlock()
	k.underway -= entry.Bytes
	if handle == 0 {
		return k.refuse(Call{call, 0, begin, end}, entry, errorName)
	}
	k.list(Call{call, handle, begin, end})
	k.serial++
	entry.Handle, entry.references, entry.serial = handle, 1, k.serial
	k.live[entry] = struct{}{}
	if entry.Parent != nil {
		entry.Parent.children++
	}
	count := k.book.Handles[entry.Type]
	k.book.Handles[entry.Type] = Handles{count.Created + 1, count.Live + 1}
	if memory := &k.book.Memory; entry.Bytes > 0 {
		memory.Allocations++
		memory.Allocated += entry.Bytes
		if entry.Managed {
			memory.Managed += entry.Bytes
		}
		memory.PeakLow = max(memory.PeakLow, memory.Allocated-memory.Freed)
		k.mostMet = max(k.mostMet, memory.Allocated+k.underway-settled)
		memory.PeakHigh = min(k.mostMet, k.mostAsked)
	}
	return nil
}

// Attempt makes a call that creates nothing. If that returns the name of an error,
// Attempt returns a *Refusal.
func (k *Keeper) Attempt(call string, attempt func() (errorName string)) (err error) {
	begin := Now()
	if errorName := attempt(); errorName != "" {
		k.Edit(func(*Book) { err = k.refuse(Call{call, 0, begin, Now()}, &Entry{}, errorName) })
	}
	return err
}

// refuse enters the failures that concern memory: any of a call that makes a memory
// object, and a lack of memory in the others.
func (k *Keeper) refuse(call Call, entry *Entry, errorName string) error {
	if entry.Type == "cl_mem" || entry.Managed || strings.HasPrefix(errorName, "CL_OUT_OF_") ||
		errorName == "CL_MEM_OBJECT_ALLOCATION_FAILURE" {
		k.list(call)
		k.book.Failures[FailureKey(call.Name, errorName, entry.Bytes)]++
	}
	return &Refusal{call.Name, errorName}
}

// Retain enters one more reference.
func (k *Keeper) Retain(call string, entry *Entry, retain func() error) error {
	begin := Now()
	if err := retain(); err != nil {
		return fmt.Errorf("%s failed: %w", call, err)
	}
	k.Edit(func(*Book) {
		entry.references++
		k.list(Call{call, entry.Handle, begin, Now()})
	})
	return nil
}

// Release enters one reference fewer for each entry. The book is of no use after an error.
func (k *Keeper) Release(call string, release func() error, entries ...*Entry) error {
	var freed uint64
	k.Edit(func(*Book) {
		for _, entry := range entries {
			entry.references--
			freed += k.collect(entry)
		}
	})
	begin := Now()
	if err := release(); err != nil {
		return fmt.Errorf("%s failed: %w", call, err)
	}
	end := Now()
	k.Edit(func(*Book) {
		k.settled += freed
		for _, entry := range entries {
			k.list(Call{call, entry.Handle, begin, end})
		}
	})
	return nil
}

// collect frees an entry that nothing holds, then its parent likewise.
func (k *Keeper) collect(entry *Entry) (freed uint64) {
	for ; entry != nil && entry.references == 0 && entry.children == 0; entry = entry.Parent {
		delete(k.live, entry)
		count := k.book.Handles[entry.Type]
		k.book.Handles[entry.Type] = Handles{count.Created, count.Live - 1}
		if entry.Bytes > 0 {
			k.book.Memory.Frees++
			k.book.Memory.Freed += entry.Bytes
			freed += entry.Bytes
		}
		if entry.OnFree != nil {
			entry.OnFree()
		}
		if entry.Parent != nil {
			entry.Parent.children--
		}
	}
	return freed
}

func (k *Keeper) list(call Call) {
	switch {
	case len(k.book.Calls) < MaxCalls:
		k.book.Calls = append(k.book.Calls, call)
	case k.book.Unlisted == 0 || call.Begin < k.book.Unlisted:
		k.book.Unlisted = call.Begin
	}
}

// References lists each live entry once for each of its references, newest first.
func (k *Keeper) References() (references []*Entry) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	for _, entry := range slices.SortedFunc(maps.Keys(k.live), func(a, b *Entry) int { return cmp.Compare(b.serial, a.serial) }) {
		references = append(references, slices.Repeat([]*Entry{entry}, entry.references)...)
	}
	return references
}
