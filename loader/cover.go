package loader

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/host/safefile"
	"github.com/gpumemtop/gpumemtop/internal/source/library"
	"github.com/gpumemtop/gpumemtop/internal/source/probes"
)

// maxUses is how many of one process's files can have probes.
const maxUses = 32

var (
	errTooManyFiles = fmt.Errorf("the limit of %d probed files for each process is reached", maxUses)
	errStale        = errors.New("the probes of its last version are still there")
	errChanged      = errors.New("it was overwritten after the process had mapped it")
)

// mayPass reports whether what failed is worth trying again.
func mayPass(err error) bool {
	return errors.Is(err, errRationSpent) || errors.Is(err, errTooManyLinks) ||
		errors.Is(err, safefile.ErrHung) || errors.Is(err, errStale)
}

// isAbsence reports whether a failure only means that the process, or its mapping, has gone.
func isAbsence(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ESRCH) }

// wantedSets says which probes a file is to have now.
func (t *tracker) wantedSets(p *process, u *use) (sets []hookSet) {
	switch {
	case p.parked && p.asksFirst():
		return nil
	case t.isParked(p, u):
		return []hookSet{tripwires}
	case p.deep:
		sets = append(sets, deepHooks)
	}
	if t.isCommand(p) {
		sets = append(sets, privateHooks)
	}
	return append(sets, usualHooks)
}

func (t *tracker) isCommand(p *process) bool { return t.config.Launched && t.family.isCommand(p.PID) }

// needsProbes reports whether there is anything to probe in a file, now or on request.
func (t *tracker) needsProbes(p *process, u *use) bool {
	return u.problem != nil || len(u.learnt) > 0 || slices.ContainsFunc(u.Sites, func(site library.Site) bool {
		return !isPrivate(t.config, site) || t.isCommand(p)
	})
}

// cover gives a process the probes that it lacks, unless it is to be spared.
func (t *tracker) cover(p *process) {
	for _, u := range p.uses {
		if u.finished || !t.needsProbes(p, u) {
			continue
		}
		if !p.screened {
			t.applyScreen(p)
		}
		switch {
		case p.spared != nil:
			t.tellSpared(p, u)
		case u.problem != nil:
			u.finished = true
			gap := events.Gap{Kind: events.GapUnhookedAPI, Detail: fmt.Sprintf("%s was skipped: %v", u.where.path, u.problem)}
			t.tell.gap(p.Process, gap, true)
		case u.closing == 0 && !t.links.isStale(u) && (u.failure == nil || mayPass(u.failure)):
			t.coverUse(p, u)
		}
	}
}

func (t *tracker) coverUse(p *process, u *use) {
	before := u.attached
	u.failure = nil
	for _, set := range t.wantedSets(p, u) {
		if u.attached[set] == nil && u.failure == nil {
			u.attached[set], u.failure = t.attach(p, u, planFor(t.config, &u.Contents, set))
		}
	}
	if t.isParked(p, u) || errors.Is(u.failure, errStale) {
		return
	}
	for _, site := range u.learnt {
		if site.uid == p.ids.Uid && u.failure == nil {
			_, _ = t.attachLookedUp(p, u, site.Site) // a look-up of it will try again, and tell
		}
	}
	if u.failure != nil && (!isAbsence(u.failure) || p.PID == 0) && (u.Runtime || p.PID != 0) {
		t.unprobed(p, u.where.path, u.failure)
	} else if u.Runtime && !u.judged && !u.inherited {
		t.beginTrial(p, u)
	}
	if u.attached != before {
		t.handler.Glimpse(p.Process)
		if t.nameLibrary(u.verdict) {
			t.tell.libraries(slices.Sorted(slices.Values(t.named)))
		}
		t.detach(p, u, &u.attached[tripwires], false)
	}
}

