"""Where the exports are kept, and running ../generate.c as three processes on this host."""

import os
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("BUILD_DIR", "build")
MODELS = Path(os.environ.get("TREFOIL_MODELS", BUILD / "models"))


def model_path(name: str, variant: str = "") -> Path:
    """Where the export of a Hugging Face model is kept."""
    return MODELS / f"{name.replace('/', '--')}{variant}.onnx"


def run(command: Sequence[str | Path]) -> None:
    """A command that fails has said why, so the script ends with its status."""
    if status := subprocess.run(command, check=False).returncode:
        raise SystemExit(status)


def generate(step: Path, prompt: list[int], length: int) -> list[int]:
    """The prompt's token ids and those that greedily follow them, `length` in all."""
    with tempfile.TemporaryDirectory() as folder:
        given, text = Path(folder, "prompt.npy"), Path(folder, "text.npy")
        np.save(given, prompt)
        program = BUILD / "examples" / "generate"
        run([ROOT / "scripts" / "run-local", program, step, given, str(length), text])
        return np.load(text).tolist()
