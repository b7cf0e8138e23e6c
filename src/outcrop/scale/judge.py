"""What scores the rows of any batch, and how it reaches the workers."""

import secrets
import threading
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
import polars as pl

from outcrop.arrays import Hashes, Ints
from outcrop.files import store
from outcrop.files.source import match_column
from outcrop.findings.cuts import CutOptions
from outcrop.findings.finding import Judgement
from outcrop.findings.outcome import Outcome
from outcrop.jobs.table import TableModel
from outcrop.kernels.keys import keys_of, locate
from outcrop.methods.base import Detector
from outcrop.scale.shape import Shape
from outcrop.table.encoded import Table, prepare_like
from outcrop.table.roles import USED

_loading = threading.Lock()


@dataclass(frozen=True)
class Judge:
    model: TableModel
    sample: Table | None = None
    """The rows that the model was fitted on, when they come from the files that are scanned."""

    def columns(self, shape: Shape) -> list[str]:
        """Those of the files that a score depends on."""
        return self._with_role(shape, *USED, "probability")

    def key(self, shape: Shape) -> str | None:
        """The column by which people know a row."""
        return next(iter(self._with_role(shape, "identifier")), None)

    def outcome(self, cells: pl.DataFrame, shape: Shape, cut: CutOptions | float) -> Outcome:
        """`cut` is the user's say in it, or the level that has been worked out from all the rows."""
        data = prepare_like(self.model.schema, shape.source(cells), shape.reading)
        if isinstance(cut, CutOptions):
            return self._model.scan(data, cut)
        return replace(self._model.scan(data, CutOptions()), cut=cut)

    @cached_property
    def own(self) -> Judgement | None:
        return None if self.sample is None else self.model.detector.judge(self.sample, own=True)

    def save(self, folder: Path) -> Path:
        """A worker loads this once. Were the model sent with the tasks, a worker that dies could lose it."""
        path = folder / f"{secrets.token_hex(8)}.outcrop"
        store.save((self.model, self.sample and (self.sample.values, self.sample.weights)), path)
        return path

    def _with_role(self, shape: Shape, *roles: str) -> list[str]:
        names = (name for name, role in self.model.schema.roles.items() if role in roles)
        return list(filter(None, (match_column(name, list(shape.schema)) for name in names)))

    @cached_property
    def _model(self) -> TableModel:
        if self.sample is None or self.own is None:
            return self.model
        return replace(self.model, detector=_Recalling(self.model.detector, _keys(self.sample), self.own))


def at_hand(judge: Judge | Path) -> Judge:
    with _loading:
        judge = judge if isinstance(judge, Judge) else _loaded(judge)
        _ = judge.own  # once, before the threads want it
    return judge


@lru_cache(maxsize=1)
def _loaded(path: Path) -> Judge:
    model, sample = store.load(path, tuple)
    return Judge(model, sample and Table(model.schema.columns, *sample))


@dataclass(frozen=True)
class _Recalling(Detector):
    """Judged as new, a sampled outlier would vouch for itself. So a sampled row is left out, as in `scan`."""

    detector: Detector
    keys: Hashes
    sampled: Judgement

    def judge(self, table: Table, *, own: bool = False) -> Judgement:
        places, sampled = locate(self.keys, _keys(table)), self.sampled
        new = np.flatnonzero(places < 0)
        fresh = self.detector.judge(table.take(new)) if len(new) else None
        # From here on, a place counts through the sampled rows and then the new ones.
        places[new] = len(self.keys) + np.arange(len(new))
        parts = [sampled, fresh] if fresh else [sampled]

        def explain(rows: Ints) -> pl.DataFrame:
            asked, found = pl.DataFrame({"row": rows, "place": places[rows]}), []
            for part, first in zip(parts, (0, len(self.keys)), strict=False):
                wanted = np.unique(places[rows]) - first
                if len(wanted := wanted[(wanted >= 0) & (wanted < len(part.scores))]):
                    found.append(part.explain(wanted).with_columns(pl.col("row") + first))
            findings = pl.concat(found).rename({"row": "place"})
            return asked.join(findings, on="place", maintain_order="left_right").drop("place")

        def extra(name: str) -> pl.Series:
            return pl.concat([plain(pl.Series(name, part.extras[name])) for part in parts]).gather(places)

        scores = np.concatenate([part.scores for part in parts])[places]
        extras = {name: extra(name) for name in sampled.extras}
        return Judgement(scores, sampled.cut, explain, extras, notes=fresh.notes if fresh else ())


def plain(column: pl.Series) -> pl.Series:
    """Of a type that does not depend on the batch."""
    return column.cast(pl.String) if column.dtype in (pl.Enum, pl.Categorical) else column


def _keys(table: Table) -> Hashes:
    return keys_of(table.values if table.weights is None else [*table.values, table.weights])
