"""Two real worker processes, on loopback."""

import os
import signal
import sys
from pathlib import Path

import numpy as np
import polars as pl
import psutil
import pytest
from distributed import Client
from made_files import same_rows, write_folder

import outcrop
from outcrop import InputError, progress
from outcrop.cli import main
from outcrop.scale.workers import local_cluster


@pytest.fixture(scope="module")
def client():
    with local_cluster(2) as cluster, Client(cluster, set_as_default=False) as client:
        yield client


def test_the_cluster_listens_on_loopback_alone_and_its_workers_have_one_thread(client):
    def threads():
        from outcrop.kernels.threads import thread_count

        return pl.thread_pool_size(), thread_count()

    processes = map(psutil.Process, client.run(os.getpid).values())
    sockets = [each for process in (psutil.Process(), *processes) for each in process.net_connections()]

    assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}
    assert list(client.run(threads).values()) == [(1, 1), (1, 1)]


def test_a_cluster_gives_the_scores_that_one_process_does(client, table, tmp_path):
    logs = write_folder(table, tmp_path / "logs", suffix=".csv")
    options = {"sample": 1_000, "batch_rows": 1_000, "top": 10}

    found = outcrop.scan_files(logs, out="checked", client=client, **options)

    assert same_rows(found, outcrop.scan_files(logs, **options))


def test_series_by_group_give_the_events_that_one_process_does(client, tmp_path, capsys):
    steps, rng = np.tile(np.arange(300), 6), np.random.default_rng(0)
    values = 10 * np.sin(steps / 4) + rng.normal(size=len(steps))
    values[[100, 1_700]] += 40
    points = pl.DataFrame({"host": np.repeat(list("abcdef"), 300), "step": steps, "load": values}).sort(
        "step"
    )
    write_folder(points, tmp_path / "logs")

    found, expected = (
        outcrop.scan_series("logs", by="host", client=client),
        outcrop.scan_series(points, by="host"),
    )

    assert found.rows.equals(expected.rows) and found.events.equals(expected.events)
    with pytest.raises(InputError, match="never writes over its input"):
        found.write("logs/week-1.parquet")
    assert main(["series", "logs", "--by", "host", "--scheduler", client.scheduler.address]) == 0
    assert capsys.readouterr().out.startswith(expected.headline()) and len(expected.events) >= 2


def test_a_workers_error_reaches_the_command_as_one_line(client, logs, capsys):
    (logs / "week-2.parquet").write_bytes(b"PAR1")

    assert main(["scan", "logs", "--scheduler", client.scheduler.address]) == 2

    assert capsys.readouterr().err.startswith("outcrop: Cannot read week-2.parquet")


def test_no_row_is_lost_or_doubled_when_a_worker_is_killed(client, logs):
    options, victim = {"sample": 1_000, "batch_rows": 150}, min(client.run(os.getpid).values())
    written = []

    def kill(stage, done, total):
        if (stage, done) == ("Scoring the batches", 2):
            os.kill(victim, getattr(signal, "SIGKILL", signal.SIGTERM))
            written.extend(Path("checked").glob("*.parquet"))

    with progress.watching(kill):
        found = outcrop.scan_files(logs, out="checked", client=client, **options)

    assert 2 <= len(written) < 28 and victim not in client.run(os.getpid).values()
    assert pl.read_parquet("checked")["row"].to_list() == list(range(4_000))
    assert same_rows(found, outcrop.scan_files(logs, sample=1_000), ["score", "is_outlier"])


def test_without_dask_the_extra_is_named(logs, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)

    with pytest.raises(InputError, match=r"outcrop\[dask\]"):
        outcrop.scan_files(logs, client="local")
