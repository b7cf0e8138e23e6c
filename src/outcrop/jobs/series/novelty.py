"""How unlike the rest of its series the stretch around each point is, at several widths."""

import math
from typing import Literal, NamedTuple

import numpy as np

from outcrop.arrays import Bools, Floats, Ints
from outcrop.jobs.series.baseline import Baseline
from outcrop.kernels.robust import clipped, excess, median, quantile, spread
from outcrop.kernels.sliding import running_mean, running_median
from outcrop.kernels.threads import each
from outcrop.kernels.windows import PARTS, at_slots, match_distances

STRETCH = 32_768  # windows are matched within this many points, which keeps the work linear
_NEIGHBOURS = 60
_NEGLIGIBLE = 0.01  # a distance, as a share of the series' spread


class Weight(NamedTuple):
    """A view's say in a series of 5,000 points, and the power of the length that it changes by."""

    usual: float
    tilt: float

    def at(self, count: int) -> float:
        return self.usual * math.pow(relative_length(count), self.tilt)


_OFF_COURSE, _AMONG_NEIGHBOURS = Weight(0.05, 0.5), Weight(0.04, -2.2)


class View(NamedTuple):
    """One way to compare windows."""

    signal: Literal["values", "tamed", "roughness"]
    """Tamed values have their spikes flattened, so that what lasts is seen. Roughness is on a log scale."""
    width: int
    match: Literal["level", "shape", "scaled shape"]
    weight: Weight
    known: int
    """How many windows are drawn to compare with."""
    forgives_twins: bool = False
    """Whether the oddest windows are also compared with each other, so that what recurs is not odd."""


class Novelty(NamedTuple):
    scores: Floats
    """For each point. About 1 where the oddest tenth of an ordinary series begins."""
    widths: np.ndarray
    """For each point, the width of the windows that added most to its score."""


