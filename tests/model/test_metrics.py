"""Haversine and Mahalanobis distance in tables."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics.pairwise import haversine_distances

import aloof
from aloof import AloofError


def shops(seed=0):
    """Around the date line, where degrees are no distance."""
    random = np.random.default_rng(seed)
    longitudes = (random.normal(0, 1, 200) % 360) - 180
    return pl.DataFrame(
        {"sales": random.random(200), "Lon": longitudes, "Lat": random.normal(-17, 1, 200)}
    )


def test_haversine_distance_is_in_kilometres():
    kilometres = haversine_distances(np.radians(shops().select("Lat", "Lon"))) * 6371.0088
    result = aloof.detect(shops(), "knn", metric="haversine", n_neighbors=3)
    assert_allclose(result.scores, np.sort(kilometres)[:, 3])
    alone = aloof.detect(shops(), "db", metric="haversine", radius=30, max_count=1)
    assert_array_equal(alone.is_outlier, np.sort(kilometres)[:, 1] > 30)
    unnamed = shops().select("Lat", "Lon").to_numpy()
    assert_array_equal(aloof.top_outliers(unnamed, 3, 3, metric="haversine")[0], result.ranked(3))


def test_mahalanobis_distance_is_the_estimators():
    result = aloof.detect(shops(), "lof", metric="mahalanobis")
    assert_array_equal(result.scores, aloof.LOF(metric="mahalanobis").fit(shops()).scores_)


@pytest.mark.parametrize("metric", ["haversine", "mahalanobis"])
@pytest.mark.parametrize("method", ["lof", "cof", "db", "peaks", "angle"])
def test_gaps_reasons_and_saved_models(method, metric, tmp_path):
    table = shops()
    table[5, "Lat"], table[9, "Lat"] = None, 40
    result = aloof.detect(table, method, metric=metric)
    assert np.isnan(result.scores[5]) and result.is_outlier[9]
    assert result.explain(9).reasons[0].column == "Lat"
    result.report(tmp_path / "report.html")
    result.model.save(tmp_path / "model")
    later = pl.concat([table, shops(1)])
    scores = aloof.load(tmp_path / "model").score(later).scores
    assert_array_equal(scores, result.model.score(later).scores)
    assert_array_equal(scores[:200], result.scores)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (
            shops().rename({"Lat": "lon", "Lon": "lat"}),
            {},
            "'lat' is .* in row 1, .* past the pole",
        ),
        (shops().rename({"Lat": "y"}), {}, "Name the two"),
        (shops(), {"weights": {"Lat": 2}}, "Leave weights out"),
        (shops(), {"metric": "precomputed"}, "use an estimator"),
        (shops(), {"method": "auto"}, "such as knn"),
    ],
)
def test_bad_input_is_refused(table, options, message):
    with pytest.raises(AloofError, match=message):
        aloof.detect(table, **{"method": "knn", "metric": "haversine", **options})
