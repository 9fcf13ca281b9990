package cpython

import (
	"encoding/json"
	"errors"
	"os"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/gpumemtop/gpumemtop/internal/stacks/fixture"
)

// dumpLines prints the line tables of a large module, and what Python makes of them.
const dumpLines = `
import argparse, base64, json, sys
def walk(code):
    yield {"FirstLine": code.co_firstlineno, "Lines": base64.b64encode(code.co_linetable).decode(),
           "Spans": [[start, end, line or 0] for start, end, line in code.co_lines()]}
    for inner in code.co_consts:
        if hasattr(inner, "co_lines"):
            yield from walk(inner)
json.dump({"Minor": sys.version_info[1], "Codes": list(walk(compile(open(argparse.__file__).read(), "", "exec")))}, sys.stdout)
`

func TestVersionAndLinesAgreeWithPython(t *testing.T) {
	for _, python := range append(strings.Fields(os.Getenv("GPUMEMTOP_PYTHONS")), "/usr/bin/python3") {
		var dump struct {
			Minor int
			Codes []struct {
				Code
				Spans [][3]int
			}
		}
		if err := json.Unmarshal([]byte(fixture.Shell(t, ".", python+" -c '"+dumpLines+"'")), &dump); err != nil ||
			len(dump.Codes) < 100 {
			t.Fatalf("%s: %d code objects, %v", python, len(dump.Codes), err)
		}
		for _, code := range dump.Codes {
			for _, span := range code.Spans {
				for offset := span[0]; offset < span[1]; offset += 2 {
					if got := code.Line(dump.Minor, int64(offset)); got != span[2] {
						t.Fatalf("%s: offset %d of the code at line %d is on line %d, want %d", python, offset, code.FirstLine,
							got, span[2])
					}
				}
			}
		}
		// An executable that only loads libpython holds no interpreter.
		if found, err := Detect(fixture.Parse(fixture.Read(t, python))); !errors.Is(err, ErrNotPython) &&
			(err != nil || int(found.Minor) != dump.Minor) {
			t.Errorf("%s: got %+v and %v", python, found, err)
		}
	}
}

func FuzzCode(f *testing.F) {
	f.Add([]byte{0x80, 0, 0xe8, 0x42, 1, 0xf8}, int64(2), uint8(1))
	f.Fuzz(func(t *testing.T, data []byte, offset int64, width uint8) {
		code := Code{Lines: data}
		code.Line(10, offset)
		code.Line(11, offset)
		if text := Text(data, int(width%5)); !utf8.ValidString(text) {
			t.Errorf("got %q", text)
		}
	})
}

func FuzzDetect(f *testing.F) {
	const python = `echo 'const long Py_Version = 0x030d00f0; char _PyRuntime[600] = "xdebugpy"; void PyEval_EvalCode(void) {}' > py.c
		gcc -s -shared -fPIC -nostdlib -Wl,-z,noseparate-code py.c -o py.so`
	f.Add(fixture.Read(f, fixture.Library(f, "", python)+"/py.so"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if file := fixture.Parse(data); file != nil {
			if found, err := Detect(file); err == nil && (found.Minor < 10 || found.Minor > 14) {
				t.Errorf("got %+v", found)
			}
		}
	})
}
