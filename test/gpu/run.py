#!/usr/bin/env python3
"""Checks bin/gpumemtop on a real NVIDIA GPU. Run it as root."""

import argparse
import concurrent.futures
import importlib
import os
import pathlib
import shutil
import sys
import tempfile
import time

import checks
import rig

SOURCES = ["probes", "agent"]


def run_check(name: str, source: str, folder: pathlib.Path) -> bool:
    started = time.monotonic()
    try:
        with rig.Rig(folder / source / name, source) as bench:
            passed, message = True, checks.ALL[name](bench)
    except rig.Mismatch as mismatch:
        passed, message = False, str(mismatch)
    except Exception as error:  # one broken check must not end the others
        passed, message = False, repr(error)
    sys.stdout.write(f"{'ok' if passed else 'FAIL':4} {name:24} {source:6} {time.monotonic() - started:5.1f}s  {message}\n")
    sys.stdout.flush()
    return passed


def missing_requirement() -> str | None:
    if os.geteuid() != 0:
        return "tracing needs root: use `make test-gpu`, or sudo"
    if not rig.GPUMEMTOP.exists():
        return f"{rig.GPUMEMTOP} is missing: run `make build`, here or elsewhere"
    for program in "nvidia-smi", "nvcc", "gcc":
        if not shutil.which(program):
            return f"{program} is not on the PATH"
    return None


def main() -> int:
    for module in sorted(rig.HERE.glob("*.py")):  # each enters its checks in checks.ALL
        importlib.import_module(module.stem)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="CHECK", help="the checks to run (default: all)")
    parser.add_argument("--list", action="store_true", help="name the checks")
    parser.add_argument("--source", choices=SOURCES, help="trace through this source alone (default: each in turn)")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="checks to run at once")
    parser.add_argument("--keep", type=pathlib.Path, metavar="DIR", help="keep reports and recordings in DIR")
    options = parser.parse_args()
    if options.list:
        for name, check in checks.ALL.items():
            print(f"{name:24} {check.__doc__}")
        return 0
    if unknown := [name for name in options.names if name not in checks.ALL]:
        parser.error(f"no check is called {unknown[0]}: see --list")
    if problem := missing_requirement():
        sys.exit(f"test-gpu: {problem}")

    names = list(dict.fromkeys(options.names or checks.ALL))
    runs = [(name, source) for name in names for source in SOURCES
            if options.source in (None, source) and (source == "probes" or checks.ALL[name] not in checks.PROBES_ONLY)]
    with tempfile.TemporaryDirectory() as scratch, concurrent.futures.ThreadPoolExecutor(max(options.jobs, 1)) as pool:
        folder = (options.keep or pathlib.Path(scratch)).resolve()
        results: list[bool] = []
        for afterwards in False, True:
            group = [run for run in runs if (checks.ALL[run[0]] in checks.AFTERWARDS) == afterwards]
            results += pool.map(lambda run: run_check(run[0], run[1], folder), group)
    print(f"{sum(results)} of {len(results)} checks passed")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
