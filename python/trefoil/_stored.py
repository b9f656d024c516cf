"""A party's steps for the parameters that it holds."""

import ctypes
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from trefoil import _convert, _native, _plans
from trefoil._convert import Array
from trefoil._graph import Instruction
from trefoil._native import lib
from trefoil._party import Party
from trefoil.errors import InputError

_KEPT_FIELDS = "dtype frozen no_clip model_average distributed learning_rate_factor l1 l2"


class Description(NamedTuple):
    name: str
    shape: tuple[int, ...]
    device: int
    fields: dict[str, Any]  # of the trf_parameter_options by which a graph asks for it


def _description(info: _native.ParameterInfo) -> Description:
    fields = {name: getattr(info.options, name) for name in _KEPT_FIELDS.split()}
    fields |= {"init": _native.INIT_EXISTING, "fraction_bits": info.fraction_bits}
    name = info.name.decode(errors="surrogateescape")
    return Description(name, info.shape.as_tuple(), info.device, fields)


def _find(party: Party, name: bytes) -> Description | None:
    info = _native.ParameterInfo()
    found = lib.trf_parameter_find(party.handle, name, ctypes.byref(info))
    return _description(info) if found else None


def describe_all(party: Party) -> list[Description]:
    info = _native.ParameterInfo()
    found: list[Description] = []
    while lib.trf_parameter_at(party.handle, len(found), ctypes.byref(info)):
        found.append(_description(info))
    return found


def _values_for(
    party: Party, shape: tuple[int, ...], owner: int, given: Array | None
) -> Array | None:
    type_, values = _plans.announce(party, owner, given)
    if type_.shape != shape:
        raise InputError(f"the parameter has the shape {shape}, and the values {type_.shape}")
    return values


def create(
    party: Party,
    name: str,
    shape: tuple[int, ...],
    fields: dict[str, Any],
    owner: int | None,
    given: Array | None,
) -> Description | None:
    if _find(party, _convert.text(name)):
        raise InputError(f"there already is a parameter {name!r}")
    if owner is not None:
        fields = fields | {"init": _native.INIT_ARRAY, "owner": 1 << owner}
        values = _values_for(party, shape, owner, given)
        if values is not None:
            values = values.astype("float32" if fields["dtype"] == _native.F32 else "float64")
            fields["data"] = values.ctypes.data
    source = Instruction("parameter", (), (name, shape, tuple(fields.items())))
    with _plans.plan_to_keep(party, source) as plan:
        party.check(lib.trf_setup(plan))
    return _find(party, _convert.text(name))


def write(party: Party, target: Description, owner: int, given: Array | None) -> None:
    values = _values_for(party, target.shape, owner, given)
    unknown = _native.F64, None, math.prod(target.shape)
    data = unknown if values is None else _convert.c_array(values)
    party.check(
        lib.trf_parameter_write(party.handle, _convert.text(target.name), 1 << owner, *data)
    )


def _c_names(names: Sequence[str]) -> tuple[Any, int]:
    return (ctypes.c_char_p * len(names))(*map(_convert.text, names)), len(names)


def copy(party: Party, names: Sequence[str], prefix: bytes) -> list[Description | None]:
    copies = (ctypes.c_char_p * len(names))()
    party.check(lib.trf_parameters_copy(party.handle, *_c_names(names), prefix, copies))
    return [_find(party, name or b"") for name in copies]


def to_vector(party: Party, names: Sequence[str], vector: bytes) -> Description | None:
    party.check(lib.trf_parameters_to_vector(party.handle, *_c_names(names), vector))
    return _find(party, vector)


def from_vector(party: Party, names: Sequence[str], vector: bytes) -> None:
    party.check(lib.trf_parameters_from_vector(party.handle, *_c_names(names), vector))
