package suppress

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

var cacheSite = &snapshot.Site{Call: "clCreateBuffer", Type: "cl_mem", Stack: events.Stack{Frames: []events.Frame{
	{Function: "gfx::Cache::grow(unsigned long, bool)", File: "/src/my app/gfx/cache.cpp", Module: "/opt/app/libgfx.so.1"},
	{Function: "main", File: "/src/my app/main.cpp", Module: "/opt/app/viewer"},
}}}

func TestRules(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("function:main\r\n")
	for text, want := range map[string]bool{
		"":                           false,
		"# function:main":            false,
		"function:main # on purpose": true,
		"function:mai":               false,
		"function:gfx::Cache::grow":  true,
		"function:gfx::Cache::grow(unsigned long, bool)": true,
		"function:*::grow type:cl_mem":                   true,
		"function:*::grow type:cl_event":                 false,
		"function:a|main|b":                              true,
		"module:libgfx.so* !function:main":               false,
		"module:libgfx.so* !function:test_*":             true,
		"file:gfx/cache.cpp":                             true,
		"file:./gfx/cache.cpp":                           true,
		"file:fx/cache.cpp":                              false,
		"file:/src/my app/*":                             true,
		"file:cache.cp.":                                 false,
		`file:"my app/main.cpp"`:                         true,
		"call:x\n\ncall:clCreate*":                       true,
		"\ufeffcall:x\r\n\t Function :\u00a0MAIN  \r\n":  true,
		"call:x\rcall:clCreateBuffer\r":                  true,
		utf16:                                            true,
	} {
		rules, err := Parse(strings.NewReader(text))
		if err != nil || rules.Match(cacheSite) != want {
			t.Errorf("%q: error %v, want a match: %t", text, err, want)
		}
	}
}

func TestMistakesNameTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		"\n\nmain":                "line 3: \"main\" is not a rule",
		"gfx::Cache::grow":        "line 1: \"gfx::Cache::grow\" is not a rule",
		"leak:main":               "there is no field \"leak\"",
		"call:x symbol:main":      "there is no field \"symbol\"",
		"function:":               "empty pattern",
		"function:a||b":           "empty pattern",
		"file:main.c:12":          "line number",
		"\x7fELF\x00":             "not text",
		strings.Repeat("\n", 2e6): "limit of 1 MiB",
	} {
		if _, err := Parse(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20q: got %v, want %s", text, err, want)
		}
	}
}

func TestShippedRulesTellRuntimesFromPrograms(t *testing.T) {
	const hip, libc, torch = "/usr/lib/libamdhip64.so.5", "/usr/lib/libc.so.6", "/env/site-packages/torch/lib/"
	for name, test := range map[string]struct {
		frames [][2]string
		want   bool
	}{
		"hipMalloc":               {[][2]string{{"", hip}, {"hipMalloc", hip}}, false},
		"hipExtMallocWithFlags":   {[][2]string{{"", hip}, {"hipExtMallocWithFlags", hip}}, false},
		"HIP starts in hipMalloc": {[][2]string{{"", hip}, {"__pthread_once_slow", libc}, {"hipMalloc", hip}}, true},
		"staging for a copy":      {[][2]string{{"", hip}, {"hipMemcpy", hip}}, true},
		"stack ends inside HIP":   {[][2]string{{"", hip}}, false},
		"cudaMalloc":              {[][2]string{{"cudaMalloc", "/src/app"}}, false},
		"PyTorch's cache":         {[][2]string{{"cudaMalloc", "/env/libcudart.so.12"}, {"", torch + "libc10_cuda.so"}}, true},
		"PyTorch's cuBLAS handle": {[][2]string{{"cublasCreate_v2", "/env/libcublas.so.12"}, {"", torch + "libtorch_cuda.so"}}, true},
		"the user's cuBLAS":       {[][2]string{{"cublasCreate_v2", "/env/libcublas.so.12"}}, false},
		"an extension's own": {[][2]string{{"cudaMalloc", "/env/libcudart.so.12"}, {"op", "/src/ext.so"},
			{"", torch + "libtorch_cpu.so"}}, false},
	} {
		site := &snapshot.Site{Call: "allocate", Type: "memory"}
		for _, frame := range test.frames {
			site.Stack.Frames = append(site.Stack.Frames, events.Frame{Function: frame[0], Module: frame[1]})
		}
		if Shipped().Match(site) != test.want {
			t.Errorf("%s: want a match: %t", name, test.want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(string(shipped))
	f.Add("!a:: b :c|\xff*")
	f.Fuzz(func(t *testing.T, text string) {
		rules, err := Parse(strings.NewReader(text))
		if rules.Match(cacheSite) && err != nil {
			t.Errorf("a file with an error excuses a site: %v", err)
		}
	})
}
