"""Jobs on the double of a framework. The arguments are its library and the job.

A job ends by printing the pool's own figures.
"""

import ctypes
import json
import os
import sys

MiB = 1 << 20
pool = ctypes.CDLL(sys.argv[1])
for name in "allocate", "in_use", "peak", "reserved":
    getattr(pool, f"pool_{name}").restype = ctypes.c_size_t
for name in "allocate", "free", "set_limit":
    getattr(pool, f"pool_{name}").argtypes = [ctypes.c_size_t]
allocate, free = pool.pool_allocate, pool.pool_free


def step(size: int) -> None:
    hidden = allocate(size)  # guilty of activations
    free(allocate(size // 3))
    free(hidden)


def leak() -> None:
    step(200 * MiB)  # after this the cache has room for all that follows
    for _ in range(100):
        step(4 * MiB)
        allocate(MiB - 100)  # guilty of keeping


def longer_batches() -> None:
    for size in range(20, 40):
        for _ in range(4):
            step(size * MiB)


def trimmed() -> None:
    allocate(MiB)
    step(90 * MiB)
    pool.pool_trim()


def joined_late() -> None:
    old = [allocate(7 * MiB) for _ in range(5)]
    print("started", flush=True)
    sys.stdin.readline()
    free(old.pop())
    allocate(3 * MiB)  # guilty of coming late
    free(old.pop())


def over_the_limit() -> None:
    pool.pool_set_limit(100 * MiB)
    for _ in range(4):
        allocate(24 * MiB)  # guilty of filling
    allocate(24 * MiB)  # guilty of asking


def larger_than_the_card() -> None:
    allocate(MiB)
    allocate(1025 * MiB)  # guilty of a wrong size


def fragmented() -> None:
    pool.pool_set_limit(900 * MiB)
    large = []
    for _ in range(8):
        free(allocate(100 * MiB))
        allocate(2 * MiB)  # guilty of pinning
        large.append(allocate(98 * MiB))
    for block in large:
        free(block)
    allocate(200 * MiB)


pool.pool_open()
globals()[sys.argv[2]]()
print(json.dumps({"in_use": pool.pool_in_use(), "peak": pool.pool_peak(), "reserved": pool.pool_reserved()}), flush=True)
os._exit(0)
