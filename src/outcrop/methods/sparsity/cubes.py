"""The sparse cubes that a search kept, and the rows in them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from outcrop.arrays import Bytes, Floats, Ints
from outcrop.files.store import stored
from outcrop.findings.cuts import Cut
from outcrop.findings.details import Details
from outcrop.findings.finding import Finding, Judgement, as_frame
from outcrop.findings.wording import cell_is, counted, listed
from outcrop.kernels.threads import over_ranges
from outcrop.methods.base import Detector
from outcrop.methods.sparsity.grid import Grid
from outcrop.table.column import number
from outcrop.table.encoded import Table

_LISTED = 100
_CUBES: dict[str, Any] = {
    "columns": pl.List(pl.String),
    "cube": pl.String,
    "count": pl.Int64,
    "expected": pl.Float64,
    "sparsity": pl.Float64,
}


@stored("subspace")
class Subspace(NamedTuple):
    grid: int
    columns: Ints
    cubes: Floats
    """What `kernels.subspaces.weigh_cubes` gives."""

    def sparsities(self, joining: int = 0) -> Floats:
        """Of each cube, if `joining` more rows were in it. 0 where nothing is expected."""
        counts, expected, deviations = self.cubes
        return np.divide(counts + joining - expected, deviations, np.zeros(len(counts)), where=deviations > 0)


@stored("sparse_cubes")
@dataclass(frozen=True)
class SparseCubes(Detector):
    """A row's score is minus the sparsity of its sparsest cube, or 0."""

    grids: tuple[Grid, ...]
    subspaces: tuple[Subspace, ...]
    cut: Cut

    @classmethod
    def of(cls, grids: Sequence[Grid], subspaces: Sequence[Subspace], cubes_weighed: float) -> "SparseCubes":
        """Flag cubes that are sparser than chance would leave any of those weighed, and also nearly empty."""
        surprise = math.log(cubes_weighed) + 2
        level = math.sqrt(2 * surprise)
        if sparse := _sparsest(subspaces, 1):
            _, subspace, cube = sparse[0]
            count, expected, deviation = subspace.cubes[:, cube]
            # The lower tail of a count is shorter than a normal one: this is Chernoff's bound.
            fewer = np.linspace(1e-9, expected, 1_000)
            unlikely = fewer[expected - fewer + fewer * np.log(fewer / expected) >= surprise]
            if len(unlikely) and count <= unlikely[-1]:
                level = (expected - min(unlikely[-1], math.sqrt(expected))) / deviation
            else:
                level = max(level, (expected - count + 0.5) / deviation)
        return cls(tuple(grids), tuple(subspaces), Cut(level, 0.5))

    def judge(self, table: Table, *, own: bool = False) -> Judgement:
        codes, sizes = [grid.codes(table) for grid in self.grids], [grid.sizes for grid in self.grids]
        depths = [-subspace.sparsities(joining=not own) for subspace in self.subspaces]

        def cubes_of(subspace: Subspace, rows: Ints | slice) -> Ints:
            return _cubes_of(codes[subspace.grid], sizes[subspace.grid], subspace.columns, rows)

        def depths_of(rows: Ints | slice) -> Floats:
            return np.stack(
                [depth[cubes_of(each, rows)] for each, depth in zip(self.subspaces, depths, strict=True)]
            )

        def explain(rows: Ints) -> pl.DataFrame:
            best = over_ranges(
                lambda start, stop: depths_of(rows[start:stop]).argmax(axis=0), len(rows), 8_192
            )
            subspaces = [self.subspaces[each] for each in np.concatenate(best)]
            return as_frame(
                self._finding(table, row, subspace, int(cubes_of(subspace, slice(row, row + 1))[0]), own)
                for row, subspace in zip(rows.tolist(), subspaces, strict=True)
            )

        parts = over_ranges(
            lambda start, stop: depths_of(slice(start, stop)).max(axis=0, initial=0),
            len(table),
            8_192,
            "Scoring rows",
        )
        return Judgement(
            np.concatenate(parts) + 0.0,
            self.cut,
            explain,
            details=Details({"cubes": lambda: self._listed(table)}),
        )

    def _finding(self, table: Table, row: int, subspace: Subspace, cube: int, own: bool) -> Finding:
        count, expected, _ = subspace.cubes[:, cube]
        reason = listed([cell_is(table.columns[j], table.values[j, row]) for j in subspace.columns])
        if count < expected:
            rows = counted(int(count), "row" if own else "fitted row")
            reason += (
                f"; {rows} {'has' if count == 1 else 'have'} {self._describe(table, subspace, cube)}, "
                f"against {number(expected, 2)} expected"
            )
        else:
            reason += "; the row is in no sparse cube"
        # The cube blames its columns alike. The one whose range lies farthest out stands for them.
        bases = self.grids[subspace.grid].sizes[subspace.columns] + 1
        blamed = subspace.columns[
            np.argmax(np.abs((np.array(np.unravel_index(cube, bases)) + 0.5) / (bases - 1) - 0.5))
        ]
        return Finding(row, "contextual", "sparse cube", table.columns[blamed].name, reason)

    def _describe(self, table: Table, subspace: Subspace, cube: int) -> str:
        grid = self.grids[subspace.grid]
        codes = np.unravel_index(cube, grid.sizes[subspace.columns] + 1)
        return listed(
            [
                grid.describe(j, table.columns[j], int(code))
                for j, code in zip(subspace.columns, codes, strict=True)
            ]
        )

    def _listed(self, table: Table) -> pl.DataFrame:
        lines = [
            (
                [table.columns[j].name for j in subspace.columns],
                self._describe(table, subspace, cube),
                int(subspace.cubes[0, cube]),
                subspace.cubes[1, cube],
                sparsity,
            )
            for sparsity, subspace, cube in _sparsest(self.subspaces, _LISTED)
        ]
        return pl.DataFrame(lines, schema=_CUBES, orient="row")


def _sparsest(subspaces: Sequence[Subspace], count: int) -> list[tuple[float, Subspace, int]]:
    """The sparsest cubes that hold a row."""
    found = []
    for subspace in subspaces:
        sparsities = subspace.sparsities() * (subspace.cubes[0] > 0)
        best = np.argsort(sparsities, kind="stable")[:count].tolist()
        found += [(float(sparsities[cube]), subspace, cube) for cube in best if sparsities[cube] < 0]
    return sorted(found, key=lambda each: each[0])[:count]


def _cubes_of(codes: Bytes, sizes: Ints, columns: Ints, rows: Ints | slice) -> Ints:
    cubes = codes[columns[0], rows].astype(np.int64)
    for column in columns[1:]:
        cubes = cubes * (sizes[column] + 1) + codes[column, rows]
    return cubes
