"""What a comparison found, and its JSON form."""

import json
import statistics
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from catalogue import CALIBRATED, ROWS
from link import Link

Settings = dict[str, int | str]
TREFOIL = "Trefoil"
FORMAT = 2


@dataclass
class Figures:
    seconds: float  # the median
    least_seconds: float
    most_seconds: float
    repeats: int
    bytes: int
    rounds: int
    peak_memory: int | None  # unknown if one process ran several cases
    floor_seconds: float | None = None
    predicted_seconds: float | None = None  # by `trefoil cost`

    @classmethod
    def of(cls, times: list[float], sent: int, rounds: int, memory: int) -> "Figures":
        return cls(
            statistics.median(times), min(times), max(times), len(times), sent, rounds, memory
        )


@dataclass
class Trial:
    """One system's run of a case with one choice of settings. A failed one has no figures."""

    settings: Settings = field(default_factory=dict)
    figures: Figures | None = None
    largest_error: float | None = None
    relative_error: float | None = None
    failure: str | None = None

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Trial":
        return cls(**saved | {"figures": saved["figures"] and Figures(**saved["figures"])})


# By case and then by system, the best trial first.
Results = dict[str, dict[str, list[Trial]]]


def checked(
    settings: Settings, figures: Figures, errors: tuple[float, float], most: float
) -> Trial:
    """A wrong result's time means nothing, and is dropped."""
    if errors[1] <= most:
        return Trial(settings, figures, *errors)
    return Trial(settings, failure=f"wrong result: relative error {errors[1]:.2g}, above {most:g}")


def ranked(trials: list[Trial]) -> list[Trial]:
    return sorted(trials, key=lambda t: t.figures.seconds if t.figures else float("inf"))


@dataclass
class Run:
    """What one call of bench/compare measured."""

    machine: str
    link: Link | None  # as it was asked for; None is one host's loopback
    measured_link: Link
    systems: dict[str, str]  # by name, each one's version and how it ran
    limits: dict[str, float]
    ceilings: dict[str, dict[str, Any]] = field(default_factory=dict)
    cases: Results = field(default_factory=dict)

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Run":
        run = cls(**saved)
        run.link = saved["link"] and Link(**saved["link"])
        run.measured_link = Link(**saved["measured_link"])
        run.cases = {
            case: {system: list(map(Trial.from_json, trials)) for system, trials in systems.items()}
            for case, systems in saved["cases"].items()
        }
        return run


def to_json(runs: list[Run]) -> str:
    return json.dumps({"format": FORMAT, "runs": list(map(asdict, runs))}, indent=2) + "\n"


def load(path: Path) -> list[Run]:
    saved = json.loads(path.read_text())
    if not isinstance(saved, dict) or saved.get("format") != FORMAT:
        raise ValueError(f"it is not a compare.json of format {FORMAT}")
    return list(map(Run.from_json, saved["runs"]))


def by_link(runs: list[Run]) -> dict[Link | None, Results]:
    """Where two runs have the same link, case and system, the later counts."""
    merged: dict[Link | None, Results] = {}
    for run in runs:
        for case, systems in run.cases.items():
            merged.setdefault(run.link, {}).setdefault(case, {}).update(systems)
    return {link: {c: found[c] for c in ROWS if c in found} for link, found in merged.items()}


def rivals(results: Results) -> list[str]:
    """All systems but Trefoil."""
    return list(dict.fromkeys(s for systems in results.values() for s in systems if s != TREFOIL))


def best(results: Results, case: str, system: str = TREFOIL) -> Trial | None:
    """Only Trefoil is calibrated. For the others, their trial of the same model serves."""
    if system != TREFOIL:
        case = CALIBRATED.get(case, case)
    trials = results.get(case, {}).get(system)
    return trials[0] if trials else None


def figures_of(results: Results, case: str, system: str = TREFOIL) -> Figures | None:
    trial = best(results, case, system)
    return trial.figures if trial else None


def ratio(results: Results, case: str, rival: str) -> float | None:
    """How many times as fast as the rival Trefoil is."""
    own, other = figures_of(results, case), figures_of(results, case, rival)
    return other.seconds / own.seconds if own and other else None
