package drivers

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gpumemtop/gpumemtop/internal/host/clock"
)

// The fixtures follow Documentation/gpu/drm-usage-stats.rst in the kernel.
func fdinfo(driver, pci string, client int, memory string) string {
	return fmt.Sprintf(
		"pos:\t0\nflags:\t02100002\nmnt_id:\t26\ndrm-driver:\t%s\ndrm-client-id:\t%d\ndrm-pdev:\t%s\n%s",
		driver,
		client,
		pci,
		memory,
	)
}

func amdClient(client, mebibytes int) string {
	return fdinfo("amdgpu", "0000:03:00.0", client, fmt.Sprintf("drm-memory-vram:\t%d KiB\ndrm-memory-gtt: \t2048 KiB\n", mebibytes<<10))
}

func addCard(t testing.TB, root, card, driver, pci string) {
	writeFiles(t, root, files{
		"sys/class/drm/" + card + "/device/uevent":      fmt.Sprintf("DRIVER=%s\nPCI_ID=1002:744C\nPCI_SLOT_NAME=%s\n", driver, pci),
		"sys/class/drm/" + card + "-DP-1/device/uevent": "DEVTYPE=drm_minor\n",
	})
}

func open(t *testing.T, root string, pid, fd int, target, info string) {
	dir := filepath.Join(root, "proc", strconv.Itoa(pid))
	writeFiles(t, dir, files{"fdinfo/" + strconv.Itoa(fd): info})
	must(t, os.MkdirAll(dir+"/fd", 0o755))
	must(t, os.Symlink(target, dir+"/fd/"+strconv.Itoa(fd)))
}

var memoryLines = map[string]struct{ text, want string }{
	"amdgpu of 6.12": {"drm-memory-vram:\t2048 KiB\ndrm-memory-gtt: \t512 KiB\namd-memory-visible-vram:\t1024 KiB\n", "2M"},
	"later amdgpu": {
		"drm-total-vram:\t9 MiB\ndrm-shared-vram:\t1 MiB\ndrm-resident-vram:\t5 MiB\ndrm-memory-vram:\t5120 KiB\ndrm-resident-gtt:\t1 MiB\n",
		"5M",
	},
	"xe, two tiles": {
		"drm-resident-gtt:\t192 KiB\ndrm-resident-vram0:\t3072 KiB\ndrm-resident-vram1:\t4194304\ndrm-total-cycles-rcs:\t7655183225\n",
		"7M",
	},
	"xe, built in":   {"drm-resident-system:\t1 MiB\ndrm-resident-gtt:\t2 MiB\ndrm-resident-stolen:\t8 MiB\n", "3M"},
	"i915, a card":   {"drm-resident-system0:\t83 MiB\ndrm-resident-local0:\t0\ndrm-resident-stolen-local0:\t1 MiB\n", "0M"},
	"i915, built in": {"drm-total-system0:\t90 MiB\ndrm-resident-system0:\t83 MiB\n", "83M"},
	"i915 of 6.1":    {"drm-engine-render:\t1500 ns\n", "?"},
	"totals only":    {"drm-total-vram0:\t6 MiB\ndrm-total-cycles-rcs:\t99\n", "6M"},
	"a strange unit": {"drm-resident-vram:\t6 pages\ndrm-resident-gtt:\t1 MiB\n", "?"},
	"too large":      {"drm-resident-vram:\t18446744073709551615 MiB\n", "?"},
}

func TestParseFdinfo(t *testing.T) {
	for name, test := range memoryLines {
		client, use, ok := parseFdinfo(fdinfo("any", "0000:03:00.0", 14, test.text))
		bytes := use.bytes(false)
		if !ok || client != (drmClient{"0000:03:00.0", "14"}) || figure(bytes) != test.want {
			t.Errorf("%s: got %v, %s, %v; want %s", name, client, figure(bytes), ok, test.want)
		}
	}
	if _, _, ok := parseFdinfo("pos:\t0\nflags:\t02\n"); ok {
		t.Error("an ordinary file was taken for a client")
	}
}

