package system

import (
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
	"github.com/gpumemtop/gpumemtop/internal/views/report"
)

const libraryInImage = "/opt/gpu/libcuda.so.1"

// newImage returns the layer that containers share, on a file system of its own.
func newImage(t *testing.T) string {
	t.Helper()
	store := t.TempDir()
	check(t, unix.Mount("tmpfs", store, "tmpfs", 0, ""))
	t.Cleanup(func() { _ = unix.Unmount(store, unix.MNT_DETACH) })
	image := filepath.Join(store, "image")
	testrig.Install(t, image, actor(t), "actor")
	testrig.CopyFile(t, paced(t), filepath.Join(image, libraryInImage), 0o644)
	return image
}

type container struct{ id, bundle, root string }

func newContainer(t *testing.T, image string) container {
	t.Helper()
	random := make([]byte, 32)
	_, _ = rand.Read(random) // never fails
	c := container{id: hex.EncodeToString(random)}
	c.bundle = filepath.Join(filepath.Dir(image), c.id)
	c.root = filepath.Join(c.bundle, "rootfs")
	for _, dir := range []string{"rootfs", "upper", "work"} {
		check(t, os.MkdirAll(filepath.Join(c.bundle, dir), 0o755))
	}
	check(t, unix.Mount("overlay", c.root, "overlay", 0, fmt.Sprintf("lowerdir=%s,upperdir=%s/upper,workdir=%[2]s/work", image, c.bundle)))
	return c
}

// runc starts a program. A privileged container has the host's PIDs and /sys.
func (c container) runc(t *testing.T, privileged bool, args ...string) *testrig.Process {
	t.Helper()
	namespaces, capabilities, mounts := `{"type": "pid"}, `, "", ""
	if privileged {
		const all = `["CAP_SYS_ADMIN", "CAP_BPF", "CAP_PERFMON", "CAP_SYS_PTRACE", "CAP_DAC_READ_SEARCH", "CAP_KILL"]`
		namespaces = ""
		capabilities = `, "capabilities": {"bounding": ` + all + `, "effective": ` + all + `, "permitted": ` + all + `}`
		mounts = `, {"destination": "/sys", "type": "bind", "source": "/sys", "options": ["rbind", "ro"]}`
	}
	command, err := json.Marshal(args)
	check(t, err)
	check(t, os.WriteFile(filepath.Join(c.bundle, "config.json"), fmt.Appendf(nil, `{
		"ociVersion": "1.0.2", "root": {"path": "rootfs"},
		"process": {"args": %s, "cwd": "/", "user": {"uid": 0, "gid": 0}%s},
		"mounts": [{"destination": "/proc", "type": "proc", "source": "proc"}, {"destination": "/dev", "type": "tmpfs", "source": "tmpfs"}%s],
		"linux": {"cgroupsPath": "/docker-%s.scope", "namespaces": [%s{"type": "mount"}], "seccomp": {"defaultAction": "SCMP_ACT_ALLOW",
			"syscalls": [{"names": ["reboot"], "action": "SCMP_ACT_ERRNO"}]}}
	}`, command, capabilities, mounts, c.id, namespaces), 0o644))
	state := filepath.Join(c.bundle, "state")
	t.Cleanup(func() { _ = exec.Command("runc", "--root", state, "delete", "--force", c.id).Run() })
	return testrig.Start(t, exec.Command("runc", "--root", state, "run", "--bundle", c.bundle,
		"--pid-file", filepath.Join(c.bundle, "pid"), c.id))
}

func (c container) act(t *testing.T, script string) *testrig.Process {
	t.Helper()
	return pace(t, c.runc(t, false, append([]string{"/actor"}, steps(script, libraryInImage)...)...), script)
}

func (c container) process(t *testing.T, document *report.Document) report.Process {
	t.Helper()
	at := slices.IndexFunc(document.Processes, func(p report.Process) bool {
		return p.Container != nil && p.Container.ID != nil && *p.Container.ID == c.id
	})
	if at < 0 {
		t.Fatalf("no process is in container %s: %+v", c.id, document.Processes)
	}
	return document.Processes[at]
}

func TestContainersThatShareALayer(t *testing.T) {
	image := newImage(t)
	first, second, changed := newContainer(t, image), newContainer(t, image), newContainer(t, image)
	// A write copies the file up, and makes it another inode.
	check(t, os.Chmod(filepath.Join(changed.root, libraryInImage), 0o600))
	watcher := testrig.Watch(t)
	var running []*testrig.Process
	for _, c := range []container{first, second, changed} {
		process := c.act(t, "load LIB say ready wait alloc 128 alloc 64 free")
		process.Await(t, "ready")
		running = append(running, process)
	}
	for _, process := range running {
		succeed(t, process)
	}
	document := watcher.Report(t)
	wantExact(t, first.process(t, document), books{192, 192, 64})
	wantExact(t, second.process(t, document), books{192, 192, 64})
	wantExact(t, changed.process(t, document), books{192, 192, 64})
	if p := second.process(t, document); *p.NSPID != 1 || p.PID == 1 || p.Command[0] != "/actor" || *p.User != "root" {
		t.Errorf("it is %q of %s, with PID %d and inner PID %d", p.Command, *p.User, p.PID, *p.NSPID)
	}
}

