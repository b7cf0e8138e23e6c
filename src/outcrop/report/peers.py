"""The rows that a finding's value is pictured among."""

import re
from functools import cache, cached_property
from typing import Any

import numpy as np

from outcrop.arrays import Bools, Floats, Ints
from outcrop.findings.wording import counted, listed, with_value
from outcrop.report.clusters import Clusters
from outcrop.report.summary import coordinates
from outcrop.table.column import Column
from outcrop.table.encoded import Table

_DOTS = 80
_BARS = 7
_CANDIDATES = 10_000
_FEWEST_PEERS = 3

Context = tuple[tuple[int, float], ...]
"""Columns, each with the value that peers share or come near."""


class Peers:
    """Pictures of a column's values. Findings with the same peers share one."""

    def __init__(self, table: Table, is_flagged: Bools, clusters: Clusters | None) -> None:
        self._table, self._ordinary = table, np.flatnonzero(~is_flagged)
        self._clusters = clusters
        self._positions = {column.name: j for j, column in enumerate(table.columns)}
        self._drawn: dict[tuple[int, Context, int, float | None], int] = {}
        self._by_level, self._members = cache(self._sort_by_level), cache(self._find_members)
        self._drawable = cache(lambda position: self._with_values(position, self._ordinary))
        self.pictures: list[dict[str, Any]] = []

    def place(self, row: int, name: str, kind: str, reason: str, expected: float) -> dict[str, Any] | None:
        """Which picture the cell belongs in, and where. None if its column was not encoded."""
        if (position := self._positions.get(name)) is None or not len(self._ordinary):
            return None
        column, value = self._table.columns[position], float(self._table.values[position, row])
        context = self._context(row, position, reason) if kind == "contextual" else ()
        cluster = -1 if self._clusters is None else int(self._clusters.of_row[row])
        key = position, context, cluster, np.nan_to_num(value, nan=-1) if column.is_category else None
        if key not in self._drawn:
            self._drawn[key] = len(self.pictures)
            rows, who = self._rows(position, context) if cluster < 0 else self._members(position, cluster)
            values = self._table.values[position, rows]
            drawing = _bars(column, values, value) if column.is_category else _dots(values)
            self.pictures.append({"caption": f"{name} in {who}", **drawing})
        place: dict[str, Any] = {"picture": self._drawn[key]}
        if not column.is_category:
            place["value"] = None if np.isnan(value) else [value, column.show(value)]
            place["expected"] = [expected, column.about(expected)] if np.isfinite(expected) else None
            place["ticks"] = _ticks(column, [value, expected, *self.pictures[place["picture"]]["dots"]])
        return place

    def _context(self, row: int, position: int, reason: str) -> Context:
        """The other columns that the reason names, so that the picture shows the comparison that it makes."""
        named = {self._positions[name] for name in self._names.findall(reason) if name in self._positions}
        values = self._table.values[:, row]
        return tuple((j, float(values[j])) for j in sorted(named - {position}) if not np.isnan(values[j]))

    @cached_property
    def _names(self) -> re.Pattern[str]:
        longest_first = "|".join(map(re.escape, sorted(self._positions, key=len, reverse=True)))
        return re.compile(rf'(?<!\w)({longest_first})(?!\w)|"[^"]*"')

    def _rows(self, position: int, context: Context) -> tuple[Ints, str]:
        """The peers, and who they are in words."""
        columns = self._table.columns
        levels = [(j, value) for j, value in context if columns[j].is_category]
        numbers = [(j, value) for j, value in context if not columns[j].is_category]
        everyone = self._drawable(position)
        rows = self._with_values(position, self._sharing(levels)) if levels else everyone
        traits = [with_value(columns[j], value) for j, value in levels]
        if len(rows) < _FEWEST_PEERS:
            rows, traits = everyone, []
        if numbers and len(rows) >= 10 * _FEWEST_PEERS:
            rows = self._nearest(rows[:: len(rows) // _CANDIDATES + 1], numbers)
            traits.append(f"similar {listed([columns[j].name for j, _ in numbers])}")
        who = counted(len(rows), "unflagged row")
        return rows, f"{who} with {listed(traits)}" if traits else who

    def _find_members(self, position: int, cluster: int) -> tuple[Ints, str]:
        assert self._clusters is not None
        everyone = self._drawable(position)
        rows = everyone[self._clusters.of_row[everyone] == cluster]
        if len(rows) < _FEWEST_PEERS:
            return self._rows(position, ())
        return rows, f"{counted(len(rows), 'unflagged row')} of cluster {self._clusters.name(cluster)}"

    def _with_values(self, position: int, rows: Ints) -> Ints:
        """A blank category has a bar of its own, but a blank number has no dot."""
        if self._table.columns[position].is_category:
            return rows
        return rows.compress(~np.isnan(self._table.values[position, rows]))

    def _sharing(self, levels: list[tuple[int, float]]) -> Ints:
        groups = []
        for j, code in levels:
            rows, codes = self._by_level(j)
            groups.append(rows[np.searchsorted(codes, code) : np.searchsorted(codes, code, "right")])
        rows = min(groups, key=len)
        for j, code in levels if levels[1:] else ():
            rows = rows[self._table.values[j, rows] == code]
        return rows

    def _nearest(self, rows: Ints, numbers: list[tuple[int, float]]) -> Ints:
        """Each column's gaps are measured against its own small ones, which no unit or far value bends."""
        distances = np.zeros(len(rows))
        for j, value in numbers:
            gaps = np.abs(self._table.values[j, rows] - value)
            if len(apart := gaps[gaps > 0]):
                gaps /= np.partition(apart, len(apart) // 4)[len(apart) // 4]
            distances += gaps
        count = min(_DOTS, max(len(rows) // 100, 10))
        return rows[np.argpartition(distances, count)[:count]]

    def _sort_by_level(self, position: int) -> tuple[Ints, Floats]:
        codes = self._table.values[position, self._ordinary]
        order = np.argsort(codes)
        return self._ordinary[order], codes[order]


def _dots(values: Floats) -> dict[str, Any]:
    """Evenly spaced in rank, from the least to the greatest."""
    ordered = np.sort(values[~np.isnan(values)])
    ranks = np.linspace(0, len(ordered) - 1, min(len(ordered), _DOTS)).round().astype(np.int64)
    return {"dots": coordinates(ordered[ranks]), "thinned": len(ordered) > _DOTS}


def _bars(column: Column, codes: Floats, own: float) -> dict[str, Any]:
    """The commonest levels, and the row's own. A blank is one more level."""
    blank = len(column.levels)
    counts = np.bincount(np.nan_to_num(codes, nan=blank).astype(np.int64), minlength=blank + 1)
    mine = blank if np.isnan(own) else int(own)
    shown = [code for code in np.argsort(-counts, kind="stable")[:_BARS].tolist() if counts[code]]
    shown += [] if mine in shown else [mine]
    return {
        "levels": [column.show(np.nan if code == blank else code) for code in shown],
        "counts": counts[shown].tolist(),
        "own": shown.index(mine),
    }


def _ticks(column: Column, values: list[float]) -> list[tuple[float, str]] | None:
    """Labels for an axis of times, which are encoded as seconds."""
    known = [value for value in values if np.isfinite(value)]
    if column.style == "plain" or not known:
        return None
    marks = np.unique(column.rounded(np.linspace(min(known), max(known), 6)[[1, 4]]))
    return [(mark, column.about(mark)) for mark in marks.tolist()]
