"""What the default method saw in a stretch, in words that can be checked against the series."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from outcrop.arrays import Bytes, Floats, Ints
from outcrop.findings.finding import Kind
from outcrop.findings.wording import counted, percent
from outcrop.jobs.series.line import Account, Band, Line
from outcrop.jobs.series.timeline import DAY, season_name
from outcrop.kernels.robust import median, quantile, spread
from outcrop.table.column import number

RULES = ("flat line", "step", "variance", "level shift", "spike", "jump")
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
        if len(fired["jump"]) and not len(fired["spike"]) and len(points) <= _BRIEF:
            return self._jump(int(fired["jump"][0]))
        values, band = self.line.values[stretch], self.band
        above, below = points[values > band.high[stretch]], points[values < band.low[stretch]]
        outside, others = (above, below) if len(above) >= len(below) else (below, above)
        is_one_sided = len(others) <= len(outside) / 4
        if is_one_sided and len(outside) and len(points) <= self._longest_brief:
            return self._brief(outside, points)
        if is_one_sided and max(len(fired["level shift"]), len(outside)) >= len(points) / 2:
            return self._shift(points, outside)
        if len(points) > _BRIEF and (account := self._variance(stretch)):
            return account
        if is_one_sided and len(outside) > max(self._longest_brief, len(points) / 5):
            return self._shift(outside, outside)
        if 0 < len(fired["spike"]) <= self._longest_brief or 0 < len(outside) == len(points):
            return self._brief(np.array([self._furthest(np.union1d(outside, fired["spike"]))]), points)
        return self._shape(points, np.concatenate([above, below]))

    def _flat(self, points: Ints) -> Account:
        values = self.line.values
        moves = np.flatnonzero(np.diff(values, prepend=np.nan, append=np.nan))
        after = np.searchsorted(moves, points[0], "right")
        length = moves[after] - moves[after - 1]
        changes = (len(moves) - 2) / (len(values) - length)
        words = (
            f"stays at exactly {self.line.column.show(values[points[0]])} for {counted(length, 'point')}; "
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

    def _jump(self, point: int) -> Account:
        column, (before, after) = self.line.column, self.line.values[point - 1 : point + 1]
        words = (
            f"{'jumps' if after > before else 'drops'} from {column.show(before)} to {column.show(after)}; "
            f"99% of its moves are within {column.about(self._large_move)}"
        )
        return Account("contextual", "jump", words)

    def _brief(self, outside: Ints, points: Ints) -> Account:
        """A few values outside their band, among the flagged `points`."""
        column, values, furthest = self.line.column, self.line.values[outside], self._furthest(outside)
        low, high = self.band.low[outside].min(), self.band.high[outside].max()
        value, middle = self.line.values[furthest], median(values)
        least, most = self._range
        kind: Kind = "contextual" if least <= value <= most else "global"
        if len(points) == 1:
            words = f"is {column.show(value)}, where {self._usual(furthest)}"
        elif len(outside) == len(points) and np.ptp(values) < min(abs(middle - low), abs(middle - high)) / 2:
            words = f"is about {column.about(middle)}, where {self._usual(furthest, low, high)}"
        else:
            words = self._extreme(furthest, points)
        return Account(kind, "spike" if kind == "global" else "out of season", words)

    def _shift(self, points: Ints, outside: Ints) -> Account:
        gap = median(self.line.values[points] - self.band.expected[points])
        words = (
            f"is about {self.line.column.about(abs(gap))} {'above' if gap > 0 else 'below'} what is expected "
            f"for {counted(len(points), 'point')}"
        )
        if len(outside):
            words += f", and {self._extreme(self._furthest(outside), points)}"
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

    def _shape(self, points: Ints, outside: Ints) -> Account:
        column, values = self.line.column, self.line.values[points]
        if len(outside):
            seen = self._extreme(self._furthest(outside), points)
        elif np.ptp(values):
            seen = f"runs between {column.show(values.min())} and {column.show(values.max())}"
        else:
            seen = f"is {column.show(values[0])}"
        share = np.searchsorted(self._ranked_novelty, self.novelty[points].max()) / len(self.novelty)
        rarity = f"its shape is rarer than {percent(min(share, 0.999))} of the series"
        words = f"{seen}, and {rarity}" if len(outside) else f"{seen}, within its usual band, but {rarity}"
        return Account("collective", "shape", words)

    def _furthest(self, points: Ints) -> int:
        return int(points[np.abs(self.line.values[points] - self.band.expected[points]).argmax()])

    def _extreme(self, point: int, among: Ints) -> str:
        """falls to 88 at 09:03, where 1,357 to 2,252 is usual at this time of day"""
        value = self.line.values[point]
        verb = "rises" if value > self.band.expected[point] else "falls"
        when = f" at {self.line.clock.within(point, among[0], among[-1])}" * (len(among) > _BRIEF)
        return f"{verb} to {self.line.column.show(value)}{when}, where {self._usual(point)}"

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
    def _large_move(self) -> float:
        return quantile(np.abs(np.diff(self.line.values)), 0.99)

    @cached_property
    def _usual_move(self) -> float:
        return median(np.abs(np.diff(self.line.baseline.residuals)))
