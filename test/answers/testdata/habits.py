"""Python programs that use GPU memory well or badly. The argument names one."""

import multiprocessing
import sys
import time
from multiprocessing.synchronize import Barrier

import pyopencl as cl
import pyopencl.tools

MIB = 1 << 20
WRITABLE = cl.mem_flags.READ_WRITE
results: list[object] = []


def new_context() -> cl.Context:
    return cl.create_some_context(interactive=False)


def keep_then_save() -> None:
    context = new_context()
    for _ in range(20):
        results.append(cl.Buffer(context, WRITABLE, 2 * MIB))  # guilty of keeping
        time.sleep(0.01)
    time.sleep(1)


def keep_until_return() -> None:
    context, outputs = new_context(), []
    for _ in range(20):
        for _ in range(3):
            cl.Buffer(context, WRITABLE, MIB).release()
        outputs.append(cl.Buffer(context, WRITABLE, MIB))  # guilty of collecting


def load_and_release() -> None:
    context, weights = new_context(), []
    for _ in range(16):
        weights.append(cl.Buffer(context, WRITABLE, MIB))  # guilty of loading
        time.sleep(0.01)
    for weight in weights:
        weight.release()


def hold_layers() -> None:
    context = new_context()
    cl.Buffer(context, WRITABLE, 30 * MIB).release()
    weights = cl.Buffer(context, WRITABLE, 10 * MIB)  # guilty of weighing
    for _ in range(4):
        layers = [cl.Buffer(context, WRITABLE, 4 * MIB) for _ in range(6)]  # guilty of stacking
        del layers
    weights.release()


class Cycle:
    def __init__(self, context: cl.Context) -> None:
        self.itself = self
        self.buffer = cl.Buffer(context, WRITABLE, MIB)  # guilty of cycling


def make_cycles() -> None:
    context = new_context()
    for _ in range(5000):
        Cycle(context)


def flush_batches() -> None:
    context, batch = new_context(), []
    for _ in range(1000):
        batch.append(cl.Buffer(context, WRITABLE, MIB))  # guilty of batching
        if len(batch) == 100:
            batch.clear()


def keep_from_a_pool() -> None:
    pool = pyopencl.tools.MemoryPool(pyopencl.tools.ImmediateAllocator(cl.CommandQueue(new_context())))
    for _ in range(20):
        pool.allocate(MIB)  # guilty of nothing but growing the pool
        results.append(pool.allocate(MIB))
        time.sleep(0.01)


def work(loaded: Barrier) -> None:
    model = cl.Buffer(new_context(), WRITABLE, 10 * MIB)  # guilty of copying
    loaded.wait()
    model.release()


def start_workers() -> None:
    forking = multiprocessing.get_context("fork")
    loaded = forking.Barrier(3)
    workers = [forking.Process(target=work, args=(loaded,)) for _ in range(3)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()


globals()[sys.argv[1]]()
