"""Text that names members is tidied once for each base cell, and not once for each fact."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial

import polars as pl

from outcrop.errors import InputError
from outcrop.files.cells import CellType, with_types
from outcrop.files.options import Reading
from outcrop.files.source import Source
from outcrop.kernels.threads import each
from outcrop.table.encoded import typed_source
from outcrop.table.roles import Role, chosen_roles

_MANY_FACTS, _SAMPLE = 500_000, 2_000


def typed_facts(
    source: Source,
    levels: Iterable[str],
    reading: Reading | None,
    ignore: str | Iterable[str] | None,
    types: Mapping[str, str] | None,
) -> tuple[Source, dict[str, Role]]:
    """As `typed_source`, but among many facts those of `levels` that are plain text are left as they are."""
    frame, chosen = source.frame, chosen_roles(source, ignore, types)
    labels: list[str] = []
    if frame.height > _MANY_FACTS:
        texts = [frame[name] for name in set(levels) - chosen.keys() if frame[name].dtype == pl.String]
        sample = pl.DataFrame(texts).gather_every(frame.height // _SAMPLE + 1)
        with suppress(InputError):  # only the whole table can settle what a sample leaves open
            typed = each(partial(_typed, source, reading or Reading()), sample.get_columns())
            labels = [column.name for column in typed if column.dtype == pl.String and column.count()]
    rest, roles = typed_source(replace(source, frame=frame.drop(labels)), reading, types=chosen)
    whole = pl.DataFrame([(frame if name in labels else rest.frame)[name] for name in frame.columns])
    return replace(rest, frame=whole), {name: roles.get(name, "category") for name in frame.columns}


def _typed(source: Source, reading: Reading, cells: pl.Series) -> pl.Series:
    return with_types(replace(source, frame=cells.to_frame()), reading, {}).frame.to_series()


def tidied(cells: pl.DataFrame) -> pl.DataFrame:
    """With text unpadded, and its words for "missing" made blank."""
    as_text: dict[str, CellType] = dict.fromkeys(cells.columns, "text")
    return with_types(Source(frame=cells, original=cells), Reading(), as_text).frame
