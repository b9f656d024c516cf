"""A model between three parties: inference, training and generation, and what to find out first."""

from __future__ import annotations

import contextlib
import os
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np

from trefoil import _convert, _export, _jobs, _native, _parts, _watch
from trefoil._convert import Array, PathLike, Who
from trefoil._jobs import Order, Report
from trefoil._parts import Part
from trefoil._runs_jobs import RunsJobs
from trefoil._watch import OnToken, Watching
from trefoil.data import Data
from trefoil.errors import InputError
from trefoil.optimizers import Optimizer
from trefoil.parties import Cluster, Mode, Parties, PartyOptions

if TYPE_CHECKING:
    from typing_extensions import Unpack

Feed: TypeAlias = Any  # an array, a frame, a path, a Data or a list of Data, or those by name
Join: TypeAlias = Literal["rows", "columns"]
Recipients: TypeAlias = Who | Mapping[str, Who]
Saved: TypeAlias = PathLike | Data | Sequence[Data] | None

_LOSSES = {
    "cross-entropy": _native.LOSS_CROSS_ENTROPY,
    "bce": _native.LOSS_BCE,
    "mse": _native.LOSS_MSE,
}


@dataclass(frozen=True)
class TensorInfo:
    """One of a model's inputs or outputs. An open dimension is its name, or None."""

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int | str | None, ...] | None


def tensor_infos(values: list[_jobs.Declared]) -> list[TensorInfo]:
    return [TensorInfo(name, dtype, shape) for name, dtype, shape, _ in values]


def _takes_tables(inputs: list[_jobs.Declared]) -> bool:
    """Whether a frame may have gaps and text, in columns that the model takes or ignores."""
    columns = all(shape and shape[1:] in ((), (1,)) for _, _, shape, _ in inputs)
    return columns or any(raw for *_, raw in inputs)


def _count(value: int | None, what: str) -> int:
    """0 stands for the library's default."""
    return 0 if value is None else _convert.whole(value, what, 1, 2**62)


def _inference(join: Join, batch: int | None, argmax: bool, in_flight: int | None = None) -> Order:
    options = {
        "join": _convert.choice(join, "join", _convert.JOINS),
        "batch": _count(batch, "batch"),
        "argmax": bool(argmax),
        "in_flight": _count(in_flight, "in_flight"),
    }
    return Order("infer", options)


def _generation(
    max_tokens: int | None = None,
    prompt_length: int | None = None,
    temperature: float | None = None,
    top_k: int | None = None,
    stop: int | Iterable[int] = (),
) -> Order:
    if not isinstance(temperature, Real | None):
        raise InputError(f"temperature must be a number, not {type(temperature).__name__}")
    stops = stop if isinstance(stop, Iterable) else [stop]
    options = {
        "max_tokens": _count(max_tokens, "max_tokens"),
        "prompt_length": _count(prompt_length, "prompt_length"),
        "temperature": float(temperature or 0),
        "top_k": _count(top_k, "top_k"),
        "stop_tokens": tuple(_convert.int64(token, "a stop token") for token in stops),
    }
    if temperature == 0:  # the most likely token is the best one of any top k
        options["top_k"] = 0
    return Order("generate", options, [b"tokens"])


def _refuse_inference(input_feed: Feed, output_names: Sequence[str] | None, argmax: bool) -> None:
    if input_feed is not None or output_names or argmax:
        raise InputError("a generation takes a prompt, and no input_feed, output_names or argmax")


