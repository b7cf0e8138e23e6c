"""Time series: each line with its band, and the events on it."""

from collections import defaultdict
from typing import Any

import numpy as np
import polars as pl

from outcrop.arrays import Floats, Ints
from outcrop.jobs.series.columns import SeriesTable
from outcrop.jobs.series.events import Events
from outcrop.jobs.series.line import Judged
from outcrop.report.columns import columns_section
from outcrop.report.summary import Section, coordinates, texts

_MOST_EVENTS = 500
_FEWEST_LINES = 50
_OVERVIEW_POINTS = 60_000
_EVENT_POINTS = 60_000
"""Both are shared out: the first among the lines, the second among the events."""


def series_sections(found: Events, events: pl.DataFrame) -> list[Section]:
    """`events` describes the stretches of `found`, in their order."""
    series, listed = found.series, events.head(_MOST_EVENTS)
    stretches = found.stretches[: len(listed)]
    owners = _owners(found, stretches, listed["column"])
    drawn = list(dict.fromkeys(owner for owner in owners if owner is not None))
    quiet = [number for number in range(len(found.lines)) if number not in drawn]
    drawn = sorted([*drawn, *quiet[: max(_FEWEST_LINES - len(drawn), 0)]])

    on_line = defaultdict(list)
    for owner, rows in zip(owners, stretches, strict=True):
        on_line[owner].append(rows)
    lengths = np.array([len(found.lines[number].line.rows) for number in drawn])
    overviews = _OVERVIEW_POINTS * (lengths / lengths.sum() + 1 / len(drawn)) // 2
    each_event = _EVENT_POINTS // max(len(listed), 1)
    lines = [
        _drawing(found, found.lines[number], on_line[number], int(overview), each_event)
        for number, overview in zip(drawn, overviews, strict=True)
    ]
    marks = [
        {
            "line": None if owner is None else drawn.index(owner),
            "span": np.nan_to_num(series.clock.wall[rows[[0, -1]]]).tolist(),
        }
        for owner, rows in zip(owners, stretches, strict=True)
    ]
    names = [_name(series, int(rows[0])) for rows in stretches]
    text = {
        "events": list(zip(listed.to_dicts(), names, strict=True)),
        "by": ", ".join(series.by),
        "lines": [line["name"] for line in lines],
        "undrawn": len(found.lines) - len(lines),
        "unlisted": len(events) - len(listed),
        "is_thinned": sum(len(line["x"]) for line in lines) < lengths.sum(),
    }
    time = series.clock.column
    chart = {
        "lines": lines,
        "events": marks,
        "time": time.name,
        "style": time.style,
        "reach": _reach(each_event),
    }
    return [Section("series", "Events", text, chart), columns_section(series.data)]


def _owners(found: Events, stretches: list[Ints], channels: pl.Series) -> list[int | None]:
    """The line of each event. It has none if its row has no time, or its series was too short to judge."""
    groups = np.full(len(found.scores), -1)
    for number, rows in enumerate(found.series.groups):
        groups[rows] = number
    lines = {(groups[line.rows[0]], line.column.name): number for number, (line, _) in enumerate(found.lines)}
    return [lines.get((groups[rows[0]], name)) for rows, name in zip(stretches, channels, strict=True)]


def _name(series: SeriesTable, row: int) -> str:
    return ", ".join(texts(series.data.source.frame[key][row : row + 1])[0] or "blank" for key in series.by)


def _drawing(found: Events, judged: Judged, events: list[Ints], overview: int, each: int) -> dict[str, Any]:
    """The line's outline in `overview` points, and `each` more for every event and its surroundings."""
    (line, verdict), series = judged, found.series
    instants, count = series.clock.instants[line.rows], len(line.rows)
    kept = [outline(line.values, overview)]
    for rows in events:
        start, last = np.searchsorted(instants, series.clock.instants[rows[[0, -1]]]).tolist()
        stop = int(np.searchsorted(instants, instants[min(last, count - 1)], "right"))
        if start < stop:
            kept.append(start + outline(line.values[start:stop], each // 2))
            kept.append(start + verdict.scores[start:stop].argmax(0, keepdims=True))
        reach = _reach(each)
        kept += [np.arange(max(start - reach, 0), start), np.arange(stop, min(stop + reach, count))]
    points = np.unique(np.concatenate(kept))
    rows, band = line.rows[points], verdict.band
    channel = [column.name for column in series.data.table.columns].index(line.column.name)
    # When clocks go back, the hour that repeats must not fold the line over.
    times = np.maximum.accumulate(series.clock.wall[rows])
    offsets = (times - times[0]).round(6)
    grain = float(np.median(np.nan_to_num(band.high[points] - band.low[points], posinf=0)))
    return {
        "name": " · ".join(filter(None, [_name(series, int(rows[0])), line.column.name])),
        "channel": line.column.name,
        "start": float(times[0]),
        "x": [int(offset) if offset.is_integer() else offset for offset in offsets.tolist()],
        "value": coordinates(line.values[points], min(grain, 100 * line.column.step or grain)),
        **{name: coordinates(edge[points], 10 * grain) for name, edge in band._asdict().items()},
        "flagged": np.flatnonzero(found.channel_scores[channel, rows] >= found.level).tolist(),
    }


def _reach(points: int) -> int:
    """How many points on each side of an event are all kept, out of its share."""
    return min(points // 4, 2_000)


def outline(values: Floats, most: int) -> Ints:
    """About `most` positions: the ends, and the least and greatest value of each of some even stretches."""
    if len(values) <= most:
        return np.arange(len(values))
    width = -(-len(values) // max(most // 2, 1))
    stretches = np.pad(values, (0, -len(values) % width), "edge").reshape(-1, width)
    starts = np.arange(len(stretches)) * width
    extremes = starts + stretches.argmin(axis=1), starts + stretches.argmax(axis=1)
    return np.unique(np.concatenate([[0, len(values) - 1], *extremes]))
