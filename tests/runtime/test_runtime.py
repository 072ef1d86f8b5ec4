"""Compiling, threads and processes."""

import multiprocessing
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from aloof import LOF
from aloof.engine import Index
from aloof.engine.distance import Metric
from aloof.runtime.simd import LANES
from aloof.runtime.threads import Workers

ROWS = np.random.default_rng(0).normal(size=(20_000, 3))

COUNT_COMPILES = """
import numpy as np
from aloof.engine import Index
from aloof.engine.distance import Metric
from aloof.runtime.progress import Watcher, watching

class Counter(Watcher):
    compiles = 0
    def compiling(self):
        self.compiles += 1

counter = Counter()
with watching(counter):
    assert Index(np.eye(3), Metric.minkowski(3)).find(np.eye(3)).tolist() == [2, 1, 0]
print(counter.compiles)
"""


def run_python(*arguments, **variables):
    done = subprocess.run(
        [sys.executable, *arguments], env=os.environ | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_a_second_process_compiles_nothing(tmp_path):
    assert int(run_python("-c", COUNT_COMPILES, NUMBA_CACHE_DIR=str(tmp_path))) > 0
    assert int(run_python("-c", COUNT_COMPILES, NUMBA_CACHE_DIR=str(tmp_path))) == 0


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    (tmp_path / "file").touch()
    assert int(run_python("-c", COUNT_COMPILES, NUMBA_CACHE_DIR=str(tmp_path / "file"))) > 0


@pytest.mark.skipif(LANES != 32, reason="The other tests already use the narrower vectors.")
def test_the_search_is_exact_on_a_processor_with_only_avx2():
    contract = Path(__file__).parents[1] / "engine" / "test_contract.py"
    output = run_python(
        *("-m", "pytest", "-q", "-p", "no:cacheprovider", contract, "-k", "brute and manhattan"),
        PYTEST_ADDOPTS="",
        NUMBA_CPU_NAME="haswell",
        NUMBA_CPU_FEATURES="+avx,+avx2,+fma,+bmi,+bmi2,+popcnt",
    )
    assert " passed" in output


def fitted_scores(_=None):
    return LOF(threads=2).fit(ROWS).scores_


def test_several_threads_can_fit_and_share_one_model():
    expected = fitted_scores()
    new_rows = ROWS[:3000] + 0.01
    expected_new, shared = LOF().fit(ROWS).outlier_score(new_rows), LOF().fit(ROWS)
    with ThreadPoolExecutor(4) as pool:
        assert all(np.array_equal(expected, s) for s in pool.map(fitted_scores, range(4)))
        for scores in pool.map(shared.outlier_score, [new_rows] * 4):
            assert np.array_equal(scores, expected_new)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_can_search():
    expected = fitted_scores()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert np.array_equal(pool.apply_async(fitted_scores).get(60), expected)


def test_an_interruption_leaves_the_remaining_steps_undone():
    done, interrupted = [], threading.Event()

    def step(number):
        if threading.current_thread() is caller:
            interrupted.set()
            raise KeyboardInterrupt
        interrupted.wait()
        done.append(number)
        threading.Event().wait(0.01)

    caller = threading.current_thread()
    with pytest.raises(KeyboardInterrupt):
        Workers(2).map(step, range(1000))
    threading.Event().wait(0.1)
    assert len(done) < 5


def test_a_failure_on_another_thread_reaches_the_caller():
    caller, failed = threading.current_thread(), threading.Event()

    def step(number):
        if threading.current_thread() is not caller:
            failed.set()
            raise MemoryError
        failed.wait(10)

    with pytest.raises(MemoryError):
        Workers(2).map(step, range(10))


@pytest.mark.parametrize(("free_columns", "algorithm"), [(2, "tree"), (40, "dense")])
def test_the_planner_goes_by_the_data_and_not_by_its_width(free_columns, algorithm):
    random = np.random.default_rng(0)
    rows = random.normal(size=(6000, free_columns)) @ random.normal(size=(free_columns, 40))
    index = Index(rows, Metric.minkowski(40))
    index.nearest(20).visit(lambda batch: None)
    assert index.details["algorithm"] == algorithm
    assert "probe" in index.details["reason"]
