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
from outcrop.findings.finding import Explainer, Judgement
from outcrop.findings.wording import counted
from outcrop.methods.groups.grouping import Grouping


class Part(NamedTuple):
    rows: Ints
    judgement: Judgement
    groups: Sequence[int] = ()
    """Set when it is one group, or a batch of them."""
    cuts: Sequence[Cut] = ()
    """For a batch, each group's."""
    is_within: bool = True
    """False when the rows were compared with the whole table."""

    @property
    def first_cut(self) -> Cut:
        return self.cuts[0] if self.cuts else self.judgement.cut

    def on_scale(self, scores: Floats, rows: Ints, common: Cut) -> Floats:
        """`scores` are those of its own `rows`."""
        if not self.cuts:
            return on_scale(scores, self.judgement.cut, common)
        levels, steps = np.array(self.cuts)[rows // (len(self.rows) // len(self.cuts))].T
        return _moved(scores, levels, steps, common)


def on_scale(scores: Floats, own: Cut, common: Cut) -> Floats:
    """The scores, moved and stretched so that their own cut falls on the common one at every sensitivity."""
    if own == common:
        return scores
    if not math.isfinite(own.level):
        return common.level - common.step * (2 - np.arctan(scores) / np.pi)
    return _moved(scores, own.level, own.step, common)


def _moved(scores: Floats, level: Floats | float, step: Floats | float, common: Cut) -> Floats:
    moved = common.level + (scores - level) * (common.step / np.where(step > 1e-100, step, common.step))
    return np.where(scores < level, np.minimum(moved, math.nextafter(common.level, -math.inf)), moved)


def strongest(views: Sequence[tuple[Floats, Explainer]], cut: Cut) -> Judgement:
    """Each row's highest score in some views of one table. The first view that flags it speaks for it."""
    scores = np.max([view for view, _ in views], axis=0)

    def explain(rows: Ints) -> pl.DataFrame:
        least = np.minimum(scores[rows], cut.level)
        speakers = np.argmax([view[rows] >= least for view, _ in views], axis=0)
        return pl.concat(views[speaker][1](rows[speakers == speaker]) for speaker in np.unique(speakers))

    return Judgement(scores, cut, explain)


def merged(parts: Sequence[Part], grouping: Grouping, cut: Cut) -> Judgement:
    """Rows that are in no part get the lowest score."""
    count, judged = (
        len(grouping.numbers),
        np.concatenate([part.rows for part in parts] or [np.zeros(0, np.int64)]),
    )
    known = np.concatenate(
        [part.on_scale(part.judgement.scores, np.arange(len(part.rows)), cut) for part in parts]
        or [np.zeros(0)]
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
    names = dict.fromkeys(name for part in parts if part.groups for name in part.judgement.details)
    details = Details({name: partial(_detail, name, parts, grouping) for name in names})
    return Judgement(scores, cut, explain, extras, details, _notes(parts, grouping))


def _in_table(findings: pl.DataFrame, part: Part, cut: Cut) -> pl.DataFrame:
    own_rows = findings["row"].to_numpy()
    moved = part.on_scale(findings["cell_score"].to_numpy(), own_rows, cut)
    cell_scores = pl.Series("cell_score", moved, nan_to_null=True)
    rows = pl.Series("row", part.rows[own_rows])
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
    frames, owners = [], []
    for rows, judgement, groups, *_ in parts:
        if groups and name in judgement.details:
            frame = judgement.details[name]
            frames.append(
                frame.with_columns(row=rows[frame["row"].to_numpy()]) if frame.columns[0] == "row" else frame
            )
            owners.append(np.repeat(groups, len(frame) // len(groups)))
    joined, order = (
        pl.concat(frames, how="diagonal_relaxed"),
        np.argsort(of_line := np.concatenate(owners), kind="stable"),
    )
    labels = grouping.labels.gather(of_line).alias(unique_names(["group"], joined.columns)[0])
    return joined.insert_column(0, labels)[order]


def _notes(parts: Sequence[Part], grouping: Grouping, most: int = 5) -> tuple[str, ...]:
    """Each note once, with where it holds if not everywhere."""
    holders: dict[str, list[int | None]] = defaultdict(list)
    for part in parts:
        for note in part.judgement.notes:
            holders[note].extend(part.groups or [None])
    everywhere = sum(len(part.groups) or 1 for part in parts)

    def placed(note: str, groups: list[int | None]) -> str:
        if len(groups) == everywhere or None in groups:
            return note
        where = counted(len(groups), "group") if groups[1:] else grouping.phrases(np.array(groups))[0]
        return f"For {where}: {note}"

    commonest = sorted(holders, key=lambda note: -len(holders[note]))[:most]
    return tuple(placed(note, holders[note]) for note in commonest)
