"""A method fitted within each group."""

import math
import threading
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from outcrop.arrays import Bools, Hashes, Ints
from outcrop.errors import InputError
from outcrop.files.store import stored
from outcrop.findings.cuts import Cut
from outcrop.findings.finding import Judgement
from outcrop.findings.wording import counted, listed
from outcrop.kernels.keys import locate
from outcrop.kernels.threads import over_ranges
from outcrop.methods.base import FEWEST_ROWS, Detector, GroupedDetector, Method, Task
from outcrop.methods.default import Default
from outcrop.methods.groups.batches import scan_batches, suit_batches
from outcrop.methods.groups.grouping import Grouping
from outcrop.methods.groups.member import Member, Scanner
from outcrop.methods.groups.merge import Part, merged, on_scale, strongest
from outcrop.methods.groups.pooled import Pooled
from outcrop.table.encoded import Table

R = TypeVar("R")

_SHARED, _NOWHERE, _BATCHED = -1, -2, -3
_LARGE = 5_000  # rows in a group whose own work is worth spreading over threads
_ENOUGH = 50  # rows for the default method to learn from
_MOST_ALONE = 50


@stored("grouped")
@dataclass(frozen=True)
class Grouped(Detector):
    by: tuple[int, ...]
    keys: Hashes
    homes: Ints
    """Each group's place among `members`; or -1 for `shared`, -2 if it was too small, -3 for `batched`."""
    members: tuple[Member, ...]
    shared: GroupedDetector | None
    whole: Detector | None
    """For new rows whose group has no home."""
    cut: Cut | None
    """The scale that all groups' scores are put on. A scan takes that of its largest part."""
    raises: tuple[float, ...]
    """How far each member's cut is raised, as it is one group among many."""
    fixed: GroupedDetector | None = None
    """For members of the default. Only all the groups together show that a column never varies within one."""
    batched: Scanner | None = None
    """For the small groups of a scan."""

    @classmethod
    def fit(cls, method: Method, table: Table, by: Sequence[int], task: Task, *, keep: bool) -> "Grouped":
        """Without `keep`, it can judge only these rows."""
        grouping, rest = Grouping.of(table.select(by)), _others(table, by)
        can_judge = _can_judge(grouping, rest)
        arranged = rest.take(grouping.order)
        shared: GroupedDetector | None
        fixed = None
        if isinstance(method, Default):
            is_alone = can_judge & _learns_alone(grouping.sizes)
            shared = (
                Pooled.fit(method, arranged, grouping.starts, task) if (can_judge > is_alone).any() else None
            )
            if is_alone.any() and (found := Pooled.of_fixed(arranged, grouping.starts, task)).fixed:
                fixed = found
        else:
            shared = method.fit_groups(arranged, grouping.starts, task)
            is_alone = can_judge & (shared is None)

        def fit_member(group: int) -> Member:
            return Member.fit(
                method, arranged.take(slice(*grouping.starts[group : group + 2])), task, keep=keep
            )

        alone, homes = np.flatnonzero(is_alone), np.where(can_judge, _SHARED, _NOWHERE)
        if not keep:
            homes[alone[suit_batches(method, grouping.sizes[alone], table.weights is not None)]] = _BATCHED
            alone = alone[homes[alone] != _BATCHED]
        homes[alone] = np.arange(len(alone))
        # The default's cut is what a table of this size would not reach by chance, in natural logs.
        raises = np.log(len(table) / grouping.sizes[alone]) * isinstance(method, Default)
        members = tuple(_each_group(fit_member, alone, grouping, "Learning the groups"))
        fitted = cls(
            tuple(by), grouping.keys, homes, members, shared, None, None, tuple(raises.tolist()), fixed
        )
        if not keep:
            return replace(fitted, batched=Scanner(method, task))
        largest = grouping.rows(int(np.argmax(grouping.sizes * can_judge)))
        return replace(fitted, whole=method.fit(rest, task), cut=fitted.judge(table.take(largest[:1])).cut)

    @property
    def holds_rows(self) -> bool:
        return any(part.holds_rows for part in (self.shared, self.whole, *self.members) if part)

    def judge(self, table: Table, *, own: bool = False) -> Judgement:
        grouping, rest = Grouping.of(table.select(self.by)), _others(table, self.by)
        known = locate(self.keys, grouping.keys)
        homes = np.where(known >= 0, self.homes[known], _NOWHERE)

        def judge_member(group: int) -> Part:
            rows, home = grouping.rows(group), homes[group]
            judgement = self.members[home].judge(part := rest.take(rows), own=own)
            if self.raises[home]:
                judgement = replace(
                    judgement, cut=Cut(judgement.cut.level + self.raises[home], judgement.cut.step)
                )
            if self.fixed:
                exceptions = self.fixed.judge_groups(part, np.full(len(rows), known[group]), own=own)
                judgement = _with_exceptions(judgement, exceptions)
            return Part(rows, judgement, [group])

        parts = _each_group(judge_member, np.flatnonzero(homes >= 0), grouping, "Scoring the groups")
        if self.batched and len(groups := np.flatnonzero(homes == _BATCHED)):
            parts += scan_batches(self.batched.method, rest, grouping, groups, self.batched.task)
        if self.shared and len(rows := np.flatnonzero((homes == _SHARED)[grouping.numbers])):
            pool = rest if len(rows) == len(rest) else rest.take(rows)
            parts.append(Part(rows, self.shared.judge_groups(pool, known[grouping.numbers[rows]], own=own)))
        by = listed([column.name for column in grouping.heads.columns])
        notes = [f"Judged each row within its group: {counted(len(homes), 'group')} by {by}."]
        if len(rows := np.flatnonzero((homes == _NOWHERE)[grouping.numbers])):
            whose = f"{counted(len(rows), 'row')} in {counted(int((homes == _NOWHERE).sum()), 'group')}"
            if self.whole and not own:
                parts.append(Part(rows, self.whole.judge(rest.take(rows)), is_within=False))
                notes.append(f"Compared {whose} that the model has not learnt with all the fitted rows.")
            else:
                notes.append(f"Did not judge {whose}: a group needs {FEWEST_ROWS} rows with values.")

        cut = self.cut or min(parts, key=_largest_first).first_cut
        judgement = merged(
            parts, grouping, cut if math.isfinite(cut.level) and cut.step > 0 else Cut(1.0, 0.25)
        )
        return replace(judgement, notes=(*notes, *judgement.notes))


