"""Where the build and the exports are kept, and running a command."""

import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("BUILD_DIR", "build")
MODELS = Path(os.environ.get("TREFOIL_MODELS", BUILD / "models"))


def model_path(name: str, variant: str = "") -> Path:
    """Where the export of a Hugging Face model is kept."""
    return MODELS / f"{name.replace('/', '--')}{variant}.onnx"


def decoder_path(name: str) -> Path:
    """The same for a language model, whose export is a folder."""
    return model_path(name, "-with-past").with_suffix("") / "model.onnx"


def run(command: Sequence[str | Path]) -> None:
    """A command that fails has said why, so the script ends with its status."""
    if status := subprocess.run(command, check=False).returncode:
        raise SystemExit(status)
