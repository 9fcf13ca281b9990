package findings

import (
	"hash/maphash"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/findings/suppress"
	"github.com/gpumemtop/gpumemtop/internal/stacks/origin"
)

// reading is what a site's call, type and stack say by themselves. It outlives the
// snapshot, so it points into none of its stacks.
type reading struct {
	blame origin.Blame
	// frames are the innermost few of the user's own, one for each function of a recursion.
	frames   []userFrame
	way      uint64 // a hash of the frames within the first of those
	test     string
	backing  bool // of AMD's OpenCL, whose own sites say more
	hipEntry *events.Frame
	// shipped says that a shipped suppression matches. That is slow to tell, and seldom asked.
	shipped  bool
	matching sync.Once
}

type userFrame struct {
	*events.Frame
	key string
}

// stackKey knows a stack, which never changes once it has frames. So an Explainer serves one trace.
type stackKey struct {
	process events.ProcessID
	id      events.StackID
	named   bool
}

func (s *site) keyOf(stack events.Stack) stackKey {
	return stackKey{s.process.ID, stack.ID, len(stack.Frames) > 0}
}

type readingKey struct {
	stack            stackKey
	call, objectType string
	kind             events.Kind
}

// remembered bounds each of an Explainer's tables.
const remembered = 1 << 14

func remember[K comparable, V any](e *Explainer, table *map[K]V, key K, work func() V) V {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	value, known := (*table)[key]
	if !known {
		if *table == nil || len(*table) >= remembered {
			*table = map[K]V{}
		}
		value = work()
		(*table)[key] = value
	}
	return value
}

func (e *Explainer) read(s *site) *reading {
	return remember(e, &e.readings, readingKey{s.keyOf(s.Stack), s.Call, s.Type, s.Kind}, func() *reading {
		blame := origin.Of(s.Stack)
		return &reading{
			blame: blame, frames: userFrames(s.Stack, blame), way: wayOf(s.Stack, blame),
			test: testOf(s.Stack), hipEntry: hipEntry(s.Stack),
			backing: s.API == "hsa" && s.Kind != events.KindNone && passesThrough(s.Stack, "libamdocl"),
		}
	})
}

// expected reports whether runtimes or frameworks keep the site's objects on purpose.
func (s *site) expected() bool {
	s.matching.Do(func() { s.shipped = suppress.Shipped().Match(s.Site) })
	return s.shipped
}

func userFrames(stack events.Stack, blame origin.Blame) (frames []userFrame) {
	if blame.Frame == (events.Frame{}) {
		return nil
	}
	frames = []userFrame{{&blame.Frame, origin.Key(blame.Frame)}}
	for _, i := range origin.UserFrames(stack) {
		f, key := &stack.Frames[i], origin.Key(stack.Frames[i])
		known := slices.ContainsFunc(frames, func(u userFrame) bool {
			return u.key == key || f.Function != "" && functionOf(u.Frame) == functionOf(f)
		})
		if !known && len(frames) <= deepestAllocator {
			frames = append(frames, userFrame{new(*f), key})
		}
	}
	return frames
}

var waySeed = maphash.MakeSeed()

func wayOf(stack events.Stack, blame origin.Blame) uint64 {
	var hash maphash.Hash
	hash.SetSeed(waySeed)
	for _, f := range stack.Frames[:max(slices.Index(stack.Frames, blame.Frame), 0)] {
		hash.WriteString(f.Function)
	}
	return hash.Sum64()
}

// testOf names the test on a stack as pytest does.
func testOf(stack events.Stack) string {
	for _, f := range slices.Backward(stack.Frames) {
		file, name := path.Base(f.File), f.Function[strings.LastIndexByte(f.Function, '.')+1:]
		if f.Python && strings.HasPrefix(name, "test") && (strings.HasPrefix(file, "test_") || strings.HasSuffix(file, "_test.py")) {
			return file + "::" + strings.ReplaceAll(f.Function, ".", "::")
		}
	}
	return ""
}

func passesThrough(stack events.Stack, modulePrefix string) bool {
	return slices.ContainsFunc(stack.Frames, func(f events.Frame) bool {
		return strings.HasPrefix(path.Base(f.Module), modulePrefix)
	})
}
