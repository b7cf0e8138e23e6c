"""Finding the lengths of a series' seasons, and the shape of each."""

import math
from itertools import pairwise

import numpy as np

from outcrop.arrays import Floats, Ints
from outcrop.jobs.series.timeline import Timeline
from outcrop.kernels.robust import median, quantile

_MOST_SEASONS = 4
_FEWEST_CYCLES = 2.7
_MOST_HARMONIC = 16


def find_periods(values: Floats, trend: Floats, timeline: Timeline) -> list[float]:
    """The periods, in steps, that account for the lines in the spectrum, strongest first."""
    low, high = quantile(values - trend, 0.005), quantile(values - trend, 0.995)
    # Only a straight line is taken off: a trend fitted before the seasons wobbles, and would add lines.
    line = (trend[-1] - trend[0]) / max(timeline.ticks[-1], 1) * timeline.ticks
    tamed = np.clip(values, trend + low, trend + high) - line
    grid = timeline.on_grid(tamed - tamed.mean(), 0.0)
    if len(grid) < 16 or low == high:
        return []
    frequencies, powers, errors = _lines(grid)
    calendar = timeline.calendar()
    periods: list[float] = []
    while len(frequencies) and len(periods) < _MOST_SEASONS:
        # The lowest of the strong lines, since the others may be its harmonics.
        chosen = int(np.argmax(powers >= 0.2 * powers.max()))
        weeks = [7 * period for period in periods if not calendar and 7 * period <= len(grid) / 2]
        period = _period(frequencies[chosen], errors[chosen], [*calendar, *weeks])
        is_left = np.abs(frequencies - np.rint(frequencies * period) / period) > errors + 0.2 / len(grid)
        is_left[chosen] = False
        if period not in periods and (period in calendar or period * _FEWEST_CYCLES <= len(grid)):
            periods.append(period)
        frequencies, powers, errors = frequencies[is_left], powers[is_left], errors[is_left]
    return periods


def _lines(grid: Floats) -> tuple[Floats, Floats, Floats]:
    """The frequency, power and frequency error of each peak that stands clear of the spectrum around it."""
    count = len(grid)
    size = 1 << math.ceil(math.log2(2 * count))
    taper = np.sin(np.arange(0.5, count) * (math.pi / count)) ** 2
    power = np.abs(np.fft.rfft(grid * taper, size)) ** 2
    power += 1e-12 * power.max() + 1e-300
    fineness = size / count
    edges = [round(fineness)]
    while edges[-1] < len(power):
        edges.append(edges[-1] + max(round(20 * fineness), edges[-1] // 2))
    edges[-1] = len(power)
    if len(edges) > 2 and edges[-1] - edges[-2] < 10 * fineness:
        del edges[-2]
    bands = list(pairwise(edges))
    floor = np.log([median(power[start:stop]) / math.log(2) for start, stop in bands])
    # The spectrum is mirrored at its end, so that a period of two steps has a peak too.
    power = np.concatenate([power, power[-2::-1][: 4 * math.ceil(fineness)]])
    peaks = np.flatnonzero((power[1:-1] > power[:-2]) & (power[1:-1] >= power[2:])) + 1
    peaks = peaks[(peaks >= 1.8 * fineness) & (peaks <= size // 2)]
    middles = np.log([(start + stop) / 2 for start, stop in bands])
    clearness = power[peaks] / np.exp(np.interp(np.log(peaks), middles, floor))
    is_clear = clearness > math.log(count) + 6
    peaks, clearness = peaks[is_clear], clearness[is_clear]
    around = np.arange(-round(1.5 * fineness), round(1.5 * fineness) + 1)
    is_main_lobe = power[peaks] >= power[peaks[:, None] + around].max(axis=1)
    peaks, clearness = peaks[is_main_lobe], clearness[is_main_lobe]
    left, top, right = np.log([power[peaks - 1], power[peaks], power[peaks + 1]])
    frequencies = (peaks + (left - right) / (2 * (left - 2 * top + right))) / size
    return frequencies, power[peaks], (0.01 + 2.5 / np.sqrt(clearness)) / count


def _period(frequency: float, error: float, likely: list[float]) -> float:
    """A period of the calendar, or a whole number of steps, if the line allows it."""
    for period in likely:
        harmonic = round(frequency * period)
        if 1 <= harmonic <= _MOST_HARMONIC and abs(frequency - harmonic / period) <= 1.5 * error:
            return period
    whole = round(1 / frequency)
    return float(whole if abs(frequency - 1 / whole) <= error else 1 / frequency)


class Cycle:
    """The phases of a series' points in one period."""

    def __init__(self, period: float, ticks: Ints) -> None:
        self.period = period
        self.bins = int(period) if period.is_integer() else max(512, 1 << math.ceil(math.log2(period)))
        self.phases = self.phases_of(ticks)
        self.counts = np.bincount(self.phases, minlength=self.bins)

    def phases_of(self, ticks: Ints) -> Ints:
        return np.rint(ticks * (self.bins / self.period)).astype(np.int64) % self.bins

    def refined(self, shape: Floats, residuals: Floats) -> Floats:
        """`shape` plus what `residuals` add at each phase, less the harmonics that noise could give."""
        evenly = len(residuals) / self.bins
        weights = np.maximum(self.counts, evenly) if self.period.is_integer() else evenly
        harmonics = np.fft.rfft(shape + np.bincount(self.phases, residuals, self.bins) / weights)
        power = np.abs(harmonics) ** 2
        noise = float(np.square(residuals).mean()) * self.bins / evenly
        harmonics[power < min(math.log(self.period), 5) * noise] = 0
        harmonics[0] = harmonics[int(self.period / 2) + 1 :] = 0
        return np.fft.irfft(harmonics, self.bins)
