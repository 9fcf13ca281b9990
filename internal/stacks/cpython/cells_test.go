package cpython

import (
	"bytes"
	"testing"
)

func FuzzFindCell(f *testing.F) {
	f.Add(bytes.Repeat([]byte{1, 0, 0, 0, 0, 0, 0, 0}, 32), 10)
	f.Add(bytes.Repeat([]byte{0x64, 0, 0, 0, 0, 0, 0, 0}, 256), 12)
	f.Fuzz(func(t *testing.T, memory []byte, minor int) {
		heap := Heap{Memory: bytes.NewReader(memory), Minor: minor, ASCIIData: 40, UnicodeData: 56}
		if cell, found := heap.FindCell(0, "<ipython-input-3-ab>"); found && cell.Count != 3 {
			t.Errorf("got cell %d", cell.Count)
		}
	})
}
