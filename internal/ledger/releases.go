package ledger

import (
	"slices"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

// cause is what the ledger knows of the call that frees objects.
type cause struct {
	stack  events.StackID
	lent   bool // the stack is an earlier release's
	queued bool
	queue  uint64
}

// causeOf lends a stack to the releases that follow it: sources take only some.
func (p *process) causeOf(e *events.Event) cause {
	if e.Stack != 0 {
		p.releaseStack = e.Stack
	}
	return cause{p.releaseStack, e.Stack == 0, e.Traits&events.Queued != 0, e.Owner}
}

// freedBy is what releases from one stack have freed of a site.
type freedBy struct {
	stack events.StackID
	snapshot.Level
	at       time.Duration
	progress uint64
	// guessed is the part that a run of releases freed before any of the site's had a stack of its own.
	guessed snapshot.Level
}

// noteFree gives the start of a run of releases, which sources may not sample, to the first stack that they do.
func (s *site) noteFree(why cause, bytes uint64, now time.Duration, progress uint64) {
	freed, guessing := snapshot.Level{Objects: 1, Bytes: bytes}, why.lent
	if n := len(s.freedBy); n > 0 {
		last := &s.freedBy[n-1]
		if last.progress == progress {
			guessing = guessing && last.guessed.Objects > 0
			freed, last.Level = plus(freed, last.guessed), minus(last.Level, last.guessed)
		}
		if last.guessed = (snapshot.Level{}); last.Objects == 0 {
			s.freedBy = s.freedBy[:n-1]
		}
	}
	if n := len(s.freedBy); n == 0 || s.freedBy[n-1].stack != why.stack {
		s.freeLastFrom(why.stack)
	}
	last := &s.freedBy[len(s.freedBy)-1]
	if last.Level, last.at, last.progress = plus(last.Level, freed), now, progress; guessing {
		last.guessed = freed
	}
}

// freeLastFrom moves a stack's entry to the end, or adds it there.
func (s *site) freeLastFrom(stack events.StackID) {
	entry := freedBy{stack: stack}
	if i := slices.IndexFunc(s.freedBy, func(f freedBy) bool { return f.stack == stack }); i >= 0 {
		entry = s.freedBy[i]
		s.freedBy = slices.Delete(s.freedBy, i, i+1)
	} else if len(s.freedBy) == maxFreedBy {
		s.freedBy = slices.Delete(s.freedBy, 0, 1)
	}
	s.freedBy = append(s.freedBy, entry)
}

// forgetFree takes a free back from the latest entry that could have it.
func (s *site) forgetFree(level snapshot.Level) {
	for i := len(s.freedBy) - 1; i >= 0; i-- {
		if f := &s.freedBy[i]; f.Objects >= level.Objects && f.Bytes >= level.Bytes {
			f.Level = minus(f.Level, level)
			if f.guessed = lower(f.guessed, f.Level); f.Objects == 0 {
				s.freedBy = slices.Delete(s.freedBy, i, i+1)
			}
			return
		}
	}
}

// extraRelease counts releases of objects that had no reference left.
type extraRelease struct {
	origin
	site  uint32
	count uint64
	first time.Duration
}

func (b *Books) noteExtraRelease(p *process, o *object, e *events.Event) {
	// A retain that was lost would make a proper release look like one too many.
	if p.gaps.hidesFrees() || b.gaps.hidesFrees() {
		return
	}
	from := origin{e.Call, e.Stack}
	i := slices.IndexFunc(p.extraReleases, func(x extraRelease) bool { return x.site == o.site && x.origin == from })
	if i >= 0 {
		p.extraReleases[i].count++
	} else if len(p.extraReleases) < maxExtraReleases {
		p.extraReleases = append(p.extraReleases, extraRelease{from, o.site, 1, b.now})
	}
}

func (v *viewer) extraReleases(p *process) (views []snapshot.ExtraRelease) {
	for _, x := range p.extraReleases {
		views = append(views, snapshot.ExtraRelease{
			Site: snapshot.SiteID(x.site), Call: v.callName(x.call), Count: x.count, First: x.first, Stack: v.stack(x.stack),
		})
	}
	return views
}
