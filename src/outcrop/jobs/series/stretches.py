"""Which stretches are novel enough to flag, and where each ends."""

from typing import NamedTuple

import numpy as np

from outcrop.arrays import Bools, Floats
from outcrop.jobs.series.alarms import Alarms, runs_of
from outcrop.jobs.series.novelty import STRETCH, Novelty, relative_length
from outcrop.kernels.sliding import running_max

# An odd stretch must somewhere reach a peak of novelty. The highest waves of steady noise reach far,
# above all in narrow windows.
_PEAK, _PEAK_IN_NOISE, _BRIEF_PEAK_IN_NOISE = 1.9, 5.3, 9.5
_LEAST_EDGE = 1.0
# Wide windows carry a fault to its neighbours, so below this share of a nearby peak nothing is flagged.
_SHADE, _SHADE_REACH = 0.1, 128
_ORDINARY, _CHANCE_SURPLUS = 1.8, 10.0  # in squared deviations: of a point, and over a few
CROWD, _ABOVE_CROWD = 16, 1.8


class Stretches(NamedTuple):
    is_odd: Bools
    threshold: Floats
    """About the novelty at which a point is flagged. It is one number where that holds for all."""


def find_habit(novelty: Floats) -> float:
    """The novelty that a peak needs to stand out of the crowd of peaks, if there is one."""
    is_peak = novelty == running_max(novelty, max(min(len(novelty), STRETCH) // 100, 4))
    peaks = np.sort(novelty[is_peak & (np.diff(novelty, prepend=0) > 0)])
    crowd = round(CROWD * max(len(novelty) / STRETCH, 1))
    return _ABOVE_CROWD * float(peaks[-crowd]) if len(peaks) >= crowd else 0.0


def find_stretches(novelty: Novelty, habit: float, is_alarm: Bools, alarms: Alarms) -> Stretches:
    """The runs of novel points that hold a peak or an alarm."""
    scores, edges = novelty.scores, _edges(novelty.scores, alarms.is_plain)
    # A peak far beyond what noise reaches shows that the series is not mere noise.
    is_noise = alarms.is_plain or (alarms.is_steady and scores.max() < 2 * _PEAK_IN_NOISE)
    peak = _PEAK_IN_NOISE if is_noise else _PEAK
    is_peak = scores >= np.where(is_noise & (novelty.widths <= 16), _BRIEF_PEAK_IN_NOISE, peak)
    is_novel = scores >= np.maximum(edges, _SHADE * running_max(scores, _SHADE_REACH))
    runs = runs_of(is_novel | is_alarm)
    is_odd = is_novel & (np.bincount(runs, is_alarm | (is_peak & (scores >= habit))) > 0)[runs]
    if alarms.is_steady and alarms.is_white and is_alarm.any():
        is_odd &= ~_overhang(runs > 0, is_alarm, alarms.deviations)
    return Stretches(is_odd, np.maximum(edges, peak))


def _edges(novelty: Floats, is_plain: bool) -> Floats:
    """The novelty at which an odd stretch ends. Windows carry a strong fault further, so it raises this."""
    strongest = running_max(novelty, STRETCH) if len(novelty) > STRETCH else novelty.max(keepdims=True)
    usual = (1.55 if is_plain else 1.2) * relative_length(len(novelty)) ** 0.24
    return np.maximum(usual * (1 + strongest) ** 0.35 - 1, _LEAST_EDGE)


def _overhang(is_in_run: Bools, is_alarm: Bools, deviations: Floats) -> Bools:
    """The ends of runs that reach beyond their alarms. In white noise, the points show where a fault ends."""
    squares, is_over = np.minimum(deviations**2, 16), np.zeros(len(deviations), bool)
    surplus = squares - _ORDINARY * max(squares[~is_in_run].sum() / len(squares), 1)
    for start, stop in np.flatnonzero(np.diff(is_in_run, prepend=False, append=False)).reshape(-1, 2):
        if len(fired := start + np.flatnonzero(is_alarm[start:stop])):
            is_over[start : fired[0] - _reach(surplus[start : fired[0]][::-1])] = True
            is_over[fired[-1] + 1 + _reach(surplus[fired[-1] + 1 : stop]) : stop] = True
    return is_over


def _reach(surplus: Floats) -> int:
    """How many of the points, from the first, are together further off course than chance would put them."""
    totals = surplus.cumsum()
    return int(totals.argmax()) + 1 if totals.max(initial=0) > _CHANCE_SURPLUS else 0
