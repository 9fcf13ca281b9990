package recording

import (
	"bytes"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/cli/phases"
)

func encode(t testing.TB, stream []events.Event, flushEvery int) []byte {
	t.Helper()
	var file bytes.Buffer
	w, err := NewWriter(&file, WriterOptions{})
	if err != nil {
		t.Fatal(err)
	}
	for batch := range slices.Chunk(stream, flushEvery) {
		if err := errors.Join(w.Write(batch), w.Flush()); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func decode(file []byte) (stream []events.Event, cutShort bool, err error) {
	r, err := NewReader(bytes.NewReader(file))
	for err == nil {
		var batch []events.Event
		batch, err = r.Next()
		stream = append(stream, batch...)
	}
	if errors.Is(err, io.EOF) {
		return stream, r.CutShort(), nil
	}
	return stream, false, err
}

func assertRoundTrip(t *testing.T, stream []events.Event, flushEvery int) {
	t.Helper()
	got, cutShort, err := decode(encode(t, stream, flushEvery))
	if err != nil || cutShort || len(got) != len(stream) {
		t.Fatalf("read %d of %d events; cut short %v, error %v", len(got), len(stream), cutShort, err)
	}
	for i := range stream {
		if !reflect.DeepEqual(got[i], stream[i]) {
			t.Fatalf("event %d came back as\n%+v %+v, not\n%+v %+v", i, got[i], got[i].Detail, stream[i], stream[i].Detail)
		}
	}
}

// fill sets every field, however deep, to a value that is not zero.
func fill(t testing.TB, value reflect.Value, random *rand.Rand) {
	switch kind := value.Kind(); {
	case value.Type() == reflect.TypeFor[time.Time]():
		value.Set(reflect.ValueOf(time.Unix(random.Int64N(1<<32), random.Int64N(1e9)).UTC()))
	case value.Type() == reflect.TypeFor[events.Detail]():
	case value.CanUint():
		value.SetUint(random.Uint64() | 1)
	case value.CanInt():
		value.SetInt(int64(random.Uint64() | 1))
	case kind == reflect.Bool:
		value.SetBool(true)
	case kind == reflect.String:
		value.SetString(fmt.Sprintf("\xff\x00é%d", random.Uint64()))
	case kind == reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
		fill(t, value.Elem(), random)
	case kind == reflect.Slice:
		value.Set(reflect.MakeSlice(value.Type(), 3, 3))
		for i := range 3 {
			fill(t, value.Index(i), random)
		}
	case kind == reflect.Struct:
		for _, field := range value.Fields() {
			fill(t, field, random)
		}
	default:
		t.Fatalf("the codec has no way to carry a %s", value.Type())
	}
}

func emptyDetails() []events.Detail {
	details := []events.Detail{&events.Checkpoint{}}
	for _, codec := range detailCodecs {
		detail, _ := codec.read(nil)
		details = append(details, detail)
	}
	return details
}

func TestEveryFieldIsCarried(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var stream []events.Event
	for range 20 {
		for _, detail := range emptyDetails() {
			event := events.Event{Detail: detail}
			fill(t, reflect.ValueOf(detail).Elem(), random)
			if _, isCheckpoint := detail.(*events.Checkpoint); !isCheckpoint {
				fill(t, reflect.ValueOf(&event).Elem(), random)
			}
			event.Time = time.Duration(len(stream)) * 999_999_937
			stream = append(stream, event, events.Event{Time: event.Time, Op: event.Op, Call: event.Call})
		}
	}
	assertRoundTrip(t, stream, 7)
}

func TestZeroDetailsAreCarried(t *testing.T) {
	var stream []events.Event
	for _, detail := range emptyDetails()[1:] {
		reflect.ValueOf(detail).Elem().SetZero()
		stream = append(stream, events.Event{Detail: detail})
	}
	assertRoundTrip(t, stream, 100)
}

func TestEveryDetailHasACodec(t *testing.T) {
	var carried, declared []string
	for _, detail := range emptyDetails() {
		carried = append(carried, reflect.TypeOf(detail).Elem().Name())
	}
	sources, _ := filepath.Glob("../../../events/*.go")
	for _, source := range sources {
		file, err := parser.ParseFile(token.NewFileSet(), source, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		for _, declaration := range file.Decls {
			if method, ok := declaration.(*ast.FuncDecl); ok && method.Name.Name == "detail" {
				declared = append(declared, method.Recv.List[0].Type.(*ast.StarExpr).X.(*ast.Ident).Name)
			}
		}
	}
	slices.Sort(carried)
	slices.Sort(declared)
	if !slices.Equal(carried, declared) {
		t.Errorf("the codec carries %v, but the details are %v", carried, declared)
	}
}

// churn is a run that makes and frees buffers of many sizes, in no set order, from
// several threads and sites.
func churn(count int, meanGap time.Duration) []events.Event {
	random := rand.New(rand.NewPCG(3, 4))
	stream := []events.Event{
		{Detail: &events.Start{Time: time.Unix(1_800_000_000, 0).UTC(), Host: "node7", Stacks: true}},
		{Detail: &events.Call{ID: 1, Name: "clCreateBuffer", API: "opencl"}},
		{Detail: &events.Call{ID: 2, Name: "clReleaseMemObject", API: "opencl"}},
		{Detail: &events.Type{ID: 1, Name: "cl_mem", API: "opencl"}},
		{Detail: &events.Device{ID: 1, Key: "name:cpu", Name: "cpu"}},
		{Process: 1, Detail: &events.Process{PID: 42, Name: "sim"}},
	}
	var live, free []uint64
	for i := range uint64(500) {
		free = append(free, 0x55d0_1234_0000+i*0x1d0)
	}
	var now time.Duration
	for len(stream) < count {
		now += time.Duration(random.ExpFloat64() * float64(meanGap))
		e := events.Event{Time: now, Process: 1, Thread: 42 + random.Uint32N(4), Type: 1}
		if len(live) == 0 || (len(free) > 0 && random.IntN(2) == 0) {
			e.Op, e.Call, e.Kind, e.Device, e.Flags = events.OpCreate, 1, events.KindDevice, 1, 1
			e.Stack = 1 + events.StackID(random.IntN(20))
			e.Size = uint64(e.Stack) * 4096 * (1 + random.Uint64N(8))
			e.Handle, free = free[len(free)-1], free[:len(free)-1]
			live = append(live, e.Handle)
		} else {
			at := random.IntN(len(live))
			e.Op, e.Call, e.Handle = events.OpRelease, 2, live[at]
			live, free = slices.Delete(live, at, at+1), append(free, e.Handle)
		}
		stream = append(stream, e)
	}
	return stream
}

func TestALongRunTakesAtMost12BytesAnEvent(t *testing.T) {
	for _, perSecond := range []int{50, 1000, 100_000} {
		stream := churn(50_000, time.Second/time.Duration(perSecond))
		perFlush := perSecond / int(time.Second/flushInterval)
		assertRoundTrip(t, stream, perFlush)
		each := float64(len(encode(t, stream, perFlush))) / float64(len(stream))
		if t.Logf("%d events a second: %.1f bytes each", perSecond, each); each > 12 {
			t.Error("that is over 12")
		}
	}
}

func TestEachFlushReachesALiveReader(t *testing.T) {
	near, far := net.Pipe()
	batches := slices.Collect(slices.Chunk(churn(300, time.Millisecond), 30))
	received := make(chan struct{})
	go func() {
		defer near.Close()
		w, err := NewWriter(near, WriterOptions{Fast: true})
		for i := 0; i < len(batches) && err == nil; i++ {
			err = errors.Join(w.Write(batches[i]), w.Flush())
			<-received
		}
	}()
	r, err := NewReader(far)
	if err != nil {
		t.Fatal(err)
	}
	for i, want := range batches {
		if got, err := r.Next(); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("batch %d: %d events, error %v", i, len(got), err)
		}
		received <- struct{}{}
	}
	if _, err := r.Next(); !errors.Is(err, io.EOF) || !r.CutShort() {
		t.Errorf("a socket that just closes gives %v, cut short %v", err, r.CutShort())
	}
}

func TestLargeDetails(t *testing.T) {
	command := func(size int) []events.Event {
		return []events.Event{{Detail: &events.Process{Command: []string{strings.Repeat("x", size)}}}}
	}
	assertRoundTrip(t, slices.Concat(command(3<<20), command(3<<20), command(3<<20)), 3)
	w, _ := NewWriter(io.Discard, WriterOptions{})
	if err := w.Write(command(5 << 20)); err == nil || !strings.Contains(err.Error(), "the limit is") {
		t.Errorf("a detail that no reader would accept gives %v", err)
	}
}

func TestDecodingAllocatesNothingForAnEvent(t *testing.T) {
	stream := churn(60*blockEvents, time.Microsecond)
	for i := 100; i < len(stream); i += 100 {
		stream[i].Op, stream[i].Detail = events.OpFail, &events.Failure{Error: "CL_OUT_OF_RESOURCES"}
	}
	r, err := NewReader(bytes.NewReader(encode(t, stream, len(stream))))
	if err != nil {
		t.Fatal(err)
	}
	perBlock := testing.AllocsPerRun(50, func() {
		if _, err := r.Next(); err != nil {
			t.Fatal(err)
		}
	})
	if perBlock > 2 {
		t.Errorf("%v allocations for each block of %d events", perBlock, blockEvents)
	}
}

// benchmarkStreams are a real program's loop, and one with sizes, sites, threads and
// handles in random order, which is the hardest to predict.
func benchmarkStreams(b *testing.B, measure func(b *testing.B, stream []events.Event)) {
	const count = 1_000_000
	fixture, err := os.ReadFile(fixturePath)
	if err != nil {
		b.Fatal(err)
	}
	once, _, _ := decode(fixture)
	once = slices.DeleteFunc(once, func(e events.Event) bool { return e.Detail != nil })
	loop, random := make([]events.Event, count), rand.New(rand.NewPCG(7, 8))
	for i := range loop {
		loop[i] = once[i%len(once)]
		loop[i].Time = time.Duration(i*4000 + random.IntN(1000)) // so that times do not repeat too
	}
	b.Run("loop", func(b *testing.B) { measure(b, loop) })
	b.Run("random", func(b *testing.B) { measure(b, churn(count, 30*time.Microsecond)) })
}

func reportCost(b *testing.B, began phases.Cost, count, size int) {
	b.ReportMetric(float64(phases.ProcessClock().CPU-began.CPU)/float64(b.N*count), "CPU-ns/event")
	b.ReportMetric(float64(size)/float64(count), "B/event")
}

func BenchmarkDecode(b *testing.B) {
	benchmarkStreams(b, func(b *testing.B, stream []events.Event) {
		file := encode(b, stream, len(stream))
		runtime.GC()
		began := phases.ProcessClock()
		for b.Loop() {
			r, err := NewReader(bytes.NewReader(file))
			for err == nil {
				_, err = r.Next()
			}
		}
		reportCost(b, began, len(stream), len(file))
	})
}

func BenchmarkEncode(b *testing.B) {
	benchmarkStreams(b, func(b *testing.B, stream []events.Event) {
		runtime.GC()
		size, began := 0, phases.ProcessClock()
		for b.Loop() {
			size = len(encode(b, stream, len(stream)))
		}
		reportCost(b, began, len(stream), size)
	})
}
