package recording

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/monitor"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/views/report"
)

const versionOne = magic + "\x01\x00"

func smallRun() []events.Event {
	stream := churn(120, time.Millisecond)
	return slices.Insert(stream, 60, events.Event{Time: stream[59].Time, Detail: &events.Checkpoint{State: []byte("state")}})
}

func TestAFileCutAnywhereGivesItsWholeBlocks(t *testing.T) {
	stream := smallRun()
	file := encode(t, stream, 20)
	longest := 0
	for size := fileHeaderSize; size < len(file); size++ {
		got, cutShort, err := decode(file[:size])
		if err != nil || !cutShort || len(got) < longest || (len(got) > 0 && !reflect.DeepEqual(got, stream[:len(got)])) {
			t.Fatalf("cut at %d: %d events, cut short %v, error %v", size, len(got), cutShort, err)
		}
		longest = len(got)
	}
	if longest != len(stream) {
		t.Errorf("with only its end missing, it gives %d of %d events", longest, len(stream))
	}
}

func TestAChangeToAnyByteIsRefused(t *testing.T) {
	file := encode(t, smallRun(), 20)
	for at := range file {
		changed := slices.Clone(file)
		changed[at] ^= 1 << (at % 8)
		_, _, err := decode(changed)
		if want := []error{ErrForeign, ErrNewer, ErrDamaged}[min(at/len(magic), 1)+min(at/fileHeaderSize, 1)]; !errors.Is(err, want) {
			t.Fatalf("byte %d: %v, not %v", at, err, want)
		}
	}
}

func varints(numbers ...uint64) (data []byte) {
	for _, n := range numbers {
		data = binary.AppendUvarint(data, n)
	}
	return data
}

var testCompressor, _ = zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1))

// block is written from the format's description, without the Writer.
func block(count uint64, times, bodies []byte) []byte {
	payload := testCompressor.EncodeAll(slices.Concat(times, bodies), varints(count, uint64(len(times)), uint64(len(bodies))))
	return appendRecord(nil, 1, payload)
}

func fileOf(records ...[]byte) []byte {
	return appendRecord(slices.Concat([]byte(versionOne), slices.Concat(records...)), 3, nil)
}

func withDetail(detail ...byte) []byte {
	return block(1, varints(7), slices.Concat(varints(0, 0, 1<<11, uint64(len(detail))), detail))
}

func TestWhatALaterReleaseAddsIsSkippedOrRefused(t *testing.T) {
	for name, c := range map[string]struct {
		record []byte
		want   []events.Event // nil for a refusal
	}{
		"an optional record": {slices.Concat(appendRecord(nil, 0xf0, []byte("new")), block(1, varints(7), varints(0, 0, 0))),
			[]events.Event{{Time: 7}}},
		"an essential record": {appendRecord(nil, 0x70, []byte("new")), nil},
		"an optional detail":  {withDetail(0xf0, 1, 2, 3), []events.Event{{Time: 7}}},
		"an essential detail": {withDetail(0x70, 1, 2, 3), nil},
		"a field of a detail": {withDetail(8, 1, 'E', 1, 99, 99),
			[]events.Event{{Time: 7, Detail: &events.Failure{Error: "E", OutOfMemory: true}}}},
		"a field in a list": {withDetail(0x8b, 2, 4, 5, 1, 'a', 99, 2, 6, 0),
			[]events.Event{{Time: 7, Detail: &events.Survivors{Children: []events.Survivor{{PID: 5, Name: "a"}, {PID: 6}}}}}},
		"a field of an event": {block(1, varints(7), varints(1, 3, 1<<1|1<<20, 64, 12345)),
			[]events.Event{{Time: 7, Op: events.OpCreate, Call: 3, Size: 64}}},
	} {
		got, _, err := decode(fileOf(c.record))
		if !reflect.DeepEqual(got, c.want) || errors.Is(err, ErrNewer) != (c.want == nil) {
			t.Errorf("%s: %+v, error %v", name, got, err)
		}
	}
}

