package stacks_test

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
	"github.com/gpumemtop/gpumemtop/internal/dev/testrig/expect"
	"github.com/gpumemtop/gpumemtop/internal/views/report"
)

// arm64Image cross-builds gpumemtop and three programs, and packs them with Debian's libraries.
func arm64Image(t *testing.T) string {
	dir, debian := t.TempDir(), testrig.Fetched(t, "arm64/libraries")
	testrig.Must(t, exec.Command("make", "-C", testrig.Root(), "build-arm64"))
	shell(t, ".", fmt.Sprintf(`root=%[1]s/root debian=%[2]s
		cp -a $debian $root
		rm -r $root/usr/share
		cp %[3]s/bin/arm64/gpumemtop testdata/arm64/script.py $root
		install testdata/arm64/init.sh $root/init
		export CC=aarch64-linux-gnu-gcc CGO_LDFLAGS=-L$debian/usr/lib/aarch64-linux-gnu
		flags="-Wall -Werror -g -O2 -DCL_TARGET_OPENCL_VERSION=300 -mbranch-protection=standard -fomit-frame-pointer"
		$CC $flags -shared -fPIC -o $root/vendor.so testdata/arm64/vendor.c
		$CC $flags -o $root/signed testdata/arm64/signed.c $CGO_LDFLAGS -lOpenCL
		GOARCH=arm64 CGO_ENABLED=1 go build -o $root/goleak ./testdata/goleak
		cd $root
		find . | cpio --quiet -o -H newc >../initramfs`, dir, debian, testrig.Root()))
	return dir + "/initramfs"
}

// TestArm64 boots Debian's kernel with 16 KiB pages, or the one that GPUMEMTOP_ARM64_KERNEL names.
func TestArm64(t *testing.T) {
	testrig.ProbesOnly(t) // the one machine tries both sources
	testrig.NeedRoot(t)
	kernel := cmp.Or(os.Getenv("GPUMEMTOP_ARM64_KERNEL"), testrig.Fetched(t, "arm64/kernel/boot/vmlinuz-*"))
	log := filepath.Join(t.TempDir(), "console")
	testrig.Must(t, exec.Command("qemu-system-aarch64", "-M", "virt", "-cpu", "max,pauth-impdef=on,sve=off", "-smp", "2",
		"-m", "1536", "-nodefaults", "-display", "none", "-no-reboot", "-serial", "file:"+log,
		"-kernel", kernel, "-initrd", arm64Image(t), "-append", "console=ttyAMA0 quiet panic=-1 mitigations=off"))
	console, err := os.ReadFile(log)
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{testrig.Probes, testrig.Agent, "machine"} {
		t.Run(name, func(t *testing.T) {
			_, rest, _ := strings.Cut(string(console), "=== "+name+"\r\n")
			text, _, _ := strings.Cut(rest, "===")
			if !strings.HasPrefix(text, "{") {
				t.Fatalf("there is no report:\n%.4000s", console)
			}
			document := testrig.Parse(t, text)
			named := func(name string) report.Process {
				return findProcess(t, document, func(p report.Process) bool { return strings.Contains(strings.Join(p.Command, " "), name) })
			}
			if checkSigned(t, named("signed")); name == "machine" {
				return
			}
			checkWhole(t, siteOf(t, named("python"), 701, 1), "...", "allocate@arm_allocate", "<module>@arm_module")
			checkWhole(t, siteOf(t, named("python"), 702, 1), "...", "allocate@arm_allocate", "work@arm_work")
			checkWhole(t, siteOf(t, named("goleak"), 5002, 100), "...", "main.allocate@go_allocate", "main.main@go_second")
		})
	}
}

func checkSigned(t *testing.T, signed report.Process) {
	if got := signed.Memory; !signed.Complete || got.OutstandingBytes != 100*300 || got.PeakBytes != 99*300+5000 || got.Frees != 100 {
		t.Errorf("the memory is %+v, with the gaps %+v", got, signed.Gaps)
	}
	expect.Equal(t, "failures", expect.Causes(signed), []string{"clCreateImage3D 120 oom"})
	checkWhole(t, siteOf(t, signed, 5000, 100), "inner@arm_inner", "outer@arm_freed", "main@arm_main")
	checkWhole(t, siteOf(t, signed, 300, 100), "inner@arm_inner", "outer@arm_kept", "main@arm_main")
}
