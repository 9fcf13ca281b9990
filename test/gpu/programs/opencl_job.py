"""OpenCL through ctypes; the argument names the job."""

import ctypes
import sys
import time
from ctypes import byref, c_size_t, c_uint64, c_void_p

MiB = 1 << 20
DEVICE_TYPE_GPU, MEM_READ_WRITE = c_uint64(4), c_uint64(1)
cl = ctypes.CDLL("libOpenCL.so.1")


def must(status: int) -> None:
    if status != 0:
        sys.exit(f"a call failed with {status}")


def create(function: "ctypes._NamedFuncPointer", *arguments: object) -> c_void_p:
    status = ctypes.c_int()
    function.restype = c_void_p
    handle = c_void_p(function(*arguments, byref(status)))
    must(status.value)
    return handle


def open_gpu() -> tuple[c_void_p, c_void_p]:
    platforms, device = (c_void_p * 16)(), c_void_p()
    must(cl.clGetPlatformIDs(len(platforms), platforms, None))
    platform: int
    for platform in filter(None, platforms):
        if cl.clGetDeviceIDs(c_void_p(platform), DEVICE_TYPE_GPU, 1, byref(device), None) == 0:
            return device, create(cl.clCreateContext, None, 1, byref(device), None, None)
    sys.exit("no platform has a GPU")


def with_cuda() -> None:
    _, context = open_gpu()
    create(cl.clCreateBuffer, context, MEM_READ_WRITE, c_size_t(64 * MiB), None)
    cuda, handle = ctypes.CDLL("libcuda.so.1"), c_void_p()
    must(cuda.cuInit(0))
    must(cuda.cuDevicePrimaryCtxRetain(byref(handle), 0))
    must(cuda.cuCtxSetCurrent(handle))
    must(cuda.cuMemAlloc_v2(byref(handle), c_size_t(32 * MiB)))


def leak_events() -> None:
    data, size, event = ctypes.create_string_buffer(MiB), c_size_t(MiB), c_void_p()
    for _ in range(12):  # by count, since a busy driver takes seconds for a context
        device, context = open_gpu()
        queue = create(cl.clCreateCommandQueue, context, device, c_uint64(0))
        buffer = create(cl.clCreateBuffer, context, MEM_READ_WRITE, size, None)
        must(cl.clEnqueueWriteBuffer(queue, buffer, 1, c_size_t(0), size, data, 0, None, byref(event)))  # guilty of events
        must(cl.clReleaseMemObject(buffer))
        must(cl.clReleaseCommandQueue(queue))
        must(cl.clReleaseContext(context))
        time.sleep(0.7)


{"with-cuda": with_cuda, "leak-events": leak_events}[sys.argv[1]]()
