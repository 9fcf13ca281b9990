package perfmap

import (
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
600 10 JS:~cut /src/a.js:1`

func TestLookup(t *testing.T) {
	want := map[uint64]events.Frame{
		0x10f: {Function: "decode", File: "/my src/a.js", Line: 14}, 0x110: {},
		0x200: {Function: "<anonymous>", File: "node:internal/main", Line: 3},
		0x300: {Function: "app.Video.select"}, 0x400: {Function: "Video:Select"}, 0x500: {}, 0x600: {},
	}
	for address, frame := range want {
		if got := Lookup(strings.NewReader(sample), []uint64{address})[address]; got != frame {
			t.Errorf("at %#x: got %+v, want %+v", address, got, frame)
		}
	}
}

func FuzzLookup(f *testing.F) {
	f.Add(sample, uint64(0x100))
	f.Fuzz(func(t *testing.T, text string, address uint64) {
		for found, frame := range Lookup(strings.NewReader(text), []uint64{address}) {
			if found != address || len(frame.File) > maxNameBytes {
				t.Errorf("got %+v at %#x", frame, found)
			}
		}
	})
}
