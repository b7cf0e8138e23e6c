"""Rows as they arrive."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from typing import Self

import polars as pl

from outcrop.errors import InputError
from outcrop.files import store
from outcrop.files.options import Reading
from outcrop.files.reader import Data
from outcrop.files.writer import PathLike
from outcrop.jobs.stream import clusters
from outcrop.jobs.stream.batch import Batch
from outcrop.jobs.stream.checkpoint import Checkpoint
from outcrop.jobs.stream.settings import MEMORY, MOST_KEYS, WARM_UP, Settings
from outcrop.jobs.stream.state import State


class Stream:
    """Scores each row before it learns it, and clusters the rows. Batches of any size give the same results.

    Parameters
    ----------
    by
        Columns whose every combination has a state of its own, such as a sensor's name.
    probability
        The column that holds each row's chance of being real.
    ignore, types
        Columns to leave out, and roles to use in place of the inferred ones.
    sensitivity, contamination
        Move the automatic cut, or replace it with the score that this share of recent rows reaches.
    warm_up
        How many rows type the columns, and how many of each key are learnt before one is scored.
    memory
        How many recent rows of each key say what is normal. Clusters fade by half in as many.
    most_keys
        Beyond this many keys, the one seen longest ago is forgotten.
    clustering
        False saves the time and memory of clustering.
    reading
        How numbers and dates are written, where the warm-up rows do not show it.
    seed
        The same seed gives the same result.
    """

    def __init__(
        self,
        *,
        by: str | Iterable[str] | None = None,
        probability: str | None = None,
        ignore: str | Iterable[str] | None = None,
        types: Mapping[str, str] | None = None,
        sensitivity: float | None = None,
        contamination: float | None = None,
        warm_up: int = WARM_UP,
        memory: int = MEMORY,
        most_keys: int = MOST_KEYS,
        clustering: bool = True,
        reading: Reading | None = None,
        seed: int = 0,
    ) -> None:
        settings = Settings(
            by=_names(by),
            probability=probability,
            ignore=_names(ignore),
            types=dict(types or {}),
            sensitivity=sensitivity,
            contamination=contamination,
            warm_up=warm_up,
            memory=memory,
            most_keys=most_keys,
            clustering=clustering,
            reading_options=asdict(reading or Reading()),
            seed=seed,
        )
        self.state = State(settings)

    def update(self, batch: Data) -> pl.DataFrame:
        """Take a table, a list of dicts or one dict, and give a line a row, numbered through the stream.

        A row of the warm-up has the score 0 and the rule "warm-up". A batch that raises is not learnt.
        """
        return self.state.update(Batch.of(batch, self.state.settings.reading))

    def clusters(self) -> pl.DataFrame:
        """A line for each current cluster, with its faded weight, a description and its centre."""
        return clusters.describe(self._clustering())

    def assign(self, rows: Data) -> pl.DataFrame:
        """Each row's `cluster`, or null. Nothing is learnt."""
        return clusters.assign(self._clustering(), Batch.of(rows, self.state.settings.reading))

    def verdicts(self) -> pl.DataFrame:
        """The suspects that were confirmed or cleared since the last call."""
        return clusters.take_verdicts(self._clustering())

    def flush(self) -> pl.DataFrame:
        """Settle the suspects that still wait, and give their verdicts. The stream can go on afterwards."""
        self._clustering().flush()
        return self.verdicts()

    def save(self, path: PathLike) -> None:
        """Write a checkpoint, whole or not at all. It holds recent rows: share it as you would the data."""
        store.save(Checkpoint(self.state), path)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Go on from a checkpoint that `save` or `outcrop stream` wrote."""
        stream = cls()
        stream.state = store.load(path, Checkpoint).state
        return stream

    @property
    def rows_seen(self) -> int:
        return self.state.rows

    @property
    def roles(self) -> dict[str, str]:
        """Empty until the warm-up is over."""
        return dict(self.state.encoder.roles) if self.state.encoder else {}

    @property
    def notes(self) -> list[str]:
        """What was set aside, assumed or forgotten."""
        return list(self.state.notes)

    def __repr__(self) -> str:
        return self.state.summary()

    def _clustering(self) -> State:
        if not self.state.settings.clustering:
            raise InputError("This stream has no clusters or suspects: it was made with clustering=False.")
        return self.state


def _names(given: str | Iterable[str] | None) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(() if given is None else given)
