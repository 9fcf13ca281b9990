package findings

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/cli/units"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

const unknownDevice = "unknown"

func number(n uint64) string { return strconv.FormatUint(n, 10) }

func counted(n uint64, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return number(n) + " " + many
}

func byteCount(n float64) string { return units.Bytes(uint64(min(math.Round(n), math.MaxInt64))) }

func wholeNumber(n float64) string {
	if n < 10 && n != math.Round(n) {
		return fmt.Sprintf("%.2g", n)
	}
	return fmt.Sprintf("%.0f", n)
}

func duration(d time.Duration) string {
	switch {
	case d < time.Second:
		return wholeNumber(d.Seconds()*1000) + " ms"
	case d < 2*time.Minute:
		return wholeNumber(d.Seconds()) + " s"
	case d < 2*time.Hour:
		return wholeNumber(d.Minutes()) + " min"
	case d < 48*time.Hour:
		return wholeNumber(d.Hours()) + " h"
	}
	return wholeNumber(d.Hours()/24) + " days"
}

// pace gives a rate only for a span long enough to make one mean something.
func (s *subject) pace(gain float64, span time.Duration, format func(float64) string) string {
	verb := "grows"
	if s.Exited {
		verb = "grew"
	}
	if span < 500*time.Millisecond {
		return fmt.Sprintf("%s by %s in %s", verb, format(gain), duration(span))
	}
	return fmt.Sprintf("%s %s/min for %s", verb, format(gain/span.Minutes()), duration(span))
}

func qualified(bytes uint64, certainty snapshot.Certainty) string {
	switch certainty {
	case snapshot.LowerBound:
		return "at least " + units.Bytes(bytes)
	case snapshot.Doubtful:
		return "about " + units.Bytes(bytes)
	}
	return units.Bytes(bytes)
}

// size writes one of the process's own figures.
func (s *subject) size(bytes uint64) string { return qualified(bytes, s.Certainty) }

func isMemory(site *snapshot.Site) bool { return snapshot.IsMemory(site.Kind) }

func memoryName(site *snapshot.Site) string {
	switch {
	case site.Kind == events.KindHost:
		return "Pinned host memory"
	case site.Kind == events.KindImported:
		return "Imported memory"
	case isPyTorchCache(site):
		return "PyTorch's cache"
	}
	return "Memory"
}

// holding writes "25 cl_command_queue" or "3.0 MiB in 3 cl_mem".
func (s *subject) holding(site *snapshot.Site, level snapshot.Level) string {
	objects := number(level.Objects) + " " + site.Type
	switch {
	case level.Bytes == 0:
		return objects
	case isMemory(site):
		return s.size(level.Bytes) + " in " + objects
	}
	return fmt.Sprintf("%s of %s memory in %s", s.size(level.Bytes), site.Kind, objects)
}

func deviceName(d *snapshot.Device) string {
	switch {
	case d == nil:
		return "an unknown device"
	case d.Name == "":
		return d.Key
	case d.Key == "name:"+d.Name:
		return d.Name
	}
	return d.Name + " at " + d.Key
}

func (g *group) place() string { return placeOf(g.site().Call, g.blame) }

// placeOfSome is the place of some of a group's sites. Where the line is a helper
// that the others reach from elsewhere, the caller is the one to blame.
func (s *subject) placeOfSome(g *group, some []*snapshot.Site) string {
	caller := Describe(s.read(some[0]).caller)
	differs := func(site *snapshot.Site) bool { return Describe(s.read(site).caller) != caller }
	if caller == "" || slices.ContainsFunc(some, differs) || !slices.ContainsFunc(g.sites, differs) {
		return g.place()
	}
	return g.place() + ", called from " + caller
}

// Place says in a few words where a site of an explained snapshot lies.
func Place(site *snapshot.Site) string { return placeOf(site.Call, blameOf(site.Stack)) }

// placeOf puts the user's line first: "make_group (dist.py:141) via ncclCommInitRank in nccl".
func placeOf(call string, b blame) string {
	if call == "" {
		call = "an unknown call"
	}
	if b.origin == (events.Frame{}) {
		return call
	}
	// The entry point of a Python binding is nothing that the user wrote or knows.
	if b.entry != "" && b.entry != bareName(b.origin.Function) && !hasAnyPrefix(b.library, pythonBindings) {
		call = b.entry
	}
	if b.library != "" && b.library != libraryName(b.origin.Module) {
		call += " in " + b.library
	}
	return Describe(b.origin) + " via " + call
}

var pythonBindings = []string{"torch", "pyopencl", "pycuda", "cupy", "numba", "jax", "xla", "tensorflow"}
