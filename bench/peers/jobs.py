"""The cases that are whole jobs of `trefoil infer` or `trefoil train`, and their right results."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import infer_command
import numpy as np
import onnx
import pretrained
import private
from cases import Arrays, Problem, mlp_step
from catalogue import BATCH_ROWS, TRAINING_ROWS
from processes import Command
from programs import LEARNING_RATE

DEMO = private.ROOT / "examples/fashion"


@dataclass(frozen=True)
class Job:
    command: str
    arguments: Command
    problem: Problem  # without secrets, which only the peers need
    result: Callable[[], np.ndarray]  # reads what the job wrote


def inference(model: Path, inputs: Arrays, folder: Path, *options: str | Path) -> Job:
    output = folder / "output.npy"
    arguments: Command = [
        model,
        *infer_command.input_options(inputs, str(folder)),
        "--output",
        output,
    ]
    problem = Problem({}, pretrained.answer(model, inputs))
    return Job("infer", [*arguments, *options], problem, lambda: np.load(output))


def batches(count: int, folder: Path) -> Job:
    images = np.load(DEMO / "images.npy")[: count * BATCH_ROWS].astype(np.float32)
    return inference(DEMO / "model.onnx", {"images": images}, folder, "--batch", str(BATCH_ROWS))


def demo_weights(model: Path) -> Arrays:
    """As cases.py names them and lays them out."""
    stored = {t.name: onnx.numpy_helper.to_array(t) for t in onnx.load(model).graph.initializer}
    return {
        f"{letter}{n}": stored[f"fc{n}.{kind}"].T.astype(np.float64)
        for n in (1, 2, 3)
        for letter, kind in (("w", "weight"), ("b", "bias"))
    }


def training(folder: Path) -> Job:
    """An epoch of SGD on the demo's images, in their order. The first weights are checked."""
    images = np.load(DEMO / "images.npy")
    labels = np.eye(10)[np.loadtxt(DEMO / "labels.csv", int, skiprows=1)]
    start = weights = demo_weights(DEMO / "model.onnx")
    for first in range(0, len(images), TRAINING_ROWS):
        rows = slice(first, first + TRAINING_ROWS)
        weights = mlp_step(weights | {"x": images[rows] / 255, "labels": labels[rows]})
    trained = folder / "trained.onnx"
    arguments: Command = [
        *(DEMO / "model.onnx", "--input", DEMO / "images.npy", "--labels", DEMO / "labels.csv"),
        *("--loss", "cross-entropy", "--lr", str(LEARNING_RATE), "--no-shuffle"),
        *("--batch", str(TRAINING_ROWS), "--save", trained),
    ]
    problem = Problem({}, weights["w1"], start["w1"])
    return Job("train", arguments, problem, lambda: demo_weights(trained)["w1"])
