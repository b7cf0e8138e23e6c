"""What reviewing in the app finds beside the fixed ranking, and what a verdict costs beside a scan."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from default_speed import diamonds
from timing import best_time, parser

import outcrop
from outcrop.app import pages
from outcrop.app.choices import Choices
from outcrop.app.run import Run
from outcrop.app.workspace import Workspace
from outcrop.files.reader import open_source

REVIEWED = 50


def review(data: Path, scale: float) -> None:
    """A reviewer who knows the labels judges the first row on offer, 50 times."""
    fixed_total = taught_total = 0
    for path in sorted((data / "classes").glob("*.parquet")):
        table = pl.read_parquet(path)
        table = table.sample(min(len(table), round(100_000 * scale)), seed=0, shuffle=True)
        truth, verdicts = table["is_outlier"].to_numpy() == 1, {}
        run = Run.of(Choices(), open_source(table.drop("is_outlier")), path.name)
        fixed = truth[np.argsort(-run.table.outcome.judgement.scores, kind="stable")[:REVIEWED]].sum()
        for _ in range(REVIEWED):
            row = run.table.to_review(1)["row"].item()
            verdicts[row] = bool(truth[row])
            run = run.ranked(verdicts)
        taught = sum(verdicts.values())
        fixed_total, taught_total = fixed_total + fixed, taught_total + taught
        print(f"{path.stem}: {taught} outliers; fixed ranking: {fixed}", flush=True)
    print(f"in all: {taught_total}; fixed ranking: {fixed_total}; {taught_total / fixed_total - 1:+.0%}")


def verdict(data: Path, scale: float) -> None:
    """With 50 verdicts given: the re-rank alone, and with saving the verdict and drawing the next list."""
    table = diamonds(data, round(100_000 * scale))
    with tempfile.TemporaryDirectory() as folder:
        table.write_parquet(file := Path(folder, "diamonds.parquet"))
        workspace = Workspace(Path(folder))
        session = workspace.session(workspace.open_path(file, Choices()))
        session.work.wait()
        rows = session.finished().table.top(REVIEWED)["row"].to_list()
        for row in rows:
            session.judge(session.finished().edition, row, row % 2 == 0)
        run = session.finished()

        def key_press() -> None:
            session.judge(session.finished().edition, rows[0], True)
            pages.review(session, "queue")

        scan = best_time(lambda: outcrop.scan(table).rows)
        for job, work in (("a re-rank", lambda: run.ranked(run.verdicts)), ("a key press", key_press)):
            cost = best_time(work)
            print(f"{job} on {len(table):,} rows: {cost:.3f} s; {cost / scan:.0%} of the scan", flush=True)
        workspace.close_all()


PARTS = {part.__name__: part for part in (verdict, review)}

if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--only", choices=PARTS)
    options.add_argument("--scale", type=float, default=1.0, help="the share of 100,000 rows to use at most")
    arguments = options.parse_args()
    for name in [arguments.only] if arguments.only else PARTS:
        PARTS[name](arguments.data, arguments.scale)
