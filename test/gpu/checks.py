"""The checks. Each returns a few words on what it saw, or raises Mismatch."""

import datetime
import json
import time
from collections.abc import Callable

from rig import (GPUMEMTOP, PROGRAMS, SHARED_PROGRAMS, Child, Command, GiB, Json, MiB, Rig, await_line, equal,
                 guilty_line, proceed, python, require)

Check = Callable[[Rig], str]

FAMILIES, CASES = SHARED_PROGRAMS / "families.c", SHARED_PROGRAMS / "cases.c"
ALL: dict[str, Check] = {}
AFTERWARDS: set[Check] = set()
PROBES_ONLY: set[Check] = set()
DRIVER_POLLS = 3  # seconds in which gpumemtop asks the driver more than once


def check(function: Check) -> Check:
    ALL[function.__name__.replace("_", "-")] = function
    return function


def needs_prompt_driver(function: Check) -> Check:
    """While many programs start and end, the driver takes seconds to answer a poll."""
    AFTERWARDS.add(function)
    return function


def probes_only(function: Check) -> Check:
    """It attaches to a running process, or sees into a pool that exports nothing."""
    PROBES_ONLY.add(function)
    return function


def launched(report: Json) -> Json:
    return next(process for process in report["processes"] if process["launched"])


def exact(process: Json) -> Json:
    """What the driver gave is exact also where the agent cannot see inside a pool."""
    equal("gaps", [gap for gap in process["gaps"] if "the agent cannot see inside" not in gap["detail"]], [])
    return process


def finding(process: Json, kind: str, *words: str) -> str:
    summaries = [f["summary"] for f in process["findings"] if f["kind"] == kind]
    matching = [summary for summary in summaries if all(word in summary for word in words)]
    require(matching, f"no {kind} finding with {words} among {[f['summary'] for f in process['findings']]}")
    return matching[0]


def match_book(process: Json, printed: str) -> str:
    for account, expected in json.loads(printed).items():
        observed = process["memory"] if account == "memory" else process["by_kind"].get(account, {})
        equal(account, {figure: observed.get(figure, 0) for figure in expected}, expected)
    return f"{process['memory']['allocated_bytes']} B in {process['memory']['allocations']} allocations, as in its book"


def match_steps(rig: Rig, command: Command) -> str:
    """Compares the changes between the moments at which a framework prints its own figure."""
    report, printed = rig.record(command)
    exact(launched(report))
    start = datetime.datetime.fromisoformat(report["started"]).timestamp()
    ours, theirs = [], []
    for moment, figure in map(str.split, printed.splitlines()):
        then = rig.report("trace.gmt", "--to", f"{float(moment) - start:.3f}s")
        ours.append(launched(then)["memory"]["outstanding_bytes"])
        theirs.append(int(figure))
    changes = [after - before for before, after in zip(theirs, theirs[1:])]
    require(changes and all(changes), f"the framework's figure stands still: {theirs}")
    equal("changes", [after - before for before, after in zip(ours, ours[1:])], changes)
    return f"changes of {changes} B match; {ours[-1] - theirs[-1]} B lie outside its allocator"


def match_pytorch(rig: Rig, settings: str) -> str:
    rig.environment["PYTORCH_CUDA_ALLOC_CONF"] = settings
    return match_steps(rig, python("pytorch_job.py", "steps"))


@check
def pytorch_native(rig: Rig) -> str:
    """PyTorch's default allocator, against memory_reserved()"""
    return match_pytorch(rig, "backend:native")


@check
def pytorch_expandable(rig: Rig) -> str:
    """PyTorch's expandable segments, against memory_reserved()"""
    return match_pytorch(rig, "expandable_segments:True")


@check
def pytorch_async(rig: Rig) -> str:
    """PyTorch on cudaMallocAsync, against memory_allocated()"""
    return match_pytorch(rig, "backend:cudaMallocAsync")


@check
def pytorch_gate(rig: Rig) -> str:
    """a clean training loop passes --fail-on leak,growth"""
    rig.gate(python("pytorch_job.py", "clean"), "--fail-on", "leak,growth", status=0)
    return "status 0"


