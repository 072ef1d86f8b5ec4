import tracemalloc
from functools import partial

import numpy as np
import polars as pl
import pytest
from hypothesis import assume, given
from numpy.testing import assert_allclose, assert_array_equal

import aloof
from aloof import AloofError, DensityPeaks
from reference import naive, naive_peaks
from support.awkward import seeded, tables

DENSE = [0, 1, 3, 4, 6, 7, 8, 10, 11, 13, 14, 15, 17, 26]
SPARSE = [100, 112, 121, 130, 141, 149, 156, 165, 175, 186, 195, 207, 220, 900]
EXAMPLE = np.array(DENSE + SPARSE, dtype=float)[:, None]


def blobs(random, sizes=(150, 90, 60)):
    parts = [random.normal(20 * n, 1 + n / 2, (size, 2)) for n, size in enumerate(sizes)]
    return np.concatenate([*parts, random.uniform(-15, 60, (8, 2))])


def assert_equals_naive(rows, new_rows=(), **options):
    expected = naive_peaks.peaks(rows, naive.minkowski, **options)
    fitted = DensityPeaks(**options).fit(rows)
    assert fitted.cutoff_ == expected.cutoff
    assert_allclose(fitted.rho_, expected.rho, rtol=1e-10, atol=1e-12)
    assert_array_equal(fitted.delta_, expected.delta)
    assert_array_equal(fitted.clusters_, expected.clusters)
    assert_allclose(fitted.scores_, expected.scores, rtol=1e-12)
    if len(new_rows):
        new_rows = new_rows[~naive.same_rows(new_rows, rows).any(axis=1)]
    if len(new_rows):
        scores, clusters = zip(*map(expected.score_new, new_rows), strict=True)
        assert_allclose(fitted.outlier_score(new_rows), scores, rtol=1e-12)
        assert_array_equal(fitted.predict_cluster(new_rows), clusters)
    return expected


def test_the_worked_example():
    fitted = DensityPeaks(fraction=0.2).fit(EXAMPLE)
    assert fitted.cutoff_ == 11
    assert EXAMPLE[fitted.centers_, 0].tolist() == [7, 149]
    assert_allclose(fitted.detector_.fit.state["limits"], [8.2265, 15.1962], atol=5e-5)
    assert EXAMPLE[fitted.is_outlier_, 0].tolist() == [26, 900]
    assert_allclose(fitted.scores_[[13, 26, 27]], [1.0940, 0.8555, 44.7482], atol=5e-5)
    assert fitted.clusters_.tolist() == [0] * 14 + [1] * 14


@seeded(60)
@given(tables(most_rows=250, most_columns=8))
def test_awkward_tables_equal_the_definition(table):
    rows, random = table
    assume(len(np.unique(rows, axis=0)) > 1)
    options = {"fraction": random.choice([0.02, 0.1, 0.6]), "sigmas": random.choice([1, 3])}
    options["min_cluster_size"] = [None, 3][random.integers(2)]
    assert_equals_naive(rows, (rows[:12] + rows[::-1][:12]) / 2, **options)


@pytest.mark.parametrize("step", [2.0**-30, 0.5], ids=["continuous", "ties"])
@pytest.mark.parametrize(
    "options", [{}, {"density": "gaussian"}, {"n_clusters": 5}, {"cutoff": 1.5}], ids=str
)
def test_clusters_equal_the_definition(options, step):
    random = np.random.default_rng(1)
    rows = np.round(blobs(random) / step) * step
    expected = assert_equals_naive(rows, blobs(random)[-40:], **options)
    assert expected.clusters.max() >= 2
    assert (expected.scores > 1).any()


def test_a_small_tight_group_is_no_cluster_though_it_is_the_densest():
    random = np.random.default_rng(0)
    rows = np.r_[random.uniform(0, 100, (400, 2)), random.normal(300, 0.1, (19, 2))]
    expected = assert_equals_naive(rows, fraction=0.003)
    assert expected.dissolved
    assert (expected.scores[400:] > 1).all()


def test_a_new_row_near_a_normal_row_is_normal_though_outliers_are_nearer():
    rows = np.r_[np.arange(60.0), 61.5 + np.arange(11) / 1000][:, None]
    expected = assert_equals_naive(rows, np.array([[60.3], [61.0]]), cutoff=20.0, sigmas=0.5)
    assert (expected.scores[60:] > 1).all()
    fitted = DensityPeaks(cutoff=20.0, sigmas=1.5).fit(rows)
    assert fitted.is_outlier_[60:].all()
    assert fitted.predict([[60.3], [61.0]]).tolist() == [1, -1]


@pytest.mark.parametrize("density", ["count", "gaussian"])
def test_order_algorithm_and_threads_change_nothing_on_a_sampled_cutoff(density):
    random = np.random.default_rng(0)
    rows = np.round(blobs(random, (3000, 1500, 1000)), 2)
    order = random.permutation(len(rows))
    one = DensityPeaks(density=density, algorithm="tree", threads=1).fit(rows)
    other = DensityPeaks(density=density, algorithm="dense", threads=2).fit(rows[order])
    assert len(one.detector_.index.distinct_rows) > 4096
    for name in ("rho_", "delta_", "clusters_", "scores_"):
        assert_array_equal(getattr(one, name)[order], getattr(other, name))
    share = DensityPeaks(cutoff=one.cutoff_).fit(rows).rho_.mean() / len(rows)
    assert share == pytest.approx(0.02, rel=0.1)


