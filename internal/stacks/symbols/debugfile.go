package symbols

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"
	"path"

	"github.com/ulikunitz/xz"

	"github.com/gpumemtop/gpumemtop/internal/host/elffile"
)

// DebugRoot is where distributions install debug files.
const DebugRoot = "/usr/lib/debug"

const (
	maxLinkBytes      = 512
	maxChecksumBytes  = 1 << 30
	maxMiniDebugBytes = 32 << 20
)

// Opener returns the file at a path if it matches, or nil.
type Opener func(path string, matches func(*elffile.File) bool) *elffile.File

// findDebugFile looks where GDB does, and takes only a file that provably matches.
func findDebugFile(file *elffile.File, location string, open Opener) *elffile.File {
	var candidates []string
	if id := file.BuildID; len(id) > 2 {
		candidates = append(candidates, path.Join(DebugRoot, ".build-id", id[:2], id[2:]+".debug"))
	}
	link, _ := file.Data(file.Section(".gnu_debuglink"), maxLinkBytes)
	if name := elffile.CString(link); len(link) > 4 && name == path.Base(name) {
		dir := path.Dir(location)
		candidates = append(candidates, path.Join(dir, name), path.Join(dir, ".debug", name), path.Join(DebugRoot, dir, name))
	}
	matches := func(debug *elffile.File) bool {
		return (debug.Section(".debug_info") != nil || debug.Section(".symtab") != nil) &&
			debug.BuildID == file.BuildID && (file.BuildID != "" || hasChecksum(debug, link[len(link)-4:]))
	}
	for _, candidate := range candidates {
		if debug := open(candidate, matches); debug != nil {
			return debug
		}
	}
	return nil
}

func hasChecksum(file *elffile.File, checksum []byte) bool {
	if file.Size() > maxChecksumBytes {
		return false
	}
	sum := crc32.NewIEEE()
	_, err := io.Copy(sum, io.NewSectionReader(file, 0, int64(file.Size())))
	return err == nil && sum.Sum32() == binary.LittleEndian.Uint32(checksum)
}

// miniDebugInfo unpacks the symbols that Fedora and its kin leave in stripped files.
func miniDebugInfo(file *elffile.File) *elffile.File {
	packed, _ := file.Data(file.Section(".gnu_debugdata"), maxMiniDebugBytes)
	if packed == nil || !hasModestDictionary(packed) {
		return nil
	}
	unpacker, err := xz.ReaderConfig{SingleStream: true}.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil
	}
	data, err := io.ReadAll(io.LimitReader(unpacker, maxMiniDebugBytes))
	if err != nil {
		return nil
	}
	mini, _ := elffile.Open(bytes.NewReader(data), int64(len(data)))
	return mini
}

// hasModestDictionary guards against the xz library, which allocates whatever dictionary
// a block's header asks for, up to 4 GiB. Headers start at multiples of four bytes and
// end in their checksum, which finds them all without unpacking anything.
func hasModestDictionary(packed []byte) bool {
	const lzma2, largest, maxBlocks = "\x21\x01", 28, 16 // 28 means 64 MiB, as `xz -9` asks
	blocks := 0
	for ; len(packed) > 0; packed = packed[min(4, len(packed)):] {
		size := 4 * int(packed[0])
		if size == 0 || size+4 > len(packed) || crc32.ChecksumIEEE(packed[:size]) != binary.LittleEndian.Uint32(packed[size:]) {
			continue
		}
		header := packed[:size]
		for i := range header {
			if bytes.HasPrefix(header[i:], []byte(lzma2)) && i+2 < size && header[i+2] > largest {
				return false
			}
		}
		blocks++
	}
	return blocks <= maxBlocks
}