func FuzzParseFdinfo(f *testing.F) {
	for _, test := range memoryLines {
		f.Add(fdinfo("xe", "0000:03:00.0", 1, test.text))
	}
	f.Fuzz(func(t *testing.T, text string) {
		client, use, ok := parseFdinfo(text)
		if bytes := use.bytes(true); ok == (client.id == "") || !ok && bytes != nil {
			t.Errorf("got %v, %s, %v", client, figure(bytes), ok)
		}
		if busy := utilisation(map[string]engineTime{}, use.engines, time.Second); busy != nil && *busy > 100 {
			t.Errorf("got %d%%", *busy)
		}
	})
}

func TestDRMAndKFD(t *testing.T) {
	const node = "/dev/dri/renderD128"
	root := t.TempDir()
	addCard(t, root, "card0", "amdgpu", "0000:03:00.0")
	addCard(t, root, "card1", "i915", "0000:00:02.0")
	addCard(t, root, "card2", "nvidia", "0000:17:00.0")
	addCard(t, root, "card3", "amdgpu", "0001:c1:00.0")
	writeFiles(t, root, files{
		"sys/class/drm/card0/device/mem_info_vram_total": "25753026560\n",
		"sys/class/drm/card0/device/mem_info_vram_used":  "1073741824\n",
		"sys/class/drm/card1/device/uevent":              "DRIVER=i915\nPCI_ID=8086:46A6\nPCI_SLOT_NAME=0000:00:02.0\n",
		"sys/class/drm/card3/device/product_name":        "Instinct\n",
		"usr/share/misc/pci.ids":                         "# a  list\n1001  Other\n\t744c  Wrong\n1002  AMD\n\t744c  Navi 31\n\t\t1002 0e3b  Board\n",

		kfdDir + "/topology/nodes/0/gpu_id":     "0\n",
		kfdDir + "/topology/nodes/0/properties": "location_id 0\ndomain 0\n",
		kfdDir + "/topology/nodes/1/gpu_id":     "5151\n",
		kfdDir + "/topology/nodes/1/properties": "vendor_id 4098\nlocation_id 768\ndomain 0\n",
		kfdDir + "/topology/nodes/2/gpu_id":     "6001\n",
		kfdDir + "/topology/nodes/2/properties": "location_id 49408\ndomain 1\n",
		kfdDir + "/topology/nodes/3/gpu_id":     "6002\n",
		kfdDir + "/topology/nodes/3/properties": "location_id 49409\ndomain 1\n",
		kfdDir + "/proc/700/vram_5151":          "536870912\n",
		kfdDir + "/proc/700/vram_6001":          "0\n",
		kfdDir + "/proc/800/vram_6001":          "1048576\n",
		kfdDir + "/proc/800/vram_6002":          "2097152\n",
		"proc/300/comm":                         "systemd-logind\n",
	})
	open(t, root, 300, 9, "/dev/dri/card0", amdClient(1, 64))
	open(t, root, 400, 9, "/dev/dri/card0", amdClient(1, 64))
	open(t, root, 500, 3, node, amdClient(2, 10))
	open(t, root, 500, 4, node, amdClient(2, 10)) // a duplicate
	open(t, root, 500, 5, node, amdClient(3, 5))
	open(t, root, 501, 3, node, amdClient(2, 10)) // a forked child
	open(t, root, 600, 3, "/dev/dri/renderD129", fdinfo("i915", "0000:00:02.0", 2, ""))
	open(t, root, 650, 3, "/dev/dri/renderD130", fdinfo("nvidia-drm", "0000:17:00.0", 9, ""))
	open(t, root, 700, 3, node, amdClient(4, 500))

	expect(t, newDRM(root).poll(),
		`pci:0000:03:00.0 "Navi 31" 1024M of 24560M`,
		`pci:0000:00:02.0 "" ? of 0M`,
		`pci:0001:c1:00.0 "Instinct" ? of 0M`,
		"400 holds 64M on pci:0000:03:00.0",
		"500 holds 15M on pci:0000:03:00.0",
		"600 holds ? on pci:0000:00:02.0",
		"700 holds 512M on pci:0000:03:00.0",
		"800 holds 3M on pci:0001:c1:00.0")
}

