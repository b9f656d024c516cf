"""What a job reads and writes, and whose that is."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal


@dataclass(frozen=True)
class Data:
    """An array, a pandas frame or a file, with the party that has it or gets it.

    source: a file is .npy, .csv, .onnx or a sharing, NAME.shares. On a cluster only the owner's
        source is looked at, so the others may give None.
    owner: 0, 1, 2 or "public". The default is party 0 for a model, and party 1 for all else.
    id: the column of a frame or a CSV file that names its rows. It is no feature.
    columns, exclude: the columns to take, in that order, or those to leave out.
    header, delimiter, decimal, skip_rows, encoding: for a CSV file, as the command's options.
    """

    source: Any = field(default=None, repr=False)
    owner: int | Literal["public"] | None = None
    _: KW_ONLY
    id: str | None = None
    columns: Sequence[str] | None = None
    exclude: Sequence[str] | None = None
    header: bool | None = None
    delimiter: str | None = None
    decimal: str | None = None
    skip_rows: int = 0
    encoding: str | None = None
