package drivers

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/NVIDIA/go-nvml/pkg/dl"
	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpumemtop/gpumemtop/internal/apis"
)

const nvmlLibrary = "libnvidia-ml.so.1"

// A call to a function that the library lacks would end our process, so each is
// looked up first.
var (
	nvmlRequired = []string{
		"nvmlInit_v2", "nvmlShutdown", "nvmlErrorString", "nvmlDeviceGetCount_v2", "nvmlDeviceGetHandleByIndex_v2",
		"nvmlDeviceGetName", "nvmlDeviceGetUUID", "nvmlDeviceGetPciInfo_v3", "nvmlDeviceGetMemoryInfo",
	}
	nvmlPartitioning = []string{
		"nvmlDeviceGetMigMode", "nvmlDeviceGetMaxMigDeviceCount", "nvmlDeviceGetMigDeviceHandleByIndex", "nvmlDeviceGetGpuInstanceId",
	}
	nvmlProcessLists = map[string]processList{
		"nvmlDeviceGetComputeRunningProcesses":    nvml.Device.GetComputeRunningProcesses,
		"nvmlDeviceGetGraphicsRunningProcesses":   nvml.Device.GetGraphicsRunningProcesses,
		"nvmlDeviceGetMPSComputeRunningProcesses": nvml.Device.GetMPSComputeRunningProcesses,
	}
)

var errNoNVML = errors.New(nvmlLibrary + " cannot be loaded")

type processList func(nvml.Device) ([]nvml.ProcessInfo, nvml.Return)

type nvmlSession struct {
	api                  nvml.Interface
	processLists         []processList
	memoryV2, partitions bool
	gpus                 map[int]*nvmlDevice // by index
}

type nvmlDevice struct {
	handle   nvml.Device
	hardware apis.Hardware
	// sharesMemory marks one of several compute instances of a GPU instance.
	sharesMemory bool
}

func openNVML(path string) (*nvmlSession, error) {
	// Never closed: the functions stay bound to this copy.
	library := dl.New(path, dl.RTLD_LAZY|dl.RTLD_GLOBAL)
	if library.Open() != nil {
		return nil, errNoNVML
	}
	has := func(function string) bool { return library.Lookup(function) == nil }
	lacks := func(function string) bool { return !has(function) }
	if missing := slices.IndexFunc(nvmlRequired, lacks); missing >= 0 {
		return nil, fmt.Errorf("%s has no %s", nvmlLibrary, nvmlRequired[missing])
	}
	session := &nvmlSession{
		api:        nvml.New(nvml.WithLibraryPath(path)),
		memoryV2:   has("nvmlDeviceGetMemoryInfo_v2"),
		partitions: !slices.ContainsFunc(nvmlPartitioning, lacks),
		gpus:       map[int]*nvmlDevice{},
	}
	for function, list := range nvmlProcessLists {
		if has(function) || has(function+"_v2") || has(function+"_v3") {
			session.processLists = append(session.processLists, list)
		}
	}
	if result := session.api.Init(); result != nvml.SUCCESS {
		return nil, fmt.Errorf("NVML does not start: %w", result)
	}
	return session, nil
}

func (s *nvmlSession) close() { _ = s.api.Shutdown() }

func (s *nvmlSession) sample() (sample Sample) {
	for _, device := range s.devices() {
		holders, listed := s.holders(device)
		use := s.memory(device)
		if !listed || device.sharesMemory {
			use.UsedBytes = nil // or others' memory would seem to have no owner
		}
		sample.Devices = append(sample.Devices, use)
		sample.Holders = append(sample.Holders, holders...)
	}
	return sample
}

// devices lists each GPU or, where it is partitioned, its partitions.
func (s *nvmlSession) devices() (devices []*nvmlDevice) {
	count, result := s.api.DeviceGetCount()
	if result != nvml.SUCCESS {
		return nil
	}
	for index := range count {
		if s.gpus[index] == nil {
			handle, result := s.api.DeviceGetHandleByIndex(index)
			if result != nvml.SUCCESS {
				continue
			}
			s.gpus[index] = describeGPU(handle)
		}
		if partitions := s.partitionsOf(s.gpus[index]); len(partitions) > 0 {
			devices = append(devices, partitions...)
		} else {
			devices = append(devices, s.gpus[index])
		}
	}
	return devices
}

