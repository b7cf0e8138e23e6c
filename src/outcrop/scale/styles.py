"""How each file writes numbers and dates, so that one that proves nothing is read as the others are."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, TypeVar

import polars as pl

from outcrop.files import blanks, dates, numbers

T = TypeVar("T")

_GLANCE, _SPREAD, _FEWEST = 100, 1_000, 10
_BLANK = re.compile(blanks.IN_VALUES)
_NUMBER = r"^[-+−(]?\s*[$€£¥]?\s*[.,]?\d[\d.,' ]*\s*[$€£¥%)]?$"
_MARKED = r"^\W{0,3}\d[\d' ]*[.,]\d"
_DAY_AND_MONTH = r"^(\s*)(\d\d?)([-/.])(\d\d?)([-/.]\d\d)"


class Style(NamedTuple):
    """What the cells prove."""

    marks: frozenset[Any] = frozenset()
    """Decimal marks."""
    orders: frozenset[bool] = frozenset()
    """True for day first."""
    numbers: frozenset[str] = frozenset()
    """The columns that hold numbers."""
    words: frozenset[str] = frozenset()
    """The columns of text without digits."""

    @classmethod
    def of(cls, cells: pl.LazyFrame, rows: int) -> "Style":
        # In plain Python, since a folder may hold thousands of tiny files.
        head = cells.select(pl.selectors.string()).head(_GLANCE).collect()
        glance = {each.name: _filled(each.to_list()) for each in head}
        marked, dated = (
            [name for name in glance if _share(glance[name], each) > 0.05]
            for each in (_MARKED, _DAY_AND_MONTH)
        )
        marked = [name for name in marked if name not in dated]
        if rows > _GLANCE and (marked or dated):
            head = (
                cells.select(pl.selectors.by_name(*marked, *dated))
                .gather_every(rows // _SPREAD + 1)
                .collect()
            )
        # Columns without a comma cannot disagree, so they are judged together.
        commas = [name for name in marked if head[name].str.contains(",", literal=True).any()]
        groups = [*([name] for name in commas), [name for name in marked if name not in commas]]
        marks = (numbers.decimal_mark(_stacked(head, names)) for names in groups if names)
        votes = (dates.order_votes(_stacked(head, [name])) for name in dated)
        return cls(
            frozenset(filter(None, marks)),
            frozenset(day > month for day, month in votes if max(day, month) > 9 * min(day, month)),
            frozenset(name for name, texts in glance.items() if _share(texts, _NUMBER) > 0.9),
            frozenset(
                name
                for name, texts in glance.items()
                if len(texts) >= _FEWEST and _share(texts, r".*\d") < 0.1
            ),
        )

    @classmethod
    def joined(cls, styles: Iterable["Style"]) -> "Style":
        return cls(*(frozenset().union(*proofs) for proofs in zip(*styles, strict=True)))


def usual(proofs: Mapping[str, frozenset[T]], given: T | None) -> tuple[T | None, set[str]]:
    """What the user gave, or else what most files prove; and the files that then prove otherwise.

    Nothing is settled if the columns of one file disagree.
    """
    votes = Counter(proof for each in proofs.values() for proof in each)
    if given is not None or not votes or any(len(each) > 1 for each in proofs.values()):
        return given, set()
    commonest = votes.most_common(1)[0][0]
    return commonest, {name for name, each in proofs.items() if each - {commonest}}


def with_other_mark(cells: pl.Expr) -> pl.Expr:
    return cells.str.replace_many([".", ","], [",", "."])


def with_other_order(cells: pl.Expr) -> pl.Expr:
    return cells.str.replace(_DAY_AND_MONTH, "${1}${4}${3}${2}${5}")


def _filled(cells: list[str | None]) -> list[str]:
    return [text for cell in cells if not _BLANK.match(text := (cell or "").strip())]


def _share(texts: list[str], pattern: str) -> float:
    return sum(map(bool, map(re.compile(pattern).match, texts))) / max(len(texts), 1)


def _stacked(cells: pl.DataFrame, names: list[str]) -> pl.Series:
    return pl.concat([cells[name].alias("") for name in names]).drop_nulls().str.strip_chars()
