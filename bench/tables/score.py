"""Scores exported tree ensembles on shares beside onnxruntime, and fails unless they agree.

With --speed it times two of them instead. docs/trees.md has the figures.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ensembles
import numpy as np
import onnxruntime

TOLERANCE = 1e-4  # of a probability, and of the largest prediction of a regression
TIE = 1e-6  # between two classes, which float32's order of summing then decides


@dataclass
class Scorer:
    """Runs the command in a folder that holds model.onnx."""

    trefoil: Path
    folder: Path
    options: list[str]

    def infer(self, case: ensembles.Case, outputs: list[str]) -> dict[str, Any]:
        """Writes each output as NAME.npy, and returns the report."""
        if case.by_name:
            case.rows.to_csv(self.folder / (data := "rows.csv"), index=False)
        else:
            np.save(self.folder / (data := "rows.npy"), case.rows.to_numpy(np.float32))
        command = [str(self.trefoil), "infer", "model.onnx", "--input", data, *self.options]
        command += [word for name in outputs for word in ("--output", f"{name}={name}.npy")]
        command += ["--quiet", "--report", "-"]
        run = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False)
        if run.returncode:
            raise RuntimeError(run.stderr.strip())
        return json.loads(run.stdout)


def as_array(output: Any) -> np.ndarray:
    """ZipMap's dictionaries become a matrix."""
    return np.array([list(row.values()) for row in output]) if isinstance(output, list) else output


def compare(case: ensembles.Case, scorer: Scorer) -> tuple[bool, str, dict[str, Any]]:
    """Whether all rows agree, the findings, and the job's report."""
    model = case.export().SerializeToString()
    (scorer.folder / "model.onnx").write_bytes(model)
    one_thread = onnxruntime.SessionOptions()
    one_thread.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, one_thread)
    names = [output.name for output in session.get_outputs()]
    feed, start = case.feed(), time.perf_counter()
    results = session.run(None, feed)
    seconds = time.perf_counter() - start
    report = scorer.infer(case, names) | {"plain_seconds": seconds}

    right = [as_array(result) for result in results]
    got = [np.load(scorer.folder / f"{name}.npy") for name in names]
    unit = max(1.0, float(np.abs(right[-1]).max()))
    errors = np.abs(got[-1] - right[-1]).max(axis=1) / unit
    wrong = ~(errors <= TOLERANCE)
    findings = f"largest error {errors.max():.1e}"
    if len(names) == 2:
        best = np.sort(right[1], axis=1)
        tied = best[:, -1] - best[:, -2] <= TIE
        differs = got[0] != right[0]
        wrong |= differs & ~tied
        findings += f", {differs.sum()} labels differ, {tied.sum()} rows tie"
    return not wrong.any(), f"{wrong.sum()} of {len(wrong)} rows wrong, {findings}", report


def describe_speed(report: dict[str, Any], rows: int) -> str:
    rounds = report["rounds"] / report["batches"]
    return (
        f"    {rows / report['seconds']:,.0f} rows a second, "
        f"{report['bytes'] / rows / 1e3:,.0f} kB a row, "
        f"{rounds:.0f} rounds a batch of {report['batch_rows']}\n"
        f"    setup: {report['setup_seconds']:.2f} s, {report['setup_bytes'] / 1e6:.1f} MB\n"
        f"    onnxruntime, on one thread: {rows / report['plain_seconds']:,.0f} rows a second"
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trefoil", type=Path, default="build/trefoil", help="the command")
    parser.add_argument("--speed", action="store_true", help="time XGBoost and a random forest")
    parser.add_argument("--only", default="", help="the cases whose names hold this")
    parser.add_argument("--seed", type=int, default=0, help="of the table")
    arguments, options = parser.parse_known_args()  # the rest are `trefoil infer`'s
    onnxruntime.set_default_logger_severity(4)

    failures = 0
    for case in (ensembles.timed if arguments.speed else ensembles.compared)(arguments.seed):
        if arguments.only not in case.name:
            continue
        with tempfile.TemporaryDirectory() as folder:
            try:
                scorer = Scorer(arguments.trefoil.resolve(), Path(folder), options)
                agrees, findings, report = compare(case, scorer)
            except RuntimeError as refusal:
                agrees, findings, report = False, str(refusal), {}
        print(f"{case.name}: {findings}", flush=True)
        if arguments.speed and report:
            print(describe_speed(report, len(case.rows)), flush=True)
        failures += not agrees
    print(f"{failures} disagree")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