// Snapshots share their device, inode number, size and times, but not their probes.
func TestSnapshotsOfBtrfsAreEachProbed(t *testing.T) {
	dir := t.TempDir()
	setUp := exec.Command("sh", "-ec", `truncate -s 128M disk; mkfs.btrfs -q disk; mkdir top; mount -o loop disk top
		btrfs subvolume create top/first; cp "$0" top/first/libcuda.so; btrfs subvolume snapshot top/first top/second`, paced(t))
	setUp.Dir = dir
	t.Cleanup(func() { _ = unix.Unmount(filepath.Join(dir, "top"), unix.MNT_DETACH) })
	testrig.Must(t, setUp)
	watcher := testrig.Watch(t)
	var pids []int
	for _, snapshot := range []string{"first", "second"} {
		library := filepath.Join(dir, "top", snapshot, "libcuda.so")
		process := actPaced(t, "load LIB alloc 50 say ready wait", library)
		process.Await(t, "ready")
		pids = append(pids, process.PID)
	}
	document := watcher.Report(t)
	for _, pid := range pids {
		wantExact(t, only(t, document, pid), books{50, 50, 0})
	}
}

// A chroot uses the very mount that is to be unmounted, where runc uses a copy of it.
func TestMountIsFreeOnceItsLastProcessHasGone(t *testing.T) {
	image := newImage(t)
	first, second := newContainer(t, image), newContainer(t, image)
	watcher := testrig.Watch(t)
	inside := func(c container, script string) *testrig.Process {
		process := testrig.Start(t, exec.Command("chroot", append([]string{c.root, "/actor"}, steps(script, libraryInImage)...)...))
		pace(t, process, script).Await(t, "ready")
		return process
	}
	unmount := func(c container) {
		testrig.Eventually(t, "the mount to be free", func() bool {
			err := unix.Unmount(c.root, 0)
			if !errors.Is(err, unix.EBUSY) {
				check(t, err)
			}
			return err == nil
		})
	}
	const pairs = 60000
	leaving := inside(first, "load LIB say ready wait alloc 1")
	staying := inside(second, fmt.Sprintf("load LIB say ready wait churn %d wait alloc 5", pairs))
	proceed(t, staying)
	succeed(t, leaving)
	unmount(first)
	succeed(t, staying)
	unmount(second)
	wantExact(t, only(t, watcher.Report(t), staying.PID), books{100, 100*pairs + 5, 100 * pairs})
}

func TestTracingFromInsideAPrivilegedContainer(t *testing.T) {
	image := newImage(t)
	testrig.Install(t, image, testrig.Binary(t), "gpumemtop")
	observer, neighbour := newContainer(t, image), newContainer(t, image)
	watcher := testrig.Watcher{Process: observer.runc(t, true, "/gpumemtop", "report", "--format", "json")}
	watcher.Await(t, "gpumemtop: tracing")
	pid, err := os.ReadFile(filepath.Join(observer.bundle, "pid"))
	check(t, err)
	watcher.PID = printedPID(t, "pid="+string(pid))
	library := pacedDouble(t)
	onHost := actPaced(t, "load LIB alloc 77", library)
	succeed(t, onHost)
	contained := neighbour.act(t, "load LIB say ready wait alloc 33")
	contained.Await(t, "ready")
	succeed(t, contained)
	document := watcher.Report(t)
	wantExact(t, only(t, document, onHost.PID), books{77, 77, 0})
	wantExact(t, neighbour.process(t, document), books{33, 33, 0})
}

func TestRunInsideAPIDNamespace(t *testing.T) {
	args := []string{"--pid", "--fork", "--mount-proc", testrig.Binary(t), "run", "--source", "probes", "--format", "json", "--", actor(t)}
	result := testrig.Finish(t, exec.Command("unshare", append(args, steps("load LIB alloc 100 fork pid alloc 20", freshDouble(t))...)...))
	document := testrig.Parse(t, result.Stderr)
	wantLife(t, document.Processes, []books{{100, 100, 0}, {20, 20, 0}})
	if child := document.Processes[1]; *child.NSPID != printedPID(t, result.Stdout) || child.PID == *child.NSPID {
		t.Errorf("the child has PID %d and inner PID %d, and said %s", child.PID, *child.NSPID, result.Stdout)
	}
}
