package levels

import (
	"slices"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

// Moments tells what every site held at many instants. Each moment lists only the
// sites that changed since the one before, so adding one costs the same however
// many sites there are. Thinning drops whole moments: those that stay are exact.
type Moments struct {
	Sites   []snapshot.SiteRef
	List    []Moment
	Changes []SiteLevel

	indexes  map[events.ProcessID]map[snapshot.SiteID]int32
	now      []siteState // by index in Sites
	inside   uint64
	insideOf map[events.ProcessID]uint64
	span     time.Duration
}

// Moment is the state after one change.
type Moment struct {
	At time.Duration
	// Total is the memory of all processes, and Inside what is in use in their pools.
	Total, Inside uint64
	// End is where its changes end in Changes. They begin at the End before.
	End  int32
	kept bool // whatever the thinning
}

// SiteLevel is what a site, by its index in Sites, holds from a moment on.
type SiteLevel struct {
	Site  int32
	Bytes uint64
}

type siteState struct {
	bytes  uint64
	inside bool
}

func (m *Moments) add(change snapshot.Change) {
	if change.Site != 0 {
		m.set(snapshot.SiteRef{Process: change.Process, Site: change.Site}, change.Tier, change.SiteBytes)
	} else {
		m.exit(change.Process)
	}
	m.close(change.Time, change.TotalBytes)
}

func (m *Moments) set(site snapshot.SiteRef, tier snapshot.Tier, bytes uint64) {
	index, known := m.indexes[site.Process][site.Site]
	if !known {
		if m.indexes == nil {
			m.indexes, m.insideOf = map[events.ProcessID]map[snapshot.SiteID]int32{}, map[events.ProcessID]uint64{}
		}
		if m.indexes[site.Process] == nil {
			m.indexes[site.Process] = map[snapshot.SiteID]int32{}
		}
		index = int32(len(m.Sites))
		m.indexes[site.Process][site.Site] = index
		m.Sites, m.now = append(m.Sites, site), append(m.now, siteState{inside: tier == snapshot.TierInside})
	}
	m.change(index, bytes)
}

func (m *Moments) change(index int32, bytes uint64) {
	state := &m.now[index]
	if state.bytes == bytes {
		return
	}
	if state.inside {
		m.inside += bytes - state.bytes
		m.insideOf[m.Sites[index].Process] += bytes - state.bytes
	}
	state.bytes = bytes
	m.Changes = append(m.Changes, SiteLevel{index, bytes})
}

func (m *Moments) exit(process events.ProcessID) {
	from := len(m.Changes)
	for _, index := range m.indexes[process] {
		m.change(index, 0)
	}
	slices.SortFunc(m.Changes[from:], func(a, b SiteLevel) int { return int(a.Site - b.Site) })
	delete(m.indexes, process)
	delete(m.insideOf, process)
}

func (m *Moments) close(at time.Duration, total uint64) {
	m.List = append(m.List, Moment{At: at, Total: total, Inside: m.inside, End: int32(len(m.Changes))})
}

// keepAt spares the last moment up to a time from thinning, unless there are very many such.
func (m *Moments) keepAt(at time.Duration) {
	after, _ := slices.BinarySearchFunc(m.List, at+1, func(moment Moment, at time.Duration) int { return int(moment.At - at) })
	if after > 0 {
		m.List[after-1].kept = true
	}
}

// Thin drops moments until both limits hold, or few are left. Of each span of time
// it keeps the lowest, the highest and the last, and of the whole the two peaks.
func (m *Moments) Thin(moments, changes int) {
	const few = 16
	for (len(m.List) > moments || len(m.Changes) > changes) && len(m.List) > few {
		length := m.List[len(m.List)-1].At - m.List[0].At
		if m.span > length {
			for i := range m.List {
				m.List[i].kept = false
			}
		}
		m.span = max(m.span, length/time.Duration(64*len(m.List)), 1)
		if m.thin(m.chosen()); len(m.List) > moments || len(m.Changes) > changes {
			m.span *= 2
		}
	}
}

func (m *Moments) chosen() []bool {
	const mostKept = 64
	chosen := make([]bool, len(m.List))
	weight := func(i int) uint64 { return m.List[i].Total + m.List[i].Inside }
	var low, high, peak, insidePeak, kept int
	for i, moment := range m.List {
		if i > 0 && (moment.At-m.List[0].At)/m.span != (m.List[i-1].At-m.List[0].At)/m.span {
			chosen[low], chosen[high], chosen[i-1] = true, true, true
			low, high = i, i
		}
		if weight(i) < weight(low) {
			low = i
		}
		if weight(i) > weight(high) {
			high = i
		}
		if moment.Total > m.List[peak].Total {
			peak = i
		}
		if moment.Inside > m.List[insidePeak].Inside {
			insidePeak = i
		}
		if moment.kept && kept < mostKept {
			chosen[i], kept = true, kept+1
		}
	}
	for _, i := range []int{0, low, high, peak, insidePeak, len(m.List) - 1} {
		chosen[i] = true
	}
	return chosen
}

// thin folds the changes of each dropped moment into the next that stays, in place.
func (m *Moments) thin(chosen []bool) {
	before, pending := make([]uint64, len(m.Sites)), make([]uint64, len(m.Sites))
	waiting := make([]bool, len(m.Sites))
	var touched []int32
	list, changes, from := m.List[:0], m.Changes[:0], int32(0)
	for i, moment := range m.List {
		for _, change := range m.Changes[from:moment.End] {
			if pending[change.Site] = change.Bytes; !waiting[change.Site] {
				waiting[change.Site], touched = true, append(touched, change.Site)
			}
		}
		if from = moment.End; !chosen[i] {
			continue
		}
		for _, site := range touched {
			if waiting[site] = false; pending[site] != before[site] {
				before[site], changes = pending[site], append(changes, SiteLevel{site, pending[site]})
			}
		}
		touched, moment.End = touched[:0], int32(len(changes))
		list = append(list, moment)
	}
	m.List, m.Changes = list, changes
}
