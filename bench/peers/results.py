"""What a comparison found, and its Markdown form."""

import statistics
from dataclasses import dataclass, field

Settings = dict[str, int | str]
TREFOIL = "Trefoil"


@dataclass
class Figures:
    seconds: float  # the median
    least_seconds: float
    most_seconds: float
    repeats: int
    bytes: int
    rounds: int
    peak_memory: int
    floor_seconds: float | None = None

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


def ratio(systems: dict[str, list[Trial]], peer: str) -> float | None:
    """How many times as fast as the peer Trefoil is."""
    own, other = systems[TREFOIL][0].figures, systems[peer][0].figures if peer in systems else None
    return other.seconds / own.seconds if own and other else None


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def table(header: list[str], rows: list[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(c.replace('|', '/') for c in line)} |\n" for line in lines)


def summary(results: Results, peers: list[str]) -> str:
    rows = []
    for case, systems in results.items():
        own = systems[TREFOIL][0].figures
        row = [case, "no result", ""]
        if own and own.floor_seconds:
            row[1:] = number(own.seconds * 1e3), f"{own.seconds / own.floor_seconds:.2f}"
        for peer in peers:
            other = systems[peer][0].figures if peer in systems else None
            times = ratio(systems, peer)
            row += [number(other.seconds * 1e3) if other else "no result"]
            row += [f"{times:.1f}" if times else ""]
        rows.append(row)
    header = ["case", "Trefoil, ms", "over its floor"]
    return table(header + [c for p in peers for c in (f"{p}, ms", f"{p} over Trefoil")], rows)


def details(results: Results) -> str:
    rows = []
    for case, systems in results.items():
        for system, (best, *_) in systems.items():
            cells = [best.failure or "", *[""] * 6]
            if f := best.figures:
                cells = [
                    number(f.seconds * 1e3),
                    f"{number(f.least_seconds * 1e3)} to {number(f.most_seconds * 1e3)}",
                    str(f.repeats),
                    number(f.bytes / 1e6),
                    f"{f.rounds:,}",
                    number(f.peak_memory / 1e6),
                    f"{best.largest_error:.1e}",
                ]
            settings = ", ".join(f"{name}={value}" for name, value in best.settings.items())
            rows.append([case, system, *cells, settings or "default"])
    header = ["case", "system", "median ms", "spread", "runs", "MB sent", "rounds", "peak MB"]
    return table([*header, "largest error", "settings"], rows)


def scaling(results: Results, tenfold: dict[str, Trial]) -> str:
    rows = []
    for case, trial in tenfold.items():
        small, large = results[case][TREFOIL][0].figures, trial.figures
        cells = [trial.failure or "", "", ""]
        if small and large:
            times = large.seconds / small.seconds
            cells = [number(large.seconds * 1e3), f"{times:.1f}", number(large.peak_memory / 1e6)]
        rows.append([case, *cells])
    return table(
        ["ten times the batch", "Trefoil, ms", "times as long (target: 11)", "peak MB"], rows
    )
