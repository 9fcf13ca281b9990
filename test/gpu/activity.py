"""Checks utilisation, idleness and the sensors against nvidia-smi."""

import re
import socket
import time
import urllib.request

from checks import check, needs_prompt_driver, probes_only
from rig import GPUMEMTOP, Rig, await_line, python, require

IDLE_SECONDS = 12


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def scrape(address: str) -> str:
    with urllib.request.urlopen(f"http://{address}/metrics") as response:
        return str(response.read().decode())


def metric(page: str, name: str, label: str = "") -> float:
    found = re.search(rf"^gpumemtop_{name}{{.*{label}.*}} (.*)$", page, re.MULTILINE)
    require(found, f"there is no {name} {label}")
    assert found
    return float(found[1])


@check
@probes_only
@needs_prompt_driver
def idle_and_busy(rig: Rig) -> str:
    """An idle holder and a loop that allocates nothing differ, as nvidia-smi has it."""
    address = f"127.0.0.1:{free_port()}"
    server = rig.start(GPUMEMTOP, "serve", "--listen", address, "--socket", rig.folder / "socket", "--dump-limit", "0")
    await_line(server.stderr, "gpumemtop: tracing")
    idle = rig.start(*python("idle_or_busy.py", "idle"))
    await_line(idle.stdout, "ready")
    time.sleep(IDLE_SECONDS)
    # The driver goes on naming the last process that ran, which must not pass for work.
    alone = metric(scrape(address), "process_idle_seconds", f'pid="{idle.pid}"')
    require(alone > IDLE_SECONDS / 3, f"the idle one, on its own: idle for {alone} s")
    busy = rig.start(*python("idle_or_busy.py", "busy"))
    await_line(busy.stdout, "ready")
    time.sleep(IDLE_SECONDS)
    page = scrape(address)
    percent, celsius, watts = map(float, rig.nvidia_smi("--query-gpu=utilization.gpu,temperature.gpu,power.draw")[0])
    (rig.folder / "metrics.txt").write_text(page)
    seen = []
    for name, theirs, tolerance in (("utilisation_ratio", percent / 100, 0.15), ("temperature_celsius", celsius, 5),
                                    ("power_watts", watts, watts / 4)):
        ours = metric(page, f"device_{name}")
        require(abs(ours - theirs) <= tolerance, f"{name}: observed {ours}, nvidia-smi has {theirs}")
        seen.append(f"{name} {ours:g} (nvidia-smi {theirs:g})")
    rests, works = (metric(page, "process_idle_seconds", f'pid="{job.pid}"') for job in (idle, busy))
    shares = [metric(page, "process_utilisation_ratio", f'pid="{job.pid}"') for job in (idle, busy)]
    require(rests > IDLE_SECONDS / 3 and shares[0] == 0, f"the idle one: idle for {rests} s, at {shares[0]}")
    require(works < IDLE_SECONDS / 3 and shares[1] > 0.1, f"the busy one: idle for {works} s, at {shares[1]}")
    return f"{', '.join(seen)}; idle for {rests:.0f} s beside a loop at {shares[1]:.0%}"