func TestBadInputIsRefusedInLittleMemory(t *testing.T) {
	hugeHeader := []byte{1, 0xff, 0xff, 0xff, 0xff, 0, 0, 0, 0, 0}
	hugeHeader[5] = headerCheck(hugeHeader)
	for name, c := range map[string]struct {
		file []byte
		want error
	}{
		"empty":               {nil, ErrForeign},
		"JSON":                {[]byte(`{"schema": 1, "processes": []}`), ErrForeign},
		"a later version":     {[]byte(magic + "\x03\x00"), ErrNewer},
		"a record of 4 GiB":   {slices.Concat([]byte(versionOne), hugeHeader), ErrDamaged},
		"a billion events":    {fileOf(appendRecord(nil, 1, varints(1e9, 1, 1))), ErrDamaged},
		"lengths that wrap":   {fileOf(appendRecord(nil, 1, varints(1, 2, 1<<64-1))), ErrDamaged},
		"a state of a TiB":    {fileOf(appendRecord(nil, 2, varints(0, 1<<40))), ErrDamaged},
		"a state that is not": {fileOf(appendRecord(nil, 2, varints(0, maxStateBytes))), ErrDamaged},
		"a window of 2 GiB": {fileOf(appendRecord(nil, 1,
			append(varints(1, 1, 3), 0x28, 0xb5, 0x2f, 0xfd, 0, 21<<3, 0x21, 0, 0, 0, 0, 0, 0))), ErrDamaged},
		"a list with no items":     {fileOf(withDetail(append([]byte{0x8d}, varints(1<<60)...)...)), ErrDamaged},
		"a clock that wraps":       {fileOf(block(2, varints(1<<62, 1<<62), varints(0, 0, 0, 0, 0, 0))), ErrDamaged},
		"a clock that is set back": {fileOf(block(1, varints(7), varints(0, 0, 0)), appendRecord(nil, 4, varints(6))), ErrDamaged},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, _, err := decode(c.file)
		runtime.ReadMemStats(&after)
		if taken := after.TotalAlloc - before.TotalAlloc; !errors.Is(err, c.want) || taken > 16<<20 {
			t.Errorf("%s: %v, with %d bytes allocated", name, err, taken)
		}
	}
}

// digest takes whatever a file gives as far as a report would.
func digest(t *testing.T, file []byte) {
	stream, _, _ := decode(file)
	if !slices.IsSortedFunc(stream, func(a, b events.Event) int { return int(a.Time - b.Time) }) {
		t.Fatal("time runs backwards")
	}
	books := monitor.New()
	books.Apply(stream)
	in := report.Input{Snapshot: books.Snapshot(snapshot.Query{AllSites: true, Timelines: true})}
	for _, name := range []string{"text", "json", "csv", "pprof", "perfetto", "html"} {
		format, _ := report.FormatNamed(name)
		if err := format.Write(io.Discard, in); err != nil && books.Err() == nil {
			t.Fatalf("%s: %v", name, err)
		}
	}
}

func FuzzReader(f *testing.F) {
	f.Add(encode(f, smallRun(), 20))
	f.Fuzz(digest)
}

// FuzzRecord gets past the checksum, and FuzzBlock past the compression too.
func FuzzRecord(f *testing.F) {
	f.Add(byte(1), block(1, varints(7), varints(0, 0, 0))[recordHeaderSize:])
	f.Add(byte(2), testCompressor.EncodeAll([]byte("state"), varints(0, 5)))
	f.Fuzz(func(t *testing.T, kind byte, payload []byte) {
		digest(t, fileOf(appendRecord(nil, recordKind(kind), payload)))
	})
}

func FuzzBlock(f *testing.F) {
	stream, random := churn(30, time.Second), rand.New(rand.NewPCG(5, 6))
	for _, detail := range emptyDetails()[1:] {
		fill(f, reflect.ValueOf(detail).Elem(), random)
		stream = append(stream, events.Event{Process: 1, Detail: detail})
	}
	var seed blockEncoder
	for i := range stream {
		if err := seed.add(&stream[i]); err != nil {
			f.Fatal(err)
		}
	}
	f.Add(uint16(seed.count), seed.times, seed.bodies)
	f.Fuzz(func(t *testing.T, count uint16, times, bodies []byte) {
		digest(t, fileOf(block(uint64(count), times, bodies)))
	})
}

func TestSkippingKeepsOnlyALeadingCheckpoint(t *testing.T) {
	checkpoint := events.Event{Time: 5, Detail: &events.Checkpoint{State: []byte("state")}}
	r, err := NewReader(bytes.NewReader(encode(t, []events.Event{checkpoint, {Time: 5}, checkpoint, {Time: 6}}, 10)))
	if err != nil {
		t.Fatal(err)
	}
	r.SkipCheckpoints()
	if got := readAll(t, r); !reflect.DeepEqual(got, []events.Event{checkpoint, {Time: 5}, {Time: 6}}) {
		t.Errorf("%+v", got)
	}
}
