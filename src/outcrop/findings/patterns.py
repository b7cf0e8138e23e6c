"""Faults that repeat. People are told of each once, not once a row."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from outcrop.arrays import Ints
from outcrop.files.source import Misfit
from outcrop.findings.wording import counted, listed, percent, times
from outcrop.table.column import as_text, folded
from outcrop.table.encoded import Prepared
from outcrop.table.formats import usual_format
from outcrop.table.placeholders import find_placeholder
from outcrop.table.roles import USED

_NO_ROWS = np.zeros(0, np.int64)
_FEWEST_REPEATS, _MOST_REPEATED = 5, 10
_RARE = 0.003


class Pattern(NamedTuple):
    column: str | None
    """None when it concerns whole rows."""
    cells: int
    reason: str
    rows: Ints = _NO_ROWS
    """The rows whose findings in `column` this pattern stands for."""


def find_patterns(data: Prepared) -> list[Pattern]:
    return [
        *_placeholders(data),
        *repeated_misfits(data.source.misfits),
        *_spellings(data),
        *_repeats(data),
        *_malformed_keys(data),
        *_rare_blanks(data),
    ]


def uncovered(outliers: pl.DataFrame, patterns: Iterable[Pattern]) -> pl.DataFrame:
    """The outliers that no pattern stands for."""
    covered = [
        pl.DataFrame({"row": pattern.rows}).with_columns(column=pl.lit(pattern.column, pl.String))
        for pattern in patterns
        if len(pattern.rows)
    ]
    if not covered:
        return outliers
    return outliers.join(pl.concat(covered), on=["row", "column"], how="anti", maintain_order="left")


def repeated_findings(outliers: pl.DataFrame) -> Iterator[Pattern]:
    """The sentences that most outliers share. The first outlier of each is still listed."""
    shared = outliers.group_by("column", "reason", maintain_order=True).agg("row")
    size = pl.col("row").list.len()
    commonest = shared.filter(size >= _FEWEST_REPEATS).sort(size, descending=True, maintain_order=True)
    for column, reason, rows in commonest.head(_MOST_REPEATED).iter_rows():
        many = counted(len(rows), "row")
        sentence = f"{many} are each {reason}" if reason.startswith("one of ") else f"in {many}, {reason}"
        yield Pattern(column, len(rows), sentence, np.array(rows[1:]))


def _placeholders(data: Prepared) -> Iterator[Pattern]:
    for column, values in zip(data.table.columns, data.table.values, strict=True):
        if len(rows := np.flatnonzero(values == (code := find_placeholder(column, values)))):
            others = values[values != code]
            reason = (
                f"{column.name} is {column.show(code)} in {counted(len(rows), 'row')} "
                f'({percent(len(rows) / len(values))}), which looks like a code for "missing"; '
                f"the other values are {column.between(np.nanmin(others), np.nanmax(others))}"
            )
            yield Pattern(column.name, len(rows), reason, rows)


def repeated_misfits(misfits: Iterable[Misfit]) -> Iterator[Pattern]:
    rows = defaultdict(list)
    for misfit in misfits:
        rows[misfit.column, misfit.reason].append(misfit.row)
    for (column, reason), found in rows.items():
        if len(found) >= 3:
            yield Pattern(column, len(found), f"in {counted(len(found), 'row')}, {reason}", np.array(found))


def _spellings(data: Prepared) -> Iterator[Pattern]:
    for column in data.table.columns:
        if column.is_category:
            texts = as_text(data.source.frame[column.name]).drop_nulls().alias("text").value_counts()
            texts = texts.sort("count", "text", descending=True)
            variants = texts.filter(~folded(texts["text"]).is_first_distinct())
            if len(variants):
                shown = [f'"{text}" ({times(count)})' for text, count in variants.head(3).iter_rows()]
                reason = (
                    f"{column.name} varies in letter case or spacing, as in {listed(shown)}; "
                    "such spellings count as one"
                )
                yield Pattern(column.name, int(variants["count"].sum()), reason)


def _repeats(data: Prepared) -> Iterator[Pattern]:
    frame = data.source.frame
    is_first = frame.hash_rows().is_first_distinct()
    if (repeats := frame.height - int(is_first.sum())) and repeats > 20 * _repeats_by_chance(frame):
        verb = "repeats" if repeats == 1 else "repeat"
        yield Pattern(None, repeats, f"{counted(repeats, 'row')} {verb} an earlier row in every column")
    for name in (name for name, role in data.schema.roles.items() if role == "identifier"):
        keys = frame[name].filter(is_first).drop_nulls()
        again = keys.filter(~keys.is_first_distinct())
        if 0 < len(again) <= max(len(keys) / 20, 1):
            reason = (
                f"{name} is nearly always unique, but in {counted(len(again), 'row')} it repeats that of a "
                f'different row, as "{as_text(again)[0]}" does'
            )
            yield Pattern(name, len(again), reason)


def _malformed_keys(data: Prepared) -> Iterator[Pattern]:
    for name in (name for name, role in data.schema.roles.items() if role == "identifier"):
        keys = data.source.frame[name].drop_nulls()
        if keys.dtype == pl.String and (usual := usual_format(keys)) and not usual.fits.all():
            example, broken = keys[usual.fits.arg_max() or 0], keys.filter(~usual.fits)
            shown = listed([f'"{key[:60]}"' for key in broken.head(3)])
            reason = (
                f'{name} has the form of "{example}" in all but {counted(len(broken), "row")}, '
                f"where it is {shown}{', among others' * (len(broken) > 3)}"
            )
            yield Pattern(name, len(broken), reason)


def _rare_blanks(data: Prepared) -> Iterator[Pattern]:
    """A blank makes no row an outlier, but a few in a column that is otherwise full deserve a word."""
    unreadable = Counter(misfit.column for misfit in data.source.misfits)
    for name in (name for name, role in data.schema.roles.items() if role in (*USED, "identifier")):
        cells = data.source.frame[name]
        if 0 < (blanks := cells.null_count() - unreadable[name]) <= _RARE * len(cells):
            yield Pattern(
                name, blanks, f"{name} is blank in {counted(blanks, 'row')}, and filled in all the rest"
            )


def _repeats_by_chance(frame: pl.DataFrame) -> float:
    """How many equal pairs of rows there would be if only the four most varied columns differed, freely."""
    sample = frame.head(5_000)
    pairs = max(len(sample) * (len(sample) - 1), 1)
    counts = (column.unique_counts().cast(pl.Float64) for column in sample)
    collisions = sorted(float((each * (each - 1)).sum()) / pairs for each in counts)
    return frame.height**2 / 2 * float(np.prod(collisions[:4]))
