"""Every buffer has the same native stack, but only those of one line are kept."""
import pyopencl as cl

context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
results: list[cl.Buffer] = []


def make_buffer(size: int) -> cl.Buffer:
    return cl.Buffer(context, cl.mem_flags.READ_WRITE, size)  # @make_buffer


def trial() -> None:
    scratch = make_buffer(7001)  # @scratch
    results.append(make_buffer(7002))  # @kept
    del scratch


for _ in range(50):
    trial()  # @trial
__import__("os")._exit(0)  # as if killed: the interpreter would drop them on its way out
