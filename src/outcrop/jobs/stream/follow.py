"""Following a file or a pipe. Findings are always written before the checkpoint that covers them."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from outcrop.errors import InputError
from outcrop.files import store
from outcrop.files.feed import Feed
from outcrop.files.json_lines import JsonLines, json_object
from outcrop.files.records import Delimited, Records
from outcrop.files.source import Source, find_column
from outcrop.jobs.stream.batch import Batch
from outcrop.jobs.stream.checkpoint import Bookmark, Checkpoint, Layout, checksum
from outcrop.jobs.stream.clusters import take_verdicts
from outcrop.jobs.stream.journal import Journal, as_written, beside, open_journal
from outcrop.jobs.stream.state import State

_REST = 10  # at least this many times as long passes between checkpoints as one takes


@dataclass
class Follower:
    state: State
    feed: Feed
    out: Path | None
    checkpoint: Path | None
    every: float
    """Seconds between checkpoints."""
    with_verdicts: bool
    tell: Callable[[str], None]
    outliers: int = 0
    skipped: int = 0

    def run(self, earlier: Checkpoint | None) -> None:
        feed, told = self.feed, len(self.state.notes)
        bookmark, keep = self._find_place(earlier)
        layout = bookmark.layout = bookmark.layout or self._find_layout(bookmark)
        with open_journal(self.out, keep) as journal:
            due, saved = self._save(bookmark, journal), bookmark.lines
            while True:
                if feed.lines:
                    self._take(layout, bookmark, journal)
                for note in self.state.notes[told:]:
                    self.tell(note)
                told = len(self.state.notes)
                if bookmark.lines > saved and (feed.has_ended or time.monotonic() >= due):
                    due, saved = self._save(bookmark, journal), bookmark.lines
                if feed.has_ended:
                    break
                is_unsaved = self.checkpoint is not None and bookmark.lines > saved
                feed.wait(max(due - time.monotonic(), 0) if is_unsaved else None)
            if self.with_verdicts:
                self.state.flush()
                journal.write(take_verdicts(self.state).to_dicts())

    def _find_place(self, earlier: Checkpoint | None) -> tuple[Bookmark, float]:
        """Where to go on in the input, and how much of the output to keep."""
        feed, settings = self.feed, self.state.settings
        old = earlier.bookmark if earlier else None
        known = old.encoding if old and not feed.is_file else None
        fresh = Bookmark(feed.start(settings.reading.encoding or known, settings.warm_up), feed.is_file)
        if old is None:
            return fresh, math.inf if earlier else 0
        if self._is_replay(old):
            self._skip(old)
            # Only a file is sure to give again the findings that are cut off.
            is_exact = feed.is_file and old.is_file and old.out == self._out_name
            return replace(old, is_file=feed.is_file), old.out_size if is_exact else math.inf
        self.tell(f"Going on from row {self.state.rows:,} of the checkpoint, with new input.")
        if not feed.is_file:
            fresh.layout = old.layout
            if isinstance(old.layout, Delimited) and feed.lines:
                fresh.layout = old.layout.under(feed.lines[0])
        return fresh, math.inf

    def _is_replay(self, old: Bookmark) -> bool:
        """On a pipe, first lines that are much alike could just as well be new."""
        for i, expected in enumerate(old.opening):
            if not self.feed.wait_for(i + 1) or checksum([self.feed.lines[i]]) != expected:
                return False
        return self.feed.is_file or 2 * len(set(old.opening)) >= len(old.opening)

    def _skip(self, old: Bookmark) -> None:
        feed, passed = self.feed, Bookmark(old.encoding, old.is_file)
        while passed.lines < old.lines and feed.wait_for(1):
            self._use(passed, old.lines - passed.lines)
        if (passed.lines, passed.checksum) != (old.lines, old.checksum):
            raise InputError(
                f"{feed.name} starts as the checkpoint's input did, but differs within {old.lines:,} lines. "
                f"Remove {self.checkpoint} to start again."
            )
        if old.lines:
            self.tell(f"Going on after line {old.lines:,}.")

    def _find_layout(self, bookmark: Bookmark) -> Layout:
        settings = self.state.settings
        self.feed.wait_for(settings.warm_up)
        head = self.feed.lines[: settings.warm_up]
        if not (filled := [line for line in head if line.strip()]):
            raise InputError("The stream is empty.")
        is_json = JsonLines.fits(filled)
        layout, above, notes = (
            (JsonLines.find(filled), 0, []) if is_json else Delimited.find(head, settings.reading)
        )
        for name in [*settings.by, *filter(None, [settings.probability])]:
            find_column(name, layout.names)
        for note in notes:
            self.tell(note)
        self._use(bookmark, above)
        return layout

    def _use(self, bookmark: Bookmark, count: int) -> None:
        if self.checkpoint is None:
            bookmark.lines += count  # nothing will read the checksums
        else:
            bookmark.advance(self.feed.lines[:count])
        del self.feed.lines[:count]

    def _take(self, layout: Layout, bookmark: Bookmark, journal: Journal) -> None:
        if isinstance(layout, JsonLines):
            encoder = self.state.encoder
            records = layout.parse(self.feed.lines, encoder.plain_numbers if encoder else ())
        else:
            records = layout.parse(self.feed.lines, self.feed.has_ended)
        first = bookmark.lines + 1
        problems = {i: f"Skipped line {first + i:,}: {problem}." for i, problem in records.problems.items()}
        if self.state.settings.probability is not None:
            refusals = _batch(layout, records, first).refusals(self.state.settings.probability)
            problems |= {records.starts[row]: f"Skipped a line. {error}" for row, error in refusals.items()}
            kept = np.delete(np.arange(len(records.starts)), list(refusals))
            records = records._replace(frame=records.frame[kept], starts=records.starts[kept])
        for position in sorted(problems):
            self.tell(problems[position])
        rows = self.state.update(_batch(layout, records, first))
        findings = self._findings(layout, records, rows, first)
        self.outliers, self.skipped = self.outliers + len(findings), self.skipped + len(problems)
        if self.with_verdicts:
            findings += [(each["settled_at"], each) for each in take_verdicts(self.state).to_dicts()]
        journal.write([record for _, record in sorted(findings, key=lambda each: each[0])])
        self._use(bookmark, records.used)

    def _findings(
        self, layout: Layout, records: Records, rows: pl.DataFrame, first: int
    ) -> list[tuple[int, dict[str, Any]]]:
        """Each with its row's number."""
        flagged = np.flatnonzero(rows["is_outlier"].to_numpy())
        if not len(flagged) or self.state.encoder is None:
            return []
        starts = records.starts[flagged].tolist()
        if isinstance(layout, JsonLines):
            given = [json_object(self.feed.lines[start]) for start in starts]
        else:
            names, roles = layout.names, self.state.encoder.roles
            is_number = [roles.get(name) in ("number", "probability") for name in names]
            cells = records.frame[flagged].rows()
            given = [dict(zip(names, map(as_written, row, is_number), strict=True)) for row in cells]
        return [
            (ours["row"], beside(theirs, {"line": first + start, **ours}))
            for start, theirs, ours in zip(starts, given, rows[flagged].to_dicts(), strict=True)
        ]

    def _save(self, bookmark: Bookmark, journal: Journal) -> float:
        """Write the checkpoint, and give the time at which the next is due."""
        started = time.monotonic()
        if self.checkpoint is not None:
            bookmark.out, bookmark.out_size = self._out_name, journal.secure()
            store.save(Checkpoint(self.state, bookmark), self.checkpoint)
        return started + max(self.every, _REST * (time.monotonic() - started))

    @property
    def _out_name(self) -> str | None:
        return str(self.out.resolve()) if self.out else None


def _batch(layout: Layout, records: Records, first: int) -> Batch:
    source = Source(
        frame=records.frame,
        original=records.frame,
        labels=pl.Series("line", first + records.starts),
        separator=layout.separator if isinstance(layout, Delimited) else None,
        has_types=False,
    )
    return Batch(source, isinstance(layout, JsonLines))
