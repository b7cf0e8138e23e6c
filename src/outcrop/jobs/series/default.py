"""The default method for a series: alarms for the plain faults, and novelty for all the others."""

import numpy as np

from outcrop.arrays import Bools, Floats
from outcrop.findings.cuts import Cut
from outcrop.jobs.series.alarms import Alarms, runs_of
from outcrop.jobs.series.line import Line, Verdict
from outcrop.jobs.series.novelty import find_novelty
from outcrop.jobs.series.reasons import RULES, Narrator
from outcrop.kernels.sliding import running_max

CUT = Cut(1.0, 0.2)
_EDGE, _PEAK, _PEAK_IN_NOISE = 2.2, 2.8, 4.5
"""An odd stretch runs while the novelty is above `_EDGE`, and somewhere reaches a peak."""
_SHADE, _SHADE_REACH = 0.2, 128
"""Wide windows carry a fault to its neighbours, so below this share of a nearby peak nothing is flagged."""
_BACKING = 1.8
"""The novelty that an alarm needs where the noise is not plain. What recurs has less."""
_FEWEST_TO_BACK = 100


def judge_default(line: Line) -> Verdict:
    alarms = line.alarms()
    novelty, widths = find_novelty(line.baseline, line.resolution, alarms.is_lone & alarms.is_plain)
    ratios = np.array([alarms.ratios[rule] for rule in RULES])
    if not alarms.is_plain and len(novelty) >= _FEWEST_TO_BACK:
        recurring = slice(RULES.index("variance"), None)
        ratios[recurring] = np.minimum(ratios[recurring], novelty / _BACKING)
    ratio = ratios.max(axis=0)
    is_alarm = ratio >= 1
    edge = _PEAK_IN_NOISE if alarms.is_plain else _EDGE
    is_flagged = is_alarm | _odd_stretches(novelty, widths, edge, is_alarm, alarms)
    if alarms.is_plain:
        # Below the cut, a point's own residual says most.
        strongest = np.maximum(novelty / edge, ratio)
        scores = np.maximum(
            np.hypot(alarms.ratios["spike"] ** 2, 0.6 * novelty / edge),
            strongest * np.minimum(strongest, 1) ** 5,
        )
    else:
        # Novelty ranks better here than the alarms do, so they only just pass the cut.
        scores = np.maximum(novelty / edge, np.minimum(ratio**6, 1 + np.log(np.maximum(ratio, 1)) / 8))
    scores = np.where(is_flagged | (scores < 0.8), scores, 1 - 0.16 / np.maximum(scores, 0.8))
    band = line.band(alarms)
    narrator = Narrator(line, band, np.packbits(ratios >= 1, axis=0, bitorder="little")[0], widths, novelty)
    return Verdict(scores, CUT, band, narrator.account)


def _odd_stretches(
    novelty: Floats, widths: np.ndarray, edge: float, is_alarm: Bools, alarms: Alarms
) -> Bools:
    if novelty.max() < edge:
        return np.zeros(len(novelty), bool)
    is_odd = novelty >= np.maximum(edge, _SHADE * running_max(novelty, _SHADE_REACH))
    runs = runs_of(is_odd | is_alarm)
    peak = _PEAK_IN_NOISE if alarms.is_normal or alarms.is_white else _PEAK
    has_alarm = np.bincount(runs, is_alarm) > 0
    # The highest waves of normal noise have few short matches, and the alarms judge those better.
    is_peak = novelty >= np.where(alarms.is_normal & (widths <= 16), 2 * peak, peak)
    is_kept = has_alarm | (np.bincount(runs, is_peak) > 0)
    if alarms.is_normal:
        # When the points around an alarm are ordinary, the alarm is the whole story.
        squares = np.minimum(alarms.deviations**2, 16)
        is_kept &= ~has_alarm | (np.bincount(runs, (squares - 1.8) * ~is_alarm) > 0)
    return is_odd & is_kept[runs]
