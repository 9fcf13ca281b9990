"""Holds 30 MiB until its input ends. With the argument "busy" it gives the device work ten times a second."""
import select
import sys

import pyopencl as cl

context = cl.Context(cl.get_platforms()[0].get_devices())
queue = cl.CommandQueue(context)
model = cl.Buffer(context, cl.mem_flags.READ_WRITE, 30 << 20)
print("ready", flush=True)
while not select.select([sys.stdin], [], [], 0.1)[0]:
    if sys.argv[1] == "busy":
        cl.enqueue_copy(queue, model, b"step").wait()
