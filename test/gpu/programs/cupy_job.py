"""CuPy at work; the argument names the job."""

import sys
import time

import cupy
from cupy.cuda import cufft

from moments import mark


def steps() -> None:
    pool = cupy.get_default_memory_pool()
    cupy.ones(10).sum()
    mark(pool.total_bytes())
    squares = cupy.ones((3000, 5001)) ** 2
    mark(pool.total_bytes())
    del squares
    pool.free_all_blocks()
    mark(pool.total_bytes())


def plans() -> None:
    kept = []
    for _ in range(60):
        # A prime length makes cuFFT allocate tables of its own.
        kept.append(cufft.Plan1d(100003, cufft.CUFFT_C2C, 1))  # guilty of plans
        time.sleep(0.05)


{"steps": steps, "plans": plans}[sys.argv[1]]()