// attach opens the file anew each time, so that we keep no mount busy for longer than its processes do.
func (t *tracker) attach(p *process, u *use, wanted plan) (made *attachment, err error) {
	if wanted.isEmpty() {
		return &attachment{}, nil
	}
	if p.PID == 0 || !t.isRunning(p) {
		return nil, fs.ErrNotExist
	}
	err = t.rations.spend(p.ids.Uid, func() error {
		file, err := t.reopen(p, u)
		if err != nil {
			return err
		}
		defer file.Close()
		if file.matters() && !t.links.hadCode(file.verdict) {
			t.overwritten(inodeOf(u.real))
			return errStale
		}
		t.kernel.mark(p.Serial, probes.BpfMarkHAS_PROBES)
		to := target{pid: p.PID, thread: p.thread, serial: p.Serial, library: u.number, uid: p.ids.Uid}
		made, err = t.links.attach(file, wanted, to)
		return err
	})
	return made, err
}

func (t *tracker) reopen(p *process, u *use) (examined, error) {
	file, err := t.catalog.examine(p.ids.Uid, func() (*openFile, error) { return t.kernel.open(p.PID, u.where) })
	if err == nil && !slices.Equal(file.Sites, u.Sites) {
		file.Close()
		return examined{}, errChanged
	}
	return file, err
}

// detach empties one of a use's places. The file gets no new links until these are gone,
// or calls would be seen twice.
func (t *tracker) detach(p *process, u *use, place **attachment, urgent bool) {
	old := *place
	if *place = nil; old == nil || len(old.links) == 0 {
		return
	}
	blocks := place != &u.attached[tripwires]
	if blocks {
		u.closing++
	}
	t.links.detach(old, urgent, func() {
		if blocks {
			u.closing--
		}
		if t.processes[p.Serial] == p {
			t.cover(p)
		}
	})
}

// uncoverUse takes away all of a file's probes but its tripwires.
func (t *tracker) uncoverUse(p *process, u *use, urgent bool) {
	for set := range tripwires {
		t.detach(p, u, &u.attached[set], urgent)
	}
	for offset, attached := range u.single {
		delete(u.single, offset)
		t.detach(p, u, &attached, urgent)
	}
}

func (t *tracker) uncover(p *process, urgent bool) {
	t.forgetReturnSites(p)
	for _, u := range p.uses {
		t.uncoverUse(p, u, urgent)
		t.detach(p, u, &u.attached[tripwires], urgent)
	}
}

// sweep removes the breakpoints that forked children have inherited and have no links for.
// The kernel does that whenever a link on the same instructions closes.
func (t *tracker) sweep(p *process, u *use, sets ...hookSet) {
	var idle plan
	for _, set := range sets {
		idle.addIdle(planFor(t.config, &u.Contents, set))
	}
	for _, site := range u.learnt {
		if site.uid == p.ids.Uid {
			idle.sites = append(idle.sites, probe{offset: site.Offset, cookie: noRow})
		}
	}
	if idle.isEmpty() {
		return
	}
	if file, err := t.reopen(p, u); err == nil {
		defer file.Close()
		if made, err := t.links.attach(file, idle, target{pid: p.PID, thread: p.thread}); err == nil {
			t.links.detach(made, true, func() {})
		}
	}
}

// overwritten handles a write to a probed file, as by cp. Its probes would land in the
// middle of the new code's instructions.
func (t *tracker) overwritten(file inode) {
	t.links.markStale(file, func() {
		for _, p := range t.processes {
			t.cover(p)
		}
	})
	for _, p := range t.processes {
		u := p.useOf(file)
		if u == nil || !t.links.hadCode(u.verdict) {
			continue
		}
		if t.isRunning(p) { // whether or not it has called: that news may still be on its way
			gap := events.Gap{Kind: events.GapDetached, Detail: u.where.path + " was overwritten while it was in use"}
			t.tell.gap(p.Process, gap, false)
		}
		p.uses = slices.DeleteFunc(slices.Clone(p.uses), func(other *use) bool { return other == u })
		t.uncoverUse(p, u, true)
		t.detach(p, u, &u.attached[tripwires], true)
	}
}
