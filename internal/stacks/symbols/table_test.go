package symbols

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/gpumemtop/gpumemtop/internal/host/elffile"
	"github.com/gpumemtop/gpumemtop/internal/stacks/debuginfo"
	"github.com/gpumemtop/gpumemtop/internal/stacks/fixture"
)

// openTable opens /lib.so of a root folder.
func openTable(t *testing.T, root string) *Table {
	return Open(fixture.Parse(fixture.Read(t, root+"/lib.so")), "/lib.so",
		func(path string, matches func(*elffile.File) bool) *elffile.File {
			data, _ := os.ReadFile(root + path)
			if file := fixture.Parse(data); file != nil && matches(file) {
				return file
			}
			return nil
		})
}

// callsIn returns the address of each call instruction in whole.so.
func callsIn(t *testing.T, dir string) (addresses []uint64) {
	for line := range strings.Lines(fixture.Shell(t, dir, "objdump -d -j .text whole.so | grep -w call")) {
		var address uint64
		if _, err := fmt.Sscanf(line, "%x:", &address); err != nil {
			t.Fatal(err)
		}
		addresses = append(addresses, address)
	}
	return addresses
}

const split = "objcopy --only-keep-debug lib.so lib.debug; strip lib.so\n"

func TestAgreesWithAddr2line(t *testing.T) {
	const link = "objcopy --add-gnu-debuglink=lib.debug lib.so\n"
	for name, build := range map[string]struct{ flags, script string }{
		"clang":               {"", "clang-16 -O2 -g -ffunction-sections -shared -fPIC -nostdlib lib.c -o lib.so; cp lib.so whole.so"},
		"DWARF 3":             {"-gdwarf-3", ""},
		"64-bit DWARF":        {"-gdwarf64", ""},
		"link-time optimised": {"-flto", ""},
		"DWARF 4":             {"-gdwarf-4", ""},
		"DWARF 5":             {"-gdwarf-5", ""},
		"zlib":                {"", "objcopy --compress-debug-sections=zlib lib.so"},
		"zstd":                {"", "objcopy --compress-debug-sections=zstd lib.so"},
		"link":                {"", split + link + "mkdir .debug; mv lib.debug .debug"},
		"link by checksum":    {"-Wl,--build-id=none", split + link},
		"build ID": {"-Wl,--build-id=0xabcdef01",
			split + "mkdir -p usr/lib/debug/.build-id/ab; mv lib.debug usr/lib/debug/.build-id/ab/cdef01.debug"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := fixture.Library(t, build.flags, "cp lib.so whole.so\n"+build.script)
			table, got, oracle := openTable(t, dir), "", "llvm-addr2line-16 -fis -e whole.so"
			for _, address := range callsIn(t, dir) {
				for _, frame := range table.Lookup(address) {
					got += fmt.Sprintf("%s\n%s:%d\n", frame.Function, filepath.Base(frame.File), frame.Line)
				}
				oracle += fmt.Sprintf(" %x", address)
			}
			want := regexp.MustCompile(` \(disc.*`).ReplaceAllString(fixture.Shell(t, dir, oracle), "")
			if got != want || !strings.Contains(got, "inlined") {
				t.Errorf("the calls are in\n%swant\n%s", got, want)
			}
		})
	}
}

func TestWithoutDWARF(t *testing.T) {
	const stale = "gcc -O0 -g -shared -fPIC -Wl,--build-id=none lib.c -o lib.debug"
	for name, test := range map[string]struct{ script, want string }{
		"symbols only":     {"strip -g lib.so", "hidden"},
		"stripped":         {"strip lib.so", ""},
		"stale debug file": {split + "objcopy --add-gnu-debuglink=lib.debug lib.so\n" + stale, ""},
		"MiniDebugInfo": {split + "strip -g lib.debug; xz lib.debug; objcopy --add-section .gnu_debugdata=lib.debug.xz lib.so",
			"hidden"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := fixture.Library(t, "-Wl,--build-id=none", "cp lib.so whole.so\n"+test.script)
			table, calls := openTable(t, dir), callsIn(t, dir)
			first, last := table.Lookup(calls[0]), table.Lookup(calls[len(calls)-1])
			if len(first) != 1 || first[0].Function != test.want || first[0].Line != 0 || last[0].Function != "exported" {
				t.Errorf("got %+v and %+v, want %q and exported", first, last, test.want)
			}
		})
	}
}

func TestBombsAreRefused(t *testing.T) {
	dir := fixture.Library(t, "", "objcopy --compress-debug-sections=zlib lib.so; echo text | xz -T1 > text.xz")
	data := fixture.Read(t, dir+"/lib.so")
	file := fixture.Parse(data)
	section := file.Section(".debug_info")
	binary.LittleEndian.PutUint64(data[section.Off+8:], 1<<40)
	if _, err := file.Data(section, 1<<30); !errors.Is(err, elffile.ErrTooLarge) {
		t.Errorf("a section that claims 1 TiB: %v", err)
	}

	packed := fixture.Read(t, dir+"/text.xz")
	if !hasModestDictionary(packed) {
		t.Error("xz's own dictionary is refused")
	}
	header := packed[12:24]
	header[4] = 40
	binary.LittleEndian.PutUint32(header[8:], crc32.ChecksumIEEE(header[:8]))
	if hasModestDictionary(packed) {
		t.Error("a dictionary of 4 GiB is accepted")
	}
}

// debug/dwarf would allocate this many directories, and the runtime would end the program.
func TestAHugeCountInALineTableIsHarmless(t *testing.T) {
	dir := fixture.Library(t, "-gdwarf-5", "cp lib.so whole.so")
	data := fixture.Read(t, dir+"/lib.so")
	const directoryCount = 33 // its place in GCC's header
	lines := data[fixture.Parse(data).Section(".debug_line").Off:]
	if lines[directoryCount] != 1 {
		t.Fatalf("the header has changed: %x", lines[:40])
	}
	binary.PutUvarint(lines[directoryCount:], 1<<36)
	table := Open(fixture.Parse(data), "", nil)
	if frames := table.Lookup(callsIn(t, dir)[0]); frames[len(frames)-1].Function != "hidden" || frames[0].Line != 0 {
		t.Errorf("got %+v", frames)
	}
}

func TestDemangling(t *testing.T) {
	for mangled, want := range map[string]string{
		"_ZN3c104cuda9Allocator6mallocEPPvam.cold":  "c10::cuda::Allocator::malloc",
		"_ZN3sim4grid8allocate17h0123456789abcdefE": "sim::grid::allocate",
		"_RNvNtCs1234_3sim4grid8allocate":           "sim::grid::allocate",
		"_Znonsense":                                "_Znonsense",
	} {
		if got := readable(mangled); got != want {
			t.Errorf("%s is %q, want %q", mangled, got, want)
		}
	}
}

func FuzzLookup(f *testing.F) {
	data := fixture.Read(f, fixture.Library(f, "", "")+"/lib.so")
	f.Add(data, fixture.Parse(data).Exports("exported")["exported"]+5)
	f.Fuzz(func(t *testing.T, data []byte, address uint64) {
		file := fixture.Parse(data)
		if file == nil {
			return
		}
		file.Exports("exported")
		table := Open(file, "/lib.so", func(string, func(*elffile.File) bool) *elffile.File { return nil })
		if frames := table.Lookup(address); len(frames) == 0 || len(frames) > debuginfo.MaxInlining+1 {
			t.Errorf("got %d frames", len(frames))
		}
	})
}
