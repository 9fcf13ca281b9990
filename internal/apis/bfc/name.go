package bfc

import (
	"encoding/binary"
	"regexp"
	"strconv"

	"github.com/gpumemtop/gpumemtop/internal/apis"
)

// Pools of host memory are of the same class, and only the allocator's name tells them
// apart after a late attach. Its place varies by version: 0x3d8 in JAX 0.11, and 0x4e8
// in TensorFlow 2.19.
var allocatorBlob = apis.Blob{Kind: apis.FixedBlob, Size: 0x580}

var gpuName = regexp.MustCompile(`^GPU_(\d{1,3})_bfc$`)

// gpuOrdinal looks for a GPU's name among the bytes of the allocator at an address. Such
// a name is short, so its std::string is a pointer to its own text, a length, and the text.
func gpuOrdinal(address uint64, object []byte) (ordinal int, found bool) {
	const textOffset, stringSize = 16, 32
	for at := 0; at+stringSize <= len(object); at += 8 {
		pointer, length := binary.NativeEndian.Uint64(object[at:]), binary.NativeEndian.Uint64(object[at+8:])
		if pointer != address+uint64(at+textOffset) || length >= stringSize-textOffset {
			continue
		}
		if match := gpuName.FindSubmatch(object[at+textOffset:][:length]); match != nil {
			ordinal, err := strconv.Atoi(string(match[1]))
			return ordinal, err == nil
		}
	}
	return 0, false
}
