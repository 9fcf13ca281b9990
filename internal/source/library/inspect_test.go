package library

import (
	"bytes"
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gpumemtop/gpumemtop/internal/apis"
)

const systemLibraries = "/usr/lib/x86_64-linux-gnu/"

var table = apis.NewTable(
	&apis.API{Name: "opencl", Signature: []string{"clCreateBuffer"}, Reentrant: true, Hooks: []apis.Hook{{Symbol: "clCreateBuffer"}, {Symbol: "clReleaseMemObject"}, {Symbol: "clMissing"}}},
	&apis.API{Name: "hsa", Signature: []string{"hsa_init"}, SkipSONames: []string{"libwrapper"}, Hooks: []apis.Hook{{Symbol: "hsa_init"}, {Symbol: "hsa_alias"}}},
	&apis.API{Name: "Vulkan", Signature: []string{"vkAllocateMemory"}},
)

func read(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func inspect(t *testing.T, data []byte) *Contents {
	t.Helper()
	contents, err := NewInspector(table).Inspect(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		t.Fatal(err)
	}
	return contents
}

func compile(t testing.TB, source string, flags ...string) []byte {
	t.Helper()
	output := filepath.Join(t.TempDir(), "out")
	cmd := exec.Command("gcc", append(flags, "-xc", "-", "-o", output)...)
	cmd.Stdin = strings.NewReader(source)
	if said, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, said)
	}
	return read(t, output)
}

func TestTheRealLoaderIsProbedOnEmulatedInstructions(t *testing.T) {
	data := read(t, systemLibraries+"libOpenCL.so.1")
	contents := inspect(t, data)
	if !contents.Dispatcher || contents.Vendor || len(contents.Sites) != 2 {
		t.Fatalf("%+v", contents)
	}
	file, err := elf.NewFile(bytes.NewReader(data))
	if err != nil {
		t.Fatal(err)
	}
	symbols, _ := file.DynamicSymbols()
	text := file.Section(".text")
	for _, site := range contents.Sites {
		name := table.Rows[site.Row].Symbol
		start := symbols[slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == name })].Value - text.Addr + text.Offset
		if site.Offset <= start || site.Offset > start+15 || !isEmulated(data[site.Offset:]) {
			t.Errorf("%s starts at %#x, and its probe is at %#x", name, start, site.Offset)
		}
	}
}

func TestARuntimeThatMayCallItselfHasItsCodeMeasured(t *testing.T) {
	data := compile(t, `void before(void) { asm(".fill 9000, 1, 0x90"); } void clCreateBuffer(void) {} void after(void) { asm(".fill 5000, 1, 0x90"); }`, "-shared")
	file, err := elf.NewFile(bytes.NewReader(data))
	if err != nil {
		t.Fatal(err)
	}
	site, text := inspect(t, data).Sites[0], file.Section(".text")
	first, end := site.Offset>>12-uint64(site.PagesBefore), site.Offset>>12+uint64(site.PagesFrom)
	if first != text.Offset>>12 || end != (text.Offset+text.Size+4095)>>12 {
		t.Errorf("its code is taken to be pages %d to %d, but is at %#x+%#x", first, end, text.Offset, text.Size)
	}
}

func TestWhatAFileIs(t *testing.T) {
	shared := []string{"-shared", "-fPIC"}
	const aliased = `int hsa_init(void) { return 0; } int hsa_alias(void) __attribute__((alias("hsa_init")));`
	if contents := inspect(t, compile(t, aliased, shared...)); len(contents.Sites) != 1 || table.Rows[contents.Sites[0].Row].Symbol != "hsa_init" {
		t.Errorf("aliases: %+v", contents)
	}
	if contents := inspect(t, compile(t, "void vkAllocateMemory(void) {}", shared...)); !slices.Equal(contents.Unhooked, []string{"Vulkan"}) {
		t.Errorf("Vulkan: %+v", contents)
	}
	if contents := inspect(t, read(t, systemLibraries+"libpocl.so.2")); !contents.Vendor || len(contents.Sites) != 0 {
		t.Errorf("PoCL: %+v", contents)
	}
	const tracing = "long ptrace(int); int main(void) { return ptrace(0); }"
	if contents := inspect(t, compile(t, tracing)); !contents.Debugger {
		t.Errorf("a debugger: %+v", contents)
	}
	for name, data := range map[string][]byte{
		"a caller of the API":          compile(t, "int hsa_init(void); int f(void) { return hsa_init(); }", shared...),
		"a variable of that name":      compile(t, "void *clCreateBuffer;", shared...),
		"a library to skip":            compile(t, aliased, append(shared, "-Wl,-soname,libwrapper.so.1")...),
		"a library that calls ptrace":  compile(t, tracing, shared...),
		"a library that offers ptrace": read(t, systemLibraries+"libc.so.6"),
	} {
		if contents := inspect(t, data); contents != nil {
			t.Errorf("%s: %+v", name, contents)
		}
	}
}

func TestInstalledAgreesWithLdconfig(t *testing.T) {
	listing, err := exec.Command("/sbin/ldconfig", "-p").Output()
	if err != nil {
		t.Fatal(err)
	}
	var want []string
	for line := range strings.Lines(string(listing)) {
		if _, path, ok := strings.Cut(strings.TrimSpace(line), "x86-64) => "); ok && NamedLikeRuntime(filepath.Base(path)) {
			want = append(want, path)
		}
	}
	if got := Installed(); len(want) == 0 || !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func FuzzInspect(f *testing.F) {
	f.Add(compile(f, "int clCreateBuffer(int x) { return x ? 1 : 2; }", "-shared", "-nostdlib", "-s", "-Wl,-z,noseparate-code,-z,norelro"))
	inspector := NewInspector(table)
	f.Fuzz(func(t *testing.T, data []byte) {
		contents, _ := inspector.Inspect(bytes.NewReader(data), int64(len(data)))
		if contents != nil && slices.ContainsFunc(contents.Sites, func(site Site) bool { return site.Offset >= uint64(len(data)) }) {
			t.Errorf("a probe lies outside the file: %+v", contents.Sites)
		}
	})
}

func FuzzLinkerCache(f *testing.F) {
	f.Add([]byte(cacheMagic + "\x01\x00\x00\x00" + strings.Repeat("\x00", 24) + "\x03\x03\x00\x00....\x48\x00\x00\x00............/lib/libcuda.so.1\x00"))
	f.Fuzz(func(t *testing.T, cache []byte) {
		for _, path := range runtimesInCache(cache) {
			if !bytes.Contains(cache, []byte(path)) {
				t.Errorf("%q is not in the cache", path)
			}
		}
	})
}
