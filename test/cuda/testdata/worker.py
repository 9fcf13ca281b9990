"""Mistakes made from Python, through ctypes; the argument names one."""

import ctypes
import os
import sys
import time
from ctypes import byref, c_size_t, c_void_p

cuda = ctypes.CDLL("libcuda.so.1")
handle, text = c_void_p(), ctypes.create_string_buffer(64)


def use_device(ordinal: int) -> None:
    cuda.cuDeviceGetPCIBusId(text, len(text), ordinal)
    cuda.cuDeviceGetName(text, len(text), ordinal)
    cuda.cuDeviceTotalMem_v2(byref(c_size_t()), ordinal)
    cuda.cuDevicePrimaryCtxRetain(byref(handle), ordinal)
    cuda.cuCtxSetCurrent(handle)


def allocate(size: int) -> None:
    cuda.cuMemAlloc_v2(byref(handle), c_size_t(size))


def two_devices() -> None:
    os.environ["CUDA_VISIBLE_DEVICES"] = "2,0"
    for ordinal, size in (0, 1000), (1, 20):
        use_device(ordinal)
        allocate(size)


def stray_context() -> None:
    use_device(1)
    allocate(1 << 20)
    cuda.cuDeviceGetPCIBusId(text, len(text), 0)
    cuda.cuDevicePrimaryCtxRetain(byref(handle), 0)  # guilty of a context


def communicators() -> None:
    use_device(0)
    nccl = ctypes.CDLL("libnccl.so.2")
    for _ in range(int(sys.argv[2])):
        nccl.ncclCommInitRank(byref(handle))  # guilty of communicators
        time.sleep(0.025)


def failed_launch() -> None:
    use_device(0)
    for runnable in handle, None:
        cuda.cuGraphLaunch(runnable, None)


def newer_allocator() -> None:
    use_device(0)
    allocate(1000)
    allocator = cuda.cuMemAlloc_v9
    if sys.argv[2] == "calls":
        allocator(byref(c_void_p()), c_size_t(20))


globals()[sys.argv[1]]()
