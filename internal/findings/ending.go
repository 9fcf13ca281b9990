package findings

import (
	"regexp"
	"slices"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/stacks/origin"
)

// freer is who decided to free some objects, going by the stack of the release.
type freer uint8

const (
	freerUnknown   freer = iota // there is no stack
	freerProgram                // by a call, or by dropping a name
	freerCollector              // a garbage collector
	freerShutdown               // the language's runtime, once the program's own work was over
)

var (
	shutdownFunctions = []string{
		"exit", "quick_exit", "__run_exit_handlers", "__cxa_finalize", "_dl_fini", "Py_FinalizeEx", "Py_Finalize",
		"jl_atexit_hook", "ijl_atexit_hook", "ruby_cleanup", "lua_close", "perl_destruct", "R_RunExitFinalizers",
		"node::FreeEnvironment", "mono_runtime_cleanup",
	}
	collectorFunctions = []string{
		"gc_collect_main", // the unwinder adds this frame whenever CPython collects
		"collect_with_callback", "gc_collect_with_callback",
		"runtime.runfinq", "runtime.runFinalizers", "runtime.runCleanups", "run_finalizers", "jl_gc_run_pending_finalizers",
		"mono_gc_run_finalize", "v8::internal::GlobalHandles::InvokeSecondPassPhantomCallbacks",
	}
)

func freerOf(stack events.Stack) freer {
	if len(stack.Frames) == 0 {
		return freerUnknown
	}
	found := freerProgram
	for i := range stack.Frames {
		switch f := &stack.Frames[i]; {
		case f.Python || f.User:
		case slices.Contains(shutdownFunctions, origin.BareName(f.Function)):
			return freerShutdown
		case slices.Contains(collectorFunctions, origin.BareName(f.Function)):
			found = freerCollector
		}
	}
	return found
}

// ending is what became of a site's objects.
type ending struct {
	// kept was still held when the program's own work ended.
	// keptAtMost adds what was freed at the very end, without a stack.
	kept, keptAtMost snapshot.Level
	// lingering is kept, and what Python dropped unasked as that work came to its end.
	// returned is the part of it that went as a function returned.
	lingering, returned snapshot.Level
	// scoped is lingering, and what destructors freed as a function that made it returned in the end.
	scoped snapshot.Level
	// lasting is lingering, and what the program itself freed at its end.
	lasting snapshot.Level
	// collected is what a garbage collector freed, as far as is known.
	collected snapshot.Level
}

func (e *Explainer) endingOf(s *site) ending {
	var byShutdown, unknown, unasked, returned, unwound, atEnd, collected snapshot.Level
	p := s.process
	for i := range s.FreedBy {
		by := &s.FreedBy[i]
		who := remember(e, &e.freers, s.keyOf(by.Stack), func() freer { return freerOf(by.Stack) })
		if who == freerCollector {
			collected = plus(collected, by.Level)
		}
		final := p.Exited && p.Progress-by.Progress <= 2+p.Progress/64
		if final && who == freerUnknown {
			unknown = plus(unknown, by.Level)
		}
		switch {
		case who == freerShutdown:
			byShutdown = plus(byShutdown, by.Level)
		case final && s.Origin.Python && who != freerProgram:
			unasked = plus(unasked, by.Level)
		case final && s.Origin.Python && s.freedByReturn(by.Stack):
			unasked, returned = plus(unasked, by.Level), plus(returned, by.Level)
		case final && s.freedByScope(by.Stack):
			unwound, atEnd = plus(unwound, by.Level), plus(atEnd, by.Level)
		case final:
			atEnd = plus(atEnd, by.Level)
		}
	}
	// A tally may reach back to earlier frees, but no more was there than the latest creation left.
	held := func(freed snapshot.Level) snapshot.Level { return lower(plus(s.Trend.Now, freed), s.Trend.Last.Floor) }
	return ending{
		kept: held(byShutdown), keptAtMost: held(plus(byShutdown, unknown)), lingering: held(plus(byShutdown, unasked)),
		scoped: held(plus(plus(byShutdown, unasked), unwound)), lasting: held(plus(plus(byShutdown, unasked), atEnd)),
		returned: returned, collected: collected,
	}
}

// freedByScope reports whether C++ or Rust freed objects because a function that had a hand in
// making them left their owner's scope: it called a destructor, and not a method such as clear.
func (s *site) freedByScope(release events.Stack) bool {
	for i := 1; i < len(release.Frames); i++ {
		caller := functionOf(&release.Frames[i])
		if caller.name != "" && slices.ContainsFunc(s.frames, func(f userFrame) bool { return functionOf(f.Frame) == caller }) {
			return destructor.MatchString(release.Frames[i-1].Function)
		}
	}
	return false
}

var destructor = regexp.MustCompile(`(^|::)(~|drop_in_place)`)

// freedByReturn reports whether Python freed objects because a function that had a
// hand in making them came to its end, as main does with the lists that it filled.
func (s *site) freedByReturn(release events.Stack) bool {
	at := origin.Frame(release)
	sameLine := func(f events.Frame) bool { return f.Python && f.Line == at.Line && f.File == at.File }
	return s.test == "" && !sameLine(s.Origin) && slices.ContainsFunc(s.Stack.Frames, sameLine)
}
