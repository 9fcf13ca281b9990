package ledger

import (
	"math"

	"github.com/gpumemtop/gpumemtop/events"
)

// tidyEvery is a number of creations, for streams whose clock stands still.
const tidyEvery = 1 << 22

func (b *Books) create(p *process, e *events.Event) {
	if b.creations++; b.creations%tidyEvery == 0 {
		b.tidy()
	}
	hash := hashOf(e.Type, e.Handle)
	if i := p.objects.findHashed(hash, e.Type, e.Handle); i != 0 {
		b.replace(p, i)
	}
	if !b.roomForObject(p) {
		b.outOfRoom(p, "too many live objects: the newest were left out")
		return
	}
	device := b.knownDevice(e.Device)
	s := b.site(p, e, device)
	if s == nil {
		b.outOfRoom(p, "too many call sites: objects from the newest were left out")
		return
	}
	size := e.Size
	if size > maxSize {
		b.addGap(p, events.GapUnknownSize, "a size larger than any address space was left out")
		size = 0
	}
	var parent slot
	if e.Parent != 0 {
		parent = p.objects.parentFor(e)
	}
	p.serial++
	b.used.objects++
	i, o := p.objects.add()
	*o = object{}
	o.handle, o.size, o.created, o.serial, o.owner = e.Handle, size, b.now, p.serial, e.Owner
	o.references, o.parent, o.site, o.device, o.objectType, o.state = 1, parent, s.id, device, e.Type, live
	p.objects.link(i, o, hash)

	if s.kind != events.KindHeap {
		p.progress++
		p.latestSite, p.releaseStack = s.id, 0
	}
	if s.context {
		p.contextMade = moment{b.now, true}
	}
	s.beforeCreation(b.now, p.pace, size)
	s.device = device
	s.created++
	s.live++
	if s.kind != events.KindNone {
		b.postAllocation(p, s, o)
		if s.inMemory() {
			p.noteFresh(i)
		}
		if p.unrecovered && s.kind != events.KindHeap {
			p.noteSuccess(s, o)
		}
	} else if parent != 0 {
		p.noteMapping(o)
	}
	s.afterCreation(b.now, p.pace)
}

func (s *store) parentFor(e *events.Event) slot {
	parent := s.find(e.ParentType, e.Parent)
	if parent == 0 || s.at(parent).depth >= maxDepth {
		return 0
	}
	return parent
}

// replace clears the way for a new object with the same handle. If the old one
// is live its free was missed, which matters only if it had bytes and the program
// still seemed to hold it.
func (b *Books) replace(p *process, i slot) {
	if o := p.objects.at(i); o.state == live && o.references > 0 && o.size > 0 && p.siteOf(o).kind != events.KindNone {
		b.addGap(p, events.GapLostEvents, handleReused)
	}
	b.destroy(p, i, cause{})
}

func (b *Books) retain(p *process, e *events.Event) {
	i := p.objects.find(e.Type, e.Handle)
	if i == 0 {
		return
	}
	o := p.objects.at(i)
	o.addReference()
	b.noteStep(p, o, e)
	p.objects.noteRetain(o, origin{e.Call, e.Stack})
}

func (o *object) addReference() {
	if o.references < math.MaxInt32 {
		o.references++
	}
}

func (b *Books) release(p *process, e *events.Event) {
	call, why := b.releaseCall(p, e), p.causeOf(e)
	i := p.objects.findHashed(hashOf(e.Type, e.Handle), e.Type, e.Handle)
	if i != 0 {
		o := p.objects.at(i)
		if o.state == live && o.references == 0 || o.references == math.MinInt32 {
			b.noteExtraRelease(p, o, e)
			i = 0
		} else {
			o.references--
			o.pins++
			if o.history != 0 || o.state == live && o.wanted() {
				b.noteStep(p, o, e)
			}
			if o.state == live && !o.wanted() {
				if parent := b.free(p, o, why); parent != nil {
					b.freeUnwanted(p, parent, why)
				}
			}
		}
	} else if t := &b.types[e.Type]; t.Role == events.RoleStorage && t.Pool == "" {
		p.giveBackUnknown()
	}
	if len(call.releases) > 0 {
		b.makeRoomIn(p, call)
	}
	call.releases = append(call.releases, pendingRelease{e.Handle, i, e.Type})
	b.used.pendingReleases++
}

func (o *object) wanted() bool { return o.references > 0 || o.children > 0 }

// freeUnwanted frees an object that nothing holds, and then its parents in turn.
func (b *Books) freeUnwanted(p *process, o *object, why cause) {
	for o != nil && o.state == live && !o.wanted() {
		o = b.free(p, o, why)
	}
}

// free returns the parent that the object no longer holds, or nil.
func (b *Books) free(p *process, o *object, why cause) *object {
	o.state = freed
	s := p.siteOf(o)
	s.live--
	var bytes uint64
	if s.kind != events.KindNone {
		bytes = o.size
		b.postFree(p, s, o)
	}
	if s.kind != events.KindHeap {
		p.turnover++
	}
	s.noteFree(why, bytes, b.now, p.progress)
	if why.queued && s.inMemory() {
		b.enqueue(p, s, why.queue, p.levelOf(o))
	}
	if o.parent == 0 {
		return nil
	}
	parent := p.objects.at(o.parent)
	parent.children--
	return parent
}

// destroy ends an object for good, whatever holds it.
func (b *Books) destroy(p *process, i slot, why cause) {
	o := p.objects.at(i)
	if o.state == live {
		b.freeUnwanted(p, b.free(p, o, why), why)
	}
	p.objects.bury(i, o)
	o.pins++
	b.unpin(p, i)
}

func (b *Books) dropOwned(p *process, e *events.Event) {
	why := p.causeOf(e)
	for i := p.objects.byOwner[e.Owner]; i != 0; i = p.objects.byOwner[e.Owner] {
		b.destroy(p, i, why)
	}
}

// unpin vacates the slot of a dead object if nothing else points at it, and then
// those of its parents in turn.
func (b *Books) unpin(p *process, i slot) {
	for i != 0 {
		o := p.objects.at(i)
		if o.pins--; o.state == live || o.pins > 0 {
			return
		}
		if o.state == freed {
			p.objects.bury(i, o)
		}
		if o.history != 0 {
			p.objects.spare = append(p.objects.spare, o.history)
			b.used.histories--
		}
		p.objects.vacate(i, o)
		b.used.objects--
		i = o.parent
	}
}
