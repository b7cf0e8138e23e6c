"""Why a whole row, or a small group of rows, lies apart."""

from collections.abc import Iterator

import numpy as np

from outcrop.arrays import Ints, Singles
from outcrop.findings.finding import Finding
from outcrop.findings.wording import cell_is, listed, percent
from outcrop.methods.default.rows import Remoteness
from outcrop.methods.default.view import View

_SMALLEST_GROUP = 4
_SIMILAR = 12  # prototypes that a row is compared with


def group_sizes(remoteness: Remoteness, view: View, remote: View) -> Ints:
    """How many remote rows lie close around each row, against its distance from the rest; 1 for a loner."""
    placing = remoteness.prototypes.placing
    squares = _squared_distances(placing.place(view), placing.place(remote), placing.caps)
    reach = np.minimum(0.5 * remoteness.prototypes.distances(view), 2 * remoteness.typical + 0.1)
    sizes = np.count_nonzero(squares <= reach[:, None] ** 2, axis=1)
    return np.where(sizes >= _SMALLEST_GROUP, sizes, 1)


def row_findings(remoteness: Remoteness | None, view: View, sizes: Ints, rows: Ints) -> Iterator[Finding]:
    if remoteness is None:
        yield from (
            Finding(row, "global", "none", view.columns[0].name, "no cell stands out") for row in rows
        )
        return
    placing, prototypes = remoteness.prototypes.placing, remoteness.prototypes.points[:1_024]
    points = placing.place(view)
    nearest = np.argsort(_squared_distances(points, prototypes.T, placing.caps), axis=1, kind="stable")
    for i, row in enumerate(rows):
        # Past the row's own group, whose members are no yardstick.
        skipped = min(sizes[i], len(prototypes) // 10)
        similar = prototypes[nearest[i, skipped : skipped + _SIMILAR]]
        # By the median, a column in which most similar rows agree with this one is not named.
        squares = np.minimum((similar - points[:, i]) ** 2, placing.caps)
        shares = np.sort(squares, axis=0)[(len(squares) - 1) // 2] + 0.1 * squares.mean(axis=0)
        shares[np.isnan(view.values[:, i]) & ~view.is_category] = 0
        order = np.argsort(-shares, kind="stable")[:3]
        columns = order[shares[order] >= 0.3 * shares[order[0]]]
        contrasts = listed(
            [_contrast(remoteness, view, j, view.values[j, i], similar[:, j]) for j in columns]
        )
        name = view.columns[columns[0]].name
        if sizes[i] > 1:
            reason = f"one of {sizes[i]:,} similar rows that lie apart from the rest: {contrasts}"
            yield Finding(row, "collective", "isolated group", name, reason)
        else:
            yield Finding(row, "global", "remote row", name, f"unlike the other rows: {contrasts}")


def _contrast(remoteness: Remoteness, view: View, position: int, value: float, similar: Singles) -> str:
    """The cell beside its whole column where that shows the difference, else beside similar rows."""
    column = view.columns[position]
    if column.is_category:
        count = column.counts[int(value)] if value < len(column.counts) else 0
        if not np.isnan(value) and count < 0.1 * column.counts.sum():
            return f"{cell_is(column, value)} ({percent(count / column.counts.sum())} of rows)"
        usual = int(np.bincount(similar.astype(np.int64) + 1).argmax()) - 1
        return (
            f"{cell_is(column, value)} (similar rows: mostly {column.show(usual if usual >= 0 else np.nan)})"
        )
    low, high = remoteness.usual[position]
    if not low <= value <= high:
        return f"{cell_is(column, value)} (usually {column.between(low, high)})"
    middle = remoteness.prototypes.placing.value_at(position, float(np.median(similar)))
    return f"{cell_is(column, value)} (similar rows: about {column.about(middle)})"


def _squared_distances(points: Singles, others: Singles, caps: Singles) -> Singles:
    squares = np.zeros((points.shape[1], others.shape[1]), np.float32)
    for mine, theirs, cap in zip(points, others, caps, strict=True):
        squares += np.minimum(np.square(mine[:, None] - theirs), cap)
    return squares
