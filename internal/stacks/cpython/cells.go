package cpython

import (
	"encoding/binary"
	"io"
	"path"
	"strconv"
	"strings"
)

const (
	maxGlobals   = 1 << 16
	maxCellBytes = 1 << 20
)

// Cell is a notebook cell as it was run.
type Cell struct {
	Count  int // the 3 of In[3]
	Source string
}

// Heap reads the objects of a running interpreter. They may change under us, or be anything at all.
type Heap struct {
	Memory                 io.ReaderAt
	Minor                  int
	ASCIIData, UnicodeData uint64
}

// FindCell finds the cell behind a file name that IPython made up. No such file exists, but
// the globals of the cell's code keep the text of In[3] as _i3.
func (h Heap) FindCell(globals uint64, file string) (Cell, bool) {
	wanted, numbered := strings.CutPrefix(file, "<ipython-input-")
	wanted, _, _ = strings.Cut(wanted, "-")
	entries, entryBytes := h.entries(globals)
	for at := len(entries); at >= entryBytes; at -= entryBytes { // the newest first
		const longestName = 12
		key, value := binary.LittleEndian.Uint64(entries[at-16:]), binary.LittleEndian.Uint64(entries[at-8:])
		digits, isInput := strings.CutPrefix(h.text(key, longestName), "_i")
		count, err := strconv.Atoi(digits)
		if !isInput || err != nil || numbered && digits != wanted {
			continue
		}
		source := h.text(value, maxCellBytes)
		if numbered || path.Base(file) == strconv.FormatUint(uint64(cellHash([]byte(source))), 10)+".py" {
			return Cell{count, source}, true
		}
	}
	return Cell{}, false
}

// read gives zeros for what cannot be read.
func (h Heap) read(address, size uint64) []byte {
	data := make([]byte, size)
	if _, err := h.Memory.ReadAt(data, int64(address)); err != nil {
		clear(data)
	}
	return data
}

// entries returns those of a dictionary. Each ends in its key and its value.
func (h Heap) entries(dictionary uint64) (entries []byte, entryBytes int) {
	const keysField, generalKeys = 32, 0
	word := binary.LittleEndian.Uint64
	keys := word(h.read(dictionary+keysField, 8))
	head := h.read(keys, 40)
	count, start, entryBytes := word(head[24:]), 32+uint64(1)<<(head[9]%32), 16
	if h.Minor == 10 {
		slots, indexBytes := word(head[8:]), uint64(1)
		for slots>>(8*indexBytes) != 0 && indexBytes < 4 {
			indexBytes *= 2
		}
		count, start = word(head[32:]), 40+slots*indexBytes
	}
	if h.Minor == 10 || head[10] == generalKeys {
		entryBytes = 24 // with the hash
	}
	return h.read(keys+start, min(count, maxGlobals)*uint64(entryBytes)), entryBytes
}

// text returns a str, or "" if it is longer than limit.
func (h Heap) text(object, limit uint64) string {
	const lengthField, stateField, compact, ascii = 16, 32, 1 << 5, 1 << 6
	head := h.read(object, 40)
	length, state, data := binary.LittleEndian.Uint64(head[lengthField:]), head[stateField], h.UnicodeData
	charBytes := uint64(state >> 2 & 7)
	if state&compact == 0 || length > limit || charBytes > 4 {
		return ""
	}
	if state&ascii != 0 {
		data = h.ASCIIData
	}
	return Text(h.read(object+data, length*charBytes), int(charBytes))
}

// cellHash is MurmurHash2 with ipykernel's seed.
func cellHash(data []byte) uint32 {
	const seed, factor = 0xc70f6907, 0x5bd1e995
	hash := seed ^ uint32(len(data))
	for ; len(data) >= 4; data = data[4:] {
		word := binary.LittleEndian.Uint32(data) * factor
		hash = hash*factor ^ (word^word>>24)*factor
	}
	if len(data) > 0 {
		var rest [4]byte
		copy(rest[:], data)
		hash = (hash ^ binary.LittleEndian.Uint32(rest[:])) * factor
	}
	hash = (hash ^ hash>>13) * factor
	return hash ^ hash>>15
}