@check
def too_large(rig: Rig) -> str:
    """PyTorch catches its error as usual, and the report names the call and the line"""
    report, printed = rig.record(python("pytorch_job.py", "too-much"))
    equal("output", printed.strip(), "caught")
    process = launched(report)
    equal("sizes refused", {failure["size_bytes"] for failure in process["failures"]}, {1024 * GiB})
    return finding(process, "too_large", guilty_line(PROGRAMS / "pytorch_job.py", "asking too much"))


@check
def cupy(rig: Rig) -> str:
    """CuPy, against its pool's total"""
    return match_steps(rig, python("cupy_job.py", "steps"))


@check
def library_leak(rig: Rig) -> str:
    """cuFFT plans that pile up outside any framework's allocator"""
    report, _ = rig.record(python("cupy_job.py", "plans"))
    return finding(exact(launched(report)), "growth", "Memory", "cufft", guilty_line(PROGRAMS / "cupy_job.py", "plans"))


@check
def jax(rig: Rig) -> str:
    """JAX's reservation, against its own bytes_limit"""
    rig.environment["XLA_PYTHON_CLIENT_MEM_FRACTION"] = "0.25"  # leaves room for the other checks
    report, printed = rig.record(python("jax_job.py"))
    largest = max(site["usage"]["peak_bytes"] for site in exact(launched(report))["sites"])
    require(0 <= largest - int(printed) < 2 * MiB, f"the largest site took {largest} B, and JAX's limit is {printed}")
    return f"{largest} B reserved, for a limit of {int(printed)} B"


@check
def opencl_verify(rig: Rig) -> str:
    """gpumemtop verify on NVIDIA's OpenCL"""
    printed = rig.run(GPUMEMTOP, "verify", "--source", rig.source)
    require("NVIDIA" in printed, "it ran on some other device")
    return printed.splitlines()[0]


@check
def opencl_and_cuda(rig: Rig) -> str:
    """the two add up in one process, on one device"""
    report, _ = rig.record(python("opencl_job.py", "with-cuda"))
    process = exact(launched(report))
    equal("by API", {api: usage["peak_bytes"] for api, usage in process["by_api"].items()}, {"opencl": 64 * MiB, "cuda": 32 * MiB})
    equal("by device", [usage["peak_bytes"] for usage in process["by_device"].values()], [96 * MiB])
    return f"64 + 32 MiB on {next(iter(process['by_device']))}"


@check
@needs_prompt_driver
def opencl_held_contexts(rig: Rig) -> str:
    """released contexts that leaked events keep, beside the driver's rising figure"""
    report, _ = rig.record(python("opencl_job.py", "leak-events"))
    process = exact(launched(report))
    equal("outstanding", process["memory"]["outstanding_bytes"], 0)
    held = finding(process, "held_by", "cl_context", "cl_event", guilty_line(PROGRAMS / "opencl_job.py", "events"))
    return f"{held} {finding(process, 'untraced_growth')}"


@check
def driver_calls(rig: Rig) -> str:
    """each family of the driver's allocators, against the program's own book"""
    report, printed = rig.record([rig.compile(FAMILIES)])
    process = exact(launched(report))
    handles = {"CUcontext": (4, 1), "CUstream": (4, 1), "CUevent": (3, 1), "CUmodule": (1, 0), "CUlibrary": (1, 0), "CUmemoryPool": (2, 0)}
    equal("handles made and live", {name: (process["handles"][name]["created"], process["handles"][name]["live"]) for name in handles}, handles)
    return match_book(process, printed)


@check
def driver_calls_ptsz(rig: Rig) -> str:
    """the same with per-thread default streams"""
    report, printed = rig.record([rig.compile(FAMILIES, "-DCUDA_API_PER_THREAD_DEFAULT_STREAM")])
    return match_book(exact(launched(report)), printed)


@check
def newer_calls(rig: Rig) -> str:
    """green contexts, and an import by descriptor"""
    report, printed = rig.record([rig.compile(PROGRAMS / "newer_calls.c")])
    process = exact(launched(report))
    equal("imported", process["by_kind"]["imported"]["outstanding_bytes"], 32 * MiB)
    return match_book(process, printed)