class Session(RunsJobs):
    """A model whose weights are shared between three parties. Use it in a `with` block.

    model: an ONNX file, a sharing NAME.shares, or a PyTorch module. On a cluster, a party that
        does not own the weights gives the copy from `strip`.
    example: for a module, its input: a tensor, a tuple of them, or keyword arguments in a dict.
    mode: as for Parties, whose options this takes too; or Parties, which it then leaves open.
    owner: who knows the weights: 0 by default, 1, 2 or "public".
    weights: other owners' weights by pattern, as in {"lora*": Data("adapter.onnx", owner=1)}.
    formats: a file from `calibrate`.
    make_public, make_secret: stored tensors to move between the weights and the architecture.
    export: more arguments for torch.onnx.export.
    progress: whether to show notes and long work on standard error, or a function to call.
    """

    def __init__(
        self,
        model: Any,
        example: Any = None,
        *,
        mode: Mode | Parties | None = None,
        owner: int | Literal["public"] | None = None,
        weights: Mapping[str, PathLike | Data] | None = None,
        formats: PathLike | None = None,
        make_public: Iterable[str] = (),
        make_secret: Iterable[str] = (),
        export: Mapping[str, Any] | None = None,
        progress: Watching = True,
        **options: Unpack[PartyOptions],
    ) -> None:
        super().__init__(progress)
        public, secret = _parts.texts(make_public), _parts.texts(make_secret)
        self._options = {
            "formats": _convert.text_or_none(formats and os.path.abspath(formats)),
            "make_public": public,
            "public_count": len(public),
            "make_secret": secret,
            "secret_count": len(secret),
        }
        if isinstance(model, Data) and owner is None:
            model, owner = model.source, model.owner
        with contextlib.ExitStack() as stack:
            if not isinstance(model, str | os.PathLike):
                folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="trefoil-"))
                module, model = model, os.path.join(folder, "model.onnx")
                _export.export(module, example, model, export or {})
            elif example is not None or export:
                raise InputError(
                    "example and export are for a PyTorch module; give the mode by name"
                )
            self._files = [
                self._model_file(name, given)
                for name, given in [(None, Data(model, owner)), *(weights or {}).items()]
            ]
            self._versions = self._file_versions()
            self._start(stack, mode, options)
            inputs, outputs = self._open(self.parties, self._key)
            self._inputs, self._outputs = tensor_infos(inputs), tensor_infos(outputs)
            self._raw = _takes_tables(inputs)
            self._resources = stack.pop_all()

    @staticmethod
    def _model_file(pattern: str | None, given: PathLike | Data) -> Part:
        """The path is kept whole, since `check` and its like read the file again."""
        part = _parts.part(_native.ROLE_TRAINED_MODEL, pattern, given, 0, 0)
        return replace(part, path=part.path and os.path.abspath(part.path))

    def _file_versions(self) -> list[tuple[int, int, int]]:
        found = [os.stat(f.path) for f in self._files if f.path and os.path.exists(f.path)]
        return [(info.st_ino, info.st_size, info.st_mtime_ns) for info in found]

    def _open(self, parties: Parties, key: int, **changes: Any) -> list[list[_jobs.Declared]]:
        if self._file_versions() != self._versions:
            raise InputError("the model's file has changed since the session read it")
        options = self._options | {
            "key": parties._has_lasting_keys,
            "one_host": not isinstance(parties.mode, Cluster),
        }
        model, *weights = self._files
        declared = parties._team.run(_jobs.open_session, key, model, weights, options | changes)
        return list(next(iter(declared.values())))

    def get_inputs(self) -> list[TensorInfo]:
        return list(self._inputs)

    def get_outputs(self) -> list[TensorInfo]:
        return list(self._outputs)

    def plays(self, party: int) -> bool:
        """Whether this process has that party's data and results. On a cluster it plays one."""
        return self.parties.plays(party)

    # ---- Jobs ----

    def _data(self, feed: Feed, join: Join, roles: int) -> list[Part]:
        return [
            _parts.part(_native.ROLE_INPUT, name, one, 1, roles, self._raw)
            for name, one in _parts.named(feed, join)
        ]

    def _names(self, output_names: Sequence[str] | None) -> list[str]:
        return _parts.chosen(output_names) or [output.name for output in self._outputs]

    def _results(self, names: list[str], to: Recipients) -> list[Part]:
        if isinstance(to, Mapping) and set(to) != set(names):
            raise InputError(f"`to` must have recipients for just these outputs: {names}")
        return [
            place
            for name in names
            for place in _parts.places(
                _native.ROLE_OUTPUT, name, to[name] if isinstance(to, Mapping) else to
            )
        ]

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Feed,
        *,
        to: Recipients = 1,
        argmax: bool = False,
        join: Join = "rows",
        batch: int | None = None,
        in_flight: int | None = None,
    ) -> list[Any]:
        """Runs the model on shares, as onnxruntime's run. Data is party 1's unless it is a Data.

        It returns an array for each of these outputs, or of all. Only the parties `to` learn them,
        and on a cluster any other gets None. The other options are those of `trefoil infer`.
        A model with an input for each column takes a frame or a CSV file, and finds them by name.
        """
        with self._describing():
            names = self._names(output_names)
            order = _inference(join, batch, argmax, in_flight)
            parts = self._data(input_feed, join, self.parties._team.roles) + self._results(
                names, to
            )
        return self._run(replace(order, results=_parts.texts(names)), parts)

    def generate(
        self,
        prompt: Any,
        max_tokens: int,
        *,
        to: Who = 1,
        prompt_length: int | None = None,
        temperature: float | None = None,
        top_k: int | None = None,
        stop: int | Iterable[int] = (),
        on_token: OnToken = None,
    ) -> Array | None:
        """Continues a vector of token ids, which is party 1's unless it is a Data.

        It returns the new ids. Only the parties `to` learn them, and on a cluster any other gets
        None. If this process plays one of those, `on_token` gets each id as it comes. The other
        options are those of `trefoil generate`.
        """
        with self._describing():
            if on_token is not None and not callable(on_token):
                raise InputError("on_token must be a function")
            order = _generation(max_tokens, prompt_length, temperature, top_k, stop)
            given = _parts.part(_native.ROLE_INPUT, None, prompt, 1, self.parties._team.roles)
            places = _parts.places(_native.ROLE_OUTPUT, None, to)
        return self._run(order, [given, *places], sum(place.who for place in places), on_token)[0]

    def train(
        self,
        input_feed: Feed,
        labels: Feed,
        *,
        loss: Literal["cross-entropy", "bce", "mse"],
        optimizer: Optimizer,
        save: Saved = None,
        save_trained: Saved = None,
        losses_to: Who | None = None,
        epochs: int = 1,
        batch: int = 128,
        freeze: Iterable[str] = (),
        train_only: Iterable[str] | None = None,
        prediction: str | None = None,
        join: Join = "rows",
        shuffle: bool = True,
        shuffle_seed: int | None = None,
        checkpoint: PathLike | None = None,
        checkpoint_every: int | None = None,
        seal_to: PathLike | None = None,
    ) -> Array | None:
        """Trains the model as `trefoil train` does. The session's own model stays as it is.

        `save` is the file for the whole model, and `save_trained` for only the trained weights.
        Each is party 0's unless it is a Data. The parties `losses_to` get each step's loss.
        """
        with self._describing():
            if not isinstance(optimizer, Optimizer):
                raise InputError("the optimizer must be a trefoil.SGD or a trefoil.Adam")
            roles, frozen, only = (
                self.parties._team.roles,
                _parts.texts(freeze),
                _parts.texts(() if train_only is None else train_only),
            )
            if train_only is not None and not only:
                raise InputError("train_only has no pattern, so nothing would be trained")
            options = {
                "loss": _convert.choice(loss, "the loss", _LOSSES),
                "optimizer": optimizer._fields(),
                "prediction": _convert.text_or_none(prediction),
                "freeze": frozen,
                "freeze_count": len(frozen),
                "train_only": only,
                "train_only_count": len(only),
                "join": _convert.choice(join, "join", _convert.JOINS),
                "epochs": _count(epochs, "epochs"),
                "batch": _count(batch, "batch"),
                "no_shuffle": not shuffle,
                "shuffle_seed": _count(shuffle_seed, "shuffle_seed"),
                "checkpoint": _convert.text_or_none(checkpoint),
                "checkpoint_every": _count(checkpoint_every, "checkpoint_every"),
                "seal_to": _convert.text_or_none(seal_to),
            }
            parts = self._data(input_feed, join, roles)
            for one in _parts.each_of(labels):
                parts.append(_parts.part(_native.ROLE_LABELS, None, one, 1, roles))
            for role, files in (
                (_native.ROLE_TRAINED_MODEL, save),
                (_native.ROLE_TRAINED_WEIGHTS, save_trained),
            ):
                for one in [] if files is None else _parts.each_of(files):
                    parts.append(_parts.part(role, None, one, 0, 0))
            losses = (
                [] if losses_to is None else _parts.places(_native.ROLE_LOSSES, None, losses_to)
            )
            order = Order("train", options, [b"loss"])
        return self._run(order, parts + losses, sum(place.who for place in losses))[0]

    # ---- In this process alone, with no secrecy and no peer ----

    def _examine(
        self, how: str, order: Order, parts: list[Part], settings: dict[str, Any], **changes: Any
    ) -> Report:
        self._check_open()
        self.report = {}
        with (
            Parties("plain", **self.parties._numbers) as alone,
            _watch.listening(self._progress, 0) as listen,
        ):
            key = alone._team.new_key()
            self._open(alone, key, **changes)
            order = replace(order, watched_by=0 if self._progress else None)
            arguments = key, order, parts, how, settings
            report, failure = alone._team.run(_jobs.examine, *arguments, on_event=listen)[0]
            self.report = report or {}
        if failure:
            raise failure
        return self.report

    def cost(
        self,
        input_feed: Feed = None,
        *,
        output_names: Sequence[str] | None = None,
        to: Recipients = 1,
        argmax: bool = False,
        join: Join = "rows",
        batch: int | None = None,
        bandwidth_mbit: float = 1000,
        latency_ms: float = 0.1,
        prompt: Any = None,
        max_tokens: int | None = None,
        prompt_length: int | None = None,
        temperature: float | None = None,
        top_k: int | None = None,
        stop: int | Iterable[int] = (),
    ) -> Report:
        """The report of `trefoil cost` for such a `run`, on such links: each way, and one way.

        A tuple stands for data of that shape. An input that is left out has one row. With
        `max_tokens` it is for such a `generate`, whose prompt may be left out too.
        """
        order = _generation(max_tokens, prompt_length, temperature, top_k, stop)
        if prompt is None and order == _generation():
            order = _inference(join, batch, argmax)
            feed = [] if input_feed is None else _parts.named(input_feed, join)
            places = self._results(self._names(output_names), to)
        else:
            _refuse_inference(input_feed, output_names, argmax)
            feed = [] if prompt is None else [(None, prompt)]
            places = self._results(["tokens"], to)
        parts = [_parts.imagined(name, one, self._raw) for name, one in feed] + places
        links = {"bandwidth": bandwidth_mbit * 1e6 / 8, "latency": latency_ms / 1e3}
        return self._examine("cost", order, parts, links, without_weights=True)

    def _sample(
        self, input_feed: Feed, prompt: Any, names: Sequence[str] | None, join: Join, run: Order
    ) -> tuple[Order, list[Part]]:
        """The job for a check or a calibration: that `run`, unless there is a prompt."""
        if prompt is None:
            parts = self._data(input_feed, join, _native.PUBLIC)
            return run, parts + self._results(self._names(names), 1)
        _refuse_inference(input_feed, names, run.options["argmax"])
        return _generation(), [_parts.part(_native.ROLE_INPUT, None, prompt, 1, _native.PUBLIC)]

    def check(
        self,
        input_feed: Feed = None,
        *,
        prompt: Any = None,
        output_names: Sequence[str] | None = None,
        tolerance: float = 0.01,
        argmax: bool = False,
        join: Join = "rows",
        batch: int | None = None,
    ) -> Report:
        """The report of `trefoil check`. It needs the weights, and all of the data or a prompt.

        A fault raises RangeError, with the remedy. The findings are then in `report`.
        """
        run = _inference(join, batch, argmax)
        order, parts = self._sample(input_feed, prompt, output_names, join, run)
        return self._examine("check", order, parts, {"tolerance": float(tolerance)})

    def calibrate(
        self,
        input_feed: Feed = None,
        save: PathLike | None = None,
        *,
        prompt: Any = None,
        output_names: Sequence[str] | None = None,
        tolerance: float = 0.001,
        headroom: float = 4,
        argmax: bool = False,
        join: Join = "rows",
        batch: int | None = None,
    ) -> Report:
        """Writes the formats of `trefoil calibrate`, for a new session's `formats`. It needs the
        weights, and sample data or a prompt. It returns its figures."""
        run = _inference(join, batch, argmax)
        order, parts = self._sample(input_feed, prompt, output_names, join, run)
        settings = {
            "path": _convert.text_or_none(save),
            "tolerance": float(tolerance),
            "headroom": float(headroom),
        }
        return self._examine("calibrate", order, parts, settings, formats=None)

    def strip(self, path: PathLike) -> None:
        """Writes the copy of the model without its secret weights, for the other parties."""
        self._check_open()
        target = _convert.text(path)
        if any(_native.lib.trf_file_same(file.path, target) for file in self._files):
            raise InputError(f"writing {os.fspath(path)!r} would destroy the model's weights")
        with Parties("plain") as alone:
            key = alone._team.new_key()
            self._open(alone, key, without_weights=True)
            alone._team.run(_jobs.strip, key, target)

    def __enter__(self) -> Session:
        return self
