"""Checks of Vulkan, and of what counts as a lack of memory."""

import json
import sys

from checks import check, exact, launched
from rig import GPUMEMTOP, GiB, MiB, Rig, await_line, equal, proceed, python, require

REFUSED = """
import ctypes
cuda, handle = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
cuda.cuInit(0), cuda.cuDevicePrimaryCtxRetain(ctypes.byref(handle), 0), cuda.cuCtxSetCurrent(handle)
cuda.cuMemAlloc_v2(ctypes.byref(handle), ctypes.c_size_t(1 << 42))
"""


def driver_figure(rig: Rig, name: str) -> int:
    """Vulkan makes a process a graphics client, which only nvidia-smi's long form lists."""
    lines = [line.partition(":") for line in rig.run("nvidia-smi", "-q", "-d", "PIDS").splitlines()]
    figure, current = 0, ""
    for key, _, value in lines:
        if key.strip() == "Process ID":
            current = value.strip()
        elif key.strip() == "Used GPU Memory" and current == name:
            figure = max(figure, int(value.split()[0]) * MiB)
    return figure


@check
def vulkan(rig: Rig) -> str:
    """Vulkan past the loader: heaps, the device's identity and its destruction, against nvidia-smi"""
    manifest = rig.folder / "vulkan.json"
    manifest.write_text(json.dumps({"file_format_version": "1.0.0", "ICD": {"library_path": "libEGL_nvidia.so.0", "api_version": "1.3.0"}}))
    rig.environment["VK_ICD_FILENAMES"] = str(manifest)
    command = ["sh", "-c", 'echo $$; exec "$@"', "sh", *python("vulkan_job.py")]
    job = rig.start(GPUMEMTOP, "record", "--source", rig.source, "-o", "trace.gmt", "--", *command)
    assert job.stdout
    pid, figures = job.stdout.readline().strip(), []
    for step in "open", "holding", "destroyed":
        await_line(job.stdout, step)
        figures.append(driver_figure(rig, pid))
        proceed(job)
    rig.finish(job)
    report = rig.report("trace.gmt")
    process = exact(next(p for p in report["processes"] if p["memory"] and p["memory"]["allocations"]))
    equal("peaks", {kind: usage["peak_bytes"] for kind, usage in process["by_kind"].items()}, {"device": GiB, "host": 256 * MiB})
    equal("the driver's rise", figures[1] - figures[0], GiB)
    require(figures[2] >= GiB, f"the driver has freed the memory of a destroyed device: {figures}")
    equal("outstanding", process["memory"]["outstanding_bytes"], GiB)
    equal("failures", [(f["too_large"], f["out_of_memory"]) for f in process["failures"]], [(True, False)])
    (device,) = process["by_device"]
    require(any(device.endswith(row[0][-10:].lower()) for row in rig.nvidia_smi("--query-gpu=pci.bus_id")), f"it is on {device}")
    return f"1 GiB on {device}; nvidia-smi gives {[figure // MiB for figure in figures]} MiB"


@check
def cuda_too_large(rig: Rig) -> str:
    """a request above the card's capacity is too large, and no lack of memory"""
    report, _ = rig.record([sys.executable, "-c", REFUSED])
    (failure,) = exact(launched(report))["failures"]
    equal("too large, out of memory", (failure["too_large"], failure["out_of_memory"]), (True, False))
    return f"the limit is {failure['limit_bytes']} B"
