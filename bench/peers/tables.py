"""A comparison's results in Markdown."""

import targets
from link import Link, title
from results import TREFOIL, Results, Run, best, by_link, figures_of, ratio, rivals

METHOD = """\
- Times are from shares to shares, without compiling, start-up, input sharing and reveal, but with
  one more round that keeps the parties in step. Only Trefoil's models, batches and training, which
  are whole jobs of `trefoil infer` or `trefoil train`, include input sharing and reveal.
- Such a job's predicted time is that of `trefoil cost`, given the link and the number of cores.
- Only Trefoil is calibrated. The others' figures for a calibrated case are those of its model.
- Behind a link, each direction of each pair of parties has the rate, and the delay is one way.
- A target stands in brackets, and a figure that misses it is bold.
- Bytes are summed over the parties. Peak memory is the larger of parties 1 and 2, since party 0
  also holds the plain secrets; for a whole job it is the largest of all three. Behind a link, the
  cases of `trefoil bench` share their processes, and have no peak of their own.
- Errors are against NumPy or onnxruntime. The peers run programs tuned for them, with
  (1 + x/256)^256 for exp and a quartic for GELU. Trefoil runs its ordinary operations.
"""


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def milliseconds(seconds: float | None) -> str:
    return number(seconds * 1e3) if seconds else ""


def bold_if(missed: bool, text: str) -> str:
    return f"**{text}**" if missed else text


def table(header: list[str], rows: list[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(c.replace('|', '/') for c in line)} |\n" for line in lines)


def time_cell(results: Results, case: str, system: str) -> str:
    """Empty if the system did not run the case."""
    trial = best(results, case, system)
    if not trial:
        return ""
    return milliseconds(trial.figures.seconds) if trial.figures else "no result"


def ratio_cell(link: Link | None, results: Results, case: str, rival: str) -> str:
    times, least = ratio(results, case, rival), targets.least_ratio(link, case, rival)
    if not times:
        return ""
    return f"{bold_if(times < least, number(times))} ({least:g})" if least else number(times)


def times(link: Link | None, results: Results) -> str:
    """The floor is that of one host, so a link's table lacks it."""
    header = ["case", "Trefoil, ms", "predicted", *([] if link else ["over its floor"])]
    header += [cell for r in rivals(results) for cell in (f"{r}, ms", "over Trefoil")]
    rows = []
    for case in results:
        own = figures_of(results, case)
        row = [case, time_cell(results, case, TREFOIL)]
        row.append(milliseconds(own.predicted_seconds if own else None))
        if not link:
            row.append(
                f"{own.seconds / own.floor_seconds:.2f}" if own and own.floor_seconds else ""
            )
        for rival in rivals(results):
            row += [time_cell(results, case, rival), ratio_cell(link, results, case, rival)]
        rows.append(row)
    return table(header, rows)


def other_targets(link: Link | None, results: Results) -> str:
    rows = [
        [b.what, bold_if(b.measured > b.most, number(b.measured)), number(b.most)]
        for b in targets.bounds(link, results)
    ]
    return table(["target", "measured", "at most"], rows) if rows else ""


def details(results: Results) -> str:
    rows = []
    for case, systems in results.items():
        for system, (trial, *_) in systems.items():
            cells = [trial.failure or "", *[""] * 7]
            if f := trial.figures:
                cells = [
                    milliseconds(f.seconds),
                    f"{milliseconds(f.least_seconds)} to {milliseconds(f.most_seconds)}",
                    str(f.repeats),
                    milliseconds(f.predicted_seconds),
                    number(f.bytes / 1e6),
                    f"{f.rounds:,}",
                    number(f.peak_memory / 1e6) if f.peak_memory else "",
                    f"{trial.largest_error:.1e}",
                ]
            settings = ", ".join(f"{name}={value}" for name, value in trial.settings.items())
            rows.append([case, system, *cells, settings or "default"])
    header = ["case", "system", "median ms", "spread", "runs", "predicted", "MB sent", "rounds"]
    return table([*header, "peak MB", "largest error", "settings"], rows)


def summary(runs: list[Run]) -> str:
    parts = []
    for link, results in by_link(runs).items():
        where = [
            f"On {run.machine}. The link measured {run.measured_link}.\n"
            for run in runs
            if run.link == link
        ]
        parts += [f"## {title(link)}\n", "".join(where), times(link, results)]
        parts.append(other_targets(link, results))
    return "\n".join(filter(None, parts))


def document(runs: list[Run]) -> str:
    parts = [summary(runs)]
    for link, results in by_link(runs).items():
        parts += [f"## {title(link)}, in detail\n", details(results)]
    notes = dict.fromkeys(f"- {name}: {text}\n" for r in runs for name, text in r.systems.items())
    return "\n".join([*parts, "## Method\n", "".join(notes) + METHOD])
