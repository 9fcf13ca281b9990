"""A loop that keeps its arrays, in the framework that the argument names, or a job over its limit.

The loop ends by printing the framework's own figures, with the arrays still alive.
"""

import json
import os
import sys
import time
from typing import NoReturn

ROUNDS = 120


def end(in_use: int, peak: int, reserved: int) -> NoReturn:
    print(json.dumps({"in_use": in_use, "peak": peak, "reserved": reserved}), flush=True)
    os._exit(0)


def with_jax() -> None:
    import jax

    history, state = [], jax.numpy.ones((1001, 999))
    for _ in range(ROUNDS):
        state = jax.numpy.tanh(state)
        history.append((state * 2).block_until_ready())  # guilty of keeping JAX's
        time.sleep(0.01)
    own = jax.devices()[0].memory_stats()
    end(own["bytes_in_use"], own["peak_bytes_in_use"], own["pool_bytes"])


def with_cupy() -> None:
    import cupy

    pool = cupy.get_default_memory_pool()
    largest = cupy.empty(1 << 30, cupy.uint8)
    peak = pool.used_bytes()
    del largest
    history, state = [], cupy.ones((1001, 999), cupy.float32)
    for _ in range(ROUNDS):
        state = cupy.tanh(state)
        history.append(state * 2)  # guilty of keeping CuPy's
        time.sleep(0.01)
    end(pool.used_bytes(), peak, pool.total_bytes())


def over_cupys_limit() -> None:
    import cupy

    cupy.get_default_memory_pool().set_limit(size=1 << 30)
    frames = [cupy.empty(300 << 20, cupy.uint8) for _ in range(3)]  # guilty of filling
    frames.append(cupy.empty(200 << 20, cupy.uint8))  # guilty of asking


{"jax": with_jax, "cupy": with_cupy, "limit": over_cupys_limit}[sys.argv[1]]()
