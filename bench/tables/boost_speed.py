"""Times a boosted tree on shares beside XGBoost's on one thread, with the parties' peak memory.

It fails if a target of docs/boosting.md is missed. It needs numpy and xgboost.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import xgboost

COLUMNS, BINS, DEPTH = 20, 32, 5
TARGET_ROWS = 50_000  # for the next two
MOST_TIMES_XGBOOST, MOST_MEMORY = 400, 1e9
MOST_GROWTH = 1.1  # of the time for each row
XGBOOST_TREES, XGBOOST_REPEATS = 50, 3


@dataclass
class Timing:
    rows: int
    tree: float  # seconds, with the tree's part of the binning
    setup: float  # seconds: reading, compiling and making the matrix of tails
    xgboost_tree: float
    memory: float  # bytes, at the party that needs most
    bytes: float  # of a tree
    rounds: float


def draw_table(rows: int) -> np.ndarray:
    """Normal columns, and last a label that follows from five of them and from noise."""
    random = np.random.default_rng(0)
    x = random.normal(size=(rows, COLUMNS)).astype(np.float32)
    score = x[:, 0] * x[:, 11] + np.abs(x[:, 2]) - x[:, 13] + np.sin(3 * x[:, 4]) - 1
    return np.column_stack([x, random.random(rows) < 1 / (1 + np.exp(-score))])


def write_parts(table: np.ndarray, join: str, folder: Path) -> None:
    """Cuts the table in halves, for parties 0 and 1."""
    names = np.array([f"x{i}" for i in range(COLUMNS)] + ["y"])
    headers = [names, names] if join == "rows" else np.array_split(names, 2)
    parts = np.array_split(table, 2, axis=0 if join == "rows" else 1)
    for owner, (header, part) in enumerate(zip(headers, parts, strict=True)):
        np.savetxt(folder / f"{owner}.csv", part, "%.7g", ",", header=",".join(header), comments="")


def time_xgboost(table: np.ndarray) -> float:
    """The least seconds a tree, on a matrix that is binned beforehand."""
    matrix = xgboost.QuantileDMatrix(table[:, :-1], table[:, -1], max_bin=BINS, nthread=1)
    settings = {"objective": "binary:logistic", "max_depth": DEPTH, "max_bin": BINS, "nthread": 1}
    times = []
    for _ in range(XGBOOST_REPEATS):
        start = time.perf_counter()
        xgboost.train(settings, matrix, XGBOOST_TREES)
        times.append(time.perf_counter() - start)
    return min(times) / XGBOOST_TREES


def measure(rows: int, options: argparse.Namespace, folder: Path) -> Timing:
    table = draw_table(rows)
    write_parts(table, options.join, folder)
    # GNU time starts the command from a small process. One of ours would count towards its peak.
    command = ["time", "--format=%M", "--output=peak", os.path.abspath(options.trefoil)]
    command += ["fit", "boosted", "--input", "0.csv@0", "--input", "1.csv@1", "--target", "y"]
    command += ["--join", options.join, "--trees", str(options.trees), "--depth", str(DEPTH)]
    command += ["--bins", str(BINS), "--save", "model.onnx", "--report", "report.json", "--quiet"]
    subprocess.run([*command, "--mode", "local"], cwd=folder, check=True)
    report = json.loads((folder / "report.json").read_text())
    return Timing(
        rows=rows,
        tree=report["seconds"] / options.trees,
        setup=report["setup_seconds"],
        xgboost_tree=time_xgboost(table),
        memory=1024 * float((folder / "peak").read_text()),
        bytes=report["bytes"] / options.trees,
        rounds=report["rounds"] / options.trees,
    )


def missed_targets(timings: list[Timing]) -> list[str]:
    missed = []
    for base in (t for t in timings if t.rows == TARGET_ROWS):
        if base.tree > MOST_TIMES_XGBOOST * base.xgboost_tree:
            missed.append(f"a tree takes over {MOST_TIMES_XGBOOST} times as long as XGBoost's")
        if base.memory > MOST_MEMORY:
            missed.append(f"a party takes over {MOST_MEMORY / 1e9:g} GB")
        missed += [
            f"{t.rows:,} rows take {t.tree / base.tree:.1f} times as long as {base.rows:,}"
            for t in timings
            if t.rows > base.rows and t.tree / t.rows > MOST_GROWTH * base.tree / base.rows
        ]
    return missed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trefoil", default="build/trefoil")
    parser.add_argument("--rows", type=int, nargs="+", default=[TARGET_ROWS, 10 * TARGET_ROWS])
    parser.add_argument("--trees", type=int, default=20)
    parser.add_argument("--join", choices=["columns", "rows"], default="columns")
    options = parser.parse_args()

    print("| Rows | A tree | XGBoost's | Ratio | Bytes | Rounds | Setup | A party's peak |")
    print("| --- " * 8 + "|")
    timings = []
    for rows in options.rows:
        with tempfile.TemporaryDirectory() as folder:
            t = measure(rows, options, Path(folder))
        timings.append(t)
        print(
            f"| {t.rows:,} | {t.tree:.2f} s | {1e3 * t.xgboost_tree:.1f} ms "
            f"| {t.tree / t.xgboost_tree:.0f} | {t.bytes / 1e6:.0f} MB | {t.rounds:.0f} "
            f"| {t.setup:.1f} s | {t.memory / 1e9:.2f} GB |",
            flush=True,
        )
    missed = missed_targets(timings)
    for text in missed:
        print(f"Missed: {text}", file=sys.stderr)
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
