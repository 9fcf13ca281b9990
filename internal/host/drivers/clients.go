package drivers

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Only /proc tells who has a DRM device open, and reading all of it at each poll
// would cost far more than tracing does. So a process is searched when it appears,
// then after 1, 2, 4 … polls; in between, only the descriptors found are read.
const (
	youngWait = 8
	maxWait   = 32
	// searchBudget is the descriptors looked at in a poll, for young and for old
	// processes each. The first poll has no limit.
	searchBudget = 128
	// searchOverhead is what listing a process's descriptors costs, in descriptors.
	searchOverhead = 6
)

type clientScanner struct {
	proc      string
	polls     int
	processes map[int]*scannedProcess
	// credit, of the young and of the old, is negative after a large process.
	credit [2]int
	// engines are the clients' counters at the last poll, which was at read.
	engines map[drmClient]map[string]engineTime
	read    time.Time
}

type scannedProcess struct {
	pid             int
	seen, due, wait int      // in polls
	fdinfos         []string // paths, for its DRM descriptors
	broker          bool     // it holds devices on behalf of others
}

// brokers open devices for a display server, and keep a copy of the descriptor.
var brokers = []string{"systemd", "systemd-logind", "elogind", "seatd"}

func newClientScanner(proc string) *clientScanner {
	return &clientScanner{proc: proc, processes: map[int]*scannedProcess{}}
}

// use is what one process holds and does on one device.
type use struct {
	bytes       *uint64
	utilisation *uint8
}

// holdings counts a client that processes share once, for the lowest PID.
func (s *clientScanner) holdings(sharesMemory func(pci string) bool) map[holding]use {
	s.polls++
	s.searchDue(s.listProcesses())
	var holders []*scannedProcess
	for _, process := range s.processes {
		if len(process.fdinfos) > 0 {
			holders = append(holders, process)
		}
	}
	slices.SortFunc(holders, func(a, b *scannedProcess) int { return cmp.Compare(a.rank(), b.rank()) })
	held := map[holding]use{}
	before, elapsed := s.engines, time.Since(s.read)
	s.engines, s.read = map[drmClient]map[string]engineTime{}, time.Now()
	for _, process := range holders {
		for _, path := range process.fdinfos {
			client, now, ok := parseFdinfo(readText(path))
			if !ok || s.engines[client] != nil {
				continue
			}
			s.engines[client] = now.engines
			key := holding{process.pid, client.pci}
			held[key] = use{
				bytes:       plus(held[key].bytes, now.bytes(sharesMemory(client.pci))),
				utilisation: larger(held[key].utilisation, utilisation(before[client], now.engines, elapsed)),
			}
		}
	}
	return held
}

func (p *scannedProcess) rank() int {
	const aboveAnyPID = 1 << 30
	if p.broker {
		return p.pid + aboveAnyPID
	}
	return p.pid
}

// listProcesses returns those whose search is due, the longest overdue first.
func (s *clientScanner) listProcesses() (due []*scannedProcess) {
	for _, name := range listNames(s.proc) {
		if name[0] > '9' {
			continue
		}
		pid, err := strconv.Atoi(name)
		if err != nil {
			continue
		}
		process := s.processes[pid]
		if process == nil {
			process = &scannedProcess{pid: pid, due: s.polls}
			s.processes[pid] = process
		}
		if process.seen = s.polls; process.due <= s.polls {
			due = append(due, process)
		}
	}
	maps.DeleteFunc(s.processes, func(_ int, process *scannedProcess) bool { return process.seen != s.polls })
	slices.SortFunc(due, func(a, b *scannedProcess) int { return cmp.Compare(a.due, b.due) })
	return due
}

func (s *clientScanner) searchDue(due []*scannedProcess) {
	for i := range s.credit {
		s.credit[i] = min(s.credit[i], 0) + searchBudget
	}
	for _, process := range due {
		credit := &s.credit[0]
		if process.wait > youngWait {
			credit = &s.credit[1]
		}
		switch {
		case s.polls == 1:
			s.search(process)
			process.wait = maxWait
		case *credit > 0:
			*credit -= s.search(process)
			process.wait = min(max(1, 2*process.wait), maxWait)
		default:
			continue
		}
		process.due = s.polls + process.wait
	}
}

func (s *clientScanner) search(process *scannedProcess) (cost int) {
	dir := s.proc + "/" + strconv.Itoa(process.pid)
	process.fdinfos = nil
	cost = searchOverhead
	for descriptor := range descriptors(dir) {
		cost++
		if strings.Contains(descriptor.target, "/dev/dri/") {
			process.fdinfos = append(process.fdinfos, descriptor.fdinfo())
		}
	}
	if len(process.fdinfos) > 0 {
		process.broker = slices.Contains(brokers, readText(dir+"/comm"))
	}
	return cost
}
