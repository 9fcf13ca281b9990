package drivers

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func known[T any](value *T) string {
	if value == nil {
		return "?"
	}
	return fmt.Sprint(*value)
}

// activity is the first device's readings, then each holder's utilisation.
func activity(sample Sample) string {
	device := sample.Devices[0]
	words := []string{known(device.Utilisation) + "%", known(device.Celsius) + "C", known(device.Milliwatts) + "mW"}
	for _, holder := range sample.Holders {
		words = append(words, known(holder.Utilisation))
	}
	return strings.Join(words, " ")
}

func TestNVMLCallsNobodyIdleWithoutEvidence(t *testing.T) {
	library := withDouble(t)
	if library == "" {
		return
	}
	source := newNVIDIA(t.TempDir(), library)
	// The second and fifth holders are clients of MPS, and the last is on a partition.
	for _, step := range []struct{ why, busy, worker, want string }{
		{"an idle card", "0", "", "0% 61C 312500mW 0 0 0 0 0 ?"},
		{"work that is put down to nobody", "80", "", "80% 61C 312500mW ? ? ? ? ? ?"},
		{"a PID of another namespace", "80", "4999999", "80% 61C 312500mW ? ? ? ? ? ?"},
		{"one holder at work", "80", "5000003", "80% 61C 312500mW 0 ? 0 70 ? ?"},
		{"the last to run is still named", "0", "5000003", "0% 61C 312500mW 0 0 0 0 0 ?"},
		{"another runs, for less than 1%", "0", "5000002", "0% 61C 312500mW 0 ? 1 0 ? ?"},
		{"the card's figure lags behind", "5", "", "5% 61C 312500mW 0 ? 0 0 ? ?"},
	} {
		t.Setenv("NVML_DOUBLE_BUSY", step.busy)
		t.Setenv("NVML_DOUBLE_WORKER", step.worker)
		if got := activity(source.poll()); got != step.want {
			t.Errorf("%s: got %s, want %s", step.why, got, step.want)
		}
	}
}

func TestDRMActivity(t *testing.T) {
	const pci, device = "0000:03:00.0", "sys/class/drm/card0/device/"
	root := t.TempDir()
	addCard(t, root, "card0", "amdgpu", pci)
	for pid := 1; pid <= 5; pid++ {
		open(t, root, pid, 3, "/dev/dri/renderD128", "")
	}
	writeFiles(t, root, files{
		device + "hwmon/hwmon3/temp1_input": "54000", device + "hwmon/hwmon3/power1_average": "35000000",
		kfdDir + "/topology/nodes/1/gpu_id": "51", kfdDir + "/topology/nodes/1/properties": "location_id 768",
		kfdDir + "/proc/5/vram_51": "4096",
	})
	synctest.Test(t, func(t *testing.T) {
		source := newDRM(root)
		check := func(work int, busy, want string) {
			t.Helper()
			time.Sleep(time.Second)
			writeFiles(t, root, files{
				device + "gpu_busy_percent": busy,
				"proc/1/fdinfo/3":           fdinfo("any", pci, 1, fmt.Sprintf("drm-engine-gfx:\t%d ns\ndrm-engine-dma:\t5 ns", work*250e6)),
				"proc/2/fdinfo/3":           fdinfo("any", pci, 2, "drm-engine-gfx:\t900 ns"),
				"proc/3/fdinfo/3": fdinfo("any", pci, 3,
					fmt.Sprintf("drm-cycles-ccs:\t%d\ndrm-total-cycles-ccs:\t%d\ndrm-engine-capacity-ccs:\t2", work*100, 1+work*100)),
				"proc/4/fdinfo/3": fdinfo("any", pci, 4, ""),
				"proc/5/fdinfo/3": fdinfo("any", pci, 5, "drm-engine-gfx:\t0 ns"),
			})
			if got := activity(source.poll()); got != want {
				t.Errorf("got %s, want %s", got, want)
			}
		}
		check(0, "90", "90% 54C 35000mW ? ? ? ? ?")
		check(1, "90", "90% 54C 35000mW 25 0 50 ? ?")
		check(1, "0", "0% 54C 35000mW 0 0 0 ? 0")
		writeFiles(t, root, files{device + "power/control": "auto", kfdDir + "/proc/5/vram_51": "0"})
		check(1, "0", "?% ?C ?mW 0 0 0 ? 0") // a card that may sleep is left alone
	})
}

// The sizes are those of a Strix Halo with a small carve-out, beside a card of its own.
func TestAPUCountsTheMachinesMemoryToo(t *testing.T) {
	root := t.TempDir()
	for card, sizes := range []struct{ vram, offered uint64 }{{512 << 20, 128 << 30}, {8 << 30, 8 << 30}} {
		pci, name := fmt.Sprintf("0000:0%d:00.0", 3+card), fmt.Sprint("card", card)
		device, node := "sys/class/drm/"+name+"/device/", fmt.Sprintf("%s/topology/nodes/%d/", kfdDir, card)
		addCard(t, root, name, "amdgpu", pci)
		writeFiles(t, root, files{
			device + "mem_info_vram_total": fmt.Sprint(sizes.vram), device + "mem_info_vram_used": fmt.Sprint(150 << 20),
			device + "mem_info_gtt_total": fmt.Sprint(128 << 30), device + "mem_info_gtt_used": fmt.Sprint(60 << 30),
			node + "gpu_id": fmt.Sprint(50 + card), node + "properties": fmt.Sprint("location_id ", (3+card)<<8),
			node + "mem_banks/0/properties": fmt.Sprint("heap_type 1\nsize_in_bytes ", sizes.offered),
		})
		open(t, root, 10+card, 3, "/dev/dri/renderD128", fdinfo("amdgpu", pci, 1, "drm-memory-vram:\t2 MiB\ndrm-memory-gtt:\t60 GiB"))
	}
	expect(t, newDRM(root).poll(),
		`pci:0000:03:00.0 "" 61590M of 131584M`, `pci:0000:04:00.0 "" 150M of 8192M`,
		"10 holds 61442M on pci:0000:03:00.0", "11 holds 2M on pci:0000:04:00.0")
}
