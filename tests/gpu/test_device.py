"""What a user of `device="cuda"` sees: the same scores, the choice of device, and the messages."""

import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import aloof
from aloof import AloofError
from aloof.engine import Index, SearchSettings
from aloof.engine.distance import Metric
from aloof.engine.gpu.plan import takes_gpu
from engine.test_contract import listed
from support.contract import sample_rows

pytestmark = pytest.mark.filterwarnings("ignore::aloof.AloofWarning")
ROWS = sample_rows()
NEW_ROWS = sample_rows(seed=1)[::12] + 0.1
ON_GPU = {"device": "cuda", "algorithm": "dense"}
ESTIMATORS = "KNN LOF COF LoOP INFLO LDOF DBOutlier DensityPeaks ABOD"


@pytest.mark.parametrize("name", ESTIMATORS.split())
def test_methods_gain_the_gpu_and_keep_their_scores(launches, name):
    on_cpu = getattr(aloof, name)().fit(ROWS)
    new_scores = on_cpu.outlier_score(NEW_ROWS)
    assert not launches
    assert "device" not in on_cpu.details_

    on_gpu = getattr(aloof, name)(**ON_GPU).fit(ROWS)
    assert_array_equal(on_gpu.scores_, on_cpu.scores_)
    assert on_gpu.details_["device"] == "cuda"
    assert launches
    launches.clear()
    assert_array_equal(on_gpu.outlier_score(NEW_ROWS), new_scores)
    assert launches


def test_the_default_method_says_that_it_stays_on_the_cpu(launches):
    asked = aloof.AutoDetector(**ON_GPU).fit(ROWS)
    assert_array_equal(asked.scores_, aloof.AutoDetector().fit(ROWS).scores_)
    assert asked.details_["device"] == "cpu"
    assert "sample" in asked.details_["device_reason"]
    assert not launches


def test_the_top_rows_are_the_same(launches):
    assert_array_equal(aloof.top_outliers(ROWS, n=5, **ON_GPU), aloof.top_outliers(ROWS, n=5))
    assert launches


def test_a_pickled_estimator_holds_nothing_of_the_device(search):
    fitted = aloof.LOF(**ON_GPU).fit(ROWS)
    pickled = pickle.dumps(fitted)
    assert b"torch" not in pickled
    assert_array_equal(
        pickle.loads(pickled).outlier_score(NEW_ROWS), fitted.outlier_score(NEW_ROWS)
    )


@pytest.mark.parametrize(
    ("shape", "order", "device"),
    [((500_000, 2), 1, "cpu"), ((50_000, 8), 2, "cuda"), ((10_000, 64), 1, "cuda")],
)
def test_the_quicker_device_is_chosen_without_building_the_tree(search, shape, order, device):
    rows = np.random.default_rng(0).normal(size=shape)
    settings = replace(search, algorithm="auto", threads=16)
    index = Index(rows, Metric.minkowski(shape[1], order), settings)
    assert takes_gpu(index, index.own_queries) == (device == "cuda")
    assert index.details["device"] == device
    assert not index.has_tree


def test_a_few_new_rows_go_to_a_tree_that_is_built_already(search):
    rows = np.random.default_rng(0).normal(size=(200_000, 2))
    index = Index(rows, Metric.minkowski(2), replace(search, algorithm="auto"))
    assert takes_gpu(index, index.new_queries(rows[:100]))
    index.space(index.own_queries)
    assert not takes_gpu(index, index.new_queries(rows[:100]))


@pytest.mark.parametrize(
    ("estimator", "rows", "options", "why"),
    [
        (aloof.KNN, np.random.default_rng(0).normal(size=(2500, 2)), {}, "estimated to be quicker"),
        (aloof.KNN, ROWS, {"algorithm": "tree"}, "asked for"),
        (aloof.KNN, ROWS[:30], {}, "only on the CPU"),
        (aloof.DBOutlier, ROWS, {"algorithm": "cell", "radius": 2}, "only on the CPU"),
    ],
)
def test_details_say_why_the_gpu_was_not_used(launches, estimator, rows, options, why):
    details = estimator(device="cuda", **options).fit(rows).details_
    assert not launches
    assert details["device"] == "cpu"
    assert why in details["device_reason"]
    assert details["algorithm"]


