package loader

import (
	"testing"
	"unsafe"

	"github.com/gpumemtop/gpumemtop/internal/apis"
	"github.com/gpumemtop/gpumemtop/internal/source"
	"github.com/gpumemtop/gpumemtop/internal/source/probes"
	"github.com/gpumemtop/gpumemtop/internal/source/ring"
)

type summing struct {
	source.Ordered
	sum uint64
}

func (s *summing) Call(call *source.Call) { s.sum += call.Values[1] }

// BenchmarkDecode is the way of one call from the ring, through the backlog, to the handler.
func BenchmarkDecode(b *testing.B) {
	table := apis.NewTable(&apis.API{Hooks: []apis.Hook{{Values: []apis.Value{apis.Arg(1), apis.Arg(2), apis.Arg(3)}}}})
	record := probes.BpfCallRecord{Values: [apis.MaxValues]uint64{0, 1}}
	raw := unsafe.Slice((*byte)(unsafe.Pointer(&record)), valuesAt+3*8)
	handler := &summing{}
	deliverer, chunk := newDeliverer(source.Config{Table: table}, handler), make([]byte, 0, chunkBytes)
	for b.Loop() {
		if chunk = ring.Append(chunk, raw); len(chunk) > chunkBytes-2*len(raw) {
			deliverer.deliverAll(chunk)
			chunk = chunk[:0]
		}
	}
	if deliverer.deliverAll(chunk); handler.sum != uint64(b.N) {
		b.Fatalf("%d of %d calls arrived", handler.sum, b.N)
	}
}
