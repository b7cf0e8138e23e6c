"""Totals by key, in one pass and in memory that follows the number of keys."""

import numpy as np

from outcrop.arrays import Floats, Hashes, Ints
from outcrop.kernels.compiled import helper, kernel
from outcrop.kernels.threads import each, thread_count

# A slot is one line of floats, so that a key and its sums come from memory together.
_KEY, _ROWS, _FIRST, _TOTAL = range(4)
_BATCH = 1_024


def tally(keys: Hashes, amounts: Floats) -> tuple[Ints, Floats, Floats]:
    """For each distinct key, in order of appearance: its first row, its total and its number of rows.

    Keys must be well mixed. NaN amounts are skipped. Each thread takes a share of the keys and adds their
    amounts in the order of the rows, so that the totals do not depend on the number of threads.
    """
    keys, amounts = keys.view(), amounts.view()
    keys.flags.writeable = amounts.flags.writeable = False  # as Polars gives them: one layout to compile
    shares = min(thread_count(), 8) if len(keys) > 100_000 else 1
    slots = np.concatenate(each(lambda share: _tally_share(keys, amounts, share, shares), range(shares)))
    slots = slots[np.argsort(slots[:, _FIRST])]
    return slots[:, _FIRST].astype(np.int64), slots[:, _TOTAL].copy(), slots[:, _ROWS].copy()


def _tally_share(keys: Hashes, amounts: Floats, share: int, shares: int) -> Floats:
    slots, done = np.zeros((4 * _BATCH, 4)), 0
    while (done := _fill(slots, keys, amounts, share, shares, done)) < len(keys):
        slots = _moved(slots, np.zeros((4 * len(slots), 4)))
    return slots[slots[:, _ROWS] > 0]


@kernel
def _fill(slots: Floats, keys: Hashes, amounts: Floats, share: int, shares: int, done: int) -> int:
    """Add the rows from `done` until the slots are half full, and return how far that came."""
    bits, rows, used = slots.view(np.uint64), np.empty(_BATCH, np.int64), 0
    for slot in range(len(slots)):
        used += slots[slot, _ROWS] > 0
    while done < len(keys) and 2 * used < len(slots):
        stop, count = min(done + _BATCH, len(keys)), 0
        for row in range(done, stop):  # without a branch, which would be mispredicted
            rows[count] = row
            count += ((np.int64(keys[row] >> np.uint64(48)) * shares) >> 16 == share) & ~np.isnan(
                amounts[row]
            )
        for row in rows[:count]:
            slot = _slot(slots, bits, keys[row])
            if slots[slot, _ROWS] == 0:
                bits[slot, _KEY], slots[slot, _FIRST] = keys[row], row
                used += 1
            slots[slot, _ROWS] += 1
            slots[slot, _TOTAL] += amounts[row]
        done = stop
    return done


@kernel
def _moved(old: Floats, slots: Floats) -> Floats:
    old_bits, bits = old.view(np.uint64), slots.view(np.uint64)
    for line in range(len(old)):
        if old[line, _ROWS] > 0:
            slot = _slot(slots, bits, old_bits[line, _KEY])
            for field in range(4):
                bits[slot, field] = old_bits[line, field]
    return slots


@helper
def _slot(slots: Floats, bits: Hashes, key: np.uint64) -> int:
    """The slot that has this key, or the free one where it belongs."""
    slot = np.int64(key >> np.uint64(8)) & (len(slots) - 1)
    while slots[slot, _ROWS] > 0 and bits[slot, _KEY] != key:
        slot = (slot + 1) & (len(slots) - 1)
    return int(slot)
