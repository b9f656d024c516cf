"""What a job reads and writes, and whose that is."""

from __future__ import annotations

from collections.abc import Collection, Set
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal

from trefoil.errors import InputError


@dataclass(frozen=True)
class Data:
    """An array, a pandas frame or a file, with the party that has it or gets it.

    source: a file is .npy, .csv, .onnx or a sharing, NAME.shares. On a cluster only the owner's
        source is looked at, so the others may give None.
    owner: 0, 1, 2 or "public". The default is party 0 for a model, and party 1 for all else.
    id: the column of a frame or a CSV file that names its rows. It is no feature.
    columns, exclude: the columns to take, in that order, or those to leave out.
    text: columns that hold categories, even if those are numbers, or are many.
    header, delimiter, decimal, skip_rows, encoding: for a CSV file, as the command's options.
    """

    source: Any = field(default=None, repr=False)
    owner: int | Literal["public"] | None = None
    _: KW_ONLY
    id: str | None = None
    columns: Collection[str] | None = None
    exclude: Collection[str] | None = None
    text: Collection[str] | None = None
    header: bool | None = None
    delimiter: str | None = None
    decimal: str | None = None
    skip_rows: int = 0
    encoding: str | None = None

    def __post_init__(self) -> None:
        if self.columns is not None and self.exclude is not None:
            raise InputError("give columns or exclude, not both")
        if isinstance(self.columns, str | Set) or isinstance(self.exclude, str):
            raise InputError("columns and exclude are lists of names")
        if isinstance(self.text, str):
            raise InputError("text is a list of names")
        for option in "columns", "exclude", "text":
            if (names := getattr(self, option)) is not None:
                object.__setattr__(self, option, tuple(names))
        if self.columns == ():
            raise InputError("columns must name at least one")
