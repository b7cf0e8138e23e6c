"""Giving flat columns back the shape that they had as JSON or Parquet."""

import json
import re
import secrets
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import polars as pl

from outcrop.files.source import unique_names

_JSON_VALUE = r"^(?:-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?|true|false|\[.*\]|\{\})$"


def write_json_lines(
    frame: pl.DataFrame, path: Path, paths: list[tuple[str, ...]], mixed: Collection[str]
) -> None:
    """Polars gives a column one type, so the numbers and lists of a mixed one are marked, and then freed."""
    texts = [cells for cells in frame if cells.name in mixed and cells.dtype == pl.String]
    if not texts:
        nested(frame, paths).write_ndjson(path)
        return

    def freed(match: re.Match[str]) -> str:
        text: str = json.loads(f'"{match[1]}"')
        with suppress(ValueError, RecursionError):
            json.loads(text)
            return text
        return f'"{match[1]}"'

    mark = secrets.token_hex(8)
    marked = [
        (mark + cells).zip_with(cells.str.contains(_JSON_VALUE), cells).alias(cells.name) for cells in texts
    ]
    lines = nested(frame.with_columns(marked), paths).write_ndjson()
    path.write_bytes(re.sub(rf'"{mark}((?:[^"\\]|\\.)*+)"', freed, lines).encode())


def nested(frame: pl.DataFrame, paths: list[tuple[str, ...]]) -> pl.DataFrame:
    """With the columns that came as nested fields nested again."""
    if all(len(path) == 1 for path in paths):
        return frame
    groups: dict[tuple[str, int], list[int]] = {}
    for i, path in enumerate(paths):
        groups.setdefault((path[0], -1 if path[1:] else i), []).append(i)
    columns = []
    for name, ((_, alone), places) in zip(
        unique_names(name for name, _ in groups), groups.items(), strict=True
    ):
        if alone >= 0:
            columns.append(frame.to_series(alone).alias(name))
            continue
        inner = unique_names(".".join(paths[i][1:]) for i in places)
        fields = pl.DataFrame([frame.to_series(i).alias(each) for i, each in zip(places, inner, strict=True)])
        fields = nested(fields, [paths[i][1:] for i in places])
        is_there = pl.any_horizontal(pl.all().is_not_null())
        columns.append(fields.select(pl.when(is_there).then(pl.struct(pl.all())).alias(name)).to_series())
    return pl.DataFrame(columns)
