"""All that a stream knows: its columns, and a scorer and a clusterer for each key."""

import io
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from outcrop.arrays import Bytes, Floats, Ints
from outcrop.files.source import Source
from outcrop.files.store import stored
from outcrop.findings.finding import Finding
from outcrop.findings.wording import counted, roles_in_words
from outcrop.jobs.stream.batch import Batch
from outcrop.jobs.stream.clusterer import Clusterer
from outcrop.jobs.stream.encoder import Encoded, Encoder, Key
from outcrop.jobs.stream.reasons import explain
from outcrop.jobs.stream.results import Results
from outcrop.jobs.stream.scorer import Scorer
from outcrop.jobs.stream.settings import FEWEST_ROWS, Settings
from outcrop.jobs.stream.verdicts import Verdicts
from outcrop.table.roles import chosen_roles


@stored("stream.watch")
@dataclass(eq=False)
class Watch:
    """The state of one key."""

    key: Key
    scorer: Scorer
    clusterer: Clusterer | None = None
    warm_up_rows: tuple[int, ...] = ()
    """Their numbers, until the clusterer has taken them."""


@stored("stream")
@dataclass
class State:
    settings: Settings
    rows: int = 0
    held: Bytes | None = None
    """The first rows in Arrow's file format, until there are enough to type the columns."""
    has_types: bool = True
    encoder: Encoder | None = None
    watches: dict[Key, Watch] = field(default_factory=dict)
    """The key that was seen longest ago comes first."""
    verdicts: Verdicts = field(default_factory=Verdicts)
    notes: tuple[str, ...] = ()

    def update(self, batch: Batch) -> pl.DataFrame:
        """A batch that is refused leaves the state as it was."""
        results = Results(self.rows, batch.rows)
        if batch.rows:
            weights = batch.weights(self.settings.probability, self.rows)
            if (encoder := self.encoder or self._warm_up(batch)) is not None:
                self._learn(encoder, batch, weights, results)
            self.rows += batch.rows
        return results.frame(self.settings.clustering)

    def flush(self) -> None:
        """End any warm-up that has enough rows, and settle every suspect."""
        if self.encoder is None and self.rows >= FEWEST_ROWS:
            self._type_columns(self._held_rows())
        for watch in self.watches.values():
            if watch.clusterer is None and len(watch.warm_up_rows) >= FEWEST_ROWS:
                self._start_clustering(watch)
            if watch.clusterer is not None:
                self.verdicts.add(watch.key, watch.clusterer.flush(self.rows))

    def summary(self) -> str:
        if self.encoder is None:
            return f"A stream in its warm-up: {self.rows:,} of {self.settings.warm_up:,} rows."
        roles = {name: role for name, role in self.encoder.roles.items() if name not in self.encoder.by}
        aside = f" ({words})" if (words := roles_in_words(roles)) else ""
        keys = f", {counted(len(self.watches), 'key')}" if self.encoder.by else ""
        return (
            f"{counted(self.rows, 'row')}{keys}, {counted(len(self.encoder.columns), 'column')} used{aside}."
        )

    def _warm_up(self, batch: Batch) -> Encoder | None:
        settings = self.settings
        if not batch.is_records:
            chosen_roles(batch.source, [*settings.ignore, *settings.by], settings.types)
        first = batch.source.frame.head(settings.warm_up - self.rows)
        rows = pl.concat([self._held_rows(), first], how="diagonal_relaxed") if self.rows else first
        self.has_types = batch.source.has_types
        if rows.height >= settings.warm_up:
            return self._type_columns(rows, batch)
        self.held = np.frombuffer(rows.write_ipc(None).getvalue(), np.uint8)
        return None

    def _held_rows(self) -> pl.DataFrame:
        return pl.DataFrame() if self.held is None else pl.read_ipc(io.BytesIO(self.held.tobytes()))

    def _type_columns(self, rows: pl.DataFrame, batch: Batch | None = None) -> Encoder:
        """From the warm-up `rows`. Those that came before `batch` are then learnt."""
        source = Source(frame=rows, original=rows, has_types=self.has_types)
        encoder, notes = Encoder.learn(
            replace(source, separator=batch and batch.source.separator), self.settings
        )
        if batch is not None and self.rows:
            encoder.check(batch)
        self.encoder, self.notes, self.held = encoder, (*self.notes, *notes), None
        if self.rows:
            earlier = Batch(replace(source, frame=rows.head(self.rows)))
            self._learn(
                encoder, earlier, earlier.weights(self.settings.probability, 0), Results(0, self.rows)
            )
        return encoder

    def _learn(self, encoder: Encoder, batch: Batch, weights: Floats, results: Results) -> None:
        encoded = encoder.encode(batch)
        for watch, positions in self._watches_of(encoder.keys(batch), batch.rows):
            rows = slice(None) if len(positions) == batch.rows else positions
            self._watch(watch, encoder, encoded.values[rows], weights[rows], positions, results)
        self._report_misfits(encoded, results)
        if encoder.levels.is_crowded:
            encoder.levels.keep(np.concatenate([each.ravel() for each in self._levels_held(encoder)]))

    def _watches_of(self, keys: list[Key], rows: int) -> Iterator[tuple[Watch, Ints]]:
        """Keys are forgotten row by row, so that it does not matter where a batch ends."""
        if not keys:
            yield self._touch(()), np.arange(rows)
        positions = defaultdict[Watch, list[int]](list)
        for position, key in enumerate(keys):
            positions[self._touch(key)].append(position)
        yield from ((watch, np.array(each)) for watch, each in positions.items())

    def _touch(self, key: Key) -> Watch:
        warm_up, most = self.settings.warm_up, self.settings.most_keys
        watch = self.watches.pop(key) if key in self.watches else Watch(key, Scorer(warm_up, warm_up))
        self.watches[key] = watch
        if len(self.watches) > most:
            del self.watches[next(iter(self.watches))]
            note = (
                f"There are more than {counted(most, 'key')}, so the quietest are forgotten. See most_keys."
            )
            self.notes += (note,) * (note not in self.notes)
        return watch

    def _watch(
        self,
        watch: Watch,
        encoder: Encoder,
        values: Floats,
        weights: Floats,
        positions: Ints,
        results: Results,
    ) -> None:
        numbers, start = results.first + positions, 0
        if self.settings.clustering and watch.clusterer is None:
            start = min(self.settings.warm_up - len(watch.warm_up_rows), len(values))
            watch.warm_up_rows += tuple(numbers[:start].tolist())
            if len(watch.warm_up_rows) == self.settings.warm_up:
                self._start_clustering(watch, (values[:start], weights[:start]))
        if watch.clusterer is not None:
            labels, verdicts = watch.clusterer.update(values[start:], weights[start:], numbers[start:])
            results.clusters[positions[start:]] = labels
            self.verdicts.add(watch.key, verdicts)
        for stretch in watch.scorer.update(values, weights, encoder.is_category, self.settings):
            judged = positions[stretch.start : stretch.start + len(stretch.is_outlier)]
            results.scores[judged], results.is_judged[judged] = stretch.surprises.scores, True
            for i in stretch.is_outlier.nonzero()[0].tolist():
                results.findings.append(explain(judged[i], values[stretch.start + i], stretch, i, encoder))

    def _start_clustering(self, watch: Watch, *latest: tuple[Floats, Floats]) -> None:
        """From the rows that the scorer holds, and any that it has yet to see."""
        assert self.encoder is not None
        parts = [*(rows[:2] for rows in watch.scorer.recent), *latest]
        values, weights = (np.concatenate(each) for each in zip(*parts, strict=True))
        settings, numbers = self.settings, np.array(watch.warm_up_rows)
        watch.clusterer = Clusterer.start(values, weights, self.encoder.is_category, settings.memory)
        verdicts = watch.clusterer.update(values, weights, numbers)[1]
        for settled in verdicts:
            settled[:, 1] = numbers[-1]
        self.verdicts.add(watch.key, verdicts)
        watch.warm_up_rows = ()

    def _report_misfits(self, encoded: Encoded, results: Results) -> None:
        """Until the columns are typed nothing can misfit, so for the first rows it comes as a note."""
        for misfit in reversed(encoded.misfits):
            if (row := results.first + misfit.row) < self.settings.warm_up:
                self.notes += (f"In row {row}, {misfit.reason}.",)
            else:
                rule = "misfit" if misfit.text else "ragged line"
                results.add_misfit(Finding(misfit.row, "global", rule, misfit.column, misfit.reason))

    def _levels_held(self, encoder: Encoder) -> Iterator[Floats]:
        yield self.verdicts.values()
        for watch in self.watches.values():
            tables = [rows.values for rows in watch.scorer.recent]
            tables += [watch.scorer.reference.examples] if watch.scorer.reference else []
            if clusterer := watch.clusterer:
                tables += [clusterer.micro.centres, clusterer.window.values, clusterer.suspects.values]
            yield from (np.unique(table[:, encoder.is_category]) for table in tables)
