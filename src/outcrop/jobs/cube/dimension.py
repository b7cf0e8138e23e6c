"""A dimension: its levels from coarse to fine, and their members."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from outcrop.arrays import Bools, Ints
from outcrop.jobs.cube.numbering import number, one_of_each
from outcrop.kernels.keys import locate
from outcrop.kernels.tally import tally
from outcrop.table.column import as_text, folded

BLANK = "(blank)"


@dataclass(frozen=True)
class Level:
    """Members are numbered in order, so that the children of one parent are neighbours."""

    labels: pl.Series
    parents: Ints
    unit: str | None = None
    """For a level of time: day, week, month, quarter, year, or just period."""
    phases: Sequence[Ints] = ()
    """For each cycle that a level of time has, such as the week, every member's place in it."""
    is_partial: Bools | None = None
    """Which periods the data covers only in part."""

    @property
    def name(self) -> str:
        return self.labels.name

    def __len__(self) -> int:
        return len(self.labels)


@dataclass(frozen=True)
class Dimension:
    """Depth 0 is the whole dimension, depth 1 its coarsest level, and so on."""

    levels: Sequence[Level]

    @property
    def depth(self) -> int:
        return len(self.levels)

    @property
    def is_time(self) -> bool:
        return self.levels[-1].unit is not None

    def size(self, depth: int) -> int:
        return len(self.levels[depth - 1]) if depth else 1

    def roll_up(self, members: Ints, depth: int, to: int) -> Ints:
        if to == depth:
            return members
        ancestors = np.arange(self.size(depth))
        for level in reversed(self.levels[to:depth]):
            ancestors = level.parents[ancestors]
        return ancestors[members]

    def bounds(self, depth: int, finer: int) -> Ints:
        """Member m at `depth` holds the members `bounds[m]` up to `bounds[m + 1]` at the `finer` depth."""
        ancestors = self.roll_up(np.arange(self.size(finer)), finer, depth)
        return np.searchsorted(ancestors, np.arange(self.size(depth) + 1))


def hierarchy(columns: Sequence[pl.Series]) -> tuple[Dimension, Ints]:
    """The dimension with these levels, and each line's member. A name under two parents is two members."""
    levels, members = [], np.zeros(len(columns[0]), np.int64)
    for column in columns:
        labels, codes = _categories(column)
        finer, count = number([members, codes], len(column))
        examples = one_of_each(finer, count)
        levels.append(Level(labels.gather(codes[examples]), members[examples]))
        members = finer
    return Dimension(levels), members


def _categories(column: pl.Series) -> tuple[pl.Series, Ints]:
    """The sorted labels, and each line's. Spellings that differ in case or spacing take the commonest."""
    keys = column.hash().to_numpy(writable=True)
    firsts, _, counts = tally(keys, np.ones(len(keys)))
    labels = column.gather(firsts)
    if column.dtype == pl.String:
        spellings = pl.DataFrame({"label": labels, "count": counts, "folded": folded(labels)})
        commonest = pl.col("label").sort_by("count", "label", descending=[True, False]).first()
        labels = spellings.select(commonest.over("folded")).to_series()
    distinct = labels.unique().sort(nulls_last=True)
    ranks = labels.rank("dense").fill_null(len(distinct)).to_numpy().astype(np.int64) - 1
    if distinct.has_nulls():
        distinct = as_text(distinct).fill_null(BLANK)
    return distinct.alias(column.name), ranks[locate(keys[firsts], keys)]
