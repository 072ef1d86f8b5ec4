"""Many series: peers, what they share, and the same answers wherever the rows are."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import aloof
from aloof.methods.auto import in_time
from aloof.methods.findings import SERIES_KINDS
from aloof.methods.series import cohorts, panels
from support.readings import HOURS, codes, flagged, fleet, fleet_values, found


def test_peers_show_what_a_series_own_past_cannot():
    values = fleet_values()
    values[3, 600:640] = (values[3, 600:640] * 1.12).round(2)
    result = aloof.detect(fleet(values))
    assert found(result, "kind", "group") == [("shift", "m3")]
    assert flagged(result) == list(range(3 * HOURS + 600, 3 * HOURS + 640))
    assert flagged(aloof.detect(fleet(values[3:4]).drop("meter"))) == []


def test_a_series_is_not_blamed_for_its_peers_gaps():
    values = fleet_values()
    values[5, 200:300] = values[1:, -100:] = np.nan
    assert flagged(aloof.detect(fleet(values).drop_nans())) == []


def test_what_all_did_at_once_is_one_finding():
    random = np.random.default_rng(0)
    values = random.poisson(random.uniform(200, 900, (20, 1)), (20, 120)).astype(float)
    values[:, 70] = (values[:, 70] * random.uniform(0.25, 0.35, 20)).round()
    values[4, 70] = 3 * values[4, 69]
    result = aloof.detect(fleet(values, "1d"))
    assert found(result, "kind", "group", "start") == [
        ("shared", None, "2024-03-11"),
        ("spike", "m4", "2024-03-11"),
    ]
    assert found(result, "text")[0].startswith("In 19 of 20 series: kWh is low on Mon 2024-03-11")


def test_what_a_group_of_peers_did_is_reported_too():
    values = fleet_values(24, 400)
    values[:10] *= 1 + 0.1 * np.random.default_rng(0).normal(size=400)
    values[:10, 150] *= 3
    result = aloof.detect(fleet(values.round(2)))
    assert found(result) == ["shared"]
    assert found(result, "text")[0].startswith("In 10 of 24 series: kWh is high")


def test_a_gap_in_all_is_shared_and_a_meter_that_stops_is_missing():
    hour = pl.int_range(6 * 400) % 400
    table = fleet(fleet_values(6, 400))
    table = table.filter(~hour.is_between(100, 110), (pl.col("meter") != "m2") | (hour < 350))
    result = aloof.detect(table)
    assert found(result, "kind", "group") == [("shared", None), ("missing", "m2")]


def test_series_may_differ_in_step_length_and_time():
    parts = [("1h", "2024-01-01", 900), ("15m", "2021-06-01", 700), ("1d", "2022-01-01", 60)]
    tables = []
    for number, (step, start, length) in enumerate(parts):
        values = np.random.default_rng(number).normal(50, 1, (1, length))
        values[0, 40] = 70
        tables.append(fleet(values, step, start).with_columns(meter=pl.lit(step)))
    result = aloof.detect(pl.concat(tables))
    assert flagged(result) == [40, 940, 1640]
    assert found(result, "group") == ["15m", "1d", "1h"]


def test_a_lower_cut_gives_events_with_expected_values():
    values = fleet_values(6, 500)
    values[2, 300] = (values[2, 300] * 1.04).round(2)
    result = aloof.detect(fleet(values).reverse(), top=12)
    assert result.findings["rows"].sum() == 12
    assert "m2" in found(result, "group") and None not in found(result, "start")
    assert all("was expected" in text for text in found(result, "text"))
    rows = result.to_frame().filter("is_outlier")
    assert_allclose(rows["outlier_expected"].cast(float), rows["kWh"].cast(float), rtol=0.06)
    assert found(result.with_threshold(threshold=1)) == []


def test_long_series_are_judged_in_spans(monkeypatch):
    monkeypatch.setattr(panels, "_SPAN_SLOTS", 125)
    values = fleet_values(5, 1501)
    wrong = [(0, 0), (1, 500), (2, 501), (4, 1500)]
    for cell in wrong:
        values[cell] *= 2
    assert flagged(aloof.detect(fleet(values))) == [1501 * line + slot for line, slot in wrong]


def test_a_curve_has_each_readings_expected_value_and_band():
    values = fleet_values(6, 500)
    right, values[2, 300] = values[2, 300], 1
    view = aloof.detect(fleet(values).reverse())._run.series
    curve = view.curve(view.names.index("m2"), "kWh")
    assert_array_equal(curve.values, values[2])
    assert_array_equal(curve.rows, 2999 - np.arange(1000, 1500))
    assert curve.expected[300] == pytest.approx(right, rel=0.04)
    assert 0.9 < np.mean((curve.low <= curve.values) & (curve.values <= curve.high)) < 0.999


@pytest.fixture
def large_fleet(tmp_path, monkeypatch):
    """In three cohorts, and with more meters than a column keeps names for."""
    monkeypatch.setattr(cohorts, "_READINGS", 30_000)
    values = np.random.default_rng(0).normal(100, 2, (2100, 32)).round(2)
    values[:, 20] -= 30
    values[np.arange(0, 2100, 50), 10] = 160
    fleet(values, "1d").sort("time").write_parquet(tmp_path / "fleet.parquet", row_group_size=8192)
    return tmp_path / "fleet.parquet"


def test_a_fleet_on_disk_gets_the_answers_of_one_in_memory(large_fleet):
    whole = aloof.detect(large_fleet, checks=SERIES_KINDS)
    paged = aloof.detect(large_fleet, checks=SERIES_KINDS, memory="8MB")
    assert paged._run.scored.explainer(paged._run.view) is None
    assert_array_equal(paged.scores, whole.scores)
    assert paged.findings.equals(whole.findings)
    assert set(found(paged, "group")) == {None, *(f"m{number}" for number in range(0, 2100, 50))}
    assert found(paged, "text")[-1].startswith("In 2,100 of 2,100 series")
    assert_allclose(*(result._run.series.curve(2000, "kWh") for result in (paged, whole)))


def test_a_series_too_long_for_the_budget_says_so(large_fleet, monkeypatch):
    monkeypatch.setattr(in_time, "_SPARE_BYTES", 0)
    assert "series-over-budget" in codes(aloof.detect(large_fleet, memory="8MB", checks="spike"))
