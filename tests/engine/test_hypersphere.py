import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_array_equal

import aloof
from aloof import ABOD, LOF, AloofError
from aloof.engine import Index, SearchSettings
from aloof.engine.distance import Metric
from reference import naive
from support.awkward import KINDS, expected_lists, listed, seeded, tables, with_metric

HYPERSPHERE = SearchSettings("hypersphere", threads=2)


@pytest.mark.parametrize("name", ["manhattan", "euclidean", "cubic", "chebyshev"])
@seeded(40)
@given(table=tables(most_rows=300, most_columns=10, least_rows=4))
def test_it_equals_brute_force(name, table):
    rows, metric, distance = with_metric(name, *table)
    split, k = len(rows) - len(rows) // 4, int(table[1].choice([1, 5, 20, 70]))
    index = Index(rows[:split], metric, HYPERSPHERE)
    distinct_rows, new_rows = index.distinct_rows, rows[split:]
    own = np.where(np.diag(index.copies == 1), np.inf, distance(distinct_rows, distinct_rows))
    for queries, found in (
        (None, own),
        (index.new_queries(new_rows), distance(new_rows, distinct_rows)),
    ):
        limits = naive.k_distances(found, distinct_rows, k)
        assert listed(index.nearest(k, queries)) == expected_lists(found, limits)
    assert index.details["algorithm"] == "hypersphere"


def test_more_ties_than_a_list_holds():
    for neighbours, _ in listed(Index(np.eye(90), Metric.minkowski(90), HYPERSPHERE).nearest(3)):
        assert len(neighbours) == 89


@pytest.mark.parametrize("estimator", [ABOD, LOF])
@pytest.mark.parametrize("kind", ["ties", "wild value", "heavy tails"])
def test_methods_score_the_same_with_it(estimator, kind):
    rows = KINDS[kind](np.random.default_rng(0), (3000, 3))
    ours, usual = (estimator(algorithm=name).fit(rows) for name in ("hypersphere", "auto"))
    assert_array_equal(ours.scores_, usual.scores_)
    assert_array_equal(ours.outlier_score(rows[:9] * 1e9), usual.outlier_score(rows[:9] * 1e9))


def test_a_distance_without_a_grid_is_explained():
    rows = np.random.default_rng(0).normal(size=(50, 3))
    with pytest.raises(AloofError, match="cosine"):
        LOF(algorithm="hypersphere", metric="cosine").fit(rows)
    rows[3, 1] = np.nan
    with pytest.raises(AloofError, match="empty cell"):
        aloof.detect(rows, "knn", algorithm="hypersphere")
