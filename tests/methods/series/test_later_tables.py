"""A model of a series, and the files that come after it."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import aloof
from support.readings import HOURS, flagged, fleet, fleet_values, found, office, series


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """Of eight weeks, up to Sunday 25 February."""
    path = tmp_path_factory.mktemp("series") / "office.aloof"
    aloof.detect(series(office())).model.save(path)
    return path


def test_one_new_reading_is_judged_by_the_history(saved):
    model = aloof.load(saved)
    for value, is_wrong in ((21.0, False), (80.0, True)):
        result = model.score(series([value], start="2024-02-26T02:00"))
        assert result.is_outlier.tolist() == [is_wrong]
    assert found(result, "kind", "row") == [("spike", 0)]


def test_a_saved_model_scores_as_the_fitted_one(saved):
    later = series(office(1, 200), start="2024-02-26")
    fitted = aloof.detect(series(office())).model
    assert_array_equal(aloof.load(saved).score(later).scores, fitted.score(later).scores)


def test_a_change_from_one_file_to_the_next_is_found(saved):
    later = series(office(1, 24 * 21) + 25, start="2024-02-26")
    assert "shift" in found(aloof.load(saved).score(later))


def test_another_season_is_no_fault_but_another_unit_is(saved):
    july = (office(1, 24 * 28) * 1.6 + 30).round(2)
    july[24 * 9 + 3] = 170
    model = aloof.load(saved)
    assert found(model.score(series(july, start="2024-07-01")), "kind", "row") == [("spike", 219)]
    assert "drift" in found(model.score(series(july * 1000, start="2024-07-01")))


def test_related_columns_follow_the_season_and_the_meter():
    def month(seed, start, scale):
        load = fleet_values(6, 24 * 28, seed=0) * scale
        forecast = load * np.random.default_rng(seed).normal(1, 0.02, load.shape)
        return fleet(load.round(2), start=start).with_columns(forecast=forecast.ravel().round(2))

    model = aloof.detect(month(0, "2024-04-01", 1)).model
    assert model.score(month(1, "2024-07-01", 1.7)).is_outlier.mean() < 0.002


def test_the_fitted_file_is_not_its_own_history(saved):
    table = series(office())
    assert_array_equal(aloof.load(saved).score(table).scores, aloof.detect(table).scores)


def test_the_history_is_bounded():
    model = aloof.detect(series(office(0, 4 * HOURS)), checks="spike").model
    assert model._fitted.detectors[()].fit.state["series"]["history"].shape == (1024, 2)


def test_an_update_carries_the_history_forward(saved):
    model = aloof.load(saved)
    reading = series([101.0], start="2024-08-26T02:00")
    model.update(series(office(1) + 80, start="2024-07-01"))
    assert flagged(model.score(reading)) == []
    assert flagged(model.score(reading.with_columns(kWh=pl.lit(21.0)))) == [0]


def test_a_file_without_the_time_is_refused(saved):
    with pytest.raises(aloof.AloofError, match="time"):
        aloof.load(saved).score(series(office(1, 50)).drop("time"))


def test_p_values_are_refused(saved):
    with pytest.raises(aloof.AloofError, match="judges readings in time"):
        _ = aloof.load(saved).score(series(office(1, 50), start="2024-02-26")).p_values
