package findings

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/stacks/origin"
)

// deepestAllocator is how many functions of a project's own allocator are looked past.
const deepestAllocator = 3

var (
	templateArguments = regexp.MustCompile(`<.*>::`)
	nameWords         = regexp.MustCompile(`[A-Z]?[a-z]+|[A-Z]+`)
	// allocatorWords say no more of a function than that it gets device memory.
	allocatorWords = strings.Fields(`alloc allocate allocator malloc calloc new make create get operator checked safe try
		gpu dev device cl ocl cu cuda hip vk buf buffer array tensor vector mem memory ptr empty zeros`)
)

// isAllocatorName is true of gpu_alloc, make_buffer and DeviceArray's constructor, and not of alloc_kv_cache.
func isAllocatorName(f *events.Frame) bool {
	name := origin.ShortName(*f)
	// Namespaces and packages say nothing.
	parts := strings.FieldsFunc(name, func(r rune) bool { return r == ':' || r == '.' })
	if len(parts) > 1 && slices.Contains([]string{"new", "__init__"}, parts[len(parts)-1]) {
		parts = parts[:len(parts)-1] // a constructor goes by its class
	}
	if len(parts) == 0 {
		return false
	}
	found := nameWords.FindAllString(parts[len(parts)-1], -1)
	return len(found) > 0 && !slices.ContainsFunc(found, func(word string) bool {
		return !slices.Contains(allocatorWords, strings.ToLower(word))
	})
}

type function struct{ name, file, module string }

func functionOf(f *events.Frame) function {
	if f.File == "" {
		return function{name: f.Function, module: f.Module}
	}
	return function{name: templateArguments.ReplaceAllString(f.Function, "::"), file: f.File}
}

// nameLines gives each site the line that a person would change. It is the same in all processes.
func nameLines(subjects []*subject) {
	type family struct {
		objectType string
		function
	}
	families := map[family][]*site{}
	for _, s := range subjects {
		for _, at := range s.sites {
			if len(at.frames) > 0 {
				key := family{at.Type, functionOf(at.frames[0].Frame)}
				families[key] = append(families[key], at)
			}
		}
	}
	for _, sites := range families {
		lookPastAllocator(sites)
	}
	for _, s := range subjects {
		for _, at := range s.sites {
			at.nameLine()
		}
	}
}

// lookPastAllocator is given the sites of one function. That is an allocator if it has one line that
// allocates, and either its name says so or its callers, at the first depth where they differ, ask for
// different sizes or treat what they get differently.
func lookPastAllocator(sites []*site) {
	nameAt := func(depth int) {
		for _, at := range sites {
			at.line = min(depth, len(at.frames)-1)
		}
	}
	for depth := 0; depth <= deepestAllocator; depth++ {
		habits := habitsAt(sites, depth)
		if len(habits) != 1 {
			if depth > 0 && len(slices.Compact(habits)) > 1 && !doesManyThings(sites) {
				nameAt(depth)
			}
			return
		}
		if isAllocatorName(sites[0].frames[depth].Frame) {
			nameAt(depth + 1)
		}
	}
}

// habit is how one line uses what it calls.
type habit struct {
	largest uint64
	keeps   bool
}

// habitsAt has one for each line at some depth of the sites' frames. It is nil if one has none that deep.
func habitsAt(sites []*site, depth int) []habit {
	habits := map[string]habit{}
	for _, at := range sites {
		if len(at.frames) <= depth {
			return nil
		}
		key := at.frames[depth].key
		habits[key] = habit{max(habits[key].largest, at.Trend.LargestSize), habits[key].keeps || at.kept.Objects > at.Created/2}
	}
	return slices.Collect(maps.Values(habits))
}

// doesManyThings tells a line that runs a model or a library, and so allocates in many ways, from an allocator's.
func doesManyThings(sites []*site) bool {
	const most = 4
	ways := map[uint64]bool{}
	for _, at := range sites {
		ways[at.way] = true
	}
	return len(ways) > most
}

// lineOf is the line to change for a call that made nothing. It looks past the allocators that the sites have shown.
func (s *subject) lineOf(stack events.Stack) events.Frame {
	frames := userFrames(stack, origin.Of(stack))
	for i, f := range frames {
		isPast := func(at *site) bool {
			return slices.ContainsFunc(at.frames[:at.line], func(inner userFrame) bool { return inner.key == f.key })
		}
		if i == len(frames)-1 || !slices.ContainsFunc(s.sites, isPast) {
			return *f.Frame
		}
	}
	return events.Frame{}
}

func (s *site) nameLine() {
	if len(s.frames) == 0 {
		s.LineLabel = cmp.Or(s.Call, "an unknown call")
		s.LineKey = s.LineLabel
		return
	}
	s.LineFrame, s.LineKey = *s.frames[s.line].Frame, s.frames[s.line].key
	s.LineLabel = origin.Label(s.LineFrame)
}
