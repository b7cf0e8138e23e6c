"""Searching every group-by, and keeping one exception for each event."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from statistics import NormalDist

import numpy as np

from outcrop import progress
from outcrop.arrays import Bools, Floats
from outcrop.findings.cuts import Cut, CutOptions
from outcrop.jobs.cube import limits
from outcrop.jobs.cube.cube import Cube, GroupBy, holds
from outcrop.jobs.cube.judging import Judged, Mending, judge
from outcrop.kernels.threads import each

CUT = Cut(1.0, 0.1)
"""A score is a cell's deviation over its group-by's threshold."""

_FALSE_ALARM = 0.04  # the chance that a cube of pure noise shows any exception
_LEAST_CUT = 1e-6
_TRIAL_CELLS = 20_000

Judge = Callable[[GroupBy, Mending], Judged]


@dataclass(frozen=True)
class Search:
    cube: Cube
    depth: int
    judged: Mapping[GroupBy, Judged]
    thresholds: Mapping[GroupBy, float]
    cut: float
    events: Sequence[Judged] = ()
    """The exceptions that no other one explains."""

    def scores(self, judged: Judged) -> Floats:
        """Rounded, so that cells which tie in one unit tie in another."""
        return (np.abs(judged.deviations) / self.thresholds[judged.cells.group_by]).round(6)

    def self_exp(self, judged: Judged) -> Floats:
        """Each cell's excess over the threshold, in standard deviations."""
        return np.maximum(np.abs(judged.deviations) - self.cut * self.thresholds[judged.cells.group_by], 0)

    @cached_property
    def marked(self) -> dict[GroupBy, Judged]:
        """Every cell beyond the threshold, whether or not another explains it."""
        beyond = {by: np.flatnonzero(self.self_exp(judged)) for by, judged in self.judged.items()}
        return {by: self.judged[by].take(cells) for by, cells in beyond.items() if len(cells)}


def search_cube(cube: Cube, cut: CutOptions, threshold: float | None, depth: int | None) -> Search:
    depth = limits.choose_depth(cube, depth)
    judge_one = partial(judge, cube, means_multiply=_means_multiply(cube, depth))
    # Fine to coarse: the longest work starts first, and `_resolve` needs this order.
    group_bys = sorted(limits.group_bys(cube, depth), key=sum, reverse=True)
    judged = dict(zip(group_bys, each(judge_one, group_bys, "Searching the cube"), strict=True))
    tested = [whole.tested for whole in judged.values()]
    thresholds = {
        by: threshold or _allowing_for(count * sum(map(bool, tested)))
        for by, count in zip(group_bys, tested, strict=True)
    }
    plain = Search(cube, depth, judged, thresholds, max(CUT.at(cut.sensitivity or 1.0), 0.1))
    count = cut.count(sum(tested))
    return _strongest(plain, judge_one, count) if count else _resolve(plain, judge_one)


def _strongest(plain: Search, judge_one: Judge, count: int) -> Search:
    """With the cut where it leaves `count` events."""
    ranked = -np.sort(-np.concatenate([plain.scores(judged) for judged in plain.judged.values()]))
    ranked = np.append(ranked[ranked > 0], _LEAST_CUT)
    found = _resolve(plain, judge_one)
    # Several cells may turn out to be one event, so the cut goes lower than the count of cells suggests.
    while sum(len(event.cells) for event in found.events) < count and found.cut > _LEAST_CUT:
        lower = ranked[min(2 * max(count, int(np.sum(ranked >= found.cut))) + 5, len(ranked) - 1)]
        found = _resolve(replace(plain, cut=float(lower)), judge_one)
    if not found.events:
        return found
    least = float(np.sort(np.concatenate([found.scores(event) for event in found.events]))[-count:][0])
    events = [event.take(found.scores(event) >= least) for event in found.events]
    return replace(found, cut=least - _LEAST_CUT, events=[event for event in events if len(event.cells)])


