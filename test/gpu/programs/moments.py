"""Lets a program tell the checks what its framework held at some moment."""

import time
from collections.abc import Iterator


def mark(figure: int) -> None:
    """Prints the time and the figure, in the middle of a pause with no GPU calls."""
    time.sleep(0.2)
    print(time.time(), figure, flush=True)
    time.sleep(0.2)


def for_seconds(seconds: float, pause: float) -> Iterator[int]:
    """Counts rounds until the time is up."""
    end, count = time.monotonic() + seconds, 0
    while time.monotonic() < end:
        yield count
        count += 1
        time.sleep(pause)
