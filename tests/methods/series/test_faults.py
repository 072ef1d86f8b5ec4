"""One series: each kind of fault is found and named, and sound series are left alone."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import aloof
from support.readings import HOURS, flagged, found, office, office_load, series, stamps

WEDNESDAY = 24 * 30  # 31 January, at midnight


def test_a_meter_with_one_fault_of_each_kind():
    values = office()
    values[501:572] = values[500]
    values[906] = 150
    table = series(values)
    result = aloof.detect(pl.concat([table[:1100], table[1200:], table[10]]))
    assert flagged(result) == [*range(501, 572), 906, HOURS - 100]
    assert found(result, "kind", "start", "end") == [
        ("duplicate", None, None),
        ("stuck", "2024-01-21T21:00:00", "2024-01-24T19:00:00"),
        ("spike", "2024-02-07T18:00:00", "2024-02-07T18:00:00"),
        ("missing", "2024-02-15T20:00:00", "2024-02-19T23:00:00"),
    ]
    assert "No readings for 100 hours" in found(result, "text")[-1]


def test_a_spike_says_what_was_expected():
    values = office()
    values[WEDNESDAY + 3] = 80
    row = aloof.detect(series(values)).to_frame().row(WEDNESDAY + 3, named=True)
    assert row["outlier_reason"].startswith("kWh 80.00 on Wed 2024-01-31 03:00; other weekdays at")
    assert row["outlier_column"] == "kWh"
    assert float(row["outlier_expected"]) == pytest.approx(20, abs=3)


def test_a_lasting_change_is_one_shift():
    values = office()
    values[WEDNESDAY:] += 12
    result = aloof.detect(series(values))
    assert found(result) == ["shift"]
    assert "rises by about 1" in found(result, "text")[0]
    assert np.abs(np.array(flagged(result)) - WEDNESDAY).min() <= 2


def test_a_passing_change_has_its_start_and_end():
    values = office()
    values[WEDNESDAY : WEDNESDAY + 48] += 20
    result = aloof.detect(series(values))
    assert found(result) == ["shift"]
    assert flagged(result) == list(range(WEDNESDAY, WEDNESDAY + 48))


def test_a_shift_that_is_undone_is_one_event():
    values = office()
    values[WEDNESDAY : WEDNESDAY + 200] += 10
    result = aloof.detect(series(values))
    assert found(result) == ["shift"]
    assert flagged(result) == pytest.approx(range(WEDNESDAY, WEDNESDAY + 200), abs=1)


def test_a_late_day_is_an_odd_shape():
    values = office()
    values[WEDNESDAY : WEDNESDAY + 24] = np.roll(values[WEDNESDAY : WEDNESDAY + 24], 4)
    assert found(aloof.detect(series(values))) == ["shape"]


def test_only_the_chosen_kinds_are_flagged():
    values = office()
    values[100:130], values[WEDNESDAY + 3] = values[99], 80
    assert flagged(aloof.detect(series(values), checks="spike")) == [WEDNESDAY + 3]
    assert flagged(aloof.detect(series(values), checks="stuck")) == list(range(100, 130))


def test_the_order_of_rows_changes_nothing():
    values = office()
    values[WEDNESDAY + 3] = 80
    order = np.random.default_rng(0).permutation(HOURS)
    table = series(values)
    assert_array_equal(aloof.detect(table[order]).scores, aloof.detect(table).scores[order])


def test_a_register_is_judged_by_its_increases():
    totals = (1e9 + office().cumsum()).round(2)
    right = totals[WEDNESDAY + 10]
    totals[WEDNESDAY + 10] += 40
    result = aloof.detect(series(totals))
    assert flagged(result) == [WEDNESDAY + 10]
    row = result.to_frame().row(WEDNESDAY + 10, named=True)
    assert row["outlier_reason"].startswith("The increase in kWh")
    assert float(row["outlier_expected"]) == pytest.approx(right, abs=7)


@pytest.mark.parametrize("wrong", [2.0, 80.0])
def test_of_two_readings_at_one_time_the_wrong_one_is_flagged(wrong):
    table = series(office())
    extra = table[WEDNESDAY + 3].with_columns(kWh=wrong)
    assert flagged(aloof.detect(pl.concat([table, extra]))) == [HOURS]


def test_steps_may_be_irregular():
    values = office()
    values[WEDNESDAY + 3] = 80
    jitter = np.random.default_rng(0).integers(-900, 900, HOURS) * np.timedelta64(1, "s")
    table = pl.DataFrame({"time": stamps(HOURS) + np.timedelta64(30, "m") + jitter, "kWh": values})
    assert found(aloof.detect(table), "kind", "row") == [("spike", WEDNESDAY + 3)]


def test_hourly_readings_of_which_most_are_absent_are_still_hourly():
    table = series(office(0, 4 * HOURS)).sample(fraction=0.2, seed=0)
    result = aloof.detect(table, time="time")
    assert result.details["series"]["step"] == "1 hour"
    assert flagged(result) == []


def test_monthly_readings_are_held_to_other_years():
    months = np.arange(96)
    values = (100 + months) * (1 + 0.4 * (months % 12 == 11))
    values *= np.random.default_rng(0).lognormal(0, 0.02, 96)
    values[59] /= 1.4
    ends = (np.datetime64("2015-02") + months).astype("M8[D]") - 1
    result = aloof.detect(pl.DataFrame({"month": ends, "sales": values.round()}))
    assert found(result, "kind", "start") == [("spike", "2019-12-31")]
    assert "in December 2019; the same time in other years" in found(result, "text")[0]


def test_a_mistyped_year_is_unreadable_and_the_rest_is_still_judged():
    values, times = office(), stamps(HOURS)
    values[WEDNESDAY + 3], times[200] = 80, np.datetime64("2204-01-09T08:00")
    result = aloof.detect(pl.DataFrame({"time": times, "kWh": values}))
    assert flagged(result) == [200, WEDNESDAY + 3]
    row = result.to_frame().row(200, named=True)
    assert (row["outlier_kind"], row["outlier_expected"]) == ("unreadable", "2024-01-09 08:00:00")


def test_two_campaigns_years_apart_are_one_gap():
    early = series(office(1, 168), start="2017-01-02")
    assert found(aloof.detect(pl.concat([early, series(office(2, 2 * HOURS))]))) == ["missing"]


def test_an_outage_in_every_column_is_one_finding():
    columns = np.array([office(seed) * (seed + 1) for seed in range(3)])
    columns[:, WEDNESDAY + 8 : WEDNESDAY + 14] = 0
    columns[:, 200:230] = np.nan
    result = aloof.detect(series(columns[0], gas=columns[1], water=columns[2]).fill_nan(None))
    assert result.findings["rows"].to_list() == [6, 0]
    assert found(result, "text")[0].startswith("No readings for 30 hours")


def test_a_column_that_stops_is_missing():
    gas = office(1)
    gas[-100:] = np.nan
    result = aloof.detect(series(office(), gas=gas).fill_nan(None))
    assert found(result, "kind", "column") == [("missing", "gas")]


def test_many_short_gaps_are_one_finding():
    table = series(office()).filter(~pl.int_range(HOURS).is_in([70, 301, 450, 777, 905, 1200]))
    assert found(aloof.detect(table), "text")[0].startswith("6 readings missing in 6 short gaps")


def test_the_checks_across_columns_still_run():
    day, night = office(), office(1)
    total = (day + night).round(2)
    total[500] += 1
    result = aloof.detect(series(day, night=night, total=total))
    assert result.findings.select("kind", "row").row(0) == ("rule", 500)


def test_utc_times_are_judged_on_local_clocks():
    utc = pl.Series(stamps(HOURS, start="2024-03-04")).dt.replace_time_zone("UTC")
    hours = utc.dt.convert_time_zone("Europe/Berlin").dt.hour().to_numpy()
    values = 20 + 80 * ((hours >= 8) & (hours < 18)) + np.random.default_rng(0).normal(0, 2, HOURS)
    values[24 * 28 + 6] = 20  # at 08:00 in Berlin, on the day after the clocks went forward
    table = pl.DataFrame({"time": utc.dt.replace_time_zone(None), "kWh": values})
    result = aloof.detect(table, timezone="Europe/Berlin")
    assert found(result, "kind", "start") == [("spike", "2024-04-01T06:00:00")]
    assert "on Mon 2024-04-01 08:00" in found(result, "text")[0]


def sound_series():
    random, hours, days = np.random.default_rng(5), np.arange(HOURS), np.arange(730)
    weekday, time = pl.col("time").dt.weekday(), pl.col("time")
    local = time.dt.replace_time_zone("UTC").dt.convert_time_zone("America/Chicago")
    daily = series(random.normal(100, 4, 730), "1d")
    yield "trend", series(office() + hours / 20)
    yield "walk", series(random.normal(size=HOURS).cumsum())
    yield "counts", series(random.poisson(office_load() / 5))
    yield "rare counts", series(random.poisson(0.3, 730), "1d")
    yield "rounded", series(np.round(20 + 2 * np.sin(hours / 3.82) + random.normal(0, 0.3, HOURS)))
    yield "zero at night", series((office_load() - 20).round(6) * random.lognormal(0, 0.1, HOURS))
    yield "seasons", series(100 + 40 * np.sin(days / 58) + random.normal(0, 3, 730), "1d")
    yield "weekends off", daily.filter(weekday < 6)
    yield "office hours", series(office()).filter(weekday < 6, time.dt.hour().is_between(8, 17))
    yield "month end", daily.with_columns(pl.col("kWh") + 80 * (time.dt.month_end() == time))
    for start in ("2024-02-12", "2024-10-07"):
        table = series(random.normal(50, 2, HOURS), start=start)
        yield "clocks change", table.with_columns(local.dt.replace_time_zone(None))


@pytest.mark.parametrize("table", [pytest.param(t, id=name) for name, t in sound_series()])
def test_a_sound_series_has_no_findings(table):
    result = aloof.detect(table)
    assert "series" in result.details
    assert found(result, "text") == []


@pytest.mark.parametrize("wild", [1e300, -1e300, np.inf])
def test_a_wild_value_hides_nothing(wild):
    values = office()
    values[100], values[WEDNESDAY + 3] = wild, 80
    result = aloof.detect(series(values))
    assert flagged(result) == [100, WEDNESDAY + 3]
    assert np.isfinite(result.scores).all()
