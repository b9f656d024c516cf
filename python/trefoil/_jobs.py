"""The steps of a session at one party: each is a few calls of trefoil/job.h."""

import ctypes
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from trefoil import _convert, _native
from trefoil._convert import Array
from trefoil._native import Handle, lib
from trefoil._parts import Part, c_fields
from trefoil._party import Party
from trefoil.errors import Error
from trefoil.progress import Progress

Report = dict[str, Any]
# A name, a type, a shape, and whether it may have gaps or text.
Declared = tuple[str, np.dtype[Any], tuple[int | str | None, ...] | None, bool]

NUMPY_TYPES = {code: dtype for dtype, code in _convert.DTYPES.items()}
_UNITS = {"train": "step", "generate": "token"}
_SUMMARIZED = ("fit", "describe", "evaluate")  # the jobs whose one result is a summary


@dataclass(frozen=True)
class Message:
    kind: int
    text: str


@dataclass(frozen=True)
class Token:
    id: int


@dataclass(frozen=True)
class Order:
    """A job. `options` are the fields of its command's struct of options."""

    command: Literal["infer", "train", "generate", "fit", "describe", "evaluate"]
    options: dict[str, Any]
    results: Sequence[bytes] = field(default_factory=list)
    watched_by: int | None = None  # the party that tells of its progress
    tokens_told_by: int | None = None

    @property
    def unit(self) -> str:
        """Of its progress."""
        if self.command == "fit":
            return "tree" if self.options["method"] == _native.FIT_BOOSTED else "step"
        return _UNITS.get(self.command, "batch")


def declared(owner: int | Handle, listed: Callable[[Any, int], int | None]) -> list[Declared]:
    """The inputs or the outputs of a model or a client."""
    values: list[Declared] = []
    while address := listed(owner, len(values)):
        value = _native.ModelValue.from_address(address)
        shape = tuple(
            size if size >= 0 else name and name.decode(errors="replace")
            for size, name in zip(value.shape.as_tuple(), value.dim_names, strict=False)
        )
        name = value.name.decode(errors="surrogateescape")
        dtype = np.dtype(object) if value.text else NUMPY_TYPES[value.dtype]
        values.append((name, dtype, shape if value.shape.rank >= 0 else None, value.raw))
    return values


def array_at(address: int) -> Array:
    """A copy of the values of a trf_data."""
    data = _native.Data.from_address(address)
    values = np.empty(data.shape.as_tuple(), NUMPY_TYPES[data.dtype])
    ctypes.memmove(values.ctypes.data, data.values, values.nbytes)
    return values


def open_session(
    party: Party, key: int, model: Part, weights: list[Part], options: dict[str, Any]
) -> tuple[list[Declared], list[Declared]]:
    """Returns the model's inputs and outputs. In `options`, `key` says whether to use the key."""
    with party.in_step():
        pointers = [ctypes.pointer(part.struct()) for part in weights]
        settings = _native.SessionOptions(
            **c_fields(
                options | {"key": party.key.address if options["key"] and party.key else None}
            ),
            weights=(ctypes.POINTER(_native.Data) * len(pointers))(*pointers),
            weight_count=len(pointers),
        )
        address = _native.call(
            lib.trf_session_open, party.handle, ctypes.byref(model.struct()), ctypes.byref(settings)
        )
    party.objects[key] = Handle(address, lib.trf_session_free)
    loaded = lib.trf_session_model(address)
    return declared(loaded, lib.trf_model_input), declared(loaded, lib.trf_model_output)


def open_tables(party: Party, key: int, one_host: bool) -> None:
    """Opens a session that has no model."""
    with party.in_step():
        settings = ctypes.byref(_native.SessionOptions(one_host=one_host))
        address = _native.call(lib.trf_session_open, party.handle, None, settings)
    party.objects[key] = Handle(address, lib.trf_session_free)


def strip(party: Party, session: int, path: bytes) -> None:
    with party.in_step():
        _native.call(lib.trf_file_writable, path)
        _native.call(lib.trf_model_save, lib.trf_session_model(party.objects[session]), path, True)


