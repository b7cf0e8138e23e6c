"""All of a table's rows at a glance: a map of them, and their scores."""

import math

import numpy as np

from outcrop.arrays import Floats, Ints
from outcrop.findings.outcome import Outcome
from outcrop.findings.wording import listed
from outcrop.report.clusters import Clusters
from outcrop.report.summary import MOST_LISTED, Section, coordinates, sample
from outcrop.table.encoded import Table
from outcrop.table.space import Space

_MAP_ROWS = 3_000
_MAP_COLUMNS = 200
_MAP_LEVELS = 4
_CURVE_POINTS = 300


def map_section(outcome: Outcome, rows: Ints) -> Section:
    """A sample of the table, and every listed one of `rows`, on the sample's two main axes."""
    table, judgement, rows = outcome.data.table, outcome.judgement, rows[:MOST_LISTED]
    others = np.setdiff1d(sample(len(table), _MAP_ROWS), rows)
    shown = np.concatenate([rows, others])
    points, titles = _project(table.take(shown).select(sample(table.width, _MAP_COLUMNS)))
    clusters = Clusters.of(outcome)
    return Section(
        "map",
        "Map of the rows",
        {"shown": len(shown), "rows": len(table)},
        {
            "x": coordinates(points[0]),
            "y": coordinates(points[1]),
            "titles": titles,
            "listed": rows.tolist(),
            "flagged": (judgement.scores[shown] >= outcome.cut).astype(int).tolist(),
            "clusters": None
            if clusters is None or clusters.groups is not None
            else clusters.of_row[shown].tolist(),
        },
    )


def _project(table: Table) -> tuple[Floats, list[str]]:
    """Principal components, and a title for each. Far values are drawn in, or one would flatten the rest."""
    space = Space.fit(table, "euclidean")
    features, owners = [], []
    for column, values in zip(table.columns, space.filled(space.place(table)), strict=True):
        codes = range(min(len(column.levels), _MAP_LEVELS))
        parts = [1.0 * (values == code) for code in codes] if column.is_category else [np.arcsinh(values)]
        features += parts
        owners += [column.name] * len(parts)
    centred = np.array(features) - np.mean(features, axis=1, keepdims=True)
    if len(centred) == 1:
        return np.array([centred[0], np.random.default_rng(0).random(len(table))]), [
            owners[0],
            "spread at random",
        ]
    axes = np.eye(2) if len(centred) == 2 else np.linalg.eigh(centred @ centred.T).eigenvectors.T[:-3:-1]
    axes *= np.sign(axes[[0, 1], np.abs(axes).argmax(axis=1)])[:, None]
    return axes @ centred, [_axis_title(axis**2, owners) for axis in axes]


def _axis_title(shares: Floats, owners: list[str]) -> str:
    totals = dict.fromkeys(owners, 0.0)
    for owner, share in zip(owners, shares.tolist(), strict=True):
        totals[owner] += share
    leading = sorted(totals, key=totals.__getitem__, reverse=True)[: 1 if max(totals.values()) > 0.7 else 2]
    share = sum(totals[name] for name in leading)
    return f"{'' if share > 0.999 else 'mostly ' if share > 0.5 else 'partly '}{listed(leading)}"


def scores_section(outcome: Outcome, rows: Ints) -> Section:
    """Score against rank, with a mark for every listed one of `rows`."""
    scores, rows = outcome.judgement.scores, rows[:MOST_LISTED]
    ordered = np.sort(scores)
    ranks = np.unique(np.geomspace(1, len(scores), _CURVE_POINTS).round().astype(np.int64))
    cut = outcome.cut if math.isfinite(outcome.cut) else None
    return Section(
        "scores",
        "Scores",
        {"cut": cut, "flagged": int(np.count_nonzero(scores >= outcome.cut)), "method": outcome.method},
        {
            "cut": cut,
            "curve": {"x": ranks.tolist(), "y": coordinates(ordered[-ranks])},
            "listed": rows.tolist(),
            "x": (len(scores) + 1 - np.searchsorted(ordered, scores[rows], "right")).tolist(),
            "y": scores[rows].tolist(),
        },
    )
