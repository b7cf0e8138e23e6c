"""Discords: the windows whose nearest match is furthest (Keogh, Lin and Fu, 2005)."""

import numpy as np

from outcrop.errors import InputError
from outcrop.findings.cuts import Cut
from outcrop.jobs.series.line import Account, Line, Verdict
from outcrop.jobs.series.windows import covering_mean, oddest_window, points_at_slots, window_for
from outcrop.kernels.matrix_profile import matrix_profile
from outcrop.kernels.robust import median, quantile

_MOST_POINTS = 2_000_000
_LONGEST_CHOSEN = 2_000


def judge_discords(line: Line, window: int | None) -> Verdict:
    timeline = line.baseline.timeline
    if len(timeline.counts) > _MOST_POINTS:
        raise InputError(
            f"discords compares every pair of windows, and takes up to {_MOST_POINTS:,} points. "
            "The default method has no such limit."
        )
    width = min(window_for(line, window, _LONGEST_CHOSEN), len(timeline.counts))
    distances, matches = matrix_profile(timeline.on_grid(line.values), width)
    distances[matches < 0] = np.nan
    found, points = distances[matches >= 0], points_at_slots(line)
    usual = median(found) if len(found) else 0.0
    scores = covering_mean(distances, width)[timeline.slots]

    def account(stretch: slice) -> Account:
        start, span = oddest_window(distances, width, line, stretch), line.clock.span
        if matches[start] < 0:
            return Account("collective", "discord", f"lies in no window of {width:,} points without a gap")
        words = (
            f"has an odd shape: the {width:,} points from {span(points[start])} are "
            f"{distances[start]:.2f} from their best match, at {span(points[matches[start]])}, "
            f"where {usual:.2f} is usual"
        )
        return Account("collective", "discord", words)

    at_starts = {
        "distance": distances,
        "neighbour": np.where(matches < 0, np.nan, line.rows[points[matches]]),
    }
    extras = {
        name: np.append(each, [np.nan] * (width - 1))[timeline.slots] for name, each in at_starts.items()
    }
    notes = [f"Used windows of {width:,} points."] if window is None else []
    if len(found) < len(distances) / 2:
        notes.append("Most windows hold a gap or a blank, and have no distance. A shorter window may help.")
    # Windows that match exactly still differ by rounding.
    reach = max(quantile(found, 0.85) - usual, 0.01) if len(found) else 1.0
    cut = Cut(usual + 5 * reach, reach)
    return Verdict(scores, cut, line.band(line.alarms()), account, extras, tuple(notes))
