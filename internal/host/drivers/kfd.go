package drivers

import (
	"fmt"
	"path/filepath"
	"strconv"
)

const kfdDir = "sys/class/kfd/kfd"

// kfdHoldings reads the video memory that ROCm's processes have allocated.
func kfdHoldings(root string, present map[string]bool) map[holding]*uint64 {
	dir := filepath.Join(root, kfdDir, "proc")
	processes := listNames(dir)
	if len(processes) == 0 {
		return nil
	}
	held := map[holding]*uint64{}
	for gpuID, address := range kfdAddresses(root, present) {
		for _, process := range processes {
			pid, err := strconv.Atoi(process)
			// Every process has a file for every GPU, whether it uses it or not.
			if bytes := readNumber(filepath.Join(dir, process, "vram_"+gpuID)); err == nil && bytes != nil && *bytes > 0 {
				key := holding{pid, address}
				held[key] = plus(held[key], bytes)
			}
		}
	}
	return held
}

// kfdAddresses maps KFD's own numbers for GPUs to their PCI addresses.
func kfdAddresses(root string, present map[string]bool) map[string]string {
	addresses := map[string]string{}
	nodes := filepath.Join(root, kfdDir, "topology/nodes")
	for _, node := range listNames(nodes) {
		gpuID := readText(filepath.Join(nodes, node, "gpu_id"))
		if gpuID == "" || gpuID == "0" { // a CPU
			continue
		}
		properties := readFields(filepath.Join(nodes, node, "properties"), " ")
		location, err := strconv.ParseUint(properties["location_id"], 10, 16)
		if err != nil {
			continue
		}
		domain, _ := strconv.ParseUint(properties["domain"], 10, 32)
		slot := fmt.Sprintf("%04x:%02x:%02x.", domain, location>>8, location>>3&0x1f)
		addresses[gpuID] = slot + strconv.FormatUint(location&7, 10)
		if !present[addresses[gpuID]] { // a partition has its number in place of the function's
			addresses[gpuID] = slot + "0"
		}
	}
	return addresses
}
