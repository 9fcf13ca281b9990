package system

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
	"github.com/gpumemtop/gpumemtop/internal/views/report"
)

func guestImage(t *testing.T) string {
	t.Helper()
	root, archive := t.TempDir(), filepath.Join(t.TempDir(), "initramfs")
	install(t, root, testrig.Binary(t), "bin/gpumemtop")
	install(t, root, actor(t), "bin/actor")
	// pthread_exit loads it.
	copyFile(t, "/lib/x86_64-linux-gnu/libgcc_s.so.1", filepath.Join(root, "lib/x86_64-linux-gnu/libgcc_s.so.1"), 0o755)
	copyFile(t, "/bin/busybox", filepath.Join(root, "bin/busybox"), 0o755)
	copyFile(t, "testdata/guest.sh", filepath.Join(root, "init"), 0o755)
	copyFile(t, double(t), filepath.Join(root, "old.so"), 0o644)
	copyFile(t, double(t), filepath.Join(root, "fresh.so"), 0o644)
	pack := exec.Command("sh", "-ec", `mkdir proc sys dev; find . | cpio --quiet -o -H newc >"$0"`, archive)
	pack.Dir = root
	testrig.Must(t, pack)
	return archive
}

func TestDebianKernels(t *testing.T) {
	image := guestImage(t)
	for _, series := range []string{"6.1", "6.12"} {
		t.Run(series, func(t *testing.T) {
			t.Parallel()
			kernel, log := filepath.Join(testrig.Root(), ".tools", "kernels", "vmlinuz-"+series), filepath.Join(t.TempDir(), "log")
			if _, err := os.Stat(kernel); err != nil {
				t.Fatalf("%v: `make setup-test` fetches it", err)
			}
			console := testrig.Must(t, exec.Command("qemu-system-x86_64", "-accel", "tcg", "-m", "1024", "-nodefaults", "-display", "none", "-no-reboot",
				"-kernel", kernel, "-initrd", image, "-append", "console=ttyS0 quiet panic=-1 mitigations=off", "-serial", "stdio", "-serial", "file:"+log))
			output, err := os.ReadFile(log)
			check(t, err)
			if !strings.HasPrefix(string(output), series+".") {
				t.Fatalf("it did not boot:\n%s%s", console, output)
			}
			checkGuest(t, func(name string) *report.Document {
				_, rest, _ := strings.Cut(string(output), fmt.Sprintf("=== %s\n", name))
				text, _, _ := strings.Cut(rest, "===")
				if !strings.HasPrefix(text, "{") {
					t.Fatalf("there is no %s report:\n%s%s", name, console, output)
				}
				return testrig.Parse(t, text)
			})
		})
	}
}

func checkGuest(t *testing.T, reportOf func(name string) *report.Document) {
	t.Helper()
	run := reportOf("run")
	wantLife(t, run.Processes, []books{{128, 128, 0}, {5, 5, 0}, {7, 7, 7}})
	if stack := run.Processes[0].Sites[0].Stack; len(stack) < 2 || stack[0].Function == nil || *stack[0].Function != "perform" {
		t.Errorf("the largest allocation's stack is %+v", stack)
	}

	wide := reportOf("wide").Processes
	if len(wide) != 3 {
		t.Fatalf("want three processes: %+v", wide)
	}
	wantGap(t, wide[0], "late_attach", "/old.so")
	wantLife(t, wide[1:2], []books{{228, 10192, 10064}})
	if booksOf(wide[2]) != (books{3, 3, 0}) {
		wantGap(t, wide[2], "late_attach", "/fresh.so")
	}
}
