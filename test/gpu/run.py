#!/usr/bin/env python3
"""Checks bin/gpumemtop on a real NVIDIA GPU. Run it as root."""

import argparse
import concurrent.futures
import os
import pathlib
import shutil
import sys
import tempfile
import time

import checks
import rig


def run_check(name: str, folder: pathlib.Path) -> bool:
    started = time.monotonic()
    try:
        with rig.Rig(folder / name) as bench:
            passed, message = True, checks.ALL[name](bench)
    except rig.Mismatch as mismatch:
        passed, message = False, str(mismatch)
    except Exception as error:  # one broken check must not end the others
        passed, message = False, repr(error)
    sys.stdout.write(f"{'ok' if passed else 'FAIL':4} {name:20} {time.monotonic() - started:5.1f}s  {message}\n")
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
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="CHECK", help="the checks to run (default: all)")
    parser.add_argument("--list", action="store_true", help="name the checks")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="checks to run at once")
    parser.add_argument("--keep", type=pathlib.Path, metavar="DIR", help="keep reports and recordings in DIR")
    options = parser.parse_args()
    if options.list:
        for name, check in checks.ALL.items():
            print(f"{name:20} {check.__doc__}")
        return 0
    if unknown := [name for name in options.names if name not in checks.ALL]:
        parser.error(f"no check is called {unknown[0]}: see --list")
    if problem := missing_requirement():
        sys.exit(f"test-gpu: {problem}")

    names = list(dict.fromkeys(options.names or checks.ALL))
    with tempfile.TemporaryDirectory() as scratch, concurrent.futures.ThreadPoolExecutor(max(options.jobs, 1)) as pool:
        folder = (options.keep or pathlib.Path(scratch)).resolve()
        results: list[bool] = []
        for afterwards in False, True:
            group = [name for name in names if (checks.ALL[name] in checks.AFTERWARDS) == afterwards]
            results += pool.map(lambda name: run_check(name, folder), group)
    print(f"{sum(results)} of {len(results)} checks passed")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
