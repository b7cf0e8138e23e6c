"""The terms of a cell's expected value: one for each coarser group-by, and along time, level and season."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from outcrop.arrays import Floats, Ints
from outcrop.jobs.cube import rough
from outcrop.jobs.cube.cube import Cells, Cube, GroupBy, at_depth, parents
from outcrop.jobs.cube.numbering import number
from outcrop.kernels import pooling

_CLEAR = 2.5**2  # a group whose squared deviation is this many variances is believed, whatever its peers do
_NEARBY_PERIODS, _NEARBY_CYCLES = 6, 4
_FEWEST_PERIODS = 5
_MOSTLY_ALONE = 0.9  # with this many groups a cell, a term has nothing to compare
_EVERY_WINDOW = 100_000  # cells; among more, a rougher start saves most of the time
_SAMPLE = 2_000
_CROWD = 200  # cells a group


class Term:
    """An effect that all the cells of a group share."""

    def __init__(self, groups: Ints, count: int, is_broad: bool = False) -> None:
        self.groups, self.is_broad = groups, is_broad
        self.starts = np.concatenate([[0], np.cumsum(np.bincount(groups, minlength=count))])
        self.effects = np.zeros(count)
        is_shared = np.diff(self.starts) > 1
        self._has_company = None if is_shared.all() else is_shared[groups]

    @cached_property
    def order(self) -> Ints:
        return pooling.sort_into_groups(self.groups, self.starts)

    @property
    def is_crowded(self) -> bool:
        """Whether its groups are so large that no one exception moves their means."""
        return len(self.groups) > _CROWD * len(self.effects)

    def heeded(self, weights: Floats) -> Floats:
        """A cell that is alone in its group has no say, or the term would explain whatever it holds."""
        return weights if self._has_company is None else weights * self._has_company

    def discounted(self, weights: Floats) -> Floats:
        """Such a cell keeps an effect that nobody knows, so it tells the other terms less."""
        if self._has_company is None:
            return weights
        return weights / (1 + ~self._has_company * weights * np.mean(self.effects**2))

    def at_cells(self, values: Floats) -> Floats:
        return values.take(self.groups)

    def centre(self, residuals: Floats) -> None:
        """Move the plain mean of each group from `residuals` into the effects. NaN is skipped."""
        is_known = ~np.isnan(residuals)
        means, _ = self._steps(np.where(is_known, residuals, 0), self.heeded(is_known.astype(np.float64)))
        self.effects += means
        residuals -= self.at_cells(means)

    def polish(self, residuals: Floats) -> None:
        """Take the effects afresh as medians, and out of `residuals`."""
        residuals += self.at_cells(self.effects)
        self.effects = self._medians(residuals)
        residuals -= self.at_cells(self.effects)

    def refit(self, residuals: Floats, weights: Floats, is_log: bool) -> tuple[Floats, Floats]:
        """Take the effects afresh as weighted means. Gives their change, and their precision.

        Effects are drawn toward zero as far as the term as a whole looks like noise. So an interaction that
        the cube does not have costs no power, while one slice that stands out is still taken up whole.
        """
        steps, precisions = self._steps(residuals, weights)
        alone = self.effects + (rough.log(np.maximum(1 + steps, 0.1)) if is_log else steps)
        noise = 1 / np.maximum(precisions, 1e-100)
        spread = np.maximum(_spread(alone, noise), alone**2 / _CLEAR - noise)
        before, self.effects = self.effects, alone * spread / (spread + noise)
        return self.effects - before, precisions + 1 / spread

    def _medians(self, residuals: Floats) -> Floats:
        return pooling.group_medians(residuals, self.order, self.starts)

    def _steps(self, residuals: Floats, weights: Floats) -> tuple[Floats, Floats]:
        return pooling.group_means(residuals, weights, self.groups, len(self.effects))


class LocalTerm(Term):
    """An effect that drifts along each group, and is taken from the cells within `reach`."""

    def __init__(self, groups: Ints, count: int, reach: int, sloped: bool) -> None:
        super().__init__(groups, count)
        self.effects, self.reach, self.sloped = np.zeros(len(groups)), reach, sloped

    def at_cells(self, values: Floats) -> Floats:
        return values

    def _medians(self, residuals: Floats) -> Floats:
        stride = 1 if len(residuals) <= _EVERY_WINDOW else 3
        return pooling.window_medians(residuals, self.order, self.starts, self.reach, stride)

    def _steps(self, residuals: Floats, weights: Floats) -> tuple[Floats, Floats]:
        fits, precisions = pooling.window_fits(
            self.effects + residuals, weights, self.order, self.starts, self.reach, self.sloped
        )
        return np.where(precisions > 0, fits - self.effects, 0), precisions


def _spread(effects: Floats, noise: Floats) -> float:
    """The variance of the true effects, by moments, with the clear exceptions held in."""
    step = len(effects) // _SAMPLE + 1
    squares, noise = effects[::step] ** 2, noise[::step]
    quietest = float(noise.min())
    least = 1e-4 * min(quietest, 1e50)
    spread = max(rough.median(squares), least)
    for _ in range(4):
        weights = ((spread + quietest) / (spread + noise)) ** 2
        excess = np.minimum(squares, 12 * (spread + noise)) - noise
        spread = max(float(weights @ excess / weights.sum()), least)
    return spread


def series_of(cube: Cube, cells: Cells) -> tuple[Ints, int] | None:
    """The series that each cell is a period of, if the group-by splits time."""
    if cube.time is None or not cells.group_by[cube.time]:
        return None
    return cube.roll_up(cells, at_depth(cells.group_by, cube.time, 0)).groups()


def seasons_of(cube: Cube, cells: Cells) -> tuple[Ints, int] | None:
    for d, level in cube.levels(cells.group_by).items():
        if level.phases:
            return number([level.phases[0][cells.codes[d]]], len(cells))
    return None


def terms_of(cube: Cube, cells: Cells) -> Iterator[Term]:
    """Broad terms first, so that a narrow one gets only what nothing broader explains."""
    group_by, whole = cells.group_by, (0,) * len(cells.group_by)
    broad = [at_depth(whole, d, depth) for d, depth in enumerate(group_by) if depth]
    if cube.time is not None and group_by[cube.time]:
        across = [at_depth(group_by, cube.time, 0), at_depth(whole, cube.time, group_by[cube.time])]
        # Of two periods, a series' own mean cannot tell which is odd. The sizes of its members come first.
        is_pair = cube.dimensions[cube.time].size(group_by[cube.time]) == 2
        broad = list(dict.fromkeys(broad + across)) if is_pair else across

    def shared(coarser: list[GroupBy], is_broad: bool) -> list[Term]:
        groupings = sorted((cube.roll_up(cells, each).groups() for each in coarser), key=lambda pair: pair[1])
        return [
            Term(groups, count, is_broad)
            for groups, count in groupings
            if 1 < count < _MOSTLY_ALONE * len(cells)
        ]

    yield from shared(broad, is_broad=True)
    if (series := series_of(cube, cells)) and cube.time is not None:
        level = cube.levels(group_by)[cube.time]
        if len(level) >= _FEWEST_PERIODS:
            yield LocalTerm(*series, min(_NEARBY_PERIODS, max(len(level) // 6, 3)), sloped=True)
        for phases in level.phases:
            seasons = number([series[0], phases[cells.codes[cube.time]]], len(cells))
            yield LocalTerm(
                *seasons, _NEARBY_CYCLES, sloped=level.unit != "day" and len(cells) > 8 * seasons[1]
            )
    yield from shared(
        [parent for parent in parents(group_by).values() if parent not in broad], is_broad=False
    )
