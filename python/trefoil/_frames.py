"""A pandas frame or an array of strings as a table. The package never imports pandas itself."""

import math
import sys
from dataclasses import dataclass
from typing import Any

import numpy as np

from trefoil._convert import Array
from trefoil.data import Data
from trefoil.errors import InputError, RangeError

Cells = list[bytes | None]  # a column of text, with None for a gap

_NUMBERS = {"floating", "integer", "mixed-integer-float", "decimal", "boolean", "empty"}


@dataclass(frozen=True)
class Table:
    """What a trf_data holds of a table."""

    values: Array  # NaN in gaps and in columns of text
    names: list[str] | None = None
    ids: list[str] | None = None
    texts: tuple[Cells | None, ...] | None = None  # for each column, if any is text


def is_pandas(source: object) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(source, pandas.DataFrame | pandas.Series)


def _place_of(frame: Any, name: str) -> int:
    places = [place for place, label in enumerate(frame.columns) if label == name]
    if len(places) != 1:
        how_many = "several columns" if places else "no column"
        raise InputError(f"the frame has {how_many} named {name!r}")
    return places[0]


def _ids(frame: Any, name: str) -> list[str]:
    """A missing id is empty, which the library refuses."""
    if name in frame.index.names and name not in frame.columns:
        cells = frame.index.get_level_values(name)
    else:
        cells = frame.iloc[:, _place_of(frame, name)]
    ids = ["" if gap else str(cell) for cell, gap in zip(cells, cells.isna(), strict=True)]
    if any("\0" in one for one in ids):
        raise InputError(f"an id in the column {name!r} holds a NUL character")
    return ids


def _features(frame: Any, data: Data) -> Any:
    if data.columns is None:
        left_out = {_place_of(frame, name) for name in data.exclude or ()}
        places = [place for place in range(frame.shape[1]) if place not in left_out]
    else:
        places = [_place_of(frame, name) for name in data.columns]
    labels = list(frame.columns)
    return frame.iloc[:, [place for place in places if data.id is None or labels[place] != data.id]]


def _check(features: Any) -> None:
    """pandas' own errors would quote the values."""
    for label, dtype in features.dtypes.items():
        if dtype.kind not in "fiub":
            raise InputError(
                f"the column {label!r} holds {dtype}, not numbers: convert it, or name it in "
                "Data's id or exclude"
            )
    gaps = features.isna().to_numpy()
    if gaps.any():
        row, column = np.argwhere(gaps)[0]
        raise RangeError(
            f"the column {features.columns[column]!r} has no value at position {row}; the frame "
            f"has {gaps.sum()} such gaps in all"
        )


def as_cells(items: Any, gaps: Any) -> Cells:
    cells = [
        None if gap else item if isinstance(item, bytes) else str(item).encode(errors="replace")
        for item, gap in zip(items, gaps, strict=True)
    ]
    if any(cell and b"\0" in cell for cell in cells):
        raise InputError("a cell of text holds a NUL character")
    return cells


def _raw_table(features: Any, listed: set[int]) -> tuple[Array, tuple[Cells | None, ...] | None]:
    kind_of = sys.modules["pandas"].api.types.infer_dtype
    values = np.full(features.shape, np.nan)
    texts: list[Cells | None] = []
    for place, (_, column) in enumerate(features.items()):
        if place in listed:  # gaps turn a column of whole codes into floats
            codes = [int(x) if isinstance(x, float) and x.is_integer() else x for x in column]
            texts.append(as_cells(codes, column.isna().tolist()))
        elif column.dtype.kind in "fiub" or kind_of(column) in _NUMBERS:
            values[:, place] = column.to_numpy(dtype=np.float64, na_value=np.nan)
            texts.append(None)
        else:
            texts.append(as_cells(column.tolist(), column.isna().tolist()))
    return values, tuple(texts) if any(cells is not None for cells in texts) else None


def convert(data: Data, raw: bool) -> Table:
    """A frame or a series. Only with `raw` may it have gaps and text."""
    is_series = data.source.ndim == 1
    frame = data.source.to_frame() if is_series else data.source
    ids = None if data.id is None else _ids(frame, data.id)
    features = _features(frame, data)
    if raw:
        values, texts = _raw_table(
            features, {_place_of(features, name) for name in data.text or ()}
        )
    else:
        _check(features)
        values, texts = features.to_numpy(dtype=np.float64), None
    named = not is_series and list(frame.columns) != list(range(frame.shape[1]))
    names = [str(label) for label in features.columns] if named else None
    return Table(values.reshape(-1) if is_series else values, names, ids, texts)


def convert_strings(source: Any) -> Table | None:
    """An array of strings, in which None and NaN are gaps. None if it holds no strings."""
    given = np.asarray(source)
    if given.dtype.kind not in "OSUT" or not given.size:
        return None
    if not isinstance(source, np.ndarray):  # NumPy would spell out a NaN among strings
        given = np.array(source, dtype=object)
    columns = given.reshape(len(given) if given.ndim else 1, -1).T.tolist()
    texts = tuple(
        as_cells(items, [x is None or (isinstance(x, float) and math.isnan(x)) for x in items])
        for items in columns
    )
    return Table(np.full(given.shape, np.nan), texts=texts)
