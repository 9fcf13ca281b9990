"""Checks of programs that start while the whole machine is watched."""

from checks import check, needs_prompt_driver, probes_only
from rig import GPUMEMTOP, PROGRAMS, Child, MiB, Rig, await_line, equal, require

STARTS = [1, 1, 1, 1, 4, 4, 8]  # how many start at once


def watch_machine(rig: Rig) -> Child:
    watcher = rig.start(GPUMEMTOP, "record", "-o", "trace.gmt")
    await_line(watcher.stderr, "gpumemtop: tracing")
    return watcher


def share_exact(rig: Rig, api: str) -> str:
    program = rig.compile(PROGRAMS / "first_allocation.c")
    watcher = watch_machine(rig)
    pids = set()
    for at_once in STARTS:
        for child in [rig.start(program, api) for _ in range(at_once)]:
            rig.finish(child)
            pids.add(child.pid)
    listed = [process for process in rig.end_watch(watcher)["processes"] if process["pid"] in pids]
    equal("processes listed", len(listed), len(pids))
    exact = [process for process in listed if process["complete"]]
    equal("bytes of the exact", {process["memory"]["allocated_bytes"] for process in exact} - {3 * MiB}, set())
    gaps = {gap["detail"] for process in listed for gap in process["gaps"]}
    require(len(exact) >= 0.95 * len(pids), f"only {len(exact)} of {len(pids)} are exact: {gaps}")
    return f"{len(exact)} of {len(pids)} are exact and marked so"


@check
@probes_only
@needs_prompt_driver
def cuda_programs_start_exact(rig: Rig) -> str:
    """At least 95% of CUDA programs that start under a machine-wide trace are exact."""
    return share_exact(rig, "cuda")


@check
@probes_only
@needs_prompt_driver
def opencl_programs_start_exact(rig: Rig) -> str:
    """The same for OpenCL."""
    return share_exact(rig, "opencl")


@check
@probes_only
@needs_prompt_driver
def cuda_gdb_stops_beside_serve(rig: Rig) -> str:
    """A breakpoint on a hooked function fires, since a debugged process gets no probes."""
    program = rig.compile(PROGRAMS / "first_allocation.c")
    watcher = watch_machine(rig)
    script = ["break main", "run", "shell sleep 0.5", "break cuMemAlloc_v2", "continue"]
    printed = rig.run("cuda-gdb", "-q", "-batch", *(word for line in script for word in ("-ex", line)), "--args", program, "cuda")
    require("Breakpoint 2," in printed, f"it did not stop: {printed[-300:]}")
    debugged = [process for process in rig.end_watch(watcher)["processes"] if process["command"] == [str(program), "cuda"]]
    details = [gap["detail"] for process in debugged for gap in process["gaps"] if gap["kind"] == "not_probed"]
    require(details, f"it is not listed as left alone: {debugged}")
    return f"it stopped, and is listed: {details[0]}"
