package codemap

import (
	"errors"
	"io/fs"
	"math"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gpumemtop/gpumemtop/internal/host/procs"
	"github.com/gpumemtop/gpumemtop/internal/host/safefile"
	"github.com/gpumemtop/gpumemtop/internal/source/probes"
	"github.com/gpumemtop/gpumemtop/internal/stacks/capture"
)

// maxMappings bounds the ranges of code that are kept for one process.
const maxMappings = 2048

// look adds a snapshot, unless the process has gone or has become another program.
func (p *Process) look(pid int) (there bool) {
	defer p.modules.takeTurn(procs.Owner(pid))()
	s := &snapshot{began: capture.Now()}
	listed, err := procs.Mappings(pid)
	if err != nil {
		return !errors.Is(err, fs.ErrNotExist)
	}
	key, started, err := readStat(pid)
	if err != nil || !p.adopt(pid, key, started) {
		return false
	}
	var fresh []*Mapping
	s.mappings, fresh = p.History().reuse(listed)
	s.ended = capture.Now()
	p.useJIT(pid, fresh)
	p.openFiles(pid, fresh)

	p.mutex.Lock()
	var unused []*Mapping
	p.history, unused = p.history.withSnapshot(s)
	p.mutex.Unlock()
	if len(unused) > 0 {
		p.later(func() { p.release(unused...) })
	}
	return true
}

// adopt reports whether an image is the one that was seen first.
func (p *Process) adopt(pid int, key probes.BpfStackImageKey, started time.Time) bool {
	if p.History().StartStack == 0 {
		owner := readOwner(pid, started)
		p.mutex.Lock()
		p.key, p.history.StartStack, p.owner = key, key.StartStack, owner
		p.mutex.Unlock()
	}
	return p.key == key
}

// reuse returns the code among some mappings, and the part of it that is new.
func (h History) reuse(listed []procs.Mapping) (all, fresh []*Mapping) {
	last := new(snapshot)
	if len(h.snapshots) > 0 {
		last = h.snapshots[len(h.snapshots)-1]
	}
	for _, m := range listed {
		if !m.Executable || len(all) == maxMappings {
			continue
		}
		known := last.find(m.Start)
		if known == nil || known.Start != m.Start || known.End != m.End || known.Offset != m.Offset ||
			known.device != m.Device || known.inode != m.Inode || known.Module == nil ||
			h.replaced(m.Start, last.began, math.MaxUint64) {
			known = &Mapping{Start: m.Start, End: m.End, Offset: m.Offset, Path: m.Path, device: m.Device, inode: m.Inode,
				deleted: m.Deleted}
			fresh = append(fresh, known)
		}
		all = append(all, known)
	}
	return all, fresh
}

// openFiles begins with those that may hold a runtime: the probes need it for the first call.
func (p *Process) openFiles(pid int, mappings []*Mapping) {
	mayHoldRuntime := func(m *Mapping) bool {
		return m.Start < p.key.EndCode && p.key.StartCode < m.End || IsPythonName(m.Path)
	}
	first := slices.DeleteFunc(slices.Clone(mappings), func(m *Mapping) bool { return !mayHoldRuntime(m) })
	for i, mapping := range append(first, slices.DeleteFunc(mappings, mayHoldRuntime)...) {
		if mapping.inode == 0 || mapping.IsGenerated() || mapping.IsAgent() {
			continue
		}
		opened, err := p.modules.acquire(p.owner.UID, func() (*os.File, error) { return p.open(pid, mapping) })
		if errors.Is(err, safefile.ErrHung) {
			return
		}
		if err != nil {
			continue
		}
		if mapping.file, mapping.Module = opened, opened.module; i < len(first) {
			p.useRuntime(mapping.Module)
		}
	}
}

// open falls back on the path: the process may have exited or unmapped the file, and only
// root may open a mapping.
func (p *Process) open(pid int, mapping *Mapping) (*os.File, error) {
	opened, err := procs.OpenMapped(pid, mapping.Start, mapping.End)
	root := p.Owner().Root
	if err == nil || root == nil || mapping.deleted {
		return opened, err
	}
	if opened, err = root.Open(mapping.Path); err != nil {
		return nil, err
	}
	var stat unix.Stat_t
	if unix.Fstat(int(opened.Fd()), &stat) != nil || stat.Ino != mapping.inode {
		return nil, errors.Join(fs.ErrNotExist, opened.Close())
	}
	return opened, nil
}

func (p *Process) useJIT(pid int, fresh []*Mapping) {
	jit := detectJIT(pid, fresh)
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if jit == nil || p.history.JIT != nil {
		return
	}
	p.history.JIT = jit
	// Python may come with a JVM inside, and then its frames are the ones to read.
	if !p.hasRuntime && !slices.ContainsFunc(fresh, func(m *Mapping) bool { return IsPythonName(m.Path) }) {
		p.hasRuntime = p.runtimes.Add(p.serial, p.key, &probes.BpfStackRuntime{Language: uint32(probes.BpfStackLanguageSTACK_JIT)})
	}
}

func (p *Process) useRuntime(module *Module) {
	language := module.Language()
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.hasRuntime {
		return
	}
	if language.Python != nil || language.PythonErr != nil {
		p.interpreter = module
	}
	if settings := language.settings(); settings != nil {
		p.hasRuntime = p.runtimes.Add(p.serial, p.key, settings)
	}
}
