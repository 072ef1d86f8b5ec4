"""zscore, esd, mahalanobis and deviation."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import assume, given
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.covariance import MinCovDet, fast_mcd

import aloof
from aloof import ESD, AloofError, Deviation, Mahalanobis, ZScore
from aloof.methods.statistical.esd import critical_values, peel
from aloof.methods.statistical.fast_mcd import tightest
from reference import naive_families
from support.awkward import seeded, tables

# Rosner's (1983) example, as the NIST/SEMATECH e-Handbook works it in section 1.3.5.17.3.
ROSNER = np.array(
    [-25, 68, 94, 115, 120, 126, 126, 134, 138, 143, 149, 149, 155, 156, 158, 165, 169, 170,
     176, 177, 181, 191, 194, 196, 199, 206, 209, 210, 214, 215, 223, 224, 226, 235, 237, 240,
     247, 254, 262, 264, 290, 292, 292, 293, 321, 326, 330, 359, 368, 430, 464, 534, 542, 601]
) / 100  # fmt: skip
DEVIATES = [3.118, 2.942, 3.179, 2.810, 2.815, 2.848, 2.279, 2.310, 2.101, 2.067]
CRITICAL = [3.158, 3.151, 3.143, 3.136, 3.128, 3.120, 3.111, 3.103, 3.094, 3.085]
ESTIMATORS = [ZScore, ESD, Mahalanobis, Deviation]


def cloud(count, columns, planted=0):
    """Correlated normal rows, of which the first `planted` are moved well away."""
    random = np.random.default_rng(count)
    rows = random.normal(size=(count, columns))
    rows[:planted, 0] += 12
    return rows @ (np.eye(columns) + 0.5)


def test_zscore_is_the_largest_over_the_columns_that_a_row_has():
    rows = cloud(200, 4, planted=1)
    rows[5:20, 1] = np.nan
    new = rows[:30] * 1.5
    result, mean, sigma = aloof.detect(rows, "zscore"), np.nanmean(rows, 0), np.nanstd(rows, 0)
    assert_allclose(result.scores, np.nanmax(np.abs(rows - mean) / sigma, axis=1))
    assert_allclose(result.model.score(new).scores, np.nanmax(np.abs(new - mean) / sigma, axis=1))
    assert result.threshold == 3


def test_esd_reproduces_rosners_example():
    assert_allclose(peel(ROSNER, 9)[2], DEVIATES, atol=1e-3)
    assert_allclose(critical_values(54 - np.arange(10), 0.05), CRITICAL, atol=1e-3)
    for most in (None, 10):
        result = aloof.detect(ROSNER, "esd", max_outliers=most)
        assert ROSNER[result.is_outlier].tolist() == [5.34, 5.42, 6.01]
    assert not aloof.detect(ROSNER, "esd", max_outliers=2).is_outlier.any()  # They mask each other.


@seeded(60)
@given(tables(most_rows=80, most_columns=3, least_rows=3))
def test_esd_flags_what_the_test_rejects(table):
    rows, random = table
    steps, alpha = int(random.integers(1, (len(rows) + 1) // 2)), random.choice([0.05, 0.5])
    rejected = [naive_families.esd(column, steps, alpha) for column in rows.T]
    estimator = ESD(alpha, max_outliers=steps).fit(rows)
    assert_array_equal(estimator.is_outlier_, np.any(rejected, axis=0))


def test_esd_skips_gaps_and_scores_new_values_against_the_kept_ones():
    rows = np.c_[np.r_[ROSNER, np.nan], np.r_[np.arange(54) % 2 + 0.5, 1]]
    result = aloof.detect(rows, "esd")
    assert result.is_outlier.nonzero()[0].tolist() == [51, 52, 53]
    kept = ROSNER[:51]
    expected = abs(-3 - kept.mean()) / (CRITICAL[3] * kept.std(ddof=1))
    assert result.model.score([[-3, 1]]).scores[0] == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(("count", "columns"), [(60, 2), (200, 1), (300, 4), (900, 3)])
def test_mahalanobis_agrees_with_scikit_learn(count, columns):
    rows = cloud(count, columns, planted=count // 5)
    ours, theirs = Mahalanobis().fit(rows), MinCovDet(random_state=0).fit(rows)
    # FastMCD starts at random, so two runs may settle on halves that differ in a few rows.
    assert_allclose(ours.scores_, np.sqrt(theirs.dist_), rtol=0.1, atol=0.1)
    assert ours.is_outlier_[: count // 5].all()
    assert ours.is_outlier_[count // 5 :].mean() < 0.03


@pytest.mark.parametrize(("count", "columns"), [(41, 1), (30, 2), (200, 5)])
def test_the_search_settles_on_the_rows_that_scikit_learn_finds(count, columns):
    rows = cloud(count, columns, planted=count // 5)
    theirs = fast_mcd(rows, random_state=0)[2]
    assert_array_equal(tightest(rows, theirs.sum()), theirs)


def test_units_change_no_flag_where_half_of_the_rows_are_flat():
    random = np.random.default_rng(3)
    rows = np.c_[random.lognormal(size=(300, 2)), random.random((300, 3)) < 0.3]
    flags = [Mahalanobis().fit(rows * unit).is_outlier_ for unit in (1, 3.7, 0.11, 1e5 / 3)]
    assert (np.array(flags) == flags[0]).all()


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_a_fitted_row_gets_its_fitted_score_alone_or_in_a_batch(kind):
    rows = np.c_[cloud(70_000, 2, planted=3), np.full(70_000, 0.1)]
    estimator = kind().fit(rows)
    for part in (slice(0, 1), slice(5, 300), slice(None, None, -1)):
        assert_array_equal(estimator.outlier_score(rows[part]), estimator.scores_[part])


def test_mahalanobis_finds_the_half_with_the_smallest_determinant():
    rows = cloud(13, 2, planted=3)
    assert_allclose(Mahalanobis().fit(rows).scores_, naive_families.mahalanobis(rows))


def test_mahalanobis_takes_a_column_that_depends_on_others():
    rows = cloud(300, 2, planted=5)
    estimator = Mahalanobis().fit(np.c_[rows, rows.sum(axis=1)])
    assert estimator.details_["rank"] == 2
    assert_allclose(estimator.scores_, Mahalanobis().fit(rows).scores_, rtol=0.05, atol=0.05)
    assert estimator.predict([[0.5, 0.5, 1], [0.5, 0.5, 1.1]]).tolist() == [1, -1]


def test_mahalanobis_does_not_flag_the_minority_of_a_two_valued_column():
    estimator = Mahalanobis().fit(np.c_[cloud(400, 2, planted=4), np.arange(400) % 3 == 0])
    assert estimator.is_outlier_[:4].all()
    assert estimator.is_outlier_.sum() < 10


def test_mahalanobis_takes_more_columns_than_rows_up_to_its_limit():
    assert not Mahalanobis().fit(cloud(10, 30)).is_outlier_.any()
    with pytest.raises(AloofError, match="at most 1000 columns"):
        Mahalanobis().fit(cloud(3, 1001))
    assert Mahalanobis().fit(cloud(1000, 60, planted=20)).is_outlier_[:20].all()


@seeded(30)
@given(tables(most_rows=60, most_columns=4, least_rows=12))
def test_deviation_equals_the_definition(table):
    rows, most = table[0], len(table[0]) // 4
    # The plain sums of the definition lose their digits to a wild value or a large offset.
    assume(np.abs(rows).max() < 1e5 and len(np.unique(rows, axis=0)) > 6)
    rows[:2] += 6 * rows.std(axis=0)
    scores, threshold = naive_families.deviation(rows, most)
    estimator = Deviation(max_outliers=most).fit(rows)
    assert_allclose(estimator.scores_, scores, rtol=1e-7, atol=1e-7 * threshold)
    assert estimator.threshold_ == pytest.approx(threshold, rel=1e-6)


def test_deviation_finds_the_best_of_all_sets_where_one_stands_apart():
    rows = cloud(14, 2, planted=2)
    sets = (found for size in range(1, 5) for found in combinations(range(14), size))
    best = max(sets, key=lambda found: naive_families.smoothing_factor(rows, found))
    estimator = Deviation(max_outliers=4).fit(rows)
    assert tuple(estimator.is_outlier_.nonzero()[0]) == best == (0, 1)
    expected = naive_families.smoothing_factor(rows, best)
    assert estimator.details_["smoothing_factor"] == pytest.approx(expected)


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_a_constant_column_changes_nothing(kind):
    rows = cloud(100, 2, planted=2)
    widened = kind().fit(np.c_[rows, np.full(100, 0.1)])
    assert_allclose(widened.scores_, kind().fit(rows).scores_, rtol=1e-6, atol=1e-9)
    assert_array_equal(widened.is_outlier_, kind().fit(rows).is_outlier_)


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_one_value_among_equal_ones_is_flagged(kind):
    estimator = kind().fit(np.r_[np.full(999, 0.1), 1e6][:, None])
    assert np.isfinite(estimator.scores_).all()
    assert estimator.is_outlier_.nonzero()[0].tolist() == [999]


@pytest.mark.parametrize("kind", [ESD, Mahalanobis, Deviation])
def test_a_wild_row_hides_no_other(kind):
    rows = cloud(300, 3, planted=3)
    rows[3] = 1e12
    flags = kind().fit(rows).is_outlier_
    assert flags[:4].all()
    assert flags.sum() < 8


@pytest.mark.parametrize("method", ["zscore", "esd", "mahalanobis", "deviation"])
def test_a_metric_is_refused(method):
    with pytest.raises(AloofError, match=f"{method} does not use metric"):
        aloof.detect(cloud(20, 2), method, metric="manhattan")


def test_deviation_refuses_units_whose_squares_are_out_of_range():
    rows = cloud(50, 2, planted=1)
    for unit in (1e-200, 1e200):
        with pytest.raises(AloofError, match="Set scale"):
            Deviation().fit(rows * unit)
    assert Deviation().fit(np.r_[rows, [[1e300, 0]]]).is_outlier_[-1]
