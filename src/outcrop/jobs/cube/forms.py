"""The two ways in which terms make an expected value: as a sum, or as a product."""

from dataclasses import dataclass

import numpy as np

from outcrop.arrays import Floats, Ints
from outcrop.jobs.cube import noise, rough
from outcrop.jobs.cube.terms import Term


@dataclass(frozen=True)
class Observed:
    """The cells to fit, in a unit that makes a typical value, or a typical difference, 1."""

    values: Floats
    exposure: Floats
    facts: Floats
    quantum: float
    is_mean: bool
    series: tuple[Ints, int] | None
    seasons: tuple[Ints, int] | None
    """Each cell's place in the shortest cycle, such as its month of the year."""


class Additive:
    """For means and signed totals: the terms add up, and noise follows the number of facts and the size."""

    is_log = False
    heaviest_tail = 8.0
    """The fewest degrees of freedom that a long tail is allowed. Beyond that, it is made of exceptions."""
    modest_noise = 0.3
    """A deviation, on the scale of `residuals`, that is ordinary in any table."""

    def __init__(self, observed: Observed) -> None:
        self.observed = observed
        self.is_present = observed.facts > 0

    def linked(self) -> Floats:
        """The values on the scale where terms add; NaN where a cell has none."""
        return np.where(self.is_present, self.observed.values / self.observed.exposure, np.nan)

    def expected(self, linked: Floats) -> Floats:
        return linked * self.observed.exposure

    def move(self, expected: Floats, term: Term, change: Floats) -> None:
        expected += term.at_cells(change) * self.observed.exposure

    def working(self, expected: Floats) -> Floats:
        """Residuals on the scale of the terms."""
        return (self.observed.values - expected) / self.observed.exposure

    def residuals(self, values: Floats, expected: Floats) -> Floats:
        """Residuals on the scale where noise is about normal."""
        return (values - expected) / self.observed.exposure

    def log_sizes(self, expected: Floats) -> Floats:
        """A line for each thing that the noise may depend on."""
        sizes = np.abs(expected) / self.observed.exposure
        return rough.log(np.array([np.maximum(self.observed.facts, 1), sizes + 0.5]))

    def least_variances(self, expected: Floats) -> Floats:
        """One event more or less is no surprise."""
        observed = self.observed
        return (observed.quantum / (observed.facts if observed.is_mean else observed.exposure)) ** 2

    def counting_variances(self, expected: Floats) -> Floats:
        """The part of the noise that counts have by nature, and that needs no estimate."""
        return np.zeros(1)

    def precisions(self, expected: Floats, variances: Floats) -> Floats:
        """Of the `working` residuals."""
        return 1 / variances

    def adapt(self, law: noise.VarianceLaw, deviations: Floats, variances: Floats) -> None:
        """Let the shape of the residuals follow the noise."""


class Multiplicative(Additive):
    """For amounts and counts: the terms multiply, and variance is a power of the expected value."""

    is_log = True
    heaviest_tail = 100.0
    modest_noise = 0.1

    def __init__(self, observed: Observed) -> None:
        self.observed = observed
        self.is_present = observed.values > 0
        # Among many zeros, a little more than nothing is not many times what was expected.
        small = float(rough.quantiles(observed.values[noise.sample_of(self.is_present)], 0.25)[0])
        self.shift = max(observed.quantum / 2, small * (1 - self.is_present.mean()) ** 2)
        # Counts have about a negative binomial's tail, which is shorter than a lognormal's.
        self.least_power = self.power = 0.4 if observed.quantum > 0.004 * small else 0.1

    def linked(self) -> Floats:
        return np.where(self.is_present, rough.log(super().linked()).astype(np.float64), np.nan)

    def expected(self, linked: Floats) -> Floats:
        return rough.exp(linked) * self.observed.exposure

    def move(self, expected: Floats, term: Term, change: Floats) -> None:
        expected *= term.at_cells(rough.exp(np.clip(change, -30, 30)))

    def working(self, expected: Floats) -> Floats:
        return self.observed.values / expected - 1

    def residuals(self, values: Floats, expected: Floats) -> Floats:
        ratios = (values + self.shift) / (expected + self.shift)
        return (rough.exp(self.power * rough.log(ratios)) - 1) / self.power + np.minimum(ratios, 0)

    def log_sizes(self, expected: Floats) -> Floats:
        sizes = rough.log(expected + self.shift)
        return np.array([sizes, rough.log(self.observed.facts)]) if self.observed.is_mean else sizes[None]

    def least_variances(self, expected: Floats) -> Floats:
        """A handful of events is never steadier than Poisson, however regular it has been."""
        if not (quantum := self.observed.quantum):
            return np.zeros(1)
        sizes = expected + self.shift
        return quantum * np.minimum(sizes, 4 * quantum) / sizes**2

    def counting_variances(self, expected: Floats) -> Floats:
        return self.observed.quantum / (expected + self.shift)

    def precisions(self, expected: Floats, variances: Floats) -> Floats:
        return expected / ((expected + self.shift) * variances)

    def adapt(self, law: noise.VarianceLaw, deviations: Floats, variances: Floats) -> None:
        # Poisson noise (ρ = 1) is symmetric at the power 2/3, and lognormal noise (ρ = 2) near 0.
        rho = 2 + law.coefficients[1]
        by_law = np.clip(2 / 3 * (2 - rho), self.least_power, 2 / 3)
        # A long lower tail, as normal noise has on a log scale, asks for a higher power.
        by_skew = self.power + noise.left_skew(deviations) / rough.median(variances) ** 0.5
        self.power = float(np.clip(by_skew, by_law, 1))
