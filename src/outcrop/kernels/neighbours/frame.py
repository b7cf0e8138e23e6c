"""The coordinates that a search filters in."""

from typing import NamedTuple

import numpy as np

from outcrop.arrays import Floats
from outcrop.kernels.neighbours.tree import Sketch
from outcrop.kernels.threads import over_ranges

_LARGEST_SINGLE = 1e15  # squares and sums of anything smaller are finite in single precision


class Frame(NamedTuple):
    """Single precision about a centre, perhaps along other axes. With no centre, the points as they are."""

    centre: Floats | None = None
    axes: Floats | None = None

    @property
    def epsilon(self) -> float:
        return float(np.finfo(np.float64 if self.centre is None else np.float32).eps)

    @property
    def rounding(self) -> float:
        """Times the sum of a query's coordinates, this bounds how far rounding moves a distance from it."""
        return 0.0 if self.centre is None else 1.1 * self.epsilon

    def sketch(self, points: Floats) -> Sketch | None:
        """None if a point is too far out, or has a blank that turning the axes would spread."""
        if self.centre is None:
            return points
        centre, sketch = self.centre, np.empty(points.shape, np.float32)
        size = 32_768 // len(centre) + 1
        centres = np.tile(centre, min(size, len(points)))

        def draw(start: int, stop: int) -> bool:
            # As flat lines, since NumPy is slow over a short last axis.
            moved = points[start:stop].ravel() - centres[: (stop - start) * len(centre)]
            if max(np.fmax.reduce(moved, initial=0), -np.fmin.reduce(moved, initial=0)) > _LARGEST_SINGLE:
                return False
            lines = moved.reshape(stop - start, -1)
            sketch[start:stop] = lines if self.axes is None else lines @ self.axes
            return self.axes is None or not np.isnan(moved).any()

        return sketch if all(over_ranges(draw, len(points), size)) else None

    def resolves(self, sketch: Sketch) -> bool:
        """Whether rounding leaves nearly all points apart. A crowd that it merges takes quadratic time."""
        if self.centre is None:
            return True
        samples = np.nan_to_num(sketch[::64])
        gaps = np.abs(np.diff(samples, axis=0)).sum(axis=1)
        lost = self.rounding * (np.abs(samples[1:]).sum(axis=1) + 1e-11)
        return int(np.count_nonzero(gaps < 4 * lost)) < 24


def principal_axes(sample: Floats, centre: Floats) -> Floats:
    """Along these, correlated columns fill their boxes, so the tree prunes far more."""
    moved = sample - centre
    # Far points count no more than ordinary ones.
    lengths = np.linalg.norm(moved, axis=1, keepdims=True)
    moved /= np.maximum(lengths, np.quantile(lengths, 0.9) or 1.0)
    return np.ascontiguousarray(np.linalg.eigh(moved.T @ moved).eigenvectors[:, ::-1])
