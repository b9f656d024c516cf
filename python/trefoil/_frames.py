"""A pandas frame as an array with names and ids. The package never imports pandas itself."""

import sys
from typing import Any

import numpy as np

from trefoil._convert import Array
from trefoil.data import Data
from trefoil.errors import InputError, RangeError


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


def convert(data: Data) -> tuple[Array, list[str] | None, list[str] | None]:
    """The values, the names of their columns, and the ids of their rows."""
    is_series = data.source.ndim == 1
    frame = data.source.to_frame() if is_series else data.source
    ids = None if data.id is None else _ids(frame, data.id)
    features = _features(frame, data)
    _check(features)
    values = features.to_numpy(dtype=np.float64)
    named = not is_series and list(frame.columns) != list(range(frame.shape[1]))
    return (
        values.reshape(-1) if is_series else values,
        [str(label) for label in features.columns] if named else None,
        ids,
    )
