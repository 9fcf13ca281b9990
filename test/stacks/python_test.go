package stacks_test

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
	"github.com/gpumemtop/gpumemtop/internal/views/report"
)

const debianPython = "/usr/bin/python3"

func pythonFrames(site report.Site) (frames []string) {
	for _, frame := range site.Stack {
		if frame.Python {
			frames = append(frames, fmt.Sprintf("%s %s:%d", value(frame.Function), value(frame.File), value(frame.Line)))
		}
	}
	return frames
}

// GPUMEMTOP_PYTHONS lists more interpreters to try.
func TestPythonFramesAreTheInterpretersOwn(t *testing.T) {
	pythons := append(strings.Fields(os.Getenv("GPUMEMTOP_PYTHONS")), debianPython, testrig.Fetched(t, "python315/bin/python3"))
	for _, python := range pythons {
		t.Run(python, func(t *testing.T) {
			process, output := trace(t, python, "testdata/frames.py")
			var expected map[uint64]struct {
				Frames []string
				Count  uint64
			}
			if err := json.Unmarshal([]byte(output), &expected); err != nil || len(expected) < 30 {
				t.Fatalf("%v in the script's output:\n%s", err, output)
			}
			for size, want := range expected {
				site := siteOf(t, process, size, want.Count)
				if got := pythonFrames(site); !slices.Equal(got, want.Frames) {
					t.Errorf("size %d: the frames are %q (%s)\nwant %q", size, got, value(site.StackNote), want.Frames)
				}
				const deepest, collected = 6200, 6300
				if strings.Contains(describe(site.Stack), ";gc_collect_main;") != (size == collected) {
					t.Errorf("size %d: the collector is wrong in %s", size, describe(site.Stack))
				}
				if size != deepest && (site.Truncated || site.Stack[0].Python || site.Stack[len(site.Stack)-1].Python) {
					t.Errorf("size %d: Python is not between native frames in %s (%s)", size, describe(site.Stack),
						value(site.StackNote))
				}
			}
		})
	}
}

func TestPyOpenCLGetsTheGuiltyLine(t *testing.T) {
	process, _ := trace(t, debianPython, "testdata/cache.py")
	kept, dropped := siteOf(t, process, 7002, 50), siteOf(t, process, 7001, 50)
	checkWhole(t, kept, "...", "make_buffer@make_buffer", "trial@kept", "<module>@trial")
	checkWhole(t, dropped, "...", "make_buffer@make_buffer", "trial@scratch", "<module>@trial")
	if kept.Live != 50 || dropped.Live != 0 {
		t.Errorf("%d and %d buffers are live, want 50 and 0", kept.Live, dropped.Live)
	}
	if origin := value(kept.Origin); !strings.HasSuffix(value(origin.File), "cache.py") {
		t.Errorf("the site is named after %s", describe([]report.Frame{origin}))
	}
}

func TestUnknownPythonFallsBackToNativeFrames(t *testing.T) {
	dir := t.TempDir()
	future := dir + "/future.c"
	source := "const unsigned long Py_Version = 0x036300f0; void PyEval_EvalCode(void) {}"
	if err := os.WriteFile(future, []byte(source), 0o600); err != nil {
		t.Fatal(err)
	}
	process, _ := trace(t, compile(t, dir+"/python", "-rdynamic", future, "testdata/brief.c", compileVendor(t, dir)))
	site := siteOf(t, process, 2001, 1)
	checkWhole(t, site, briefFrames...)
	if note := value(site.StackNote); !strings.Contains(note, "CPython 3.99 is not supported") {
		t.Errorf("the note is %q", note)
	}
}