@pytest.mark.parametrize("unit", [2.0**-700, 2.0**700])
def test_extreme_units_change_no_score(unit):
    fit = DensityPeaks(fraction=0.2).fit
    assert_allclose(fit(EXAMPLE * unit).scores_.copy(), fit(EXAMPLE).scores_, rtol=1e-12)


@pytest.mark.parametrize("wild", [1e6, -1e6])
def test_one_value_among_identical_rows_is_flagged(wild):
    fitted = DensityPeaks().fit(np.r_[np.zeros(999), wild][:, None])
    assert fitted.is_outlier_.nonzero()[0].tolist() == [999]


def test_a_cluster_of_identical_rows_does_not_take_in_a_far_new_row():
    fitted = DensityPeaks().fit(np.repeat([[0.0], [1.0], [10.0]], 500, axis=0))
    assert not fitted.is_outlier_.any()
    assert fitted.predict([[10.0], [1e6]]).tolist() == [1, -1]


def test_a_new_row_too_far_to_measure_is_an_outlier():
    fitted = DensityPeaks(fraction=0.2).fit(np.c_[EXAMPLE, EXAMPLE])
    assert 1 < fitted.outlier_score([[1.7e308, -1.7e308]])[0] < np.inf


def test_a_plateau_of_normal_scores_is_not_flagged_but_tied_outliers_are():
    rows = np.r_[-100, np.arange(30.0), 129][:, None]
    for top in (1, 2, 5):
        assert DensityPeaks(top=top).fit(rows).is_outlier_.nonzero()[0].tolist() == [0, 31]
    # The sixth to the tenth highest scores tie, at 0.72.
    assert DensityPeaks(fraction=0.2, top=7).fit(EXAMPLE).is_outlier_.sum() == 5


def test_ties_between_all_rows_take_no_square_of_memory():
    frame = pl.DataFrame({"kind": [f"k{n}" for n in range(1500)]})
    detect = partial(aloof.detect, method="peaks", roles={"kind": "categorical"}, cutoff=0.5)
    detect(frame, metric="gower")  # The compiler's memory is not the search's.
    tracemalloc.start()
    result = detect(frame, metric="gower", threads=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert not result.is_outlier.any()
    assert peak < 1500**2 * 16  # what the links alone would take


def test_given_centres_are_the_centres():
    fitted = DensityPeaks(fraction=0.2, centers=[5, 19, 27]).fit(EXAMPLE)
    assert fitted.centers_.tolist() == [5, 19, 27]
    assert fitted.is_outlier_.nonzero()[0].tolist() == [13]
    without_the_densest = DensityPeaks(fraction=0.2, centers=[1, 19]).fit(EXAMPLE)
    assert sorted(without_the_densest.centers_) == [1, 19]
    assert len(set(without_the_densest.clusters_[:14])) == 1


def test_centres_are_rows_of_the_table_whatever_is_dropped_or_grouped():
    values = np.r_[np.nan, EXAMPLE[:, 0], EXAMPLE[:, 0]]
    frame = pl.DataFrame({"x": values, "site": ["a"] * 29 + ["b"] * 28})
    detect = partial(aloof.detect, frame, "peaks", by="site", fraction=0.2)
    result = detect(centers=[6, 20, 28])
    assert result.is_outlier.nonzero()[0].tolist() == [14, 42, 56]
    assert not any("n_neighbors" in note for note in result.notes)
    with pytest.raises(AloofError, match=r"row 0 .* not among"):
        detect(centers=[0])


def test_the_output_has_the_cluster_of_fitted_and_of_new_rows(tmp_path):
    result = aloof.detect(pl.DataFrame({"x": EXAMPLE[:, 0]}), "peaks", fraction=0.2, scale="none")
    assert result.to_frame()["cluster"].to_list() == [0] * 14 + [1] * 14
    assert (result.details["cutoff"], result.details["clusters"]) == (11, 2)
    result.model.save(tmp_path / "peaks.aloof")
    later = aloof.load(tmp_path / "peaks.aloof").score(pl.DataFrame({"x": [2, 40, 149, 230]}))
    assert later.to_frame()["cluster"].to_list() == [0, 0, 1, 1]
    assert later.is_outlier.tolist() == [False, True, False, False]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_clusters": 29}, "only 28 distinct rows"),
        ({"n_clusters": 0}, "n_clusters must be"),
        ({"centers": [28]}, "numbered from 0 to 27"),
        ({"centers": [-1]}, "at least 0"),
        ({"centers": []}, "names no row"),
        ({"centers": [1], "n_clusters": 1}, "only one"),
        ({"cutoff": 1.0, "fraction": 0.5}, "only one"),
        ({"cutoff": 0}, "cutoff must be"),
        ({"fraction": 2}, "fraction must be"),
        ({"density": "box"}, "count, gaussian"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(AloofError, match=message):
        DensityPeaks(**options).fit(EXAMPLE)
