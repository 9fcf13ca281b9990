// Package frameworks_test traces jobs on doubles of the frameworks' pools.
package frameworks_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
	"github.com/gpumemtop/gpumemtop/internal/dev/testrig/expect"
	"github.com/gpumemtop/gpumemtop/internal/views/report"
)

const (
	mib    = 1 << 20
	script = "testdata/job.py"
)

func TestMain(m *testing.M) { testrig.MainOnBothSources(m) }

// double is a library that job.py can load, and the pool that it stands for.
type double struct{ library, pool string }

var (
	pytorch    = double{"libc10_cuda.so", "pytorch"}
	oldPyTorch = double{"libc10_cuda_1.13.so", "pytorch"}
	jax        = double{"xla_cuda_plugin.so", "xla"}
	cupyModule = double{"cupy/cuda/memory.so", "cupy"}

	buildDoubles sync.Once
)

// job returns the command of one of job.py's jobs.
func (d double) job(t *testing.T, name string) []string {
	t.Helper()
	dir := filepath.Join(testrig.SharedDir(t), "site-packages")
	buildDoubles.Do(func() {
		if err := os.MkdirAll(filepath.Join(dir, "cupy/cuda"), 0o755); err != nil {
			t.Fatal(err)
		}
		build := func(name string, args ...string) string {
			return testrig.Compile(t, filepath.Join(dir, name), append(args, "-shared", "-fPIC", "-fno-ipa-icf")...)
		}
		driver := build("libcuda.so.1", "testdata/libcuda.c")
		build(pytorch.library, "-DTOTAL=size_t", "testdata/pytorch.cc", driver, build("libc10.so", "-DTOTAL=size_t", "testdata/libc10.cc"))
		build(oldPyTorch.library, "-DTOTAL=long", "testdata/pytorch.cc", driver, build("libc10.so.1.13", "-DTOTAL=long", "testdata/libc10.cc"))
		build(jax.library, "testdata/xla.cc", driver)
		build(cupyModule.library, "testdata/cupy.cc", driver)
	})
	return []string{"/usr/bin/python3", script, filepath.Join(dir, d.library), name}
}

// figures are what a pool says of itself.
type figures struct {
	InUse    uint64 `json:"in_use"`
	Peak     uint64 `json:"peak"`
	Reserved uint64 `json:"reserved"`
}

func printed(t *testing.T, output string) (own figures) {
	t.Helper()
	if err := json.Unmarshal([]byte(output[max(0, strings.IndexByte(output, '{')):]), &own); err != nil {
		t.Fatalf("%v in %q", err, output)
	}
	return own
}

func (d double) reported(t *testing.T, process report.Process) figures {
	t.Helper()
	if len(process.Pools) != 1 || process.Pools[0].Name != d.pool || process.Pools[0].InUse == nil {
		t.Fatalf("want a view into the pool %s, got %+v", d.pool, process.Pools)
	}
	pool := process.Pools[0]
	expect.Equal(t, "the pool's device", *pool.Device, "pci:0000:e0:00.0")
	return figures{pool.InUse.OutstandingBytes, pool.InUse.PeakBytes, pool.ReservedBytes}
}

func line(t *testing.T, guiltyOf string) string { return expect.GuiltyLine(t, script, guiltyOf) }

// leads fails the test unless the report's first finding is of a kind, and the first
// line that it names is the guilty one.
func leads(t *testing.T, document *report.Document, kind, guiltyOf string) report.Finding {
	t.Helper()
	if len(document.Findings) == 0 {
		t.Fatal("there is no finding")
	}
	first := document.Findings[0]
	text, _ := json.Marshal(first)
	if first.Kind != kind || !strings.Contains(string(text), line(t, guiltyOf)) {
		t.Errorf("want a %s finding that names %s, got %s", kind, line(t, guiltyOf), text)
	}
	return first
}
