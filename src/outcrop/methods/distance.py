"""The settings that all distance methods share."""

from dataclasses import KW_ONLY
from typing import Literal

from outcrop.methods.base import Method, setting
from outcrop.table.encoded import Table
from outcrop.table.space import Metric, Scale, Space


class _DistanceMethod(Method):
    _: KW_ONLY
    metric: Metric | Literal["auto"] = setting(
        "auto", "How rows are compared. auto is gower if there are categories, and otherwise euclidean."
    )
    scale: Scale = setting("robust", "How numbers are put on one scale. Gower always divides by the range.")

    def space(self, table: Table) -> Space:
        return Space.fit(table, self.metric, self.scale)
