"""The clusters of a method that makes them, and how firmly rows belong to theirs."""

from dataclasses import dataclass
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


@dataclass(frozen=True)
class Clusters:
    centres: pl.DataFrame
    groups: pl.Series | None
    """The group of each centre, where groups were clustered apart."""
    of_row: Ints
    """Each row's line among the centres, or -1 if its group has none."""
    memberships: pl.DataFrame | None

    @classmethod
    def of(cls, outcome: Outcome) -> "Clusters | None":
        extras, details = outcome.judgement.extras, outcome.judgement.details
        if "cluster" not in extras or "centres" not in details:
            return None
        centres, memberships = details["centres"], details.get("memberships")
        if "group" not in extras:
            return cls(centres, None, np.asarray(extras["cluster"]), memberships)
        groups = centres.to_series()
        firsts = groups.arg_unique()
        starts = pl.Series(extras["group"]).replace_strict(groups.gather(firsts), firsts, default=None)
        lines = (starts.cast(pl.Int64) + pl.Series(extras["cluster"])).fill_null(-1)
        return cls(centres, groups, lines.to_numpy(), memberships)

    def name(self, line: int) -> str:
        """As the result numbers it: "2", or within a group "2 of North"."""
        if self.groups is None:
            return str(line)
        return f"{self.centres['cluster'][line]} of {texts(self.groups[line : line + 1])[0]}"

    def belonging(self, rows: Ints) -> list[str]:
        """For each of `rows`: "cluster 2", or with memberships "62% in cluster 2, 30% in cluster 0"."""
        if self.memberships is None:
            return [f"cluster {self.name(line)}" if line >= 0 else "" for line in self.of_row[rows].tolist()]
        return [
            ", ".join(f"{percent(own[each])} in cluster {each}" for each in np.argsort(-own)[:3] if own[each])
            for own in self.shares(rows)
        ]

    def shares(self, rows: Ints) -> Floats:
        """Each row's membership of the clusters of its group."""
        assert self.memberships is not None
        lines = pl.DataFrame({"row": rows}).join(self.memberships, "row", "left", maintain_order="left")
        return lines.select(pl.col(r"^cluster_\d+$").fill_null(0)).to_numpy()


def clusters_section(outcome: Outcome, clusters: Clusters) -> Section:
    shown, lines = clusters.centres.head(_MOST_CLUSTERS), clusters.of_row
    columns = [column for column in outcome.data.table.columns if column.name in shown][:_MOST_COLUMNS]
    sizes, outliers = (
        np.bincount(each[each >= 0], minlength=len(shown)).tolist()
        for each in (lines, lines[outcome.judgement.scores >= outcome.cut])
    )
    cells = zip(*(_centre_texts(column, shown[column.name]) for column in columns), strict=True)
    return Section(
        "clusters",
        "Clusters",
        {
            "columns": [column.name for column in columns],
            "clusters": list(
                zip(map(clusters.name, range(len(shown))), sizes, outliers, cells, strict=False)
            ),
            "largest": max(sizes),
            "left_out": len(clusters.centres) - len(shown),
        },
        None if clusters.memberships is None else _membership_curves(clusters),
    )


def _centre_texts(column: Column, centres: pl.Series) -> list[str]:
    if not centres.dtype.is_numeric():
        return texts(centres.dt.round("1s") if centres.dtype == pl.Datetime else centres)
    show = column.about if column.style == "year" else number
    return ["" if value is None else show(value) for value in centres]


def _membership_curves(clusters: Clusters) -> dict[str, Any]:
    """A sample of the rows by cluster, firmest first, with their two greatest memberships."""
    rows = np.flatnonzero(clusters.of_row >= 0)
    rows = rows[sample(len(rows), _MEMBERS)]
    second, first = np.sort(np.column_stack([np.zeros(len(rows)), clusters.shares(rows)]))[:, -2:].T
    order = np.lexsort([-first, clusters.of_row[rows]])
    lines, counts = np.unique(clusters.of_row[rows], return_counts=True)
    return {
        "first": first[order].round(3).tolist(),
        "second": second[order].round(3).tolist(),
        "clusters": [clusters.name(line) for line in lines.tolist()],
        "counts": counts.tolist(),
    }
