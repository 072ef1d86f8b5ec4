"""The filter in 16-bit integers: its bound, its answers, and when the planner takes it."""

import numpy as np
import pytest
from hypothesis import given

from aloof.engine import Index, SearchSettings, planner
from aloof.engine.distance import Metric
from aloof.engine.search.quantised import quantise_queries, quantised_margins
from aloof.engine.space import Space
from aloof.runtime.simd import MULTIPLIES_PAIRS
from reference import naive
from support.awkward import KINDS, expected_lists, listed, seeded, tables, with_metric

pytestmark = pytest.mark.skipif(not MULTIPLIES_PAIRS, reason="This processor filters in floats.")

DENSE = SearchSettings(algorithm="dense", threads=2)


def is_quantised(index):
    return "16-bit integers" in index.details["reason"]


@pytest.fixture
def at_any_size(monkeypatch):
    for least in ("COLUMNS", "QUERIES", "WORK"):
        monkeypatch.setattr(planner, f"_LEAST_QUANTISED_{least}", 0)


@pytest.fixture
def always(monkeypatch, at_any_size):
    monkeypatch.setattr(planner, "_survives_quantising", lambda *_: True)


def by_row(blocks, values):
    members = blocks.members.reshape(-1)
    return values.reshape(len(members), -1)[members >= 0][np.argsort(members[members >= 0])]


def whole_numbers(blocks):
    return by_row(blocks, blocks.by_row.view(np.int16)).astype(np.int64)


def check_bound(rows, new_rows):
    index = Index(rows, Metric.minkowski(rows.shape[1]), DENSE)
    space = Space(index.unrotated(index.own_queries), index.distinct_rows, index.workers)
    table = space.quantised_blocks
    queries = quantise_queries(space.arrange(new_rows), space.quantising_error)
    margins = quantised_margins(space.projection.direct[1], space.quantising_error)

    products = whole_numbers(queries) @ whole_numbers(table).T
    assert np.abs(products).max() < 2**31
    products = products.astype("f4") * by_row(table, table.steps).T * by_row(queries, queries.steps)
    keys = by_row(table, table.own_terms).T + by_row(queries, queries.own_terms) - 2 * products
    distances = naive.minkowski(new_rows, index.distinct_rows) * space.projection.scale
    lengths = by_row(queries, queries.lengths).astype(float)
    assert (keys <= margins.highest_key(distances, lengths)).all()
    assert (distances <= np.vectorize(margins.longest_distance)(keys.astype(float), lengths)).all()


@seeded(40)
@given(table=tables(most_rows=60, most_columns=300, least_rows=4))
def test_every_key_is_within_the_margins(table):
    rows, _ = table
    check_bound(rows[::2], rows)


@pytest.mark.parametrize("columns", [2, 33, 1024])
def test_the_margins_hold_where_every_value_rounds_the_same_way(columns):
    """Such rows move as far as any can, all along one line, and their sums are the largest."""
    sizes = np.linspace(-1, 1, 41)[:, None]
    flat = sizes * np.ones(columns)
    # The first value sets the step, and the others fall just short of half a step.
    peaked = sizes * np.append(32_766, np.full(columns - 1, 0.499))
    check_bound(flat, np.concatenate([flat, peaked]))
    check_bound(np.concatenate([peaked, peaked * np.append(1, np.zeros(columns - 1))]), peaked)


def check_answers(rows, metric, distance, k):
    rows, new_rows = rows[len(rows) // 4 :], rows[: len(rows) // 4]
    index = Index(rows, metric, DENSE)
    distinct_rows = rows[index.first_rows]
    own = naive.among(distinct_rows, distance)
    own[np.diag(index.copies == 1)] = np.inf
    new = distance(new_rows, distinct_rows)
    for queries, table in ((None, own), (index.new_queries(new_rows), new)):
        limits = naive.k_distances(table, distinct_rows, k)
        assert listed(index.nearest(k, queries)) == expected_lists(table, limits)
        radius = np.median(limits)
        assert listed(index.within(radius, queries)) == expected_lists(table, [radius] * len(table))
        copies = index.copies - (queries is None) * np.eye(*table.shape, dtype=int)
        for found, distances, counts in zip(
            index.kth_distances(k, queries), table, copies, strict=True
        ):
            assert found == np.sort(distances.repeat(counts))[:k].max(initial=0)
    return index


@pytest.mark.parametrize("name", ["euclidean", "cosine"])
@pytest.mark.usefixtures("always")
@seeded(25)
@given(table=tables(most_rows=250, most_columns=150, least_rows=8))
def test_answers_equal_brute_force_however_loose_the_bound(name, table):
    rows, random = table
    check_answers(*with_metric(name, rows, random), k=int(random.choice([1, 5, 20])))


@pytest.mark.parametrize("kind", ["normal", "ties", "copies", "offset", "tiny units", "wild value"])
@pytest.mark.usefixtures("at_any_size")
def test_the_planner_takes_integers_for_ordinary_tables(kind):
    rows = KINDS[kind](np.random.default_rng(1), (400, 65))
    assert is_quantised(check_answers(rows, Metric.minkowski(65), naive.minkowski, k=5))


@pytest.mark.usefixtures("at_any_size")
def test_a_wild_value_coarsens_no_other_row():
    rows = np.random.default_rng(2).normal(size=(300, 64))
    errors = []
    for rows[7, 3] in (0.0, 1e12):
        index = Index(rows, Metric.minkowski(64), DENSE)
        errors.append(index.space(index.own_queries).quantising_error)
    assert errors[1] < 1.1 * errors[0]


@pytest.mark.parametrize("remote", [1e-40, 1e12, 1e30, 1e140])
@pytest.mark.usefixtures("always")
def test_new_rows_far_outside_the_table(remote):
    random = np.random.default_rng(3)
    index = Index(random.normal(size=(200, 40)), Metric.minkowski(40), DENSE)
    new_rows = random.normal(size=(100, 40))
    new_rows[::25] *= remote
    expected = np.sort(naive.minkowski(new_rows, index.distinct_rows), axis=1)[:, 4]
    assert index.kth_distances(5, index.new_queries(new_rows)).tolist() == expected.tolist()
    assert is_quantised(index)


@pytest.mark.usefixtures("at_any_size")
def test_the_nearest_outranking_row():
    random = np.random.default_rng(4)
    index = Index(random.normal(size=(400, 40)), Metric.minkowski(40), DENSE)
    ranks = random.permutation(400)
    distances = naive.minkowski(index.distinct_rows, index.distinct_rows)
    expected = np.where(ranks < ranks[:, None], distances, np.inf).min(axis=1)
    assert index.nearest_outranking(ranks)[1].tolist() == expected.tolist()
    assert is_quantised(index)


@pytest.mark.parametrize(("spread", "expected"), [(0.5, True), (0.03, False)])
@pytest.mark.usefixtures("at_any_size")
def test_tight_clusters_are_filtered_in_floats(spread, expected):
    random = np.random.default_rng(5)
    rows = random.normal(size=(8, 400)).repeat(50, axis=0) + spread * random.normal(size=(400, 400))
    index = Index(rows, Metric.minkowski(400), DENSE)
    index.kth_distances(5)
    assert is_quantised(index) == expected


@pytest.mark.parametrize(
    ("shape", "expected"), [((3000, 128), True), ((1000, 128), False), ((9000, 16), False)]
)
def test_only_wide_and_long_tables_are_quantised(shape, expected):
    index = Index(np.random.default_rng(6).normal(size=shape), Metric.minkowski(shape[1]))
    index.kth_distances(5)
    assert index.details["algorithm"] == "dense"
    assert is_quantised(index) == expected
