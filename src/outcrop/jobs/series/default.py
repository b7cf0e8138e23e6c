"""The default method for a series: alarms for the plain faults, and novelty for all the others."""

import numpy as np

from outcrop.arrays import Bools, Floats
from outcrop.findings.cuts import Cut
from outcrop.jobs.series.alarms import Alarms, runs_of
from outcrop.jobs.series.line import Line, Verdict
from outcrop.jobs.series.novelty import Novelty, find_novelty
from outcrop.jobs.series.reasons import RULES, Narrator
from outcrop.kernels.sliding import running_max

_CUT = Cut(1.0, 0.2)
# An odd stretch runs while the novelty is above an edge, and must somewhere reach a peak.
_EDGE, _PLAIN_EDGE = 2.2, 4.5
_PEAK, _PEAK_IN_NOISE, _BRIEF_PEAK_IN_NOISE = 2.6, 3.8, 9.0
# Wide windows carry a fault to its neighbours, so below this share of a nearby peak nothing is flagged.
_SHADE, _SHADE_REACH = 0.2, 128
# The novelty that an alarm needs where the noise is not plain. What recurs has less.
_BACKING, _FEWEST_TO_BACK = 1.6, 100


def judge_default(line: Line) -> Verdict:
    alarms = line.alarms()
    novelty = find_novelty(line.baseline, line.resolution, alarms.is_lone & alarms.is_plain)
    ratios = np.array([alarms.ratios[rule] for rule in RULES])
    if not alarms.is_plain and len(line.values) >= _FEWEST_TO_BACK:
        can_recur = [RULES.index(rule) for rule in ("variance", "level shift", "spike")]
        ratios[can_recur] = np.minimum(ratios[can_recur], novelty.scores / _BACKING)
    ratio = ratios.max(axis=0)
    edge = _PLAIN_EDGE if alarms.is_plain else _EDGE
    scores = _blend(novelty.scores / edge, ratio, alarms)
    is_flagged = (ratio >= 1) | _odd_stretches(novelty, edge, ratio >= 1, alarms)
    # The points that were passed over keep their order, below the cut.
    scores = np.where(is_flagged | (scores < 0.8), scores, 1 - 0.16 / np.maximum(scores, 0.8))
    band, fired = line.band(alarms), np.packbits(ratios >= 1, axis=0, bitorder="little")[0]
    return Verdict(scores, _CUT, band, Narrator(line, band, fired, novelty.scores).account)


def _blend(novelty: Floats, ratio: Floats, alarms: Alarms) -> Floats:
    """At least 1 where either the novelty or the alarms' ratio is."""
    if alarms.is_plain:
        # Below the cut, a point's own residual says most.
        strongest = np.maximum(novelty, ratio)
        own = np.hypot(alarms.ratios["spike"] ** 2, 0.6 * novelty)
        return np.maximum(own, strongest * np.minimum(strongest, 1) ** 5)
    # Novelty ranks better here than the alarms do, so they only just pass the cut.
    return np.maximum(novelty, np.minimum(ratio, 1) ** 6 + np.log(np.maximum(ratio, 1)) / 8)


def _odd_stretches(novelty: Novelty, edge: float, is_alarm: Bools, alarms: Alarms) -> Bools:
    scores = novelty.scores
    if scores.max() < edge:
        return np.zeros(len(scores), bool)
    is_odd = scores >= np.maximum(edge, _SHADE * running_max(scores, _SHADE_REACH))
    runs = runs_of(is_odd | is_alarm)
    # The highest waves of noise have few short matches, and the alarms judge those better.
    in_noise = np.where(novelty.widths <= 16, _BRIEF_PEAK_IN_NOISE, _PEAK_IN_NOISE)
    is_peak = scores >= (in_noise if alarms.is_normal or alarms.is_white else _PEAK)
    alarm_counts = np.bincount(runs, is_alarm)
    is_kept = (alarm_counts > 0) | (np.bincount(runs, is_peak) > 0)
    if alarms.is_normal:
        # When the points around an alarm are ordinary, the alarm is the whole story.
        is_rest_ordinary = np.bincount(runs, (np.minimum(alarms.deviations**2, 16) - 1.8) * ~is_alarm) <= 0
        is_kept &= ~(is_rest_ordinary & (alarm_counts > 0) & (alarms.is_plain | (alarm_counts <= 2)))
    return is_odd & is_kept[runs]
