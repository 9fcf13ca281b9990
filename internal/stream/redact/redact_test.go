package redact

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/gpumemtop/gpumemtop/events"
	_ "github.com/gpumemtop/gpumemtop/internal/apis/registry" // tells origin which frames are the runtimes'
	"github.com/gpumemtop/gpumemtop/internal/dev/scripted"
	"github.com/gpumemtop/gpumemtop/internal/ledger/monitor"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/stacks/origin"
)

const secret = "/home/secret (old)/run:secret/x,secret/file name"

// fill puts the secret in every text of a value, but for the fields that are named.
func fill(value reflect.Value, except ...string) {
	switch value.Kind() {
	case reflect.String:
		value.SetString(secret)
	case reflect.Pointer:
		if value.IsNil() {
			value.Set(reflect.New(value.Type().Elem()))
		}
		fill(value.Elem(), except...)
	case reflect.Slice:
		value.Set(reflect.MakeSlice(value.Type(), 1, 1))
		fill(value.Index(0), except...)
	case reflect.Struct:
		for i := range value.NumField() {
			if field := value.Type().Field(i); field.IsExported() && !slices.Contains(except, field.Name) {
				fill(value.Field(i), except...)
			}
		}
	}
}

// The fields that are spared hold our own words, or an ID.
func secretive() *scripted.Trace {
	trace := scripted.New()
	p := trace.Start("sim")
	p.Stack = 1
	p.Buffer(100)
	for _, c := range []struct {
		process events.ProcessID
		detail  events.Detail
	}{
		{0, &events.Start{}}, {0, &events.Libraries{}}, {0, &events.Gap{Kind: events.GapLostEvents, Count: 1}},
		{p.ID, &events.Process{}}, {p.ID, &events.Stack{ID: p.Stack}}, {p.ID, &events.Survivors{}},
		{p.ID, &events.Gap{Kind: events.GapLateAttach, Count: 1}},
	} {
		fill(reflect.ValueOf(c.detail), "Version", "Source", "Kind", "ID", "BuildID", "Purpose")
		trace.Info(c.process, c.detail)
	}
	p.RunOut(scripted.Mem, 1<<40, "CL_MEM_OBJECT_ALLOCATION_FAILURE") // which names its holders
	return trace
}

func everyByte(t *testing.T, stream []events.Event) string {
	var all strings.Builder
	for _, e := range stream {
		if checkpoint, ok := e.Detail.(*events.Checkpoint); ok {
			all.Write(checkpoint.State)
		} else if err := json.NewEncoder(&all).Encode(e); err != nil {
			t.Fatal(err)
		}
	}
	return all.String()
}

func TestNoTextSurvivesInEventsOrCheckpoints(t *testing.T) {
	trace, books := secretive(), monitor.New()
	books.Apply(trace.Events)
	for name, stream := range map[string][]events.Event{"events": trace.Events, "checkpoint": {{Detail: books.Checkpoint()}}} {
		redacted, err := New()(stream)
		if err != nil {
			t.Fatal(err)
		}
		if text := everyByte(t, redacted); strings.Contains(text, "secret") {
			t.Errorf("%s: a secret is left in %q", name, text)
		}
		if !strings.Contains(everyByte(t, stream), "secret") {
			t.Errorf("%s: the original was changed", name)
		}
		after := monitor.New()
		after.Apply(redacted)
		p := after.Snapshot(snapshot.Query{AllSites: true}).Processes[0]
		if p.Memory.Outstanding != 100 || len(p.Failures) != 1 || p.Certainty == snapshot.Exact ||
			p.Sites[0].Stack.Frames[0].File != "file name" {
			t.Errorf("%s: too little is left: %+v", name, p)
		}
	}
}

func TestTheBlameStaysOnTheUsersLine(t *testing.T) {
	own := events.Frame{Function: "step", File: "/home/secret/train.py", Line: 41, Python: true}
	for _, library := range []events.Frame{
		{Function: "forward", File: "/home/secret/lib/python3.12/site-packages/torch/nn/module.py", Python: true},
		{Function: "run", File: "/secret/lib/python3.12/threading.py", Python: true},
		{Function: "alloc", Module: "/secret/site-packages/pyopencl/_cl.so"},
		{Function: "plan", Module: "/usr/lib/x86_64-linux-gnu/libfft.so"},
		{Function: "grow", Module: "/secret/sim", File: "/secret/include/c++/12/vector"},
		{Function: "cudaMalloc<float>", Module: "/secret/sim", File: "/secret/conda/include/cuda_runtime.h"},
		{Function: "secret.org/gpu.New", Module: "/secret/sim", File: "/secret/go/pkg/mod/secret.org/gpu/new.go"},
	} {
		stack := keptStack(&events.Stack{Frames: []events.Frame{library, own}})
		if blamed := origin.Frame(
			*stack,
		); blamed.File != "train.py" ||
			strings.Contains(everyByte(t, []events.Event{{Detail: stack}}), "secret") {
			t.Errorf("%+v is blamed in %+v", blamed, stack)
		}
	}
}

func TestALateTitleIsNotKept(t *testing.T) {
	named := func(name string) events.Event { return events.Event{Process: 1, Detail: &events.Process{Name: name}} }
	redacted, err := New()([]events.Event{named("python3"), named("secret_client")})
	if text := everyByte(t, redacted); err != nil || strings.Count(text, "python3") != 2 {
		t.Errorf("got %s, %v", text, err)
	}
}

func TestNames(t *testing.T) {
	for name, want := range map[string]string{
		"Vec::operator/(float)":             "Vec::operator/(float)",
		"f::{lambda at /a (b)/c.cc:3}::run": "c.cc:3}::run",
		`C:\Users\ana\app.js:7`:             "app.js:7",
	} {
		if got := functionName(name); got != want {
			t.Errorf("%q became %q", name, got)
		}
	}
	titled := keptProcess(
		&events.Process{Name: "sone2", Command: []string{"worker[alice@db.corp:hunter2]", "200"}, Job: "jupyter-alice.service"},
	)
	if titled.Name != "sone2" || !slices.Equal(titled.Command, []string{"sone2"}) || titled.Job != "" {
		t.Errorf("got %+v", titled)
	}
}
