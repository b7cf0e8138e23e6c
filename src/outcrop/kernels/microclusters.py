"""Micro-clusters of a stream: rows join them or wait as suspects, and those that touch form clusters."""

import math
from typing import NamedTuple

import numpy as np

from outcrop.arrays import Bools, Floats, Ints, Singles
from outcrop.kernels.compiled import helper, kernel, lean_kernel, step
from outcrop.kernels.entropy import FEWEST_MEMBERS, MOST_TOGETHER, Screening, screen_group
from outcrop.kernels.neighbours.lanes import LANES, full_like, greatest, least, load, spread, store

JOINED, FOUNDED, CONFIRMED = 0, 1, 2
COUNT, FILLED, SETTLED = 0, 1, 2  # what `tallies` counts: micro-clusters, the window's rows, verdicts
VERDICT_FIELDS = 6
SECOND_TRY = 1.5  # how much farther a suspect may lie at its second try
FOUNDERS = 4
_TOUCHING, _OVERLAPPING = 2.5, 0.5  # distances between centres, in reaches
BLOCK = 2 * LANES  # the fewest places that rows are measured against
_FAR = np.float32(np.inf).view(np.int32)
_THIN = 0.06  # a border that holds less than this share of a micro-cluster's weight is a gap


class Micro(NamedTuple):
    """The first `tallies[COUNT]` are alive."""

    centres: Floats
    """Means, and commonest levels, as values."""
    places: Singles
    """Of the centres, with a line for each column."""
    spreads: Singles
    """What each column adds, on average, to a member's squared distance."""
    weights: Floats
    borders: Singles
    """The weight of the rows that fell midway between two micro-clusters."""
    labels: Ints
    tallies: Ints


class Held(NamedTuple):
    """Rows that wait: in the window to shape a micro-cluster, or in the buffer for a verdict."""

    values: Floats
    places: Singles
    """With a line for each column."""
    weights: Floats
    tags: Ints
    """In the window, the micro-cluster. In the buffer, the row's number, or -1 for a free seat."""


@lean_kernel
def absorb(
    micro: Micro,
    window: Held,
    suspects: Held,
    caps: Singles,
    reach: float,
    values: Floats,
    places: Singles,
    weights: Floats,
    numbers: Ints,
    end: int,
    labels: Ints,
    squares: Singles,
    verdicts: Floats,
) -> None:
    """Take rows in order, and give the label of each. An `end` from 0 settles every suspect at that row.

    A line of `verdicts` is the suspect's number, the number of the row that settled it, the outcome and,
    once confirmed, its oddest column, its value there and the nearest centre's. `squares` is
    working memory, as long as there are seats for micro-clusters.
    """
    centres, tallies = micro.places, micro.tallies
    tallies[SETTLED] = 0
    for i in range(len(values)):
        _measure(places, i, centres, tallies[COUNT], caps, squares)
        nearest, second = _two_nearest(squares, tallies[COUNT])
        # A doubtful row must lie nearer.
        allowed = reach * (0.8 + 0.2 * weights[i])
        if nearest >= 0 and (
            squares[nearest] <= allowed**2 or _is_within(micro, nearest, places, i, caps, allowed)
        ):
            _hold(window, tallies[FILLED], values, places, i, weights[i], nearest)
            tallies[FILLED] += 1
            labels[i] = micro.labels[nearest]
            if second >= 0 and 3 * (squares[second] - squares[nearest]) <= _gap(
                centres, nearest, second, caps
            ):
                micro.borders[nearest, second] += weights[i]
                micro.borders[second, nearest] += weights[i]
            continue
        labels[i] = -1
        seat = _oldest(suspects.tags, np.int64(-2))
        if suspects.tags[seat] >= 0:
            _settle(micro, window, suspects, seat, caps, reach, numbers[i], squares, verdicts)
        _hold(suspects, seat, values, places, i, weights[i], numbers[i])
        _found(micro, window, suspects, seat, caps, reach, numbers[i], squares, verdicts)
    while end >= 0:
        seat = _oldest(suspects.tags, np.int64(-1))
        if seat < 0:
            break
        _settle(micro, window, suspects, seat, caps, reach, end, squares, verdicts)


