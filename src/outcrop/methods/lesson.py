"""What a few labels teach: kernel ridge regression on the labelled rows, over any method's scores.

Two things are learnt: how much a row resembles the marked outliers, and how much the dismissed alarms.
A row that resembles neither keeps the method's verdict, so new kinds of outlier still come up.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from outcrop.arrays import Bools, Floats, Ints, Singles
from outcrop.files.store import stored
from outcrop.findings.finding import Finding, Judgement, as_frame
from outcrop.findings.wording import cell_is, listed
from outcrop.kernels.likeness import weighted_likeness
from outcrop.kernels.threads import over_ranges
from outcrop.methods.base import Detector
from outcrop.methods.default.placing import Placing
from outcrop.methods.default.rows import Prototypes
from outcrop.table.encoded import Table

LEARNT = "labels"
"""The rule of a row that is flagged for resembling the marked outliers."""

_MOST_OUTLIERS, _MOST_NORMAL, _BACKGROUND = 500, 1_000, 100
_RIDGE = 0.3
_BACKGROUND_RIDGE = 5.0  # unlabelled rows are only presumed to be normal
_SAMPLE, _OTHERS = 5_000, 600


@stored("outlook")
class Outlook(NamedTuple):
    """A row's place as the default method sees it, followed by its standing and by how alone it is."""

    others: Prototypes
    typical: float
    level: float
    """Standing is a score measured from the typical one, at 0, to this level, at 1."""
    usual_gap: float
    """From a row to the nearest of `others`."""

    @classmethod
    def fit(cls, sample: Table, scores: Floats, level: float) -> "Outlook":
        placing, typical = Placing.fit(sample, trusted=False), float(np.median(scores))
        points = placing.place(sample)
        others = Prototypes.among(placing, points, np.arange(min(len(sample), _OTHERS)), draws=1)
        gaps = others.nearest(points[:, :_OTHERS].copy(), np.ones(len(others.points), bool))
        level = max(min(level, 1e300), typical + 1e-9 * (abs(typical) + 1))
        return cls(others, typical, level, float(gaps.mean()) + 0.05)

    @property
    def caps(self) -> Singles:
        return np.pad(np.sqrt(self.others.placing.caps), (0, 2), constant_values=1e15)

    def standing(self, scores: Floats) -> Floats:
        return (scores - self.typical) / (self.level - self.typical)

    def place(self, table: Table, scores: Floats) -> Singles:
        points = self.others.placing.place(table)
        gaps = self.others.nearest(points, np.ones(len(table), bool))
        # The gap speaks for the whole row, so it counts for more as the row widens.
        extras = np.arcsinh(8 * self.standing(scores)), table.width**0.5 * np.log1p(gaps / self.usual_gap)
        return np.vstack([points, *extras], dtype=np.float32)


