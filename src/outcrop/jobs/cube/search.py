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
from outcrop.jobs.cube.cube import Cube, GroupBy, holds, parents
from outcrop.jobs.cube.judging import Judged, Mending, judge
from outcrop.jobs.cube.noise import with_crowd_discounted
from outcrop.kernels.threads import each

CUT = Cut(1.0, 0.1)
"""A score is a cell's deviation over its group-by's threshold."""

_FALSE_ALARM = 0.04  # the chance that a cube of pure noise shows any exception
_ECHO = 0.75  # a suspect with less of its deviation left, once an event is mended, was caused by it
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
    judge_alone = partial(judge, cube, means_multiply=_means_multiply(cube, depth))
    # Fine to coarse: the longest work starts first, and `_resolve` needs this order.
    group_bys = sorted(limits.group_bys(cube, depth), key=sum, reverse=True)
    wholes = each(judge_alone, group_bys, "Searching the cube")
    tested = [whole.tested for whole in wholes]
    automatic = {
        by: _allowing_for(count * sum(map(bool, tested))) for by, count in zip(group_bys, tested, strict=True)
    }

    def discounted(whole: Judged) -> Judged:
        beyond = partial(with_crowd_discounted, threshold=automatic[whole.cells.group_by])
        return replace(whole, deviations=beyond(whole.deviations), unexplained=beyond(whole.unexplained))

    def judge_one(by: GroupBy, mending: Mending) -> Judged:
        return discounted(judge_alone(by, mending))

    judged = dict(zip(group_bys, map(discounted, wholes), strict=True))
    thresholds = dict.fromkeys(group_bys, threshold) if threshold else automatic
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
        odd = marked.take(_is_unexplained(marked, plain.cut * plain.thresholds[by]))
        if len(odd.cells):
            suspects.append(odd)
            mending.mend(odd.take(~_is_with_most_siblings(plain.cube, odd)))
    return replace(plain, judged=judged, events=_events(plain, suspects, judge_one))


def _allowing_for(cells: int) -> float:
    """The deviation that this many cells of noise seldom reach."""
    return -NormalDist().inv_cdf(_FALSE_ALARM / 2 / max(cells, 1))


def _is_unexplained(marked: Judged, limit: float) -> Bools:
    """Mending is not exact, so the more of a cell's excess it took away, the clearer the rest must be."""
    share_left = marked.unexplained / marked.deviations
    return share_left * np.abs(marked.deviations) > limit / np.clip(share_left / _ECHO, 0.25, 1)


def _is_with_most_siblings(cube: Cube, odd: Judged) -> Bools:
    """Where most parts of a period stray one way, the period may be the event, and must get to show it."""
    by = odd.cells.group_by
    if cube.time is None or by[cube.time] < 2:
        return np.zeros(len(odd.cells), np.bool_)
    above = cube.roll_up(odd.cells, parents(by)[cube.time])
    groups, _ = above.groups()
    agreeing = np.abs(np.bincount(groups, np.sign(odd.deviations)))[groups]
    periods = np.bincount(cube.levels(by)[cube.time].parents)[above.codes[cube.time]]
    return agreeing > np.maximum(periods / 2, 1)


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
            odd = odd.take(~_is_echo(cube, odd, again, found.cut * found.thresholds[by]))
        if len(odd.cells):
            events.append(odd)
            # Only the event's own part is mended: what finer suspects explain stays for them to show.
            mending.mend(replace(odd, expected=odd.expected + odd.values - odd.mended))
    return events


def _is_echo(cube: Cube, odd: Judged, again: Judged, limit: float) -> Bools:
    """Whether a suspect fades once the events are mended. A second fit always differs a little by chance."""
    share_left = again.unexplained / odd.deviations
    has_faded = (share_left < _ECHO) & (np.abs(again.unexplained) < limit)
    as_ratios = odd.is_product and again.is_product
    before, after = (
        _effect(cube, odd, as_ratios),
        _effect(cube, replace(again, values=again.mended), as_ratios),
    )
    return has_faded | (after * np.sign(before) < np.abs(before) / 2)


def _is_ripple(cube: Cube, odd: Judged, event: Judged) -> Bools:
    """Whether a cell just felt the event that holds it more than others did, or less, or not at all."""
    holders = event.cells.find(cube.roll_up(odd.cells, event.cells.group_by))
    as_ratios = odd.is_product and event.is_product
    own, shared = _effect(cube, odd, as_ratios), _effect(cube, event, as_ratios)[holders]
    reach = np.abs(shared) * np.where(own * shared > 0, 0.8, 2)
    if as_ratios:  # a mild event, such as a holiday, may still halve one part
        reach = np.maximum(reach, np.minimum(3 * np.abs(shared), np.log(2)))
    return (holders >= 0) & (np.abs(own) < reach)


def _effect(cube: Cube, judged: Judged, as_ratio: bool) -> Floats:
    """How far each cell is off, on a scale that cells of any level share."""
    if as_ratio:
        return np.log(np.maximum(judged.values / np.maximum(judged.expected, 1e-300), 1e-3))
    return (judged.values - judged.expected) / (1 if cube.is_mean else np.maximum(judged.facts, 1))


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
