"""Distance-based outliers (Knorr and Ng, 1998), over the possible worlds of uncertain rows."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import polars as pl

from outcrop.arrays import Floats, Ints
from outcrop.errors import InputError
from outcrop.files.store import stored
from outcrop.findings import phrases
from outcrop.findings.cuts import Cut
from outcrop.findings.finding import Judgement
from outcrop.findings.wording import counted, percent
from outcrop.kernels import worlds
from outcrop.kernels.neighbours.graphs import farthest
from outcrop.methods.base import Detector, Task, setting
from outcrop.methods.batching import Scanned, _Batching
from outcrop.methods.contrast import contrast
from outcrop.methods.distance import neighbour_cut
from outcrop.methods.uncertain.likely import _UncertainMethod
from outcrop.table.batch import Batch, alike
from outcrop.table.column import number
from outcrop.table.encoded import Table
from outcrop.table.neighbours import Lists, Neighbours, Queries, distinct_counts

_USUAL_K = 5
_DEEPEST = 1_000  # neighbours searched to choose a distance
_DECIMALS = 9  # of a chance; the score breaks ties beyond them
_SMALL = 10_000  # rows up to which every chance is exact


class Radius(_UncertainMethod, _Batching):
    """Rows that probably have too few others within a distance. Use it when you know what "near" means.

    `chance` is the total probability of the possible worlds in which fewer than k of those others exist.
    """

    distance: float | None = setting(
        None, "How far a neighbour may be, after scaling. By default, as far as ordinary rows need.", least=0
    )
    k: int | None = setting(
        None, f"An outlier has fewer neighbours than this; {_USUAL_K} by default.", least=1
    )
    fraction: float | None = setting(
        None, "In place of k: the share of all rows that lie beyond an outlier's distance.", least=0, most=1
    )
    min_probability: float = setting(0.8, "The least chance at which a row is flagged.", above=0, most=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.k is not None and self.fraction is not None:
            raise InputError("Give only one of k and fraction: each sets how many neighbours a row needs.")
        if self.fraction == 1:
            raise InputError("fraction must be below 1, or no row would need any neighbour.")

    def fit(self, table: Table, task: Task) -> "PossibleWorlds":
        neighbours, k = self.neighbours(table), self.k or _USUAL_K
        if self.fraction is not None:
            # As the decimal that was typed: in binary, 1 − 0.95 is more than 0.05.
            k = math.ceil(neighbours.size * (1 - Fraction(str(self.fraction))))
        weights = np.ones(len(table)) if table.weights is None else table.weights
        distance = _usual_distance(neighbours, weights, k, task) if self.distance is None else self.distance
        return PossibleWorlds(neighbours, weights, distance, k, self.min_probability)

    def takes_batches(self, size: int, are_weighed: bool) -> bool:
        return not are_weighed

    def scan_batch(self, batch: Batch, task: Task) -> Iterator[Scanned]:
        for groups in alike(distinct_counts(batch)):
            judgement = self.scan(batch.only(groups), task)
            yield Scanned(groups, judgement, [judgement.cut] * len(groups))


def _usual_distance(neighbours: Neighbours, weights: Floats, k: int, task: Task) -> float | Floats:
    """A round distance, within which all but the oddest rows can expect k neighbours."""
    if k > _DEEPEST:
        raise InputError(f"Give a distance: none is chosen for more than {_DEEPEST:,} neighbours.")
    depth = min(math.ceil(k / max(weights.mean(), 1e-9) - 1e-9), _DEEPEST)
    own = neighbours.own
    sample = (
        own if (stride := neighbours.size * depth // 10_000_000) == 0 else own.take(own.of_row[:: stride + 1])
    )
    reaches = np.concatenate(
        neighbours.each_nearest(lambda _, graph: farthest(graph), sample, depth, copies=True)
    )
    # Much beyond the loneliest row, every row would be in a crowd, and all would tie. A sample may lack it.
    lines = reaches[sample.of_row].reshape(len(weights) // neighbours.size, -1)
    levels = (min(neighbour_cut(line, task).level, 1.2 * line.max() / task.share) for line in lines)
    distances = [float(f"{level:.3g}") for level in levels]
    return np.array(distances) if distances[1:] else distances[0]


@stored("possible_worlds")
@dataclass(frozen=True)
class PossibleWorlds(Detector):
    neighbours: Neighbours
    weights: Floats
    """Each fitted row's probability."""
    distance: float | Floats
    """In a batch, each group may have its own."""
    k: int
    min_probability: float

    @property
    def holds_rows(self) -> bool:
        return True

    def judge(self, table: Table, *, own: bool = False) -> Judgement:
        queries = self.neighbours.queries(table, own)
        means, variances = self._moments(queries, own)
        chances = (means < self.k - 0.5).astype(np.float64)
        rows = self._unsettled(means, variances)
        is_exact = (variances[rows] < worlds.SMOOTH) | (self.neighbours.size <= _SMALL)
        if len(wide := rows[~is_exact]):
            chances[wide] = self._closely(queries, wide, own, means[wide], variances[wide]).round(_DECIMALS)
            rows = rows[is_exact | (np.abs(chances[rows] - self.min_probability) <= worlds.SMOOTH_ERROR)]
        if len(rows):
            chances[rows] = self._exactly(queries, rows, own).round(_DECIMALS)
        loneliness = 1 - np.log1p(means) / math.log1p(self._crowd)
        scores = chances + 0.9 * 10.0**-_DECIMALS * loneliness

        def explain(rows: Ints) -> pl.DataFrame:
            asked = queries.take(queries.of_row[rows])
            found = contrast(self.neighbours, table.take(rows), asked, min(self.k, _USUAL_K), False)
            reasons = self._verdicts(rows, chances[rows], means[rows], variances[rows]) + "; " + found.reasons
            return phrases.findings(
                rows, kind=found.kinds, rule="radius", column=found.columns, reason=reasons
            )

        level = self.min_probability
        return Judgement(scores, Cut(level, min(level, 1.1 - level) / 3), explain, {"chance": chances})

    @property
    def _reach(self) -> float | Floats:
        """The distance is inclusive, so 0.1 and 0.4 must be within 0.3 although their bits are not."""
        return self.distance * (1 + 1e-10)

    @property
    def _crowd(self) -> float:
        """With this many neighbours expected, a row's chance is 0 to every decimal, and counting stops."""
        return 2.0 * self.k + 1_000

    def _moments(self, queries: Queries, own: bool) -> tuple[Floats, Floats]:
        """The mean and the variance of each row's number of neighbours."""
        means, variances = self._cumulants(queries, self.weights if own else None, 0, self._crowd + 1)
        variances[means >= self._crowd] = 0
        return np.clip(means, 0, self._crowd, out=means), variances

    def _cumulants(self, queries: Queries, own: Floats | None, pair: int, enough: float = math.inf) -> Floats:
        """Two of each row's number of neighbours. `own` are the probabilities of rows that were fitted."""
        fitted = self.neighbours
        values = worlds.cumulants_by_point(self.weights, fitted.own.of_row, len(fitted.copies), pair)
        sums = fitted.sums_within(queries, self._reach, values, enough)
        return worlds.cumulants_by_row(
            sums, queries.of_row, np.zeros(len(queries.of_row)) if own is None else own, pair
        )

    def _unsettled(self, means: Floats, variances: Floats) -> Ints:
        """The rows whose chance no bound rounds to 0 or 1. Rounding never carries one across the cut."""
        margin = min(self.min_probability, 1 - self.min_probability) / 2
        slack = max(min(margin, 9e-4 if self.neighbours.size > _SMALL else 0), 0.1 ** (_DECIMALS + 1))
        return np.flatnonzero(worlds.in_doubt(self.k, means, variances, slack))

    def _closely(self, queries: Queries, rows: Ints, own: bool, means: Floats, variances: Floats) -> Floats:
        asked = queries.take(queries.of_row[rows])
        higher = [self._cumulants(asked, self.weights[rows] if own else None, pair) for pair in (1, 2)]
        return worlds.chances_from_cumulants(self.k, np.vstack([means, variances, *higher]))

    def _exactly(self, queries: Queries, rows: Ints, own: bool) -> Floats:
        fitted = self.neighbours
        places = worlds.places_by_point(fitted.own.of_row, starts := np.append(0, np.cumsum(fitted.copies)))
        copies = worlds.Copies(starts, np.empty(len(places)))
        copies.probabilities[places] = self.weights
        asked = queries.take(queries.of_row[rows])
        order, chances = np.argsort(asked.of_row), np.empty(len(rows))
        points, places = asked.of_row[order], places[rows[order]] if own else np.full(len(rows), -1)

        def work(part: slice, lists: Lists) -> None:
            some = slice(*np.searchsorted(points, [part.start, part.stop]))
            whose = points[some] - part.start, asked.selves[points[some]], places[some]
            chances[order[some]] = worlds.chances_of_fewer(self.k, copies, lists.starts, lists.points, *whose)

        fitted.each_within(work, asked, self._reach)
        return chances

    def _verdicts(self, rows: Ints, chances: Floats, means: Floats, variances: Floats) -> pl.Series:
        """97% likely to have fewer than 5 neighbours within 20 (2.1 expected)"""
        space = self.neighbours.space
        is_raw = space.metric != "gower" and (space.unit == 1).all()
        unit = "" if is_raw else " by Gower's distance" if space.metric == "gower" else " scaled units"
        phrased = pl.Series([f" within {number(each, 7)}{unit}" for each in np.ravel(self.distance).tolist()])
        within = phrased.gather(rows // self.neighbours.size) if len(phrased) > 1 else phrased.item()
        is_certain = bool((self.weights == 1).all())
        amounts = phrases.fixed(means, 0 if is_certain else 1)
        amounts = ("at least " + amounts).zip_with(pl.Series(means >= self._crowd), amounts)
        if is_certain:
            nouns = pl.Series([" neighbours", " neighbour"]).gather((means == 1).astype(np.int64))
            return amounts + nouns + within + f", where a row needs {self.k:,}"
        # A bound may have rounded the chance, so 0% and 100% are said only of a count that cannot vary.
        is_sure = (variances <= 0) & (means < self._crowd)
        shares = np.where(is_sure, chances, np.clip(chances, 5e-4, 1 - 5e-4).round(4))
        distinct, places = np.unique(shares, return_inverse=True)
        texts = pl.Series([percent(share) for share in distinct.tolist()]).gather(places)
        few = "no neighbour" if self.k == 1 else f"fewer than {counted(self.k, 'neighbour')}"
        return texts + f" likely to have {few}" + within + " (" + amounts + " expected)"
