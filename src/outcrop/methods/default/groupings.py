"""Ways to sort rows into groups of peers, and to say in words which group a row is in."""

from typing import NamedTuple

import numpy as np

from outcrop.arrays import Bools, Floats, Hashes, Ints
from outcrop.files.store import stored
from outcrop.findings.wording import listed, with_value
from outcrop.kernels import trees
from outcrop.kernels.keys import keys_of
from outcrop.methods.default.view import OTHER_LEVELS, View


@stored("grouping.columns")
class ByColumns(NamedTuple):
    columns: tuple[int, ...]

    def keys(self, view: View) -> tuple[Hashes, Bools]:
        """Each row's key, and whether it has one."""
        lines = view.values[list(self.columns)]
        return keys_of(lines), ~np.isnan(lines.sum(axis=0))

    def describe(self, view: View) -> list[str]:
        return [
            "for " + listed([with_value(view.columns[j], cells[j]) for j in self.columns])
            for cells in view.values.T
        ]


@stored("grouping.tree")
class ByTree(NamedTuple):
    columns: Ints
    masks: Hashes

    @classmethod
    def grow(
        cls,
        sample: View,
        predictors: Ints,
        target: Floats,
        rows: Ints | slice = slice(None),
        *,
        depth: int,
        smallest: int,
        noise: float,
    ) -> "ByTree":
        """`target` has a value for each of `rows`."""
        (columns,), (masks,) = trees.empty_trees(1, depth if len(predictors) else 1)
        if not len(predictors):
            return cls(columns, masks)
        bins = np.ascontiguousarray(sample.bins[predictors][:, rows].T)
        trees.grow(bins, sample.is_category[predictors], target, smallest, noise, columns, masks)
        # Levels below the last split would only cost time.
        used = 2 ** (int(np.flatnonzero(masks).max(initial=0)) + 1).bit_length() - 1
        return cls(predictors[columns[:used]], masks[:used])

    def leaves(self, view: View) -> Ints:
        leaves = np.empty(len(view), np.uint64)
        trees.walk(view.bins, self.columns, self.masks, leaves)
        return leaves.view(np.int64)

    def keys(self, view: View) -> tuple[Hashes, Bools]:
        return self.leaves(view).view(np.uint64), np.ones(len(view), bool)

    def describe(self, view: View) -> list[str]:
        used = np.unique(self.columns)
        blanks = (tuple(used[is_blank].tolist()) for is_blank in np.isnan(view.values[used]).T)
        cases = list(zip(self.leaves(view).tolist(), blanks, strict=True))
        texts = {case: self._conditions(view, *case) for case in set(cases)}
        return [texts[case] for case in cases]

    def _conditions(self, view: View, leaf: int, blanks: tuple[int, ...]) -> str:
        allowed: dict[int, int] = {}
        node = leaf + len(self.masks)
        while node:
            node, went_right = divmod(node - 1, 2)
            if mask := int(self.masks[node]):
                column = int(self.columns[node])
                allowed[column] = allowed.get(column, -1) & (mask if went_right else ~mask)
        conditions = [_condition(view, j, bins, j in blanks) for j, bins in reversed(allowed.items())]
        return f"where {listed(conditions)},"


Grouping = ByColumns | ByTree


def _condition(view: View, position: int, mask: int, is_blank: bool) -> str:
    column, edges = view.columns[position], view.lens.edges[position]
    count = (
        min(len(column.counts), OTHER_LEVELS + 1) if column.is_category else int(np.isfinite(edges).sum()) + 1
    )
    inside = [b for b in range(count) if mask >> b & 1]
    if not inside:
        return f"{column.name} is blank"
    if len(inside) == count:
        return f"{column.name} is {'anything' if is_blank else 'not blank'}"
    subject = f"{column.name} is {'blank or ' * is_blank}"
    if column.is_category:
        outside = [b for b in range(count) if b not in inside]
        is_negated = OTHER_LEVELS in inside or (len(outside) < len(inside) and OTHER_LEVELS not in outside)
        names = [column.show(b) for b in (outside if is_negated else inside)]
        shown = names if len(names) <= 4 else [*names[:3], f"{len(names) - 3} others"]
        return f"{subject}{'not ' * is_negated}{' or '.join(shown)}"
    edges = column.rounded(edges)  # one in the middle of a gap has more digits than any cell
    bounds = [f"above {column.show(edges[inside[0] - 1])}"] if inside[0] else []
    bounds += [f"at most {column.show(edges[inside[-1]])}"] if inside[-1] < count - 1 else []
    return subject + " but ".join(bounds)
