"""What the methods that score whole windows share."""

import numpy as np

from outcrop.arrays import Floats, Ints
from outcrop.errors import InputError
from outcrop.jobs.series.line import Line

FEWEST_POINTS = 3


def window_for(line: Line, window: int | None, longest: int) -> int:
    """The user's window, or else the strongest season of up to `longest` steps."""
    slots = len(line.baseline.grid)
    if window is None:
        seasons = [round(period) for period in line.baseline.periods if 8 <= period <= longest]
        return max(min(seasons[0] if seasons else 32, slots // 4), FEWEST_POINTS)
    if window > slots / 2:
        raise InputError(
            f"A window of {window:,} needs a series of {2 * window:,} points, and one has {slots:,}."
        )
    return window


def covering_mean(scores: Floats, width: int) -> Floats:
    """For each slot, the mean score of the windows that cover it. Windows that score NaN do not count."""
    is_scored = ~np.isnan(scores)
    # Added up directly: a running total would carry the rounding of one huge score to all that follow.
    totals, counts = (
        np.convolve(each, np.ones(width)) for each in (np.where(is_scored, scores, 0), is_scored)
    )
    return totals / np.maximum(counts, 1)


def oddest_window(scores: Floats, width: int, line: Line, stretch: slice) -> int:
    """The start of the window that scores highest, of those that cover part of `stretch`."""
    slots = line.baseline.timeline.slots[stretch]
    first = max(int(slots.min()) - width + 1, 0)
    return first + int(np.nan_to_num(scores[first : slots.max() + 1], nan=-np.inf).argmax())


def points_at_slots(line: Line) -> Ints:
    """The point in each slot of the grid or, in a gap, the point before it."""
    slots = line.baseline.timeline.slots
    points = np.zeros(len(line.baseline.grid), np.int64)
    points[slots] = np.arange(len(slots))
    return np.maximum.accumulate(points)
