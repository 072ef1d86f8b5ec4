"""The engine's contract, with the GPU as the filter."""

import numpy as np
import pytest
from hypothesis import given

from aloof.engine import Index
from aloof.engine.distance import ColumnKind, Metric
from engine import test_contract as contract
from engine.test_contract import check_all_queries, expected_lists, listed
from reference import naive
from support.awkward import KINDS, seeded, tables, with_metric

METRICS = ["euclidean", "cosine", "manhattan", "euclidean with gaps", "gower"]


def check_nearest(rows, count, search, order=2):
    index = Index(rows, Metric.minkowski(rows.shape[1], order), search)
    distances = naive.minkowski(index.distinct_rows, index.distinct_rows, order)
    others = np.where(np.diag(index.copies == 1), np.inf, distances)
    limits = np.sort(distances, axis=1)[:, count]
    assert listed(index.nearest(count)) == expected_lists(others, limits)
    assert index.details["device"] == "cuda"


def precisions(launches):
    return [str(launch["rows"].dtype).removeprefix("torch.") for launch in launches]


@pytest.mark.parametrize("name", METRICS)
def test_queries_equal_brute_force(search, is_interpreted, decide_on, name):
    @seeded(7 if is_interpreted else 100)
    @given(table=tables(least_rows=4, most_rows=170 if is_interpreted else 1000, most_columns=12))
    def check(table):
        rows, random = table
        decide_on("cuda" if len(rows) % 2 else "cpu")
        check_all_queries(*with_metric(name, rows, random), search, random)

    check()


@pytest.mark.parametrize("kind", KINDS)
def test_tables_large_enough_to_overflow(search, is_interpreted, tall_tiles, decide_on, kind):
    decide_on("cuda")
    size = 760 if is_interpreted else 2800
    contract.test_tables_large_enough_to_rotate_probe_and_overflow(search, kind, size)


def test_rows_that_all_tie_are_all_neighbours(search, is_interpreted, monkeypatch):
    monkeypatch.setattr("aloof.engine.gpu.search._ROOMINESS", 1)
    contract.test_rows_that_all_tie_are_all_neighbours(search, 70 if is_interpreted else 1100)


@pytest.mark.parametrize("remote", [1e3, 1e12, 1e30, 1e140])
def test_new_rows_far_outside_the_table(search, decide_on, remote):
    decide_on("cuda")
    contract.test_new_rows_far_outside_the_table(search, remote, repeats=1)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_powers_neither_overflow_nor_vanish(search, decide_on, unit):
    decide_on("cuda")
    contract.test_powers_neither_overflow_nor_vanish(search, 2, unit)


@pytest.mark.parametrize("order", [1, 2])
def test_the_device_decides_without_the_cpu(search, decide_on, monkeypatch, order):
    decide_on("cuda")
    monkeypatch.delattr("aloof.engine.indexed_rows.IndexedRows.decide")
    rows = np.random.default_rng(0).integers(1, 6, (150, 3)) * 0.1
    check_nearest(rows, 5, search, order)


def test_long_groups_with_one_minimum_each(
    search, is_interpreted, tall_tiles, launches, monkeypatch
):
    """As in a large table."""
    monkeypatch.setattr("aloof.engine.gpu.sweeps._GROUP_ROWS", 200)
    check_nearest(np.random.default_rng(0).normal(size=(1000, 3)), 1, search)
    assert launches[0]["minima"].shape[:2] == (4 if is_interpreted else 5, 1)
    assert len(launches[1]["visitors"]) < 2.5 * 1000  # its own group, and its neighbour's


@pytest.mark.parametrize("columns", [1, 16, 17, 128, 129, 4096])
def test_any_width_is_served_by_the_tensor_cores(search, launches, columns):
    check_nearest(np.random.default_rng(columns).normal(size=(70, columns)), 5, search)
    assert set(precisions(launches)) == {"float16"}


@pytest.mark.parametrize("rows", [2, 63, 64, 65, 128, 129])
@pytest.mark.parametrize("order", [1, 2])
def test_any_number_of_rows(search, rows, order):
    check_nearest(np.random.default_rng(rows).normal(size=(rows, 3)), 1, search, order)


def test_hundreds_of_neighbours(search, tall_tiles):
    check_nearest(np.random.default_rng(0).normal(size=(1000, 4)), 300, search)


def test_euclidean_distance_with_categories(search):
    random = np.random.default_rng(0)
    rows = np.column_stack([random.normal(size=200), random.integers(0, 9, 200)])
    metric = Metric("minkowski", np.ones(2), 2, np.array([ColumnKind.NUMERIC, ColumnKind.NOMINAL]))
    check_all_queries(
        rows, metric, lambda left, right: naive.minkowski(left, right, nominal=[1]), search, random
    )


def test_a_wild_row_sends_only_itself_to_a_finer_estimate(search, tall_tiles, launches):
    rows = np.random.default_rng(0).normal(size=(600, 8))
    rows[7, 3] = 1e12
    check_nearest(rows, 10, search)
    finer = [launch for launch in launches if launch["tile_columns"] == 0]
    assert {int(launch["query_terms"].isfinite().sum()) for launch in finer} == {1}


def test_clipped_rows_are_not_taken_for_near_ones(search):
    """Beyond float16's range, these rows all get one half."""
    random = np.random.default_rng(0)
    rows = np.concatenate(
        [random.normal(size=(60, 2)), 1e5 * np.arange(1, 31).repeat(2).reshape(-1, 2)]
    )
    check_nearest(rows, 70, search)
    index = Index(rows, Metric.minkowski(2), search)
    expected = (naive.minkowski(index.distinct_rows, index.distinct_rows) <= 1e6).sum(axis=1)
    assert index.count_within(1e6).tolist() == expected.tolist()


@pytest.mark.parametrize(("apart", "finest"), [(1e4, "float32"), (1e9, "float64")])
def test_tight_clusters_far_apart_get_a_finer_estimate(
    search, tall_tiles, launches, monkeypatch, apart, finest
):
    monkeypatch.setattr("aloof.engine.gpu.search._ROOMINESS", 1)
    rows = np.random.default_rng(0).normal(size=(600, 3)) + apart * (np.arange(600) % 3)[:, None]
    check_nearest(rows, 5, search)
    assert max(precisions(launches)) == finest


def test_a_count_stops_at_a_sample_where_that_is_enough(search, tall_tiles, launches):
    rows = np.random.default_rng(0).normal(size=(1100, 2))
    index = Index(rows, Metric.minkowski(2), search)
    expected = (naive.minkowski(index.distinct_rows, index.distinct_rows) <= 2).sum(axis=1)
    assert index.count_within(2, enough=5).tolist() == np.minimum(expected, 5).tolist()
    assert 0 < launches[-1]["query_terms"].isfinite().sum() < len(rows) / 2
