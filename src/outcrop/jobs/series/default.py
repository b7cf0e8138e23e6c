"""The default method for a series: alarms for the plain faults, and novelty for all the others."""

import math

import numpy as np

from outcrop.arrays import Bools, Floats
from outcrop.findings.cuts import Cut
from outcrop.jobs.series.alarms import Alarms, runs_of
from outcrop.jobs.series.line import Line, Verdict
from outcrop.jobs.series.novelty import STRETCH, find_novelty, relative_length
from outcrop.jobs.series.reasons import RULES, Narrator
from outcrop.jobs.series.stretches import CROWD, find_habit, find_stretches
from outcrop.kernels.sliding import running_max, running_mean

_CUT = Cut(1.0, 0.2)
# The novelty that an alarm needs where the noise is not plain. What recurs has less.
_BACKING, _FEWEST_TO_BACK = 2.5, 100
_HABIT_NOTE = "Spikes are common here, so only those that stand out from the others are events."


def judge_default(line: Line) -> Verdict:
    alarms = line.alarms()
    novelty = find_novelty(
        line.baseline, alarms.deviations, line.resolution, alarms.is_lone & alarms.is_plain
    )
    ratios, habit = np.array([alarms.ratios[rule] for rule in RULES]), 0.0
    if not alarms.is_plain and len(line.values) >= _FEWEST_TO_BACK:
        habit = find_habit(novelty.scores)
        can_recur = [RULES.index(rule) for rule in ("variance", "level shift", "spike")]
        ratios[can_recur] = np.minimum(ratios[can_recur], novelty.scores / max(_BACKING, habit))
    ratio = ratios.max(axis=0)
    stretches = find_stretches(novelty, habit, ratio >= 1, alarms)
    is_flagged = (ratio >= 1) | stretches.is_odd
    scores = _scores(_lifted(novelty.scores) / stretches.threshold, ratio, is_flagged, alarms)
    band, fired = line.band(alarms), np.packbits(ratios >= 1, axis=0, bitorder="little")[0]
    account = Narrator(line, band, fired, novelty.scores).account
    has_habit = habit > _BACKING and runs_of((alarms.ratios["spike"] >= 1) & ~is_flagged).max() >= CROWD / 2
    notes = (_HABIT_NOTE,) if has_habit else ()
    return Verdict(scores, _CUT, band, account, notes=notes, is_sure=_is_sure(is_flagged, alarms))


def below_cut(scores: Floats) -> Floats:
    """For points that are passed over, which keep their order."""
    return np.where(scores < 0.8, scores, 1 - 0.16 / np.maximum(scores, 0.8))


def _scores(novelty: Floats, ratio: Floats, is_flagged: Bools, alarms: Alarms) -> Floats:
    """`novelty` is over its threshold, and `ratio` is that of the loudest alarm."""
    scores = novelty
    if alarms.is_plain:
        # In plain noise, a point's own residual says most.
        own = np.hypot(alarms.ratios["spike"] ** 2, 0.6 * novelty)
        scores = np.maximum(own, ratio * np.minimum(ratio, 1) ** 5)
    return np.where(is_flagged, np.maximum(scores, 1 + scores / 8), below_cut(scores))


def _is_sure(is_flagged: Bools, alarms: Alarms) -> Bools:
    is_calm = alarms.is_plain or (alarms.is_steady and runs_of(is_flagged).max() <= 2)
    return is_calm | (alarms.ratios["flat line"] >= 1) | (alarms.ratios["step"] >= 1)


def _lifted(novelty: Floats) -> Floats:
    """A fault builds up and dies away, so a point near a peak is more suspect than its like elsewhere."""
    own, reach = np.log1p(novelty), min(len(novelty), STRETCH) // 50
    near = running_mean(running_max(own, reach), reach // 2)
    pull = math.sqrt(relative_length(len(novelty)))
    # The root of x² + pull x = own² + pull near, which is `own` itself at a peak.
    return np.expm1(np.sqrt(own**2 + pull * near + pull**2 / 4) - pull / 2)
