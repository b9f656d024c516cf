"""Runs Trefoil as three processes on this host. Party 0 has the weights, and party 1 the data."""

import json
import os
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("BUILD_DIR", "build")
TREFOIL = BUILD / "trefoil"
MODELS = Path(os.environ.get("TREFOIL_MODELS", BUILD / "models"))


def model_path(name: str, variant: str = "") -> Path:
    """Where the export of a Hugging Face model is kept."""
    return MODELS / f"{name.replace('/', '--')}{variant}.onnx"


def run(command: Sequence[str | Path]) -> None:
    """A command that fails has said why, so the script ends with its status."""
    if status := subprocess.run(command, check=False).returncode:
        raise SystemExit(status)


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
        command = [*program, "infer", f"{model}@0", *options, *input_options(inputs, folder)]
        run([*command, "--output", f"{output}@1", "--report", report])
        return np.load(output), json.loads(report.read_text())


def generate(step: Path, prompt: list[int], length: int) -> list[int]:
    """The prompt's token ids and those that greedily follow them, `length` in all."""
    with tempfile.TemporaryDirectory() as folder:
        given, text = Path(folder, "prompt.npy"), Path(folder, "text.npy")
        np.save(given, prompt)
        program = BUILD / "examples" / "generate"
        run([ROOT / "scripts" / "run-local", program, step, given, str(length), text])
        return np.load(text).tolist()
