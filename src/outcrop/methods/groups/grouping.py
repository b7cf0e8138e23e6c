"""Which rows form a group, and what the group is called."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from outcrop.arrays import Hashes, Ints
from outcrop.findings import phrases
from outcrop.kernels.keys import keys_of, locate
from outcrop.table.decoding import decoded
from outcrop.table.encoded import Table


@dataclass(frozen=True)
class Grouping:
    """Groups are numbered as they first appear. A blank names a group like any other level."""

    numbers: Ints
    """Each row's group."""
    heads: Table
    """The grouping columns, with a row for each group."""

    @classmethod
    def of(cls, by: Table) -> "Grouping":
        keys = keys_of(by.values)
        first = locate(keys, keys)
        is_head = first == np.arange(len(first))
        return cls((np.cumsum(is_head) - 1)[first], by.take(np.flatnonzero(is_head)))

    @cached_property
    def keys(self) -> Hashes:
        return keys_of(self.heads.values)

    @cached_property
    def sizes(self) -> Ints:
        return np.bincount(self.numbers)

    @cached_property
    def starts(self) -> Ints:
        """Where each group starts in `order`, and last where they all end."""
        return np.append(0, np.cumsum(self.sizes))

    @cached_property
    def order(self) -> Ints:
        """The rows, group after group."""
        # NumPy sorts 16-bit numbers by radix, many times faster.
        return np.argsort(
            self.numbers.astype(np.uint16) if len(self.heads) < 2**16 else self.numbers, kind="stable"
        )

    def rows(self, group: int) -> Ints:
        return self.order[self.starts[group] : self.starts[group + 1]]

    @cached_property
    def labels(self) -> pl.Series:
        """Berlin / pen"""
        cells = pl.DataFrame(
            [decoded(*pair) for pair in zip(self.heads.columns, self.heads.values, strict=True)]
        )
        return cells.select(group=pl.concat_str(pl.all().fill_null("(blank)"), separator=" / ")).to_series()

    def phrases(self, groups: Ints) -> pl.Series:
        """city "Berlin" and product "pen", as it follows "for"."""
        pairs = zip(self.heads.columns, self.heads.take(groups).values, strict=True)
        parts = [f"{column.name} " + phrases.show(column, values) for column, values in pairs]
        return pl.select(pl.concat_str(parts, separator=" and ")).to_series()
