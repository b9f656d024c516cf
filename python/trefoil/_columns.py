"""From scikit-learn's X, y and their like to the parts of a joint table, with named columns."""

from __future__ import annotations

import math
import numbers
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from trefoil import _convert, _frames, _native, _parts
from trefoil._convert import Array
from trefoil._parts import Part
from trefoil.data import Data
from trefoil.errors import InputError
from trefoil.session import Session

# The name of a column that is given as values, by its argument. A model takes the last two.
NAMES = {"y": "(target)", "sample_weight": "(weight)", "offset": "offset", "exposure": "exposure"}


@dataclass
class JointTable:
    parts: list[Part]
    join: int
    names: dict[str, bytes | None]  # of the column for each argument, such as y


def source_of(given: Any) -> Any:
    return given.source if isinstance(given, Data) else given


def _is_gap(item: Any) -> bool:
    is_pandas_gap = type(item).__name__ in ("NAType", "NaTType")
    return item is None or is_pandas_gap or (isinstance(item, numbers.Real) and math.isnan(item))


def _as_array(source: Any, what: str) -> Array:
    if source is None:
        raise InputError(f"{what} is this process's own, so it cannot be None")
    if hasattr(source, "toarray"):
        raise InputError(f"{what} is sparse: give its toarray(), or the categories as they are")
    if hasattr(source, "detach"):  # a PyTorch tensor
        source = source.detach().cpu()
    if isinstance(source, np.ma.MaskedArray):
        return np.where(source.mask, None, source.data)  # type: ignore[call-overload,no-any-return]
    given = np.asarray(source)
    # In a list with some text, NumPy would spell the numbers out.
    return np.array(source, dtype=object) if given.dtype.kind in "SU" else given


def vector(given: Any, what: str) -> Array:
    """One value for each row."""
    if isinstance(source_of(given), str | os.PathLike):
        raise InputError(f"{what} is values or a column's name: make its file a part of X")
    values = _as_array(source_of(given), what)
    if values.ndim == 0 or values.shape[1:] not in ((), (1,)):
        raise InputError(f"{what} must have one value for each row, not the shape {values.shape}")
    return values.reshape(-1)


def _with_columns(part: Part, columns: Mapping[str, Array]) -> Part:
    """A column of objects is text, unless all that it has are numbers."""
    values = [] if part.values is None else [part.values]
    cells = list(part.cells or [None] * sum(block.shape[1] for block in values))
    for name, column in columns.items():
        if values and len(column) != len(values[0]):
            raise InputError(f"{name} has {len(column)} rows, and its table has {len(values[0])}")
        if column.dtype.kind in "OT":
            items = [None if _is_gap(item) else item for item in column]
            is_text = not all(isinstance(x, numbers.Number | np.bool_ | None) for x in items)
            cells.append(_frames.as_cells(items, [x is None for x in items]) if is_text else None)
            column = np.full(len(items), np.nan) if is_text else np.array(items, dtype=float)
        else:
            cells.append(None)
        values.append(_convert.array(column)[:, None])
    joined = _convert.array(np.hstack(values))
    private = part.private | {"columns": part.private.get("columns", []) + _parts.texts(columns)}
    return replace(part, private=private, values=joined, shape=joined.shape, cells=tuple(cells))


def _load(path: _convert.PathLike) -> Any:
    try:
        return np.load(path, allow_pickle=False)
    except (OSError, ValueError, EOFError) as error:
        reason = getattr(error, "strerror", None) or "it is no plain NumPy array"
        raise InputError(f"cannot read {os.fspath(path)}: {reason}") from None


def _table_part(given: Any, roles: int, prefix: str, features: Sequence[str] | None) -> Part:
    """An array's columns are those `features`, or else are numbered."""
    data = given if isinstance(given, Data) else Data(given)
    part = _parts.part(_native.ROLE_INPUT, None, data, 1, 0)
    if part.path is not None and part.path.lower().endswith(b".npy"):  # its columns need names
        part = replace(part, path=None, csv={})
        data = replace(data, source=_load(data.source) if part.who & roles else None)
    if part.path is not None or not part.who & roles:
        return part
    if _frames.is_pandas(data.source):
        frame = data.source.to_frame() if data.source.ndim == 1 else data.source
        part = _parts.part(_native.ROLE_INPUT, None, replace(data, source=frame), 1, roles, True)
        if "columns" in part.private:
            return part
        array = None
    elif replace(data, source=None, owner=None) != Data():
        raise InputError("an array has no named columns: give a pandas frame or a CSV file")
    else:
        array = _as_array(data.source, "X")
    shape = part.shape if array is None else array.shape
    if len(shape) != 2 or not shape[1]:
        raise InputError(f"X must have rows and columns, not the shape {shape}")
    if features is not None and len(features) != shape[1]:
        raise InputError(f"X has {shape[1]} columns, and the model has {len(features)} features")
    names = features or [f"{prefix}{place}" for place in range(shape[1])]
    if array is None:
        return replace(part, private=part.private | {"columns": _parts.texts(names)})
    return _with_columns(part, dict(zip(names, array.T, strict=True)))


