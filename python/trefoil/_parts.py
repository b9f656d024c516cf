"""From what a user gives for a job's data to the trf_data of each party."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from trefoil import _convert, _frames, _native
from trefoil._convert import Array, Who
from trefoil.data import Data
from trefoil.errors import InputError


def texts(items: Iterable[str]) -> list[bytes]:
    """One text stands for a list of one."""
    return [_convert.text(item) for item in ([items] if isinstance(items, str) else items)]


def chosen(output_names: Iterable[str] | None) -> list[str]:
    """No names stand for all outputs."""
    if isinstance(output_names, str):
        raise InputError("output_names is a list of names, or None for all")
    return list(output_names or ())


def c_fields(fields: Mapping[str, Any]) -> dict[str, Any]:
    """A struct's fields, with each list of texts as a C array."""
    return {
        name: (ctypes.c_char_p * len(value))(*value) if isinstance(value, list) else value
        for name, value in fields.items()
    }


@dataclass(frozen=True)
class Part:
    """One trf_data. All but `private`, `csv`, `values` and `cells` is for every party."""

    role: int
    name: bytes | None
    who: int  # 0 for a sharing
    path: bytes | None = None
    private: dict[str, Any] = field(default_factory=dict)  # more of its fields
    csv: dict[str, Any] = field(default_factory=dict)
    values: Array | None = field(default=None, repr=False)
    shape: tuple[int, ...] = ()
    cells: tuple[_frames.Cells | None, ...] | None = field(default=None, repr=False)  # its texts

    def seen_by(self, roles: int) -> Part:
        return self if self.who & roles else Part(self.role, self.name, self.who, self.path)

    def struct(self) -> _native.Data:
        """The part must outlive it."""
        data = _native.Data(
            name=self.name,
            who=self.who,
            path=self.path,
            shape=_convert.c_shape(self.shape),
            csv=ctypes.pointer(_native.ReaderOptions(**c_fields(self.csv))),
            **c_fields(self.private),
        )
        if self.values is not None:
            data.dtype, data.values, _ = _convert.c_array(self.values)
        if self.cells is not None:
            columns: list[Any] = [(ctypes.c_char_p * len(c))(*c) if c else None for c in self.cells]
            data.texts = (_native.Texts * len(columns))(*columns)
        return data


def _text_fields(data: Data) -> dict[str, Any]:
    listed = texts(data.text or ())
    return {"text_columns": listed, "text_column_count": len(listed)} if listed else {}


def _csv_fields(data: Data) -> dict[str, Any]:
    fields: dict[str, Any] = {"skip_rows": _convert.int64(data.skip_rows, "skip_rows")}
    if names := data.columns or data.exclude:
        chosen = texts(names)
        fields |= {"columns": chosen, "column_count": len(chosen), "all_but": not data.columns}
    if data.header is not None:
        fields["header"] = _native.HEADER_PRESENT if data.header else _native.HEADER_ABSENT
    for name in "id", "encoding", "delimiter", "decimal":
        if (text := getattr(data, name)) is not None:
            fields[name] = _convert.text(text)
    if any(len(fields.get(name, b",")) != 1 for name in ("delimiter", "decimal")):
        raise InputError("a delimiter or a decimal mark is one character")
    return fields | _text_fields(data)


def _with_values(part: Part, data: Data, raw: bool) -> Part:
    source, private, csv, cells = data.source, {}, {}, None
    if source is None:
        raise InputError("data that this process owns cannot be None")
    options = replace(data, source=None, owner=None)
    if _frames.is_pandas(source):
        if replace(options, id=None, columns=None, exclude=None, text=None) != Data():
            raise InputError(
                "a frame takes id, columns, exclude and text, and no options of a CSV file"
            )
        table = _frames.convert(data, raw)
        source, names, ids, cells = table.values, table.names, table.ids, table.texts
        private = {key: texts(items) for key, items in (("columns", names), ("ids", ids)) if items}
        if data.columns and names:
            csv = {"columns": texts(names), "column_count": len(names)}
        csv |= _text_fields(data)
    elif options != Data():
        raise InputError("an array has no named columns: give a pandas frame or a CSV file")
    elif hasattr(source, "detach"):  # a PyTorch tensor
        source = source.detach().cpu().numpy()
    elif raw and (strings := _frames.convert_strings(source)):
        source, cells = strings.values, strings.texts
    values = _convert.array(source)
    return replace(part, private=private, csv=csv, values=values, shape=values.shape, cells=cells)


def part(
    role: int, name: str | None, given: Any, usual: int, roles: int, raw: bool = False
) -> Part:
    """`usual` is the default owner, and `roles` the parties whose data this process has.

    With `raw`, a frame or an array may have gaps and text.
    """
    data = given if isinstance(given, Data) else Data(given)
    path = _convert.text(data.source) if isinstance(data.source, str | os.PathLike) else None
    if data.owner == "public":
        who = _native.PUBLIC
    elif data.owner is not None:
        who = 1 << _convert.party_number(data.owner)
    else:
        who = 0 if path and path.lower().endswith(b".shares") else 1 << usual
    public = Part(role, None if name is None else _convert.text(name), who, path)
    if path is not None:
        return replace(public, csv=_csv_fields(data))
    return _with_values(public, data, raw) if who & roles else public


def places(role: int, name: str | None, to: Who) -> list[Part]:
    """A result in memory, at each recipient."""
    members = _convert.party_set(to)
    return [Part(role, _convert.text_or_none(name), 1 << n) for n in range(3) if members >> n & 1]


def _is_part(given: Any) -> bool:
    return isinstance(given, Data | str | os.PathLike) or _frames.is_pandas(given)


def each_of(given: Any) -> list[Any]:
    """A list of Data, frames or paths is several parts. Any other list is one array."""
    is_several = isinstance(given, list | tuple) and any(map(_is_part, given))
    return list(given) if is_several else [given]


def named(feed: Any, join: str) -> list[tuple[str | None, Any]]:
    """Each input's name and part. A model's only input needs no name."""
    items = feed.items() if isinstance(feed, Mapping) else [(None, feed)]
    parts = [(name, one) for name, given in items for one in each_of(given)]
    if join == "columns" and any(isinstance(one, list) for _, one in parts):
        raise InputError("a list is one array: to join several by columns, make each a Data")
    return parts


def imagined(name: str | None, given: Any, raw: bool) -> Part:
    """For a cost: any owner's data, in which a tuple of integers stands for a shape."""
    data = given if isinstance(given, Data) else Data(given)
    if not isinstance(data.source, tuple):
        seen = part(_native.ROLE_INPUT, name, data, 1, _native.PUBLIC, raw)
        return seen if seen.who == _native.PUBLIC else replace(seen, values=None, cells=None)
    unseen = part(_native.ROLE_INPUT, name, data, 1, 0)
    return replace(unseen, shape=_convert.dimensions(data.source))
