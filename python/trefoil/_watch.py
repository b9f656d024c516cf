"""What becomes of a job's messages and progress in the caller's process."""

import contextlib
import warnings
from collections.abc import Callable, Iterator
from typing import TypeAlias

from trefoil import _native
from trefoil._jobs import Message
from trefoil._team import Listener
from trefoil.errors import DataWarning
from trefoil.progress import Display, Progress

Watching: TypeAlias = bool | Callable[[Progress], object]


@contextlib.contextmanager
def listening(progress: Watching, speaker: int) -> Iterator[Listener]:
    """Notes are the same at all parties, so only the speaker's are shown. Warnings come after the
    block, since a filter may turn them into exceptions, which would cancel the work."""
    display, warned = Display(), []

    def listen(number: int, event: Message | Progress) -> None:
        if isinstance(event, Progress):
            display.latest = event
            if callable(progress):
                progress(event)
        elif event.kind == _native.MESSAGE_WARNING:
            warned.append(event.text)
        elif progress and number == speaker:
            display.say(event.text)

    with display if progress is True else contextlib.nullcontext():
        yield listen
    for text in warned:
        warnings.warn(text, DataWarning, stacklevel=5)
