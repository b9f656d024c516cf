"""How each peer runs a case, and what it tells of it."""

import ast
import hashlib
import itertools
import json
import re
import shutil
import sys
import tempfile
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

import numpy as np
from cases import Arrays
from catalogue import GPT2
from processes import Command, Failure, Limits, free_ports, run
from results import Settings

HERE = Path(__file__).resolve().parent
COMPILING = Limits(seconds=3600, gigabytes=16)


class Peer(ABC):
    name: str
    version: str
    notes: str
    compiled_settings: tuple[str, ...]  # those that change the compiled program

    def __init__(self, python: Path, cache: Path, limits: Limits, **environment: str) -> None:
        self.python, self.cache, self.limits, self.environment = python, cache, limits, environment

    @abstractmethod
    def compiler(self, case: str) -> list[str]:
        """The script, which writes to the current folder, and those that it imports."""

    @abstractmethod
    def choices(self, case: str, slow_link: bool, tune: bool) -> list[Settings]:
        """The settings that were found best, or with `tune`, all that were tried."""

    @abstractmethod
    def run(
        self, job: dict[str, Any], secrets: Arrays, folder: Path
    ) -> tuple[list[float], int, int, int, np.ndarray]:
        """Each run's time; the bytes and rounds of one; the peak memory; and the result."""

    def compile(self, case: str, secrets: Arrays, settings: Settings) -> dict[str, Any]:
        """The job, with the folder of its compiled program."""
        job = {
            "case": case,
            "secrets": {name: (v.shape, v.dtype.kind == "i") for name, v in secrets.items()},
            "settings": {k: v for k, v in settings.items() if k in self.compiled_settings},
        }
        scripts = [HERE / name for name in self.compiler(case)]
        code = [ast.unparse(ast.parse(script.read_text())) for script in scripts]
        key = hashlib.sha256(json.dumps([job, code, self.version]).encode()).hexdigest()[:16]
        compiled = self.cache / f"{self.name.lower()}-{case}-{key}"
        if not compiled.exists():
            print(f"  compiling for {self.name}", file=sys.stderr)
            with tempfile.TemporaryDirectory(dir=self.cache) as name:
                draft = Path(name, "draft")
                draft.mkdir()
                (draft / "job.json").write_text(json.dumps(job))
                command: Command = [self.python, "-B", scripts[0], "job.json"]
                run([command], draft, COMPILING, **self.environment)
                draft.rename(compiled)
        return job | {"settings": settings, "compiled": str(compiled)}


def found(pattern: str, output: str) -> list[list[float]]:
    """The numbers in each match."""
    if rows := [[float(n) for n in match.groups()] for match in re.finditer(pattern, output)]:
        return rows
    raise Failure("printed no figures in the form that this script knows")


class Spu(Peer):
    name = "SPU"
    compiled_settings = ("lookup", "positions")
    notes = (
        "ABY3 on FM64, in three processes, **unencrypted** (its default), with 18 "
        "fraction bits. Its rounds are the messages that its busiest party receives."
    )

    def __init__(self, python: Path, cache: Path, limits: Limits) -> None:
        super().__init__(python, cache, limits)
        ask = "from importlib.metadata import version; print(version('spu'))"
        self.version = run([[python, "-c", ask]], cache, limits)[0].output.strip()

    def compiler(self, case: str) -> list[str]:
        usual = ["spu_compile.py", "programs.py"]
        return ["spu_gpt2_compile.py", *usual] if case == GPT2 else usual

    def choices(self, case: str, slow_link: bool, tune: bool) -> list[Settings]:
        unthrottled: Settings = {"http_max_payload_size": 1 << 25, "throttle_window_size": 0}
        usual: list[Settings] = [{}, {"max_concurrency": 1}]
        others: list[Settings] = [
            {"experimental_disable_mmul_split": True},
            {"experimental_enable_inter_op_par": True},
            {"trunc_allow_msb_error": True},
        ]
        if case == "lookup-index":
            others += [{"lookup": "equality"}, {"lookup": "gather"}]
        if tune:
            base = unthrottled if slow_link else {}
            return [*usual, unthrottled, *(base | other for other in others)]
        if case == GPT2:
            # By default, a product with the vocabulary is cut into parts.
            return [unthrottled | {"experimental_disable_mmul_split": True}]
        if slow_link:
            return [unthrottled]
        return usual[:1] if case == "bert-base" else usual

    def run_programs(
        self, job: dict[str, Any], secrets: Arrays, folder: Path
    ) -> tuple[list[tuple[float, int, int]], int, np.ndarray]:
        """The time, bytes and rounds of each program's run; the peak memory; and the results."""
        for name, values in secrets.items():
            np.save(folder / f"{name}.npy", values)
        (folder / "job.json").write_text(json.dumps(job))
        ports = free_ports()
        party: Command = [self.python, "-B", HERE / "spu_party.py", "job.json"]
        parties = run([[*party, str(n), *ports] for n in range(3)], folder, self.limits)
        times = [row[0] for row in found(r"Run took (\S+) s", parties[0].output)]
        pattern = r"total send bytes (\d+).*recv actions (\d+)"
        links = np.array([found(pattern, party.output) for party in parties])
        sent, received = map(int, links[..., 0].sum(0)), map(int, links[..., 1].max(0))
        peak = max(party.peak_memory for party in parties[1:])
        return list(zip(times, sent, received, strict=True)), peak, np.load(folder / "results.npy")

    def run(
        self, job: dict[str, Any], secrets: Arrays, folder: Path
    ) -> tuple[list[float], int, int, int, np.ndarray]:
        job = job | {"programs": ["program"] * job["runs"], "results": 1}
        runs, peak, (result,) = self.run_programs(job, secrets, folder)
        times, sent, rounds = zip(*runs, strict=True)
        return list(times), sent[-1], rounds[-1], peak, result


