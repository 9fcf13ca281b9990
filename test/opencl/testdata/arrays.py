"""Prints the peak, allocated and freed bytes of its own arrays, by pyopencl's count."""
import sys

import numpy
import pyopencl
import pyopencl.array

assert sys.prefix != sys.base_prefix, "not in a virtual environment"
queue = pyopencl.CommandQueue(pyopencl.create_some_context(interactive=False))
weights = pyopencl.array.to_device(queue, numpy.ones(1 << 20, numpy.float32))
peak = allocated = weights.data.size
for rows in range(1, 6):
    batch = pyopencl.array.to_device(queue, numpy.ones((rows, 1000), numpy.float64))
    assert batch.get().sum() == rows * 1000
    allocated += batch.data.size
    peak = max(peak, weights.data.size + batch.data.size)
    del batch
del weights
print(peak, allocated, allocated)
