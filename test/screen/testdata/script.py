"""Holds 48 MiB after a peak of 64 MiB, then 8 MiB more for each line of input."""
import sys

import pyopencl as cl

MIB = 1 << 20
context = cl.Context(cl.get_platforms()[0].get_devices())


def load_weights(size: int) -> cl.Buffer:
    return cl.Buffer(context, cl.mem_flags.READ_WRITE, size)


kept = [load_weights(48 * MIB)]
load_weights(16 * MIB).release()
print("ready", flush=True)
for _ in sys.stdin:
    kept.append(load_weights(8 * MIB))