func TestClientsComeAndGo(t *testing.T) {
	const card, node = `pci:0000:03:00.0 "" ? of 0M`, "/dev/dri/renderD128"
	root := t.TempDir()
	addCard(t, root, "card0", "amdgpu", "0000:03:00.0")
	open(t, root, 10, 0, "/dev/null", "")
	source := newDRM(root)
	expect(t, source.poll(), card)

	open(t, root, 20, 3, node, amdClient(1, 1))
	expect(t, source.poll(), card, "20 holds 1M on pci:0000:03:00.0")
	writeFiles(t, root, files{"proc/20/fdinfo/3": amdClient(1, 2)})
	expect(t, source.poll(), card, "20 holds 2M on pci:0000:03:00.0")
	must(t, os.RemoveAll(root+"/proc/20"))
	expect(t, source.poll(), card)

	open(t, root, 10, 3, node, amdClient(2, 3))
	for range maxWait {
		source.poll()
	}
	expect(t, source.poll(), card, "10 holds 3M on pci:0000:03:00.0")
	if len(source.clients.processes) != 1 {
		t.Errorf("%d processes are remembered", len(source.clients.processes))
	}
}

func TestMachineWithNoDevice(t *testing.T) {
	root := t.TempDir()
	addCard(t, root, "card0", "virtio-pci", "0000:00:01.0")
	open(t, root, 10, 3, "/dev/dri/card0", "")
	cards := newDRM(root)
	synctest.Test(t, func(t *testing.T) {
		poller := start(time.Second, hungAfter, func(s Sample) { t.Errorf("delivered %v", s) }, newNVIDIA(root, root+"/missing.so"), cards)
		time.Sleep(5 * time.Minute)
		poller.Close()
	})
	if cards.clients.polls != 0 {
		t.Error("/proc was searched")
	}
	for _, status := range survey(root, root+"/missing.so", time.Minute) {
		if status.Found || status.Detail == "" {
			t.Errorf("got %+v", status)
		}
	}
}

func TestHoldsDevice(t *testing.T) {
	root := t.TempDir()
	for name, want := range map[string]bool{"dev/nvidia0": true, "dev/nvidia-uvm": true, "dev/kfd": true, "dev/dri/renderD128": true, "dev/nvidia/notes": false} {
		writeFiles(t, root, files{name: "x"})
		file, err := os.Open(filepath.Join(root, name))
		must(t, err)
		child := exec.Command("sleep", "600")
		child.Stdin = file
		must(t, child.Start())
		open := HoldsDevice(child.Process.Pid)
		must(t, child.Process.Kill())
		_ = child.Wait()

		memory, err := unix.Mmap(int(file.Fd()), 0, 1, unix.PROT_READ, unix.MAP_SHARED)
		must(t, err)
		file.Close()
		mapped := HoldsDevice(os.Getpid())
		must(t, unix.Munmap(memory))
		if open != want || mapped != want {
			t.Errorf("%s: open %v, mapped %v; want %v", name, open, mapped, want)
		}
	}
}

// BenchmarkPollDRM searches this machine's own processes.
func BenchmarkPollDRM(b *testing.B) {
	root := b.TempDir()
	addCard(b, root, "card0", "amdgpu", "0000:03:00.0")
	must(b, os.Symlink("/proc", root+"/proc"))
	source := newDRM(root)
	source.poll()
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	began := clock.Thread()
	for b.Loop() {
		source.poll()
	}
	b.ReportMetric(float64(clock.Thread()-began)/float64(b.N), "cpu-ns/op")
	b.ReportMetric(float64(len(source.clients.processes)), "processes")
}
