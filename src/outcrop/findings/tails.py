"""How surprising a large value is, judged from the bulk of its own kind.

Surprise is minus the natural log of the chance of a value at least as large. It is what lets a distance,
a residual and a rare spelling be compared, and what a cut is set on.
"""

import math
from typing import NamedTuple

import numpy as np

from outcrop.arrays import Floats
from outcrop.files.store import stored
from outcrop.findings.cuts import Cut


@stored("tail")
class Tail(NamedTuple):
    """A Pareto tail through two high quantiles. Outliers lie beyond both, so they do not bend it."""

    anchor: float
    surprise_at_anchor: float
    shift: float
    """The larger this is against the anchor, the nearer the tail is to an exponential one."""
    power: float

    @classmethod
    def fit(
        cls, sizes: Floats, *, floor: float = 0.0, share: float = 0.015, lightness: float = 1.5
    ) -> "Tail":
        """Fit to the positive `sizes`. `share` of all lie beyond the anchor, which is at least `floor`."""
        positive = sizes[sizes > 0]
        if not len(positive):
            anchor = floor or 1e-9
            return cls(anchor, 0.0, anchor, 1.0)
        far = min(max(share * len(sizes), 3.0), len(positive) / 4)
        near = min(5 * far, len(positive) * 0.75)
        ranks = [int((len(positive) - 1) * (1 - count / len(positive))) for count in (near, far)]
        low, high = np.partition(positive, ranks)[ranks].tolist()
        anchor = max(high, floor)
        shift = lightness * anchor
        # Few values, or ties, can make a tail look shorter than a normal one. That is not believed.
        width = math.log((shift + high) / (shift + low)) * far + 4 * 0.4 / (1 + lightness)
        width = max(width / (far + 4), 0.2 / (1 + lightness))
        ties = max(float(np.count_nonzero(positive >= anchor)) - 2, far)
        return cls(anchor, math.log(len(sizes) / ties), shift, math.log(near / far) / width)

    def surprise(self, sizes: Floats) -> Floats:
        """Rises in a line to the anchor, and with the log of the size beyond it. NaN gives 0."""
        out = np.fmax(sizes, 0) * (self.surprise_at_anchor / self.anchor)
        beyond = np.flatnonzero(sizes > self.anchor)
        growth = np.log((self.shift + sizes[beyond]) / (self.shift + self.anchor))
        out[beyond] = self.surprise_at_anchor + self.power * growth
        return out

    def size_at(self, surprise: float) -> float:
        growth = min(max(surprise - self.surprise_at_anchor, 0) / self.power, 100)
        return (self.shift + self.anchor) * math.exp(growth) - self.shift


@stored("tails")
class Tails(NamedTuple):
    """Both sides of a signed deviation, each judged on its own."""

    below: Tail
    above: Tail

    @classmethod
    def fit(cls, deviations: Floats, *, floor: float = 0.0, lightness: float = 1.5) -> "Tails":
        # A side that is nearly empty borrows its scale from the other.
        sizes = np.abs(deviations[deviations != 0])
        floor = max(floor, 0.5 * float(np.median(sizes)) if len(sizes) else 0.0)
        return cls(*(_shorter_tail(side, floor, lightness) for side in (-deviations, deviations)))

    def surprise(self, deviations: Floats) -> Floats:
        return self.below.surprise(-deviations) + self.above.surprise(deviations)


def _shorter_tail(sizes: Floats, floor: float, lightness: float) -> Tail:
    """Many values show more of their tail. Outliers can only lengthen it, so the shorter view is believed."""
    tail = Tail.fit(sizes, floor=floor, lightness=lightness)
    if len(sizes) < 10_000:
        return tail
    deeper = Tail.fit(sizes, floor=floor, lightness=lightness, share=0.003)
    return min(tail, deeper, key=lambda each: each.size_at(chance_level(len(sizes)) + 3))


def chance_level(count: int) -> float:
    """The surprise that the oddest of `count` ordinary values seldom reaches."""
    return math.log(max(count, 50)) + 1.0


def tail_cut(scores: Floats, share: float) -> Cut:
    """A cut for any scores: beyond what their own tail would give in a table of which they are `share`."""
    middle = [(len(scores) - 1) // 2, len(scores) // 2]
    centre = sum(np.partition(scores, middle)[middle].tolist()) / 2  # np.median is slow on a small group
    tail = Tail.fit(scores - centre, floor=1e-9 * abs(centre))
    surprise = chance_level(round(len(scores) / share))
    level = tail.size_at(surprise)
    return Cut(centre + level, level - tail.size_at(surprise - 1.5) or level / 4)
