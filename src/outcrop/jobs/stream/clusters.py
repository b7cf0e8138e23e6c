"""A stream's clusters and verdicts as frames."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from outcrop.arrays import Floats
from outcrop.files.source import unique_names
from outcrop.findings.wording import listed
from outcrop.jobs.stream.batch import Batch
from outcrop.jobs.stream.clusterer import Clusterer
from outcrop.jobs.stream.encoder import Encoder, Key
from outcrop.jobs.stream.levels import Levels
from outcrop.jobs.stream.results import cluster_column
from outcrop.jobs.stream.state import State
from outcrop.kernels.microclusters import COUNT

_SCHEMA = pl.Schema(
    {
        "cluster": pl.Int64,
        "weight": pl.Float64,
        "share": pl.Float64,
        "micro_clusters": pl.Int64,
        "description": pl.String,
    }
)


class _Cluster(NamedTuple):
    label: int
    weight: float
    share: float
    micro_clusters: int
    description: str
    centre: Floats


def describe(state: State) -> pl.DataFrame:
    """A line for each cluster, each key's heaviest first, and after them the centre in each column."""
    if (encoder := state.encoder) is None:
        return _with_keys(state, [], _SCHEMA.to_frame())
    found = [
        (key, cluster)
        for key, watch in state.watches.items()
        if watch.clusterer is not None
        for cluster in _clusters(watch.clusterer.current(), encoder)
    ]
    found.sort(key=lambda each: ([part or "" for part in each[0]], -each[1].weight))
    frame = pl.DataFrame([cluster[:-1] for _, cluster in found], schema=_SCHEMA, orient="row")
    frame = _with_keys(state, [key for key, _ in found], frame)
    names = unique_names((column.name for column in encoder.columns), frame.columns)
    centres = np.reshape([cluster.centre for _, cluster in found], (len(found), len(names)))
    return frame.hstack([_cells(encoder, j, centres[:, j]).alias(name) for j, name in enumerate(names)])


def assign(state: State, batch: Batch) -> pl.DataFrame:
    labels = np.full(batch.rows, -1)
    if state.encoder is not None and batch.rows:
        # With names of its own, so that the stream does not keep these rows' levels.
        values = replace(state.encoder, levels=Levels()).encode(batch).values
        positions = defaultdict[Key, list[int]](list)
        for position, key in enumerate(state.encoder.keys(batch) or [()] * batch.rows):
            positions[key].append(position)
        for key, rows in positions.items():
            if (watch := state.watches.get(key)) and watch.clusterer:
                labels[rows] = watch.clusterer.current().assign(values[rows])
    return pl.DataFrame([pl.Series("row", np.arange(batch.rows)), cluster_column(labels)])


def take_verdicts(state: State) -> pl.DataFrame:
    return _with_keys(state, *state.verdicts.take(state.encoder))


def _with_keys(state: State, keys: list[Key], frame: pl.DataFrame) -> pl.DataFrame:
    names = unique_names(state.encoder.by if state.encoder else state.settings.by, frame.columns)
    columns = [pl.Series(name, [key[i] for key in keys], dtype=pl.String) for i, name in enumerate(names)]
    return pl.DataFrame([*columns, *frame])


def _clusters(clusterer: Clusterer, encoder: Encoder) -> Iterator[_Cluster]:
    micro, count = clusterer.micro, clusterer.micro.tallies[COUNT]
    centres, weights, labels = micro.centres[:count], micro.weights[:count], micro.labels[:count]
    places, caps = micro.places[:, :count].T, clusterer.placement.caps
    for label in np.unique(labels[labels >= 0]).tolist():
        inside = labels == label
        centre = _centre(centres[inside], weights[inside], encoder)
        # A column tells a cluster apart when others lie far from its centre there, and its members near.
        squares = np.nan_to_num(np.minimum((places - clusterer.placement.place(centre[None]).T) ** 2, caps))
        others = weights * ~inside
        apart = (
            others @ squares / (others.sum() or 1) - weights[inside] @ squares[inside] / weights[inside].sum()
        )
        parts = [
            encoder.cell_is(j, centre[j])
            if encoder.is_category[j]
            else f"{encoder.columns[j].name} is about {encoder.columns[j].about(centre[j])}"
            for j in np.argsort(-apart, kind="stable")[:3]
        ]
        weight = weights[inside].sum()
        yield _Cluster(label, weight, weight / weights.sum(), int(inside.sum()), listed(parts), centre)


def _centre(centres: Floats, weights: Floats, encoder: Encoder) -> Floats:
    """Weighted means, and the heaviest levels."""
    with np.errstate(invalid="ignore"):
        centre = weights @ np.nan_to_num(centres) / (weights @ ~np.isnan(centres))
    for j in np.flatnonzero(encoder.is_category):
        codes, positions = np.unique(centres[:, j], return_inverse=True)
        centre[j] = codes[np.bincount(positions, weights).argmax()]
    return centre


def _cells(encoder: Encoder, position: int, values: Floats) -> pl.Series:
    column = encoder.columns[position]
    if column.role == "number":
        return pl.Series(values, nan_to_null=True)
    show = encoder.level_name if column.is_category else column.as_cell
    return pl.Series([show(value) for value in values], dtype=pl.String)
