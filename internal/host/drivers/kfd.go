package drivers

import (
	"fmt"
	"path/filepath"
	"strconv"
)

const kfdDir = "sys/class/kfd/kfd"

// kfdHoldings reads the video memory that ROCm's processes have allocated.
func kfdHoldings(root string, isCard func(pci string) bool) map[holding]*uint64 {
	dir := filepath.Join(root, kfdDir, "proc")
	processes := listNames(dir)
	if len(processes) == 0 {
		return nil
	}
	held := map[holding]*uint64{}
	for _, node := range kfdNodes(root, isCard) {
		for _, process := range processes {
			pid, err := strconv.Atoi(process)
			// Every process has a file for every GPU, whether it uses it or not.
			if bytes := readNumber(filepath.Join(dir, process, "vram_"+node.gpuID)); err == nil && bytes != nil && *bytes > 0 {
				key := holding{pid, node.pci}
				held[key] = plus(held[key], bytes)
			}
		}
	}
	return held
}

// kfdNode is a GPU, or a partition of one, under KFD's own number for it.
type kfdNode struct{ dir, gpuID, pci string }

func kfdNodes(root string, isCard func(pci string) bool) (nodes []kfdNode) {
	topology := filepath.Join(root, kfdDir, "topology/nodes")
	for _, name := range listNames(topology) {
		dir := filepath.Join(topology, name)
		gpuID := readText(filepath.Join(dir, "gpu_id"))
		if gpuID == "" || gpuID == "0" { // a CPU
			continue
		}
		properties := readFields(filepath.Join(dir, "properties"), " ")
		location, err := strconv.ParseUint(properties["location_id"], 10, 16)
		if err != nil {
			continue
		}
		domain, _ := strconv.ParseUint(properties["domain"], 10, 32)
		slot := fmt.Sprintf("%04x:%02x:%02x.", domain, location>>8, location>>3&0x1f)
		pci := slot + strconv.FormatUint(location&7, 10)
		if !isCard(pci) { // a partition has its number in place of the function's
			pci = slot + "0"
		}
		nodes = append(nodes, kfdNode{dir, gpuID, pci})
	}
	return nodes
}

// memoryBytes is what the node offers to compute as device memory.
func (n kfdNode) memoryBytes() uint64 {
	bytes, _ := strconv.ParseUint(readFields(filepath.Join(n.dir, "mem_banks/0/properties"), " ")["size_in_bytes"], 10, 64)
	return bytes
}
