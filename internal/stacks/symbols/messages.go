package symbols

import (
	"encoding/binary"
	"path"
	"strings"

	"github.com/gpumemtop/gpumemtop/internal/host/elffile"
	"github.com/gpumemtop/gpumemtop/internal/stacks/unwind"
)

// The pool of pyopencl and pycuda is a template, inlined into a stripped module. Without its
// name, the line that made it grow would be said to keep the memory. But only its allocate
// refers to this message.
const (
	poolMessage      = "[pool] allocation of size "
	maxMessagesBytes = 16 << 20
	maxPoolCodeBytes = 64 << 10
)

// poolFunction returns the name of a module's pool allocator if an address lies in it, or "".
func poolFunction(file *elffile.File, location string, address uint64) string {
	binding, texts := path.Base(path.Dir(location)), file.Section(".rodata")
	if binding != "pyopencl" && binding != "pycuda" || texts == nil || !strings.HasPrefix(path.Base(location), "_") {
		return ""
	}
	start, size := unwind.Bounds(file, address)
	code, _ := file.Loaded(start, min(size, maxPoolCodeBytes))
	name := ""
	// What cannot be read is not found.
	_ = elffile.Search(file.Reader(texts, maxMessagesBytes), [][]byte{[]byte(poolMessage)}, func(_ int, place uint64) bool {
		if refersTo(code, start, texts.Addr+place) {
			name = binding + "::memory_pool::allocate"
		}
		return name == ""
	})
	return name
}

// refersTo knows x86-64, where an instruction that takes an address ends in the distance to it.
func refersTo(code []byte, start, target uint64) bool {
	for end := 4; end <= len(code); end++ {
		if start+uint64(end)+uint64(int32(binary.LittleEndian.Uint32(code[end-4:]))) == target {
			return true
		}
	}
	return false
}
