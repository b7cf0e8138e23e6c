"""Clustering an uncertain stream (Ye Fulan): micro-clusters, a window, and a buffer of suspects."""

from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from outcrop.arrays import Bools, Floats, Ints, Singles
from outcrop.files.store import stored
from outcrop.jobs.stream.placement import Placement, sorted_columns
from outcrop.kernels import microclusters
from outcrop.kernels.microclusters import COUNT, FILLED, SECOND_TRY, SETTLED, VERDICT_FIELDS, Held, Micro

stored("stream.micro_clusters")(Micro)
stored("stream.held_rows")(Held)

WINDOW, BUFFER = 200, 100
_MICRO_CLUSTERS, _KEPT = 160, 128  # the rest is room for those that one window founds
_SAMPLE, _SAMPLED = 256, 4  # rows that set the scales and the reach, and how many of them a window replaces
_PAUSE = 5  # the most windows between regroupings, while no micro-cluster is founded
_GOLDEN = 0.6180339887498949  # its multiples spread evenly, and never fall in step with a cycle
_SMALLEST = 0.015  # a cluster's least share of the weight


@stored("stream.clusterer")
@dataclass
class Clusterer:
    micro: Micro
    window: Held
    suspects: Held
    sample: Floats
    placement: Placement
    reach: float
    fading: float
    """What a weight is multiplied by in each window."""
    arrived: int = 0
    """Rows since the window was last closed."""
    draws: int = 0
    """Rows that were ever tried for the sample."""
    owed: int = 0
    """Rows to try next. They are taken a few windows' worth at a time, which is quicker."""
    stale: int = 0
    """Rows of the sample that were replaced since the reach was set."""
    weight: float = 0.0
    rows: float = 0.0
    """The members of all micro-clusters, faded as their total `weight` is."""
    grouped: int = 0
    """How many micro-clusters the last regrouping left."""
    waited: int = 0
    """Windows since then."""

    @classmethod
    def start(cls, warm_up: Floats, weights: Floats, is_category: Bools, half_life: int) -> Self:
        width, most = warm_up.shape[1], _MICRO_CLUSTERS
        micro = Micro(
            np.zeros((most, width)),
            np.zeros((width, most), np.float32),
            np.zeros((most, width), np.float32),
            np.zeros(most),
            np.zeros((most, most), np.float32),
            np.full(most, -1),
            np.zeros(4, np.int64),
        )
        sample = (warm_up[weights > 0] if weights.any() else warm_up)[-_SAMPLE:].copy()
        window, suspects = _seats(WINDOW + BUFFER, width), _seats(BUFFER, width)
        fading = 0.5 ** (WINDOW / half_life)
        return cls(micro, window, suspects, sample, *_survey(sample, is_category), fading)

    @cached_property
    def _caps(self) -> Singles:
        return self.placement.caps

    def update(self, values: Floats, weights: Floats, numbers: Ints) -> tuple[Ints, list[Floats]]:
        """Each row's cluster as it arrives, or -1, and the verdicts that the rows brought about."""
        labels, verdicts, start = np.empty(len(values), np.int64), list[Floats](), 0
        while start < len(values):
            part = slice(start, min(start + WINDOW - self.arrived, len(values)))
            verdicts += self._absorb(values[part], weights[part], numbers[part], labels[part])
            self.arrived += part.stop - start
            if self.arrived == WINDOW:
                self._close_window()
            start = part.stop
        return labels, verdicts

    def flush(self, now: int) -> list[Floats]:
        none = np.zeros(0, np.int64)
        verdicts = self._absorb(self.sample[:0], np.zeros(0), none, none, now)
        self._close_window(is_asked=True)
        return verdicts

    def current(self) -> Self:
        """With the rows of the open window counted in. Asking must not change what follows, hence a copy."""
        if not self.micro.tallies[FILLED] and not self.waited:
            return self
        copy = deepcopy(self)
        copy._close_window(is_asked=True)
        return copy

    def assign(self, values: Floats) -> Ints:
        places = self.placement.place(values)
        return microclusters.nearest_within(self.micro, self._caps, SECOND_TRY * self.reach, places)

    def _absorb(
        self, values: Floats, weights: Floats, numbers: Ints, labels: Ints, end: int = -1
    ) -> list[Floats]:
        squares, settled = (
            np.empty(_MICRO_CLUSTERS, np.float32),
            np.zeros((len(values) + BUFFER, VERDICT_FIELDS)),
        )
        state = self.micro, self.window, self.suspects, self._caps, self.reach
        microclusters.absorb(
            *state, values, self.placement.place(values), weights, numbers, end, labels, squares, settled
        )
        count = self.micro.tallies[SETTLED]
        return [settled[:count].copy()] if count else []

    def _close_window(self, *, is_asked: bool = False) -> None:
        micro, caps = self.micro, self._caps
        count, filled = micro.tallies.item(COUNT), micro.tallies.item(FILLED)
        fading = self.fading ** (self.arrived / WINDOW)
        self._resample()
        members = self.window.places, self.window.weights, self.window.tags[:filled]
        is_outlier = microclusters.screen(*members, micro.places, caps, self.reach / 2)
        self.weight = self.weight * fading + microclusters.shape(micro, self.window, is_outlier, caps, fading)
        self.rows = self.rows * fading + filled
        if self.stale >= len(self.sample) // 4:
            self.placement, self.reach = _survey(self.sample, self.placement.is_category)
            self.suspects.places[:] = self.placement.place(self.suspects.values)
            self.stale = 0
        micro.places[:, :count] = self.placement.place(micro.centres[:count])
        self.arrived, self.waited = 0, self.waited + 1
        if is_asked or count > self.grouped or self.waited == _PAUSE:
            self._regroup()

    def _regroup(self) -> None:
        unit = self.weight / max(self.rows, 1)
        lightest = max(_SMALLEST * self.weight, 2 * microclusters.FOUNDERS * unit)
        micro, gaps = self.micro, np.empty_like(self.micro.borders)
        microclusters.prune(micro, self._caps, self.reach, unit, _KEPT, gaps)
        self.grouped, self.waited = micro.tallies.item(COUNT), 0
        pairs, strengths = microclusters.links(gaps, micro.borders, self.grouped, self.reach, unit)
        microclusters.regroup(micro, pairs, strengths, (-strengths).argsort(), lightest)

    def _resample(self) -> None:
        """Rows that sit on their centre are passed over, or a flood of them would shrink the reach."""
        window, filled = self.window, int(self.micro.tallies[FILLED])
        # Where many rows find no micro-cluster, the stream has moved on and the sample must catch up.
        lost = max(self.arrived - filled, 0)
        self.owed += _SAMPLED + lost // 4
        if self.owed < 4 * _SAMPLED:
            return
        count, self.owed = self.owed, 0
        picks = ((self.draws + np.arange(count)) * _GOLDEN % 1 * (filled + lost)).astype(np.int64)
        members = picks[picks < filled]
        gaps = window.places[:, members] - self.micro.places[:, window.tags[members]]
        is_apart = np.fmax(gaps * gaps, 0).sum(axis=0) > (0.3 * self.reach) ** 2
        rows = window.values[members[is_apart & (window.weights[members] > 0)]]
        if others := count - len(members):
            latest = self.suspects.tags.argsort()[-others:]
            rows = np.concatenate([rows, self.suspects.values[latest[self.suspects.tags[latest] >= 0]]])
        self.sample = np.concatenate([self.sample, rows])[-_SAMPLE:]
        self.stale, self.draws = self.stale + len(rows), self.draws + count


def _seats(count: int, width: int) -> Held:
    return Held(
        np.zeros((count, width)), np.zeros((width, count), np.float32), np.zeros(count), np.full(count, -1)
    )


def _survey(sample: Floats, is_category: Bools) -> tuple[Placement, float]:
    """The scales, and a reach within which most rows have a few others of the sample."""
    placement = Placement.for_clusters(sorted_columns(sample), is_category)
    places = placement.place(sample.take(np.arange(_SAMPLE), axis=0, mode="clip"))
    distances = np.sort(microclusters.neighbour_distances(places, len(sample), placement.caps))
    # Every column that varies adds to a distance, so the least reach grows with their number.
    least = min(0.07 * len(places), 0.35 * len(places) ** 0.5)
    return placement, max(float(distances[3 * len(distances) // 4]), least)
