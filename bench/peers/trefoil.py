"""How Trefoil, of this commit or of an earlier one, runs a case, and what it tells of it."""

import hashlib
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import infer_command
import private
from cases import Arrays
from jobs import Job
from link import Link
from processes import Command, Limits, run
from results import Figures

# What `trefoil bench` measures of the machine and the channel before its cases.
Ceilings = dict[str, Any]
BENCH_FIGURES = (
    *("seconds", "least_seconds", "most_seconds", "repeats"),
    *("bytes", "rounds", "floor_seconds"),
)


def floor(figures: Figures, multiply_adds: int, ceilings: Ceilings) -> float:
    """As `trefoil bench` has it."""
    return (
        multiply_adds / (ceilings["tile_rate"] * ceilings["threads"])
        + figures.bytes / ceilings["channel_rate"]
        + figures.rounds * ceilings["round_seconds"]
    )


def earlier_command(commit: str, cache: Path) -> Path:
    return cache / f"trefoil-{commit}/build/trefoil"


def build_earlier(commit: str, cache: Path) -> None:
    source = earlier_command(commit, cache).parents[1]
    if not source.exists():
        with tempfile.TemporaryDirectory(dir=cache) as name:
            archive = ["git", "archive", "--prefix=draft/", f"--output={name}/source.tar", commit]
            subprocess.run(archive, cwd=private.ROOT, check=True)
            subprocess.run(["tar", "--extract", "--file=source.tar"], cwd=name, check=True)
            Path(name, "draft").rename(source)
    build: Command = [source / "scripts/build", "trefoil_cli"]
    options = ["-DTREFOIL_TESTS=OFF", "-DTREFOIL_CUDA=OFF"]
    subprocess.run([*build, *options], env=os.environ | {"BUILD_DIR": "build"}, check=True)


@dataclass
class Trefoil:
    name: str
    command: Path
    limits: Limits

    def digest(self) -> str:
        return hashlib.sha256(self.command.read_bytes()).hexdigest()[:16]

    def report(self, folder: Path, *arguments: str | Path) -> tuple[dict[str, Any], int]:
        command: Command = [self.command, *arguments, "--report", "report.json"]
        (finished,) = run([command], folder, self.limits)
        return json.loads((folder / "report.json").read_text()), finished.peak_memory

    def bench(
        self, folder: Path, cases: list[str], *options: str
    ) -> tuple[dict[str, Figures], Ceilings]:
        """Each case's figures, and the ceilings that it measured just before."""
        report, _ = self.report(folder, "bench", *cases, *options)
        peak = report.pop("peak_memory")
        figures = {
            own["name"]: Figures(
                **{name: own[name] for name in BENCH_FIGURES},
                peak_memory=peak if len(cases) == 1 else None,
            )
            for own in report.pop("cases")
        }
        return figures, report

    def calibrate(self, model: Path, sample: Arrays, path: Path) -> None:
        print("  calibrating", file=sys.stderr)
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as name:
            given = infer_command.input_options(sample, name)
            command: Command = [self.command, "calibrate", model, *given, "--save", path]
            run([command], Path(name), self.limits)

    def time(self, folder: Path, job: Job, runs: int) -> tuple[Figures, int]:
        """The job's figures, and its multiply-adds."""
        finished = [self.report(folder, job.command, *job.arguments) for _ in range(runs)]
        reports, peaks = zip(*finished, strict=True)
        last = reports[-1]
        times = [report["seconds"] for report in reports]
        figures = Figures.of(times, last["bytes"], last["rounds"], max(peaks))
        return figures, sum(layer["multiply_adds"] for layer in last["layers"])

    def predict(self, folder: Path, job: Job, link: Link | None) -> float:
        """With the default rates of work, as a user would first ask."""
        command = ["cost"] if job.command == "infer" else ["cost", job.command]
        setting = ["--one-host", str(len(os.sched_getaffinity(0)))]
        if link:
            setting += ["--bandwidth", f"{link.megabits:f}", "--latency", f"{link.delay_ms:f}"]
        return self.report(folder, *command, *job.arguments, *setting)[0]["estimated_seconds"]
