package drivers

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gpumemtop/gpumemtop/internal/host/hardware"
)

// withDouble returns the double's path in a process of the test's own, since a
// process can load only one NVML. In the parent it returns "", once that has passed.
func withDouble(t *testing.T, flags ...string) (library string) {
	t.Helper()
	if library = os.Getenv("NVML_DOUBLE"); library != "" {
		return library
	}
	dir := t.TempDir()
	library = filepath.Join(dir, nvmlLibrary)
	compile := exec.Command("gcc", append(flags, "-Wall", "-Werror", "-shared", "-fPIC", "-o", library, "testdata/nvml.c")...)
	test := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout=2m")
	test.Env = append(os.Environ(), "NVML_DOUBLE="+library, "NVML_DOUBLE_HANG="+dir+"/hang", "NVML_DOUBLE_PID="+strconv.Itoa(os.Getpid()))
	for _, cmd := range []*exec.Cmd{compile, test} {
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
	}
	return ""
}

func hang(t *testing.T) (resume func()) {
	must(t, os.WriteFile(os.Getenv("NVML_DOUBLE_HANG"), nil, 0o600))
	return func() { must(t, os.Remove(os.Getenv("NVML_DOUBLE_HANG"))) }
}

func nvidiaMachine(t *testing.T) string {
	root := t.TempDir()
	writeFiles(t, root, files{
		"proc/driver/nvidia/gpus/0000:17:00.0/information": "Model: \t\t Double H100\nIRQ:   \t\t 16\nGPU UUID: \t GPU-1111\nBus Location: \t 0000:17:00.0\n",
		"proc/driver/nvidia/gpus/0000:ca:00.0/information": "Model: \t\t Unknown\nGPU UUID: \t GPU-????????-????\n",
	})
	return root
}

var livingPID = os.Getenv("NVML_DOUBLE_PID")

var doubleSample = []string{
	`pci:0000:17:00.0 "Double H100" 1700M of 81559M`,
	`uuid:MIG-aaaa "Double A100 MIG 1g.5gb" 212M of 4864M`,
	`uuid:MIG-bbbb "Double A100 MIG 1c.2g.10gb" ? of 9856M`,
	`uuid:MIG-cccc "Double A100 MIG 1c.2g.10gb" ? of 9856M`,
	livingPID + " holds 1024M on pci:0000:17:00.0",
	"5000001 holds 518M on pci:0000:17:00.0",
	"5000002 holds ? on pci:0000:17:00.0",
	"5000003 holds 40M on pci:0000:17:00.0",
	"5000005 holds 8M on pci:0000:17:00.0",
	"5000004 holds 200M on uuid:MIG-aaaa",
}

func TestNVML(t *testing.T) {
	library := withDouble(t)
	if library == "" {
		return
	}
	sample := newNVIDIA(t.TempDir(), library).poll()
	expect(t, sample, doubleSample...)
	if got := sample.Devices[1].Device; got.UUID != "MIG-aaaa" || got.PCI != "0000:ca:00.0" || got.Vendor != 0x10de {
		t.Errorf("the partition is %+v", got)
	}
	if got := survey(t.TempDir(), library, time.Minute)[0]; !got.Found ||
		!strings.HasPrefix(got.Detail, "Double H100 (pci:0000:17:00.0), ") {
		t.Errorf("survey: %+v", got)
	}
}

func TestOldNVML(t *testing.T) {
	if library := withDouble(t, "-DOLD"); library != "" {
		expect(t, newNVIDIA(t.TempDir(), library).poll(),
			`pci:0000:17:00.0 "Double H100" 2180M of 81559M`,
			`pci:0000:ca:00.0 "Double A100" ? of 40960M`,
			livingPID+" holds 1024M on pci:0000:17:00.0",
			"5000001 holds 518M on pci:0000:17:00.0",
			"5000002 holds ? on pci:0000:17:00.0")
	}
}

func TestLibraryThatLacksAFunction(t *testing.T) {
	if library := withDouble(t, "-DnvmlDeviceGetUUID=renamed"); library != "" {
		if got := survey(t.TempDir(), library, time.Minute)[0]; got.Found || !strings.Contains(got.Detail, "has no nvmlDeviceGetUUID") {
			t.Errorf("got %+v", got)
		}
	}
}

func TestDevicesAreNamedWithoutNVML(t *testing.T) {
	root := nvidiaMachine(t)
	source := newNVIDIA(root, root+"/missing.so")
	want := []hardware.Device{
		{Key: "pci:0000:17:00.0", Name: "Double H100", Vendor: 0x10de, PCI: "0000:17:00.0", UUID: "GPU-1111"},
		{Key: "pci:0000:ca:00.0", Vendor: 0x10de, PCI: "0000:ca:00.0"},
	}
	if got := source.identify(); !slices.Equal(got, want) {
		t.Errorf("got %+v", got)
	}
	expect(t, source.poll(), `pci:0000:17:00.0 "Double H100" ? of 0M`, `pci:0000:ca:00.0 "" ? of 0M`)
	if got := survey(root, source.library, time.Minute)[0]; got.Found || !strings.Contains(got.Detail, "install the driver's utilities") {
		t.Errorf("survey: %+v", got)
	}
}

func TestHungNVML(t *testing.T) {
	library := withDouble(t)
	if library == "" {
		return
	}
	root, samples := nvidiaMachine(t), make(chan Sample)
	addCard(t, root, "card0", "amdgpu", "0000:03:00.0")
	await := func(want ...string) {
		for got := []string(nil); !slices.Equal(got, want); {
			got = slices.DeleteFunc(lines(<-samples), func(line string) bool { return strings.HasPrefix(line, "pci:0000:03") })
		}
	}

	resume := hang(t)
	poller := start(time.Millisecond, 20*time.Millisecond, func(s Sample) { samples <- s }, newNVIDIA(root, library), newDRM(root))
	if got := poller.Hardware(); len(got) != 3 || got[0].Key != "pci:0000:17:00.0" {
		t.Errorf("before NVML starts: %+v", got)
	}
	if got := survey(root, library, 10*time.Millisecond)[0]; got.Found || !strings.Contains(got.Detail, "hung") {
		t.Errorf("survey: %+v", got)
	}
	writeFiles(t, root, files{"sys/class/drm/card0/device/mem_info_vram_used": "7340032\n"})
	for !slices.Contains(lines(<-samples), `pci:0000:03:00.0 "" 7M of 0M`) {
		t.Log("the other driver is still polled")
	}

	resume()
	await(doubleSample...)
	hang(t)
	await(`pci:0000:17:00.0 "Double H100" ? of 81559M`,
		`uuid:MIG-aaaa "Double A100 MIG 1g.5gb" ? of 4864M`, doubleSample[2], doubleSample[3],
		livingPID+" holds ? on pci:0000:17:00.0")
	poller.Close()
}
