package ledger

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

// bound follows memory and backlog together. While there is no backlog it rests,
// since the peak of the memory then says the same.
type bound struct {
	bytes uint64 // of the backlog
	peak  uint64
}

// backlog is a process's freed storage that unfinished commands may still use.
type backlog struct {
	bound
	objects uint64
	peakAt  time.Duration
	atPeak  snapshot.Level
	epoch   uint64
	// byQueue has each site's part. Only the settling of all queues reaches queue 0.
	byQueue map[uint64]map[uint32]snapshot.Level
	entries int
}

func (b *Books) enqueue(p *process, s *site, queue uint64, level snapshot.Level) {
	l := &p.backlog
	if _, known := l.byQueue[queue][s.id]; !known && l.entries >= maxBacklogEntries {
		queue = 0 // it then stays for longer, and the bound still holds
	}
	if l.byQueue == nil {
		l.byQueue = map[uint64]map[uint32]snapshot.Level{}
	}
	if l.byQueue[queue] == nil {
		l.byQueue[queue] = map[uint32]snapshot.Level{}
	}
	parts := l.byQueue[queue]
	before, known := parts[s.id]
	if !known {
		l.entries++
	}
	b.mark(p, s)
	parts[s.id], s.queued = plus(before, level), plus(s.queued, level)
	l.objects += level.Objects
	l.bytes += level.Bytes
	b.backlog.bytes += level.Bytes
}

// settleQueue takes 0 for all queues.
func (b *Books) settleQueue(p *process, queue uint64) {
	if queue != 0 {
		b.drain(p, queue)
		return
	}
	for queue := range p.backlog.byQueue {
		b.drain(p, queue)
	}
}

func (b *Books) drain(p *process, queue uint64) {
	l := &p.backlog
	for id, level := range l.byQueue[queue] {
		s := p.siteNumbered(id)
		b.mark(p, s)
		s.queued = minus(s.queued, level)
		l.entries--
		l.objects -= level.Objects
		l.bytes -= level.Bytes
		b.backlog.bytes -= level.Bytes
	}
	delete(l.byQueue, queue)
}

func (b *Books) raiseBounds(p *process) {
	if b.backlog.bytes > 0 {
		b.backlog.peak = max(b.backlog.peak, b.total.Outstanding+b.backlog.bytes)
	}
	if l := &p.backlog; l.bytes > 0 && p.memory.Outstanding+l.bytes > l.peak {
		l.peak, l.peakAt, l.atPeak, l.epoch = p.memory.Outstanding+l.bytes, b.now, l.level(), b.newEpoch()
	}
}

func (l *backlog) level() snapshot.Level { return snapshot.Level{Objects: l.objects, Bytes: l.bytes} }

// backlogMatters reports whether the bound was ever above the process's peak.
func (p *process) backlogMatters() bool { return p.backlog.peak > p.memory.Peak }

func (p *process) viewBacklog() snapshot.Backlog {
	l := &p.backlog
	if !p.backlogMatters() {
		return snapshot.Backlog{Now: l.level(), PeakBound: p.memory.Peak, PeakAt: p.memory.PeakAt}
	}
	return snapshot.Backlog{Now: l.level(), PeakBound: l.peak, PeakAt: l.peakAt, AtPeak: l.atPeak}
}

type backlogEntry struct {
	queue uint64
	part
}

func (l *backlog) sorted() (entries []backlogEntry) {
	for _, queue := range slices.Sorted(maps.Keys(l.byQueue)) {
		for site, level := range l.byQueue[queue] {
			entries = append(entries, backlogEntry{queue, part{site, level}})
		}
	}
	slices.SortFunc(entries, func(a, b backlogEntry) int {
		return cmp.Or(cmp.Compare(a.queue, b.queue),
			cmp.Compare(a.site, b.site))
	})
	return entries
}
