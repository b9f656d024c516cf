"""One party's side of a call: the state that steps work on, and what becomes of their failures.

A step is a module-level function whose first argument is the Party. It runs in the party's own
thread or worker process, so its other arguments, its events and its result must be picklable.
"""

import ctypes
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from trefoil import _native
from trefoil._native import Handle, lib
from trefoil.errors import CancelledError, Error, PeerError

# No other exchange has this size, and the size is part of what the parties compare.
_ROLL_CALL_BYTES = 251


@dataclass
class Call:
    step: Callable[..., Any]
    arguments: tuple[Any, ...] = ()
    dropped: tuple[int, ...] = ()  # keys of objects to close first


@dataclass
class Event:
    payload: Any


class RollCall:
    """The step has failed, and the party waits to hear whether it did at its peers too."""


@dataclass
class Outcome:
    result: Any = None
    error: BaseException | None = None
    in_step: bool = True


Message = Event | RollCall | Outcome


class Party:
    """What a party keeps between steps."""

    def __init__(self, number: int, roles: int) -> None:
        self.number = number
        self.roles = roles  # the set of parties that it stands for: all three in plaintext mode
        self.handle = Handle(None, lib.trf_party_free)
        self.key: Handle | None = None  # a real party's
        self.objects: dict[int, Any] = {}  # by Team.new_key; one that has close() is closed
        self._report: Callable[[Message], None] = lambda message: None
        self._harmless: BaseException | None = None
        self._cancelled = False
        self._handle_lock = threading.Lock()

    def check(self, status: int) -> None:
        """Raises the party's error, unless the status of a call on it or its plans is TRF_OK."""
        if status:
            raise self.error()

    def error(self) -> Error:
        error: _native.Error = lib.trf_party_error(self.handle).contents
        return error.exception()

    def emit(self, payload: Any) -> None:
        """Hands something, such as progress, to the caller's on_event, and does not wait."""
        self._report(Event(payload))

    @contextmanager
    def in_step(self, kind: type[Exception] = Exception) -> Iterator[None]:
        """Declares that a failure of this kind in the block leaves the parties in step.

        That is so if the step has nothing more to do with the peers. They are told nothing.
        """
        try:
            yield
        except kind as error:
            self._harmless = error
            raise

    def perform(self, call: Call, report: Callable[[Message], None]) -> Outcome:
        self._report = report
        try:
            for key in call.dropped:
                self.drop(key)
            return Outcome(call.step(self, *call.arguments))
        except BaseException as error:
            return Outcome(error=error, in_step=error is self._harmless or self._all_failed(error))
        finally:
            self._harmless = None

    def _all_failed(self, error: BaseException) -> bool:
        """Whether the peers stopped at the same point. If they went on, this makes them fail."""
        if isinstance(error, PeerError | CancelledError):
            return False
        self._report(RollCall())
        answers = ctypes.create_string_buffer(3 * _ROLL_CALL_BYTES)
        return not lib.trf_party_gather(self.handle, answers, _ROLL_CALL_BYTES)

    def adopt(self, address: int | None) -> None:
        with self._handle_lock:
            self.handle = Handle(address, lib.trf_party_free)
            if self._cancelled:
                lib.trf_party_cancel(self.handle)

    def cancel(self) -> None:
        """The one method that another thread may call."""
        with self._handle_lock:
            self._cancelled = True
            lib.trf_party_cancel(self.handle)

    def drop(self, key: int) -> None:
        dropped = self.objects.pop(key, None)
        if hasattr(dropped, "close"):
            dropped.close()

    def close(self) -> None:
        for key in reversed(list(self.objects)):
            self.drop(key)
        with self._handle_lock:
            self.handle.close()
        if self.key:
            self.key.close()


def _warn(_: int | None, text: bytes) -> None:
    warnings.warn(text.decode(errors="replace"), RuntimeWarning, stacklevel=1)


_WARN = _native.WarnCallback(_warn)  # it must outlive every party


def native_options(options: dict[str, Any]) -> _native.Options:
    return _native.Options(warn=_WARN, **options)


def join(party: Party, cluster_path: bytes, key_path: bytes, options: dict[str, Any]) -> None:
    """The step that makes a real party."""
    with (
        party.in_step(),
        Handle(_native.call(lib.trf_cluster_load, cluster_path), lib.trf_cluster_free) as cluster,
    ):
        party.key = Handle(_native.call(lib.trf_key_load, key_path), lib.trf_key_free)
        settings = ctypes.byref(native_options(options))
        party.adopt(_native.call(lib.trf_party_join, cluster, party.number, party.key, settings))


def connect(party: Party) -> None:
    party.check(lib.trf_party_connect(party.handle))


def finish(party: Party) -> None:
    party.check(lib.trf_party_finish(party.handle))
