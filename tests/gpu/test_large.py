"""Awkward tables too large for the interpreter, on which the GPU must give the CPU's bits."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import aloof
from aloof.engine import Index
from aloof.engine.devices import find_device
from aloof.engine.distance import Metric
from support.awkward import KINDS, with_metric

pytestmark = pytest.mark.filterwarnings("ignore::aloof.AloofWarning")
TABLES = KINDS | {
    "beyond float16": lambda random, shape: (
        random.normal(size=shape) * np.where(random.random((shape[0], 1)) < 0.02, 1e7, 1)
    ),
    "tight clusters": lambda random, shape: (
        random.normal(size=shape)
        + 1e4 * random.normal(size=(20, shape[1]))[random.integers(0, 20, shape[0])]
    ),
    "sparse flags": lambda random, shape: (random.random(shape) < 3 / shape[1]).astype(float),
}


@pytest.fixture(autouse=True)
def needs_hardware(is_interpreted):
    if is_interpreted:
        pytest.skip("needs a GPU")


def flattened(graph):
    """The query, neighbour and distance of every entry, by query."""
    parts = []

    def consume(batch):
        queries = batch.queries.repeat(np.diff(batch.offsets))
        parts.append((queries, batch.neighbours, batch.distances))

    graph.visit(consume)
    columns = [np.concatenate(column) for column in zip(*parts, strict=True)]
    order = np.argsort(columns[0], kind="stable")
    return [column[order] for column in columns]


def answers(rows, metric, search, count):
    index = Index(rows[: -len(rows) // 8], metric, search)
    new = index.new_queries(rows[-len(rows) // 8 :])
    nearest = flattened(index.nearest(count))
    radius = np.quantile(nearest[2], 0.2, method="lower")  # which some pairs are exactly at
    ranks = np.random.default_rng(0).permutation(len(index.distinct_rows))
    return [
        *nearest,
        *flattened(index.nearest(count, new)),
        *flattened(index.within(radius, new)),
        index.count_within(radius),
        index.count_within(1.2 * radius, new, enough=5),
        *index.nearest_outranking(ranks),
    ]


def check_answers(rows, metric, search, count):
    on_cpu = answers(rows, metric, replace(search, algorithm="auto", device="cpu"), count)
    for found, expected in zip(answers(rows, metric, search, count), on_cpu, strict=True):
        assert_array_equal(found, expected)


@pytest.mark.parametrize("name", ["euclidean", "manhattan"])
@pytest.mark.parametrize("columns", [7, 48])
@pytest.mark.parametrize("kind", TABLES)
def test_awkward_tables(search, kind, columns, name):
    random = np.random.default_rng(columns)
    rows, metric, _ = with_metric(name, TABLES[kind](random, (24_001, columns)), random)
    check_answers(rows, metric, search, 20)


@pytest.mark.parametrize("name", ["cosine", "euclidean with gaps", "gower"])
@pytest.mark.parametrize("kind", ["normal", "ties", "wild value"])
def test_other_distances(search, kind, name):
    random = np.random.default_rng(0)
    rows, metric, _ = with_metric(name, TABLES[kind](random, (20_000, 12)), random)
    check_answers(rows, metric, search, 20)


@pytest.mark.parametrize(
    ("rows", "columns", "count"),
    [
        (100_000, 1, 20),
        (100_000, 2, 1),
        (80_000, 5, 256),
        (20_000, 32, 256),
        (20_000, 128, 20),
        (10_000, 129, 100),
        (6000, 1000, 20),
        (3000, 4096, 20),
    ],
)
@pytest.mark.parametrize("order", [1, 2])
def test_any_width_and_number_of_neighbours(search, rows, columns, count, order):
    table = np.random.default_rng(0).normal(size=(rows, columns))
    check_answers(table, Metric.minkowski(columns, order), search, count)


@pytest.mark.parametrize("kind", ["correlated", "tenths", "wild value"])
@pytest.mark.parametrize(
    "name", ["AutoDetector", "LOF", "INFLO", "DBOutlier", "DensityPeaks", "ABOD"]
)
def test_methods_keep_their_scores(search, name, kind):
    rows, new_rows = np.split(TABLES[kind](np.random.default_rng(0), (20_000, 10)), [17_000])
    on_cpu = getattr(aloof, name)(threads=2).fit(rows)
    on_gpu = getattr(aloof, name)(threads=2, device="cuda", algorithm="dense").fit(rows)
    assert_array_equal(on_gpu.scores_, on_cpu.scores_)
    assert_array_equal(on_gpu.outlier_score(new_rows), on_cpu.outlier_score(new_rows))


def test_the_top_rows_are_the_same(search):
    rows = np.random.default_rng(0).normal(size=(50_000, 20))
    on_gpu = aloof.top_outliers(rows, n=30, device="cuda", algorithm="dense")
    assert_array_equal(on_gpu, aloof.top_outliers(rows, n=30))


@pytest.fixture
def allow_megabytes():
    """Makes PyTorch refuse to take more than that."""
    import torch

    def allow(megabytes):
        torch.cuda.empty_cache()
        total = torch.cuda.get_device_properties(find_device()).total_memory
        allowed = torch.cuda.memory_reserved() + megabytes * 2**20
        torch.cuda.set_per_process_memory_fraction(allowed / total)

    yield allow
    torch.cuda.set_per_process_memory_fraction(1.0)


@pytest.mark.parametrize(("megabytes", "is_foreseen"), [(48, True), (300, True), (120, False)])
def test_scarce_memory_changes_no_answer(allow_megabytes, monkeypatch, megabytes, is_foreseen):
    """The smallest amount holds the table in float16, but not in float64."""
    if not is_foreseen:
        monkeypatch.setattr("aloof.engine.gpu.search.free_bytes", lambda device: 2**40)
    rows = np.random.default_rng(0).normal(size=(50_000, 128))
    expected = aloof.LOF(device="cuda").fit(rows).scores_
    allow_megabytes(megabytes)
    assert_array_equal(aloof.LOF(device="cuda").fit(rows).scores_, expected)


def test_a_stream_of_the_caller_changes_no_answer(search):
    import torch

    rows = np.random.default_rng(0).normal(size=(100_000, 64))
    expected = aloof.LOF(device="cuda").fit(rows).scores_
    with torch.cuda.stream(torch.cuda.Stream()):
        assert_array_equal(aloof.LOF(device="cuda").fit(rows).scores_, expected)
