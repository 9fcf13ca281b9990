package ledger

import (
	"cmp"
	"slices"

	"github.com/gpumemtop/gpumemtop/events"
)

// room is something that one user's jobs could otherwise take from everyone's.
type room uint8

const (
	siteRoom room = iota
	stackRoom
)

// load is how much of each room is taken: in sites, and in bytes.
type load [2]int

func (l *load) add(other load, sign int) {
	for i := range l {
		l[i] += sign * other[i]
	}
}

func (p *process) load() load { return load{len(p.sites), p.stacks.bytes} }

type user struct {
	id          userID
	processes   int
	all, exited load
}

type userID uint64

const unknownUser userID = 1 << 32

func userOf(identity *events.Process) userID {
	if identity.UID == nil {
		return unknownUser
	}
	return userID(*identity.UID)
}

// charge enters a change of a process's load.
func (b *Books) charge(p *process, change load) { b.post(p, change, 1) }

func (b *Books) post(p *process, change load, sign int) {
	b.used.load.add(change, sign)
	p.user.all.add(change, sign)
	if p.exited {
		p.user.exited.add(change, sign)
	}
}

// joinUser puts a process and its load with the user that its identity names.
func (b *Books) joinUser(p *process) {
	id := userOf(&p.identity)
	if b.users[id] == nil {
		b.users[id] = &user{id: id}
	}
	p.user = b.users[id]
	p.user.processes++
	b.charge(p, p.load())
}

func (b *Books) leaveUser(p *process) {
	b.post(p, p.load(), -1)
	if p.user.processes--; p.user.processes == 0 {
		delete(b.users, p.user.id)
	}
}

// admit reports whether a process may take more of a room. Once that is full, the
// exited processes of the user who has most of it give way. After that, only a user
// or a process that has little gets more.
func (b *Books) admit(p *process, r room) bool {
	limit := [...]int{siteRoom: b.limits.sites, stackRoom: b.limits.stackBytes}[r]
	for b.used.load[r] >= limit {
		// Where the living fill the room, the end of a small job is not worth losing.
		if u := b.heaviestUser(r); u == nil || u.exited[r] <= limit/userShare || !b.forgetSome(u) {
			break
		}
	}
	if p.load()[r] < limit/processShare {
		limit *= 2
	} else if p.user.all[r] < limit/userShare {
		limit += limit / 2
	} else {
		return b.used.load[r] < limit && b.processByID[p.id] == p
	}
	for b.used.load[r] >= limit && b.forgetSome(nil) {
	}
	return b.used.load[r] < limit && b.processByID[p.id] == p
}

func (b *Books) heaviestUser(r room) (heaviest *user) {
	for _, u := range b.users {
		if heaviest == nil || cmp.Or(cmp.Compare(u.all[r], heaviest.all[r]), cmp.Compare(u.id, heaviest.id)) > 0 {
			heaviest = u
		}
	}
	return heaviest
}

// roomForObject lets a process that has few objects go beyond the limit for all.
func (b *Books) roomForObject(p *process) bool {
	count, limit := p.objects.count, b.limits.objects
	return count < b.limits.objectsPerProcess && (b.used.objects < limit ||
		count < limit/processShare && b.used.objects < limit+limit/4)
}

// interest ranks exited processes by how much a report would lose with them.
type interest struct {
	ranOut, failedOrUnsure int
	held, handles          uint64
	mostOfOneSite          uint64
}

// manyObjects of one site may be a leak that the program's shutdown cleared away.
const manyObjects = 8

func (b *Books) interestIn(p *process) (i interest) {
	if p.ranOutOfMemory() {
		i.ranOut = 1
	}
	if len(p.failures)+len(p.extraReleases)+len(b.ownGaps(p)) > 0 {
		i.failedOrUnsure = 1
	}
	for _, s := range p.sites {
		i.held, i.handles = i.held+s.usage.Outstanding, i.handles+s.live
		if s.peakLive >= manyObjects {
			i.mostOfOneSite = max(i.mostOfOneSite, s.peakLive)
		}
	}
	return i
}

func (i interest) compare(j interest) int {
	return cmp.Or(cmp.Compare(i.ranOut, j.ranOut), cmp.Compare(i.held, j.held), cmp.Compare(i.mostOfOneSite, j.mostOfOneSite),
		cmp.Compare(i.handles, j.handles), cmp.Compare(i.failedOrUnsure, j.failedOrUnsure))
}

// forgetSome drops exited processes of a user, or of anyone if that is nil, and reports
// whether there were any. Of the older half, it takes those of least interest. It takes
// many at once, since it visits all that remain.
func (b *Books) forgetSome(of *user) bool {
	if b.used.exited == 0 {
		return false
	}
	exited := slices.DeleteFunc(slices.Clone(b.processes), func(p *process) bool { return !p.exited || of != nil && p.user != of })
	if len(exited) == 0 {
		return false
	}
	slices.SortStableFunc(exited, func(p, q *process) int { return cmp.Compare(p.exitedAt, q.exitedAt) })
	older := exited[:(len(exited)+1)/2]
	interests := make(map[*process]interest, len(older))
	for _, p := range older {
		interests[p] = b.interestIn(p)
	}
	slices.SortStableFunc(older, func(p, q *process) int { return interests[p].compare(interests[q]) })
	for _, p := range older[:1+len(exited)/16] {
		b.forget(p, interests[p] != interest{})
	}
	b.processes = slices.DeleteFunc(b.processes, func(p *process) bool { return b.processByID[p.id] == nil })
	b.lastProcess = nil
	return true
}

func (b *Books) forget(p *process, untidy bool) {
	if p.listed() {
		b.jointGaps.addAll(b.ownGaps(p))
		if b.forgotten++; untidy {
			b.forgottenUntidy++
		}
	}
	delete(b.processByID, p.id)
	b.leaveUser(p)
	b.used.exited--
	b.used.failures -= len(p.failures)
	for i := range p.failures {
		b.used.parts -= p.failures[i].state.size()
	}
	for _, s := range p.sites {
		b.used.remains -= len(s.remains)
	}
	for id := range p.stacks.stacks {
		delete(b.stackTables, id)
	}
}
