"""Runs the same cases on Trefoil and on its peers, checks the results and compares the times."""

import argparse
import json
import os
import re
import signal
import sys
import tempfile
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import chart
import pretrained
import results
from cases import Problem, saved_problem
from processes import Failure, Limits
from programs import PROGRAMS
from results import TREFOIL, Figures, Results, Settings, Trial, checked, ranked
from systems import MpSpdz, Peer, Spu, Trefoil

SCALED = ("mlp", "lenet")
# A peer's runs that warm up, and those that count. Long runs gain little from warming up.
RUNS = {"lenet": (0, 3), "resnet18": (0, 2), "bert-base": (0, 1)}
USUAL_RUNS = (1, 5)
# Of the relative error. They tell a wrong result from a coarse one: the tables give the errors.
TOLERANCES = {"mlp-sgd": 0.05, "bert-base": 0.1}
USUAL_TOLERANCE = 0.01

METHOD = """\
- Times are from shares to shares, without compiling, start-up, input sharing and reveal. Only
  Trefoil's resnet18 and bert-base, which are whole runs of `trefoil infer`, include the last two.
- Bytes are summed over the parties. Peak memory is the larger of parties 1 and 2, since party 0
  also holds the plain secrets; for `trefoil infer` it is the largest of all three.
- Errors are against NumPy or onnxruntime. The peers run programs tuned for them, with
  (1 + x/256)^256 for exp and a quartic for GELU. Trefoil runs its ordinary operations.
"""
TREFOIL_NOTES = (
    "its defaults: three processes over encrypted loopback, 18 fraction bits, and a truncation "
    "that never wraps."
)


@dataclass
class Comparison:
    trefoil: Trefoil
    peers: list[Peer]
    options: argparse.Namespace
    trials: Results = field(default_factory=dict)
    tenfold: dict[str, Trial] = field(default_factory=dict)
    ceilings: dict[str, dict[str, Any]] = field(default_factory=dict)

    def run_trefoil(self, case: str, scale: int = 1) -> tuple[Problem, Trial]:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            if case in pretrained.WEIGHTS:
                model = pretrained.model_file(case, self.options.models)
                inputs = pretrained.inputs_of(case)
                _, ceilings = self.trefoil.bench(folder, "softmax", "--repeats", "1")
                figures, result = self.trefoil.infer(folder, model, inputs, ceilings)
                problem = pretrained.problem_of(case, model, inputs)
            else:
                options = ("--save", name, "--scale", str(scale))
                figures, ceilings = self.trefoil.bench(folder, case, *options)
                problem, result = saved_problem(case, folder)
        self.ceilings.setdefault(case, ceilings)
        tolerance = TOLERANCES.get(case, USUAL_TOLERANCE)
        return problem, checked({}, figures, problem.errors(result), tolerance)

    def run_peer(self, peer: Peer, case: str, problem: Problem, settings: Settings) -> Trial:
        warming, counted = RUNS.get(case, USUAL_RUNS)
        try:
            job = peer.compile(case, problem.secrets, settings) | {"runs": warming + counted}
            with tempfile.TemporaryDirectory() as folder:
                times, sent, rounds, peak, result = peer.run(job, problem.secrets, Path(folder))
        except Failure as failure:
            return Trial(settings, failure=str(failure))
        figures = Figures.of(times[warming:], sent, rounds, peak)
        tolerance = TOLERANCES.get(case, USUAL_TOLERANCE)
        return checked(settings, figures, problem.errors(result), tolerance)

    def run_case(self, case: str) -> None:
        """One system straight after the other, so that all find the machine in the same state."""
        print(case, file=sys.stderr)
        try:
            problem, own = self.run_trefoil(case)
            self.trials[case] = {TREFOIL: [told(TREFOIL, own)]}
            if case in SCALED:
                self.tenfold[case] = told("ten times the batch", self.run_trefoil(case, 10)[1])
        except Failure as failure:
            self.trials[case] = {TREFOIL: [told(TREFOIL, Trial(failure=str(failure)))]}
            return
        for peer in self.peers:
            self.trials[case][peer.name] = ranked(
                [
                    told(peer.name, self.run_peer(peer, case, problem, settings))
                    for settings in peer.choices(case, self.options.tune)
                ]
            )

    def write(self, folder: Path) -> str:
        """Returns the summary."""
        processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
        machine = f"{len(os.sched_getaffinity(0))} cores of {processor[1] if processor else '?'}"
        notes = {TREFOIL: TREFOIL_NOTES} | {f"{p.name} {p.version}": p.notes for p in self.peers}
        record = {
            "format": 1,
            "machine": machine,
            "systems": notes,
            "limits": self.trefoil.limits,
            "ceilings": self.ceilings,
            "cases": self.trials,
            "ten_times_the_batch": self.tenfold,
        }
        (folder / "compare.json").write_text(json.dumps(record, indent=2, default=asdict) + "\n")
        names = [peer.name for peer in self.peers]
        parts = [f"On {machine}.\n", results.summary(self.trials, names)]
        if self.tenfold:
            parts.append(results.scaling(self.trials, self.tenfold))
        about = "".join(f"- {system}: {text}\n" for system, text in notes.items()) + METHOD
        (folder / "compare.md").write_text("\n".join([*parts, results.details(self.trials), about]))
        if names:
            chart.draw(self.trials, names, folder / "compare.png")
        return "\n".join(parts)


