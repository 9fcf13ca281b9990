package drivers

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/NVIDIA/go-nvml/pkg/dl"
	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpumemtop/gpumemtop/internal/host/hardware"
)

const (
	nvmlLibrary = "libnvidia-ml.so.1"
	mpsList     = "nvmlDeviceGetMPSComputeRunningProcesses"
)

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
		"nvmlDeviceGetComputeRunningProcesses":  nvml.Device.GetComputeRunningProcesses,
		"nvmlDeviceGetGraphicsRunningProcesses": nvml.Device.GetGraphicsRunningProcesses,
		mpsList:                                 nvml.Device.GetMPSComputeRunningProcesses,
	}
)

var errNoNVML = errors.New(nvmlLibrary + " cannot be loaded")

type processList func(nvml.Device) ([]nvml.ProcessInfo, nvml.Return)

type nvmlSession struct {
	api                  nvml.Interface
	processLists         map[string]processList
	memoryV2, partitions bool
	has                  func(function string) bool
	gpus                 map[int]*nvmlDevice // by index
}

type nvmlDevice struct {
	handle   nvml.Device
	identity hardware.Device
	// sharesMemory marks one of several compute instances of a GPU instance.
	sharesMemory bool
	activity     nvmlActivity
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
	optional := map[string]bool{}
	for _, function := range nvmlReadings {
		optional[function] = has(function)
	}
	session := &nvmlSession{
		api:          nvml.New(nvml.WithLibraryPath(path)),
		memoryV2:     has("nvmlDeviceGetMemoryInfo_v2"),
		partitions:   !slices.ContainsFunc(nvmlPartitioning, lacks),
		has:          func(function string) bool { return optional[function] },
		processLists: map[string]processList{},
		gpus:         map[int]*nvmlDevice{},
	}
	for function, list := range nvmlProcessLists {
		if has(function) || has(function+"_v2") || has(function+"_v3") {
			session.processLists[function] = list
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
		// Any query can wait seconds for a busy driver, so the figures of memory are read last.
		sensors := s.sensors(device)
		work, told := s.workByPID(device)
		holders, mpsClients, listed := s.holders(device)
		use := s.memory(device)
		use.Sensors = sensors
		device.activity.shareOut(work, told, use.Utilisation, holders, mpsClients)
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
	return &nvmlDevice{
		handle: handle, identity: hardware.Device{Key: "uuid:" + uuid, Name: name, Vendor: hardware.VendorNVIDIA, UUID: uuid},
	}
}

func describeGPU(handle nvml.Device) *nvmlDevice {
	gpu := describeByUUID(handle)
	if pci, result := handle.GetPciInfo(); result == nvml.SUCCESS {
		gpu.identity.PCI = fmt.Sprintf("%04x:%02x:%02x.%c", pci.Domain, pci.Bus, pci.Device, pciFunction(pci))
		gpu.identity.Key = pciKey(gpu.identity.PCI)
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
		partition.identity.PCI = gpu.identity.PCI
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
			device.identity.TotalBytes, used = memory.Total, &memory.Used
		}
	} else if memory, result := device.handle.GetMemoryInfo(); result == nvml.SUCCESS {
		device.identity.TotalBytes, used = memory.Total, &memory.Used
	}
	return DeviceUse{Device: device.identity, UsedBytes: used}
}

// holders merges the lists by PID: each gives a process's whole use, not a part.
func (s *nvmlSession) holders(device *nvmlDevice) (holders []Holder, mpsClients []int, listed bool) {
	const notAvailable = math.MaxUint64
	held := map[int]*uint64{}
	listed = true
	for function, list := range s.processLists {
		processes, result := list(device.handle)
		if result != nvml.SUCCESS && result != nvml.ERROR_NOT_SUPPORTED {
			listed = false
		}
		for _, process := range processes {
			if function == mpsList {
				mpsClients = append(mpsClients, int(process.Pid))
			}
			bytes := &process.UsedGpuMemory
			if *bytes == notAvailable {
				bytes = nil
			}
			held[int(process.Pid)] = larger(held[int(process.Pid)], bytes)
		}
	}
	delete(held, 0) // processes outside our PID namespace
	for _, pid := range slices.Sorted(maps.Keys(held)) {
		holders = append(holders, Holder{PID: pid, DeviceKey: device.identity.Key, Bytes: held[pid]})
	}
	return holders, mpsClients, listed
}
