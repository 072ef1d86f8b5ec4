import numpy as np
import pytest
from hypothesis import assume, given
from numpy.testing import assert_allclose, assert_array_equal

import aloof
from aloof import COF, INFLO, LDOF, AloofError, LoOP
from aloof.methods.neighbours import inflo
from reference import naive, naive_families
from support.awkward import seeded, tables

pytestmark = pytest.mark.filterwarnings("ignore::aloof.AloofWarning")
VARIANTS = {"cof": COF, "loop": LoOP, "inflo": INFLO, "ldof": LDOF}


@pytest.mark.parametrize("name", VARIANTS)
@seeded(25)
@given(tables(most_rows=90, most_columns=8, least_rows=8))
def test_fitted_and_new_rows_equal_the_definition(name, table):
    rows, random = table
    assume(len(np.unique(rows, axis=0)) > 3)
    k, order = int(random.integers(2, 7)), random.choice([1.0, 2.0, np.inf])
    new = rows[random.integers(len(rows), size=(2, 12))].mean(axis=0)
    new = np.r_[new, [2 * rows.max(axis=0) - rows.min(axis=0)]]
    new = new[~naive.same_rows(new, rows).any(axis=1)]
    distances, definition = naive.minkowski(rows, rows, order), getattr(naive_families, name)
    estimator = VARIANTS[name](k, p=order).fit(rows)
    assert_allclose(estimator.scores_, definition(distances, rows, k), rtol=1e-9, atol=1e-12)
    expected = definition(distances, rows, k, naive.minkowski(new, rows, order))
    assert_allclose(estimator.outlier_score(new), expected, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("name", VARIANTS)
@pytest.mark.parametrize("metric", ["euclidean", "gower"])
def test_rows_with_gaps_equal_the_definition(name, metric):
    random = np.random.default_rng(0)
    rows = random.normal(size=(80, 4))
    rows[:30][random.random((30, 4)) < 0.3] = np.nan
    rows = rows[~np.isnan(rows).all(axis=1)]
    if metric == "gower":
        distances = naive.gower(rows, rows, np.nanmax(rows, axis=0) - np.nanmin(rows, axis=0))
        result = aloof.detect(rows, name, n_neighbors=6, metric=metric)
    else:
        distances = naive.minkowski(rows, rows)
        result = aloof.detect(rows, name, n_neighbors=6, scale="none")
    assert_allclose(result.scores, getattr(naive_families, name)(distances, rows, 6), atol=1e-12)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_reverse_neighbours_of_new_rows_are_found_in_every_band(monkeypatch, metric):
    monkeypatch.setattr(inflo, "_SMALLEST_BAND", 8)
    rows, new = np.random.default_rng(0).standard_cauchy((2, 200, 3))
    distance = naive.cosine if metric == "cosine" else naive.minkowski
    expected = naive_families.inflo(distance(rows, rows), rows, 5, distance(new, rows))
    assert_allclose(INFLO(5, metric=metric).fit(rows).outlier_score(new), expected, rtol=1e-9)


@pytest.mark.parametrize("name", VARIANTS)
def test_many_batches_on_many_threads_change_nothing(name):
    rows = np.random.default_rng(0).normal(size=(6000, 3)).round(1)
    one = VARIANTS[name](threads=1, algorithm="dense").fit(rows)
    assert_array_equal(VARIANTS[name](threads=3).fit(rows[::-1]).scores_, one.scores_[::-1])


def test_cof_finds_a_row_beside_a_line_that_lof_misses():
    rows = np.r_[np.c_[np.arange(60.0), np.zeros(60)], [[30, 7]]]
    assert COF().fit(rows).scores_.argmax() == 60
    assert aloof.LOF().fit(rows).scores_.argmax() != 60


def test_ldof_needs_two_neighbours():
    with pytest.raises(AloofError, match="at least 2"):
        LDOF(1).fit(np.arange(5.0)[:, None])
