"""A scan that works out each row's reason once, however often verdicts and the cut re-rank it."""

import threading
from dataclasses import replace

import numpy as np
import polars as pl

from outcrop.api.result import Result
from outcrop.arrays import Ints
from outcrop.findings.finding import FINDINGS


def remembering(found: Result) -> Result:
    outcome = found.outcome.untaught or found.outcome
    known, lock = FINDINGS.to_frame(), threading.Lock()

    def explain(rows: Ints) -> pl.DataFrame:
        nonlocal known
        with lock:
            new = np.setdiff1d(rows, known["row"].to_numpy())
            known = pl.concat([known, outcome.findings(new)], rechunk=len(new) > 0)
            return pl.DataFrame({"row": rows}).join(known, "row", maintain_order="left_right")

    return Result(replace(outcome, judgement=replace(outcome.judgement, explain=explain)))