def _resolve(plain: Search, judge_one: Judge) -> Search:
    """From fine to coarse, a group-by with odd cells is judged again without the suspects found so far."""
    judged: dict[GroupBy, Judged] = {}
    mending, suspects = Mending(plain.cube), list[Judged]()
    for by, whole in plain.judged.items():
        progress.advance("Tracing exceptions", len(judged), len(plain.judged))
        if suspects and plain.self_exp(whole).any():
            whole = judge_one(by, mending)
        is_marked = plain.self_exp(whole) > 0
        is_shown = is_marked | (whole.facts > 0)
        judged[by] = whole if is_shown.all() else whole.take(is_shown)
        marked = whole.take(is_marked)
        if (is_odd := _is_unexplained(marked, plain.cut * plain.thresholds[by])).any():
            suspects.append(marked.take(is_odd))
            mending.mend(suspects[-1])
    return replace(plain, judged=judged, events=_events(plain, suspects, judge_one))


def _allowing_for(cells: int) -> float:
    """The deviation that this many cells of noise seldom reach."""
    return -NormalDist().inv_cdf(_FALSE_ALARM / 2 / max(cells, 1))


def _is_unexplained(judged: Judged, limit: float) -> Bools:
    left = judged.unexplained * np.sign(judged.deviations)
    # Mending is not exact, so where it took away most of the excess, what is left must be clearer.
    is_mostly_mended = np.abs(judged.mended - judged.expected) < np.abs(judged.values - judged.expected) / 2
    return left > limit * np.where(is_mostly_mended, 1.5, 1)


def _events(found: Search, suspects: list[Judged], judge_one: Judge) -> list[Judged]:
    """From coarse to fine, keep the suspects that are still odd without the events above and beside them."""
    cube, mending = found.cube, Mending(found.cube)
    events: list[Judged] = []
    suspects.sort(key=lambda odd: (sum(odd.cells.group_by), -found.scores(odd).max()))
    for done, odd in enumerate(suspects):
        progress.advance("Telling events apart", done, len(suspects))
        by = odd.cells.group_by
        for event in events:
            if holds(event.cells.group_by, by):
                odd = odd.take(~_is_ripple(cube, odd, event))
        if events and len(odd.cells):
            again = judge_one(by, mending)
            again = again.take(again.cells.find(odd.cells))
            odd = odd.take(
                again.unexplained * np.sign(odd.deviations) > 0.85 * found.cut * found.thresholds[by]
            )
        if len(odd.cells):
            events.append(odd)
            # Only the event's own part is mended: what finer suspects explain stays for them to show.
            mending.mend(replace(odd, expected=odd.expected + odd.values - odd.mended))
    return events


def _is_ripple(cube: Cube, odd: Judged, event: Judged) -> Bools:
    """Whether a cell lies within a far stronger event. No storm hits every airport alike."""
    holders = event.cells.find(cube.roll_up(odd.cells, event.cells.group_by))
    as_ratios = odd.is_product and event.is_product
    if not (as_ratios or cube.is_mean):
        return np.zeros(len(holders), np.bool_)

    def strength(judged: Judged) -> Floats:
        if not as_ratios:
            return np.abs(judged.values - judged.expected)
        return np.abs(np.log(np.maximum(judged.values / judged.expected, 1e-3)))

    return (holders >= 0) & (strength(odd) < 0.6 * strength(event)[holders])


def _means_multiply(cube: Cube, depth: int) -> bool:
    """Whether means that are all positive, as prices are, fit a product of terms better than a sum."""
    if not cube.is_mean or (cube.totals <= 0).any():
        return False

    def size(group_by: GroupBy) -> tuple[bool, int]:
        cells = min(cube.combinations(group_by), len(cube.base))
        return len(cube.levels(group_by)) == min(2, depth), cells if cells <= _TRIAL_CELLS else -cells

    trial = max(limits.group_bys(cube, depth), key=size)
    as_sum, as_product = (judge(cube, trial, means_multiply=multiply) for multiply in (False, True))
    misses = [np.abs(each.values - each.expected) + 1e-9 * each.values for each in (as_sum, as_product)]
    return bool(np.mean(np.log(misses[1] / misses[0])) < 0)
