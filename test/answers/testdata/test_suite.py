"""A test suite in which one test keeps memory and another makes the peak."""

import pyopencl as cl

CONTEXT = cl.create_some_context(interactive=False)
CACHE: list[object] = []


def buffer(mib: int) -> cl.Buffer:
    return cl.Buffer(CONTEXT, cl.mem_flags.READ_WRITE, mib << 20)


def test_caches() -> None:
    CACHE.extend(buffer(4) for _ in range(3))


class TestLarge:
    def test_pair(self) -> None:
        first, second = buffer(50), buffer(50)
        assert first.size == second.size
