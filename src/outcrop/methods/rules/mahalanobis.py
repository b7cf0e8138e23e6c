"""Mahalanobis distance under a robust covariance, against the χ² law."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from outcrop import progress
from outcrop.arrays import Floats, Ints
from outcrop.files.store import stored
from outcrop.findings import phrases
from outcrop.findings.cuts import Cut
from outcrop.findings.finding import Judgement
from outcrop.kernels.threads import over_ranges
from outcrop.methods.base import Detector, Method, Task, setting
from outcrop.methods.rules.covariance import robust_covariance
from outcrop.methods.rules.numeric import notes_on_others, numeric_columns, without_numbers
from outcrop.table.encoded import Table

_SAMPLE = 50_000
_CELLS = 2**18  # handled at a time


class Mahalanobis(Method):
    """For numbers that move together in one cloud. Finds rows that break their correlations."""

    alpha: float | None = setting(
        None,
        "The chance of flagging a normal row. By default 0.05 over the number of rows.",
        above=0,
        most=0.5,
    )

    def fit(self, table: Table, task: Task) -> "Ellipsoid":
        from scipy.special import chdtri

        progress.advance("Measuring the columns")
        columns = numeric_columns(table)
        values = table.values
        if len(table) > _SAMPLE:
            values = values.take(
                np.random.default_rng(task.seed).choice(len(table), _SAMPLE, replace=False), axis=1
            )
        columns = columns[~np.isnan(values[columns]).all(axis=1)]
        steps = np.array([table.columns[j].step for j in columns])
        centre, scales, precision = robust_covariance(values[columns], steps, task.trusted)
        alpha = self.alpha or 0.05 / len(table)
        level, lower = np.sqrt(chdtri(max(len(columns), 1), [alpha, min(4 * alpha, 0.9)])).tolist()
        return Ellipsoid(columns, centre, scales, precision, Cut(level, level - lower))


@stored("ellipsoid")
@dataclass(frozen=True)
class Ellipsoid(Detector):
    """A row with blanks is measured in the columns that it has, and scored as if it had all."""

    columns: Ints
    centre: Floats
    scales: Floats
    precision: Floats
    """The inverse covariance of the columns, each divided by its scale."""
    cut: Cut

    def judge(self, table: Table, *, own: bool = False) -> Judgement:
        size = max(_CELLS // max(len(self.columns), 1), 1)
        parts = over_ranges(
            lambda start, stop: self._scores(table.values[self.columns, start:stop]),
            len(table),
            size,
            "Scoring",
        )
        scores, p_values = map(np.concatenate, zip(*parts, strict=True))

        def explain(rows: Ints) -> pl.DataFrame:
            has_number = ~np.isnan(table.take(rows).values[self.columns]).all(axis=0)
            judged = rows[has_number]
            found = [self._findings(table, judged, scores[judged])] if len(judged) else []
            return pl.concat([*found, without_numbers(table, rows[~has_number])])

        return Judgement(
            scores, self.cut, explain, {"p_value": p_values}, notes=notes_on_others(table, "Mahalanobis")
        )

    def _scores(self, values: Floats) -> tuple[Floats, Floats]:
        from scipy.special import chdtrc, chdtri

        points, width = self._completed(values), max(len(values), 1)
        squares = np.maximum(np.einsum("ji,ji->i", self.precision @ points, points), 0)
        filled = np.maximum(np.count_nonzero(~np.isnan(values), axis=0), 1)
        p_values = chdtrc(filled, squares)
        if len(at := np.flatnonzero(filled < width)):
            beyond = np.maximum(squares[at] - chdtri(filled[at], 1e-300), 0)
            squares[at] = chdtri(width, np.maximum(p_values[at], 1e-300)) + beyond
        return np.sqrt(squares), p_values

    def _completed(self, values: Floats) -> Floats:
        """Standardised rows, with each blank at its likeliest value, where it adds no distance."""
        points = np.clip((values - self.centre[:, None]) / self.scales[:, None], -1e100, 1e100)
        blanks = np.isnan(points)
        if not blanks.any():
            return points
        points[blanks] = 0
        pulls, counts = self.precision @ points, blanks.sum(axis=0)
        for count in np.unique(counts[counts > 0]):
            alike = np.flatnonzero(counts == count)
            for rows in np.array_split(alike, -(-len(alike) * count**2 // _CELLS)):
                where = np.nonzero(blanks[:, rows].T)[1].reshape(-1, count)
                blocks = self.precision[where[:, :, None], where[:, None, :]]
                points[where, rows[:, None]] = -np.linalg.solve(blocks, pulls[where, rows[:, None], None])[
                    :, :, 0
                ]
        return points

    def _findings(self, table: Table, rows: Ints, scores: Floats) -> pl.DataFrame:
        """The cell to blame is the one whose mending shortens the distance most."""
        values, lines = table.take(rows).values[self.columns], np.arange(len(rows))
        points = self._completed(values)
        pulls, stiffness = self.precision @ points, np.diag(self.precision)[:, None]
        gains = np.where(np.isnan(values), -1, pulls**2 / stiffness)
        blamed = gains.argmax(axis=0)
        mended = (points - pulls / stiffness)[blamed, lines] * self.scales[blamed] + self.centre[blamed]
        is_alone = scores**2 - gains[blamed, lines] < np.maximum(self.cut.level, scores / 3) ** 2
        deviations = np.sqrt(np.diag(np.linalg.inv(self.precision)))
        is_extreme = np.abs(points / deviations[:, None]).max(axis=0) > np.minimum(
            self.cut.level, 0.7 * scores
        )

        positions = self.columns[blamed]
        names = phrases.names(table.columns, positions)
        reason = pl.format(
            "{} is {}, where {} about {}; the row's Mahalanobis distance is {}, and the limit is {}",
            names,
            phrases.by_column(phrases.show, table.columns, positions, values[blamed, lines]),
            pl.lit("the row's other numbers suggest" if len(values) > 1 else "the centre is"),
            phrases.by_column(phrases.about, table.columns, positions, mended),
            phrases.fixed(scores, 1),
            pl.lit(f"{self.cut.level:.1f}"),
        )
        for j in np.unique(positions):
            mended[positions == j] = table.columns[j].rounded(mended[positions == j])
        return phrases.findings(
            rows,
            kind=np.where(is_extreme, "global", "contextual"),
            rule="Mahalanobis",
            column=names,
            reason=reason,
            cell_score=pl.when(pl.Series(is_alone)).then(pl.Series(scores)),
            expected=mended,
        )
