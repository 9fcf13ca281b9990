"""Allocates from many kinds of frame, and prints the interpreter's own view of each stack."""
import asyncio
import ctypes
import gc
import json
import sys
import threading
import time
from collections.abc import Iterator
from types import FrameType
from typing import TypedDict

cl = ctypes.CDLL("libOpenCL.so.1")  # its calls release the GIL
cl.clCreateContext.restype = cl.clCreateBuffer.restype = ctypes.c_void_p
platform, device = ctypes.c_void_p(), ctypes.c_void_p()
cl.clGetPlatformIDs(1, ctypes.byref(platform), None)
cl.clGetDeviceIDs(platform, ctypes.c_ulong(0xFFFFFFFF), 1, ctypes.byref(device), None)
context = ctypes.c_void_p(cl.clCreateContext(None, 1, ctypes.byref(device), None, None, None))
Stack = TypedDict("Stack", {"Frames": list[str], "Count": int})
expected: dict[int, Stack] = {}


def note(size: int) -> ctypes.c_size_t:
    frame: FrameType | None = sys._getframe(1)
    frames = []
    while frame:
        code = frame.f_code
        frames.append(f"{getattr(code, 'co_qualname', code.co_name)} {code.co_filename}:{frame.f_lineno}")
        frame = frame.f_back
    expected.setdefault(size, {"Frames": frames, "Count": 0})["Count"] += 1
    return ctypes.c_size_t(size)


def allocate(size: int) -> object:
    buffer = cl.clCreateBuffer(context, ctypes.c_ulong(1), note(size), None, None)
    assert buffer
    return buffer


class Layer:
    def __init__(self, size: int) -> None:
        allocate(size)

    def __call__(self, size: int) -> list[object]:
        return list(map(allocate, [size]))


def generate() -> Iterator[object]:
    yield allocate(6004)


async def serve() -> None:
    await asyncio.sleep(0)
    allocate(6005)


def größe_计算(size: int) -> None:
    allocate(size)


def recurse(depth: int, size: int) -> object:
    return recurse(depth - 1, size) if depth else allocate(size)


def recurse_through_c(depth: int, size: int) -> object:
    return list(map(recurse_through_c, [depth - 1], [size])) if depth else allocate(size)


def spin(stop: threading.Event) -> None:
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


class Cycle:
    def __init__(self) -> None:
        self.itself = self

    def __del__(self) -> None:
        allocate(6300)


Cycle()
gc.collect()

recurse_through_c(450, 6200)  # deeper than the native stack is copied
json.dump(expected, sys.stdout)
