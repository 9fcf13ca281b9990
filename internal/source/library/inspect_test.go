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
	&apis.API{
		Name: "opencl", Signature: []string{"clCreateBuffer"}, Reentrant: true,
		Hooks: []apis.Hook{{Symbol: "clCreateBuffer"}, {Symbol: "clReleaseMemObject"}, {Symbol: "clMissing"}},
		Library: apis.Library{
			Names: []string{"libOpenCL"}, DispatcherText: "OCL_ICD_VENDORS", VendorExport: "clGetExtensionFunctionAddress",
			VendorDevices: map[string]string{"libacme": "/dev/acme"}, StartUp: []string{"clGetPlatformIDs"},
		},
	},
	&apis.API{
		Name: "hsa", Signature: []string{"hsa_init"}, SkipSONames: []string{"libwrapper"},
		Hooks: append(apis.BlindSpots("newer", "hsa_al*"), apis.Hook{Symbol: "hsa_init"}, apis.Hook{Symbol: "hsa_alias"}),
	},
	&apis.API{Name: "pool", Signature: []string{"plugin"}, Hooks: []apis.Hook{{Symbol: "inner", Found: apis.InSymtab}, {Symbol: "other"}}},
)

func symbolsOf(contents *Contents) (symbols []string) {
	for _, site := range contents.Sites {
		symbols = append(symbols, table.Rows[site.Row].Symbol)
	}
	return symbols
}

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
	if contents.Dispatches != 1 || contents.VendorOf != 0 || len(contents.StartUp) != 1 || len(contents.Sites) != 2 {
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
		if site.Spare != start || site.Offset <= start || site.Offset > start+15 || !isEmulated(data[site.Offset:]) {
			t.Errorf("%s starts at %#x, and its probe is at %#x", name, start, site.Offset)
		}
	}
}

func TestARuntimeThatMayCallItselfHasItsCodeMeasured(t *testing.T) {
	data := compile(t, `void before(void) { asm(".fill 9000, 1, 0x90"); } void clCreateBuffer(void) {}
		void after(void) { asm(".fill 5000, 1, 0x90"); }`, "-shared")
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
	if contents := inspect(t, compile(t, aliased, shared...)); len(contents.Sites) != 1 ||
		table.Rows[contents.Sites[0].Row].Symbol != "hsa_init" {
		t.Errorf("aliases: %+v", contents)
	}
	const newer = "void hsa_init(void) {} void hsa_allocate_v9(void) {}"
	if got := symbolsOf(inspect(t, compile(t, newer, shared...))); !slices.Equal(got, []string{"hsa_init", "hsa_al*"}) {
		t.Errorf("a family: %q", got)
	}
	const plugin = "static void inner(void) {} static void other(void) {} void plugin(void) { inner(); other(); }"
	if got := symbolsOf(inspect(t, compile(t, plugin, shared...))); !slices.Equal(got, []string{"inner"}) {
		t.Errorf("functions that are not exported: %q", got)
	}
	if contents := inspect(t, read(t, systemLibraries+"libpocl.so.2")); contents.VendorOf != 1 || len(contents.Sites) != 0 {
		t.Errorf("PoCL: %+v", contents)
	}
	vendor := compile(t, "void clGetExtensionFunctionAddress(void) {}", append(shared, "-Wl,-soname,libacme.so.1")...)
	if contents := inspect(t, vendor); contents.Device != "/dev/acme" {
		t.Errorf("a vendor with a device: %+v", contents)
	}
	agent := compile(t, aliased, append(shared, "-Wl,-soname,libgpumemtop-agent.so")...)
	if contents := inspect(t, agent); !contents.Agent || contents.Sites != nil {
		t.Errorf("our agent: %+v", contents)
	}
	for name, data := range map[string][]byte{
		"a caller of the API":     compile(t, "int hsa_init(void); int f(void) { return hsa_init(); }", shared...),
		"a variable of that name": compile(t, "void *clCreateBuffer;", shared...),
		"a library to skip":       compile(t, aliased, append(shared, "-Wl,-soname,libwrapper.so.1")...),
		"a stripped plugin":       compile(t, plugin, append(shared, "-s")...),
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
		if _, path, ok := strings.Cut(strings.TrimSpace(line), "x86-64) => "); ok && table.NamedLikeRuntime(filepath.Base(path)) {
			want = append(want, path)
		}
	}
	want = slices.CompactFunc(want, func(a, b string) bool { return bytes.Equal(read(t, a), read(t, b)) })
	if got := Installed(table); len(want) == 0 || !slices.Equal(got, want) {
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
	f.Add([]byte(cacheMagic + "\x01\x00\x00\x00" + strings.Repeat("\x00", 24) +
		"\x03\x03\x00\x00....\x48\x00\x00\x00............/lib/libOpenCL.so.1\x00"))
	f.Fuzz(func(t *testing.T, cache []byte) {
		for _, path := range runtimesInCache(table, cache) {
			if !bytes.Contains(cache, []byte(path)) {
				t.Errorf("%q is not in the cache", path)
			}
		}
	})
}
