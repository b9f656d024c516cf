"""Parameters: named values that stay shared at the parties from run to run."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from trefoil import _convert, _graph, _native, _stored
from trefoil._convert import ShapeLike
from trefoil._graph import Node, Type
from trefoil._runner import Runner, for_owner, one_of
from trefoil._stored import Description
from trefoil.errors import InputError
from trefoil.tensor import Operand, Tensor, node_of, runner_of


@dataclass(frozen=True, kw_only=True)
class Attributes:
    """How optimizers treat a parameter."""

    trainable: bool = True
    learning_rate_factor: float = 1.0
    l1: float = 0.0  # l1 * sign(w) + l2 * w joins its gradient
    l2: float = 0.0
    need_clip: bool = True  # whether gradient clipping takes it in
    model_average: bool = False  # the parameter NAME:average keeps the running mean of its values
    distributed: bool = False  # kept and reported only: every parameter is shared here


@dataclass(frozen=True)
class Uniform:
    """First values that are uniform in +-limit, and known to no party."""

    limit: float


Initializer: TypeAlias = Literal["xavier"] | Uniform | ArrayLike | None


class Parameter(Tensor):
    """A tensor that stands for what the parameter holds at the time of each run."""

    def __init__(self, runner: Runner, description: Description) -> None:
        name, shape, _, fields = self._description = description
        node = Node("parameter", (), (name, shape, tuple(fields.items())))
        super().__init__(runner, node, Type(shape, _native.REAL))

    @property
    def name(self) -> str:
        return self._description.name

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type that it was made with. Like any real, it is revealed as float64."""
        narrow = self._description.fields["dtype"] == _native.F32
        return np.dtype(np.float32 if narrow else np.float64)

    @property
    def device(self) -> str:
        return {kind: name for name, kind in _convert.DEVICES.items()}[self._description.device]

    @property
    def attributes(self) -> Attributes:
        fields = self._description.fields
        same = "learning_rate_factor", "l1", "l2", "model_average", "distributed"
        return Attributes(
            trainable=not fields["frozen"],
            need_clip=not fields["no_clip"],
            **{name: fields[name] for name in same},
        )

    def write(self, values: ArrayLike | None, *, owner: int) -> None:
        """Replaces its values by the owner's. The other parties of a cluster may give None."""
        owner = _convert.party_number(owner)
        self._runner.team.run(
            _stored.write,
            self._description,
            owner,
            each=lambda roles: for_owner(owner, values, roles),
        )

    def assign(self, value: Operand) -> None:
        """Computes the value now, and keeps it shared as the parameter's."""
        runner = runner_of([self, value])
        runner.run([], [], 0, Node("assign", [self._node, node_of(value)], ()))

    def __deepcopy__(self, memo: dict[int, Any]) -> Parameter:
        """An independent parameter, named copyN.NAME."""
        # Two objects may stand for one parameter, so the memo goes by name.
        copies: dict[str, Parameter] = memo.setdefault(id(self._runner), {})
        if self.name not in copies:
            (copies[self.name],) = copy_parameters([self], f"copy{next(self._runner.copies)}.")
        return copies[self.name]

    def __repr__(self) -> str:
        return f"<secret Parameter {self.name!r} of shape {self.shape} and type {self.dtype}>"


def _initializer_fields(init: Initializer) -> dict[str, Any]:
    if isinstance(init, Uniform):
        return {"init": _native.INIT_UNIFORM, "value": float(init.limit)}
    if isinstance(init, str) and init == "xavier":
        return {"init": _native.INIT_XAVIER}
    if isinstance(init, int | float | np.number):
        return {"init": _native.INIT_CONSTANT, "value": float(init)}
    raise InputError("init must be a number, 'xavier', a Uniform, or an array with its owner=")


def create(
    runner: Runner,
    name: str,
    shape: ShapeLike,
    dtype: DTypeLike,
    init: Initializer,
    owner: int | None,
    attributes: Attributes,
) -> Parameter:
    if ":" in name:
        raise InputError("names with a colon are kept for the optimizers' state")
    if dtype is None or np.dtype(dtype) not in (np.float32, np.float64):
        raise InputError(f"the parameter {name!r} needs the type float32 or float64")
    if attributes.learning_rate_factor == 0:
        raise InputError("the learning-rate factor cannot be 0: use trainable=False")
    fields: dict[str, Any] = vars(attributes) | {"dtype": _convert.DTYPES[np.dtype(dtype)]}
    fields["frozen"], fields["no_clip"] = not fields.pop("trainable"), not fields.pop("need_clip")
    if owner is None:
        fields |= _initializer_fields(init)
    else:
        owner = _convert.party_number(owner)

    def values(roles: int) -> tuple[Any]:
        return (
            (None,) if owner is None or isinstance(init, Uniform) else for_owner(owner, init, roles)
        )

    sizes = _convert.dimensions(shape)
    results = runner.team.run(_stored.create, name, sizes, fields, owner, each=values)
    return Parameter(runner, one_of(results))


def by_name(runner: Runner) -> dict[str, Parameter]:
    # What has no dimension is an optimizer's public count.
    return {
        found.name: Parameter(runner, found)
        for found in one_of(runner.team.run(_stored.describe_all))
        if found.shape and found.name != _graph.OVERFLOW_PARAMETER
    }


def _names(parameters: Sequence[Parameter]) -> list[str]:
    if not all(isinstance(parameter, Parameter) for parameter in parameters):
        raise InputError("this takes a list of parameters")
    return [parameter.name for parameter in parameters]


def copy_parameters(parameters: Sequence[Parameter], prefix: str) -> list[Parameter]:
    """Independent copies, named prefix + name. One that is listed twice is copied once."""
    runner = runner_of(parameters)
    results = runner.team.run(_stored.copy, _names(parameters), _convert.text(prefix))
    return [Parameter(runner, description) for description in one_of(results)]


def parameters_to_vector(parameters: Sequence[Parameter], name: str) -> Parameter:
    """Puts their values end to end, exactly, into the parameter `name`, made if need be."""
    runner = runner_of(parameters)
    results = runner.team.run(_stored.to_vector, _names(parameters), _convert.text(name))
    return Parameter(runner, one_of(results))


def vector_to_parameters(vector: Parameter, parameters: Sequence[Parameter]) -> None:
    """The reverse of parameters_to_vector."""
    name, *names = _names([vector, *parameters])
    runner_of([vector, *parameters]).team.run(_stored.from_vector, names, _convert.text(name))
