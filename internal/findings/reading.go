package findings

import (
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/findings/suppress"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

// reading is what a site's call, type and stack say by themselves.
type reading struct {
	blame
	cache    bool // PyTorch's
	backing  bool // of AMD's OpenCL, whose own sites say more
	hipEntry *events.Frame
	// expected reports whether runtimes or frameworks keep its objects on purpose.
	expected func() bool
}

// readingKey knows a stack by its frames' address, since they never change.
type readingKey struct {
	frames           *events.Frame
	call, objectType string
	kind             events.Kind
}

func (e *Explainer) read(site *snapshot.Site) *reading {
	const mostReadings = 1 << 14
	key := readingKey{call: site.Call, objectType: site.Type, kind: site.Kind}
	if len(site.Stack.Frames) > 0 {
		key.frames = &site.Stack.Frames[0]
	}
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if e.readings == nil || len(e.readings) >= mostReadings {
		e.readings = map[readingKey]*reading{}
	}
	if e.readings[key] == nil {
		bare := &snapshot.Site{Call: site.Call, Type: site.Type, Stack: site.Stack}
		e.readings[key] = &reading{
			blame: blameOf(site.Stack), cache: isPyTorchCache(site), hipEntry: hipEntry(site.Stack),
			backing:  site.API == "hsa" && site.Kind != events.KindNone && passesThrough(site, "libamdocl"),
			expected: sync.OnceValue(func() bool { return suppress.Shipped().Match(bare) }),
		}
	}
	return e.readings[key]
}

func passesThrough(site *snapshot.Site, modulePrefixes ...string) bool {
	return slices.ContainsFunc(site.Stack.Frames, func(f events.Frame) bool { return hasAnyPrefix(path.Base(f.Module), modulePrefixes) })
}

// isPyTorchCache is false for the stream-ordered backend, where each allocation is a tensor.
func isPyTorchCache(site *snapshot.Site) bool {
	return isMemory(site) && !strings.Contains(site.Call, "Async") && passesThrough(site, "libc10_cuda", "libc10_hip")
}
