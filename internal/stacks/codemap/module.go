// Package codemap knows what code a process has mapped, now and in the recent past, and
// keeps those files open so that they can be read after it has gone.
package codemap

import (
	"container/list"
	"errors"
	"os"
	"sync"
	"time"

	"github.com/gpumemtop/gpumemtop/internal/host/elffile"
	"github.com/gpumemtop/gpumemtop/internal/host/safefile"
	"github.com/gpumemtop/gpumemtop/internal/stacks/unwind"
)

const (
	maxLooks       = 16 // at once, for one user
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
	identity safefile.Identity
	modules  *Modules

	// Guarded by Modules.mutex.
	files map[opening]*sharedFile
	idle  *list.Element
	elf   *elffile.File

	detectOnce sync.Once
	language   Language
	functions  map[string]elffile.Symbol // for InFunction's goroutine
}

// opening keeps descriptors apart, so that we keep no mount busy for another's sake, and
// charge nobody for another's reads.
type opening struct {
	mount uint64
	user  uint32
}

type sharedFile struct {
	*safefile.File
	opening opening
	module  *Module
	users   int
}

// Modules holds each file once, however many processes map it.
type Modules struct {
	mutex     sync.Mutex
	modules   map[safefile.Identity]*Module
	idle      list.List // of *Module, oldest first
	openFiles int
	rules     map[place]ruleResult
	looks     map[uint32]int // under way, by user
	lookEnded sync.Cond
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
	ms := &Modules{looks: map[uint32]int{}, modules: map[safefile.Identity]*Module{}, rules: map[place]ruleResult{}}
	ms.lookEnded.L = &ms.mutex
	return ms
}

// takeTurn waits until one more of a user's processes may be looked at. A look can hang for good.
func (ms *Modules) takeTurn(user uint32) (end func()) {
	ms.mutex.Lock()
	defer ms.mutex.Unlock()
	for ms.looks[user] >= maxLooks {
		ms.lookEnded.Wait()
	}
	ms.looks[user]++
	return func() {
		ms.mutex.Lock()
		defer ms.mutex.Unlock()
		if ms.looks[user]--; ms.looks[user] == 0 {
			delete(ms.looks, user)
		}
		ms.lookEnded.Broadcast()
	}
}

func (ms *Modules) acquire(user uint32, open func() (*os.File, error)) (*sharedFile, error) {
	opened, err := safefile.Open(user, open)
	if err != nil {
		return nil, err
	}
	ms.mutex.Lock()
	defer ms.mutex.Unlock()
	module, key := ms.modules[opened.Identity], opening{opened.Mount, user}
	if module != nil && module.files[key] != nil {
		opened.Close()
		module.files[key].users++
		return module.files[key], nil
	}
	if ms.openFiles >= maxOpenFiles {
		opened.Close()
		return nil, errTooManyFiles
	}
	if module == nil {
		module = &Module{identity: opened.Identity, modules: ms, files: map[opening]*sharedFile{},
			functions: map[string]elffile.Symbol{}}
		ms.modules[opened.Identity] = module
	}
	if module.idle != nil {
		ms.idle.Remove(module.idle)
		module.idle = nil
	}
	ms.openFiles++
	module.files[key] = &sharedFile{File: opened, opening: key, module: module, users: 1}
	return module.files[key], nil
}

func (ms *Modules) release(f *sharedFile) {
	ms.mutex.Lock()
	defer ms.mutex.Unlock()
	if f.users--; f.users > 0 {
		return
	}
	f.Close()
	ms.openFiles--
	if delete(f.module.files, f.opening); len(f.module.files) == 0 {
		f.module.idle = ms.idle.PushBack(f.module)
	}
	if ms.idle.Len() > maxIdleModules {
		oldest := ms.idle.Remove(ms.idle.Front()).(*Module)
		oldest.elf = nil // caches may still point to the module
		delete(ms.modules, oldest.identity)
	}
}

// anyFile prefers a descriptor that answers.
func (m *Module) anyFile() (found *sharedFile) {
	m.modules.mutex.Lock()
	defer m.modules.mutex.Unlock()
	for _, found = range m.files {
		if !found.Hung() {
			break
		}
	}
	return found
}

// Built returns when the file was last written.
func (m *Module) Built() time.Time { return m.identity.ModTime() }

// Readable reports whether the file can be read now.
func (m *Module) Readable() bool {
	f := m.anyFile()
	return f != nil && !f.Hung()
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
	parsed, err := elffile.Open(m, int64(m.identity.Size))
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
		return nil, safefile.ErrHung
	}
	if len(rules) >= maxRules {
		clear(rules)
	}
	rules[place{m, offset}] = result
	return result.rule, result.err
}

// InFunction reports whether an offset lies in an exported function. It is for one goroutine.
func (m *Module) InFunction(name string, offset uint64) bool {
	parsed, err := m.ELF()
	if err != nil {
		return false
	}
	function, known := m.functions[name]
	if !known {
		function = parsed.FindFunctions(".dynsym", name)[name]
		m.functions[name] = function
	}
	address, _ := parsed.Address(offset)
	return address-function.Address < function.Size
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
