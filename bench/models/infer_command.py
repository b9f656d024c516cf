"""Runs `trefoil infer` as three processes. Party 0 has the weights, and party 1 the data."""

import json
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import private

TREFOIL = private.BUILD / "trefoil"


def input_options(inputs: dict[str, np.ndarray], folder: str) -> list[str]:
    """Saves party 1's inputs in the folder."""
    for name, values in inputs.items():
        np.save(Path(folder, f"{name}.npy"), values)
    return [f"--input={name}={folder}/{name}.npy@1" for name in inputs]


def infer(
    model: Path,
    inputs: dict[str, np.ndarray],
    *options: str,
    program: Sequence[str | Path] = (TREFOIL,),
) -> tuple[np.ndarray, dict[str, Any]]:
    """The model's output, which party 1 alone learns, and the job's report."""
    with tempfile.TemporaryDirectory() as folder:
        output, report = Path(folder, "output.npy"), Path(folder, "report.json")
        job = [*program, "infer", f"{model}@0", *options, *input_options(inputs, folder)]
        private.run([*job, "--output", f"{output}@1", "--report", report])
        return np.load(output), json.loads(report.read_text())
