"""Checks the view into the frameworks' pools against their own figures."""

import json

from checks import check, exact, launched, probes_only
from rig import PROGRAMS, Json, MiB, Rig, await_line, equal, guilty_line, proceed, python, require

TENSORS, ARRAYS = PROGRAMS / "tensors.py", PROGRAMS / "arrays.py"


def match_pool(process: Json, printed: str, *figures: str) -> str:
    own = json.loads(printed.splitlines()[-1])
    pool = next((pool for pool in process["pools"] if pool["in_use"]), None)
    require(pool, f"no pool was seen into: {process['pools']}")
    assert pool
    seen = {"in_use": pool["in_use"]["outstanding_bytes"], "peak": pool["in_use"]["peak_bytes"], "reserved": pool["reserved_bytes"]}
    for figure in figures:
        equal(figure, seen[figure], own[figure])
    return ", ".join(f"{figure} {seen[figure]}" for figure in figures) + " B as it says itself."


def leads(report: Json, kind: str, *words: str) -> str:
    require(report["findings"], "there is no finding")
    first = report["findings"][0]
    require(first["kind"] == kind and all(word in json.dumps(first) for word in words), f"want {kind} with {words}, got {first}")
    return str(first["summary"])


def tensor_leak(rig: Rig, settings: str, *figures: str) -> str:
    rig.environment["PYTORCH_CUDA_ALLOC_CONF"] = settings
    report, printed = rig.record(python("tensors.py", "leak"))
    return f"{match_pool(exact(launched(report)), printed, *figures)} {leads(report, 'growth', guilty_line(TENSORS, 'keeping'))}"


@check
def tensors(rig: Rig) -> str:
    """a leak that never grows PyTorch's cache, and its figures to the byte"""
    return tensor_leak(rig, "backend:native", "in_use", "peak", "reserved")


@check
def tensors_expandable(rig: Rig) -> str:
    """the same with expandable segments"""
    return tensor_leak(rig, "expandable_segments:True", "in_use", "peak", "reserved")


@check
def tensors_async(rig: Rig) -> str:
    """the same on cudaMallocAsync"""
    return tensor_leak(rig, "backend:cudaMallocAsync", "in_use")


@check
@probes_only
def tensors_late(rig: Rig) -> str:
    """the same in a job that is already running"""
    job = rig.start(*python("tensors.py", "leak"))
    await_line(job.stdout, "started")
    watcher = rig.watch(job.pid)
    proceed(job)
    printed = rig.finish(job)
    rig.finish(watcher)
    report = rig.report("trace.gmt")
    return f"{match_pool(report['processes'][0], printed, 'in_use', 'reserved')} {leads(report, 'growth', guilty_line(TENSORS, 'keeping'))}"


@check
def tensor_purposes(rig: Rig) -> str:
    """parameters, gradients and Adam's state have their lines and their sizes"""
    report, _ = rig.record(python("tensors.py", "longer_batches"))
    weights = 3 * (1024 + 1) * 1024 * 4
    for purpose, size in ("parameters", weights), ("gradients", weights), ("optimizer state", 2 * weights):
        sites = [site for site in launched(report)["sites"] if site["pool"] and site["purpose"] == purpose]
        held = [site for site in sites if site["usage"]["outstanding_bytes"]]
        spare = sum(site["usage"]["outstanding_bytes"] for site in held) - size
        # PyTorch leaves a rest of up to 1 MiB in a large block, and counts it as in use.
        require(0 <= spare <= size // (4 * MiB) * MiB, f"{purpose}: {spare} B more than {size}")
        lines = {f"{TENSORS.name}:{site['origin']['line']}" for site in held}
        equal(f"the lines of {purpose}", lines, {guilty_line(TENSORS, purpose)})
    return f"{weights} B of weights, as much of gradients, and twice that of state"


@check
def tensor_gate(rig: Rig) -> str:
    """--fail-on growth fails the leak, and passes a cache that grows with the batches"""
    rig.gate(python("tensors.py", "leak"), "--fail-on", "growth", status=10)
    rig.gate(python("tensors.py", "longer_batches"), "--fail-on", "growth", status=0)
    return "statuses 10 and 0"


@check
def memory_fraction(rig: Rig) -> str:
    """out of memory where no call of the driver fails"""
    report, _ = rig.record(python("tensors.py", "over_the_limit"), status=1)
    equal("sizes refused", [failure["size_bytes"] for failure in launched(report)["failures"]], [100 * MiB])
    return leads(report, "out_of_memory", guilty_line(TENSORS, "filling"), guilty_line(TENSORS, "asking"))


@check
def fragmentation(rig: Rig) -> str:
    """small tensors that pin large segments"""
    report, _ = rig.record(python("tensors.py", "fragmented"), status=1)
    return leads(report, "out_of_memory", guilty_line(TENSORS, "pinning"), "expandable_segments")


@check
@probes_only
def jax_arrays(rig: Rig) -> str:
    """a leak inside JAX's reservation, and its figures to the byte"""
    rig.environment["XLA_PYTHON_CLIENT_MEM_FRACTION"] = "0.03"
    report, printed = rig.record(python("arrays.py", "jax"))
    figures = match_pool(exact(launched(report)), printed, "in_use", "peak", "reserved")
    return figures + " " + leads(report, "growth", guilty_line(ARRAYS, "keeping JAX's"))


@check
@probes_only
def cupy_arrays(rig: Rig) -> str:
    """a leak inside CuPy's pool, and its figures to the byte"""
    report, printed = rig.record(python("arrays.py", "cupy"))
    figures = match_pool(exact(launched(report)), printed, "in_use", "peak", "reserved")
    return figures + " " + leads(report, "growth", guilty_line(ARRAYS, "keeping CuPy's"))


@check
@probes_only
def cupy_limit(rig: Rig) -> str:
    """out of memory under the limit of CuPy's pool"""
    report, _ = rig.record(python("arrays.py", "limit"), status=1)
    equal("sizes refused", [failure["size_bytes"] for failure in launched(report)["failures"]], [200 * MiB])
    return leads(report, "out_of_memory", guilty_line(ARRAYS, "filling"), guilty_line(ARRAYS, "asking"))
