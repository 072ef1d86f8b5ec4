"""Every algorithm and metric must give what brute force gives, to the last bit."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from scipy import sparse

from aloof import AloofError
from aloof.engine import Index, SearchSettings
from aloof.engine.distance import Metric
from aloof.engine.profile import is_blurred
from aloof.engine.scanned.rows import MatrixRows
from aloof.engine.scanned.sparse import SparseIndex
from reference import naive
from support.awkward import KINDS, ORDERS, expected_lists, listed, seeded, tables, with_metric

METRICS = [*ORDERS, "cosine", "euclidean with gaps", "gower"]


@pytest.fixture(params=["tree", "dense"])
def search(request):
    return SearchSettings(algorithm=request.param, threads=2)


@pytest.fixture(params=["auto", "tree", "dense"])
def any_search(request):
    return SearchSettings(algorithm=request.param, threads=2)


def kth_distances(table, copies, k, are_own=False):
    found = []
    for number, distances in enumerate(table):
        others = np.repeat(distances, copies - are_own * (np.arange(len(copies)) == number))
        found.append(np.sort(others[others < np.inf])[:k].max(initial=0))
    return found


def check_all_queries(rows, metric, distance, search, random):
    split = len(rows) - len(rows) // 4
    rows, new_rows = rows[:split], rows[split:]
    index = Index(rows, metric, search)
    # Unlike `index.distinct_rows`, these are not yet normalised for cosine.
    distinct_rows = rows[np.unique(index.inverse, return_index=True)[1]]
    own = naive.among(distinct_rows, distance)
    others = np.where(np.diag(index.copies == 1), np.inf, own)
    new = distance(new_rows, distinct_rows)
    k = int(random.choice([1, 5, 20, 70]))
    radius = np.quantile(own[own < np.inf], random.uniform(0, 0.4), method="lower")

    for queries, table, counted in ((None, others, own), (index.new_queries(new_rows), new, new)):
        limits = naive.k_distances(table, distinct_rows, k)
        assert listed(index.nearest(k, queries)) == expected_lists(table, limits)
        assert listed(index.within(radius, queries)) == expected_lists(table, [radius] * len(table))
        counts = (counted <= radius) @ index.copies
        assert index.count_within(radius, queries).tolist() == counts.tolist()
        assert index.count_within(radius, queries, k).tolist() == np.minimum(counts, k).tolist()
        expected = kth_distances(table, index.copies, k, are_own=queries is None)
        assert index.kth_distances(k, queries).tolist() == expected

    # A few queries take a way of their own, whose memory serves again and again.
    for row in range(min(len(new_rows), 2) if search.device == "cpu" else 0):
        query, table = index.new_queries(new_rows[[row]]), new[[row]]
        limits = naive.k_distances(table, distinct_rows, k)
        assert listed(index.nearest(k, query)) == expected_lists(table, limits)
        assert listed(index.within(radius, query)) == expected_lists(table, [radius])
        assert index.count_within(radius, query, k) == min((table <= radius) @ index.copies, k)
        assert index.kth_distances(k, query).tolist() == kth_distances(table, index.copies, k)

    ranks = random.permutation(len(distinct_rows))
    by_rank = np.argsort(ranks)
    outranking = np.where(ranks[None, :] < ranks[:, None], own, np.inf)[:, by_rank]
    nearest = outranking.min(axis=1)
    parents, distances = index.nearest_outranking(ranks)
    assert distances.tolist() == nearest.tolist()
    assert (
        parents.tolist() == np.where(nearest < np.inf, by_rank[outranking.argmin(1)], -1).tolist()
    )


@pytest.mark.parametrize("name", METRICS)
@seeded(25)
@given(table=tables(least_rows=4))
def test_queries_equal_brute_force(search, name, table):
    rows, random = table
    check_all_queries(*with_metric(name, rows, random), search, random)


@pytest.mark.parametrize("name", METRICS)
@seeded(25)
@given(table=tables(least_rows=4))
def test_small_tables_with_every_pair_measured(name, table):
    rows, random = table
    check_all_queries(*with_metric(name, rows, random), SearchSettings(), random)


@pytest.mark.parametrize("kind", KINDS)
def test_tables_large_enough_to_rotate_probe_and_overflow(search, kind, size=2800):
    random = np.random.default_rng(1)
    rows = KINDS[kind](random, (size, 6))
    index = Index(rows, Metric.minkowski(6), search)
    distances = naive.minkowski(index.distinct_rows, index.distinct_rows)
    others = np.where(np.diag(index.copies == 1), np.inf, distances)
    limits = np.sort(distances, axis=1)[:, 10]
    assert listed(index.nearest(10)) == expected_lists(others, limits)
    assert index.kth_distances(10).tolist() == kth_distances(others, index.copies, 10, True)
    radius = np.median(limits)
    assert index.count_within(radius).tolist() == ((distances <= radius) @ index.copies).tolist()


def test_rows_that_all_tie_are_all_neighbours(search, size=1100):
    rows = np.eye(size)
    for neighbours, distances in listed(Index(rows, Metric.minkowski(size), search).nearest(3)):
        assert len(neighbours) == size - 1
        assert neighbours == sorted(neighbours)
        assert set(distances) == {np.sqrt(2)}


@pytest.mark.parametrize("radius", [1.0, 4.0])  # The second overflows a prepared list.
def test_a_few_queries_with_many_neighbours(any_search, radius):
    random = np.random.default_rng(5)
    index = Index(random.normal(size=(2000, 2)), Metric.minkowski(2), any_search)
    queries = index.new_queries(random.normal(size=(12, 2)))
    distances = naive.minkowski(queries.rows, index.distinct_rows)
    assert listed(index.within(radius, queries)) == expected_lists(distances, [radius] * 12)


@pytest.mark.parametrize("remote", [1e12, 1e30, 1e140])
@pytest.mark.parametrize("repeats", [1, 20])
def test_new_rows_far_outside_the_table(any_search, remote, repeats):
    random = np.random.default_rng(2)
    index = Index(random.normal(size=(1500, 3)), Metric.minkowski(3), any_search)
    sizes = [[1], [remote], [1], [-remote], [1], [1]] * repeats
    new_rows = random.normal(size=(len(sizes), 3)) * sizes
    distances = naive.minkowski(new_rows, index.distinct_rows)
    expected = expected_lists(distances, np.sort(distances, axis=1)[:, 4])
    assert listed(index.nearest(5, index.new_queries(new_rows))) == expected
    found = index.kth_distances(5, index.new_queries(new_rows))
    assert found.tolist() == np.sort(distances, axis=1)[:, 4].tolist()


@pytest.mark.parametrize(("order", "unit"), [(2, 1e-200), (2, 1e200), (60, 1e12), (60, 1e-12)])
def test_powers_neither_overflow_nor_vanish(any_search, order, unit):
    rows = np.random.default_rng(3).normal(size=(200, 3))
    expected = np.sort(naive.minkowski(rows, rows, order), axis=1)[:, 1:4]
    index = Index(rows * unit, Metric.minkowski(3, order), any_search)
    found = np.array([distances for _, distances in listed(index.nearest(3))])
    np.testing.assert_allclose(found[index.inverse] / unit, expected, rtol=1e-12)
    assert index.kth_distances(3).tolist() == found[:, 2].tolist()


def test_copies_are_merged_across_the_pieces_of_a_long_table():
    rows = np.random.default_rng(4).geometric(0.2, (140_000, 2)).astype(float)
    index = Index(rows, Metric.minkowski(2), SearchSettings(threads=2))
    keys, inverse, copies = np.unique(rows @ [1000, 1], return_inverse=True, return_counts=True)
    assert np.array_equal(index.distinct_rows @ [1000, 1], keys)
    assert np.array_equal(index.inverse, inverse)
    assert np.array_equal(index.copies, copies)


@seeded(60)
@given(table=tables(most_rows=3000, most_columns=6))
def test_distinct_rows_are_the_sorted_distinct_rows(table):
    rows, random = table
    rows[random.random(rows.shape) < 0.1] = random.choice([np.nan, -np.nan, 0.0, -0.0])
    index = Index(rows, Metric.minkowski(rows.shape[1]), SearchSettings(threads=2))
    comparable = np.nan_to_num(rows, nan=np.inf) + 0.0
    distinct_rows, inverse, copies = np.unique(
        comparable, axis=0, return_inverse=True, return_counts=True
    )
    assert np.array_equal(np.nan_to_num(index.distinct_rows, nan=np.inf), distinct_rows)
    assert np.array_equal(index.inverse, inverse)
    assert np.array_equal(index.copies, copies)
    assert np.array_equal(index.find(rows), inverse)
    assert index.find(np.full((1, rows.shape[1]), 0.123456)).tolist() == [-1]


def test_a_long_table_is_placed_and_surveyed_in_pieces():
    rows, metric = np.random.default_rng(5).normal(size=(6000, 100)), Metric("cosine", np.ones(100))
    index = Index(rows, metric, SearchSettings(threads=2))
    assert np.array_equal(index.place(rows), metric.place(rows))
    assert not index.has_gaps(index.own_queries)
    rows[5990, 0] = np.nan
    with pytest.raises(AloofError, match="Row 5990 "):
        index.place(rows)
    index = Index(rows, Metric.minkowski(100), SearchSettings(threads=2))
    assert index.has_gaps(index.own_queries)


def test_cosine_brings_rows_of_any_size_to_the_same_bits():
    random = np.random.default_rng(6)
    rows = random.normal(size=(400, 9)) * 2.0 ** random.integers(-1070, 1020, (400, 1))
    rows[::2, 1:] *= 2.0 ** -random.integers(0, 1070, (200, 8))
    scaled = np.ldexp(rows, -np.frexp(np.abs(rows).max(axis=1, keepdims=True))[1])
    expected = scaled / np.sqrt(np.cumsum(scaled**2, axis=1)[:, -1:])
    assert np.array_equal(Metric("cosine", np.ones(9)).place(rows), expected)


@pytest.mark.parametrize(("kind", "expected"), [("far clusters", True), ("heavy tails", False)])
def test_a_sample_shows_whether_float32_would_blur_a_table(kind, expected):
    index = Index(KINDS[kind](np.random.default_rng(6), (3000, 3)), Metric.minkowski(3))
    assert is_blurred(index.exact, index.distinct_rows) == expected


def test_kth_distance_where_gaps_put_many_rows_at_distance_0(search):
    rows = np.random.default_rng(7).integers(0, [2, 10**6], (900, 2)).astype(float)
    rows[:6, 1] = np.nan
    index = Index(rows, Metric.minkowski(2), search)
    distances = naive.minkowski(index.distinct_rows, index.distinct_rows)
    for k in (3, 60):
        assert index.kth_distances(k).tolist() == kth_distances(distances, index.copies, k, True)


def rows_tied_by_gaps(size):
    """Some rows have only a category, and so are at distance 0 from half of the table."""
    random = np.random.default_rng(8)
    rows = np.column_stack([random.integers(0, 2, size), random.normal(size=(size, 2))])
    rows[random.random(rows.shape) < [0, 0.3, 0.3]] = np.nan
    metric = Metric("gower", np.ones(3), kinds=np.array([1, 0, 0]), ranges=np.array([1.0, 7, 7]))
    return rows, metric, partial(naive.gower, ranges=metric.ranges, nominal=[0])


def test_rows_tied_by_gaps_are_listed_in_order_without_a_finer_estimate(search):
    rows, metric, distance = rows_tied_by_gaps(1500)
    index = Index(rows, metric, search)
    distances = naive.among(index.distinct_rows, distance)
    distances[np.diag(index.copies == 1)] = np.inf
    limits = naive.k_distances(distances, index.distinct_rows, 5)
    assert listed(index.nearest(5)) == expected_lists(distances, limits)
    assert [precision for _, precision in index._spaces] == [np.float32]


def test_later_passes_search_again_only_for_what_found_no_room(search, monkeypatch):
    rows, metric, _ = rows_tied_by_gaps(1500)
    index = Index(rows, metric, replace(search, threads=1))
    expected = listed(index.nearest(5))
    entries = sum(len(neighbours) for neighbours, _ in expected)
    monkeypatch.setattr("aloof.engine.queries.graph._SMALL_GRAPH", entries - 1)
    graph = index.nearest(5, keep=True)
    assert listed(graph) == expected
    assert 0 < len(graph._unkept) < len(expected) / 2
    assert listed(graph) == expected


def test_later_passes_over_sparse_rows_leave_out_what_was_kept():
    rows = sparse.random_array((600, 30), density=0.3, format="csr", rng=9)
    index = SparseIndex(MatrixRows(rows), Metric.minkowski(30), SearchSettings(threads=1))
    expected, graph = listed(index.nearest(3)), index.nearest(3, keep=True)
    graph._room = sum(len(neighbours) for neighbours, _ in expected) - 1
    assert listed(graph) == expected
    assert len(graph._unkept)
    assert listed(graph) == expected
