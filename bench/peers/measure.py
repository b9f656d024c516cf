"""Runs the cases on each system and checks the results. compare.py starts it under bench/link."""

import os
import re
import signal
import sys
import tempfile
from argparse import Namespace
from dataclasses import asdict, replace
from pathlib import Path

import gpt2
import jobs
import link
import numpy as np
import options as command_line
import output
import pretrained
from cases import Problem, saved_problem
from catalogue import (
    BATCHES,
    BUILT_IN,
    CALIBRATED,
    EMBEDDING,
    GPT2,
    GPT2_ROWS,
    MODELS,
    TENFOLD,
    TRAINING,
)
from jobs import Job
from peers import MpSpdz, Peer, Spu
from processes import Failure, Limits
from results import TREFOIL, Figures, Run, Settings, Trial, checked, ranked
from tables import number

from trefoil import Trefoil, earlier_command, floor

# A peer's runs that warm up, and those that count. Long runs gain little from warming up, and
# behind a link, where most of the time is waiting, runs differ little.
PEER_RUNS = {"lenet": (0, 3), "resnet18": (0, 2), "bert-base": (0, 1)}
USUAL_PEER_RUNS = (1, 5)
LINK_PEER_RUNS = PEER_RUNS | {"lenet": (1, 1)}
USUAL_LINK_PEER_RUNS = (1, 3)
# Trefoil's, but for `trefoil bench` on one host, which fills a second.
MODEL_RUNS, DEMO_RUNS, LINK_RUNS, LINK_BERT_RUNS = 3, 9, 3, 1
# Of the relative error. They tell a wrong result from a coarse one: the tables give the errors.
TOLERANCES = {"mlp-sgd": 0.05, TRAINING: 0.05, "bert-base": 0.1}
USUAL_TOLERANCE = 0.01

TREFOIL_NOTES = (
    "its defaults: three processes, encrypted links, 18 fraction bits unless it is calibrated, a "
    "truncation that never wraps, and in a whole job its guard."
)


def machine() -> str:
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{len(os.sched_getaffinity(0))} cores of {processor[1] if processor else '?'}"


def judged(case: str, settings: Settings, figures: Figures, errors: tuple[float, float]) -> Trial:
    return checked(settings, figures, errors, TOLERANCES.get(case, USUAL_TOLERANCE))


def told(system: str, trial: Trial) -> Trial:
    outcome = trial.failure
    if trial.figures:
        outcome = f"{number(trial.figures.seconds * 1e3)} ms, {trial.figures.rounds} rounds"
    if trial.relative_error is not None:
        outcome = f"{outcome}, relative error {trial.relative_error:.1e}"
    print(f"  {system}: {outcome} {trial.settings or ''}", file=sys.stderr)
    return trial


