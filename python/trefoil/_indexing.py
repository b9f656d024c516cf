"""tensor[index], by NumPy's rules, with at most one array among the indices."""

from typing import Any

import numpy as np

from trefoil import _convert
from trefoil.errors import InputError
from trefoil.tensor import Operand, Tensor, apply

_END = 2**63 - 1


def _slice(x: Tensor, axis: int, part: slice) -> Tensor:
    if any(isinstance(limit, Tensor) for limit in (part.start, part.stop, part.step)):
        raise InputError("a slice cannot have secret limits: index with start + np.arange(length)")
    if part == slice(None):
        return x
    step = 1 if part.step is None else _convert.int64(part.step, "a step")
    first, last = (0, _END) if step > 0 else (_END, -_END)
    start = first if part.start is None else _convert.int64(part.start, "a slice's start")
    stop = last if part.stop is None else _convert.int64(part.stop, "a slice's stop")
    return apply("slice", [x], axis, start, stop, step)


def _positions(item: Operand, size: int) -> Any:
    """Integers, as a tensor or an array."""
    if isinstance(item, Tensor):
        if item.dtype == bool:
            raise InputError("a secret mask would make the shape secret: use np.where")
        return item
    positions = _convert.array(item)
    if positions.dtype != bool:
        return positions
    if positions.shape != (size,):
        raise InputError(f"a mask must have the shape ({size},) of one axis, not {positions.shape}")
    return np.flatnonzero(positions)


def _without_ellipsis(items: list[Any], rank: int) -> list[Any]:
    ellipses = [place for place, item in enumerate(items) if item is Ellipsis]
    used = sum(item is not None for item in items) - len(ellipses)
    if len(ellipses) > 1 or used > rank:
        raise InputError(f"too many indices for a tensor of rank {rank}")
    at = ellipses[0] if ellipses else len(items)
    return items[:at] + [slice(None)] * (rank - used) + items[at + 1 :]


def select(x: Tensor, index: Any) -> Tensor:
    items = list(index) if isinstance(index, tuple) else [index]
    axis = 0
    array_axes = range(0)  # those of the result that come from an array of indices
    for item in _without_ellipsis(items, x.ndim):
        if item is None:
            x = x.reshape((*x.shape[:axis], 1, *x.shape[axis:]))
            axis += 1
        elif isinstance(item, slice):
            x = _slice(x, axis, item)
            axis += 1
        else:
            positions = _positions(item, x.shape[axis])
            if positions.ndim and array_axes:
                raise InputError("only one index may be an array: index one axis after another")
            array_axes = array_axes or range(axis, axis + positions.ndim)
            x = x.take(positions, axis)
            axis += positions.ndim

    # If anything stands between the array and an integer, NumPy puts the array's axes first.
    places = [
        place
        for place, item in enumerate(items)
        if not (item is None or item is Ellipsis or isinstance(item, slice))
    ]
    if array_axes and places[-1] - places[0] >= len(places):
        x = x.transpose([*array_axes, *(n for n in range(x.ndim) if n not in array_axes)])
    return x