def _largest_first(part: Part) -> tuple[int, Sequence[int]]:
    return -(len(part.rows) // (len(part.groups) or 1)), part.groups[:1] or [0]


def _with_exceptions(judgement: Judgement, exceptions: Judgement) -> Judgement:
    scores = np.where(
        exceptions.scores > 0, on_scale(exceptions.scores, exceptions.cut, judgement.cut), -np.inf
    )
    both = strongest([(judgement.scores, judgement.explain), (scores, exceptions.explain)], judgement.cut)
    return replace(judgement, scores=both.scores, explain=both.explain)


def _others(table: Table, by: Sequence[int]) -> Table:
    if len(by) == table.width:
        raise InputError("Apart from those that form the groups, no column can be scanned.")
    return table.select([j for j in range(table.width) if j not in by])


def _can_judge(grouping: Grouping, rest: Table) -> Bools:
    is_usable = ~np.isnan(rest.values).all(axis=0) & (True if rest.weights is None else rest.weights > 0)
    can_judge = np.bincount(grouping.numbers, is_usable) >= FEWEST_ROWS
    if not can_judge.any():
        by = listed([column.name for column in grouping.heads.columns])
        raise InputError(
            f"No group by {by} has {FEWEST_ROWS} rows, so there is nothing to compare a row with."
        )
    return can_judge


def _learns_alone(sizes: Ints) -> Bools:
    """Which groups get a default method of their own. Small ones, and many middling ones, learn together."""
    is_enough = sizes >= _ENOUGH
    return is_enough if is_enough.sum() <= _MOST_ALONE else is_enough & (sizes >= sizes.sum() / _MOST_ALONE)


def _each_group(work: Callable[[int], R], groups: Ints, grouping: Grouping, stage: str) -> list[R]:
    """A large group spreads its own work over the threads. Small ones go to the threads in batches."""

    def attempt(group: int) -> tuple[int, R]:
        try:
            return group, work(group)
        except InputError as error:
            raise InputError(f"For {grouping.phrases(np.array([group]))[0]}: {error}") from error

    def attempt_batch(start: int, stop: int) -> list[tuple[int, R]]:
        with turn:
            return [attempt(group) for group in small[start:stop]]

    is_large = grouping.sizes[groups] >= _LARGE
    # The work on a tiny group is mostly Python, for which threads would only fight.
    turn = threading.Lock() if grouping.sizes[groups[~is_large]].sum() < 200 * len(groups) else nullcontext()
    small, results = groups[~is_large].tolist(), dict(map(attempt, groups[is_large].tolist()))
    for batch in over_ranges(attempt_batch, len(small), len(small) // 200 + 1, stage):
        results.update(batch)
    return [results[group] for group in groups.tolist()]
