"""Judging one group-by, with the exceptions found so far taken out of the facts."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from outcrop.arrays import Bools, Floats, Ints
from outcrop.jobs.cube import model, rough
from outcrop.jobs.cube.cube import Cells, Cube, GroupBy, holds
from outcrop.jobs.cube.forms import Additive, Multiplicative, Observed
from outcrop.jobs.cube.noise import sample_of
from outcrop.jobs.cube.numbering import sums
from outcrop.jobs.cube.terms import seasons_of, series_of, terms_of

_FEW_NEGATIVE = 0.02


@dataclass(frozen=True)
class Judged:
    """The cells of a group-by. One that cannot be judged expects its own value."""

    cells: Cells
    facts: Floats
    values: Floats
    expected: Floats
    deviations: Floats
    """Of `values`, signed, in standard deviations of a normal law."""
    mended: Floats
    """The values without the exceptions found before."""
    unexplained: Floats
    """The deviations of `mended`."""
    is_product: bool = False
    tested: int = 0

    def take(self, chosen: Ints | Bools | slice) -> "Judged":
        arrays: dict[str, Any] = {
            name: each[chosen] for name, each in vars(self).items() if isinstance(each, np.ndarray)
        }
        return replace(self, cells=self.cells.take(chosen), **arrays)


class Mending:
    """The base cells as they would be without some exceptions."""

    def __init__(self, cube: Cube) -> None:
        self.cube, self.totals = cube, cube.totals.copy()
        self.vanished: list[Judged] = []
        """Exceptions without base cells to mend."""

    def mend(self, odd: Judged) -> None:
        cube = self.cube
        if not len(odd.cells):
            return
        if (odd.facts == 0).any():
            self.vanished.append(odd.take(odd.facts == 0))
        holders = odd.cells.find(cube.roll_up(cube.base, odd.cells.group_by))
        inside = np.flatnonzero(holders >= 0)
        holder = holders[inside]
        totals = np.bincount(holder, self.totals[inside])[holder]
        shares = cube.facts[inside] / odd.facts[holder]
        if odd.is_product:
            np.divide(self.totals[inside], totals, out=shares, where=totals > 0)
        wanted = odd.expected * odd.facts if cube.is_mean else odd.expected
        self.totals[inside] += (wanted[holder] - totals) * shares

    def totals_of(self, cells: Cells, holders: Ints) -> Floats:
        totals = sums(holders, self.totals, len(cells))
        for odd in self.vanished:
            if holds(cells.group_by, odd.cells.group_by):
                at = cells.find(self.cube.roll_up(odd.cells, cells.group_by))
                np.add.at(totals, at[at >= 0], odd.expected[at >= 0])
        return totals


def judge(cube: Cube, group_by: GroupBy, mending: Mending | None = None, *, means_multiply: bool) -> Judged:
    cells, holders = cube.cells(group_by)
    is_comparable = _is_comparable(cube, group_by)
    if is_comparable and not cube.is_mean:
        cells, moved = cube.with_absent(cells)
        holders = moved[holders]
    facts, values = (sums(holders, each, len(cells)) for each in (cube.facts, cube.totals))
    mended = mending.totals_of(cells, holders) if mending else values
    if cube.is_mean:
        values, mended = values / facts, mended / facts
    expected, deviations, unexplained = values.copy(), np.zeros(len(cells)), np.zeros(len(cells))
    judged = Judged(cells, facts, values, expected, deviations, mended, unexplained)
    known = _share_known(cube, cells, holders)
    exposure = cube.exposure(cells) * _is_whole_period(cube, cells) * known
    at = slice(None) if exposure.all() else np.flatnonzero(exposure)
    if not is_comparable or np.count_nonzero(mended[at]) < 3:
        return judged

    fitted = judged.take(at)
    is_product = (means_multiply or cube.is_rate or not cube.is_mean) and _are_amounts(fitted.mended)
    unit = _typical(fitted.mended if is_product else fitted.mended - np.median(fitted.mended))
    # A rate is judged as a total, against the number of its facts.
    scale = fitted.facts / unit if cube.is_rate else 1 / unit
    observed = Observed(
        values=fitted.mended * scale,
        exposure=fitted.facts if cube.is_rate else exposure[at],
        facts=fitted.facts,
        quantum=0.0 if means_multiply else cube.quantum / unit,
        is_mean=cube.is_mean and not cube.is_rate,
        series=series_of(cube, fitted.cells),
        seasons=seasons_of(cube, fitted.cells),
    )
    form = Multiplicative(observed) if is_product else Additive(observed)
    if (fit := model.fit(form, list(terms_of(cube, fitted.cells)))) is None:
        return judged
    expected[at], unexplained[at] = fit.expected / scale, fit.deviations(observed.values)
    is_unmended = np.array_equal(values, mended)
    deviations[at] = unexplained[at] if is_unmended else fit.deviations(fitted.values * scale)
    if len(cube.unknown):  # a blank may well hide a few times its share
        is_in_doubt = np.abs(values - expected) < 3 * (1 - known) * np.abs(expected)
        deviations[is_in_doubt] = unexplained[is_in_doubt] = 0
    if cube.time is not None and not group_by[cube.time]:
        deviations[facts == 0] = unexplained[facts == 0] = 0  # a series that never started
    return replace(judged, is_product=is_product, tested=len(fitted.cells))


def _are_amounts(values: Floats) -> bool:
    """Whether a negative value, such as a refund, is itself an exception."""
    negatives, positives = int(np.sum(values < 0)), int(np.sum(values > 0))
    return negatives <= max(_FEW_NEGATIVE * positives, 1 if positives >= 10 else 0)


def _typical(values: Floats) -> float:
    """The median size, of those that are more than rounding error."""
    sizes = np.abs(values)
    sizes = sizes[sample_of(sizes > 1e-13 * sizes.max())]
    return rough.median(sizes) if len(sizes) else 1.0


def _is_comparable(cube: Cube, group_by: GroupBy) -> bool:
    """That one member is bigger than another is no exception, unless the cube has nothing else to compare."""
    split = [d for d, level in cube.levels(group_by).items() if len(level) > 1]
    dimensions = sum(len(dimension.levels[-1]) > 1 for dimension in cube.dimensions)
    return len(split) > 1 or cube.time in split or len(split) == dimensions == 1


def _share_known(cube: Cube, cells: Cells, holders: Ints) -> Floats | float:
    """The share of each cell's base cells whose total is not blank."""
    if not len(cube.unknown):
        return 1.0
    at = cells.find(cube.roll_up(cube.unknown, cells.group_by))
    unknown, known = (np.bincount(each, minlength=len(cells)) for each in (at[at >= 0], holders))
    return 1 - unknown / np.maximum(unknown + known, 1)


def _is_whole_period(cube: Cube, cells: Cells) -> Bools:
    for d, level in cube.levels(cells.group_by).items():
        if level.is_partial is not None:
            return ~level.is_partial[cells.codes[d]]
    return np.ones(len(cells), np.bool_)
