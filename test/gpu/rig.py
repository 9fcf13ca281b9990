"""Builds, runs and traces the programs of one check."""

import contextlib
import json
import os
import pathlib
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Sequence
from typing import IO, Any, cast

HERE = pathlib.Path(__file__).resolve().parent
GPUMEMTOP = HERE.parent.parent / "bin" / "gpumemtop"
PROGRAMS = HERE / "programs"
SHARED_PROGRAMS = HERE.parent / "cuda" / "testdata"
PATIENCE = 240  # seconds; it only ends a check that would otherwise hang
MiB = 1 << 20
GiB = 1 << 30

Word = str | int | pathlib.Path
Command = Sequence[Word]
Child = subprocess.Popen[str]
Json = dict[str, Any]  # an object of gpumemtop's report


class Mismatch(Exception):
    """A check saw something other than it expected."""


def require(holds: object, complaint: str) -> None:
    if not holds:
        raise Mismatch(complaint)


def equal(what: str, observed: object, expected: object) -> None:
    require(observed == expected, f"{what}: observed {observed}, expected {expected}")


def python(script: str, *arguments: str) -> Command:
    return [sys.executable, "-B", PROGRAMS / script, *arguments]


def guilty_line(source: pathlib.Path, what: str) -> str:
    """Returns "file:line" of the comment "guilty of WHAT"."""
    number = next(n for n, line in enumerate(source.read_text().splitlines(), 1) if f"guilty of {what}" in line)
    return f"{source.name}:{number}"


class Rig(contextlib.AbstractContextManager):
    """Has a folder for a check's files, and ends what the check leaves running."""

    def __init__(self, folder: pathlib.Path, source: str) -> None:
        self.folder, self.source = folder, source
        self.started: list[Child] = []
        (folder / "icd").mkdir(parents=True, exist_ok=True)
        # NVIDIA's driver does not always come with the file that names its OpenCL.
        (folder / "icd" / "nvidia.icd").write_text("libnvidia-opencl.so.1\n")
        self.environment = {name: value for name, value in os.environ.items() if not name.startswith("SUDO_")}
        self.environment["OCL_ICD_VENDORS"] = str(folder / "icd")
        self.watchdog = threading.Timer(PATIENCE, self.end_all)
        self.watchdog.start()

    def __exit__(self, *_: object) -> None:
        self.watchdog.cancel()
        self.end_all()

    def end_all(self) -> None:
        for process in self.started:
            if process.returncode is None:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)

    def start(self, *command: Word) -> Child:
        pipe = subprocess.PIPE
        self.started.append(subprocess.Popen(
            [str(word) for word in command], stdin=pipe, stdout=pipe, stderr=pipe, text=True,
            env=self.environment, cwd=self.folder, start_new_session=True))
        return self.started[-1]

    def finish(self, process: Child, status: int = 0) -> str:
        stdout, stderr = process.communicate()
        with open(self.folder / "output.txt", "a") as log:
            log.write(f"$ {' '.join(cast(list[str], process.args))}\n{stdout}{stderr}")
        last_words = " | ".join((stderr or stdout).strip().splitlines()[-3:])
        require(process.returncode == status, f"status {process.returncode}, expected {status}: {last_words}")
        return stdout

    def run(self, *command: Word, status: int = 0) -> str:
        return self.finish(self.start(*command), status)

    def compile(self, source: pathlib.Path, *flags: str) -> pathlib.Path:
        """Builds a C program against NVIDIA's own header and driver."""
        nvcc = shutil.which("nvcc")
        assert nvcc
        toolkit = pathlib.Path(nvcc).resolve().parent.parent
        output = self.folder / source.stem
        self.run("gcc", "-Wall", "-Werror", "-g", "-O2", f"-I{toolkit}/include", *flags, "-o", output,
                 source, f"-L{toolkit}/lib64/stubs", "-lcuda")
        return output

    def report(self, *arguments: str) -> Json:
        return json.loads(self.run(GPUMEMTOP, "report", "--format", "json", *arguments))

    def record(self, command: Command, status: int = 0) -> tuple[Json, str]:
        """Returns the report on a command, and what the command printed."""
        printed = self.run(GPUMEMTOP, "record", "--source", self.source, "-o", "trace.gmt", "--", *command, status=status)
        return self.report("trace.gmt"), printed

    def watch(self, pid: int) -> Child:
        watcher = self.start(GPUMEMTOP, "record", "-o", "trace.gmt", "-p", pid)
        await_line(watcher.stderr, "gpumemtop: tracing")
        return watcher

    def end_watch(self, watcher: Child) -> Json:
        watcher.terminate()
        self.finish(watcher)
        return self.report("trace.gmt")

    def gate(self, command: Command, *flags: str, status: int) -> None:
        self.run(GPUMEMTOP, "run", "--source", self.source, *flags, "--", *command, status=status)

    def nvidia_smi(self, query: str) -> list[list[str]]:
        rows = self.run("nvidia-smi", query, "--format=csv,noheader,nounits").splitlines()
        return [[cell.strip() for cell in row.split(",")] for row in rows]


def await_line(stream: IO[str] | None, text: str) -> None:
    assert stream
    require(any(text in line for line in stream), f"the program ended without printing {text!r}")


def proceed(process: Child) -> None:
    assert process.stdin
    process.stdin.write("\n")
    process.stdin.flush()
