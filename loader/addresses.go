package loader

import (
	"cmp"
	"errors"
	"io/fs"
	"slices"

	"github.com/gpumemtop/gpumemtop/internal/apis"
	"github.com/gpumemtop/gpumemtop/internal/host/procs"
	"github.com/gpumemtop/gpumemtop/internal/host/safefile"
	"github.com/gpumemtop/gpumemtop/internal/source/library"
	"github.com/gpumemtop/gpumemtop/internal/source/probes"
)

// Some places have no symbol, and only a process can show them to us: the functions that a
// look-up returns, and the places that calls return to.

// maxSingles bounds such places in one file of one process.
const maxSingles = 1024

var errNotInAFile = errors.New("it lies in code that no file holds")

// concerns reports whether the tracker must hear of a call.
func concerns(table *apis.Table, record []byte) bool {
	hook := table.Rows[view[probes.BpfRecordHead](record).Row].Hook
	if hook.LookUp.NameArg == 0 {
		return hook.BlindSpot != ""
	}
	_, wanted := lookedUpRow(table, record)
	return wanted
}

func lookedUpRow(table *apis.Table, record []byte) (row int, ok bool) {
	if view[callHead](record).Result == 0 {
		return 0, false
	}
	row, ok = table.RowOf(string(blobOf(record)))
	return row, ok && table.Rows[row].Found == apis.LookedUp
}

func (t *tracker) called(p *process, record []byte) {
	table, call := t.config.Table, view[callHead](record)
	if what := table.Rows[call.Head.Row].BlindSpot; what != "" {
		t.finishBlindSpot(p, what)
	} else if row, ok := lookedUpRow(table, record); ok && p.spared == nil && (!table.Rows[row].Deep || t.config.Deep || p.deep) {
		t.lookedUp(p, row, call.Result, call.Head.Time)
	}
}

// finishBlindSpot takes the probes from files that can tell nothing more.
func (t *tracker) finishBlindSpot(p *process, what string) {
	tellsMore := func(site library.Site) bool { return t.config.Table.Rows[site.Row].BlindSpot != what }
	for _, u := range p.uses {
		if !u.finished && len(u.Sites) > 0 && len(u.single) == 0 && !slices.ContainsFunc(u.Sites, tellsMore) {
			u.finished = true
			t.uncoverUse(p, u, false)
		}
	}
}

// lookedUp probes a function that a process was given at some time. The user's later
// processes get that probe as they map the file.
func (t *tracker) lookedUp(p *process, row int, address, at uint64) {
	place, err := t.placeAt(p, address, true)
	u, offset := place.use, place.offset
	var attached *attachment
	if err == nil {
		// An export has its probe a few instructions in, and its spare place at its start.
		if slices.ContainsFunc(u.Sites, func(site library.Site) bool { return min(site.Offset, site.Spare) == offset }) {
			return
		}
		site := library.Site{Row: row, Offset: offset}
		if attached, err = t.attachLookedUp(p, u, site); err == nil {
			u.learn(learntSite{site, p.ids.Uid})
		}
	}
	switch name := t.config.Table.Rows[row].Symbol; {
	case errors.Is(err, errOurAgent):
	case err != nil:
		t.unprobed(p, "the "+name+" that it looked up", err)
	case attached.since > at:
		t.doubt(p, doubt{"it looked up " + name + ", and may have called it before the probe was in place", false})
	}
}

func (t *tracker) attachLookedUp(p *process, u *use, site library.Site) (*attachment, error) {
	var wanted plan
	wanted.addHook(site, t.config.Table.Rows[site.Row].Hook)
	return t.attachSingle(p, u, site.Offset, wanted)
}

func (t *tracker) attachSingle(p *process, u *use, offset uint64, wanted plan) (attached *attachment, err error) {
	switch attached = u.single[offset]; {
	case attached != nil:
		return attached, nil
	case len(u.single) >= maxSingles || u.closing > 0:
		return nil, errTooManyLinks
	}
	if attached, err = t.attach(p, u, wanted); err != nil {
		return nil, err
	}
	if u.single == nil {
		u.single = map[uint64]*attachment{}
	}
	u.single[offset] = attached
	return attached, nil
}

var errOurAgent = errors.New("it lies in gpumemtop's agent")

// place is an address of a process, in one of its files.
type place struct {
	use    *use
	offset uint64
	code   []byte // a few instructions from there on, unless the file is followed
}

// placeAt finds the file that holds an address. With follow set, we hear from then on of all who map that file.
func (t *tracker) placeAt(p *process, address uint64, follow bool) (found place, err error) {
	const codeBytes = 32
	pid := p.PID
	var file examined
	var code procs.Mapping
	err = t.rations.spend(p.ids.Uid, func() error {
		mappings, err := safefile.Wait(p.ids.Uid, func() ([]procs.Mapping, error) { return procs.Mappings(pid) }, nil)
		if err != nil || !t.isRunning(p) {
			return cmp.Or(err, fs.ErrNotExist)
		}
		at := slices.IndexFunc(mappings, func(m procs.Mapping) bool { return m.Start <= address && address < m.End })
		if at < 0 || !mappings[at].Executable || mappings[at].Inode == 0 {
			return errNotInAFile
		}
		code = mappings[at]
		file, err = t.catalog.examine(p.ids.Uid, func() (*openFile, error) { return t.kernel.openMapped(pid, code.Start, code.End) })
		return err
	})
	if err != nil {
		return found, err
	}
	defer file.Close()
	if file.Agent && follow {
		return found, errOurAgent
	}
	offset := address - code.Start + code.Offset
	real, contents := file.openFile.real, file.verdict
	if follow {
		contents = t.catalog.promote(file)
	} else if contents == irrelevant || contents.Agent {
		contents = &verdict{real: real, path: code.Path}
	}
	u := p.useOf(inodeOf(real))
	if u == nil {
		if u = t.addUse(p, contents, location{key: real, path: code.Path, start: code.Start, end: code.End}); u == nil {
			return found, errTooManyFiles
		}
	}
	if follow {
		if len(u.Sites) == 0 {
			u.verdict = contents
		}
		return place{use: u, offset: offset}, nil
	}
	text, _ := safefile.Wait(p.ids.Uid, func() ([]byte, error) {
		text := make([]byte, codeBytes)
		n, err := file.ReadAt(text, int64(offset))
		return text[:n], err
	}, nil)
	return place{u, offset, text}, nil
}
