package loader

import (
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"

	"github.com/gpumemtop/gpumemtop/internal/apis"
	"github.com/gpumemtop/gpumemtop/internal/host/safefile"
	"github.com/gpumemtop/gpumemtop/internal/source/library"
	"github.com/gpumemtop/gpumemtop/internal/source/probes"
)

const (
	// One user gets a quarter of the tracker's time, and can save up this much.
	maxRation   = 10 * time.Second
	rationShare = 4
	maxVerdicts = 30000
	// maxLearnt bounds the functions that look-ups may teach us in one file, for all users.
	maxLearnt = 4096
)

var errRationSpent = errors.New("this user starts programs faster than they can be probed")

// verdict is what one version of one file turned out to be.
type verdict struct {
	library.Contents
	real probes.BpfFileKey
	path string
	// problem says why a file that is named like a runtime cannot be probed.
	problem  error
	emulator bool
	// learnt are the functions in it that look-ups returned. They are for the tracker's goroutine.
	learnt []learntSite
}

// learntSite holds for one user only: a program can make a look-up return anything.
type learntSite struct {
	library.Site
	uid uint32
}

// matters reports whether we must hear of each process that maps the file.
func (v *verdict) matters() bool { return v != nil && v != irrelevant }

// allocates reports whether a process may get memory through the file's exports.
func (v *verdict) allocates() bool { return v.Counted || v.problem != nil }

func (v *verdict) learn(site learntSite) {
	if len(v.learnt) < maxLearnt && !slices.Contains(v.learnt, site) {
		v.learnt = append(v.learnt, site)
	}
}

// irrelevant is the verdict on nearly every file.
var irrelevant = &verdict{}

// catalog reads each version of each file once.
type catalog struct {
	table     *apis.Table
	inspector *library.Inspector
	// silenced is the probes' set of files whose mappings they do not report.
	silenced *ebpf.Map

	mutex    sync.Mutex
	verdicts map[probes.BpfFileKey]*verdict
}

func newCatalog(table *apis.Table, silenced *ebpf.Map) *catalog {
	return &catalog{
		table: table, inspector: library.NewInspector(table), silenced: silenced, verdicts: map[probes.BpfFileKey]*verdict{},
	}
}

func (c *catalog) known(key probes.BpfFileKey) *verdict {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.verdicts[key]
}

// examined is an open file with its verdict.
type examined struct {
	*openFile
	*verdict
}

// examine opens a file on behalf of a user and judges it. The caller closes it.
func (c *catalog) examine(uid uint32, open func() (*openFile, error)) (examined, error) {
	return safefile.Wait(uid, func() (examined, error) {
		file, err := open()
		if err != nil {
			return examined{}, err
		}
		found, err := c.judge(file)
		if err != nil {
			file.Close()
		}
		return examined{file, found}, err
	}, func(late examined, err error) {
		if err == nil {
			late.Close()
		}
	})
}

// judge fails only where a read does, which says nothing of the file.
func (c *catalog) judge(file *openFile) (*verdict, error) {
	found := c.known(file.real)
	if found == nil {
		found = &verdict{real: file.real, path: file.path}
		name := filepath.Base(file.path)
		contents, err := c.inspector.Inspect(file, int64(file.real.Size))
		switch {
		case errors.Is(err, unix.EIO) || errors.Is(err, unix.ESTALE):
			return nil, err
		case emulatorOf(name) != "":
			found.emulator = true
		case contents != nil:
			found.Contents = *contents
		case err != nil && c.table.NamedLikeRuntime(name):
			found.problem = err
		default:
			found = irrelevant
		}
	}
	c.remember(found, file)
	return found, nil
}

// promote makes a file matter that did not, since a look-up has led into it.
func (c *catalog) promote(file examined) *verdict {
	if file.verdict == irrelevant {
		file.verdict = &verdict{real: file.openFile.real, path: file.openFile.path}
		c.remember(file.verdict, file.openFile)
	}
	return file.verdict
}

// contentsKey is how the set of silenced files is keyed.
func contentsKey(key probes.BpfFileKey) *probes.BpfFileKey {
	key.Address = 0
	return &key
}

func (c *catalog) remember(found *verdict, file *openFile) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	// Builds make new programs without end. Those still in use are soon read again.
	if len(c.verdicts) >= maxVerdicts {
		for key := range c.verdicts {
			_ = c.silenced.Delete(contentsKey(key))
		}
		clear(c.verdicts)
	}
	for _, key := range []probes.BpfFileKey{file.opened, file.real} {
		switch was := c.verdicts[key]; {
		case was == found:
		case found == irrelevant:
			_ = c.silenced.Put(contentsKey(key), uint8(1)) // without it we only hear of the file again
		default:
			_ = c.silenced.Delete(contentsKey(key))
		}
		c.verdicts[key] = found
	}
}

// rations keep one user's programs from holding up those of the others. They hold when
// the time that each has used will have been earned. Nil rations are endless.
type rations map[uint32]time.Time

// spend runs work on a user's behalf, if there is time left for it.
func (r rations) spend(uid uint32, work func() error) error {
	if r == nil || uid == 0 {
		return work()
	}
	began := time.Now()
	if r[uid].Sub(began) > rationShare*maxRation {
		return errRationSpent
	}
	err := work()
	maps.DeleteFunc(r, func(_ uint32, paidUntil time.Time) bool { return paidUntil.Before(began) })
	if r[uid].IsZero() {
		r[uid] = began
	}
	r[uid] = r[uid].Add(rationShare * time.Since(began))
	return err
}
