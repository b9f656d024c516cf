"""The cases: their secrets, laid out for the peers, and their answers in floating point."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from programs import LEARNING_RATE

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class Problem:
    secrets: Arrays
    expected: np.ndarray
    # What the result would be if nothing had been computed.
    start: np.ndarray | float = 0.0

    def errors(self, result: np.ndarray) -> tuple[float, float]:
        """The largest error, and the errors' norm over that of what was to be computed."""
        wrong = result.reshape(self.expected.shape).astype(np.float64) - self.expected
        relative = np.linalg.norm(wrong) / np.linalg.norm(self.expected - self.start)
        return float(np.abs(wrong).max()), float(relative)


def softmax(x: np.ndarray) -> np.ndarray:
    powers = np.exp(x - x.max(1, keepdims=True))
    return powers / powers.sum(1, keepdims=True)


def activations(s: Arrays) -> list[np.ndarray]:
    first = np.maximum(s["x"] @ s["w1"] + s["b1"], 0)
    second = np.maximum(first @ s["w2"] + s["b2"], 0)
    return [first, second, second @ s["w3"] + s["b3"]]


def mlp_step(s: Arrays) -> Arrays:
    """The weights and biases after one step of SGD."""
    *inputs, logits = s["x"], *activations(s)
    delta = (softmax(logits) - s["labels"]) / len(logits)
    updated = {}
    for n in (3, 2, 1):
        x = inputs.pop()
        updated[f"w{n}"] = s[f"w{n}"] - LEARNING_RATE * x.T @ delta
        updated[f"b{n}"] = s[f"b{n}"] - LEARNING_RATE * delta.sum(0)
        delta = (delta @ s[f"w{n}"].T) * (x > 0)
    return updated


def lenet(s: Arrays) -> np.ndarray:
    x = s["x"]
    for n in (1, 2):
        windows = np.lib.stride_tricks.sliding_window_view(x, (5, 5), (2, 3))
        x = np.einsum("bchwij,ocij->bohw", windows, s[f"w{n}"], optimize=True) + s[f"b{n}"]
        half = x.shape[2] // 2
        x = np.maximum(x, 0).reshape(len(x), -1, half, 2, half, 2).max((3, 5))
    return np.maximum(x.reshape(len(x), -1) @ s["w3"] + s["b3"], 0) @ s["w4"] + s["b4"]


# Those of `trefoil bench`, on the secrets as it saves them.
REFERENCES: dict[str, Callable[[Arrays], np.ndarray]] = {
    "matmul": lambda s: s["a"] @ s["b"],
    "products": lambda s: s["a"] * s["b"],
    "relu": lambda s: np.maximum(s["x"], 0),
    "softmax": lambda s: softmax(s["x"]),
    "lookup": lambda s: s["table"][s["ids"].argmax(1)],
    "lookup-index": lambda s: s["table"][s["ids"].astype(int)],
    "mlp": lambda s: activations(s)[-1],
    "mlp-sgd": lambda s: mlp_step(s)["w1"],
    "lenet": lenet,
}


def laid_out(name: str, value: np.ndarray) -> np.ndarray:
    """As programs.py takes it. A name that starts with w is that of a right-hand factor."""
    if name.endswith("ids"):
        return value.astype(np.int64)
    if value.ndim == 4:
        value = value.transpose(0, 2, 3, 1)
    elif name.startswith("w"):
        value = value.T
    elif value.ndim == 3:
        value = value.ravel()
    return value.astype(np.float32, copy=False)


def saved_problem(case: str, folder: Path) -> tuple[Problem, np.ndarray]:
    """What `trefoil bench --save` left in the folder: the problem, and Trefoil's result."""
    saved = {
        path.name.split(".")[1]: np.load(path) for path in sorted(folder.glob(f"{case}.*.npy"))
    }
    result = saved.pop("result")
    expected = REFERENCES[case](saved)
    start = saved["w1"] if case == "mlp-sgd" else 0.0
    factor = "b" if case == "matmul" else "table"
    named = {"w" if name == factor else name: value for name, value in saved.items()}
    secrets = {name: laid_out(name, value) for name, value in named.items()}
    return Problem(secrets, expected, start), result
