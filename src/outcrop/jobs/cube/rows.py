"""Tying each fact to the exception that holds it."""

import numpy as np
import polars as pl

from outcrop.arrays import Floats, Ints
from outcrop.findings.finding import FINDINGS, Judgement
from outcrop.jobs.cube.facts import keys_of
from outcrop.jobs.cube.judging import Judged
from outcrop.jobs.cube.reasons import reasons
from outcrop.jobs.cube.search import CUT, Search
from outcrop.kernels.keys import locate


def judge_facts(found: Search, facts: pl.DataFrame) -> Judgement:
    """A fact takes the score of its strongest exception, or else of its oddest cell, held below the cut."""
    cube, layout = found.cube, found.cube.layout
    parts = [*found.events, *(judged for judged in found.judged.values() if judged.tested)]
    scores, part_of, cell_of = _strongest(found, parts)
    lines = locate(cube.keys.copy(), keys_of(facts, layout).to_numpy(writable=True))
    base = np.append(cube.cell_of_key, len(cube.base))[lines]

    def explain(rows: Ints) -> pl.DataFrame:
        sentences = pl.repeat("no cell that holds this row could be judged", len(rows), eager=True)
        own_parts, own_cells = part_of[base[rows]], cell_of[base[rows]]
        for part in np.unique(own_parts[own_parts >= 0]):
            at = np.flatnonzero(own_parts == part)
            cells, spread = np.unique(own_cells[at], return_inverse=True)
            sentences = sentences.scatter(
                at, pl.Series(reasons(cube, parts[part].take(cells))).gather(spread)
            )
        findings = pl.DataFrame({"row": rows, "reason": sentences}).with_columns(
            kind=pl.lit("contextual"),
            rule=pl.lit("cube"),
            column=pl.lit(layout.measure or layout.dimensions[0][-1]),
            cell_score=None,
            expected=None,
        )
        return findings.select(FINDINGS.names()).cast(FINDINGS)

    return Judgement(scores[base], CUT, explain)


def _strongest(found: Search, parts: list[Judged]) -> tuple[Floats, Ints, Ints]:
    """For each base cell, and last for facts without one: a score, and the part and cell behind it."""
    cube = found.cube
    scores = np.zeros(len(cube.base) + 1)
    part_of, cell_of = np.full(len(scores), -1), np.full(len(scores), -1)
    for position, part in enumerate(parts):
        own = found.scores(part)
        if position >= len(found.events):
            own = np.where(own < found.cut, own, 0)  # a cell that an event explains says nothing of its rest
        cells = part.cells.find(cube.roll_up(cube.base, part.cells.group_by))
        better = np.flatnonzero((cells >= 0) & ((own[cells] > scores[:-1]) | (part_of[:-1] < 0)))
        scores[better], part_of[better], cell_of[better] = own[cells[better]], position, cells[better]
    return scores, part_of, cell_of
