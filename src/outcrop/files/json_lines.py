"""A stream of JSON objects as rows. Polars reads them, and Python only the stretches that Polars refuses."""

import json
import math
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from outcrop.errors import InputError
from outcrop.files import limits
from outcrop.files.records import Records, readable, together
from outcrop.files.source import unique_names
from outcrop.files.store import stored

Shape = Mapping[str, "Shape"]
"""An object's fields, each with its own. A cell has none."""

_STRETCH = 256
_DEEPEST = 20  # an object inside more than so many is read as text
_HALF_A_PAIR = re.compile("[\ud800-\udfff]")  # JSON can spell a lone surrogate, but no column's name can


@stored("stream.json_lines")
@dataclass(frozen=True)
class JsonLines:
    shape: Shape

    @staticmethod
    def fits(head: list[str]) -> bool:
        objects = sum(line.lstrip("[ \t").startswith("{") for line in head)
        return objects > len(head) / 2 or head[0].strip() == "["

    @classmethod
    def find(cls, head: list[str]) -> Self:
        shape: dict[str, Any] = {}
        for line in head:
            with suppress(InputError):
                _add_fields(shape, json_object(line), _DEEPEST)
        if not shape:
            raise InputError("None of the first lines is a JSON object. A stream needs one object a line.")
        layout = cls(shape)
        limits.check_width(len(layout.names))
        return layout

    @cached_property
    def names(self) -> list[str]:
        return unique_names(_paths(self.shape))

    def parse(self, lines: list[str], numbers: Collection[str] = ()) -> Records:
        """Cells are text. Those in `numbers` are numbers if every line has them so, which is much quicker."""
        texts, problems = readable(lines)
        try:
            frame = self._frame(list(texts.values()), numbers)
        except InputError:
            pairs = list(texts.items())
            stretches = (dict(pairs[i : i + _STRETCH]) for i in range(0, len(pairs), _STRETCH))
            frame = pl.concat(self._mended(stretch, problems) for stretch in stretches)
            texts = {position: text for position, text in pairs if position not in problems}
        return Records(frame, np.fromiter(texts, np.int64), problems, len(lines))

    def _mended(self, texts: dict[int, str], problems: dict[int, str]) -> pl.DataFrame:
        with suppress(InputError):
            return self._frame(list(texts.values()))
        for position, text in list(texts.items()):
            try:
                texts[position] = json.dumps(_shaped(json_object(text), self.shape))
            except (InputError, RecursionError) as error:
                problems[position] = str(error)
                del texts[position]
        return together(self._frame, texts, problems)

    def _frame(self, texts: list[str], numbers: Collection[str] = ()) -> pl.DataFrame:
        schema = _schema(self.shape, (pl.Float64 if name in numbers else pl.String for name in self.names))
        try:
            frame = pl.read_ndjson("\n".join(texts or ["{}"]).encode(), schema=schema).head(len(texts))
        except pl.exceptions.PolarsError as error:
            raise InputError("it is not valid JSON") from error
        if not any(self.shape.values()):
            return frame
        return pl.DataFrame(list(map(pl.Series.alias, _cells(frame), self.names)))


def json_object(line: str) -> dict[str, Any]:
    """Numbers that JSON cannot write back, such as NaN, are kept as text."""
    try:
        record = _DECODER.decode(line)
    except (ValueError, RecursionError) as error:
        raise InputError("it is not valid JSON") from error
    if not isinstance(record, dict):
        raise InputError("it is not a JSON object")
    return record


_DECODER = json.JSONDecoder(
    parse_constant=str, parse_float=lambda text: value if math.isfinite(value := float(text)) else text
)


def _add_fields(shape: dict[str, Any], record: dict[str, Any], depth: int) -> None:
    for name, cell in record.items():
        if _HALF_A_PAIR.search(name):
            continue
        inner = shape.setdefault(name, {})
        if depth and isinstance(cell, dict):
            _add_fields(inner, cell, depth - 1)


def _paths(shape: Shape) -> Iterator[str]:
    for name, inner in shape.items():
        yield from (f"{name}.{path}" for path in _paths(inner)) if inner else [name]


def _schema(shape: Shape, kinds: Iterator[type[pl.DataType]]) -> dict[str, Any]:
    return {name: pl.Struct(_schema(inner, kinds)) if inner else next(kinds) for name, inner in shape.items()}


def _shaped(record: Any, shape: Shape) -> dict[str, Any]:
    """Where an object is due, anything else is blank."""
    get = record.get if isinstance(record, dict) else {}.get
    return {name: _shaped(get(name), inner) if inner else get(name) for name, inner in shape.items()}


def _cells(frame: pl.DataFrame) -> Iterator[pl.Series]:
    for column in frame:
        yield from _cells(column.struct.unnest()) if column.dtype == pl.Struct else [column]
