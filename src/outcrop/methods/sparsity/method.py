"""The settings, and choosing the subspaces."""

import math
from typing import Literal

import numpy as np

from outcrop import progress
from outcrop.arrays import Bytes, Floats, Ints
from outcrop.errors import InputError
from outcrop.findings.wording import counted
from outcrop.kernels.subspaces import sparsest, weigh_cubes
from outcrop.kernels.threads import over_ranges
from outcrop.methods.base import Method, Task, setting
from outcrop.methods.sparsity.cubes import SparseCubes, Subspace
from outcrop.methods.sparsity.grid import Grid
from outcrop.methods.sparsity.search import exhaustive, genetic, of_sparse_pairs
from outcrop.table.encoded import Table

_STAGE = "Searching subspaces"
_WORK = 10**10  # rows and cubes that a search may visit unasked: some seconds
_MOST_CUBES = 100_000
_MOST_SUBSPACES = 5_000_000
_BRED = 80_000
_KEPT = 150


class Sparsity(Method):
    """For oddness in just 2 or 3 of many columns. Finds combinations of values that are unexpectedly rare.

    It compares ranges of values, so it does not see how extreme a value is.
    """

    ranges: int | None = setting(None, "How many ranges each number column is cut into.", least=2, most=100)
    dimensions: int | None = setting(
        None, "How many columns a cube has. auto tries 2 and 3.", least=1, most=10
    )
    search: Literal["auto", "exhaustive", "genetic"] = setting(
        "auto", "Try every set of columns, or breed good ones. auto tries all if that takes seconds."
    )

    def fit(self, table: Table, task: Task) -> SparseCubes:
        progress.advance(_STAGE)
        if self.dimensions and self.dimensions > table.width:
            raise InputError(
                f"dimensions is {self.dimensions}, but the table has {counted(table.width, 'usable column')}."
            )
        wanted = [self.dimensions] if self.dimensions else sorted({min(2, table.width), min(3, table.width)})
        ranges = {dimensions: self.ranges or _ranges(len(table), dimensions) for dimensions in wanted}
        counts = list(dict.fromkeys(ranges.values()))
        grids, subspaces, cubes = [Grid.fit(table, count) for count in counts], [], 0.0
        codes = [grid.codes(table) for grid in grids]
        for dimensions in wanted:
            grid = grids[number := counts.index(ranges[dimensions])]
            kept, weighed = self._subspaces(
                codes[number], grid.sizes, dimensions, dimensions > wanted[0], task.seed
            )
            subspaces += [Subspace(number, *each) for each in kept]
            cubes += weighed * float(grid.sizes.mean()) ** dimensions
        return SparseCubes.of(grids, subspaces, cubes)

    def _subspaces(
        self, codes: Bytes, sizes: Ints, dimensions: int, beyond_parts: bool, seed: int
    ) -> tuple[list[tuple[Ints, Floats]], int]:
        """The sets of columns to keep, each with its cubes, and how many were weighed."""
        width, rows = codes.shape
        cubes = math.prod(np.sort(sizes)[-dimensions:].tolist())
        if cubes > _MOST_CUBES:
            raise InputError(
                f"That grid has {cubes:,} cubes, over {_MOST_CUBES:,}. Lower ranges or dimensions."
            )
        cost, count = rows + 30 * int((sizes.mean() + 1) ** dimensions), math.comb(width, dimensions)

        def weigh(subspaces: Ints) -> Floats:
            def part(start: int, stop: int) -> Floats:
                return sparsest(codes, sizes, subspaces[start:stop], beyond_parts)

            return np.concatenate(over_ranges(part, len(subspaces), 5_000_000 // cost + 1, _STAGE))

        budget = min(max(_WORK // cost, 2_000), _MOST_SUBSPACES)
        if self.search == "genetic" or (self.search == "auto" and count > budget):
            budget = min(budget, _BRED)
            # Pairs are no guide to what goes beyond them.
            founders = of_sparse_pairs(weigh, width, dimensions, 0 if beyond_parts else 2 * budget // 3)
            subspaces, sparsities = genetic(weigh, width, dimensions, budget, seed, founders)
        elif count > _MOST_SUBSPACES:
            raise InputError(f"There are {count:,} sets of columns, too many to try all. Use search=genetic.")
        else:
            subspaces, sparsities = exhaustive(weigh, width, dimensions)
        # Empty cubes hold no outlier now, but a new row may fall in one.
        filled, empty = np.argsort(sparsities, axis=0, kind="stable").T
        kept = subspaces[np.union1d(filled[:_KEPT], empty[: _KEPT // 3])]
        return [(each, weigh_cubes(codes, sizes, each, beyond_parts)) for each in kept], len(subspaces)


def _ranges(rows: int, dimensions: int) -> int:
    """A cube should expect 30 rows, or chance would empty some. Pairs and triples expect about as many."""
    return max(int(min(rows / 30, 125) ** (1 / dimensions) + 0.1), 2)
