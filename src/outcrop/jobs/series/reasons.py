"""What the default method saw in a stretch, in words that can be checked against the series."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from outcrop.arrays import Bytes, Floats
from outcrop.findings.finding import Kind
from outcrop.findings.wording import counted, percent
from outcrop.jobs.series.line import Account, Band, Line
from outcrop.jobs.series.timeline import DAY, season_name
from outcrop.kernels.robust import median, spread
from outcrop.table.column import number

RULES = ("flat line", "step", "variance", "level shift", "spike")
_BRIEF = 5  # points


@dataclass(frozen=True)
class Narrator:
    line: Line
    band: Band
    fired: Bytes
    """For each point, a bit for each of `RULES`."""
    novelty: Floats

    def account(self, stretch: slice) -> Account:
        points = np.arange(stretch.start, stretch.stop)
        fired = {rule: points[self.fired[stretch] & (1 << bit) > 0] for bit, rule in enumerate(RULES)}
        if len(fired["flat line"]) >= len(points) / 3:
            return self._flat(fired["flat line"])
        if len(fired["step"]):
            return self._step(int(fired["step"][0]))
        values, band = self.line.values[stretch], self.band
        above, below = points[values > band.high[stretch]], points[values < band.low[stretch]]
        outside, others = (above, below) if len(above) >= len(below) else (below, above)
        is_one_sided = len(others) <= len(outside) / 4
        if is_one_sided and len(outside) and len(points) <= self._longest_brief:
            return self._brief(outside, len(points))
        if is_one_sided and (len(fired["level shift"]) >= len(points) / 2 or len(outside) >= len(points) / 2):
            return self._shift(stretch, outside)
        if len(points) > _BRIEF and (account := self._variance(stretch)):
            return account
        if 0 < len(fired["spike"]) <= self._longest_brief:
            return self._brief(fired["spike"][[self._departures(fired["spike"]).argmax()]], len(points))
        return self._shape(stretch)

    def _flat(self, points: np.ndarray) -> Account:
        values = self.line.values
        run = points[: np.argmin(np.append(values[points] == values[points[0]], False))]
        changes = np.count_nonzero(np.diff(values)) / (len(values) - len(run))
        words = (
            f"stays at exactly {self.line.column.show(values[run[0]])} for {counted(len(run), 'point')}; "
            f"elsewhere it changes at {min(changes, 1):.0%} of points"
        )
        return Account("collective", "flat line", words)

    def _step(self, point: int) -> Account:
        step = min(self.line.baseline.steps, key=lambda step: abs(step.at - point))
        trend, about = self.line.baseline.trend + self.line.centre, self.line.column.about
        words = (
            f"steps {'up' if step.size > 0 else 'down'} from a level of about {about(trend[step.at - 1])} "
            f"to about {about(trend[step.at])}, and stays there"
        )
        return Account("collective", "level shift", words)

    def _brief(self, outside: np.ndarray, length: int) -> Account:
        """A few values outside their band, among `length` flagged points."""
        column, values = self.line.column, self.line.values[outside]
        furthest = outside[self._departures(outside).argmax()]
        low, high = self.band.low[outside].min(), self.band.high[outside].max()
        value, middle = self.line.values[furthest], median(values)
        least, most = self._range
        kind: Kind = "contextual" if least <= value <= most else "global"
        if length == 1:
            words = f"is {column.show(value)}, where {self._usual(furthest)}"
        elif len(outside) == length and np.ptp(values) < min(abs(middle - low), abs(middle - high)) / 2:
            words = f"is about {column.about(middle)}, where {self._usual(furthest, low, high)}"
        else:
            words = f"reaches {column.show(value)}, where {self._usual(furthest)}"
        return Account(kind, "spike" if kind == "global" else "out of season", words)

    def _shift(self, stretch: slice, outside: np.ndarray) -> Account:
        column, values, expected = self.line.column, self.line.values[stretch], self.band.expected[stretch]
        gap = median(values - expected)
        words = (
            f"is about {column.about(abs(gap))} {'above' if gap > 0 else 'below'} what is expected "
            f"for {counted(len(values), 'point')}"
        )
        if len(outside):
            furthest = outside[self._departures(outside).argmax()]
            words += f", and reaches {column.show(self.line.values[furthest])} where {self._usual(furthest)}"
        return Account("collective", "level shift", words)

    def _variance(self, stretch: slice) -> Account | None:
        """Only when the points are rougher or smoother, and not merely off course."""
        residuals, about = self.line.baseline.residuals[stretch], self.line.column.about
        here, usual = median(np.abs(np.diff(residuals))), self._usual_move
        is_rougher = here > max(2 * usual, spread(residuals) / 1.5)
        if not (is_rougher or here < usual / 3) or about(here) == about(usual):
            return None
        aside = ", seasons aside," if self.line.baseline.periods else ""
        words = f"moves{aside} by about {about(here)} from point to point, where {about(usual)} is usual"
        return Account("collective", "variance", words)

    def _shape(self, stretch: slice) -> Account:
        column, values = self.line.column, self.line.values[stretch]
        peak = stretch.start + int(self.novelty[stretch].argmax())
        if len(values) == 1 and not self.band.low[peak] <= values[0] <= self.band.high[peak]:
            return self._brief(np.array([peak]), 1)
        seen = f"is {column.show(values[0])}"
        if np.ptp(values):
            seen = f"runs between {column.show(values.min())} and {column.show(values.max())}"
        share = np.searchsorted(self._ranked_novelty, self.novelty[peak]) / len(self.novelty)
        words = f"{seen}, in a shape that is rarer than {percent(share)} of the series"
        return Account("collective", "shape", words)

    def _departures(self, points: np.ndarray) -> Floats:
        return np.abs(self.line.values[points] - self.band.expected[points])

    def _usual(self, point: int, low: float | None = None, high: float | None = None) -> str:
        """Tuesdays at this hour are 80 to 140"""
        low, high = (
            self.band.low[point] if low is None else low,
            self.band.high[point] if high is None else high,
        )
        between, baseline = self.line.column.between(low, high), self.line.baseline
        step = baseline.timeline.step or 0
        seasons = [season_name(period, step) for period in baseline.periods]
        if "week" in seasons and (weekday := self.line.clock.weekday(point)):
            return f"{weekday}s{' at this hour' * (step < DAY)} are {between}"
        for name, part in (("day", "time of day"), ("year", "time of year"), ("hour", "part of the hour")):
            if name in seasons:
                return f"{between} is usual at this {part}"
        if baseline.periods:
            return f"{between} is usual at this point of its cycle of {number(baseline.periods[0], 3)} steps"
        return f"{between} is usual around then"

    @property
    def _longest_brief(self) -> float:
        """Up to this many points are wrong values. More are a wrong level."""
        baseline = self.line.baseline
        return max(
            _BRIEF, min([*baseline.periods, DAY / (baseline.timeline.step or 1)]) / 6 * bool(baseline.periods)
        )

    @cached_property
    def _range(self) -> tuple[float, float]:
        """What the series holds at some time or other, its flagged points aside."""
        is_ordinary = (self.line.values >= self.band.low) & (self.line.values <= self.band.high)
        ordinary = self.line.values[is_ordinary] if is_ordinary.any() else self.band.expected
        return ordinary.min(), ordinary.max()

    @cached_property
    def _ranked_novelty(self) -> Floats:
        return np.sort(self.novelty)

    @cached_property
    def _usual_move(self) -> float:
        return median(np.abs(np.diff(self.line.baseline.residuals)))