def _add_by_rows(parts: list[Part], what: str, given: Any, roles: int) -> list[Part]:
    if not isinstance(given, list | tuple) or len(given) != len(parts):
        raise InputError(f"{what} must be a column's name, or a list with values for each part")
    added = []
    for part, one in zip(parts, given, strict=True):
        if _owner_of(one, part) != part.who:
            raise InputError(f"each part of {what} belongs to the owner of its rows")
        if part.who & roles and part.values is None:
            raise InputError(f"{what} must be a column's name, where files are joined by rows")
        is_held = part.who & roles
        added.append(_with_columns(part, {NAMES[what]: vector(one, what)}) if is_held else part)
    return added


def _owner_of(given: Any, usual: Part) -> int:
    if isinstance(given, Data) and given.owner is not None:
        return _parts.part(_native.ROLE_INPUT, None, Data(None, given.owner), 1, 0).who
    return usual.who


def _extra_parts(first: Part, values: Mapping[str, Any], roles: int) -> list[Part]:
    """One more part for each owner of these values. By default that is the owner of `first`."""
    parts: dict[int, Part] = {}
    for what, given in values.items():
        who = _owner_of(given, first)
        part = parts.setdefault(who, Part(_native.ROLE_INPUT, None, who))
        if who & roles:
            column = vector(given, what)
            if who == first.who and first.values is not None:
                if len(column) != first.shape[0]:
                    raise InputError(f"{what} has {len(column)} rows, and X has {first.shape[0]}")
                ids = {"ids": first.private["ids"]} if "ids" in first.private else {}
                part = replace(part, private=part.private | ids)
            parts[who] = _with_columns(part, {NAMES[what]: column})
    return list(parts.values())


def joint_table(
    X: Any, join: str, roles: int, features: Sequence[str] | None = None, **columns: Any
) -> JointTable:
    """Each of the `columns` is None, the name of one of X's, or values.

    The number of parts and their owners follow from what all parties know.
    """
    how = _convert.choice(join, "join", _convert.JOINS)
    if isinstance(X, Mapping):
        raise InputError("X is a frame, an array, a file, a Data, or a list of those")
    given = [one for _, one in _parts.named(X, join)]
    side_by_side = len(given) > 1 and join == "columns"
    parts = [
        _table_part(one, roles, f"x{number}_", None)
        if side_by_side
        else _table_part(one, roles, "x", features)
        for number, one in enumerate(given)
    ]
    values = {what: one for what, one in columns.items() if not isinstance(one, str | None)}
    names = {what: NAMES[what] if what in values else one for what, one in columns.items()}
    if len(parts) > 1 and join == "rows":
        for what, one in values.items():
            parts = _add_by_rows(parts, what, one, roles)
    elif values:
        parts, how = parts + _extra_parts(parts[0], values, roles), _native.JOIN_COLUMNS
    return JointTable(parts, how, {k: _convert.text_or_none(v) for k, v in names.items()})


def for_model(
    session: Session, features: Sequence[str] | None, X: Any, join: str, **columns: Any
) -> JointTable:
    """The same, to be scored. The model would ignore an offset that it does not take."""
    inputs = [one.name for one in session.get_inputs()]
    for what in "offset", "exposure":
        name = columns[what] if isinstance(columns[what], str) else NAMES[what]
        if columns[what] is not None and name not in inputs[len(features or ()) :]:
            raise InputError(f"the model has no {what} {name!r}: it takes {', '.join(inputs)}")
    return joint_table(X, join, session.parties._team.roles, features, **columns)


def _pieces(given: Any, part_count: int, join: str) -> list[Any]:
    """Parts that are joined by rows may each have their own values."""
    is_list = part_count > 1 and join == "rows" and isinstance(given, list | tuple)
    return list(given) if is_list and len(given) == part_count else [given]


def target_parts(table: JointTable, y: Any, join: str, roles: int) -> list[Part]:
    """For an evaluation, which keeps parts that bear the target's name from the model."""
    return [
        replace(part, name=_convert.text(NAMES["y"]))
        for one, rows in zip(_pieces(y, len(table.parts), join), table.parts, strict=False)
        for part in _extra_parts(rows, {"y": one}, roles)
    ]


def in_memory(X: Any, given: Any, join: str, what: str) -> list[Array]:
    """The pieces of a column that this process has as values, or in frames."""
    tables = [source_of(one) for one in _parts.each_of(X)]
    if isinstance(given, str):
        frames = [t for t in tables if _frames.is_pandas(t) and given in getattr(t, "columns", ())]
        return [vector(frame[given], what) for frame in frames]
    pieces = _pieces(given, len(tables), join)
    return [vector(one, what) for one in pieces if source_of(one) is not None]
