"""The same answers from a Dask cluster, whose workers are processes on this machine."""

import json
import operator
import os
import signal
import socket
import time

import numpy as np
import polars as pl
import pytest

import aloof
from aloof.cli import run
from aloof.runtime.progress import Watcher, watching
from support.cluster import LOOPBACK

distributed = pytest.importorskip("distributed")

MEMORY = "400kB"  # for each task, which makes several parts of a small table


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    folder = tmp_path_factory.mktemp("table")
    rows = np.round(np.random.default_rng(0).standard_t(4, (4000, 3)), 1)
    frame = pl.DataFrame(rows, schema=["x", "y", "z"], orient="row")
    for number, part in enumerate(frame.iter_slices(1000)):
        part.write_parquet(folder / f"part.{number}.parquet")
    return folder


@pytest.mark.parametrize("method", ["db", "knn", "lof", "auto"])
def test_workers_write_the_answers_of_memory(client, table, tmp_path, method):
    options = {"radius": 0.5} if method == "db" else {}
    result = aloof.detect(table, method, client=client, memory=MEMORY, **options)
    assert result.details["backend"] == "dask"
    result.write(tmp_path / "out.parquet")
    assert [path.name for path in tmp_path.iterdir()] == ["out.parquet"]
    assert len(list((tmp_path / "out.parquet").iterdir())) == 4
    expected = aloof.detect(table, method, **options).to_frame()
    assert expected["is_outlier"].any()
    assert pl.read_parquet(tmp_path / "out.parquet").equals(expected)


def test_mail_is_cut_so_that_a_task_fetches_only_its_own(client, table, monkeypatch):
    monkeypatch.setattr("aloof.partitioned.backends.dask._WORTH_CUTTING", 1)
    for method, options in [("cof", {}), ("db", {"radius": 0.5})]:
        result = aloof.detect(table, method, client=client, memory=MEMORY, **options)
        np.testing.assert_array_equal(result.scores, aloof.detect(table, method, **options).scores)
    assert "aloof-cut" in client.cluster.scheduler.task_prefixes


def test_the_workers_count_cells_for_the_sieve(client, tmp_path):
    rows = np.random.default_rng(1).normal(size=(40_000, 2))
    np.save(tmp_path / "in.npy", rows)
    options = {"radius": 0.3, "max_count": 10}
    result = aloof.detect(tmp_path / "in.npy", "db", client=client, memory="1MB", **options)
    assert result.details["rows_set_aside"] > len(rows) / 2
    assert result.to_frame().equals(aloof.detect(tmp_path / "in.npy", "db", **options).to_frame())


def test_a_step_is_one_dask_task_for_each_thread(client):
    from aloof.partitioned.backends.dask import Cluster

    backend, scheduler = Cluster(client, None), client.cluster.scheduler
    backend.run("Waiting", abs, [0])  # By its end, the scheduler has heard of every earlier task.
    before = scheduler.n_tasks
    assert backend.run("Negating", operator.neg, range(10), together=5) == [*range(0, -10, -1)]
    assert scheduler.n_tasks - before == 2


def test_polars_keeps_to_the_threads_of_a_worker(client, table):
    assert len(aloof.detect(table, client=client).scores)
    assert set(client.run(pl.thread_pool_size).values()) == {1}


def test_a_dask_frame_and_a_saved_model(client, table):
    import dask.dataframe

    frame, whole = dask.dataframe.read_parquet(table), aloof.detect(table, "knn")
    np.testing.assert_array_equal(aloof.detect(frame, "knn", client=client).scores, whole.scores)
    assert whole.model.score(frame, client=client).to_frame().equals(whole.to_frame())
    with pytest.raises(aloof.AloofError, match="needs its cluster"):
        aloof.detect(frame)


def test_an_earlier_folder_is_never_replaced(client, table, tmp_path):
    result = aloof.detect(table, "knn", client=client)
    result.write(tmp_path)
    with pytest.raises(aloof.AloofError, match="folder with files in it"):
        result.write(tmp_path)
    assert pl.read_parquet(tmp_path).height == len(result.scores)


def test_the_command_line_joins_a_scheduler(client, table, tmp_path, capsys):
    flags = ["--scheduler", client.scheduler.address, "--json", "-o", str(tmp_path / "out.csv")]
    assert run(["top", str(table), "-n", "3", *flags]) == 0
    rows = [row["row"] - 1 for row in json.loads(capsys.readouterr().out)["highest"]]
    assert rows == aloof.top_outliers(table, n=3)[0].tolist()
    assert pl.read_csv(tmp_path / "out.csv")["outlier_rank"][rows].to_list() == [1, 2, 3]


def test_a_killed_worker_does_not_change_the_result(client, table, tmp_path):
    before, killed = client.run(os.getpid), []

    class Killer(Watcher):
        def advance(self, task, done, total):
            if task == "Settling borders" and not killed:
                # It holds pages, parts and neighbourhoods, all of which must be made again.
                held = client.has_what()
                killed.append(before[max(held, key=lambda worker: len(held[worker]))])
                os.kill(killed[0], signal.SIGKILL)

    with watching(Killer()):
        aloof.detect(table, "lof", client=client, memory=MEMORY).write(tmp_path / "out.parquet")
    client.wait_for_workers(2)
    assert killed[0] not in client.run(os.getpid).values()
    assert pl.read_parquet(tmp_path / "out.parquet").equals(aloof.detect(table, "lof").to_frame())


def test_what_a_cluster_cannot_do(client, table):
    with pytest.raises(aloof.AloofError, match="nested loop runs on one machine"):
        aloof.detect(table, "db", algorithm="nested-loop", client=client)
    with pytest.raises(aloof.AloofError, match=r"must be a distributed\.Client"):
        aloof.detect(table, client=client.scheduler.address)


def test_an_unreachable_scheduler_fails_within_seconds(table, capsys):
    with (
        socket.socket() as closed
    ):  # Bound, so that nothing else takes the port, but not listening.
        closed.bind(("127.0.0.1", 0))
        address, start = f"tcp://127.0.0.1:{closed.getsockname()[1]}", time.monotonic()
        assert run(["detect", str(table), "--scheduler", address]) == 2
    assert time.monotonic() - start < 15  # Dask's own wait is 30 seconds.
    assert f"Cannot reach a Dask scheduler at {address}" in capsys.readouterr().err


@pytest.mark.filterwarnings("ignore:The Dask cluster has no workers yet")
def test_a_cluster_at_zero_workers_is_waited_for_only_if_it_can_grow(table, monkeypatch):
    monkeypatch.setattr("aloof.partitioned.backends.dask_client._PATIENCE", 0.05)
    with (
        distributed.LocalCluster(
            n_workers=0, processes=False, protocol="tcp", **LOOPBACK
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        with pytest.raises(aloof.AloofError, match="no workers"):
            aloof.detect(table, "knn", client=client)
        cluster.adapt(minimum=0, maximum=1, interval="100ms")
        result = aloof.detect(table, "knn", client=client)
        time.sleep(0.5)  # long enough to be scaled down, if nothing held the worker
        assert np.array_equal(result.scores, aloof.detect(table, "knn").scores)
