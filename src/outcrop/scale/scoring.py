"""The batch functions of a table scan. Any worker may run any of them, and more than once."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from outcrop.arrays import Floats
from outcrop.files.writer import beside
from outcrop.findings.cuts import CutOptions, conformal_p_values
from outcrop.findings.outcome import Outcome
from outcrop.scale.batches import Batch
from outcrop.scale.judge import Judge, at_hand, plain
from outcrop.scale.output import Output, Receipt
from outcrop.scale.stores import naming


@dataclass(frozen=True)
class Scoring:
    judge: Judge | Path
    output: Output

    def highest(self, count: int, batch: Batch) -> Floats:
        scores = self._scores(batch)
        return scores if count >= len(scores) else np.partition(scores, -count)[-count:].copy()

    def significant(self, most: float, batch: Batch) -> Floats:
        """The scores whose p-value is at most `most`."""
        scores, reference = self._scores(batch), at_hand(self.judge).model.reference
        assert reference is not None
        return scores[conformal_p_values(scores, reference) <= most]

    def write_part(self, cut: CutOptions | float, batch: Batch) -> Receipt:
        if receipt := self.output.receipt(self.output.part(batch.number)):
            return receipt
        judge, shape = at_hand(self.judge), batch.shape
        kept = list(shape.schema) if self.output.is_kept else [*filter(None, [judge.key(shape)])]
        cells = batch.read({*kept, *judge.columns(shape)})
        unscored = set(kept) - set(judge.columns(shape))
        outcome = self._outcome(
            batch, pl.DataFrame([each for each in cells if each.name not in unscored]), cut
        )
        flagged = np.flatnonzero(outcome.judgement.scores >= outcome.cut)
        results = outcome.rows(outcome.findings(flagged)).drop("row")
        ours = shape.places(cells).hstack(list(map(plain, results)))
        # The names are those beside all the user's columns, whichever of them are kept.
        names = beside(pl.DataFrame(schema=shape.schema), ours.clear()).columns[-ours.width :]
        named = dict(zip(ours.columns, names, strict=True))
        receipt = Receipt(
            self.output.fingerprint, outcome.cut, len(flagged), [*outcome.judgement.notes], named
        )
        theirs = shape.typed(pl.DataFrame([cells[name] for name in kept]))
        self.output.write(batch.number, pl.DataFrame([*theirs, *ours.rename(named)]), receipt)
        return receipt

    def _scores(self, batch: Batch) -> Floats:
        cells = batch.read(at_hand(self.judge).columns(batch.shape))
        return self._outcome(batch, cells, CutOptions()).judgement.scores

    def _outcome(self, batch: Batch, cells: pl.DataFrame, cut: CutOptions | float) -> Outcome:
        with naming(batch.name):
            return at_hand(self.judge).outcome(cells, batch.shape, cut)
