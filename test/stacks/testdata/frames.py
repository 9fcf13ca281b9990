"""Allocates from many kinds of frame, and prints the interpreter's own view of each stack."""
import asyncio
import ctypes
import json
import sys
import threading
import time

cl = ctypes.CDLL("libOpenCL.so.1")  # its calls release the GIL
cl.clCreateContext.restype = cl.clCreateBuffer.restype = ctypes.c_void_p
platform, device = ctypes.c_void_p(), ctypes.c_void_p()
cl.clGetPlatformIDs(1, ctypes.byref(platform), None)
cl.clGetDeviceIDs(platform, ctypes.c_ulong(0xFFFFFFFF), 1, ctypes.byref(device), None)
context = ctypes.c_void_p(cl.clCreateContext(None, 1, ctypes.byref(device), None, None, None))
expected = {}


def note(size):
    frame, frames = sys._getframe(1), []
    while frame:
        code = frame.f_code
        frames.append(f"{getattr(code, 'co_qualname', code.co_name)} {code.co_filename}:{frame.f_lineno}")
        frame = frame.f_back
    expected.setdefault(size, {"Frames": frames, "Count": 0})["Count"] += 1
    return ctypes.c_size_t(size)


def allocate(size):
    assert cl.clCreateBuffer(context, ctypes.c_ulong(1), note(size), None, None)


class Layer:
    def __init__(self, size):
        allocate(size)

    def __call__(self, size):
        return list(map(allocate, [size]))


def generate():
    yield allocate(6004)


async def serve():
    await asyncio.sleep(0)
    allocate(6005)


def größe_计算(size):
    allocate(size)


def recurse(depth, size):
    return recurse(depth - 1, size) if depth else allocate(size)


def recurse_through_c(depth, size):
    return list(map(recurse_through_c, [depth - 1], [size])) if depth else allocate(size)


def spin(stop):
    while not stop.is_set():
        pass


allocate(6001)
for _ in range(200):  # long enough for the bytecode to be specialised, and the stacks learnt
    layer = Layer(6002)
    layer(6003)
    allocate(6010)
    allocate(6011)
    time.sleep(0.0005)
list(generate())
asyncio.run(serve())
größe_计算(6006)
recurse(100, 6007)

stop = threading.Event()
threading.Thread(target=spin, args=(stop,)).start()
worker = threading.Thread(target=allocate, args=(6008,))
worker.start()
worker.join()
stop.set()

exec(compile("x = 0\n" * 3000 + "allocate(6009)", "long.py", "exec"))
for cell in range(20):  # each code object gets the memory of the last
    exec(compile(f"allocate({6100 + cell})", f"cell{cell}.py", "exec"))
    time.sleep(0.01)

recurse_through_c(450, 6200)  # deeper than the native stack is copied
json.dump(expected, sys.stdout)