@stored("lesson")
@dataclass(frozen=True)
class Lesson:
    outlook: Outlook
    stretches: Singles
    """How much each column of the outlook counts."""
    prototypes: Singles
    """The marked outliers come first."""
    outliers: int
    weights: Floats
    """A line for resembling the outliers, scaled so that 1 is enough to flag, and one for the alarms."""
    dismissed: tuple[str, ...]
    """The faults of the flagged rows that were marked normal. No other fault is excused."""

    @classmethod
    def fit(cls, table: Table, judgement: Judgement, labels: Floats) -> "Lesson":
        """`labels` are 1 for an outlier, 0 for a normal row and NaN where unknown."""
        scores, rng = judgement.scores, np.random.default_rng(0)
        sample = rng.choice(len(table), min(len(table), _SAMPLE), replace=False)
        outlook = Outlook.fit(table.take(sample), scores[sample], judgement.cut.level)
        outliers = rng.permutation(np.flatnonzero(labels == 1))[:_MOST_OUTLIERS]
        normal = _telling(np.flatnonzero(labels == 0), scores, rng)
        is_background = np.isnan(labels[sample]) & (scores[sample] <= np.quantile(scores[sample], 0.9))
        rows = np.concatenate([outliers, normal, sample[is_background][-_BACKGROUND:]])

        points = outlook.place(table.take(rows), scores[rows])
        stretches = _stretches(points, outlook.caps, len(outliers))
        points *= stretches[:, None]
        prototypes, likeness = np.ascontiguousarray(points.T), np.zeros((len(rows), len(rows)))
        weighted_likeness(points, outlook.caps * stretches, prototypes, np.eye(len(rows)), likeness)

        is_outlier, is_normal = labels[rows] == 1, labels[rows] == 0
        ridges = np.where(is_outlier | is_normal, _RIDGE, _BACKGROUND_RIDGE)
        inverse = np.linalg.inv(likeness + np.diag(ridges))
        weights = np.array([is_outlier, is_normal * outlook.standing(scores[rows]).clip(0, 1)]) @ inverse
        weights[0] /= _enough(is_outlier - weights[0] / inverse.diagonal(), is_outlier)
        dismissed = {judgement.faults[row] for row in normal[scores[normal] >= outlook.level].tolist()}
        return cls(outlook, stretches, prototypes, len(outliers), weights, tuple(sorted(dismissed)))

    def apply(self, table: Table, judgement: Judgement) -> Judgement:
        def learnt(start: int, stop: int) -> Floats:
            points = self.outlook.place(table.take(slice(start, stop)), judgement.scores[start:stop])
            caps, out = self.outlook.caps * self.stretches, np.zeros((2, stop - start))
            weighted_likeness(points * self.stretches[:, None], caps, self.prototypes, self.weights, out)
            return out

        resemblance, excuse = np.hstack(over_ranges(learnt, len(table), 16_384, "Learning from the labels"))
        typical, level, standing = (
            self.outlook.typical,
            self.outlook.level,
            self.outlook.standing(judgement.scores),
        )
        for row in np.flatnonzero(judgement.scores >= level).tolist():
            excuse[row] *= bool(self.dismissed) and judgement.faults[row] in self.dismissed
        kept = np.where(standing > 0, standing * (1 - np.clip(3 * excuse, 0, 1)), standing)
        # The more outliers are marked, the less the method's own order counts.
        own_share = 1 / (1 + self.outliers**2)
        taught = (1 - own_share) * resemblance + own_share * np.minimum(kept, 1)
        still_flagged = 1 + np.log(np.maximum(kept, 1)) * max(own_share, 0.1)
        taught = np.where(kept >= 1, np.maximum(taught, still_flagged), taught)

        def explain(rows: Ints) -> pl.DataFrame:
            is_learnt = (standing[rows] < 1) & (resemblance[rows] > np.maximum(kept[rows], 0.5))
            own = [judgement.explain(rows[~is_learnt])] if not is_learnt.all() else []
            return pl.concat([as_frame(self._findings(table, rows[is_learnt])), *own])

        scores = level + (taught - 1) * (level - typical)
        return replace(judgement, scores=scores, cut=judgement.cut._replace(level=level), explain=explain)

    def _findings(self, table: Table, rows: Ints) -> Iterator[Finding]:
        """The columns in which a row is nearer to the most similar marked outlier than to the other rows."""
        part, stretches = table.take(rows), self.stretches[: table.width]
        caps, prototypes = self.outlook.caps[: table.width] * stretches, self.prototypes[:, : table.width]
        marked, others = prototypes[: self.outliers], prototypes[self.outliers :][-_BACKGROUND:]
        points = self.outlook.others.placing.place(part).T * stretches
        for row, cells, point in zip(rows, part.values.T, points, strict=True):
            to_marked, to_others = (np.minimum(np.abs(each - point), caps) for each in (marked, others))
            lead = to_others.sum(axis=0) / max(len(others), 1) - to_marked[to_marked.sum(axis=1).argmin()]
            first, *rest = np.argsort(-lead, kind="stable")[:3]
            columns = [first, *(j for j in rest if lead[j] > lead[first] / 2)]
            shared = listed([cell_is(table.columns[j], cells[j]) for j in columns])
            reason = f"resembles a row that was marked as an outlier, most of all in that {shared}"
            yield Finding(row, "global", LEARNT, table.columns[first].name, reason)


@stored("taught")
@dataclass(frozen=True)
class Taught(Detector):
    detector: Detector
    lesson: Lesson

    @property
    def holds_rows(self) -> bool:
        return True

    def judge(self, table: Table, *, own: bool = False) -> Judgement:
        return self.lesson.apply(table, self.detector.judge(table, own=own))


def _telling(normal: Ints, scores: Floats, rng: np.random.Generator) -> Ints:
    """Of many normal rows, those that looked oddest, and a random draw of the rest."""
    if len(normal) <= _MOST_NORMAL:
        return normal
    ranked, oddest = normal[np.argsort(-scores[normal], kind="stable")], _MOST_NORMAL // 4
    return np.append(ranked[:oddest], rng.choice(ranked[oddest:], _MOST_NORMAL - oddest, replace=False))


def _stretches(points: Singles, caps: Singles, outliers: int) -> Singles:
    """Columns count by how well they part the outliers from the rest. Rows end up about 1 apart."""

    def mean_gaps(some: Singles, others: Singles) -> Floats:
        gaps = np.minimum(np.abs(some[:, :60, None] - others[:, None, -60:]), caps[:, None, None])
        return gaps.sum(axis=(1, 2), dtype=float) / max(gaps[0].size - (some is others) * gaps.shape[1], 1)

    marked, rest = points[:, :outliers][:, :60], points[:, outliers:][:, -60:]
    across, within = mean_gaps(marked, rest), mean_gaps(rest, rest)
    parting = np.maximum(2 * across - mean_gaps(marked, marked) - within, 0) / (across + 1e-9)
    relevance = np.sqrt(parting) / (np.sqrt(parting).mean() + 1e-9) + 1
    typical = float(relevance @ (np.maximum(across, within) + within)) / 2
    return (0.7 * relevance / (typical or 1)).astype(np.float32)


def _enough(left_out: Floats, is_outlier: Bools) -> float:
    """The resemblance that flags a row: between what outliers and the rest get when each is left out."""
    if is_outlier.all() or not is_outlier.any():
        return 1.0
    between = max(np.median(left_out[is_outlier]) * 0.7, np.quantile(left_out[~is_outlier], 0.99))
    # A handful of labels lifts no row far, so less is asked of it.
    return float(np.clip(between, 0.15, np.clip(is_outlier.sum() / 60, 0.25, 0.5)))
