"""One judgement from those of a table's parts."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from outcrop import progress
from outcrop.arrays import Floats, Ints
from outcrop.files.source import unique_names
from outcrop.findings import phrases
from outcrop.findings.cuts import Cut
from outcrop.findings.details import Details
from outcrop.findings.finding import Judgement
from outcrop.findings.wording import counted
from outcrop.methods.groups.grouping import Grouping


class Part(NamedTuple):
    rows: Ints
    judgement: Judgement
    group: int | None = None
    """Set when it is one group."""
    is_within: bool = True
    """False when the rows were compared with the whole table."""


def on_scale(scores: Floats, own: Cut, common: Cut) -> Floats:
    """The scores, moved and stretched so that their own cut falls on the common one at every sensitivity."""
    if own == common:
        return scores
    if not math.isfinite(own.level):
        return common.level - common.step * (2 - np.arctan(scores) / np.pi)
    moved = common.level + (scores - own.level) * (common.step / own.step if own.step > 1e-100 else 1.0)
    return np.where(scores < own.level, np.minimum(moved, math.nextafter(common.level, -math.inf)), moved)


def merged(parts: Sequence[Part], grouping: Grouping, cut: Cut) -> Judgement:
    """Rows that are in no part get the lowest score."""
    count, judged = (
        len(grouping.numbers),
        np.concatenate([part.rows for part in parts] or [np.zeros(0, np.int64)]),
    )
    known = np.concatenate(
        [on_scale(part.judgement.scores, part.judgement.cut, cut) for part in parts] or [np.zeros(0)]
    )
    scores = np.full(count, known.min(initial=cut.level - cut.step))
    places = np.full(count, len(judged))
    scores[judged], places[judged] = known, np.arange(len(judged))
    starts = np.cumsum([0, *(len(part.rows) for part in parts)])
    is_new = np.zeros(count, bool)
    for part in parts:
        if not part.is_within:
            is_new[part.rows] = True

    def explain(rows: Ints) -> pl.DataFrame:
        rows = rows[np.argsort(places[rows])]
        *runs, unjudged = np.split(rows, np.searchsorted(places[rows], starts[1:]))
        found = [_unjudged(unjudged, grouping)]
        for index in np.flatnonzero([len(run) for run in runs]).tolist():
            progress.advance("Explaining", index, len(parts))
            findings = parts[index].judgement.explain(places[runs[index]] - starts[index])
            found.append(_in_table(findings, parts[index], cut))
        return _naming_groups(pl.concat(found), grouping, is_new)

    extras = {"group": grouping.labels.gather(grouping.numbers), **_extras(parts, places)}
    names = dict.fromkeys(name for part in parts if part.group is not None for name in part.judgement.details)
    details = Details({name: partial(_detail, name, parts, grouping) for name in names})
    return Judgement(scores, cut, explain, extras, details, _notes(parts, grouping))


def _in_table(findings: pl.DataFrame, part: Part, cut: Cut) -> pl.DataFrame:
    moved = on_scale(findings["cell_score"].to_numpy(), part.judgement.cut, cut)
    cell_scores = pl.Series("cell_score", moved, nan_to_null=True)
    rows = pl.Series("row", part.rows[findings["row"].to_numpy()])
    return findings.drop("row", "cell_score").insert_column(0, rows).insert_column(5, cell_scores)


def _unjudged(rows: Ints, grouping: Grouping) -> pl.DataFrame:
    reason = "the group has too little to compare this row with"
    return phrases.findings(
        rows, kind="global", rule="not judged", column=grouping.heads.columns[0].name, reason=reason
    )


def _naming_groups(findings: pl.DataFrame, grouping: Grouping, is_new: np.ndarray) -> pl.DataFrame:
    """What is odd against everything in its group is odd in context."""
    rows = findings["row"].to_numpy()
    is_within = pl.lit(pl.Series(~is_new[rows]))
    return findings.with_columns(
        kind=pl.when(is_within & (pl.col("kind") == "global")).then(pl.lit("contextual")).otherwise("kind"),
        reason=pl.format(
            "for {}{}: {}",
            grouping.phrases(grouping.numbers[rows]),
            pl.when(is_within).then(pl.lit("")).otherwise(pl.lit(", compared with all rows")),
            "reason",
        ),
    )


def _extras(parts: Sequence[Part], places: Ints) -> dict[str, pl.Series]:
    extras = {}
    for name in parts[0].judgement.extras if parts else ():
        pieces = [part.judgement.extras[name] for part in parts]
        are_arrays = isinstance(pieces[0], np.ndarray)
        joined = pl.Series(np.concatenate(pieces)) if are_arrays else pl.concat(map(pl.Series, pieces))
        extras[name] = pl.concat([joined, joined.clear(1)]).gather(places)
    return extras


def _detail(name: str, parts: Sequence[Part], grouping: Grouping) -> pl.DataFrame:
    frames = []
    for rows, judgement, group, _ in parts:
        if group is not None and name in judgement.details:
            frame = judgement.details[name]
            if frame.columns[0] == "row":
                frame = frame.with_columns(row=rows[frame["row"].to_numpy()])
            label = pl.lit(grouping.labels[group]).alias(unique_names(["group"], frame.columns)[0])
            frames.append(frame.select(label, pl.all()))
    return pl.concat(frames, how="diagonal_relaxed")


def _notes(parts: Sequence[Part], grouping: Grouping, most: int = 5) -> tuple[str, ...]:
    """Each note once, with where it holds if not everywhere."""
    holders = defaultdict(list)
    for part in parts:
        for note in part.judgement.notes:
            holders[note].append(part.group)

    def placed(note: str, groups: list[int | None]) -> str:
        if len(groups) == len(parts) or None in groups:
            return note
        where = counted(len(groups), "group") if groups[1:] else grouping.phrases(np.array(groups))[0]
        return f"For {where}: {note}"

    commonest = sorted(holders, key=lambda note: -len(holders[note]))[:most]
    return tuple(placed(note, holders[note]) for note in commonest)
