"""Mahalanobis distance under a robust covariance, against the χ² law."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from outcrop import progress
from outcrop.arrays import Floats, Ints
from outcrop.files.store import stored
from outcrop.findings import phrases
from outcrop.findings.cuts import Cut
from outcrop.findings.finding import Judgement
from outcrop.kernels.threads import over_ranges
from outcrop.methods.base import Detector, Task, setting
from outcrop.methods.batching import Scanned, _Batching
from outcrop.methods.rules.covariance import robust_covariance, usable_rows
from outcrop.methods.rules.numeric import notes_on_others, numeric_columns, without_numbers
from outcrop.table.batch import Batch, alike
from outcrop.table.encoded import Table

_SAMPLE = 50_000
_CELLS = 2**18  # handled at a time


class Mahalanobis(_Batching):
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
        lines, size = table.lines, table.lines.shape[2]
        if size > _SAMPLE:
            lines = lines.take(np.random.default_rng(task.seed).choice(size, _SAMPLE, replace=False), axis=2)
        columns = columns[~np.isnan(lines[columns]).all(axis=(1, 2))]
        steps = np.array([table.columns[j].step for j in columns])
        figures = robust_covariance(lines[columns].swapaxes(0, 1), steps, task.trusted)
        centre, scales, precision = figures if isinstance(table, Batch) else (each[0] for each in figures)
        alpha = self.alpha or 0.05 / task.population(size)
        level, lower = np.sqrt(chdtri(max(len(columns), 1), [alpha, min(4 * alpha, 0.9)])).tolist()
        return Ellipsoid(columns, centre, scales, precision, Cut(level, level - lower))

    def scan_batch(self, batch: Batch, task: Task) -> Iterator[Scanned]:
        for groups in alike(usable_rows(batch.lines[numeric_columns(batch)].swapaxes(0, 1))):
            judgement = self.scan(batch.only(groups), task)
            yield Scanned(groups, judgement, [judgement.cut] * len(groups))


@stored("ellipsoid")
@dataclass(frozen=True)
class Ellipsoid(Detector):
    """A row with blanks is measured in the columns that it has, and scored as if it had all.

    Fitted to a batch, the centre, scales and precision have a first axis for its groups.
    """

    columns: Ints
    centre: Floats
    scales: Floats
    precision: Floats
    """The inverse covariance of the columns, each divided by its scale."""
    cut: Cut

    def judge(self, table: Table, *, own: bool = False) -> Judgement:
        lines = table.lines
        parts = over_ranges(
            lambda start, stop: self._scores(lines[self.columns, :, start:stop].swapaxes(0, 1)),
            lines.shape[2],
            max(_CELLS // max(len(self.columns), 1), 1),
            "Scoring",
        )
        scores, p_values = (np.hstack(figures).ravel() for figures in zip(*parts, strict=True))

        def explain(rows: Ints) -> pl.DataFrame:
            has_number = ~np.isnan(table.take(rows).values[self.columns]).all(axis=0)
            judged = rows[has_number]
            found = [self._findings(table, judged, scores[judged])] if len(judged) else []
            return pl.concat([*found, without_numbers(table, rows[~has_number])])

        return Judgement(
            scores, self.cut, explain, {"p_value": p_values}, notes=notes_on_others(table, "Mahalanobis")
        )

    def _scores(self, values: Floats) -> tuple[Floats, Floats]:
        """`values` is groups × columns × rows."""
        from scipy.special import chdtrc, chdtri

        points, width = self._completed(values), max(len(self.columns), 1)
        squares = np.maximum(np.einsum("gji,gji->gi", self.precision @ points, points), 0)
        filled = np.maximum(np.count_nonzero(~np.isnan(values), axis=1), 1)
        p_values = chdtrc(filled, squares)
        if (at := filled < width).any():
            beyond = np.maximum(squares[at] - chdtri(filled[at], 1e-300), 0)
            squares[at] = chdtri(width, np.maximum(p_values[at], 1e-300)) + beyond
        return np.sqrt(squares), p_values

    def _completed(self, values: Floats) -> Floats:
        """Standardised rows, with each blank at its likeliest value, where it adds no distance."""
        points = np.clip((values - self.centre[..., None]) / self.scales[..., None], -1e100, 1e100)
        blanks = np.isnan(points)
        if not blanks.any():
            return points
        points[blanks] = 0
        precision = self.precision.reshape(len(points), len(self.columns), -1)
        pulls, counts = precision @ points, blanks.sum(axis=1)
        for count in np.unique(counts[counts > 0]):
            places = np.argwhere(counts == count)
            for some in np.array_split(places, min(-(-len(places) * count**2 // _CELLS), len(places))):
                groups, rows = some.T[..., None]
                where = np.nonzero(blanks[some[:, 0], :, some[:, 1]])[1].reshape(-1, count)
                blocks = precision[groups[..., None], where[:, :, None], where[:, None, :]]
                points[groups, where, rows] = -np.linalg.solve(blocks, pulls[groups, where, rows, None])[
                    ..., 0
                ]
        return points

    def _findings(self, table: Table, rows: Ints, scores: Floats) -> pl.DataFrame:
        """The cell to blame is the one whose mending shortens the distance most."""
        values, lines = table.take(rows).values[self.columns], np.arange(len(rows))
        own, cells = self, values[None]
        if isinstance(table, Batch):  # each row is taken as a group of its own
            groups, cells = rows // table.size, values.T[..., None]
            own = replace(
                self, centre=self.centre[groups], scales=self.scales[groups], precision=self.precision[groups]
            )

        def by_column(figures: Floats) -> Floats:
            return np.broadcast_to(figures, cells.shape).swapaxes(0, 1).reshape(values.shape)

        def diagonal(matrices: np.ndarray) -> Floats:
            return np.linalg.diagonal(matrices)[..., None]

        points = own._completed(cells)
        pulls, stiffness = own.precision @ points, diagonal(own.precision)
        gains = np.where(np.isnan(values), -1, by_column(pulls**2 / stiffness))
        blamed = gains.argmax(axis=0)
        mended = by_column((points - pulls / stiffness) * own.scales[..., None] + own.centre[..., None])[
            blamed, lines
        ]
        is_alone = scores**2 - gains[blamed, lines] < np.maximum(self.cut.level, scores / 3) ** 2
        reaches = by_column(np.abs(points) / np.sqrt(diagonal(np.linalg.inv(own.precision))))
        is_extreme = reaches.max(axis=0) > np.minimum(self.cut.level, 0.7 * scores)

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
