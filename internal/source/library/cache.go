package library

import (
	"bytes"
	"encoding/binary"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/gpumemtop/gpumemtop/internal/apis"
)

const (
	cacheMagic      = "glibc-ld.so.cache1.1"
	cacheHeaderSize = 48
	cacheEntrySize  = 24
	maxCacheBytes   = 16 << 20
)

// Installed returns one path for each runtime in the dynamic linker's cache.
func Installed(table *apis.Table) []string {
	file, err := os.Open("/etc/ld.so.cache")
	if err != nil {
		return nil // without glibc there is none; libraries are then found as they are mapped
	}
	defer file.Close()
	cache, _ := io.ReadAll(io.LimitReader(file, maxCacheBytes))
	// It lists a file under each of its names.
	seen := map[string]bool{}
	return slices.DeleteFunc(runtimesInCache(table, cache), func(path string) bool {
		target, err := filepath.EvalSymlinks(path)
		again := seen[target]
		seen[target] = true
		return err != nil || again
	})
}

func runtimesInCache(table *apis.Table, cache []byte) (paths []string) {
	// Before glibc 2.32, a table in an older format comes first.
	start := bytes.Index(cache, []byte(cacheMagic))
	if start < 0 || len(cache)-start < cacheHeaderSize {
		return nil
	}
	cache = cache[start:]
	entries := cache[cacheHeaderSize:]
	for count := binary.LittleEndian.Uint32(cache[len(cacheMagic):]); count > 0 && len(entries) >= cacheEntrySize; count-- {
		flags, offset := binary.LittleEndian.Uint32(entries), int(binary.LittleEndian.Uint32(entries[8:]))
		entries = entries[cacheEntrySize:]
		if flags != cacheFlags || offset >= len(cache) {
			continue
		}
		name, _, _ := bytes.Cut(cache[offset:min(offset+4096, len(cache))], []byte{0})
		if path := string(name); table.NamedLikeRuntime(filepath.Base(path)) && !slices.Contains(paths, path) {
			paths = append(paths, path)
		}
	}
	return paths
}
