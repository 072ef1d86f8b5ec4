import numpy as np
import polars as pl
import pytest

import aloof
from support.readings import codes, flagged, fleet, fleet_values, found, office, series, stamps

# Recognition does not depend on which checks run, and these are the quickest.
QUICK = {"checks": ["spike", "missing"]}


def layout(table, **options):
    details = aloof.detect(table, **QUICK | options).details.get("series")
    return details and (details["time"], details["entity"], details["measures"])


def test_a_series_is_recognised_and_the_note_says_so():
    result = aloof.detect(series(office()))
    assert result.details["series"]["period"] == "1 day"
    assert any("a series in 'time', with a step of 1 hour" in note for note in result.notes)


def test_time_can_be_refused():
    values = office()
    values[24 * 30 + 3] = 80
    assert flagged(aloof.detect(series(values), time=False)) == []
    assert flagged(aloof.detect(series(values))) == [24 * 30 + 3]


def test_a_fleets_entity_is_found_among_other_categories():
    table = fleet(fleet_values(6, 100))
    table = table.select(pl.Series("quality", np.resize(["good", "good", "fair"], 600)), pl.all())
    assert layout(table.sample(fraction=1, shuffle=True, seed=0)) == (["time"], ["meter"], ["kWh"])


def test_an_entity_may_be_two_columns_or_a_number():
    table, number = fleet(fleet_values(6, 100)), np.repeat(np.arange(6), 100)
    pair = table.drop("meter").with_columns(
        site=pl.Series(np.array(["a", "b"])[number // 3]),
        floor=pl.Series(np.array(["x", "y", "z"])[number % 3]),
    )
    assert layout(pair)[1] == ["site", "floor"]
    assert layout(pair, by="site")[1] == ["site", "floor"]
    assert layout(table.with_columns(meter=pl.Series(number * 7)))[1:] == (["meter"], ["kWh"])


def test_meters_that_are_read_in_turn_are_a_fleet():
    table = series(office()[:600], "1m", meter=np.resize(["a", "b", "c", "d", "e"], 600))
    assert layout(table)[1] == ["meter"]


def test_the_parts_of_the_date_are_neither_an_entity_nor_measures():
    time = pl.col("time").dt
    table = series(office()[:800], "1d").with_columns(day=time.strftime("%A"), month=time.month())
    assert layout(table) == (["time"], [], ["kWh"])


def test_time_may_be_spread_over_columns():
    time, table = pl.col("time").dt, series(office()[:200])
    date = time.date().alias("date")
    assert layout(table.select(date, time.time(), "kWh"))[0] == ["date", "time"]
    assert layout(table.select(date, "kWh", hour=time.hour()))[0] == ["date", "hour"]
    parts = table.select("kWh", y=time.year(), m=time.month(), d=time.day(), h=time.hour())
    assert aloof.detect(parts, time="y,m,d,h", **QUICK).details["series"]["step"] == "1 hour"


@pytest.mark.parametrize("resolution", [1, 60, 86_400])
@pytest.mark.parametrize("rows", [40, 3000])
def test_a_ledger_is_not_a_series(rows, resolution):
    random = np.random.default_rng(rows)
    seconds = np.sort(random.integers(0, 30 * 86_400, rows)) // resolution * resolution
    ledger = {
        "time": np.datetime64("2024-01-01", "ms") + seconds * np.timedelta64(1, "s"),
        "shop": random.choice(list("abcdefgh"), rows),
        "items": random.integers(1, 9, rows),
        "amount": random.lognormal(3, 1, rows).round(2),
    }
    assert layout(pl.DataFrame(ledger)) is None


def test_checks_for_a_series_say_when_there_is_none():
    assert "not-a-series" in codes(aloof.detect(series(office()).drop("time"), **QUICK))


def test_time_may_be_plain_numbers():
    values = np.sin(np.arange(2000) * np.pi / 25) + np.random.default_rng(0).normal(0, 0.05, 2000)
    values[700] += 0.9
    result = aloof.detect(pl.DataFrame({"t": np.arange(2000) / 10, "x": values}), time="t")
    assert found(result, "kind", "start") == [("spike", "70")]
    assert result.details["series"]["period"] == "50 readings"


def test_a_column_of_years_is_the_time_of_a_lone_series_only():
    table = pl.DataFrame({"year": 1900 + np.arange(100), "yield": office()[:100]})
    assert layout(table) == (["year"], [], ["yield"])
    assert layout(pl.concat(table.with_columns(land=pl.lit(name)) for name in "ab")) is None


def test_a_period_can_be_given():
    for period in ("week", "7d", 168):
        details = aloof.detect(series(office()), period=period, **QUICK).details
        assert details["series"]["period"] == "1 week"


def test_a_short_series_gets_the_checks_of_a_table():
    values = office()[:20] % 5 + 20
    values[7] = 900
    result = aloof.detect(series(values))
    assert flagged(result) == [7]
    assert "short-series" in codes(result) and "series" not in result.details


def test_a_short_series_in_a_fleet_gets_them_too():
    late = pl.DataFrame({"meter": "new", "time": stamps(5), "kWh": [200.0, 210, 9e5, 190, 205]})
    result = aloof.detect(pl.concat([fleet(fleet_values(5, 200)), late]))
    assert result.scores.argmax() == 1002 and result.is_outlier[1002]
    assert any("1 of 6 series has fewer than 30" in note for note in result.notes)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time": "meter"}, "'meter' holds no dates, times or numbers"),
        ({"time": "when"}, "no such column"),
        ({"time": ["time", "kWh"]}, "do not make a time"),
        ({"time": "kWh"}, "no column holds numbers to follow"),
        ({"time": True}, "must name the column"),
        ({"period": "fortnightly"}, "must be a number of readings"),
        ({"period": "10min"}, "too short for readings that come every hour"),
        ({"timezone": "Mars/Olympus"}, "such as Europe/Berlin"),
        ({"time": False, "period": 24}, "there can be no"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(aloof.AloofError, match=message):
        aloof.detect(fleet(fleet_values(2, 60)), **QUICK | options)
