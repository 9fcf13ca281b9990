// Package image knows what code a process has mapped, now and in the recent past, and
// keeps those files open so that they can be read after it has gone.
package image

import (
	"container/list"
	"errors"
	"os"
	"sync"

	"github.com/gpumemtop/gpumemtop/internal/host/elffile"
	"github.com/gpumemtop/gpumemtop/internal/stacks/unwind"
)

const (
	maxLooks       = 64
	maxOpenFiles   = 8192
	maxIdleModules = 256
	maxRules       = 1 << 17 // of all modules together
)

var (
	errClosed       = errors.New("the file is no longer open")
	errTooManyFiles = errors.New("too many files are open")
)

// Module is an executable or library. What was parsed of it outlives its processes, so
// that the next one finds it ready, but no descriptor does.
type Module struct {
	identity identity
	modules  *Modules

	// Guarded by Modules.mutex.
	files map[uint64]*sharedFile // by mount, so that we keep none busy for another's sake
	idle  *list.Element
	elf   *elffile.File

	detectOnce sync.Once
	language   Language
}

type sharedFile struct {
	*file
	module *Module
	users  int
}

// Modules holds each file once, however many processes map it.
type Modules struct {
	looks chan struct{} // one for each process that is being looked at

	mutex     sync.Mutex
	modules   map[identity]*Module
	idle      list.List // of *Module, oldest first
	openFiles int
	rules     map[place]ruleResult
}

type place struct {
	module *Module
	offset uint64
}

type ruleResult struct {
	rule *unwind.Rule
	err  error
}

// NewModules returns an empty cache.
func NewModules() *Modules {
	return &Modules{looks: make(chan struct{}, maxLooks), modules: map[identity]*Module{}, rules: map[place]ruleResult{}}
}

func (ms *Modules) acquire(open func() (*os.File, error)) (*sharedFile, error) {
	opened, err := openFile(open)
	if err != nil {
		return nil, err
	}
	ms.mutex.Lock()
	defer ms.mutex.Unlock()
	module := ms.modules[opened.identity]
	if module != nil && module.files[opened.mount] != nil {
		opened.close()
		module.files[opened.mount].users++
		return module.files[opened.mount], nil
	}
	if ms.openFiles >= maxOpenFiles {
		opened.close()
		return nil, errTooManyFiles
	}
	if module == nil {
		module = &Module{identity: opened.identity, modules: ms, files: map[uint64]*sharedFile{}}
		ms.modules[opened.identity] = module
	}
	if module.idle != nil {
		ms.idle.Remove(module.idle)
		module.idle = nil
	}
	ms.openFiles++
	module.files[opened.mount] = &sharedFile{file: opened, module: module, users: 1}
	return module.files[opened.mount], nil
}

func (ms *Modules) release(f *sharedFile) {
	ms.mutex.Lock()
	defer ms.mutex.Unlock()
	if f.users--; f.users > 0 {
		return
	}
	f.close()
	ms.openFiles--
	if delete(f.module.files, f.mount); len(f.module.files) == 0 {
		f.module.idle = ms.idle.PushBack(f.module)
	}
	if ms.idle.Len() > maxIdleModules {
		oldest := ms.idle.Remove(ms.idle.Front()).(*Module)
		oldest.elf = nil // caches may still point to the module
		delete(ms.modules, oldest.identity)
	}
}

func (m *Module) anyFile() *sharedFile {
	m.modules.mutex.Lock()
	defer m.modules.mutex.Unlock()
	for _, f := range m.files {
		return f
	}
	return nil
}

// Readable reports whether the file can be read now.
func (m *Module) Readable() bool {
	f := m.anyFile()
	return f != nil && !f.isHung()
}

// ReadAt reads through any process's descriptor.
func (m *Module) ReadAt(data []byte, offset int64) (int, error) {
	for {
		f := m.anyFile()
		if f == nil {
			return 0, errClosed
		}
		if n, err := f.ReadAt(data, offset); !errors.Is(err, os.ErrClosed) {
			return n, err
		}
	}
}

// ELF returns the file's headers.
func (m *Module) ELF() (*elffile.File, error) {
	m.modules.mutex.Lock()
	parsed := m.elf
	m.modules.mutex.Unlock()
	if parsed != nil {
		return parsed, nil
	}
	parsed, err := elffile.Open(m, int64(m.identity.size))
	if m.Readable() {
		m.modules.mutex.Lock()
		m.elf = parsed
		m.modules.mutex.Unlock()
	}
	return parsed, err
}

// Rule returns the unwind rule for an offset in the file. It is for one goroutine.
func (m *Module) Rule(offset uint64) (*unwind.Rule, error) {
	rules := m.modules.rules
	result, known := rules[place{m, offset}]
	if known {
		return result.rule, result.err
	}
	if result.rule, result.err = m.findRule(offset); result.err != nil && !m.Readable() {
		return nil, ErrHung
	}
	if len(rules) >= maxRules {
		clear(rules)
	}
	rules[place{m, offset}] = result
	return result.rule, result.err
}

func (m *Module) findRule(offset uint64) (*unwind.Rule, error) {
	parsed, err := m.ELF()
	if err != nil {
		return nil, err
	}
	address, linked := parsed.Address(offset)
	if !linked {
		return nil, unwind.ErrNoRule
	}
	rule, err := unwind.Find(parsed, address)
	if err != nil {
		if runtime := m.Language().Go; runtime != nil && address >= runtime.CgoCall && address < runtime.CgoCallEnd {
			return nil, ErrCgoCall
		}
	}
	return rule, err
}
