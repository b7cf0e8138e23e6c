"""The sections of a table's report."""

import polars as pl

from outcrop.arrays import Ints
from outcrop.findings.outcome import Outcome
from outcrop.report.clusters import Clusters, clusters_section
from outcrop.report.columns import columns_section
from outcrop.report.findings import findings_section
from outcrop.report.overview import map_section, scores_section
from outcrop.report.summary import Section


def table_sections(outcome: Outcome, names: pl.Series, rows: Ints) -> list[Section]:
    """`rows` are those to list, in order, and `names` is what people call every row."""
    return [findings_section(outcome, names, rows), *overview_sections(outcome, rows)]


def overview_sections(outcome: Outcome, rows: Ints) -> list[Section]:
    clusters = Clusters.of(outcome)
    return [
        *([] if clusters is None else [clusters_section(outcome, clusters)]),
        map_section(outcome, rows),
        scores_section(outcome, rows),
        columns_section(outcome.data),
    ]