def limit_memory(monkeypatch, most_queries):
    """Make the device run out of memory for a batch of more queries than this."""
    import torch

    from aloof.engine.gpu.sweeps import Sweeper

    launch = Sweeper._launch

    def launch_or_fail(self, queries, *arguments, **keywords):
        if len(queries.lengths) > most_queries:
            raise torch.OutOfMemoryError("CUDA out of memory")
        launch(self, queries, *arguments, **keywords)

    monkeypatch.setattr(Sweeper, "_launch", launch_or_fail)


@pytest.mark.parametrize("is_foreseen", [True, False])
def test_scarce_memory_shrinks_the_batch(search, launches, monkeypatch, is_foreseen):
    if is_foreseen:
        monkeypatch.setattr("aloof.engine.gpu.search.free_bytes", lambda device: 2**19)
    else:
        limit_memory(monkeypatch, 128)
    table = np.random.default_rng(0).normal(size=(300, 3)), Metric.minkowski(3)
    assert listed(Index(*table, search).nearest(4)) == listed(Index(*table).nearest(4))
    assert {len(launch["query_terms"]) for launch in launches} == {128}


def test_queries_with_more_pairs_than_fit_are_served_in_pieces(search, launches, monkeypatch):
    monkeypatch.setattr("aloof.engine.gpu.search.free_bytes", lambda device: 2**21)
    table = np.random.default_rng(0).normal(size=(100, 3)), Metric.minkowski(3)
    assert listed(Index(*table, search).within(9)) == listed(Index(*table).within(9))
    assert len(launches) == 2 * 3


def test_no_memory_at_all_is_reported(search, monkeypatch):
    limit_memory(monkeypatch, 0)
    with pytest.raises(AloofError, match=r"too little free memory.*leave device out"):
        aloof.KNN(**ON_GPU).fit(ROWS)


@pytest.mark.parametrize(
    ("options", "name"), [({"metric": "chebyshev"}, "chebyshev"), ({"p": 3}, "p=3")]
)
def test_a_distance_that_the_gpu_lacks_is_refused(search, options, name):
    with pytest.raises(AloofError, match=f"{name}. Use euclidean, manhattan"):
        aloof.KNN(device="cuda", **options).fit(ROWS)


@pytest.mark.parametrize(
    ("build", "capability", "message"),
    [(None, None, "CUDA build"), ("13.0", None, "nvidia-smi"), ("13.0", (7, 5), "T4 is too old")],
)
def test_a_missing_gpu_is_reported(search, monkeypatch, build, capability, message):
    monkeypatch.setenv("TRITON_INTERPRET", "0")
    monkeypatch.setattr("torch.version.cuda", build)
    monkeypatch.setattr("torch.cuda.is_available", lambda: capability is not None)
    monkeypatch.setattr("torch.cuda.get_device_capability", lambda: capability)
    monkeypatch.setattr("torch.cuda.get_device_name", lambda: "T4")
    with pytest.raises(AloofError, match=f"{message}.*leave device out"):
        SearchSettings(device="cuda")


@pytest.mark.parametrize("missing", ["torch", "triton"])
def test_a_missing_extra_is_reported(monkeypatch, missing):
    monkeypatch.setitem(sys.modules, missing, None)
    with pytest.raises(AloofError, match=r"pip install '\.\[gpu\]'"):
        SearchSettings(device="cuda")


def test_an_unknown_device_is_refused():
    with pytest.raises(AloofError, match="device must be one of cpu, cuda"):
        aloof.KNN(device="gpu").fit(ROWS)


def test_the_cpu_never_imports_pytorch_and_the_gpu_needs_no_file_library(search):
    script = f"""
import sys, numpy, aloof
rows = numpy.random.default_rng(0).normal(size=(100, 3))
aloof.LOF().fit(rows)
assert not {{"torch", "triton"}} & set(sys.modules)
sys.modules["polars"] = None
assert aloof.LOF(**{ON_GPU}).fit(rows).details_["device"] == "cuda"
"""
    subprocess.run([sys.executable, "-c", script], check=True)
