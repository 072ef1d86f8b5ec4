import numpy as np
import pytest
from hypothesis import given
from sklearn.neighbors import LocalOutlierFactor

import aloof
from aloof import KNN, LOF
from reference import naive
from support.awkward import seeded, tables


def column(values):
    return np.array(values, float)[:, None]


def test_copies_do_not_blow_up_lof():
    scores = LOF(2).fit(column([0, 0, 0, 1, 2, 3, 4, 50])).scores_
    np.testing.assert_allclose(scores, [1.1875] * 4 + [13 / 21, 1.25, 1.25, 31])


@pytest.mark.parametrize("direction", [1, -1])
def test_every_tie_is_a_neighbour(direction):
    scores = LOF(1).fit(column([-3, -2, 0, 2, 2.5])[::direction]).scores_
    assert scores.tolist() == [1, 1, 3, 1, 1]


@pytest.mark.parametrize("columns", [1, 20])
@pytest.mark.parametrize("algorithm", ["auto", "tree", "dense"])
def test_a_large_offset_cancels_nothing(columns, algorithm):
    rows = np.ones((4, columns))
    rows[:, 0] = 1.7e9 + np.array([0, 1, 3, 10])
    assert KNN(1, algorithm=algorithm).fit(rows).scores_.tolist() == [1, 1, 2, 7]


def test_copies_are_searched_once():
    fitted = LOF().fit(column([0, 1] * 100_000))
    assert fitted.details_["distinct_rows"] == 2
    assert set(fitted.scores_) == {1}


def test_lof_equals_scikit_learn_where_nothing_ties():
    rows, new_rows = np.split(np.random.default_rng(0).normal(size=(700, 4)), [600])
    theirs, ours = LocalOutlierFactor(novelty=True).fit(rows), LOF().fit(rows)
    np.testing.assert_allclose(ours.scores_, -theirs.negative_outlier_factor_, rtol=1e-9)
    np.testing.assert_allclose(ours.score_samples(new_rows), theirs.score_samples(new_rows), 1e-9)


@seeded(60)
@given(table=tables(least_rows=12, most_rows=250))
def test_scores_equal_the_definitions(table):
    rows, random = table
    rows, new_rows = rows[4:], rows[:4] * 1.001
    k = int(random.integers(1, min(len(rows), 30)))
    distances, new_distances = naive.minkowski(rows, rows), naive.minkowski(new_rows, rows)
    for aggregate in ("kth", "mean"):
        fitted = KNN(k, aggregate=aggregate).fit(rows)
        np.testing.assert_allclose(fitted.scores_, naive.knn(distances, k, aggregate), 1e-13)
        expected = naive.knn(new_distances, k, aggregate, fitted=False)
        np.testing.assert_allclose(fitted.outlier_score(new_rows), expected, 1e-13)
    if distances.any():
        fitted = LOF(k).fit(rows)
        np.testing.assert_allclose(fitted.scores_, naive.lof(distances, rows, k), 1e-12)
        expected = naive.lof(distances, rows, k, new_distances)
        np.testing.assert_allclose(fitted.outlier_score(new_rows), expected, 1e-12)


@pytest.mark.parametrize("algorithm", ["tree", "dense"])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev", "cosine"])
@seeded(8)
@given(table=tables(least_rows=30))
def test_order_layout_and_type_of_the_input_change_no_bit(algorithm, metric, table):
    rows, random = table
    narrow = rows.astype(np.float32)
    expected = LOF(5, metric=metric, threads=1).fit(narrow.astype(float)).scores_
    order = random.permutation(len(rows))
    strided = np.repeat(narrow[order], 2, axis=1)[:, ::2]
    frozen = np.asfortranarray(narrow[order], float)
    frozen.flags.writeable = False
    for given_rows in (strided, frozen):
        scores = LOF(5, metric=metric, algorithm=algorithm).fit(given_rows).scores_
        assert np.array_equal(scores, expected[order])


def test_neighbourhoods_too_large_to_keep_are_searched_again(monkeypatch):
    rows = np.eye(150)
    rows[0, 0] = 3
    monkeypatch.setattr("aloof.engine.queries.graph._SMALL_GRAPH", 0)
    expected = naive.lof(naive.minkowski(rows, rows), rows, 2)
    np.testing.assert_allclose(LOF(2).fit(rows).scores_, expected, 1e-12)


@pytest.mark.parametrize("method", ["knn", "lof"])
def test_a_wild_value_does_not_hide_in_a_table_smaller_than_the_default_k(method):
    with pytest.warns(aloof.AloofWarning, match="n_neighbors is 5"):
        result = aloof.detect([3, 1, 4, 1.5, 5, 9, 2, 6, 5.5, 400], method)
    assert np.flatnonzero(result.is_outlier).tolist() == [9]


@pytest.mark.parametrize("estimator", [KNN, LOF])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_a_new_row_too_far_to_measure_is_an_outlier(estimator, metric):
    fitted = estimator(metric=metric).fit(np.random.default_rng(0).normal(size=(200, 2)))
    assert fitted.predict([[1.7e308, -1.7e308]]).tolist() == [-1]
