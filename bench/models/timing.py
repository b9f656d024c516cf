"""Times several ways to run one model. They take turns, so that a busy spell meets them alike."""

import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import infer_command
import numpy as np

TURNS = 5


class Variant(NamedTuple):
    options: Sequence[str] = ()
    program: Path = infer_command.TREFOIL


class Timed(NamedTuple):
    """The figures are for one row. The time is the median, without the setup."""

    output: np.ndarray
    seconds: float
    bytes: float
    rounds: int


def in_turns(model: Path, inputs: dict[str, np.ndarray], variants: list[Variant]) -> list[Timed]:
    turns = [
        [
            infer_command.infer(model, inputs, "--batch=1", *v.options, program=[v.program])
            for v in variants
        ]
        for _ in range(TURNS)
    ]
    timed = []
    for runs in zip(*turns, strict=True):
        output, report = runs[0]
        rows = len(output)
        seconds = statistics.median(each["seconds"] for _, each in runs)
        timed.append(
            Timed(output, seconds / rows, report["bytes"] / rows, report["rounds"] // rows)
        )
    return timed