@kernel
def nearest_within(micro: Micro, caps: Singles, reach: float, places: Singles) -> Ints:
    """For each row, the label of the nearest micro-cluster that has one, if that is within reach; else -1."""
    labels, squares = np.empty(places.shape[1], np.int64), np.empty(len(micro.weights), np.float32)
    count = micro.tallies[COUNT]
    for i in range(len(labels)):
        _measure(places, i, micro.places, count, caps, squares)
        for m in range(count):
            squares[m] = squares[m] if micro.labels[m] >= 0 else np.inf
        nearest, _ = _two_nearest(squares, count)
        is_near = nearest >= 0 and _is_within(micro, nearest, places, i, caps, reach)
        labels[i] = micro.labels[nearest] if is_near else -1
    return labels


@step
def _measure(places: Singles, row: int, others: Singles, count: int, caps: Singles, squares: Singles) -> None:
    """A row's squared distances to the first `count` others. A blank on either side adds nothing."""
    zero = full_like(spread(caps, 0), 0.0)
    for block in range(0, count, BLOCK):
        start, first, second = min(block, others.shape[1] - BLOCK), zero, zero
        for j in range(len(caps)):
            value, cap, line = spread(places, j * places.shape[1] + row), spread(caps, j), others[j, start:]
            one, other = load(line, 0) - value, load(line, 1) - value
            first = first + least(greatest(one * one, zero), cap)
            second = second + least(greatest(other * other, zero), cap)
        store(squares[start:], 0, first)
        store(squares[start:], 1, second)


@step
def _part(one: np.float32, other: np.float32, cap: np.float32) -> np.float32:
    square = (one - other) * (one - other)
    square = square if square > 0 else np.float32(0)
    return square if square < cap else cap


@step
def _gap(places: Singles, one: int, other: int, caps: Singles) -> np.float32:
    total = np.float32(0)
    for j in range(len(caps)):
        total += _part(places[j, np.uint64(one)], places[j, np.uint64(other)], caps[j])
    return total


