// Command bench measures what gpumemtop costs, beside bpftrace and beside the least
// that any tool with the same probes could cost. It needs root and a C compiler.
package main

import (
	"embed"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

//go:embed testdata
var programs embed.FS

type section struct {
	name    string
	measure func(*bench)
	gpu     bool
}

var sections = []section{
	{"calls", (*bench).calls, false},
	{"sources", (*bench).sources, false},
	{"crowd", (*bench).crowd, false},
	{"starts", (*bench).starts, false},
	{"enqueues", (*bench).enqueues, false},
	{"flood", (*bench).flood, false},
	{"length", (*bench).length, false},
	{"screen", (*bench).screen, false},
	{"build", (*bench).build, false},
	{"tensors", (*bench).tensors, true},
	{"large-steps", (*bench).largeSteps, true},
	{"async-steps", (*bench).asyncSteps, true},
	{"spikes", (*bench).spikes, true},
}

type bench struct {
	gpumemtop, dir, chart string
	rounds                int
}

func main() {
	var b bench
	flag.StringVar(&b.gpumemtop, "gpumemtop", "bin/gpumemtop", "the `program` to measure")
	flag.StringVar(&b.chart, "chart", "", "draw the cost of calls into this SVG `file`")
	flag.IntVar(&b.rounds, "rounds", 21, "interleaved rounds of each comparison")
	flag.Parse()
	log.SetFlags(0)
	b.dir = must(os.MkdirTemp("", "gpumemtop-bench-"))
	defer func() { check(os.RemoveAll(b.dir)) }()
	check(os.CopyFS(b.dir, programs))
	check(os.Setenv("POCL_CACHE_DIR", filepath.Join(b.dir, "pocl")))
	b.useNVIDIAOpenCL()
	compile := exec.Command("gcc", "-Wall", "-Werror", "-O2", "-g", "-fomit-frame-pointer", "-pthread",
		"-o", b.path("calls"), b.path("testdata/calls.c"), "-l:libOpenCL.so.1")
	compile.Stderr = os.Stderr
	check(compile.Run())
	for _, name := range flag.Args() {
		if !slices.ContainsFunc(sections, func(s section) bool { return s.name == name }) {
			log.Panicf("no section is called %s: mk/bench.mk lists them", name)
		}
	}
	fmt.Println("Figures are medians, with the lower and upper quartile in brackets.")
	for _, s := range sections {
		if slices.Contains(flag.Args(), s.name) || flag.NArg() == 0 && (!s.gpu || hasNVIDIA()) {
			fmt.Printf("\n== %s\n", s.name)
			s.measure(&b)
		}
	}
}

func (b *bench) path(name string) string { return filepath.Join(b.dir, name) }

func hasNVIDIA() bool {
	_, err := os.Stat("/dev/nvidiactl")
	return err == nil
}

// useNVIDIAOpenCL is for machines where no ICD file names it.
func (b *bench) useNVIDIAOpenCL() {
	if hasNVIDIA() {
		check(os.WriteFile(b.path("nvidia.icd"), []byte("libnvidia-opencl.so.1\n"), 0o644))
		check(os.Setenv("OCL_ICD_VENDORS", b.dir))
	}
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
