package vulkan

import (
	"cmp"
	"fmt"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/apis"
	"github.com/gpumemtop/gpumemtop/internal/apis/recent"
	"github.com/gpumemtop/gpumemtop/internal/host/hardware"
)

const (
	errorHostMemory   = -1
	errorDeviceMemory = -2
)

var errorNames = map[int32]string{
	-1: "OUT_OF_HOST_MEMORY", -2: "OUT_OF_DEVICE_MEMORY", -3: "INITIALIZATION_FAILED", -4: "DEVICE_LOST",
	-7: "EXTENSION_NOT_PRESENT", -8: "FEATURE_NOT_PRESENT", -10: "TOO_MANY_OBJECTS", -13: "UNKNOWN",
	-1000011001: "VALIDATION_FAILED", -1000072003: "INVALID_EXTERNAL_HANDLE", -1000257000: "INVALID_OPAQUE_CAPTURE_ADDRESS",
}

// device is a VkDevice.
type device struct {
	*physical
	// serial tells its memory from that of other devices, whose handles may be the same.
	serial uint64
	blocks int // of memory, made and not freed
}

// key leaves the handles of a process's first device as they are.
func (d *device) key(memory uint64) uint64 { return memory ^ (d.serial-1)<<48 }

type translator struct {
	process   apis.Process
	physicals recent.Map[*physical]
	devices   recent.Map[*device]
	serials   uint64
}

func newTranslator(process apis.Process) apis.Translator { return &translator{process: process} }

func (t *translator) Translate(call *apis.Call, out *apis.Emitter) {
	switch v := call.Values; call.Hook.Op {
	case opAllocate:
		t.allocate(call, out)
	case opFree:
		if d := t.device(v[valueDevice]); v[valueMemory] != 0 {
			d.blocks--
			out.Emit(events.OpRelease, typeMemory, d.key(v[valueMemory]))
		}
	case opCreateDevice:
		t.createDevice(call, out)
	case opDestroyDevice:
		t.destroyDevice(v[0], out)
	case opProperties:
		t.physical(v[0]).learnProperties(call)
	case opMemoryProperties:
		t.physical(v[0]).learnMemory(call)
	}
}

func (t *translator) physical(handle uint64) *physical {
	found, known := t.physicals.Get(handle)
	if !known {
		found = &physical{}
		t.physicals.Put(handle, found)
	}
	return found
}

// device returns a live device, which may be older than the trace.
func (t *translator) device(handle uint64) *device {
	if found, known := t.devices.Get(handle); known {
		return found
	}
	return t.addDevice(handle, &physical{})
}

func (t *translator) addDevice(handle uint64, on *physical) *device {
	t.serials++
	made := &device{physical: on, serial: t.serials}
	t.devices.Put(handle, made)
	return made
}

func (t *translator) createDevice(call *apis.Call, out *apis.Emitter) {
	handle, on := call.Values[0], t.physical(call.Values[1])
	switch {
	case call.Failed:
		if failed := failure(call.Result, events.KindDevice, 0, 0); failed.OutOfMemory || failed.Host {
			out.Fail(on.identify(t.process), 0, failed)
		}
	case handle != 0:
		t.addDevice(handle, on)
		out.Emit(events.OpCreate, typeDevice, handle).Device = on.identify(t.process)
	}
}

// destroyDevice frees no memory. The specification wants that freed first, and NVIDIA's driver
// and lavapipe leak what is not. Another driver may take it back.
func (t *translator) destroyDevice(handle uint64, out *apis.Emitter) {
	ended, known := t.devices.Get(handle)
	if !known {
		return
	}
	t.devices.Delete(handle)
	out.Emit(events.OpRelease, typeDevice, handle)
	if ended.blocks > 0 && ended.vendor != hardware.VendorNVIDIA && !ended.cpu {
		out.Gap(events.GapUnknownOwner, "a VkDevice was destroyed before its memory, which the driver may or may not have freed")
	}
}

func (t *translator) allocate(call *apis.Call, out *apis.Emitter) {
	v := call.Values
	if !call.Failed && (!call.Read(valueMemory) || !call.Read(valueSize)) {
		out.Gap(events.GapUnknownSize, "the result of vkAllocateMemory could not be read")
		return
	}
	d := t.device(v[valueDevice])
	from := d.heapOf(v[valueMemoryType])
	if v[valueImportedDescriptor] != 0 || v[valueImportedPointer] != 0 {
		from = heap{kind: events.KindImported}
	}
	var id events.DeviceID
	if from.kind == events.KindDevice || from.kind == events.KindUnknown {
		id = d.identify(t.process)
	}
	if call.Failed {
		out.Fail(id, v[valueSize], failure(call.Result, from.kind, v[valueSize], d.limitIn(from)))
		return
	}
	d.blocks++
	event := out.Emit(events.OpCreate, typeMemory, d.key(v[valueMemory]))
	event.Kind, event.Size, event.Device, event.Flags = from.kind, v[valueSize], id, v[valueMemoryType]
}

func failure(result uint64, kind events.Kind, size, limit uint64) *events.Failure {
	status := int32(result)
	name := "VK_ERROR_" + cmp.Or(errorNames[status], fmt.Sprint(status))
	switch {
	case status == errorHostMemory, status == errorDeviceMemory && kind == events.KindHost: // Vulkan calls every heap device memory
		return apis.Lack(name, events.KindHost, size, limit)
	case status == errorDeviceMemory:
		return apis.Lack(name, events.KindDevice, size, limit)
	}
	return &events.Failure{Error: name}
}
