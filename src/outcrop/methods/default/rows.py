"""Whole rows: how far each lies from the nearest of a few others, drawn many times over."""

from dataclasses import dataclass, replace

import numpy as np

from outcrop.arrays import Bools, Floats, Singles
from outcrop.files.store import stored
from outcrop.findings.tails import Tail
from outcrop.kernels.keys import copies, keys_of
from outcrop.kernels.prototypes import mean_nearest
from outcrop.kernels.threads import over_ranges
from outcrop.methods.default.knobs import K
from outcrop.methods.default.spreads import centres_and_scales
from outcrop.methods.default.view import View

_MOST_PROTOTYPES = 6_000


@stored("remoteness")
@dataclass(frozen=True)
class Remoteness:
    """Numbers are placed at knee × asinh((value − centre) / scale / knee); unlike categories are a fixed step apart."""

    centres: Floats
    scales: Floats
    usual: Floats
    """Each column's 5th and 95th percentiles."""
    knee: float
    caps: Singles
    prototypes: Singles
    is_alone: Bools
    draws: int
    typical: float
    tail: Tail

    @classmethod
    def fit(cls, sample: View, trusted: bool, rng: np.random.Generator) -> "Remoteness":
        """Small draws keep a cluster of outliers from vouching for itself. Trusted rows can all vouch."""
        centres, scales = centres_and_scales(sample.values)
        if trusted:
            squares = (
                np.nan_to_num(((sample.values - centres[:, None]) / scales[:, None]).clip(-1e3, 1e3)) ** 2
            )
            scales = scales * np.sqrt(np.maximum(squares.mean(axis=1), 1))
        is_category = np.array([column.is_category for column in sample.columns])
        draws = min(K.tdraws, len(sample) // 2) if trusted else K.draws
        size = (
            min(len(sample), _MOST_PROTOTYPES) // draws if trusted else max(min(K.size, len(sample) // 2), 2)
        )
        rounds = [
            rng.permutation(len(sample))[: len(sample) // size * size]
            for _ in range(-(-draws // (len(sample) // size)))
        ]
        chosen = np.concatenate(rounds)[: draws * size]

        caps = np.where(is_category, K.cat, 1e30).astype(np.float32)
        usual = np.array([_usual_range(values) for values in sample.values])
        draft = cls(
            centres,
            scales,
            usual,
            3.0 if trusted else K.knee,
            caps,
            caps,
            is_category,
            draws,
            0,
            Tail(1, 1, 1, 1),
        )
        points = draft.place(sample)
        is_alone = copies(keys_of(points.astype(float))) == 1
        draft = replace(draft, prototypes=np.ascontiguousarray(points.T[chosen]), is_alone=is_alone[chosen])
        distances = np.concatenate(
            over_ranges(
                lambda start, stop: draft.distances(sample.take(slice(start, stop))), len(sample), 1_024
            )
        )
        typical = float(np.median(distances))
        return replace(
            draft,
            typical=typical,
            tail=Tail.fit(
                distances - typical,
                floor=K.row_floor * typical + 0.01,
                share=K.row_share,
                lightness=K.row_light,
            ),
        )

    def place(self, view: View) -> Singles:
        """A blank number sits at the centre; a blank category is a level of its own."""
        points = np.empty(view.values.shape, np.float32)
        for j, (column, values) in enumerate(zip(view.columns, view.values, strict=True)):
            if column.is_category:
                points[j] = np.fmax(values, -1)
            else:
                scaled = (
                    ((values - self.centres[j]) / (self.scales[j] * self.knee))
                    .clip(-1e30, 1e30)
                    .astype(np.float32)
                )
                points[j] = np.where(np.isnan(scaled), 0, np.arcsinh(scaled) * np.float32(self.knee))
        return points

    def value_at(self, column: int, place: float) -> float:
        return float(self.centres[column] + np.sinh(place / self.knee) * self.knee * self.scales[column])

    def distances(self, view: View) -> Floats:
        out = np.empty(len(view))
        mean_nearest(self.place(view), self.caps, self.prototypes, self.is_alone, self.draws, view.own, out)
        return out

    def surprise(self, view: View) -> Floats:
        """Below 0 for rows that are closer in than most, so that those keep their order too."""
        excess = self.distances(view) - self.typical
        return self.tail.surprise(excess) + np.minimum(excess, 0) / self.tail.anchor


def _usual_range(values: Floats) -> Floats:
    ordered = np.sort(values[~np.isnan(values)])
    return ordered[[len(ordered) // 20, -1 - len(ordered) // 20]] if len(ordered) else np.zeros(2)
