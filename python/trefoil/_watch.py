"""What becomes of a job's messages, progress and tokens in the caller's process."""

import contextlib
import sys
import warnings
from collections.abc import Callable, Iterator
from typing import TypeAlias

from trefoil import _native
from trefoil._jobs import Message, Token
from trefoil._team import Listener
from trefoil.errors import DataWarning
from trefoil.progress import Display, Progress

Watching: TypeAlias = bool | Callable[[Progress], object]
OnToken: TypeAlias = Callable[[int], object] | None


def _level_of_caller() -> int:
    """How many calls up the user's own code is."""
    level, frame = 1, sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(
        ("trefoil.", "contextlib")
    ):
        level, frame = level + 1, frame.f_back
    return level


@contextlib.contextmanager
def listening(progress: Watching, speaker: int, on_token: OnToken = None) -> Iterator[Listener]:
    """Notes are the same at all parties, so only the speaker's are shown. Warnings come after the
    block, since a filter may turn them into exceptions, which would cancel the work."""
    display, warned = Display(), []

    def listen(number: int, event: Message | Progress | Token) -> None:
        if isinstance(event, Token):
            if on_token is not None:
                on_token(event.id)
        elif isinstance(event, Progress):
            display.latest = event
            if callable(progress):
                progress(event)
        elif event.kind == _native.MESSAGE_WARNING:
            warned.append(event.text)
        elif progress and number == speaker:
            display.say(event.text)

    # A line of progress would overwrite the text that on_token is printing.
    with display if progress is True and on_token is None else contextlib.nullcontext():
        yield listen
    for text in warned:
        warnings.warn(text, DataWarning, stacklevel=_level_of_caller())
