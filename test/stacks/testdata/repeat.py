"""For each number on stdin, allocates so many times from one deep stack."""
import sys

import pyopencl as cl

context = cl.Context(cl.get_platforms()[0].get_devices()[:1])


def allocate(depth: int) -> cl.Buffer:
    return allocate(depth - 1) if depth else cl.Buffer(context, cl.mem_flags.READ_WRITE, 8001)  # @repeat_py


print("made 0", flush=True)
for line in sys.stdin:
    for _ in range(int(line)):
        allocate(200)
    print("made", line, flush=True)