def _views(count: int) -> list[View]:
    """The weights were fitted to labelled public series, for both ranking and flags."""
    twentieth = max(min(count, STRETCH) // (20 * PARTS), 1) * PARTS
    views = [
        View("values", 2, "level", Weight(0.035, -2.0), 48),
        View("tamed", 2, "level", Weight(0.035, -2.2), min(count // 4, 1_024), forgives_twins=True),
        View("values", 4, "level", Weight(0.18, 0.3), 1_536, forgives_twins=True),
        View("values", 16, "shape", Weight(0.06, 1.0), min(count // 2, 2_048)),
        View("values", 64, "shape", Weight(0.09, -0.3), 4_096),
        View("values", 64, "scaled shape", Weight(0.08, 1.3), 3_072, forgives_twins=True),
        View("values", 128, "level", Weight(0.25, -0.7), 3_072, forgives_twins=True),
        View("roughness", 128, "level", Weight(0.06, 0.7), 2_048),
        View("tamed", twentieth, "level", Weight(0.12, -0.3), 512),
    ]
    return [view for view in views if count >= max(4 * view.width, 48)]


def relative_length(count: int) -> float:
    """1 for 5,000 points. Beyond 300 and a stretch, length makes no more difference."""
    return min(max(count, 300), STRETCH) / 5_000


def find_novelty(baseline: Baseline, deviations: Floats, resolution: float, excused: Bools) -> Novelty:
    """The points in `excused` are taken at their expected values, so that they shade no neighbour."""
    timeline, residuals = baseline.timeline, np.where(excused, 0, baseline.residuals)
    grid = baseline.grid - median(baseline.grid) - timeline.on_grid(baseline.residuals - residuals, 0.0)
    unit = spread(grid) or 1.0
    sizes = np.abs(residuals)
    bulk, tail = quantile(sizes, 0.8), quantile(sizes, 0.98)
    usual = tail + 1.5 * (tail - bulk) or float(sizes.mean()) or 1.0
    bends = np.abs(min(_bends(timeline.bridged(residuals)), _bends(grid), key=spread))
    signals = {
        "values": clipped(grid / unit, 1e9),
        "tamed": clipped(
            (grid + timeline.bridged(usual * np.tanh(residuals / usual) - residuals)) / unit, 1e9
        ),
        "roughness": np.log(running_mean(bends, 2) + 0.1 * bends.mean() + 1e-3 * unit + resolution / 2),
    }
    gaps = None if timeline.counts.all() else _gap_lengths(timeline.counts)

    def look(view: View) -> Floats:
        grain = 0 if view.signal == "roughness" else resolution / unit
        oddness = _oddness(signals[view.signal], view, gaps, grain)
        return oddness if timeline.is_regular else oddness[timeline.slots]

    count, views = len(grid), _views(len(grid))
    weights = [weight.at(count) for weight in (_OFF_COURSE, _AMONG_NEIGHBOURS, *(v.weight for v in views))]
    total = weights[0] * excess(np.abs(running_mean(np.where(excused, 0, deviations), 1)), 0.01)
    total += weights[1] * _among_neighbours(residuals, 1e-3 * unit + resolution)
    largest, widths = total.copy(), np.ones(len(total), np.int16)
    for view, weight, part in zip(views, weights[2:], each(look, views, "Comparing windows"), strict=True):
        part *= weight
        widths[part > largest] = view.width
        np.maximum(largest, part, out=largest)
        total += part
    return Novelty(total / sum(weights), widths)


def _among_neighbours(residuals: Floats, floor: float) -> Floats:
    """How far each point stands from those around it, for how much they move."""
    sizes = np.abs(residuals - running_median(residuals, _NEIGHBOURS))
    around = running_median(running_mean(sizes, 2), _NEIGHBOURS) + 0.3 * sizes.mean() + floor
    return excess(running_mean(sizes, 1) / around, 0.01)


def _bends(grid: Floats) -> Floats:
    """How far each point is from the mean of its neighbours."""
    bends = np.zeros(len(grid))
    bends[1:-1] = grid[1:-1] - (grid[2:] + grid[:-2]) / 2
    return bends


def _gap_lengths(counts: Ints) -> Ints:
    """For each empty slot, the length of its gap."""
    last_filled = np.cumsum(counts > 0)
    return (np.bincount(last_filled)[last_filled] - 1) * (counts == 0)


def _oddness(signal: Floats, view: View, gaps: Ints | None, grain: float) -> Floats:
    """The mean distance of the windows over each slot from their matches, against what is usual."""
    width, part = view.width, max(view.width // PARTS, 1)
    means = running_mean(signal, part // 2)[part // 2 :] if part > 1 else signal
    last = len(signal) - width
    starts = np.arange(0, last + part, part)
    starts[-1] = last
    if gaps is None:
        distances = _distances(means, starts, view)
    else:
        missing = np.concatenate([[0], np.cumsum(gaps > max(2, part))])
        is_whole = missing[starts + width] == missing[starts]
        if is_whole.sum() * part < max(3 * width, len(signal) / 4):
            return np.zeros(len(signal))
        found = _distances(means, starts[is_whole], view)
        distances = np.full(len(starts), median(found))
        distances[is_whole] = found
    # The points just after a sharp fault are wrong more often than those just before it.
    sizes = at_slots(distances, starts, (width - 1) * (0.7 if width <= 4 else 0.5), len(signal))
    # Among small counts, a difference of one is chance, however seldom it is seen.
    chance = 0.3 * (grain > 0.5) if view.match == "scaled shape" else 0.7 * grain / math.sqrt(part)
    return excess(sizes if width == 4 else running_mean(sizes, width // 2), _NEGLIGIBLE + chance)


def _distances(means: Floats, starts: Ints, view: View) -> Floats:
    """From each window to its nearest match, of those that are not close to it in time."""
    part = max(view.width // PARTS, 1)
    covered = len(starts) * part
    if covered > STRETCH + part:
        stretches = np.array_split(starts, math.ceil(covered / STRETCH))
        return np.concatenate([_distances(means, stretch, view) for stretch in stretches])
    is_centred, is_scaled = view.match != "level", view.match == "scaled shape"
    return match_distances(means, starts, view.width, is_centred, is_scaled, view.known, view.forgives_twins)