def told(system: str, trial: Trial) -> Trial:
    outcome = trial.failure
    if trial.figures:
        outcome = f"{results.number(trial.figures.seconds * 1e3)} ms"
        outcome += f", relative error {trial.relative_error:.1e}"
    print(f"  {system}: {outcome} {trial.settings or ''}", file=sys.stderr)
    return trial


def absolute(text: str) -> Path:
    """Links are kept, since a virtual environment's interpreter is one."""
    return Path(text).absolute()


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("bench/compare", description=__doc__)
    add = parser.add_argument
    add("cases", nargs="*", metavar="CASE", help=f"default: {' '.join(PROGRAMS)}")
    add("--mp-spdz", type=absolute, metavar="DIR", help="also run the MP-SPDZ that is built there")
    add("--no-spu", action="store_true", help="leave SPU out")
    add("--tune", action="store_true", help="try more settings of each peer, and keep the best")
    add("--output", type=absolute, metavar="DIR", help="for compare.json, .md and .png")
    add("--cache", type=absolute, metavar="DIR", help="for the peers' compiled programs")
    add("--models", type=absolute, metavar="DIR", help="for resnet18.onnx and bert-base.onnx")
    add("--trefoil", type=absolute, metavar="FILE", help="the command to measure")
    add("--seconds", type=float, default=300, help="limit on a system's case (default 300)")
    add("--gigabytes", type=float, default=7, help="limit on a party's memory (default 7)")
    build = absolute(os.environ["BUILD_DIR"])
    parser.set_defaults(
        output=build / "compare",
        cache=build / "compare/cache",
        models=build / "compare/models",
        trefoil=build / "trefoil",
    )
    options = parser.parse_args()
    if unknown := set(options.cases) - set(PROGRAMS):
        parser.error(f"there is no case {min(unknown)}; choose from {', '.join(PROGRAMS)}")
    if options.mp_spdz and not (options.mp_spdz / "replicated-ring-party.x").exists():
        parser.error(f"{options.mp_spdz} has no replicated-ring-party.x")
    return options


def main() -> int:
    options = parse_options()
    # So that the parties are ended as on Ctrl-C.
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    for folder in (options.output, options.cache):
        folder.mkdir(parents=True, exist_ok=True)
    limits = Limits(options.seconds, options.gigabytes)
    peers: list[Peer] = []
    if not options.no_spu:
        peers.append(Spu(absolute(os.environ["SPU_PYTHON"]), options.cache, limits))
    if options.mp_spdz:
        peers.append(MpSpdz(options.mp_spdz, options.cache, limits))
    comparison = Comparison(Trefoil(options.trefoil, limits), peers, options)
    for case in options.cases or PROGRAMS:
        comparison.run_case(case)
        summary = comparison.write(options.output)
    print(f"{summary}\nThe details, the JSON and the chart are in {options.output}.")
    own = [systems[TREFOIL][0] for systems in comparison.trials.values()]
    return any(trial.failure for trial in [*own, *comparison.tenfold.values()])


if __name__ == "__main__":
    try:
        sys.exit(main())
    except Failure as error:
        sys.exit(f"bench/compare: a peer cannot start: it {error}")
    except KeyboardInterrupt:
        sys.exit(130)
