"""Sparse rows, precomputed distances, and the metrics that mix a row's values."""

import pickle
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import haversine_distances
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import aloof
from aloof import KNN, LOF, AloofError, KNeighborsTransformer, LoOP

KINDS = [KNN, LOF, LoOP]


def sparse_rows(random, count, values):
    """Five values a row at most, in common and rare columns, with some copies."""
    rows = np.zeros((count, 300))
    np.put_along_axis(rows, random.zipf(1.3, (count, 5)) % 300, values((count, 5)), axis=1)
    return rows[random.integers(count, size=count)]


@settings(max_examples=50, deadline=None, derandomize=True, database=None)
@given(
    seed=st.integers(0, 1000),
    kind=st.sampled_from(KINDS),
    metric=st.sampled_from(["euclidean", "cosine"]),
    spread=st.sampled_from([0, 1e-9, 1e-4, 1, 1e9]),
    unit=st.sampled_from([1, 1e-22]),
    count=st.sampled_from([1, 5, 70]),
)
def test_sparse_rows_score_as_dense_ones(seed, kind, metric, spread, unit, count):
    random = np.random.default_rng(seed)
    rows = sparse_rows(random, 260, lambda shape: 1 + spread * random.normal(size=shape)) * unit
    ours = kind(count, metric=metric).fit(sparse.coo_matrix(rows[:200]))
    dense = kind(count, metric=metric).fit(rows[:200])
    assert ours.details_["algorithm"] == "sparse"
    assert_allclose(ours.scores_, dense.scores_, rtol=1e-11, atol=1e-13 * unit ** (kind is KNN))
    for new in (sparse.csr_array(rows[190:]), rows[190:]):
        assert_allclose(
            ours.outlier_score(new),
            dense.outlier_score(new),
            rtol=1e-11,
            atol=1e-13 * unit ** (kind is KNN),
        )


def test_the_order_and_storage_of_sparse_rows_change_nothing():
    random = np.random.default_rng(0)
    matrix = sparse.csr_array(sparse_rows(random, 300, lambda shape: random.integers(0, 3, shape)))
    order, fitted = random.permutation(300), LOF().fit(matrix)
    # Each value in two halves, and a stored zero.
    cells = matrix[order].tocoo()
    places = np.r_[cells.row, cells.row, 0], np.r_[cells.col, cells.col, 299]
    untidy = sparse.coo_array((np.r_[cells.data, cells.data, 0] / 2, places), cells.shape)
    assert_array_equal(LOF().fit(untidy).scores_, fitted.scores_[order])
    assert_array_equal(pickle.loads(pickle.dumps(fitted)).outlier_score(matrix), fitted.scores_)


def test_memory_follows_the_stored_values():
    random = np.random.default_rng(0)
    columns = (random.zipf(1.3, 4000 * 8) * 7919) % 2**28
    matrix = sparse.csr_array((random.random(32_000), columns, np.arange(4001) * 8), (4000, 2**28))
    LOF(threads=1).fit(matrix[:50])  # which loads the kernels
    tracemalloc.start()
    LOF(threads=1).fit(matrix)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 12e6  # The distances between all pairs would take 128 MB.


@pytest.mark.parametrize("levels", [4, 200])
def test_the_stock_one_hot_pipeline(levels):
    codes = np.random.default_rng(0).integers(levels, size=(300, 3))
    ours = make_pipeline(OneHotEncoder(handle_unknown="ignore"), LOF()).fit(codes)
    dense = make_pipeline(OneHotEncoder(handle_unknown="ignore", sparse_output=False), LOF())
    assert_allclose(ours.score_samples(codes + 1), dense.fit(codes).score_samples(codes + 1))


@pytest.mark.parametrize("kind", KINDS)
def test_precomputed_distances_score_as_their_rows(kind):
    random = np.random.default_rng(0)
    rows, new = random.normal(size=(2, 150, 3))
    new[:5] = rows[:5]
    expected = kind(10).fit(rows)
    graph = make_pipeline(KNeighborsTransformer(n_neighbors=10), kind(10, metric="precomputed"))
    assert_allclose(graph.fit(rows)[-1].scores_, expected.scores_)
    assert_allclose(graph.score_samples(new), expected.score_samples(new))

    rows[100:] = rows[0]  # A whole matrix also shows which rows are copies.
    ours, expected = kind(10, metric="precomputed").fit(cdist(rows, rows)), kind(10).fit(rows)
    assert_allclose(ours.scores_, expected.scores_)
    assert_allclose(ours.outlier_score(cdist(new, rows)), expected.outlier_score(new))


