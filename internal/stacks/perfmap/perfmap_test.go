package perfmap

import (
	"bytes"
	"encoding/binary"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/gpumemtop/gpumemtop/events"
)

const sample = `100 10 JS:~old /src/a.js:1:1
100 10 JS:*decode /my src/a.js:14:16
200 10 LazyCompile:^ node:internal/main:3
0x0000000000000300 0x0000000000000010 void app.Video.select(int, java.lang.String[])
400 10 Video:Select (int)
500 10 Interpreter
510 10 (wrapper managed-to-native) Video:clCreateBuffer (intptr)
ffffffffffffff00 1000 Video:Wraps ()
600 10 JS:~cut /src/a.js:1`

func TestLookup(t *testing.T) {
	want := map[uint64]events.Frame{
		0x10f: {Function: "decode", File: "/my src/a.js", Line: 14}, 0x110: {},
		0x200: {Function: "<anonymous>", File: "node:internal/main", Line: 3},
		0x300: {Function: "app.Video.select"}, 0x400: {Function: "Video:Select"}, 0x500: {}, 0x510: {}, 0x600: {},
	}
	for address, frame := range want {
		if got := Lookup(strings.NewReader(sample), []uint64{address})[address]; got != frame {
			t.Errorf("at %#x: got %+v, want %+v", address, got, frame)
		}
	}
}

// pack writes an int as 32 bits, and ends a string with a NUL.
func pack(fields ...any) (data []byte) {
	for _, field := range fields {
		switch value := field.(type) {
		case int:
			data = binary.LittleEndian.AppendUint32(data, uint32(value))
		case uint64:
			data = binary.LittleEndian.AppendUint64(data, value)
		case string:
			data = append(append(data, value...), 0)
		}
	}
	return data
}

// sampleDump is laid out as Julia 1.12 writes it, and ends within a record.
func sampleDump() []byte {
	record := func(kind int, fields ...any) []byte {
		body := pack(fields...)
		return append(pack(kind, 16+len(body), uint64(0)), body...)
	}
	code := func(start uint64, name string) []byte {
		return record(0, 7, 7, start, start, uint64(0x100), uint64(0), name, "machine code")
	}
	return slices.Concat(
		pack(0x4A695444, 1, 40, 62, 0, 7, uint64(0), uint64(0)),
		record(2, uint64(0x1000), uint64(3),
			uint64(0x1040), 8, 0, "/src/a.jl", uint64(0x1060), 9, 0, "/src/a.jl", uint64(0x1080), 1128, 0, "./array.jl"),
		code(0x1000, "julia_keep_42"),
		code(0x2000, "jfptr_keep_43"),
		record(4, "unwinding information"),
		code(0x3000, "japi1_top-level scope_1"),
		code(0x4000, "julia_unfinished_2")[:60],
	)
}

func TestLookupInDump(t *testing.T) {
	want := map[uint64]events.Frame{
		0x101f: {Function: "keep", File: "/src/a.jl", Line: 8}, 0x1020: {Function: "keep", File: "/src/a.jl", Line: 9},
		0x1040: {Function: "keep", File: "/src/a.jl"}, 0x2000: {}, 0x30ff: {Function: "top-level scope"},
	}
	addresses := append(slices.Sorted(maps.Keys(want)), 0x3100, 0x4000)
	if got := LookupInDump(bytes.NewReader(sampleDump()), addresses); !maps.Equal(got, want) {
		t.Errorf("got %+v\nwant %+v", got, want)
	}
}

func FuzzLookup(f *testing.F) {
	f.Add(sample, uint64(0x100))
	f.Add(string(sampleDump()), uint64(0x1020))
	f.Fuzz(func(t *testing.T, text string, address uint64) {
		frames := Lookup(strings.NewReader(text), []uint64{address})
		maps.Copy(frames, LookupInDump(strings.NewReader(text), []uint64{address}))
		for found, frame := range frames {
			if found != address || len(frame.File) > maxNameBytes {
				t.Errorf("got %+v at %#x", frame, found)
			}
		}
	})
}
