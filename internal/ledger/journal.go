package ledger

import (
	"iter"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
)

const journalLength = 4096

// posting is one change to the accounts.
type posting struct {
	at      time.Duration
	change  int64
	process events.ProcessID
	site    uint32
	device  events.DeviceID
	class
}

// journal keeps the latest postings, so that the peaks can be worked out again
// when a release fails.
type journal struct {
	count    uint64
	postings [journalLength]posting
}

// add returns the new posting's number.
func (j *journal) add(at time.Duration, process events.ProcessID, site uint32, class class, device events.DeviceID,
	change int64) uint64 {
	q := j.posting(j.count)
	q.at, q.change, q.process, q.site, q.device, q.class = at, change, process, site, device, class
	j.count++
	return j.count - 1
}

func (j *journal) posting(number uint64) *posting { return &j.postings[number%journalLength] }

func (j *journal) has(number uint64) bool {
	return number < j.count && j.count-number <= journalLength
}

// cancel strikes out a posting, and reports whether it was still there.
func (j *journal) cancel(number uint64) bool {
	if j.has(number) {
		j.posting(number).change = 0
	}
	return j.has(number)
}

// backTo visits the postings that came after one, the latest first.
func (j *journal) backTo(first uint64) iter.Seq[*posting] {
	return func(yield func(*posting) bool) {
		for number := j.count - 1; j.has(first) && number > first && yield(j.posting(number)); number-- {
		}
	}
}

// correctPeak walks back from an account's present level to a cancelled posting. If
// the peak moves, it returns the posting that made it.
func (j *journal) correctPeak(u *usage, cancelled uint64, now time.Duration, counts func(*posting) bool) (peak uint64, moved bool) {
	level := u.Outstanding
	for number := j.count - 1; j.has(cancelled) && number > cancelled; number-- {
		q := j.posting(number)
		if !counts(q) {
			continue
		}
		if q.change > 0 && (level > u.Peak || level == u.Peak && q.at < u.PeakAt) {
			u.Peak, u.PeakAt, peak, moved = level, q.at, number, true
		}
		level -= uint64(q.change)
	}
	if u.notePeak(now) {
		return j.count - 1, true
	}
	return peak, moved
}
