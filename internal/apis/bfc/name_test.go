package bfc

import (
	"encoding/binary"
	"testing"
)

const allocatorAddress = 0x5000

// named returns an allocator's bytes with a short std::string that points to a place.
func named(name string, at int, pointsTo uint64) []byte {
	object := make([]byte, allocatorBlob.Size)
	binary.NativeEndian.PutUint64(object[at:], pointsTo)
	binary.NativeEndian.PutUint64(object[at+8:], uint64(len(name)))
	copy(object[at+16:], name)
	return object
}

func TestOnlyALiveStringWithAGPUsNameCounts(t *testing.T) {
	for what, c := range map[string]struct {
		object  []byte
		ordinal int
		found   bool
	}{
		"JAX":                       {named("GPU_0_bfc", 0x3d8, allocatorAddress+0x3e8), 0, true},
		"TensorFlow":                {named("GPU_12_bfc", 0x4e8, allocatorAddress+0x4f8), 12, true},
		"a host pool":               {named("gpu_host_bfc", 0x4e8, allocatorAddress+0x4f8), 0, false},
		"what the heap held before": {named("GPU_0_bfc", 0x3d8, 0x9000), 0, false},
	} {
		if ordinal, found := gpuOrdinal(allocatorAddress, c.object); ordinal != c.ordinal || found != c.found {
			t.Errorf("%s: got %d, %t", what, ordinal, found)
		}
	}
}

func FuzzGPUOrdinal(f *testing.F) {
	f.Add(named("GPU_7_bfc", 8, allocatorAddress+24)[:40])
	f.Fuzz(func(t *testing.T, object []byte) {
		if ordinal, _ := gpuOrdinal(allocatorAddress, object); ordinal < 0 || ordinal > 999 {
			t.Errorf("got device %d", ordinal)
		}
	})
}
