"""What is usual for one column in each of many small groups. Arrays have an entry for each group."""

from dataclasses import dataclass

import numpy as np

from outcrop.arrays import Bools, Floats, Ints
from outcrop.files.store import stored
from outcrop.table.column import Column
from outcrop.table.runs import Runs

_FEWEST = 3


@stored("baseline.level")
@dataclass(frozen=True)
class Level:
    """A number's centre and spread. Both lean on those of the other groups, as far as groups are alike."""

    column: int
    is_log: bool
    centres: Floats
    spreads: Floats
    inner: Floats
    """The 20th and 80th percentiles. A centre is the mean of the values, each moved to within these."""
    pulls: Floats
    """The weight of each such value in the centre."""
    usual: Floats
    """The 5th and 95th percentiles in the user's units, never a group's own least or greatest."""

    @classmethod
    def fit(cls, position: int, column: Column, runs: Runs) -> "Level":
        """On logs, if that makes the groups' spreads more alike."""
        counts, usual = runs.counts, _trimmed_range(runs, 20)
        spreads, variety = _spreads(runs, np.full(len(counts), column.step))
        is_log = False
        if column.role == "number" and np.count_nonzero(runs.values <= 0) <= counts.sum() / 200:
            logs = Runs(_log(runs.values), runs.starts)
            log_spreads, log_variety = _spreads(logs, column.step / np.fmax(runs.quantiles(0.5)[0], 1e-100))
            if is_log := bool(log_variety < variety - 0.01):
                runs, spreads = logs, log_spreads

        inner, sizes = _trimmed_range(runs, 5), np.maximum(counts, 2)
        moved = np.clip(runs.values, *map(runs.each_row, inner))
        means = np.where(counts >= _FEWEST, runs.totals(np.nan_to_num(moved)) / sizes, np.nan)
        centres, trust = _shrunk(means, spreads / np.sqrt(sizes))
        # Whatever the group's shape, a value that it often has is not far out.
        reach = np.abs(_trimmed_range(runs, 20) - centres).max(axis=0)
        return cls(position, is_log, centres, np.fmax(spreads, reach / 3), inner, trust / (sizes - 1), usual)

    def relative(self, values: Floats, groups: Ints, own: bool) -> Floats:
        """How many spreads each value is from its group's centre. A fitted row is left out of that."""
        values, centres = _log(values) if self.is_log else values, self.centres[groups]
        if own:
            centres = centres - self.pulls[groups] * (np.clip(values, *self.inner[:, groups]) - centres)
        return np.clip((values - centres) / self.spreads[groups], -1e100, 1e100) + 0.0

    def absolute(self, relative: Floats, groups: Ints) -> Floats:
        values = self.centres[groups] + relative * self.spreads[groups]
        return np.exp(np.minimum(values, 230)) if self.is_log else values


def _trimmed_range(runs: Runs, one_in: int) -> Floats:
    trimmed = np.maximum(runs.counts // one_in, 1)
    return np.array([runs.at(trimmed), runs.at(runs.counts - 1 - trimmed)])


def _shrunk(means: Floats, errors: Floats) -> tuple[Floats, Floats]:
    """Means moved toward their own mean, by no more than chance explains; and the share that is kept."""
    if not (is_known := ~np.isnan(means)).any():
        return means, np.zeros(len(means))
    gaps = means - means[is_known].mean()
    variety = max(float(np.mean((gaps**2 - errors**2)[is_known])), 0)
    trust = variety / (variety + errors**2 + 1e-300)
    return means - np.clip((1 - trust) * gaps, -3 * errors, 3 * errors), trust


def _log(values: Floats) -> Floats:
    """The few values that have no log come out far below the others."""
    return np.log(np.maximum(values, 1e-100))


def _spreads(runs: Runs, steps: Floats) -> tuple[Floats, float]:
    """Each group's spread, and the variance of their logs beyond what chance gives (empirical Bayes)."""
    counts, distances = runs.counts, runs.distances(runs.quantiles(0.5)[0])
    caps = distances.at(counts - 2 - counts // 10)
    capped = np.minimum(np.fmax(distances.values, 0), runs.each_row(caps))
    own = runs.totals(capped) / np.maximum(counts - 1.75, 1)
    is_known = (own > 1e-100) & (counts >= _FEWEST)
    if not is_known.any():
        return np.fmax(steps, max(np.fmax(distances.values, 0).mean(), 1e-100)), np.inf
    logs, noise = (
        np.log(np.where(is_known, own, 1)),
        np.where(is_known, 0.9 / np.maximum(counts - 2.2, 0.5), np.inf),
    )
    common = np.average(logs, weights=1 / (noise + 0.1))
    variety = float(np.average(((logs - common) ** 2 - noise)[is_known], weights=1 / (noise + 0.1)[is_known]))
    prior = max(variety, 0.01)
    trust = prior / (prior + noise)
    # A spread that is poorly known is taken on the wide side.
    spreads = np.exp(common + trust * (logs - common) + 1.5 * np.sqrt(prior * (1 - trust)))
    return np.fmax(spreads, steps / 2), variety


@stored("baseline.fixed")
@dataclass(frozen=True)
class Fixed:
    """A column that groups differ in, but that hardly ever varies within one, such as a shop's currency."""

    column: int
    values: Floats
    """NaN for a group that has no one value."""
    counts: Ints
    """How many fitted rows have it."""
    surprise: float

    @classmethod
    def fit(cls, position: int, runs: Runs) -> "Fixed | None":
        values = np.where(runs.counts >= _FEWEST, runs.quantiles(0.5)[0], np.nan)
        counts = runs.totals(runs.values == runs.each_row(values)).astype(np.int64)
        filled = int(runs.counts[runs.counts >= _FEWEST].sum())
        exceptions = filled - int(counts.sum())
        if not filled or exceptions > filled / 20 or _commonest_share(values) > 0.95:
            return None
        is_clear = counts >= np.maximum(0.66 * runs.counts, 2)
        return cls(
            position,
            np.where(is_clear, values, np.nan),
            counts,
            2.5 * float(np.log(filled / (exceptions + 1))),
        )

    def is_broken(self, values: Floats, groups: Ints) -> Bools:
        return np.abs(values - self.values[groups]) > 0


def _commonest_share(values: Floats) -> float:
    counts = np.unique(values[~np.isnan(values)], return_counts=True)[1]
    return float(counts.max() / counts.sum())