class MpSpdz(Peer):
    name = "MP-SPDZ"
    compiled_settings = ("vector",)
    notes = (
        "replicated-ring-party.x, in three processes of one thread, with TLS, "
        "probabilistic truncation and share splitting. It has **16 fraction bits**, and values "
        "below 16384. Where its settings have `trunc-error`, its **truncation can wrap**, for "
        "about one in 2^32 values of size 1. Its rounds are its own count at its busiest party."
    )

    def __init__(self, home: Path, cache: Path, limits: Limits) -> None:
        paths = {"PYTHONPATH": str(home), "LD_LIBRARY_PATH": str(home)}
        super().__init__(Path(sys.executable), cache, limits, **paths)
        self.home = home
        release = re.search(r"^## (\S+)", (home / "CHANGELOG.md").read_text(), re.M)
        sources = b"".join(path.read_bytes() for path in sorted(home.glob("Compiler/**/*.py")))
        digest = hashlib.sha256(sources).hexdigest()[:8]
        self.version = f"{release[1] if release else 'unknown'} (compiler digest {digest})"

    def compiler(self, case: str) -> list[str]:
        return ["mp_spdz_compile.py", "programs.py"]

    def choices(self, case: str, slow_link: bool, tune: bool) -> list[Settings]:
        short: Settings = {"vector": 16384, "trunc-error": 1}
        long: Settings = {"vector": 131072, "trunc-error": 1, "batch-size": 100000}
        # Each vector, and each batch of a matrix product, has rounds of its own.
        whole: Settings = {"vector": 1 << 21, "trunc-error": 1, "batch-size": 4000000}
        if tune:
            others = [short | {"vector": 4096}, short | {"batch-size": 100000}]
            return [short, long, whole, {"vector": 16384}, *others]
        if slow_link:
            return [whole]
        return [long] if case == "bert-base" else [short, long]

    def run(
        self, job: dict[str, Any], secrets: Arrays, folder: Path
    ) -> tuple[list[float], int, int, int, np.ndarray]:
        shutil.copytree(Path(job["compiled"], "Programs"), folder / "Programs")
        run([[self.home / "Scripts/setup-ssl.sh", "3"]], folder, self.limits)
        with (folder / "Player-Data/Input-Binary-P0-0").open("wb") as file:
            for values in (np.array(job["runs"], np.int64), *secrets.values()):
                file.write(values.tobytes())
        options = ["program", "-h", "127.0.0.1", "-pn", free_ports()[0]]
        for name, value in job["settings"].items():
            options += [] if name in self.compiled_settings else [f"--{name}", str(value)]
        machine = self.home / "replicated-ring-party.x"
        commands: list[Command] = [[machine, str(n), *options] for n in range(3)]
        parties = run(commands, folder, self.limits, **self.environment)
        pattern = r"Stopped timer 1 at (\S+) \((\S+) MB, (\d+) rounds"
        totals = [found(pattern, party.output) for party in parties]
        times = [b - a for a, b in itertools.pairwise([0, *(row[0] for row in totals[0])])]
        sent = round(sum(rows[-1][1] for rows in totals) * 1e6 / len(times))
        rounds = round(max(rows[-1][2] for rows in totals) / len(times))
        peak = max(party.peak_memory for party in parties[1:])
        return times, sent, rounds, peak, np.fromfile(folder / "Player-Data/Binary-Output-P0-0")
