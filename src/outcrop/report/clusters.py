"""The clusters of a method that makes them, and how firmly rows belong to theirs."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from outcrop.arrays import Floats, Ints
from outcrop.findings.outcome import Outcome
from outcrop.findings.wording import percent
from outcrop.report.summary import Section, sample, texts
from outcrop.table.column import Column, number

_MOST_CLUSTERS = 100
_MOST_COLUMNS = 40
_MEMBERS = 1_500


def cluster_labels(outcome: Outcome) -> Ints | None:
    """Each row's cluster, if all rows were clustered together. Groups number their clusters apart."""
    extras = outcome.judgement.extras
    is_whole = "cluster" in extras and "group" not in extras and "centres" in outcome.judgement.details
    return np.asarray(extras["cluster"]) if is_whole else None


def clusters_section(outcome: Outcome, labels: Ints) -> Section:
    judgement, columns = outcome.judgement, outcome.data.table.columns[:_MOST_COLUMNS]
    centres = judgement.details["centres"]
    shown = centres.head(_MOST_CLUSTERS)
    sizes = np.bincount(labels, minlength=len(centres))
    outliers = np.bincount(labels[judgement.scores >= outcome.cut], minlength=len(centres))
    cells = zip(*(_centre_texts(column, shown[column.name]) for column in columns), strict=True)
    return Section(
        "clusters",
        "Clusters",
        {
            "columns": [column.name for column in columns],
            "clusters": list(zip(sizes.tolist(), outliers.tolist(), cells, strict=False)),
            "largest": int(sizes.max()),
            "left_out": len(centres) - len(shown),
        },
        _membership_curves(judgement.details, labels) if "memberships" in judgement.details else None,
    )


def belonging(outcome: Outcome, labels: Ints, rows: Ints) -> list[str]:
    """For each of `rows`: "cluster 2", or with memberships "62% in cluster 2, 30% in cluster 0"."""
    if "memberships" not in outcome.judgement.details:
        return [f"cluster {label}" for label in labels[rows]]
    return [
        ", ".join(f"{percent(shares[each])} in cluster {each}" for each in np.argsort(-shares)[:3])
        for shares in _memberships(outcome.judgement.details, rows)
    ]


def _centre_texts(column: Column, centres: pl.Series) -> list[str]:
    if not centres.dtype.is_numeric():
        return texts(centres.dt.round("1s") if centres.dtype == pl.Datetime else centres)
    show = column.about if column.style == "year" else number
    return ["" if value is None else show(value) for value in centres]


def _memberships(details: Mapping[str, pl.DataFrame], rows: Ints) -> Floats:
    return details["memberships"].drop("row")[rows].to_numpy()


def _membership_curves(details: Mapping[str, pl.DataFrame], labels: Ints) -> dict[str, Any]:
    """A sample of the rows by cluster, firmest first, with their two greatest memberships."""
    rows = sample(len(labels), _MEMBERS)
    padded = np.column_stack([np.zeros(len(rows)), _memberships(details, rows)])
    second, first = np.sort(padded)[:, -2:].T
    order = np.lexsort([-first, labels[rows]])
    clusters, counts = np.unique(labels[rows], return_counts=True)
    return {
        "first": first[order].round(3).tolist(),
        "second": second[order].round(3).tolist(),
        "clusters": clusters.tolist(),
        "counts": counts.tolist(),
    }
