"""Answers "spikes N" with how many of N spikes of 1 GiB and 5 ms a poll of NVML each second saw."""

import random
import sys
import threading
import time

import pynvml
from cupy.cuda import runtime

GIB = 1 << 30


def poll(stop: threading.Event, seen: list[int]) -> None:
    device = pynvml.nvmlDeviceGetHandleByIndex(0)
    floor = pynvml.nvmlDeviceGetMemoryInfo(device).used
    while not stop.wait(1):
        seen.append(int(pynvml.nvmlDeviceGetMemoryInfo(device).used >= floor + GIB))


def spikes(count: int) -> int:
    stop = threading.Event()
    seen: list[int] = []
    poller = threading.Thread(target=poll, args=(stop, seen))
    poller.start()
    for _ in range(count):
        time.sleep(random.uniform(0.05, 0.15))
        pointer = runtime.malloc(GIB)
        time.sleep(0.005)
        runtime.free(pointer)
    stop.set()
    poller.join()
    return sum(seen)


pynvml.nvmlInit()
runtime.free(0)
print(0, flush=True)
for line in sys.stdin:
    print(spikes(int(line.split()[1])), flush=True)
