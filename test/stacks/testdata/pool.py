"""Takes one buffer through pyopencl's pool, and one past it."""
import pyopencl as cl
import pyopencl.tools

queue = cl.CommandQueue(cl.create_some_context(False))
direct = pyopencl.tools.ImmediateAllocator(queue)
pool = pyopencl.tools.MemoryPool(direct)
kept = [pool(1 << 20), direct(7201)]