class Comparison:
    def __init__(self, options: Namespace) -> None:
        self.options = options
        limits = Limits(options.seconds, options.gigabytes)
        self.trefoil = Trefoil(TREFOIL, options.trefoil, limits)
        self.earlier: Trefoil | None = None
        self.peers: list[Peer] = []
        self.benched: dict[tuple[str, str], tuple[Problem, Trial]] = {}
        if options.mp_spdz:
            self.peers.append(MpSpdz(options.mp_spdz, options.cache, limits))
        if not options.no_spu:
            python = command_line.absolute(os.environ["SPU_PYTHON"])
            self.peers.append(Spu(python, options.cache, limits))
        notes = {TREFOIL: f"the command with digest {self.trefoil.digest()}, at {TREFOIL_NOTES}"}
        notes |= {peer.name: f"version {peer.version}; {peer.notes}" for peer in self.peers}
        if options.against:
            command = earlier_command(options.against, options.cache)
            self.earlier = Trefoil(options.against[:7], command, limits)
            notes[self.earlier.name] = "Trefoil as of that commit, at its defaults."
        self.run = Run(machine(), options.link, link.measure(), notes, asdict(limits))

    def bench(self, system: Trefoil, case: str, folder: Path) -> tuple[Problem, Trial]:
        """`trefoil bench` first measures the channel, which takes long behind a link. So there it
        runs all its cases in one go, and their results wait until they are asked for."""
        if (system.name, case) not in self.benched:
            cases = [case]
            options = ["--save", str(folder), "--scale", "10" if case in TENFOLD else "1"]
            if self.run.link:
                options += ["--repeats", str(LINK_RUNS)]
                if case in BUILT_IN:
                    cases = [c for c in self.options.cases if c in BUILT_IN]
            names = [TENFOLD.get(c, c) for c in cases]
            figures, ceilings = system.bench(folder, names, *options)
            for each, name in zip(cases, names, strict=True):
                problem, result = saved_problem(name, folder)
                trial = judged(each, {}, figures[name], problem.errors(result))
                self.benched[system.name, each] = problem, trial
                if system is self.trefoil:
                    self.run.ceilings[each] = ceilings
        return self.benched.pop((system.name, case))

    def calibrated_job(self, name: str, folder: Path) -> Job:
        model = pretrained.model_file(name, self.options.models)
        sample, inputs = (
            dict(np.load(pretrained.real_data_file(name, role, self.options.cache)))
            for role in ("sample", "inputs")
        )
        kept = self.options.formats or self.options.cache / f"formats-{self.trefoil.digest()}"
        formats = kept / f"{name}.json"
        if not formats.exists():
            self.trefoil.calibrate(model, sample, formats)
        return jobs.inference(model, inputs, folder, "--formats", formats)

    def job_of(self, case: str, folder: Path) -> Job:
        if case in BATCHES:
            return jobs.batches(BATCHES[case], folder)
        if case == TRAINING:
            return jobs.training(folder)
        if case in CALIBRATED:
            return self.calibrated_job(CALIBRATED[case], folder)
        name = "bert-base" if case == EMBEDDING else case
        model, inputs = pretrained.model_file(name, self.options.models), pretrained.inputs_of(name)
        if case == EMBEDDING:
            pretrained.save_embedding(model, folder / "embedding.onnx")
            model, inputs = folder / "embedding.onnx", {"input_ids": inputs["input_ids"]}
        return jobs.inference(model, inputs, folder)

    def job_runs(self, case: str) -> int:
        if self.run.link:
            return LINK_BERT_RUNS if CALIBRATED.get(case, case) == "bert-base" else LINK_RUNS
        return DEMO_RUNS if case in BATCHES or case == TRAINING else MODEL_RUNS

    def run_job(self, system: Trefoil, case: str, folder: Path) -> tuple[Problem, Trial]:
        job = self.job_of(case, folder)
        figures, multiply_adds = system.time(folder, job, self.job_runs(case))
        if system is self.trefoil:
            try:
                figures.predicted_seconds = system.predict(folder, job, self.run.link)
            except Failure as failure:
                print(f"  no prediction: trefoil cost {failure}", file=sys.stderr)
            if not self.run.link:
                _, self.run.ceilings[case] = system.bench(folder, ["softmax"], "--repeats", "1")
                figures.floor_seconds = floor(figures, multiply_adds, self.run.ceilings[case])
        return job.problem, judged(case, {}, figures, job.problem.errors(job.result()))

    def run_trefoil(self, system: Trefoil, case: str) -> Problem | None:
        """Returns what the peers are to compute, unless it failed."""
        problem = None
        method = self.bench if case in BUILT_IN or case in TENFOLD else self.run_job
        try:
            with tempfile.TemporaryDirectory() as folder:
                problem, trial = method(system, case, Path(folder))
        except Failure as failure:
            trial = Trial(failure=str(failure))
        self.run.cases[case][system.name] = [told(system.name, trial)]
        return problem

    def run_peer(self, peer: Peer, case: str, problem: Problem, settings: Settings) -> Trial:
        warming, counted = PEER_RUNS.get(case, USUAL_PEER_RUNS)
        if self.run.link:
            warming, counted = LINK_PEER_RUNS.get(case, USUAL_LINK_PEER_RUNS)
        try:
            job = peer.compile(case, problem.secrets, settings) | {"runs": warming + counted}
            with tempfile.TemporaryDirectory() as folder:
                times, sent, rounds, peak, result = peer.run(job, problem.secrets, Path(folder))
        except Failure as failure:
            return Trial(settings, failure=str(failure))
        figures = Figures.of(times[warming:], sent, rounds, peak)
        return judged(case, settings, figures, problem.errors(result))

    def run_generation(self) -> None:
        print(GPT2, file=sys.stderr)
        options, slow = self.options, bool(self.run.link)
        task = gpt2.task(options.models, options.cache, slow)
        tried = {TREFOIL: [gpt2.on_trefoil(task, self.trefoil)]}
        for peer in self.peers:
            if isinstance(peer, Spu):
                choices = peer.choices(GPT2, slow, options.tune)
                tried[peer.name] = [gpt2.on_spu(task, peer, settings) for settings in choices]
        for row in GPT2_ROWS:
            self.run.cases[row] = {
                system: ranked([told(f"{system}, {row}", trials[row]) for trials in runs])
                for system, runs in tried.items()
            }

    def run_case(self, case: str) -> None:
        """One system straight after the other, so that all find the machine in the same state."""
        print(case, file=sys.stderr)
        self.run.cases[case] = {}
        problem = self.run_trefoil(self.trefoil, case)
        if self.earlier and case not in CALIBRATED and case not in TENFOLD:
            self.run_trefoil(self.earlier, case)
        if not (problem and self.peers and case in (*BUILT_IN, *MODELS)):
            return
        if case in MODELS:
            model = pretrained.model_file(case, self.options.models)
            problem = replace(problem, secrets=pretrained.secrets_of(case, model))
        for peer in self.peers:
            self.run.cases[case][peer.name] = ranked(
                [
                    told(peer.name, self.run_peer(peer, case, problem, settings))
                    for settings in peer.choices(case, bool(self.run.link), self.options.tune)
                ]
            )


def main() -> int:
    options = command_line.parse()
    # So that the parties are ended as on Ctrl-C.
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    comparison = Comparison(options)
    run = comparison.run
    print(f"The link measures {run.measured_link}.", file=sys.stderr)
    for case in options.cases:
        if case == GPT2:
            comparison.run_generation()
        else:
            comparison.run_case(case)
        output.write([run], options.output)
    output.announce([run], options.output)
    return any(systems[TREFOIL][0].failure for systems in run.cases.values())


if __name__ == "__main__":
    try:
        sys.exit(main())
    except Failure as error:
        sys.exit(f"bench/compare: a peer cannot start: it {error}")
    except KeyboardInterrupt:
        sys.exit(130)
