import json

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from numpy.testing import assert_array_equal
from scipy import sparse, stats
from scipy.spatial.distance import cdist

import aloof
from aloof import AloofError, AloofWarning, estimators
from aloof.cli.commands import aloof as command
from aloof.stats.conformal import Calibration

DETECTORS = [kind for kind in vars(estimators).values() if hasattr(kind, "_method")]


def clean_rows(seed, count):
    return np.random.default_rng(seed).standard_t(5, size=(count, 3))


def with_outliers(seed):
    rows = clean_rows(seed, 300)
    rows[:60] += 30 * np.random.default_rng(seed).choice([-1, 1], (60, 3))
    return rows


def require_uniform(p_values, fitted_rows):
    """As the two-sample test has it, since the calibration rows are a sample too."""
    limit = 1.95 * np.sqrt(2 / fitted_rows + 1 / len(p_values))  # passed by 1 in 1,000
    assert stats.kstest(p_values, "uniform").statistic < limit


@pytest.mark.parametrize("kind", DETECTORS, ids=lambda kind: kind.__name__)
def test_clean_rows_have_uniform_p_values(kind):
    options = {"coordinates": [0]} if kind is aloof.SpatialOutlier else {}
    estimator, new = kind(**options).fit(clean_rows(0, 1200)), clean_rows(1, 1000)
    p_values = estimator.p_values(new)
    require_uniform(p_values, 1200)
    assert_array_equal(estimator.p_values(new[5:7]), p_values[5:7])
    assert estimator.p_values([[0, 99, -99]]) <= 0.05


def test_sparse_rows_and_distances_have_them_too():
    rows = sparse.random_array((1600, 300), density=0.04, random_state=0, format="csr")
    require_uniform(aloof.LoOP().fit(rows[:800]).p_values(rows[800:]), 800)
    fitted, new = clean_rows(0, 800), clean_rows(1, 800)
    estimator = aloof.LoOP(metric="precomputed").fit(cdist(fitted, fitted))
    require_uniform(estimator.p_values(cdist(new, fitted)), 800)
    with pytest.raises(AloofError, match="whole matrix"):
        aloof.LOF(metric="precomputed", fdr=0.1).fit(
            aloof.KNeighborsTransformer(20).fit_transform(new)
        )


def test_p_values_and_the_cut_by_hand():
    calibration = Calibration.of(np.array([3, 1, np.nan, 2, 2]), np.array([0, 0, 0, 0.2, 0.6]))
    scores = np.array([0, 2, 2, 2.5, 9, np.nan])
    assert_array_equal(calibration.p_values(scores), [1, 0.8, 0.8, 0.4, 0.2, np.nan])
    assert calibration.p_values(scores, np.array([0.4, 0.9]))[1:3].tolist() == [0.6, 0.4]
    assert calibration.threshold(np.array([2.5, 9]), 0.4) == 2
    assert calibration.threshold(np.array([2.5, 9]), 0.39) == 9


@pytest.mark.parametrize("fdr", [0.05, 0.2])
def test_the_false_discovery_rate_holds(fdr):
    shares, found = [], []
    for seed in range(60):
        estimator = aloof.KNN(5, fdr=fdr).fit(clean_rows(seed + 100, 600))
        flags = estimator.predict(with_outliers(seed)) == -1
        shares.append(flags[60:].sum() / max(flags.sum(), 1))
        found.append(flags[:60].mean())
    assert fdr / 2 < np.mean(shares) < fdr
    assert np.mean(found) > 0.95


@pytest.mark.parametrize("method", ["auto", "lof", "zscore"])
def test_a_saved_model_gives_the_same_p_values_and_their_cut(method, tmp_path):
    model, later = aloof.detect(clean_rows(0, 1000), method).model, with_outliers(1)
    model.save(tmp_path / "model")
    result = aloof.load(tmp_path / "model").score(later)
    assert_array_equal(result.p_values, model.score(later).p_values)
    require_uniform(result.p_values[60:], 1000)

    cut = result.with_threshold(fdr=0.1)
    assert_array_equal(cut.is_outlier, stats.false_discovery_control(result.p_values) <= 0.1)
    assert_array_equal(cut.is_outlier, cut.scores > cut.threshold)
    assert_array_equal(cut.is_outlier, model.score(later, fdr=0.1).is_outlier)
    assert cut.is_outlier[:60].all() and cut.explain(0).text
    assert_array_equal(cut.with_threshold().scores, result.scores)
    assert_array_equal(cut.model.score(later).scores, result.scores)


def test_groups_gaps_and_ties_in_a_table():
    def table(seed):
        x, y, _ = clean_rows(seed, 1000).T
        site = np.arange(1000) % 2
        return pl.DataFrame({"site": np.array(["a", "b"])[site], "x": x * 50**site, "y": y})

    later = table(1).with_columns(site=pl.when(pl.int_range(1000) > 0).then("site"))
    p_values = aloof.detect(table(0), "db", by="site").model.score(later).p_values
    assert np.isnan(p_values[0])  # of an unknown group
    require_uniform(p_values[1:], 1000)


def test_a_model_of_a_table_on_disk(tmp_path):
    np.save(tmp_path / "clean.npy", clean_rows(0, 30_000))
    np.save(tmp_path / "later.npy", clean_rows(1, 30_000))
    model = aloof.detect(tmp_path / "clean.npy", "zscore", memory="1MB").model
    model.save(tmp_path / "model")
    on_disk = aloof.load(tmp_path / "model").score(tmp_path / "later.npy", memory="1MB")
    assert_array_equal(on_disk.p_values, model.score(tmp_path / "later.npy").p_values)
    require_uniform(on_disk.p_values, 8192)


def test_a_model_remembers_fdr_and_the_command_takes_it(tmp_path):
    np.save(tmp_path / "later.npy", with_outliers(1))
    fitted = aloof.detect(clean_rows(0, 1000), "knn", fdr=0.2)
    assert any("own cut is shown" in note for note in fitted.notes)
    fitted.model.save(tmp_path / "model")
    p_values = fitted.model.score(with_outliers(1)).p_values
    for flags, fdr in [([], 0.2), (["--fdr", "0.05"], 0.05)]:
        arguments = ["score", str(tmp_path / "model"), str(tmp_path / "later.npy"), "--json"]
        printed = json.loads(CliRunner().invoke(command, [*arguments, *flags]).stdout)
        assert printed["outliers"] == np.count_nonzero(
            stats.false_discovery_control(p_values) <= fdr
        )


def test_a_cut_that_cannot_be_reached_says_so():
    later = np.r_[clean_rows(1, 99), [[99, 99, 99]]]
    result = aloof.detect(clean_rows(0, 200), "knn").model.score(later, fdr=0.05)
    assert not result.is_outlier.any()
    assert any("none or at least 20" in note for note in result.notes)
    with pytest.warns(AloofWarning, match="none or at least 20"):
        aloof.KNN(fdr=0.05).fit(clean_rows(0, 200)).predict(later)


def test_what_has_no_p_values_is_refused():
    with pytest.raises(AloofError, match=r"model\.score\(new_rows\)"):
        _ = aloof.detect(clean_rows(0, 50), "knn").p_values
    with pytest.raises(AloofError, match="give n_clusters"):
        aloof.DensityPeaks(centers=[0]).fit(clean_rows(0, 50)).p_values([[0, 0, 0]])
    with pytest.raises(AloofError, match=r"fdr must be .* below 1"):
        aloof.KNN(fdr=5).fit(clean_rows(0, 50))