@pytest.mark.parametrize("count", [100, 2500])
def test_haversine_distance_is_scikit_learns(count):
    random = np.random.default_rng(0)
    rows = np.c_[np.arcsin(random.uniform(-1, 1, count)), random.uniform(-np.pi, np.pi, count)]
    table = haversine_distances(rows[:100], rows)
    scores = KNN(99, metric="haversine").fit(rows).scores_
    assert_allclose(scores[:100], np.sort(table)[:, 99], rtol=1e-9)
    for radius in (0.2, 3, 4):
        most = max(int(np.median((table <= radius).sum(axis=1))) - 1, 1)
        flags = aloof.DBOutlier(radius, max_count=most, metric="haversine").fit(rows).is_outlier_
        assert_array_equal(flags[:100], (table <= radius).sum(axis=1) <= most)


def test_mahalanobis_distance_is_scipys():
    random = np.random.default_rng(0)
    rows, new = random.normal(size=(2, 200, 4)) @ random.normal(size=(4, 4)) * [1, 1e4, 1e-4, 1]
    inverse = np.linalg.inv(np.cov(rows.T))
    fitted = KNN(5, metric="mahalanobis").fit(rows)
    assert_allclose(fitted.scores_, np.sort(cdist(rows, rows, "mahalanobis", VI=inverse))[:, 5])
    expected = np.sort(cdist(new, rows, "mahalanobis", VI=inverse))[:, 4]
    assert_allclose(fitted.outlier_score(new), expected)
    assert fitted.outlier_score(rows[7:8]) == fitted.scores_[7]
    assert_array_equal(KNN(5, metric="mahalanobis").fit(rows[::-1]).scores_, fitted.scores_[::-1])


@pytest.mark.parametrize("name", ["cityblock", "l1", "l2", "chebychev"])
def test_other_libraries_names_for_metrics(name):
    rows = np.random.default_rng(0).normal(size=(30, 3))
    table = cdist(rows, rows, {"l1": "cityblock", "l2": "euclidean"}.get(name, name))
    assert_allclose(KNN(1, metric=name).fit(rows).scores_, np.sort(table)[:, 1])


EYE = sparse.eye_array(40, format="csr")


@pytest.mark.parametrize(
    ("estimator", "X", "message"),
    [
        (LOF(metric="precomputed"), np.ones((30, 3)), "must be square, and it is 30 x 3"),
        (LOF(metric="precomputed"), -np.eye(30, k=2), "row 0, column 2 .* is -1"),
        (LOF(metric="precomputed"), EYE, "has 0 neighbours, and 20 are needed"),
        (aloof.COF(metric="precomputed"), np.ones((30, 30)), "Use KNN, LOF or LoOP"),
        (aloof.ZScore(), EYE, "Use KNN, LOF or LoOP"),
        (LOF(metric="manhattan"), EYE, "euclidean or cosine"),
        (LOF(scale="zscore"), EYE, "leave scale out"),
        (LOF(algorithm="tree"), EYE, "Leave algorithm and device out"),
        (LOF(metric="cosine"), sparse.eye_array(40, k=1), "Row 39 .* is all zeros"),
        (LOF(), EYE * np.nan, "Row 0, column 0 .* is NaN"),
        (LOF(), EYE * 1e200, "Scale or round them"),
        (KNN(1, metric="haversine"), [[0, 0], [51.5, 0]], "row 1 .* past the pole.*radians"),
        (KNN(1, metric="haversine"), np.eye(3), "two columns"),
        (KNN(1, metric="haversine", scale="zscore"), np.eye(2), "Leave scale out"),
        (KNN(1, metric="mahalanobis"), np.eye(3), "at least 5 rows"),
        (aloof.AutoDetector(metric="haversine"), np.eye(2), "such as knn"),
    ],
)
def test_bad_input_is_refused(estimator, X, message):
    with pytest.raises(AloofError, match=message):
        estimator.fit(X)
