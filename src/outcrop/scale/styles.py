"""How each file writes numbers and dates, so that one that proves nothing is read as the others are."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple, TypeVar

import polars as pl

from outcrop.files import blanks, dates, numbers

T = TypeVar("T")

_GLANCE, _SPREAD, _FEWEST = 200, 1_000, 10
_NUMBER = r"^[-+−(]?\s*[$€£¥]?\s*[.,]?\d[\d.,' ]*\s*[$€£¥%)]?$"
_MARKED = r"^\W{0,3}\d[\d' ]*[.,]\d"
_DAY_AND_MONTH = r"^(\s*)(\d\d?)([-/.])(\d\d?)([-/.]\d\d)"


class Style(NamedTuple):
    """What the cells prove."""

    marks: frozenset[str] = frozenset()
    """Decimal marks."""
    orders: frozenset[bool] = frozenset()
    """True for day first."""
    numbers: frozenset[str] = frozenset()
    """The columns that hold numbers."""
    words: frozenset[str] = frozenset()
    """The columns of text without digits."""

    @classmethod
    def of(cls, cells: pl.LazyFrame, rows: int) -> "Style":
        glance = [_filled(column) for column in cells.select(pl.col(pl.String)).head(_GLANCE).collect()]
        telling = [each.name for each in glance if _share(each, f"{_MARKED}|{_DAY_AND_MONTH}") > 0.05]
        marks, orders = set(), set()
        if telling:
            for column in map(_filled, cells.select(telling).gather_every(rows // _SPREAD + 1).collect()):
                day_votes, month_votes = dates.order_votes(column)
                if max(day_votes, month_votes) > 9 * min(day_votes, month_votes):
                    orders.add(day_votes > month_votes)
                elif _share(column, r"\d") > 0.5 and (mark := numbers.decimal_mark(column)):
                    marks.add(mark)
        return cls(
            frozenset(marks),
            frozenset(orders),
            frozenset(each.name for each in glance if _share(each, _NUMBER) > 0.9),
            frozenset(each.name for each in glance if len(each) >= _FEWEST and _share(each, r"\d") < 0.1),
        )

    @classmethod
    def joined(cls, styles: Iterable["Style"]) -> "Style":
        return cls(*(frozenset().union(*proofs) for proofs in zip(*styles, strict=True)))


def usual(proofs: Mapping[str, frozenset[T]]) -> tuple[T | None, list[str]]:
    """What most files prove, and the files that prove otherwise. Nothing, if a file is of two minds."""
    votes = Counter(proof for each in proofs.values() for proof in each)
    if not votes or any(len(each) > 1 for each in proofs.values()):
        return None, []
    commonest = votes.most_common(1)[0][0]
    return commonest, [name for name, each in proofs.items() if each - {commonest}]


def with_other_mark(cells: pl.Expr) -> pl.Expr:
    return cells.str.replace_many([".", ","], [",", "."])


def with_other_order(cells: pl.Expr) -> pl.Expr:
    return cells.str.replace(_DAY_AND_MONTH, "${1}${4}${3}${2}${5}")


def _filled(cells: pl.Series) -> pl.Series:
    return blanks.blank_out(cells.str.strip_chars(), blanks.IN_VALUES).drop_nulls()


def _share(cells: pl.Series, pattern: str) -> float:
    return int(cells.str.contains(pattern).sum()) / max(len(cells), 1)
