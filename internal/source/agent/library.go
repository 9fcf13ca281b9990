package agent

import (
	"bytes"
	"cmp"
	"debug/elf"
	"encoding/binary"
	"errors"
	"slices"
	"unsafe"

	"github.com/gpumemtop/gpumemtop/internal/apis"
)

// largestPage is what a segment's place in the file must be a multiple of.
const largestPage = 64 << 10

var order = binary.NativeEndian

// buildLibrary returns the template with its last segment filled: the settings, and then
// a symbol table in which each row's name stands for the stub of that number.
func buildLibrary(settings []byte, table *apis.Table) ([]byte, error) {
	file, err := elf.NewFile(bytes.NewReader(template))
	if err != nil {
		return nil, err
	}
	symbols, err := newSymbolTable(file)
	if err != nil {
		return nil, err
	}
	for index, row := range table.Rows {
		if _, isFamily := row.Prefix(); !isFamily {
			symbols.exportStub(row.Symbol, index)
		}
	}

	last := 0
	for i, segment := range file.Progs {
		if segment.Type == elf.PT_LOAD {
			last = i
		}
	}
	image, content := pad(slices.Clone(template), largestPage), settings
	for _, part := range symbols.encode() {
		content = pad(content, 8)
		setDynamic(image[file.SectionByType(elf.SHT_DYNAMIC).Offset:], part.tag, file.Progs[last].Vaddr+uint64(len(content)))
		content = append(content, part.data...)
	}
	setDynamic(image[file.SectionByType(elf.SHT_DYNAMIC).Offset:], elf.DT_STRSZ, uint64(len(symbols.names)))
	segment := overlay[elf.Prog64](image[overlay[elf.Header64](image).Phoff+uint64(last)*uint64(unsafe.Sizeof(elf.Prog64{})):])
	segment.Off, segment.Filesz, segment.Memsz = uint64(len(image)), uint64(len(content)), uint64(len(content))
	return append(image, content...), nil
}

func pad(data []byte, multiple int) []byte {
	return append(data, make([]byte, -len(data)&(multiple-1))...)
}

func setDynamic(section []byte, tag elf.DynTag, value uint64) {
	for ; overlay[elf.Dyn64](section).Tag != 0; section = section[unsafe.Sizeof(elf.Dyn64{}):] {
		if entry := overlay[elf.Dyn64](section); entry.Tag == int64(tag) {
			entry.Val = value
		}
	}
}

// symbolTable keeps the template's symbols in their places, since relocations count them.
// Look-ups find only the exports, which follow.
type symbolTable struct {
	original, names []byte
	exports         []export
	stubs           elf.Sym64
}

type export struct {
	elf.Sym64
	hash uint32
}

func newSymbolTable(file *elf.File) (*symbolTable, error) {
	original, symbolsErr := file.SectionByType(elf.SHT_DYNSYM).Data()
	names, namesErr := file.Section(".dynstr").Data()
	t := &symbolTable{original: original, names: names}
	for entry := range slices.Chunk(original, elf.Sym64Size) {
		symbol := *overlay[elf.Sym64](entry)
		name, _, _ := bytes.Cut(names[symbol.Name:], []byte{0})
		if string(name) == "gpumemtop_stubs" {
			t.stubs = symbol
		} else if symbol.Shndx != uint16(elf.SHN_UNDEF) {
			t.exports = append(t.exports, export{symbol, gnuHash(string(name))})
		}
	}
	return t, errors.Join(symbolsErr, namesErr)
}

// exportStub gives no size, or a program that imports a variable of this name would get a copy of the stub.
func (t *symbolTable) exportStub(name string, number int) {
	t.exports = append(t.exports, export{elf.Sym64{
		Name: uint32(len(t.names)), Info: t.stubs.Info, Shndx: t.stubs.Shndx,
		Value: t.stubs.Value + uint64(number)*stubBytes,
	}, gnuHash(name)})
	t.names = append(append(t.names, name...), 0)
}

func gnuHash(name string) uint32 {
	hash := uint32(5381)
	for _, c := range []byte(name) {
		hash = hash*33 + uint32(c)
	}
	return hash
}

type dynamicTable struct {
	tag  elf.DynTag
	data []byte
}

// encode has a wide Bloom filter, because every symbol of the program is first sought here.
func (t *symbolTable) encode() []dynamicTable {
	const bucketCount, bloomShift = 1021, 15
	var hashTable struct {
		BucketCount, FirstExport, BloomWords, BloomShift uint32
		Bloom                                            [512]uint64
		Buckets                                          [bucketCount]uint32
	}
	first := uint32(len(t.original) / elf.Sym64Size)
	hashTable.BucketCount, hashTable.FirstExport = bucketCount, first
	hashTable.BloomWords, hashTable.BloomShift = uint32(len(hashTable.Bloom)), bloomShift
	slices.SortStableFunc(t.exports, func(a, b export) int { return cmp.Compare(a.hash%bucketCount, b.hash%bucketCount) })
	symbols, chains := slices.Clone(t.original), []byte(nil)
	for i, e := range t.exports {
		hashTable.Bloom[e.hash/64%hashTable.BloomWords] |= 1<<(e.hash%64) | 1<<(e.hash>>bloomShift%64)
		bucket, link := &hashTable.Buckets[e.hash%bucketCount], e.hash&^1
		*bucket = cmp.Or(*bucket, first+uint32(i))
		if i+1 == len(t.exports) || t.exports[i+1].hash%bucketCount != e.hash%bucketCount {
			link |= 1 // ends the bucket
		}
		symbols, chains = append(symbols, bytesOf(&e.Sym64)...), order.AppendUint32(chains, link)
	}
	hashes, _ := binary.Append(nil, order, &hashTable) // fails only for a type without a fixed size
	return []dynamicTable{{elf.DT_SYMTAB, symbols}, {elf.DT_GNU_HASH, append(hashes, chains...)}, {elf.DT_STRTAB, t.names}}
}
