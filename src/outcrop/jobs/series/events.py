"""Flagged points merged into stretches, each with one reason."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from outcrop.arrays import Bools, Floats, Ints
from outcrop.findings.finding import FINDINGS
from outcrop.findings.wording import listed
from outcrop.jobs.series.columns import SeriesTable
from outcrop.jobs.series.line import Judged, Line

_BRIDGED = 2  # unflagged points that do not end an event, or an eighth of the two sides if that is more


@dataclass(frozen=True)
class Events:
    series: SeriesTable
    lines: Sequence[Judged]
    blamed: Ints
    """For each row, the line that scored it highest, or -1."""
    places: Ints
    """For each row, its position in that line."""
    channel_scores: Floats
    scores: Floats
    level: float

    @cached_property
    def stretches(self) -> list[Ints]:
        """The flagged rows of each event in order of time, the strongest event first."""
        flags, found = self.scores >= self.level, []
        for rows in self.series.groups:
            rows = rows[self.blamed[rows] >= 0]
            found += [rows[places] for places in merged(flags[rows])]
        found += list(np.flatnonzero(flags & (self.blamed < 0))[:, None])
        return sorted(found, key=lambda rows: -self.scores[rows].max())

    @cached_property
    def numbers(self) -> Ints:
        """Each row's event, or -1."""
        numbers = np.full(len(self.scores), -1)
        for number, rows in enumerate(self.stretches):
            numbers[rows] = number
        return numbers

    def explain(self, rows: Ints) -> pl.DataFrame:
        """A flagged row has its event's reason, and any other a reason of its own."""
        # An unflagged row counts as an event of its own, with a number below 0.
        numbers, events = np.unique(
            np.where(self.numbers[rows] < 0, -1 - rows, self.numbers[rows]), return_inverse=True
        )
        told = [self._tell(self.stretches[each] if each >= 0 else np.array([-1 - each])) for each in numbers]
        words = pl.DataFrame(
            told, schema=dict.fromkeys(("kind", "rule", "column", "reason"), pl.String), orient="row"
        )
        findings = words[events].with_columns(row=rows, cell_score=None, expected=np.nan)
        return findings.select(FINDINGS.names()).cast(FINDINGS)

    def _tell(self, rows: Ints) -> tuple[str, str, str, str]:
        peak = rows[self.scores[rows].argmax()]
        if self.blamed[peak] < 0:
            name = self.series.data.table.columns[0].name
            return "global", "not scored", name, "the row has no time or no value, or its series is too short"
        line, verdict = self.lines[self.blamed[peak]]
        own = rows[self.blamed[rows] == self.blamed[peak]]
        kind, rule, words = verdict.account(slice(self.places[own[0]], self.places[own[-1]] + 1))
        others, span = self._other_channels(line, rows), self.series.clock.span
        reason = f"{span(own[0], own[-1])}: {line.column.name} {words}"
        if others:
            reason += f"; {channels_in_words(others)} {'are' if others[1:] else 'is'} odd too"
            reason += f", within {span(rows[0], rows[-1])}" * ((own[0], own[-1]) != (rows[0], rows[-1]))
        return kind, rule, line.column.name, reason

    def _other_channels(self, line: Line, rows: Ints) -> list[str]:
        columns = self.series.data.table.columns
        if len(columns) == 1:
            return []
        highest = self.channel_scores[:, rows].max(axis=1)
        odd = [columns[j] for j in np.argsort(-highest) if highest[j] >= self.level]
        return [column.name for column in odd if column is not line.column]


def channels_in_words(names: Sequence[str]) -> str:
    return listed(names if len(names) <= 4 else [*names[:3], f"{len(names) - 3} other channels"])


def merged(flags: Bools) -> list[Ints]:
    """The positions of the flags, split where they lie apart."""
    places = np.flatnonzero(flags)
    if not len(places):
        return []
    breaks = np.flatnonzero(np.diff(places) > 1) + 1
    lengths = np.diff(breaks, prepend=0, append=len(places))
    gaps = places[breaks] - places[breaks - 1] - 1
    return np.split(places, breaks[gaps > np.maximum(_BRIDGED, (lengths[:-1] + lengths[1:]) // 8)])
