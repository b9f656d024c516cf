"""Runs commands side by side, within limits of time and memory, and leaves none behind."""

import contextlib
import os
import random
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path

Command = Sequence[str | Path]


class Failure(Exception):
    """Why a system gave no result."""


@dataclass(frozen=True)
class Limits:
    seconds: float
    gigabytes: float  # for each process


@dataclass(frozen=True)
class Finished:
    output: str
    peak_memory: int


def free_ports() -> list[str]:
    """Three in a row, below those that the system gives to outgoing connections."""
    while True:
        first = random.randrange(10000, 30000)
        with contextlib.suppress(OSError):
            for port in range(first, first + 3):
                socket.create_server(("127.0.0.1", port)).close()
            return [str(port) for port in range(first, first + 3)]


def reason(output: str, status: int, limits: Limits) -> str:
    if "bad_alloc" in output or "MemoryError" in output:
        return f"needs more than {limits.gigabytes:g} GB a party"
    last = output.strip().rpartition("\n")[2]
    return f"failed with status {status}: {last[:200]}"


def run(
    commands: Sequence[Command], folder: Path, limits: Limits, **environment: str
) -> list[Finished]:
    """Raises Failure as soon as one of them fails, or when the time is up."""
    deadline = time.monotonic() + limits.seconds
    processes: list[subprocess.Popen[bytes]] = []
    with tempfile.TemporaryDirectory() as notes, ThreadPoolExecutor(len(commands)) as waiters:
        logs = [Path(notes, f"{n}.log") for n in range(len(commands))]
        try:
            for command, log in zip(commands, logs, strict=True):
                # A direct child would count this process's memory in its own peak.
                meter = ["time", "--quiet", "--format=%M", f"--output={log}.peak"]
                limit = ["prlimit", f"--data={int(limits.gigabytes * 1e9)}", "--core=0"]
                with log.open("wb") as stream:
                    process = subprocess.Popen(
                        [*meter, *limit, *command],
                        cwd=folder,
                        env=os.environ | environment,
                        stdin=subprocess.DEVNULL,
                        stdout=stream,
                        stderr=stream,
                        start_new_session=True,
                    )
                processes.append(process)
            waits = {
                waiters.submit(process.wait, deadline - time.monotonic()): log
                for process, log in zip(processes, logs, strict=True)
            }
            for done in as_completed(waits):
                if status := done.result():
                    raise Failure(reason(waits[done].read_text(errors="replace"), status, limits))
        except subprocess.TimeoutExpired:
            raise Failure(f"did not finish in {limits.seconds:g} s") from None
        finally:
            for process in processes:
                if process.returncode is None:
                    with contextlib.suppress(ProcessLookupError):
                        os.killpg(process.pid, signal.SIGKILL)
                    process.wait()
        peaks = [1024 * int(Path(f"{log}.peak").read_text()) for log in logs]
        outputs = [log.read_text(errors="replace") for log in logs]
        return [Finished(*both) for both in zip(outputs, peaks, strict=True)]
