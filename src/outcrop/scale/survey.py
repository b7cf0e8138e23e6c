"""Fitting a model to files: on a fair sample of their rows, with the exact count of every level."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from outcrop.errors import InputError
from outcrop.files.cells import with_types
from outcrop.files.options import Reading
from outcrop.files.source import Source
from outcrop.findings.wording import counted, listed
from outcrop.scale.batches import Batch
from outcrop.scale.shape import cell_type
from outcrop.scale.table import FileTable
from outcrop.scale.workers import Workers
from outcrop.table.column import Column, as_text, levels_column
from outcrop.table.encoded import Prepared, Schema, prepare, prepare_like, typed_source
from outcrop.table.roles import Role, chosen_roles, infer_role

LABELS_REFUSAL = (
    "Labels would be lost in a sample of the files. Fit a model to the labelled rows, and scan with that."
)

_MOST_LEVELS = 300_000
_FIRST_ROWS = 1_000


@dataclass(frozen=True)
class Choices:
    """The user's say in the columns and the sample."""

    by: Sequence[str] | None = None
    probability: str | None = None
    ignore: Sequence[str] | None = None
    types: Mapping[str, str] | None = None
    sample: int | None = None
    seed: int = 0

    @classmethod
    def of(
        cls,
        by: str | Iterable[str] | None,
        probability: str | None,
        ignore: str | Iterable[str] | None,
        types: Mapping[str, str] | None,
        sample: int | None,
        seed: int,
    ) -> "Choices":
        """In one spelling, so that Python can resume what the command began."""

        def as_list(names: str | Iterable[str] | None) -> list[str] | None:
            return ([names] if isinstance(names, str) else [] if names is None else list(names)) or None

        return cls(as_list(by), probability, as_list(ignore), dict(types or {}) or None, sample, seed)


def survey(table: FileTable, choices: Choices, workers: Workers) -> tuple[Prepared, list[int]]:
    """The sample, encoded with the levels of all the rows, and the positions of the grouping columns."""
    chosen = chosen_roles(table.header, table.columns(choices.ignore), choices.types)
    table.check_clashes(excused=chosen)
    groups = table.columns(choices.by)
    for name in groups:
        if chosen.setdefault(name, "category") != "category":
            raise InputError(f'"{name}" cannot form the groups and also have the role "{chosen[name]}".')
    if "labels" in chosen.values():
        raise InputError(LABELS_REFUSAL)
    cells = table.sample(choices.sample, choices.seed, workers)
    source, roles = typed_source(cells, table.shape.reading, None, chosen, choices.probability)
    notes, counts = list(source.notes), {}
    if (rows := source.frame.height) < table.rows:
        notes.append(
            f"Learnt from a random sample of {counted(rows, 'row')}, and from the count of every level."
        )
        free = {name: role for name, role in roles.items() if name not in chosen}
        levelled = [name for name, role in roles.items() if role in ("category", "boolean")]
        counts = _count_levels(
            table, [*levelled, *(name for name in free if free[name] == "constant")], workers
        )
        roles |= _corrected(free, table, source, counts)
        if unseen := [name for name in free if _is_unseen(source.frame[name], counts)]:
            notes.append(
                f"Did not scan {listed(unseen)}, whose few values the sample missed. Raise --sample."
            )
        for name in (name for name in levelled if name not in counts):
            if name in groups:
                raise InputError(f'"{name}" would form over {_MOST_LEVELS:,} groups, which is the limit.')
            roles[name] = "identifier"
            notes.append(f"Took {name} as an identifier: it has over {_MOST_LEVELS:,} values.")

    def exact(column: Column) -> Column:
        is_counted = column.is_category and column.name in counts
        return levels_column(column.name, column.role, counts[column.name]) if is_counted else column

    columns = tuple(map(exact, prepare(source, roles).schema.columns))
    # Encoded just as the batches will be, so that its rows are known again among theirs.
    data = prepare_like(Schema(roles, columns), cells, table.shape.reading)
    used = [column.name for column in columns]
    return replace(data, source=replace(data.source, notes=tuple(notes))), [
        used.index(name) for name in groups
    ]


def _corrected(
    roles: Mapping[str, Role], table: FileTable, sample: Source, counts: Mapping[str, pl.DataFrame]
) -> dict[str, Role]:
    """A sample hides that a column varies now and then, and that one numbers the rows."""
    corrected: dict[str, Role] = {}
    for name, role in roles.items():
        varies = name not in counts or len(counts[name]) > 1
        if role == "constant" and varies and sample.frame[name].count():
            kind = cell_type(sample.frame[name].dtype)
            corrected[name] = "category" if kind == "text" else kind
    if (first := sample.frame.columns[0]) in roles and _counts_up(table, sample):
        corrected[first] = "identifier"
    return corrected


def _is_unseen(sampled: pl.Series, counts: Mapping[str, pl.DataFrame]) -> bool:
    return not sampled.count() and len(counts.get(sampled.name, ())) > 0


def _counts_up(table: FileTable, sample: Source) -> bool:
    first = sample.frame.to_series()
    if not first.dtype.is_numeric() or sample.frame.width <= 2:
        return False
    head = table.take(np.arange(min(table.batches[0].pieces[0].size, _FIRST_ROWS)), Workers(), [first.name])
    return infer_role(head[first.name].cast(pl.Float64, strict=False).alias(""), True) == "identifier"


def _count_levels(table: FileTable, names: Sequence[str], workers: Workers) -> dict[str, pl.DataFrame]:
    """Each text with its count, as they first appear. A column with too many to hold is left out."""
    found: dict[str, list[pl.DataFrame]] = {name: [] for name in names}
    for counts in workers.map(partial(_count_batch, names), table.batches if names else (), "Counting"):
        for name, parts in list(found.items()):
            parts.append(counts[name])
            if len(parts) > 64 or sum(map(len, parts)) > 2 * _MOST_LEVELS:
                parts[:] = [_summed(pl.concat(parts))]
                if len(parts[0]) > _MOST_LEVELS:
                    del found[name]
    counts = {name: _tidied(_summed(pl.concat(parts))) for name, parts in found.items()}
    return {name: each for name, each in counts.items() if len(each) <= _MOST_LEVELS}


def _count_batch(names: Sequence[str], batch: Batch) -> dict[str, pl.DataFrame]:
    def count(cells: pl.Series) -> pl.DataFrame:
        counts = cells.to_frame("text").group_by("text", maintain_order=True).len("count")
        return counts.cast({"count": pl.Int64})

    return {cells.name: count(cells) for cells in batch.shape.source(batch.read(names)).frame}


def _summed(counts: pl.DataFrame) -> pl.DataFrame:
    return counts.group_by("text", maintain_order=True).sum()


def _tidied(counts: pl.DataFrame) -> pl.DataFrame:
    """As the cells are when they are scored: without padding, and without words for "missing"."""
    texts = counts.select("text")
    tidy = with_types(Source(frame=texts, original=texts), Reading(), {"text": "text"}).frame.to_series()
    return _summed(counts.with_columns(text=as_text(tidy)).drop_nulls())
