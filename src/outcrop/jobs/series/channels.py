"""The channels of one series, weighed together.

Restless channels each have their odd moments, and many channels would have one at nearly any time. A fault
of the whole shows in several at once.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from outcrop.jobs.series.alarms import runs_of
from outcrop.jobs.series.default import below_cut
from outcrop.jobs.series.line import Judged
from outcrop.kernels.robust import median, quantile

_LOUDEST = 1.5  # the most that one channel's score adds to the others' support
_SUPPORT = 2.0  # in distances from the median of that support to its eightieth percentile


def weighed_together(lines: Sequence[Judged]) -> Sequence[Judged]:
    """An unsure stretch stays flagged if the other channels stir with it, or it is strong for so many."""
    if len(lines) < 2 or lines[0].verdict.is_sure is None:
        return lines
    rows, places = np.unique(np.concatenate([line.rows for line, _ in lines]), return_inverse=True)
    voices = [np.minimum(verdict.scores, _LOUDEST) for _, verdict in lines]
    totals, counts = np.bincount(places, np.concatenate(voices)), np.bincount(places)
    weighed = []
    for (line, verdict), voice in zip(lines, voices, strict=True):
        own, scores = np.searchsorted(rows, line.rows), verdict.scores
        others = (totals[own] - voice) / np.maximum(counts[own] - 1, 1)
        usual = median(others)
        is_supported = others >= usual + _SUPPORT * (quantile(others, 0.8) - usual + 0.01)
        stands = is_supported | (scores >= np.sqrt(counts[own])) | np.asarray(verdict.is_sure)
        runs = runs_of(scores >= 1)
        is_kept = (np.bincount(runs, stands) > 0)[runs]
        scores = np.where(runs == 0, scores, np.where(is_kept, scores + others, below_cut(scores)))
        weighed.append(Judged(line, replace(verdict, scores=scores)))
    return weighed