@check
def static_runtime(rig: Rig) -> str:
    """an nvcc program: its book, a reset, a 1 GiB spike in the peak, and its leak at the gate"""
    rig.run("nvcc", "-g", "-o", "runtime", PROGRAMS / "runtime.cu")
    report, printed = rig.record(["./runtime"])
    process = exact(launched(report))
    equal("peak", process["memory"]["peak_bytes"], GiB)
    finding(process, "held_at_exit", guilty_line(PROGRAMS / "runtime.cu", "the leak"))
    rig.gate(["./runtime", "no-reset"], "--fail-on", "leak", status=10)
    return match_book(process, printed)


@check
def graph_capture(rig: Rig) -> str:
    """an allocation under capture is not live memory, and marks a gap"""
    process = launched(rig.record([rig.compile(CASES), "capture"])[0])
    equal("peak", process["memory"]["peak_bytes"], 3 * MiB)
    equal("gaps", [gap["kind"] for gap in process["gaps"]], ["graph_memory"])
    return "3 MiB and graph_memory"


@check
@needs_prompt_driver
def graph_leak(rig: Rig) -> str:
    """graphs that are never destroyed raise the driver's figure and not ours"""
    process = exact(launched(rig.record([rig.compile(CASES), "graphs", 500])[0]))
    equal("peak", process["memory"]["peak_bytes"], MiB)
    growth = finding(process, "growth", "CUgraphExec", guilty_line(CASES, "graphs"))
    return f"{growth} {finding(process, 'untraced_growth')}"


@check
def idle_context(rig: Rig) -> str:
    """a context that holds nothing, with the Python line that made it"""
    process = exact(launched(rig.record(python("pytorch_job.py", "idle"))[0]))
    return finding(process, "idle_context", guilty_line(PROGRAMS / "pytorch_job.py", "a context"))


@check
def ipc(rig: Rig) -> str:
    """a peer's opens without closes"""
    report, _ = rig.record([rig.compile(CASES), "ipc"])
    peer = exact(next(process for process in report["processes"] if not process["launched"]))
    equal("the peer's imports", peer["handles"]["CUipcMemHandle"], {"created": 3, "live": 2})
    equal("the peer's memory", peer["memory"]["peak_bytes"], 0)
    return finding(peer, "held_at_exit", guilty_line(CASES, "opens"))


def watch_holder(rig: Rig, case: str) -> tuple[Child, Child]:
    holder = rig.start(rig.compile(CASES), case)
    await_line(holder.stdout, "started")
    watcher = rig.watch(holder.pid)
    proceed(holder)
    await_line(holder.stdout, "holding")
    time.sleep(DRIVER_POLLS)
    return holder, watcher


@check
@probes_only
@needs_prompt_driver
def driver_figure(rig: Rig) -> str:
    """the device and the driver's figure for a process, against nvidia-smi"""
    holder, watcher = watch_holder(rig, "hold")
    used, uuid = next(row[1:] for row in rig.nvidia_smi("--query-compute-apps=pid,used_memory,gpu_uuid") if row[0] == str(holder.pid))
    address, name, total = next(row[1:] for row in rig.nvidia_smi("--query-gpu=uuid,pci.bus_id,name,memory.total") if row[0] == uuid)
    report = rig.end_watch(watcher)
    process, key = report["processes"][0], "pci:" + address.lower()[-len("0000:17:00.0"):]
    equal("by device", {key: usage["outstanding_bytes"] for key, usage in process["by_device"].items()}, {key: GiB})
    equal("the driver's MiB", process["driver_bytes"] // MiB, int(used))
    device = next(device for device in report["devices"] if device["id"] == key)
    equal("the device", (device["name"], device["total_bytes"] // MiB), (name, int(total)))
    return f"1024 MiB traced and {used} MiB for the driver, on {name} at {key}"


@check
@probes_only
@needs_prompt_driver
def orphan(rig: Rig) -> str:
    """the child that keeps a killed parent's memory"""
    holder, watcher = watch_holder(rig, "orphan")
    proceed(holder)
    await_line(holder.stdout, "orphaned")
    time.sleep(DRIVER_POLLS)
    parent = next(process for process in rig.end_watch(watcher)["processes"] if process["pid"] == holder.pid)
    equal("the dead parent's memory", (parent["exited"], parent["memory"]["outstanding_bytes"]), (True, 256 * MiB))
    equal("survivors", [child["name"] for child in parent["survivors"]], ["cases"])
    return finding(parent, "orphaned")
