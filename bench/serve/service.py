"""Three processes of `trefoil serve` on this host, and a load of clients for them."""

import contextlib
import math
import re
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import private
from infer_command import TREFOIL

PROGRAMS = private.BUILD / "bench" / "serve"


@dataclass(frozen=True)
class Problem:
    model: Path
    inputs: dict[str, np.ndarray]  # in the model's order
    expected: np.ndarray
    tolerance: float


@dataclass(frozen=True)
class Load:
    clients: int
    requests: int  # of each
    rows: int = 1  # in a request
    pause_ms: int = 0  # before each request


@dataclass(frozen=True)
class Outcome:
    rows_a_second: float
    latencies: list[float]
    runs: float  # these three are party 0's, and include each client's untimed first request
    dealt_runs: float
    bytes: float

    def percentile(self, percent: int) -> float:
        """The least latency that so many of the requests do not exceed."""
        return sorted(self.latencies)[math.ceil(percent * len(self.latencies) / 100) - 1]


def numbers_from(command: Sequence[object]) -> list[float]:
    """What a command prints. One that fails has said why, so the script ends with its status."""
    ended = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, check=False)
    if ended.returncode:
        raise SystemExit(ended.returncode)
    return list(map(float, ended.stdout.split()))


@dataclass(frozen=True)
class Service:
    problem: Problem
    folder: Path
    metrics_url: str

    def counters(self) -> np.ndarray:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(self.metrics_url) as page:
            lines = page.read().decode().splitlines()
        figures = dict(line.split() for line in lines if line.startswith("trefoil_"))
        names = ("runs", "dealt_ahead_runs", "run_sent_bytes")
        return np.array([float(figures[f"trefoil_{name}_total"]) for name in names])

    def under(self, load: Load) -> Outcome:
        files = [self.folder / f"{n}.npy" for n in range(1 + len(self.problem.inputs))]
        before = self.counters()
        seconds, *latencies = numbers_from(
            [
                *(PROGRAMS / "serve_load", self.folder / "keys/cluster.ini"),
                *(self.folder / "clients/load.key", load.clients, load.requests, load.rows),
                *(load.pause_ms, self.problem.tolerance, *files),
            ]
        )
        rate = len(latencies) * load.rows / seconds
        return Outcome(rate, latencies, *(self.counters() - before))


def await_ready(parties: Sequence[subprocess.Popen[bytes]], logs: Sequence[Path]) -> None:
    while not all("ready for clients" in log.read_text() for log in logs):
        if any(party.poll() is not None for party in parties):
            raise SystemExit("".join(log.read_text() for log in logs))
        time.sleep(0.05)


@contextlib.contextmanager
def serving(problem: Problem, *options: str) -> Iterator[Service]:
    with tempfile.TemporaryDirectory() as name, contextlib.ExitStack() as running:
        folder = Path(name)
        (folder / "clients").mkdir()
        for keys in (["--local", "keys"], ["clients/load"]):
            subprocess.run([TREFOIL, "keygen", *keys], cwd=folder, capture_output=True, check=True)
        for n, values in enumerate([problem.expected, *problem.inputs.values()]):
            np.save(folder / f"{n}.npy", values)
        command = [str(TREFOIL), "serve", str(problem.model.resolve()), *options]
        command += ["--clients=clients", "--rate=1000000", "--metrics=127.0.0.1:0"]
        logs = [folder / f"party{p}.log" for p in range(3)]
        parties = []
        for p, log in enumerate(logs):
            member = ["--cluster=keys/cluster.ini", f"--party={p}", f"--key=keys/party{p}.key"]
            stream = running.enter_context(log.open("wb"))
            party = subprocess.Popen([*command, *member], cwd=folder, stderr=stream)
            parties.append(running.enter_context(party))
            running.callback(party.kill)
        await_ready(parties, logs)
        yield Service(problem, folder, re.findall(r"http://\S+/metrics", logs[0].read_text())[0])