func describeByUUID(handle nvml.Device) *nvmlDevice {
	name, _ := handle.GetName()
	uuid, _ := handle.GetUUID()
	return &nvmlDevice{handle: handle, hardware: apis.Hardware{Key: "uuid:" + uuid, Name: name, Vendor: apis.VendorNVIDIA, UUID: uuid}}
}

func describeGPU(handle nvml.Device) *nvmlDevice {
	gpu := describeByUUID(handle)
	if pci, result := handle.GetPciInfo(); result == nvml.SUCCESS {
		gpu.hardware.PCI = fmt.Sprintf("%04x:%02x:%02x.%c", pci.Domain, pci.Bus, pci.Device, pciFunction(pci))
		gpu.hardware.Key = pciKey(gpu.hardware.PCI)
	}
	return gpu
}

// pciFunction returns the digit after the dot, which NVML gives only as text.
func pciFunction(pci nvml.PciInfo) byte {
	if dot := slices.Index(pci.BusId[:len(pci.BusId)-1], '.'); dot >= 0 {
		return byte(pci.BusId[dot+1])
	}
	return '0'
}

// partitionsOf asks each time, because partitions come and go.
func (s *nvmlSession) partitionsOf(gpu *nvmlDevice) (partitions []*nvmlDevice) {
	if !s.partitions {
		return nil
	}
	if mode, _, result := gpu.handle.GetMigMode(); result != nvml.SUCCESS || mode != nvml.DEVICE_MIG_ENABLE {
		return nil
	}
	byInstance := map[int]*nvmlDevice{}
	slots, _ := gpu.handle.GetMaxMigDeviceCount()
	for slot := range slots {
		handle, result := gpu.handle.GetMigDeviceHandleByIndex(slot)
		if result != nvml.SUCCESS {
			continue
		}
		partition := describeByUUID(handle)
		partition.hardware.PCI = gpu.hardware.PCI
		if instance, result := handle.GetGpuInstanceId(); result == nvml.SUCCESS {
			if sibling := byInstance[instance]; sibling != nil {
				sibling.sharesMemory, partition.sharesMemory = true, true
			}
			byInstance[instance] = partition
		}
		partitions = append(partitions, partition)
	}
	return partitions
}

// memory prefers the second version, whose figure leaves out what the firmware
// reserves.
func (s *nvmlSession) memory(device *nvmlDevice) DeviceUse {
	var used *uint64
	if s.memoryV2 {
		if memory, result := device.handle.GetMemoryInfo_v2(); result == nvml.SUCCESS {
			device.hardware.TotalBytes, used = memory.Total, &memory.Used
		}
	} else if memory, result := device.handle.GetMemoryInfo(); result == nvml.SUCCESS {
		device.hardware.TotalBytes, used = memory.Total, &memory.Used
	}
	return DeviceUse{Hardware: device.hardware, UsedBytes: used}
}

// holders merges the lists by PID: each gives a process's whole use, not a part.
func (s *nvmlSession) holders(device *nvmlDevice) (holders []Holder, listed bool) {
	const notAvailable = math.MaxUint64
	held := map[int]*uint64{}
	listed = true
	for _, list := range s.processLists {
		processes, result := list(device.handle)
		if result != nvml.SUCCESS && result != nvml.ERROR_NOT_SUPPORTED {
			listed = false
		}
		for _, process := range processes {
			bytes := &process.UsedGpuMemory
			if *bytes == notAvailable {
				bytes = nil
			}
			held[int(process.Pid)] = larger(held[int(process.Pid)], bytes)
		}
	}
	delete(held, 0) // processes outside our PID namespace
	for _, pid := range slices.Sorted(maps.Keys(held)) {
		holders = append(holders, Holder{PID: pid, DeviceKey: device.hardware.Key, Bytes: held[pid]})
	}
	return holders, listed
}