@step
def _two_nearest(squares: Singles, count: int) -> tuple[int, int]:
    """Of up to 256, or -1. Positive floats sort as their bits do, and the last eight give way to a position:
    then a least whole number finds both, in vectors and without a branch."""
    padded = -(-count // BLOCK) * BLOCK
    nearest = second = _FAR
    for m in range(padded):
        nearest = min(nearest, _key(squares, m, count))
    for m in range(padded):
        key = _key(squares, m, count)
        second = min(second, key if key != nearest else _FAR)
    return int(nearest & 255) if nearest < _FAR else -1, int(second & 255) if second < _FAR else -1


@step
def _key(squares: Singles, m: int, count: int) -> np.int32:
    bits = np.float32(squares[m]).view(np.int32)
    return np.int32(bits & -256 | m) if np.int32(m) < np.int32(count) else _FAR


@step
def _is_within(micro: Micro, m: int, places: Singles, row: int, caps: Singles, reach: float) -> bool:
    """Measured in the columns where the micro-cluster is tight: one where it is loose counts for less."""
    total = 0.0
    for j in range(len(caps)):
        total += _part(micro.places[j, m], places[j, row], caps[j]) / (reach**2 + micro.spreads[m, j])
    return total <= 1


@step
def _hold(held: Held, seat: int, values: Floats, places: Singles, row: int, weight: float, tag: int) -> None:
    to, i = np.uint64(seat), np.uint64(row)
    for j in range(len(places)):
        held.values[to, j], held.places[j, to] = values[i, j], places[j, i]
    held.weights[to], held.tags[to] = weight, tag


@helper
def _oldest(tags: Ints, above: np.int64) -> int:
    oldest = -1
    for seat in range(len(tags)):
        if tags[seat] > above and (oldest < 0 or tags[seat] < tags[oldest]):
            oldest = seat
    return oldest


@helper
def _release(
    micro: Micro,
    window: Held,
    suspects: Held,
    seat: int,
    m: int,
    outcome: np.int64,
    now: int,
    verdicts: Floats,
) -> None:
    """Log the verdict, and move a cleared suspect to the window as a member of `m`."""
    line, filled = micro.tallies[SETTLED], micro.tallies[FILLED]
    verdicts[line, 0], verdicts[line, 1], verdicts[line, 2] = suspects.tags[seat], now, outcome
    micro.tallies[SETTLED] += 1
    suspects.tags[seat] = -1
    if outcome != CONFIRMED:
        _hold(window, filled, suspects.values, suspects.places, seat, suspects.weights[seat], m)
        micro.tallies[FILLED] += 1


@helper
def _settle(
    micro: Micro,
    window: Held,
    suspects: Held,
    seat: int,
    caps: Singles,
    reach: float,
    now: int,
    squares: Singles,
    verdicts: Floats,
) -> None:
    """The second try: join a micro-cluster, found one, or be confirmed."""
    _measure(suspects.places, seat, micro.places, micro.tallies[COUNT], caps, squares)
    nearest, _ = _two_nearest(squares, micro.tallies[COUNT])
    if nearest >= 0 and _is_within(micro, nearest, suspects.places, seat, caps, SECOND_TRY * reach):
        _release(micro, window, suspects, seat, nearest, np.int64(JOINED), now, verdicts)
    elif not _found(micro, window, suspects, seat, caps, reach, now, squares, verdicts):
        line = micro.tallies[SETTLED]
        oddest, most = 0, np.float32(0)
        for j in range(len(caps)):
            part = _part(micro.places[j, nearest], suspects.places[j, seat], caps[j])
            if part > most:
                oddest, most = j, part
        verdicts[line, 3], verdicts[line, 4] = oddest, suspects.values[seat, oddest]
        verdicts[line, 5] = micro.centres[nearest, oddest] if nearest >= 0 else np.nan
        _release(micro, window, suspects, seat, nearest, np.int64(CONFIRMED), now, verdicts)


@helper
def _found(
    micro: Micro,
    window: Held,
    suspects: Held,
    seat: int,
    caps: Singles,
    reach: float,
    now: int,
    squares: Singles,
    verdicts: Floats,
) -> bool:
    """Start a micro-cluster at a suspect, if enough of the others lie within its reach."""
    _measure(suspects.places, seat, suspects.places, len(suspects.tags), caps, squares)
    m, near = micro.tallies[COUNT], 0
    for other in range(len(suspects.tags)):
        near += (suspects.tags[other] >= 0) & (squares[other] <= reach**2) & (suspects.weights[other] > 0)
    if near < FOUNDERS or m == len(micro.weights):
        return False
    micro.tallies[COUNT] += 1
    micro.weights[m], micro.labels[m] = 0, -1
    for j in range(len(caps)):
        micro.centres[m, j], micro.places[j, m] = suspects.values[seat, j], suspects.places[j, seat]
        micro.spreads[m, j] = 0
    for other in range(m + 1):
        micro.borders[m, other] = micro.borders[other, m] = 0
    for other in range(len(suspects.tags)):
        if suspects.tags[other] >= 0 and squares[other] <= reach**2:
            _release(micro, window, suspects, other, m, np.int64(FOUNDED), now, verdicts)
    return True


@kernel
def screen(
    places: Singles, weights: Floats, tags: Ints, centres: Singles, caps: Singles, narrowest: float
) -> Bools:
    """The window's global outliers and, where a micro-cluster has one, its next most deviant row.

    `tags` has the micro-cluster of each row that the window holds.
    """
    filled, width = len(tags), len(caps)
    squares, is_outlier = np.zeros(filled), np.empty(filled, np.bool_)
    sizes, totals, farthest = (
        np.zeros(centres.shape[1]),
        np.zeros(centres.shape[1]),
        np.zeros(centres.shape[1]),
    )
    for j in range(width):
        for i in range(filled):
            squares[i] += _part(places[j, i], centres[j, np.uint64(tags[i])], caps[j])
    for i in range(filled):
        m, is_outlier[i] = tags[i], False
        sizes[m], totals[m], farthest[m] = sizes[m] + 1, totals[m] + squares[i], max(farthest[m], squares[i])
    for m in range(len(sizes)):
        # Most micro-clusters have no member far enough out to need the test.
        if sizes[m] < FEWEST_MEMBERS or farthest[m] <= max(5 * totals[m] / sizes[m], narrowest**2):
            continue
        rows, shares, size = np.empty(filled, np.int64), np.empty(filled), 0
        for i in range(filled):
            rows[size], shares[size], size = i, weights[i], size + (tags[i] == m)
        lines = _filled_lines(places, rows[:size], centres, m)
        found = Screening(np.empty(filled), np.zeros(filled), np.empty(filled, np.int64))
        screen_group(lines, caps, shares, 0, rows[:size], (MOST_TOGETHER, narrowest, 1.0), found)
        for i in range(size):
            is_outlier[rows[i]] = found.rises[rows[max(i - 1, 0)]] > 0
    return is_outlier


@helper
def _filled_lines(places: Singles, rows: Ints, centres: Singles, m: int) -> Floats:
    """The places of these rows, with that of centre `m` for a blank."""
    lines = np.empty((len(places), len(rows)))
    for j in range(len(places)):
        centre = 0 if math.isnan(centres[j, m]) else centres[j, m]
        for i in range(len(rows)):
            lines[j, i] = centre if math.isnan(places[j, rows[i]]) else places[j, rows[i]]
    return lines


@lean_kernel
def shape(micro: Micro, window: Held, is_outlier: Bools, caps: Singles, fading: float) -> float:
    """Fade what is old, let the window's rows move their micro-clusters, and give the rows' weight.

    An outlier only adds weight.
    """
    count, total = micro.tallies[COUNT], 0.0
    centres, places, spreads = micro.centres, micro.places, micro.spreads
    for m in range(count):
        micro.weights[m] *= fading
        for other in range(count):
            micro.borders[m, other] *= np.float32(fading)
    for i in range(micro.tallies[FILLED]):
        m = window.tags[i]
        micro.weights[m] += window.weights[i]
        total += window.weights[i]
        if is_outlier[i] or window.weights[i] == 0:
            continue
        pull = window.weights[i] / micro.weights[m]
        for j in range(len(caps)):
            value = window.values[i, j]
            if math.isnan(value):
                continue
            spreads[m, j] += pull * (_part(window.places[j, i], places[j, m], caps[j]) - spreads[m, j])
            if math.isnan(centres[m, j]):
                centres[m, j] = value
            elif caps[j] == np.inf:
                centres[m, j] += pull * (value - centres[m, j])
            elif spreads[m, j] > 0.6 * caps[j] and value != centres[m, j]:
                centres[m, j], places[j, m], spreads[m, j] = value, value, 0.5 * caps[j]
    micro.tallies[FILLED] = 0
    return total


@kernel
def links(gaps: Singles, borders: Singles, count: int, reach: float, unit: float) -> tuple[Ints, Floats]:
    """The pairs of micro-clusters that touch, and their strengths.

    A pair's strength is its border's weight. Near ones start with that of up to two rows, each of `unit`.
    """
    found = 0
    pairs, strengths = np.empty((count * count // 2, 2), np.int64), np.empty(count * count // 2)
    for m in range(count):
        for other in range(m):
            nearness = 1 - gaps[m, other] / (_TOUCHING * reach) ** 2
            if nearness > 0:
                pairs[found, 0], pairs[found, 1] = m, other
                strengths[found] = borders[m, other] + 2 * unit * nearness
                found += 1
    return pairs[:found], strengths[:found]


@kernel
def regroup(micro: Micro, pairs: Ints, strengths: Floats, order: Ints, lightest: float) -> None:
    """Unite micro-clusters along their links, strongest first, and label the clusters.

    Two groups stay apart where the link is thin beside the heaviest micro-cluster of either, unless one is
    lighter than `lightest`, and cannot stand alone. The last of `tallies` is the next unused label.
    """
    count = micro.tallies[COUNT]
    peaks, masses = np.empty(count, np.int64), np.empty(count)
    for m in range(count):
        peaks[m], masses[m] = m, micro.weights[m]
    for link in order:
        high, low = peaks[pairs[link, 0]], peaks[pairs[link, 1]]
        if micro.weights[high] < micro.weights[low]:
            high, low = low, high
        if high != low and (strengths[link] >= _THIN * micro.weights[low] or masses[low] < lightest):
            masses[high] += masses[low]
            for m in range(count):
                peak = peaks[m]
                peaks[m] = high if peak == low else peak
    _label(micro, peaks, lightest)


@lean_kernel
def prune(micro: Micro, caps: Singles, reach: float, unit: float, room: int, gaps: Singles) -> None:
    """Merge micro-clusters that overlap, keep the `room` heaviest, and leave their squared `gaps`."""
    weights = micro.weights
    for m in range(micro.tallies[COUNT]):
        _measure(micro.places, m, micro.places, micro.tallies[COUNT], caps, gaps[m])
    for m in range(micro.tallies[COUNT] - 1, -1, -1):
        for other in range(micro.tallies[COUNT]):
            if gaps[m, other] < (_OVERLAPPING * reach) ** 2 and other != m and weights[other] >= weights[m]:
                weights[other] += weights[m]
                for third in range(micro.tallies[COUNT]):
                    micro.borders[other, third] += micro.borders[m, third]
                    micro.borders[third, other] = micro.borders[other, third]
                _drop(micro, m, gaps)
                break
    while micro.tallies[COUNT]:
        lightest = np.int64(0)
        for m in range(micro.tallies[COUNT]):
            lightest = m if weights[m] < weights[lightest] else lightest  # type: ignore[assignment]
        if weights[lightest] > unit and micro.tallies[COUNT] <= room:
            break
        _drop(micro, lightest, gaps)  # type: ignore[arg-type]


@helper
def _drop(micro: Micro, m: int, gaps: Singles) -> None:
    """The last micro-cluster takes the place of `m`."""
    micro.tallies[COUNT] -= 1
    last = micro.tallies[COUNT]
    micro.weights[m], micro.labels[m] = micro.weights[last], micro.labels[last]
    for j in range(len(micro.places)):
        micro.centres[m, j], micro.spreads[m, j] = micro.centres[last, j], micro.spreads[last, j]
        micro.places[j, m] = micro.places[j, last]
    for pairs in (micro.borders, gaps):
        for other in range(last):
            pairs[m, other] = pairs[other, m] = pairs[last, other]
        pairs[m, m] = 0


@helper
def _label(micro: Micro, peaks: Ints, lightest: float) -> None:
    """Heavy micro-clusters hand their labels on first, so that a cluster keeps its label as it changes."""
    count, weights, labels = len(peaks), micro.weights, micro.labels
    masses, given = np.zeros(count), np.empty(count, np.int64)
    for m in range(count):
        masses[peaks[m]] += weights[m]
        given[m] = -1
    while True:
        heir = -1
        for m in range(count):
            is_due = labels[m] >= 0 and given[peaks[m]] < 0 and masses[peaks[m]] >= lightest
            if is_due and (heir < 0 or weights[m] > weights[heir]):
                heir = m
        if heir < 0:
            break
        label = given[peaks[heir]] = labels[heir]
        for m in range(count):
            labels[m] = -1 if labels[m] == label else labels[m]
    for m in range(count):
        if given[peaks[m]] < 0 and masses[peaks[m]] >= lightest:
            given[peaks[m]] = micro.tallies[-1]
            micro.tallies[-1] += 1
        labels[m] = given[peaks[m]]


@kernel
def neighbour_distances(places: Singles, count: int, caps: Singles) -> Floats:
    """Each of the first `count` rows' distance to its fourth nearest other. `places` has `BLOCK` or more."""
    distances, squares = np.empty(count), np.empty(places.shape[1], np.float32)
    for i in range(count):
        _measure(places, i, places, count, caps, squares)
        squares[i], distances[i] = np.inf, 0
        for _ in range(2):
            for other in _two_nearest(squares, count):
                if other >= 0:
                    distances[i], squares[other] = math.sqrt(squares[other]), np.inf
    return distances
