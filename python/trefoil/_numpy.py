"""NumPy's functions that take secret tensors."""

import functools
from collections.abc import Iterable
from typing import Any

import numpy as np

from trefoil import _convert
from trefoil._convert import ShapeLike
from trefoil.errors import InputError
from trefoil.tensor import NUMPY_FUNCTIONS, Operand, Tensor, apply, axis_numbers, bitwise

_OPS = {
    np.add: "add",
    np.subtract: "sub",
    np.multiply: "mul",
    np.divide: "div",
    np.negative: "neg",
    np.floor: "floor",
    np.matmul: "matmul",
    np.less: "less",
    np.less_equal: "less_equal",
    np.greater: "greater",
    np.greater_equal: "greater_equal",
    np.equal: "equal",
    np.not_equal: "not_equal",
    np.logical_not: "not",
    np.logical_and: "and",
    np.logical_or: "or",
    np.logical_xor: "xor",
    np.absolute: "abs",
    np.maximum: "maximum",
    np.minimum: "minimum",
    np.exp: "exp",
    np.log: "log",
    np.reciprocal: "reciprocal",
    np.sqrt: "sqrt",
    np.tanh: "tanh",
    np.sin: "sin",
    np.cos: "cos",
}
_BITWISE_OPS = {np.invert: "not", np.bitwise_and: "and", np.bitwise_or: "or", np.bitwise_xor: "xor"}
_METHODS = "sum mean max min argmax argmin reshape ravel squeeze transpose swapaxes take"


def _op(op: str, *operands: Operand) -> Tensor:
    return apply(op, operands)


def _power(x: Operand, exponent: Any) -> Any:
    return x**exponent if isinstance(x, Tensor) else NotImplemented


def _where(condition: Operand, x: Operand, y: Operand) -> Tensor:
    return apply("where", [condition, x, y])


def _clip(a: Operand, a_min: Operand | None = None, a_max: Operand | None = None) -> Any:
    raised: Any = a if a_min is None else np.maximum(a, a_min)
    return raised if a_max is None else np.minimum(raised, a_max)


def _dot(a: Operand, b: Operand) -> Tensor:
    if not {np.ndim(a), np.ndim(b)} <= {1, 2}:
        raise InputError("np.dot takes vectors and matrices here: use @ or *")
    return apply("matmul", [a, b])


def _broadcast_to(array: Tensor, shape: ShapeLike) -> Tensor:
    return apply("broadcast_to", [array], _convert.dimensions(shape))


def _expand_dims(a: Tensor, axis: int | Iterable[int]) -> Tensor:
    shape = list(a.shape)
    for number in sorted(axis_numbers(axis, a.ndim + len(_convert.dimensions(axis)))):
        shape.insert(number, 1)
    return a.reshape(shape)


def _concatenate(arrays: Iterable[Operand], axis: int = 0) -> Tensor:
    return apply("concat", list(arrays), _convert.whole(axis, "the axis"))


def _stack(arrays: Iterable[Operand], axis: int = 0) -> Tensor:
    return _concatenate([np.expand_dims(x, axis) for x in arrays], axis)


def _pad(array: Tensor, pad_width: Any, mode: str = "constant") -> Tensor:
    if mode != "constant":
        raise InputError("np.pad adds only zeros to a secret tensor")
    widths = np.broadcast_to(pad_width, (array.ndim, 2))
    return apply("pad", [array], *map(_convert.dimensions, widths.T))


def _sorting(op: str, a: Tensor, axis: int | None = -1) -> Tensor:
    if axis is None:
        return _sorting(op, a.ravel())
    return apply(op, [a], _convert.whole(axis, "the axis"), False)


NUMPY_FUNCTIONS.update({ufunc: functools.partial(_op, op) for ufunc, op in _OPS.items()})
NUMPY_FUNCTIONS.update({f: functools.partial(bitwise, op) for f, op in _BITWISE_OPS.items()})
NUMPY_FUNCTIONS.update({getattr(np, name): getattr(Tensor, name) for name in _METHODS.split()})
NUMPY_FUNCTIONS.update(
    {
        np.amax: Tensor.max,
        np.amin: Tensor.min,
        np.positive: Tensor.__pos__,
        np.square: lambda x: x * x,
        np.power: _power,
        np.shape: lambda a: a.shape,
        np.ndim: lambda a: a.ndim,
        np.size: lambda a: a.size,
        np.where: _where,
        np.clip: _clip,
        np.dot: _dot,
        np.broadcast_to: _broadcast_to,
        np.expand_dims: _expand_dims,
        np.concatenate: _concatenate,
        np.stack: _stack,
        np.pad: _pad,
        np.sort: functools.partial(_sorting, "sort"),
        np.argsort: functools.partial(_sorting, "argsort"),
    }
)
