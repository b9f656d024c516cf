"""How far a job has come, and showing that on standard error."""

from __future__ import annotations

import math
import sys
import threading
import time
from dataclasses import dataclass

from trefoil import _native

_SCREEN_SECONDS = 1.0
_LOG_SECONDS = 30.0


@dataclass(frozen=True)
class Progress:
    done: int  # of the unit
    total: int
    epoch: int | None  # counted from 1; None unless the job trains
    epochs: int | None
    loss: float | None  # the mean of this epoch so far, for a recipient of the losses
    seconds_left: float
    unit: str = "batch"  # or "step" of training, "token" or "tree"

    @staticmethod
    def of(told: _native.Progress, unit: str) -> Progress:
        loss = None if math.isnan(told.loss) else told.loss
        epoch, epochs = told.epoch or None, told.epochs or None
        return Progress(told.done, told.total, epoch, epochs, loss, told.seconds_left, unit)

    def __str__(self) -> str:
        place = f"epoch {self.epoch} of {self.epochs}, step" if self.epoch else self.unit
        loss = "" if self.loss is None else f", loss {self.loss:.5g}"
        return f"{place} {self.done} of {self.total}{loss}, about {self.seconds_left:.0f} s left"


class Display:
    """Within its `with` block, a screen's line is rewritten, or a log gets a line now and then.
    Short work shows nothing."""

    def __init__(self) -> None:
        self.latest: Progress | None = None
        self._on_screen = "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())
        self._width = 0
        self._turn = threading.Lock()
        self._ended = threading.Event()
        self._thread = threading.Thread(target=self._repeat, daemon=True)

    def _clear(self) -> None:
        if self._width:
            print(" " * self._width, end="\r", file=sys.stderr, flush=True)
        self._width = 0

    def say(self, line: str, *, lasting: bool = True) -> None:
        with self._turn:
            self._clear()
            self._width = 0 if lasting else len(line)
            print(line, end="\n" if lasting else "\r", file=sys.stderr, flush=True)

    def _repeat(self) -> None:
        started = time.monotonic()
        while not self._ended.wait(_SCREEN_SECONDS if self._on_screen else _LOG_SECONDS):
            state = self.latest or f"at work for {time.monotonic() - started:.0f} s"
            self.say(f"trefoil: {state}", lasting=not self._on_screen)

    def __enter__(self) -> Display:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        self._thread.join()
        self._clear()
