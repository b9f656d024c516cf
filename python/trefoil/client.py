"""A client of three parties that serve a model: a few calls of trefoil/client.h."""

from __future__ import annotations

import ctypes
import os
import threading
import warnings
import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from trefoil import _convert, _jobs, _native, _parts
from trefoil._convert import Array, PathLike
from trefoil._native import Handle, lib
from trefoil._parts import Part
from trefoil.data import Data
from trefoil.errors import ClosedError, DataWarning, InputError
from trefoil.session import Feed, TensorInfo, tensor_infos

Result = TypeVar("Result")


class _Connection:
    """A trf_client with its callbacks. All work on it goes through `call`."""

    def __init__(self) -> None:
        self._handle = Handle(None, lib.trf_client_free)
        self._turn = threading.Lock()
        self._process = os.getpid()
        self._is_closed = False
        self._interrupted = threading.Event()  # that of the call whose turn it is
        self._warnings: list[str] = []
        self._cancel = _native.CancelCallback(
            lambda _: self._is_closed or self._interrupted.is_set()
        )
        self._warn = _native.WarnCallback(
            lambda _, text: self._warnings.append(text.decode(errors="replace"))
        )

    def call(self, method: Callable[..., Result], *arguments: Any) -> Result:
        """Waits for this thread's turn, and calls one of the methods below."""
        if os.getpid() != self._process:
            raise ClosedError("the client belongs to the process that made it, not to its forks")
        interrupted = threading.Event()

        def in_turn() -> Result:
            with self._turn:
                if self._is_closed:
                    raise ClosedError("the client is closed")
                self._interrupted = interrupted
                return method(*arguments)

        if threading.current_thread() is not threading.main_thread():
            return in_turn()
        # On this thread, Ctrl-C would be raised inside a callback, where ctypes drops it.
        with ThreadPoolExecutor(1) as helper:
            try:
                return helper.submit(in_turn).result()
            finally:
                interrupted.set()

    def open(self, cluster_path: bytes, key_path: bytes, timeout: float) -> None:
        options = _native.ClientOptions(timeout=timeout, cancel=self._cancel, warn=self._warn)
        with (
            Handle(
                _native.call(lib.trf_cluster_load, cluster_path), lib.trf_cluster_free
            ) as cluster,
            Handle(_native.call(lib.trf_key_load, key_path), lib.trf_key_free) as key,
        ):
            address = _native.call(lib.trf_client_open, cluster, key, ctypes.byref(options))
        self._handle = Handle(address, lib.trf_client_free)

    def declared(self, listed: Callable[[Any, int], int | None]) -> list[TensorInfo]:
        return tensor_infos(_jobs.declared(self._handle, listed))

    def ask(self, names: list[str], inputs: list[Part]) -> tuple[list[Array], list[str]]:
        """The outputs of those names, or all, and the warnings."""
        self._warnings = []
        structs = [part.struct() for part in inputs]
        for struct in structs:
            lib.trf_client_add(self._handle, _native.ROLE_INPUT, ctypes.byref(struct))
        _native.call(lib.trf_client_ask, self._handle)
        served = [output.name for output in self.declared(lib.trf_client_output)]
        results = []
        for name in names or served:
            if name not in served:
                raise InputError(f"the parties serve no output {name!r}, only {served}")
            address = lib.trf_client_result(self._handle, _convert.text(name))
            results.append(_jobs.array_at(address))
        return results, self._warnings

    def close(self) -> None:
        self._is_closed = True
        if os.getpid() == self._process:
            with self._turn:
                self._handle.close()


def _input(name: str | None, given: Any) -> Part:
    if isinstance(given, Data) and given.owner is not None:
        raise InputError("a client's data is its own, and takes no owner")
    return _parts.part(_native.ROLE_INPUT, name, given, 1, _native.PUBLIC)


class Client:
    """A connection to three parties that run `trefoil serve`. Use it in a `with` block.

    cluster: their cluster file.
    key: a secret key from `trefoil keygen`, whose public half all three list.
    timeout: the seconds for connecting, and for each request; 60 by default.

    Threads that share a client take turns. For several requests at once, open several.
    """

    def __init__(self, cluster: PathLike, key: PathLike, timeout: float | None = None) -> None:
        seconds = 0 if timeout is None else _convert.timeout(timeout)
        self._connection = connection = _Connection()
        self._close = weakref.finalize(self, connection.close)
        connection.call(connection.open, _convert.text(cluster), _convert.text(key), seconds)

    def get_inputs(self) -> list[TensorInfo]:
        return self._connection.call(self._connection.declared, lib.trf_client_input)

    def get_outputs(self) -> list[TensorInfo]:
        return self._connection.call(self._connection.declared, lib.trf_client_output)

    def run(self, output_names: Sequence[str] | None, input_feed: Feed) -> list[Any]:
        """Runs the model on shares, as onnxruntime's run. No party learns the data or the result.

        It returns an array for each of these outputs, or of all. After any failure, and after
        Ctrl-C, the client can be used again.
        """
        names = _parts.chosen(output_names)
        inputs = [_input(name, given) for name, given in _parts.named(input_feed, "rows")]
        results, warned = self._connection.call(self._connection.ask, names, inputs)
        for text in warned:
            warnings.warn(text, DataWarning, stacklevel=2)
        return results

    def close(self) -> None:
        """Another thread's request that is under way ends with CancelledError."""
        self._close()

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
