package tally

import (
	"errors"
	"strings"
	"testing"
	"time"
)

func mustCreate(t *testing.T, k *Keeper, entry *Entry, meanwhile func()) *Entry {
	t.Helper()
	if err := k.Create("create", entry, func() (uint64, string) { meanwhile(); return 1, "" }); err != nil {
		t.Fatal(err)
	}
	return entry
}

func mustRelease(t *testing.T, k *Keeper, entry *Entry, meanwhile func()) {
	t.Helper()
	if err := k.Release("release", func() error { meanwhile(); return nil }, entry); err != nil {
		t.Fatal(err)
	}
}

func nothing() {}

func TestPeakIsExactUnlessCallsOverlap(t *testing.T) {
	k := NewKeeper("", "")
	_ = k.Create("create", &Entry{Bytes: 1 << 40}, func() (uint64, string) { return 0, "refused" })
	parent := mustCreate(t, k, &Entry{Bytes: 100}, nothing)
	view := mustCreate(t, k, &Entry{Parent: parent}, nothing)
	mustRelease(t, k, parent, nothing)
	mustRelease(t, k, mustCreate(t, k, &Entry{Bytes: 20}, nothing), nothing)
	if want := (Memory{Allocated: 120, Freed: 20, Allocations: 2, Frees: 1, PeakLow: 120, PeakHigh: 120}); k.book.Memory != want {
		t.Errorf("got %+v, want %+v", k.book.Memory, want)
	}

	mustRelease(t, k, view, func() { mustCreate(t, k, &Entry{Bytes: 110}, nothing) })
	if want := (Memory{Allocated: 230, Freed: 120, Allocations: 3, Frees: 2, PeakLow: 120, PeakHigh: 210}); k.book.Memory != want {
		t.Errorf("with a creation during a release: got %+v, want %+v", k.book.Memory, want)
	}
}

func source(method string, err error, readings ...Reading) ClockSource {
	next := 0
	return ClockSource{method, func() (Reading, error) {
		next++
		return readings[next%len(readings)], err
	}}
}

func TestClockTakesTheTightestReadingOfTheFirstSourceThatWorks(t *testing.T) {
	clock := MeasureClock(
		source("timers", errors.New("CL_INVALID_OPERATION"), Reading{10, 0, 11}),
		source("profiling", nil, Reading{100, 9000, 900}, Reading{1000, 6010, 1020}, Reading{2000, 9000, 2500}),
		source("unused", nil, Reading{1, 1, 1}),
	)
	if clock.Method != "profiling" || clock.Offset != 5000*time.Nanosecond || clock.Uncertainty != 10*time.Nanosecond ||
		len(clock.Refusals) != 1 {
		t.Errorf("got %+v", *clock)
	}
}

func TestAMissingTimeIsNeverReadAsZero(t *testing.T) {
	clock := MeasureClock(source("fails", errors.New("no"), Reading{10, 5, 11}), source("lies", nil, Reading{10, 0, 11}))
	if text := clock.String(); !strings.Contains(text, "unknown") || !strings.Contains(text, "lies: the runtime gave no time") {
		t.Error(text)
	}
}