def _maker(order: Order) -> tuple[Callable[..., Any], _native.Struct]:
    """The function that makes the job, and its options."""
    fields = c_fields(order.options)
    if order.command == "train":
        fields["optimizer"] = ctypes.pointer(_native.OptimizerOptions(**fields["optimizer"]))
        return lib.trf_job_train, _native.TrainingOptions(**fields)
    if order.command == "generate":
        stop = fields.get("stop_tokens", ())
        fields |= {"stop_tokens": (ctypes.c_int64 * len(stop))(*stop), "stop_count": len(stop)}
        return lib.trf_job_generate, _native.GenerationOptions(**fields)
    if order.command == "fit":
        return lib.trf_job_fit, _native.FitOptions(**fields)
    if order.command == "evaluate":
        return lib.trf_job_evaluate, _native.EvaluationOptions(**fields)
    if order.command == "describe":
        levels = fields.get("quantiles", ())
        fields["quantiles"] = (ctypes.c_double * len(levels))(*levels)
        return lib.trf_job_describe, _native.DescriptionOptions(
            **fields, quantile_count=len(levels)
        )
    return lib.trf_job_infer, _native.InferenceOptions(**fields)


class Job(Handle):
    """A trf_job, with all that it points to."""

    def __init__(self, party: Party, session: int, order: Order, parts: list[Part]) -> None:
        self._parts = parts
        self._structs = [part.struct() for part in parts]
        make, self._options = _maker(order)
        address = _native.call(make, party.objects[session], ctypes.byref(self._options))
        super().__init__(address, lib.trf_job_free)
        for part, struct in zip(parts, self._structs, strict=True):
            lib.trf_job_add(self, part.role, ctypes.byref(struct))

        def tell_progress(_: object, progress: Any) -> None:
            party.emit(Progress.of(progress.contents, order.unit))

        def tell_message(_: object, kind: int, text: bytes) -> None:
            party.emit(Message(kind, text.decode(errors="replace")))

        def tell_token(_: object, token: int) -> None:
            party.emit(Token(token))

        self._callbacks = _native.JobCallbacks(message=_native.MessageCallback(tell_message))
        if order.watched_by == party.number:
            self._callbacks.progress = _native.ProgressCallback(tell_progress)
        if order.tokens_told_by == party.number:
            self._callbacks.token = _native.TokenCallback(tell_token)
        lib.trf_job_watch(self, ctypes.byref(self._callbacks))

    def report(self) -> Report | None:
        text = lib.trf_job_report(self)
        return json.loads(text) if text else None

    def summary(self) -> Report | None:
        text = lib.trf_job_summary(self)
        return json.loads(text) if text else None

    def result(self, name: bytes) -> Array | None:
        address = lib.trf_job_result(self, name)
        return array_at(address) if address else None


def refuse(party: Party, session: int) -> None:
    """Tells the peers that this party refuses their job, by running one that has no data."""
    has_model = lib.trf_session_model(party.objects[session])
    with Job(party, session, Order("infer" if has_model else "describe", {}), []) as job:
        lib.trf_job_run(job, _native.Error())


def run_job(
    party: Party, session: int, order: Order, parts: list[Part]
) -> tuple[Report | None, list[Any]]:
    try:
        made = Job(party, session, order, parts)
    except Error:
        refuse(party, session)
        with party.in_step():
            raise
    with made as job:
        try:
            _native.call(lib.trf_job_run, job)
        except Error:
            if lib.trf_party_connect(party.handle):  # its links have been closed
                raise
            with party.in_step():
                raise
        with party.in_step():
            _native.call(lib.trf_job_commit, job)
        if order.command in _SUMMARIZED:
            return job.report(), [job.summary()]
        return job.report(), [job.result(name) for name in order.results]


def examine(
    party: Party, session: int, order: Order, parts: list[Part], how: str, settings: dict[str, Any]
) -> tuple[Report | None, Error | None]:
    """Does "cost", "check" or "calibrate". A check that fails has a report all the same."""
    with party.in_step(), Job(party, session, order, parts) as job:
        error = _native.Error()
        if how == "cost":
            lib.trf_job_cost(job, ctypes.byref(_native.EstimateOptions(**settings)), error)
        elif how == "check":
            lib.trf_job_check(job, settings["tolerance"], error)
        else:
            path = settings.pop("path")
            options = _native.CalibrationOptions(**settings)
            lib.trf_job_calibrate(job, ctypes.byref(options), path, error)
        return job.report(), error.exception() if error.status else None
