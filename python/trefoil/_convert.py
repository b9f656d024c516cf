"""From Python's values to the library's. ctypes would wrap or cut a bad one without a word."""

from __future__ import annotations

import math
import numbers
import operator
import os
from collections.abc import Iterable, Mapping
from typing import Any, SupportsIndex, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from trefoil import _native
from trefoil.errors import InputError

Array: TypeAlias = NDArray[Any]
PathLike: TypeAlias = str | os.PathLike[str]
ShapeLike: TypeAlias = SupportsIndex | Iterable[SupportsIndex]
Who: TypeAlias = int | Iterable[int]  # one party, or several

DTYPES: dict[np.dtype[Any], int] = {
    np.dtype(np.float32): _native.F32,
    np.dtype(np.float64): _native.F64,
    np.dtype(np.int32): _native.I32,
    np.dtype(np.int64): _native.I64,
    np.dtype(np.uint8): _native.U8,
    np.dtype(np.bool_): _native.BOOL,
}
KIND_OF_LETTER = {"f": _native.REAL, "i": _native.INTEGER, "u": _native.INTEGER, "b": _native.BIT}
DTYPE_OF_KIND: dict[int, np.dtype[Any]] = {
    _native.REAL: np.dtype(np.float64),
    _native.INTEGER: np.dtype(np.int64),
    _native.BIT: np.dtype(np.bool_),
}
DEVICES = {"cpu": _native.DEVICE_CPU, "cuda": _native.DEVICE_CUDA}
JOINS = {"rows": _native.JOIN_ROWS, "columns": _native.JOIN_COLUMNS}


def whole(value: Any, what: str, least: int = -(2**31), most: int = 2**31 - 1) -> int:
    """A whole number, by default one that fits an int."""
    try:
        number = operator.index(value)
    except TypeError:
        raise InputError(f"{what} must be a whole number, not {type(value).__name__}") from None
    if not least <= number <= most:
        raise InputError(f"{what} must be from {least} to {most}, not {number}")
    return number


def int64(value: Any, what: str) -> int:
    return whole(value, what, -(2**63), 2**63 - 1)


def real(value: Any, what: str) -> float:
    """A finite number, 0 or more."""
    if not isinstance(value, numbers.Real) or not 0 <= float(value) < math.inf:
        raise InputError(f"{what} must be a number, 0 or more, not {value!r}")
    return float(value)


def timeout(seconds: float) -> float:
    if not seconds > 0:
        raise InputError("the timeout must be above 0")
    return float(seconds)


def choice(word: str, what: str, choices: Mapping[str, int]) -> int:
    if word not in choices:
        raise InputError(f"{what} must be {' or '.join(map(repr, choices))}, not {word!r}")
    return choices[word]


def text(value: PathLike) -> bytes:
    """A name or a path."""
    encoded = os.fsencode(value)
    if b"\0" in encoded:
        raise InputError(f"{value!r} holds a NUL character")
    return encoded


def text_or_none(value: PathLike | None) -> bytes | None:
    return None if value is None else text(value)


def party_number(value: Any) -> int:
    return whole(value, "a party's number", 0, 2)


def party_set(who: Who) -> int:
    """A trf_parties."""
    numbers = who if isinstance(who, Iterable) else [who]
    members = sum({1 << party_number(number) for number in numbers})
    if not members:
        raise InputError("name at least one party")
    return members


def dimensions(shape: ShapeLike) -> tuple[int, ...]:
    sizes = tuple(shape) if isinstance(shape, Iterable) else (shape,)
    if len(sizes) > _native.MAX_RANK:
        raise InputError(f"a tensor has at most {_native.MAX_RANK} dimensions, not {len(sizes)}")
    return tuple(int64(size, "a dimension") for size in sizes)


def c_shape(shape: ShapeLike) -> _native.Shape:
    sizes = dimensions(shape)
    return _native.Shape(rank=len(sizes), dims=sizes)


def kind_of(dtype: np.dtype[Any]) -> int:
    if dtype.kind not in KIND_OF_LETTER:
        raise InputError(f"values must be real numbers, integers or booleans, not of type {dtype}")
    return KIND_OF_LETTER[dtype.kind]


def array(values: ArrayLike) -> Array:
    """Dense, row-major and of a type in DTYPES. An array that is all that is not copied."""
    if isinstance(values, np.ma.MaskedArray) and values.mask.any():
        raise InputError("an array with masked elements has gaps: fill them first")
    given = np.asarray(values)
    widest = DTYPE_OF_KIND[kind_of(given.dtype)]
    if given.dtype.kind == "u" and given.itemsize == 8 and given.max(initial=0) >> np.uint64(63):
        raise InputError("an unsigned integer is too large for int64")
    return np.require(given, given.dtype if given.dtype in DTYPES else widest, ["C", "A"])


def c_array(values: Array) -> tuple[int, int, int]:
    """The type, address and count of a result of array(), which must outlive their use."""
    return DTYPES[values.dtype], values.ctypes.data, values.size
