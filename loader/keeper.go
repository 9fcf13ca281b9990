package loader

import (
	"errors"
	"os"
	"slices"
	"sync"

	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"

	"github.com/gpumemtop/gpumemtop/internal/source/library"
)

const (
	maxLinks = 32768
	// closersAtOnce overlap the grace period that each closing link waits for.
	closersAtOnce = 32
)

var errTooManyLinks = errors.New("the limit of links for each user, or in all, is reached")

// attachment is one set of probes on one file, for one process.
type attachment struct {
	links []link.Link
	// pins keep the breakpoints in a process whose main thread has exited.
	pins    []link.Link
	offsets []uint64
	since   uint64
	file    *probedFile
	uid     uint32
}

// probedFile is a real inode that has links, or had lately.
type probedFile struct {
	sites []library.Site
	// attachments include those that are closing.
	attachments, closing int
	lastClosed           uint64
	writeWatch           int
	// whenClear is set while the links are those of code that has been overwritten.
	whenClear func()
}

// linkKeeper makes and closes links, within a budget, and knows which files have them.
// It is for the tracker's goroutine.
type linkKeeper struct {
	kernel *kernel
	tasks  *taskQueue
	writes *writeWatcher
	files  map[inode]*probedFile

	budget, total int
	byUser        map[uint32]int
	closers       chan struct{}
}

func newLinkKeeper(k *kernel, tasks *taskQueue, overwritten func(inode)) (keeper *linkKeeper, err error) {
	var descriptors unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &descriptors); err != nil {
		return nil, err
	}
	keeper = &linkKeeper{
		kernel: k, tasks: tasks, files: map[inode]*probedFile{}, byUser: map[uint32]int{},
		budget: int(min(maxLinks, descriptors.Cur/4*3)), closers: make(chan struct{}, closersAtOnce),
	}
	keeper.writes, err = watchWrites(func(watchID int) {
		tasks.post(func() {
			for id, file := range keeper.files {
				if file.writeWatch == watchID && file.attachments > 0 {
					overwritten(id)
				}
			}
		})
	})
	return keeper, err
}

func (k *linkKeeper) attach(file examined, wanted plan, to target) (*attachment, error) {
	if k.total >= k.budget || to.uid != 0 && k.byUser[to.uid] >= k.budget/2 {
		return nil, errTooManyLinks
	}
	id := inodeOf(file.openFile.real)
	if k.files[id] == nil {
		k.files[id] = &probedFile{}
	}
	made := &attachment{file: k.files[id], uid: to.uid, offsets: wanted.offsets()}
	if made.file.attachments++; made.file.attachments == 1 {
		made.file.sites, made.file.writeWatch = file.Sites, k.writes.add(file.File)
	}
	var err error
	made.links, err = k.kernel.link(file.File, wanted, to)
	k.charge(to.uid, len(made.links))
	if err == nil && to.thread != to.pid && k.kernel.multi {
		err = k.repin(file.File, made, to.thread)
	}
	if err != nil {
		k.detach(made, true, func() {})
		return nil, err
	}
	made.since = now()
	return made, nil
}

func (k *linkKeeper) charge(uid uint32, links int) {
	k.total += links
	if k.byUser[uid] += links; k.byUser[uid] == 0 {
		delete(k.byUser, uid)
	}
}

// repin keeps the old pins: closing them would sweep other processes' inherited breakpoints for nothing.
func (k *linkKeeper) repin(file *os.File, a *attachment, thread int) error {
	if k.total+len(a.offsets) > k.budget || a.uid != 0 && k.byUser[a.uid]+len(a.offsets) > k.budget/2 {
		return errTooManyLinks
	}
	pins, err := k.kernel.pin(file, a.offsets, thread)
	a.pins = append(a.pins, pins...)
	k.charge(a.uid, len(pins))
	return err
}

// detach returns at once, and posts then once the probes are gone. An urgent one waits for no other.
func (k *linkKeeper) detach(a *attachment, urgent bool, then func()) {
	a.file.closing++
	k.kernel.detaching.Go(func() {
		if !urgent {
			k.closers <- struct{}{}
			defer func() { <-k.closers }()
		}
		var closing sync.WaitGroup
		closing.Go(func() { k.kernel.closeSingles(a.pins) })
		k.kernel.closeLinks(a.links)
		closing.Wait()
		k.tasks.post(func() {
			k.closed(a)
			then()
		})
	})
}

func (k *linkKeeper) closed(a *attachment) {
	k.charge(a.uid, -len(a.links)-len(a.pins))
	file := a.file
	file.closing, file.attachments, file.lastClosed = file.closing-1, file.attachments-1, now()
	if file.attachments > 0 {
		return
	}
	k.writes.remove(file.writeWatch)
	for id, other := range k.files {
		if other == file {
			delete(k.files, id)
		}
	}
	if file.whenClear != nil {
		file.whenClear()
	}
}

// sweptSince reports whether breakpoints without a working link may have been removed from
// a file since a time. The kernel does that whenever any link on it closes.
func (k *linkKeeper) sweptSince(u *use, time uint64) bool {
	file := k.files[inodeOf(u.real)]
	return file == nil || file.closing > 0 || file.lastClosed > time
}

// hadCode reports whether a file's links, if any, were made for this version of it.
func (k *linkKeeper) hadCode(found *verdict) bool {
	file := k.files[inodeOf(found.real)]
	return file == nil || slices.Equal(file.sites, found.Sites)
}

// markStale bars new links until all of a file's are gone. The kernel keeps a copy of each
// probed instruction for as long as any probe is on it, and would run the old one.
func (k *linkKeeper) markStale(id inode, whenClear func()) {
	if file := k.files[id]; file != nil {
		file.whenClear = whenClear
	}
}

func (k *linkKeeper) isStale(u *use) bool {
	file := k.files[inodeOf(u.real)]
	return file != nil && file.whenClear != nil
}
