"""Checks of a category against the rest of its column: misspelt, malformed and unheard-of levels."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from outcrop.arrays import Floats, Ints
from outcrop.files.store import stored
from outcrop.findings.wording import cell_is, counted, most, times
from outcrop.methods.default.extremes import Exceptional
from outcrop.methods.default.view import Check, View
from outcrop.table.column import Column
from outcrop.table.formats import usual_format

_MOST_COMMON = 2_000
_LONGEST = 80
_ALL_CODES = 0.9  # a crowding at which no near miss says anything


def level_checks(sample: View, column: int) -> Iterator[Check]:
    yield Rarity(column)
    if sample.columns[column].role == "category":
        if (spelling := Spelling.fit(column, sample.columns[column])).crowding < _ALL_CODES:
            yield spelling
        if check := Format.fit(column, sample.columns[column]):
            yield check


def _codes(view: View, column: int) -> Ints:
    """A blank is -1, which picks the last entry of a table made one longer for it."""
    return np.fmax(view.values[column], -1).astype(np.int64)


def _count(column: Column, code: int) -> int:
    return int(column.counts[code]) if code < len(column.counts) else 0


def _seen(column: Column, code: int) -> str:
    return f"seen {times(count)}" if (count := _count(column, code)) else "not seen in the fitted rows"


@stored("check.rarity")
@dataclass(frozen=True)
class Rarity(Check):
    """A level that hardly occurs, in a column where that is unusual."""

    kind, rule = "global", "rare level"

    def surprise(self, view: View) -> Floats:
        column = view.columns[self.column]
        counts = np.concatenate([column.counts, np.zeros(len(column.levels) - len(column.counts), np.int64)])
        ordered = column.counts[::-1]
        totals = np.append(0, np.cumsum(ordered))
        # Rows whose level is about as rare, or rarer. Where there are many, one more says little.
        company = totals[np.searchsorted(ordered, 3 * counts + 2, "right")] + (counts == 0)
        return np.append(1.7 * np.log(np.maximum(totals[-1] / company, 1)), 0)[_codes(view, self.column)]

    def expected(self, view: View) -> Floats:
        return np.zeros(len(view))

    def reasons(self, view: View) -> list[str]:
        column = view.columns[self.column]
        commonest = (
            f"the commonest of {counted(len(column.counts), 'value')} is {column.show(0)}, {_seen(column, 0)}"
        )
        return [
            f"{cell_is(column, code)}, {_seen(column, code)}; {commonest}"
            for code in _codes(view, self.column)
        ]


@stored("check.spelling")
@dataclass(frozen=True)
class Spelling(Check):
    """A rare level that is one slip of the hand from a common one."""

    common: tuple[str, ...]
    """The first levels of the column, in lower case."""
    crowding: float
    """The share of them that are one slip from another, as codes are."""

    kind, rule = "global", "spelling"

    @classmethod
    def fit(cls, position: int, column: Column) -> "Spelling":
        common = tuple(
            level.casefold() for level in column.levels[: min(int(np.sum(column.counts > 1)), _MOST_COMMON)]
        )
        speller = cls(position, common, 0.0)
        crowded = [
            any(
                other != code and column.counts[other] < 20 * column.counts[code]
                for other in speller._near(level)
            )
            for code, level in enumerate(common)
        ]
        return cls(position, common, sum(crowded) / (len(common) + 2))

    @cached_property
    def _index(self) -> dict[str, list[int]]:
        index = defaultdict(list)
        for code, level in enumerate(self.common):
            for form in _forms(level):
                index[form].append(code)
        return dict(index)

    def _near(self, level: str) -> set[int]:
        return {code for form in _forms(level) for code in self._index.get(form, ())}

    def _judge(self, column: Column, code: int) -> tuple[float, float]:
        """The surprise at a level, and the level that was probably meant."""
        count = max(_count(column, code), 1)
        if code < 0 or 2 * count > column.counts[0]:
            return 0.0, math.nan
        level = column.levels[code].casefold()
        meant = min(self._near(level) - {code}, default=code)
        if meant >= code or (ratio := column.counts[meant] / count) < 2 * count**0.7:
            return 0.0, math.nan
        # A slip is seldom repeated, and among codes a near miss is no slip.
        strength = (11 + 2 * math.log(ratio) - 3 * math.log(count)) * (1 - 0.7 * self.crowding)
        return strength * (0.6 if _may_be_another_name(level, self.common[meant]) else 1), float(meant)

    def _judged(self, view: View, part: int) -> Floats:
        codes = _codes(view, self.column)
        column = view.columns[self.column]
        table = np.zeros(len(column.levels) + 1)
        for code in np.flatnonzero(np.bincount(codes + 1)) - 1:
            table[code] = self._judge(column, int(code))[part]
        return table[codes]

    def surprise(self, view: View) -> Floats:
        return self._judged(view, 0)

    def expected(self, view: View) -> Floats:
        return self._judged(view, 1)

    def reasons(self, view: View) -> list[str]:
        column = view.columns[self.column]
        return [
            f"{cell_is(column, code)}, {_seen(column, code)}; {column.show(meant)} is {_seen(column, meant)}"
            for code, meant in zip(_codes(view, self.column), self.expected(view).astype(int), strict=True)
        ]


@stored("check.format")
@dataclass(frozen=True)
class Format(Exceptional):
    """A code that is not written as the others are."""

    pattern: str
    example: int

    rule = "format"

    @classmethod
    def fit(cls, position: int, column: Column) -> "Format | None":
        levels = pl.Series(column.levels[: len(column.counts)], dtype=pl.String)
        if (usual := usual_format(levels)) is None:
            return None
        fits, fitted = usual.fits.to_numpy(), int(column.counts.sum())
        share = float(column.counts[~fits].sum() / fitted)
        return cls(position, share, fitted, usual.pattern, int(fits.argmax()))

    def surprise(self, view: View) -> Floats:
        column = view.columns[self.column]
        fits = pl.Series(column.levels, dtype=pl.String).str.contains(self.pattern).to_numpy()
        return np.append((self.strength + 4) * ~fits, 0)[_codes(view, self.column)]

    def reasons(self, view: View) -> list[str]:
        column = view.columns[self.column]
        usual = f"{most(1 - self.share)} of values have the form of {column.show(self.example)}"
        return [f"{cell_is(column, code)}; {usual}" for code in view.values[self.column]]


def _may_be_another_name(level: str, other: str) -> bool:
    """Gate 12 and Gate 13, or USA and USD, are as likely two things as one."""
    is_short = max(len(level), len(other)) < (5 if len(level) == len(other) else 4)
    return is_short or re.sub(r"\d", "", level) == re.sub(r"\d", "", other)


def _forms(text: str) -> set[str]:
    """The text and itself less one letter. Two texts share a form when a letter is lost, changed or moved."""
    return {text, *(text[:i] + text[i + 1 :] for i in range(len(text) if 3 <= len(text) <= _LONGEST else 0))}
