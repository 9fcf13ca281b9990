"""Allocates from a thread, without the GIL."""
import _thread
import ctypes

cl = ctypes.CDLL("libOpenCL.so.1")
cl.clCreateContext.restype = ctypes.c_void_p
platform, device = ctypes.c_void_p(), ctypes.c_void_p()
cl.clGetPlatformIDs(1, ctypes.byref(platform), None)
cl.clGetDeviceIDs(platform, ctypes.c_ulong(0xFFFFFFFF), 1, ctypes.byref(device), None)
context = ctypes.c_void_p(cl.clCreateContext(None, 1, ctypes.byref(device), None, None, None))
busy = _thread.allocate_lock()


def allocate(size: int) -> None:
    cl.clCreateBuffer(context, ctypes.c_ulong(1), ctypes.c_size_t(size), None, None)  # @arm_allocate


def work() -> None:
    allocate(702)  # @arm_work
    busy.release()


allocate(701)  # @arm_module
busy.acquire()
_thread.start_new_thread(work, ())
busy.acquire()
