"""The default method for a series: alarms for the plain faults, and novelty for all the others."""

import math

import numpy as np

from outcrop.arrays import Bools, Floats
from outcrop.findings.cuts import Cut
from outcrop.jobs.series.alarms import Alarms, runs_of
from outcrop.jobs.series.line import Line, Verdict
from outcrop.jobs.series.novelty import STRETCH, find_novelty, relative_length
from outcrop.jobs.series.reasons import RULES, Narrator
from outcrop.kernels.sliding import running_max, running_mean

_CUT = Cut(1.0, 0.2)
# An odd stretch must somewhere reach a peak of novelty. The highest waves of steady noise reach far,
# above all in narrow windows.
_PEAK, _PEAK_IN_NOISE, _BRIEF_PEAK_IN_NOISE = 1.9, 5.3, 9.5
# The novelty that an alarm needs where the noise is not plain. What recurs has less.
_BACKING, _FEWEST_TO_BACK = 2.5, 100
_LEAST_EDGE = 1.0
# Wide windows carry a fault to its neighbours, so below this share of a nearby peak nothing is flagged.
_SHADE, _SHADE_REACH = 0.1, 128
_ORDINARY, _CHANCE_SURPLUS = 1.8, 10.0  # in squared deviations: of a point, and over a few
_CROWD, _ABOVE_CROWD = 16, 1.8
_HABIT_NOTE = "Spikes are common here, so only those that stand out from the others are events."


def judge_default(line: Line) -> Verdict:
    alarms = line.alarms()
    novelty = find_novelty(
        line.baseline, alarms.deviations, line.resolution, alarms.is_lone & alarms.is_plain
    )
    ratios, habit = np.array([alarms.ratios[rule] for rule in RULES]), 0.0
    if not alarms.is_plain and len(line.values) >= _FEWEST_TO_BACK:
        habit = _habit(novelty.scores)
        can_recur = [RULES.index(rule) for rule in ("variance", "level shift", "spike")]
        ratios[can_recur] = np.minimum(ratios[can_recur], novelty.scores / max(_BACKING, habit))
    ratio, edges = ratios.max(axis=0), _edges(novelty.scores, alarms.is_plain)
    # A peak far beyond what noise reaches shows that the series is not mere noise.
    is_noise = alarms.is_plain or (alarms.is_steady and novelty.scores.max() < 2 * _PEAK_IN_NOISE)
    peak = _PEAK_IN_NOISE if is_noise else _PEAK
    peaks = np.where(is_noise & (novelty.widths <= 16), _BRIEF_PEAK_IN_NOISE, peak)
    is_peak = novelty.scores >= np.maximum(peaks, habit)
    is_odd = novelty.scores >= np.maximum(edges, _SHADE * running_max(novelty.scores, _SHADE_REACH))
    is_flagged = (ratio >= 1) | _odd_stretches(is_odd, is_peak, ratio >= 1, alarms)
    scores = _lifted(novelty.scores) / np.maximum(edges, peak)
    if alarms.is_plain:
        # In plain noise, a point's own residual says most.
        own = np.hypot(alarms.ratios["spike"] ** 2, 0.6 * scores)
        scores = np.maximum(own, ratio * np.minimum(ratio, 1) ** 5)
    scores = np.where(is_flagged, np.maximum(scores, 1 + scores / 8), below_cut(scores))
    band, fired = line.band(alarms), np.packbits(ratios >= 1, axis=0, bitorder="little")[0]
    is_calm = alarms.is_plain or (alarms.is_steady and runs_of(is_flagged).max() <= 2)
    is_sure = is_calm | (alarms.ratios["flat line"] >= 1) | (alarms.ratios["step"] >= 1)
    account = Narrator(line, band, fired, novelty.scores).account
    has_habit = habit > _BACKING and runs_of((alarms.ratios["spike"] >= 1) & ~is_flagged).max() >= _CROWD / 2
    return Verdict(scores, _CUT, band, account, notes=(_HABIT_NOTE,) * bool(has_habit), is_sure=is_sure)


def below_cut(scores: Floats) -> Floats:
    """For points that are passed over, which keep their order."""
    return np.where(scores < 0.8, scores, 1 - 0.16 / np.maximum(scores, 0.8))


def _habit(novelty: Floats) -> float:
    """The novelty that a peak needs to stand out of the crowd of peaks, if there is one."""
    is_peak = novelty == running_max(novelty, max(min(len(novelty), STRETCH) // 100, 4))
    peaks = np.sort(novelty[is_peak & (np.diff(novelty, prepend=0) > 0)])
    crowd = round(_CROWD * max(len(novelty) / STRETCH, 1))
    return _ABOVE_CROWD * float(peaks[-crowd]) if len(peaks) >= crowd else 0.0


def _edges(novelty: Floats, is_plain: bool) -> Floats:
    """The novelty at which an odd stretch ends. Windows carry a strong fault further, so it raises this."""
    strongest = running_max(novelty, STRETCH) if len(novelty) > STRETCH else novelty.max(keepdims=True)
    usual = (1.55 if is_plain else 1.2) * relative_length(len(novelty)) ** 0.24
    return np.maximum(usual * (1 + strongest) ** 0.35 - 1, _LEAST_EDGE)


def _odd_stretches(is_odd: Bools, is_peak: Bools, is_alarm: Bools, alarms: Alarms) -> Bools:
    """The runs of odd points that hold a peak or an alarm."""
    runs = runs_of(is_odd | is_alarm)
    has_alarm = np.bincount(runs, is_alarm) > 0
    is_kept = is_odd & (has_alarm | (np.bincount(runs, is_peak) > 0))[runs]
    if alarms.is_steady and alarms.is_white and is_alarm.any():
        # Windows reach beyond a fault. In white noise, the points themselves show where it ends.
        squares = np.minimum(alarms.deviations**2, 16)
        surplus = squares - _ORDINARY * max(squares[runs == 0].sum() / len(squares), 1)
        for start, stop in np.flatnonzero(np.diff(runs > 0, prepend=False, append=False)).reshape(-1, 2):
            if len(fired := start + np.flatnonzero(is_alarm[start:stop])):
                is_kept[start : fired[0] - _reach(surplus[start : fired[0]][::-1])] = False
                is_kept[fired[-1] + 1 + _reach(surplus[fired[-1] + 1 : stop]) : stop] = False
    return is_kept


def _reach(surplus: Floats) -> int:
    """How many of the points, from the first, are together further off course than chance would put them."""
    totals = surplus.cumsum()
    return int(totals.argmax()) + 1 if totals.max(initial=0) > _CHANCE_SURPLUS else 0


def _lifted(novelty: Floats) -> Floats:
    """A fault builds up and dies away, so a point near a peak is more suspect than its like elsewhere."""
    own, reach = np.log1p(novelty), min(len(novelty), STRETCH) // 50
    near = running_mean(running_max(own, reach), reach // 2)
    pull = math.sqrt(relative_length(len(novelty)))
    # The root of x² + pull x = own² + pull near, which is `own` itself at a peak.
    return np.expm1(np.sqrt(own**2 + pull * near + pull**2 / 4) - pull / 2)
