"""Holds device and host memory through Vulkan, past the loader, and waits for a line after each step.

It needs no headers: a structure is packed as the specification lays it out.
"""

import ctypes
import struct
import sys
from ctypes import CFUNCTYPE, addressof, byref, c_char_p, c_int, c_uint32, c_void_p, create_string_buffer

MiB = 1 << 20
APPLICATION, INSTANCE, QUEUE, DEVICE, ALLOCATION, PROPERTIES, IDENTIFIERS = 0, 1, 2, 3, 5, 1000059001, 1000071004
vulkan = ctypes.CDLL("libvulkan.so.1")
vulkan.vkGetDeviceProcAddr.restype = c_void_p
vulkan.vkGetDeviceProcAddr.argtypes = [c_void_p, c_char_p]


def structure(kind: int, layout: str = "", *fields: int, link: int = 0) -> ctypes.Array[ctypes.c_char]:
    return create_string_buffer(struct.pack("iP" + layout, kind, link, *fields), 1024)


def must(status: int) -> None:
    if status < 0:
        sys.exit(f"Vulkan error {status}")


def pause(step: str) -> None:
    print(step, flush=True)
    sys.stdin.readline()


instance, physical, device, memory = c_void_p(), c_void_p(), c_void_p(), c_void_p()
application = structure(APPLICATION, "PIPII", 0, 0, 0, 0, 1 << 22 | 1 << 12)
must(vulkan.vkCreateInstance(structure(INSTANCE, "IP", 0, addressof(application)), None, byref(instance)))
must(vulkan.vkEnumeratePhysicalDevices(instance, byref(c_uint32(1)), byref(physical)))
identifiers, heaps = structure(IDENTIFIERS), create_string_buffer(520)
vulkan.vkGetPhysicalDeviceProperties2(physical, structure(PROPERTIES, link=addressof(identifiers)))
vulkan.vkGetPhysicalDeviceMemoryProperties(physical, heaps)
priority = ctypes.c_float(1)
queue = structure(QUEUE, "IIIP", 0, 0, 1, addressof(priority))
must(vulkan.vkCreateDevice(physical, structure(DEVICE, "IIP", 0, 1, addressof(queue)), None, byref(device)))
driver_allocate = CFUNCTYPE(c_int, *[c_void_p] * 4)(vulkan.vkGetDeviceProcAddr(device, b"vkAllocateMemory"))


def allocate(size: int, on_device: bool) -> int:
    for memory_type in range(struct.unpack_from("I", heaps)[0]):
        usable, heap = struct.unpack_from("II", heaps, 4 + 8 * memory_type)
        if usable and struct.unpack_from("QI", heaps, 264 + 16 * heap)[1] & 1 == on_device:
            return int(driver_allocate(device, structure(ALLOCATION, "QI", size, memory_type), None, byref(memory)))
    sys.exit("the device has no such heap")


pause("open")
must(allocate(1024 * MiB, on_device=True))  # guilty of holding
must(allocate(256 * MiB, on_device=False))
allocate(1 << 50, on_device=True)
pause("holding")
vulkan.vkDestroyDevice(device, None)
pause("destroyed")
