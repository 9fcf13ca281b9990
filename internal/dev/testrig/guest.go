package testrig

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// CopyFile makes the folders that it needs, and returns the copy's path.
func CopyFile(t testing.TB, from, to string, mode os.FileMode) string {
	t.Helper()
	data, err := os.ReadFile(from)
	if err = errors.Join(err, os.MkdirAll(filepath.Dir(to), 0o755), os.WriteFile(to, data, mode)); err != nil {
		t.Fatal(err)
	}
	return to
}

// Install copies a program or library into another root, with the libraries that it needs.
func Install(t testing.TB, root, program, as string) {
	t.Helper()
	CopyFile(t, program, filepath.Join(root, as), 0o755)
	for _, needed := range regexp.MustCompile(`/\S+`).FindAllString(Must(t, exec.Command("ldd", program)), -1) {
		CopyFile(t, needed, filepath.Join(root, needed), 0o755)
	}
}

const guestInit = `#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc none /proc
mount -t sysfs none /sys
mount -t devtmpfs none /dev
exec >/dev/ttyS1 2>&1
stty -F /dev/ttyS1 raw
await() { until grep -qs "$2" "$1"; do sleep 0.1; done; }
show() { echo "=== $1"; cat "$2"; echo "==="; }
uname -r
. /script
poweroff -f
`

// Shown returns what a guest's script has shown under a name.
type Shown func(name string) string

// OnDebianKernels boots each of Debian's kernels in QEMU, with gpumemtop and busybox added to the
// files in root, and runs a shell script. That may call `await FILE TEXT` and `show NAME FILE`.
func OnDebianKernels(t *testing.T, root, script string, check func(*testing.T, Shown)) {
	t.Helper()
	Install(t, root, Binary(t), "bin/gpumemtop")
	CopyFile(t, "/bin/busybox", filepath.Join(root, "bin/busybox"), 0o755)
	CopyFile(t, script, filepath.Join(root, "script"), 0o644)
	// A thread that exits or is cancelled loads it.
	const unwinder = "/lib/x86_64-linux-gnu/libgcc_s.so.1"
	Install(t, root, unwinder, unwinder)
	image := filepath.Join(t.TempDir(), "initramfs")
	const packing = `cat >init; chmod 755 . init; mkdir proc sys dev; find . | cpio --quiet -o -H newc >"$0"`
	pack := exec.Command("sh", "-ec", packing, image)
	pack.Dir, pack.Stdin = root, strings.NewReader(guestInit)
	Must(t, pack)
	for _, series := range []string{"6.1", "6.12"} {
		t.Run(series, func(t *testing.T) {
			t.Parallel()
			check(t, boot(t, series, image))
		})
	}
}

func boot(t *testing.T, series, image string) Shown {
	t.Helper()
	log := filepath.Join(t.TempDir(), "log")
	console := Must(t, exec.Command("qemu-system-x86_64", "-accel", "tcg", "-m", "1024", "-nodefaults", "-display", "none",
		"-no-reboot", "-kernel", Fetched(t, "kernels/vmlinuz-"+series), "-initrd", image,
		"-append", "console=ttyS0 quiet panic=-1 mitigations=off", "-serial", "stdio", "-serial", "file:"+log))
	output, err := os.ReadFile(log)
	if err != nil || !strings.HasPrefix(string(output), series+".") {
		t.Fatalf("it did not boot (%v):\n%s%s", err, console, output)
	}
	return func(name string) string {
		t.Helper()
		_, rest, found := strings.Cut(string(output), "=== "+name+"\n")
		text, _, _ := strings.Cut(rest, "===\n")
		if !found || text == "" {
			t.Fatalf("the guest did not show %s:\n%s%s", name, console, output)
		}
		return text
	}
}
