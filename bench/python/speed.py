"""Times a job from Python and from the command, in turns, as three local processes.

    bench/python/speed.py MODEL.onnx [NAME=]INPUT.npy...

`trefoil` must be importable, and BUILD_DIR names the folder of the command (default: build).
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time

import numpy as np

import trefoil

TURNS = 15
COMMAND = os.path.join(os.environ.get("BUILD_DIR", "build"), "trefoil")


def from_command(model: str, inputs: list[str], output: str) -> tuple[float, float]:
    """The seconds of the whole job, and of its run as it reports them."""
    with tempfile.TemporaryDirectory() as folder:
        command = [COMMAND, "infer", model, *(f"--input={given}" for given in inputs)]
        command += ["--output", f"{output}={folder}/y.npy", "--report", "-", "--quiet"]
        start = time.perf_counter()
        report = subprocess.run(command, check=True, capture_output=True).stdout
        return time.perf_counter() - start, json.loads(report)["seconds"]


def from_python(model: str, feed: dict[str, np.ndarray], output: str) -> tuple[float, float]:
    """The seconds of a session with one run, and those of a second call of `run`."""
    start = time.perf_counter()
    with trefoil.Session(model) as session:
        session.run([output], feed)
        again = time.perf_counter()
        session.run([output], feed)
        run = time.perf_counter() - again
    return time.perf_counter() - start - run, run


def main() -> None:
    model, *inputs = sys.argv[1:]
    with trefoil.Session(model, mode="plain") as session:
        first, output = session.get_inputs()[0].name, session.get_outputs()[0].name
    named = [given.rpartition("=") for given in inputs]
    feed = {name or first: np.load(path) for name, _, path in named}
    turns = [
        (*from_command(model, inputs, output), *from_python(model, feed, output))
        for _ in range(TURNS)
    ]
    for label, column in ("run", 1), ("whole job", 0):
        command, python = (statistics.median(turn[column + i] for turn in turns) for i in (0, 2))
        print(f"{label}: command {command:.3f} s, Python {python:.3f} s, {python / command:.3f}")


if __name__ == "__main__":
    main()
