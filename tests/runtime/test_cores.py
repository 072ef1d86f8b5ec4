"""The default number of threads."""

import os

import joblib
import pytest

from aloof.runtime import threads


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Sixty-four cores, and the folder of its control groups."""
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(threads, "_CGROUPS", tmp_path)
    monkeypatch.delenv("NUMBA_NUM_THREADS", raising=False)
    monkeypatch.delenv("LOKY_MAX_CPU_COUNT", raising=False)
    (tmp_path / "cpu").mkdir()
    threads._cpu_quota.cache_clear()
    yield tmp_path
    threads._cpu_quota.cache_clear()


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({}, 64),
        ({"cpu.max": "max 100000\n"}, 64),
        ({"cpu.max": "250000 100000\n"}, 3),
        ({"cpu.max": "10000 100000\n"}, 1),
        ({"cpu.max": "9900000 100000\n"}, 64),
        ({"cpu/cpu.cfs_quota_us": "400000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 4),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 64),
    ],
)
def test_a_containers_quota_is_kept(machine, files, cores):
    for name, text in files.items():
        (machine / name).write_text(text)
    assert threads.available_cores() == cores


@pytest.mark.parametrize(("text", "cores"), [("5", 5), ("100", 64), ("0", 64), ("many", 64)])
def test_joblibs_limit_is_kept(machine, monkeypatch, text, cores):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", text)
    assert threads.available_cores() == cores


def test_a_worker_of_joblib_keeps_to_its_share():
    with joblib.parallel_config("loky", inner_max_num_threads=1):
        assert joblib.Parallel(2)([joblib.delayed(threads.available_cores)()]) == [1]
