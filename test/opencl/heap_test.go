package opencl_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
	"github.com/gpumemtop/gpumemtop/internal/dev/testrig/expect"
)

func heapTrace(t *testing.T, command ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "heap.log")
	testrig.Must(t, withPoCL(testrig.Command(t, append([]string{"run", "--format", "heap-trace", "-o", path, "--"}, command...)...)))
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// valgrindSays runs one of valgrind's tools, and returns the numbers that a pattern finds.
func valgrindSays(t *testing.T, pattern string, args ...string) (numbers []uint64) {
	t.Helper()
	output := testrig.Finish(t, exec.Command("valgrind", args...)).Stderr
	match := regexp.MustCompile(pattern).FindStringSubmatch(strings.ReplaceAll(output, ",", ""))
	if match == nil {
		t.Fatalf("no %s in:\n%s", pattern, output)
	}
	for _, digits := range match[1:] {
		number, _ := strconv.ParseUint(digits, 10, 64) // the pattern lets only digits through
		numbers = append(numbers, number)
	}
	return numbers
}

func TestHeapAgreesWithValgrind(t *testing.T) {
	testrig.ProbesOnly(t)
	heap := testrig.Compile(t, filepath.Join(t.TempDir(), "heap"), "testdata/heap.c")
	summary := valgrindSays(t, `(?s)in use at exit: (\d+) bytes.* (\d+) bytes allocated`, heap)
	peak := valgrindSays(t, `At t-gmax: (\d+) bytes`, "--tool=dhat", "--dhat-out-file=/dev/null", heap)
	want := fmt.Sprintf("On CPU - Peak heap usage: %d B, Total allocated: %d B, Total deallocated: %d B\n", peak[0], summary[1],
		summary[1]-summary[0]) +
		"On GPU - Peak mem usage: 0 B, Total allocated: 0 B, Total deallocated: 0 B\n"
	expect.Equal(t, "heap trace", heapTrace(t, heap), want)
	expect.Equal(t, "with calls that fail", heapTrace(t, heap, "failing"), want)
}

func TestHeapStandsApartFromTheGPU(t *testing.T) {
	testrig.ProbesOnly(t)
	cpu, gpu, _ := strings.Cut(heapTrace(t, program(t, "real"), "two_buffers"), "\n")
	expect.Equal(t, "GPU line", gpu, "On GPU - Peak mem usage: 192 B, Total allocated: 192 B, Total deallocated: 192 B\n")
	if !regexp.MustCompile(`^On CPU - Peak heap usage: [1-9]\d{4,} B`).MatchString(cpu) {
		t.Errorf("PoCL's start-up is missing from %q", cpu)
	}
}
