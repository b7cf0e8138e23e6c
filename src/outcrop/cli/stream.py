"""The command for streams."""

import sys
from dataclasses import replace
from pathlib import Path

from outcrop.api.stream import Stream
from outcrop.cli import options
from outcrop.cli.terminal import tell, working
from outcrop.errors import InputError
from outcrop.files import store
from outcrop.files.feed import open_feed
from outcrop.files.writer import FORMATS, check_target
from outcrop.findings.wording import counted, listed
from outcrop.jobs.stream.checkpoint import Checkpoint
from outcrop.jobs.stream.follow import Follower
from outcrop.jobs.stream.settings import MEMORY, MOST_KEYS, WARM_UP, Settings
from outcrop.jobs.stream.state import State


def stream(
    file: options.File = "-",
    /,
    *,
    by: options.ColumnList = None,
    probability: options.Probability = None,
    out: Path | None = None,
    checkpoint: Path | None = None,
    checkpoint_every: float = 1.0,
    verdicts: bool = False,
    warm_up: int = WARM_UP,
    memory: int = MEMORY,
    most_keys: int = MOST_KEYS,
    seed: int = 0,
    fail_on_outliers: bool = False,
    cut: options.EndlessCutGroup = options.NO_CUT,
    columns: options.ColumnsGroup = options.NO_COLUMNS,
    reading: options.ReadingGroup = options.NO_READING,
) -> int:
    """Check rows as they arrive, and write each finding at once as a line of JSON.

    Examples:

    ```
    tail -n +1 -f readings.csv | outcrop stream --by sensor
    outcrop stream events.jsonl --out findings.jsonl --checkpoint events.outcrop
    ```

    Parameters
    ----------
    file
        CSV or JSON Lines. - is standard input.
    by
        Columns whose every combination has a state of its own.
    out
        Write the findings here, and not to standard output.
    checkpoint
        Keep the state in this file, and go on from it if it exists.
    checkpoint_every
        Seconds between checkpoints.
    verdicts
        Also cluster the rows, and write a line when a suspect is confirmed or cleared.
    warm_up
        How many rows type the columns, and how many of each key are learnt before one is scored.
    memory
        How many recent rows of each key say what is normal.
    most_keys
        Beyond this many keys, the one seen longest ago is forgotten.
    seed
        The same seed gives the same result.
    fail_on_outliers
        Exit with 1 when there was an outlier.
    """
    path = None if file == "-" else Path(file).expanduser()
    if path is None and sys.stdin.isatty():
        raise InputError("Name a file, or pipe rows in: tail -n +1 -f readings.csv | outcrop stream")
    if cut.top is not None:
        raise InputError("A stream has no end to count --top from. Use --sensitivity or --contamination.")
    if not 0 <= checkpoint_every <= 86_400:
        raise InputError("--checkpoint-every must be from 0 to 86,400 seconds.")
    out, checkpoint = _targets(path, out, checkpoint)
    state = Stream(
        by=options.split(by),
        probability=probability,
        ignore=options.split(columns.ignore),
        types=options.pairs(columns.types, "--types"),
        warm_up=warm_up,
        memory=memory,
        most_keys=most_keys,
        clustering=verdicts,
        reading=reading,
        seed=seed,
        **options.without_fdr(cut),
    ).state
    earlier = store.load(checkpoint, Checkpoint) if checkpoint and checkpoint.exists() else None
    if earlier:
        state = _resumed(earlier.state, state.settings, checkpoint)
    with working(), open_feed(path) as feed:
        follower = Follower(state, feed, out, checkpoint, checkpoint_every, verdicts, tell)
        follower.run(earlier)
    skipped = f", {counted(follower.skipped, 'line')} skipped" if follower.skipped else ""
    tell(
        f"{state.summary()} {counted(follower.outliers, 'outlier')}{skipped}{' in this run' * bool(earlier)}."
    )
    return int(fail_on_outliers and follower.outliers > 0)


def _targets(path: Path | None, out: Path | None, checkpoint: Path | None) -> tuple[Path | None, Path | None]:
    inputs = [path or "/dev/stdin"]
    out, checkpoint = out and check_target(out, inputs), checkpoint and check_target(checkpoint, inputs)
    if out and out.suffix.lower() in set(FORMATS) - {".jsonl"}:
        raise InputError(
            f"A stream's findings are JSON Lines, so {out} is the wrong name. End it with .jsonl."
        )
    if out and checkpoint and out.resolve() == checkpoint.resolve():
        raise InputError("--out and --checkpoint must be different files.")
    return out, checkpoint


def _resumed(state: State, given: Settings, checkpoint: Path | None) -> State:
    """Options that are left out take the checkpoint's values. Until the columns are typed, any may change."""
    kept, chosen = state.settings, given.differences(Stream(clustering=False).state.settings)
    if chosen and state.encoder is None and state.rows < given.warm_up:
        return replace(state, settings=given)
    names = [
        "verdicts" if name == "clustering" else name for name in given.differences(kept) if name in chosen
    ]
    if names:
        raise InputError(
            f"{checkpoint} was made with other options for {listed(names).replace('_', '-')}. "
            "Leave them out, or remove it to start again."
        )
    return state
