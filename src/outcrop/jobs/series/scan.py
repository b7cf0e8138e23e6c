"""Scanning every channel of every series in a table, and putting the rows back in their order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from numbers import Integral
from typing import Literal

import numpy as np
import polars as pl

from outcrop.arrays import Floats, Ints
from outcrop.errors import InputError
from outcrop.findings.cuts import Cut, CutOptions
from outcrop.findings.details import Details
from outcrop.findings.finding import Judgement
from outcrop.findings.outcome import Outcome, with_misfits
from outcrop.findings.wording import counted
from outcrop.jobs.series.channels import weighed_together
from outcrop.jobs.series.columns import SeriesTable
from outcrop.jobs.series.default import judge_default
from outcrop.jobs.series.discords import judge_discords
from outcrop.jobs.series.events import Events
from outcrop.jobs.series.line import Band, Judged, Line, Points, Verdict
from outcrop.jobs.series.representations import judge_represented, representation_named
from outcrop.jobs.series.survey import seasons
from outcrop.jobs.series.windows import FEWEST_POINTS
from outcrop.kernels.threads import each
from outcrop.methods import Default, Method

_FEWEST_TO_SCORE = 5

Spread = Callable[[Callable[[Points], Judged], Sequence[Points], str], list[Judged]]
"""Shares out work as `threads.each` does, on this machine or on others."""


@dataclass(frozen=True)
class Plan:
    """How each line is judged."""

    name: str
    judge: Callable[[Line], Verdict]

    @classmethod
    def of(
        cls,
        method: Method | Literal["discords"],
        representation: str | int | None,
        window: int | None,
        seed: int,
    ) -> "Plan":
        if window is not None and (not isinstance(window, Integral) or window < FEWEST_POINTS):
            raise InputError(
                f"window must be a whole number of points, at least {FEWEST_POINTS}, not {window!r}."
            )
        if method == "discords":
            if representation is not None:
                raise InputError("discords works on the values, and takes no representation.")
            return cls("discords", partial(judge_discords, window=window))
        if method == Default() and representation is None:
            if window is not None:
                raise InputError(
                    "The default method needs no window. Use one with discords or a table method."
                )
            return cls("default", judge_default)
        implied = "residuals" if window is None else "windows"
        chosen = representation_named(implied if representation is None else representation)
        if window is not None and chosen != "windows":
            raise InputError(f"window means nothing to the representation {chosen}.")
        return cls(
            method.name,
            partial(judge_represented, method=method, representation=chosen, window=window, seed=seed),
        )


def scan_lines(
    series: SeriesTable, plan: Plan, options: CutOptions, spread: Spread = each
) -> tuple[Outcome, Events]:
    data, count = series.data, len(series.data.table)
    channels, lines = _judge_lines(series, plan, spread)
    cut, scaled = _on_one_scale([verdict for _, verdict in lines])
    least = min(float(each.min()) for each in scaled)
    channel_scores = np.full((data.table.width, count), -np.inf)
    scores, blamed, places = np.full(count, -np.inf), np.full(count, -1), np.zeros(count, np.int64)
    for number, (line, _) in enumerate(lines):
        channel_scores[channels[number], line.rows] = scaled[number]
        wins = np.flatnonzero(scaled[number] > scores[line.rows])
        rows = line.rows[wins]
        scores[rows], blamed[rows], places[rows] = scaled[number][wins], number, wins
    scores[blamed < 0] = min(least, 0)
    extras = _extras(series, lines, blamed, places)

    def explain(rows: Ints) -> pl.DataFrame:
        return _with_cells(events.explain(rows), extras[rows], scores[rows])

    judgement = with_misfits(Judgement(scores, cut, explain), data)
    level = options.level(judgement.scores, cut)
    events = Events(series, lines, blamed, places, channel_scores, judgement.scores, level)
    numbers = pl.Series("event", events.numbers).replace(-1, None)
    shown = extras.drop("value") if data.table.width > 1 else extras.drop("value", "channel")
    judgement = replace(
        judgement,
        extras={column.name: column for column in (numbers, *shown)},
        details=Details({"seasons": lambda: seasons(series, lines)}),
        notes=_notes(series, lines),
    )
    return Outcome(data, judgement, level, plan.name), events


def _judge_lines(series: SeriesTable, plan: Plan, spread: Spread) -> tuple[list[int], list[Judged]]:
    """The lines that are long enough to judge, and the channel of each."""
    table, channels, found, ends = series.data.table, [], [], [0]
    for rows in series.groups:
        clock = series.clock.take(rows)
        for channel, column in enumerate(table.columns):
            values = table.values[channel, rows]
            values[values == series.codes[channel]] = np.nan
            points = Points(column, clock, rows, values).without_blanks()
            if len(points.rows) >= _FEWEST_TO_SCORE:
                channels.append(channel)
                found.append(points)
        ends.append(len(found))
    if not found:
        raise InputError(
            f"No series has the {_FEWEST_TO_SCORE} points with a time and a value that are needed."
        )
    lines = spread(partial(_judge, plan), found, "Scanning series")
    return channels, [line for start, stop in pairwise(ends) for line in weighed_together(lines[start:stop])]


def _judge(plan: Plan, points: Points) -> Judged:
    line = Line.of(points)
    return Judged(line, plan.judge(line))


def _on_one_scale(verdicts: Sequence[Verdict]) -> tuple[Cut, list[Floats]]:
    """Where each line has its own cut, a score becomes its steps above that cut."""
    cuts = {verdict.cut for verdict in verdicts}
    if len(cuts) == 1:
        return cuts.pop(), [verdict.scores for verdict in verdicts]
    steps = [(verdict.scores - verdict.cut.level) / (verdict.cut.step or 1) for verdict in verdicts]
    return Cut(0.0, 1.0), [np.clip(np.nan_to_num(each, nan=-1e6), -1e6, 1e100) for each in steps]


def _extras(series: SeriesTable, lines: Sequence[Judged], blamed: Ints, places: Ints) -> pl.DataFrame:
    """For each row, what the line that scored it highest says of it."""
    firsts = np.cumsum([0, *(len(line.rows) for line, _ in lines)])
    is_scored = blamed >= 0
    positions = pl.Series(firsts[blamed] + places).set(pl.Series(~is_scored), None)
    first = lines[0].verdict
    parts = {
        "value": [line.values for line, _ in lines],
        **{name: [verdict.band[i] for _, verdict in lines] for i, name in enumerate(Band._fields)},
        **{name: [verdict.extras[name] for _, verdict in lines] for name in first.extras},
    }
    frame = pl.DataFrame({name: np.concatenate(each) for name, each in parts.items()}, nan_to_null=True)
    frame = frame.select(pl.all().gather(positions)).cast(
        {pl.selectors.by_name("neighbour", require_all=False): pl.Int64}
    )
    names = pl.Series("channel", [*(line.column.name for line, _ in lines), None])
    return frame.insert_column(0, names.gather(np.where(is_scored, blamed, len(lines))))


def _with_cells(findings: pl.DataFrame, extras: pl.DataFrame, scores: Floats) -> pl.DataFrame:
    """A cell is suspect when it lies outside its band."""
    is_outside = (extras["value"] < extras["low"]) | (extras["value"] > extras["high"])
    is_suspect = is_outside & (extras["channel"] == findings["column"])
    return findings.with_columns(
        cell_score=pl.when(is_suspect).then(pl.Series(scores)),
        expected=pl.when(is_suspect).then(extras["expected"]).otherwise(np.nan),
    )


def _notes(series: SeriesTable, lines: Sequence[Judged]) -> tuple[str, ...]:
    notes = list(dict.fromkeys(note for _, verdict in lines for note in verdict.notes))[:5]
    if timeless := len(series.data.table) - sum(map(len, series.groups)):
        notes.append(f"Did not score {counted(timeless, 'row')} with no time.")
    if short := len(series.groups) * series.data.table.width - len(lines):
        notes.append(
            f"Did not score {counted(short, 'series', 'series')} of under {_FEWEST_TO_SCORE} values."
        )
    return tuple(notes)
