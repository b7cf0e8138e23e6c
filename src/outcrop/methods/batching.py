"""A method that can scan many small groups at once."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from outcrop.arrays import Ints
from outcrop.findings.cuts import Cut
from outcrop.findings.finding import Judgement
from outcrop.methods.base import Method, Task
from outcrop.table.batch import Batch


class Scanned(NamedTuple):
    groups: Ints
    """Their places in the batch."""
    judgement: Judgement
    """Of their rows. Each of its details has equally many lines for each group, in order."""
    cuts: Sequence[Cut]
    """One for each group, in place of the judgement's."""


class _Batching(Method):
    def takes_batches(self, size: int, are_weighed: bool) -> bool:
        """Whether groups of this many rows may come in batches, under these settings."""
        return True

    @abstractmethod
    def scan_batch(self, batch: Batch, task: Task) -> Iterator[Scanned]:
        """What `scan` would give for each group alone, some groups at a time."""
