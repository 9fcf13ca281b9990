package codemap

import (
	"errors"
	"path"
	"strings"

	"github.com/gpumemtop/gpumemtop/internal/source/probes"
	"github.com/gpumemtop/gpumemtop/internal/stacks/cpython"
	"github.com/gpumemtop/gpumemtop/internal/stacks/golang"
)

// ErrCgoCall ends the native frames of a call from Go.
var ErrCgoCall = errors.New("the goroutine's frames could not be read")

// Language is the runtime that a module holds, if any.
type Language struct {
	Python *probes.BpfPythonLayout
	// PythonErr says why an interpreter is not supported.
	PythonErr error
	Go        *golang.Runtime
}

// Language looks for a runtime in the module, once.
func (m *Module) Language() Language {
	m.detectOnce.Do(func() {
		parsed, err := m.ELF()
		if err != nil {
			return
		}
		if m.language.Python, err = cpython.Detect(parsed); !errors.Is(err, cpython.ErrNotPython) {
			m.language.PythonErr = err
		} else if golang.Is(parsed) {
			m.language.Go, _ = golang.Detect(parsed) // its stacks will say that they are cut short
		}
	})
	return m.language
}

// IsPythonName reports whether a path is named like the interpreter's own files, as opposed
// to a program that has it built in.
func IsPythonName(location string) bool {
	return strings.HasPrefix(strings.TrimPrefix(path.Base(location), "lib"), "python")
}

func (l Language) settings() *probes.BpfStackRuntime {
	switch {
	case l.Python != nil:
		return &probes.BpfStackRuntime{Language: uint32(probes.BpfStackLanguageSTACK_PYTHON), Python: *l.Python}
	case l.Go != nil:
		return &probes.BpfStackRuntime{Language: uint32(probes.BpfStackLanguageSTACK_GO), GoTlsG: l.Go.TLSG, GoCurg: l.Go.MCurG}
	}
	return nil
}
