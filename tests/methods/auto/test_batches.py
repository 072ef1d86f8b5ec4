import numpy as np
import pytest

from support.checks import Checked

ROWS = 1000


@pytest.fixture
def random():
    return np.random.default_rng(3)


@pytest.fixture
def data(random):
    return {
        "amount": random.lognormal(4, 0.9, ROWS).round(2),
        "age": random.normal(45, 10, ROWS).round(),
        "temp": random.normal(20, 2, ROWS).round(1),
    }


FAULTS = {
    "temp is -200, which seems to mean missing": ("temp", lambda x: -200),
    "age is 999, which seems to mean missing": ("age", lambda x: 999),
    "age is -1, which seems to mean missing": ("age", lambda x: -1),
    "age is 0, which seems to mean missing": ("age", lambda x: 0),
    "amount is 9999, which seems to mean missing": ("amount", lambda x: 9999),
    "temp is 6553.5, which seems to mean missing": ("temp", lambda x: 6553.5),
    "temp is 1,000 times too large, as if in another unit": ("temp", lambda x: x * 1000),
    "amount is 1,000 times too small, as if in another unit": ("amount", lambda x: x / 1000),
    "temp is in Fahrenheit, among values in Celsius": ("temp", lambda x: (1.8 * x + 32).round(1)),
}


@pytest.mark.parametrize("count", [30, 150, 300])
@pytest.mark.parametrize("problem", FAULTS)
def test_a_batch_is_one_finding(data, problem, count):
    name, spoil = FAULTS[problem]
    data[name][:count] = spoil(data[name][:count])
    checked = Checked(data, "batch")
    assert len(set(checked.flagged) ^ set(range(count))) <= (name == "amount")
    assert checked.problems == {problem}


@pytest.mark.parametrize("count", [30, 300])
def test_cents_are_found_though_they_overlap(data, count):
    data["amount"][:count] *= 100
    checked = Checked(data, "batch")
    assert len(set(checked.flagged) ^ set(range(count))) <= count / 5
    assert checked.problems == {"amount is 100 times too large, as if in another unit"}


def test_the_expected_value_is_converted(data):
    data["temp"][:150] = (1.8 * data["temp"][:150] + 32).round(1)
    data["temp"][0] = 68
    diagnosis = Checked(data, "batch").diagnoses[0]
    assert diagnosis.reason == "temp 68.0 is in Fahrenheit, among values in Celsius; expected 20.0"
    assert diagnosis.blamed[0].expected == pytest.approx(20)


def test_a_code_in_the_same_rows_of_several_columns_is_one_finding(data):
    for values in data.values():
        values[:200] = -999
    checked = Checked(data, "batch")
    assert checked.flagged == list(range(200))
    assert checked.problems == {"amount, age and temp are -999, which seems to mean missing"}
    assert np.isnan(checked.suite.checks[0].without_faults(checked.rows)).sum() == 600


def test_a_column_that_is_mostly_a_code_is_emptied_and_flags_no_row(data):
    data["temp"][:900] = -200
    checked = Checked(data, "batch")
    assert checked.flagged == []
    assert np.isnan(checked.suite.checks[0].without_faults(checked.rows)).sum() == 900


def test_a_batch_does_not_hide_a_rule(data):
    data["total"] = (data["amount"] * data["age"]).round(2)
    data["total"][:200], data["total"][200] = -999, 5
    checked = Checked(data, "batch", "rule")
    assert [diagnosis.kind for diagnosis in checked.diagnoses] == ["batch"] * 200 + ["rule"]


def test_a_date_that_means_none_is_a_batch_and_one_that_means_never_is_not(random):
    days = np.datetime64("2024-01-01") + random.integers(0, 300, (2, ROWS))
    days[0, :200], days[1, 200:400] = np.datetime64("1900-01-01"), np.datetime64("9999-12-31")
    checked = Checked({"born": days[0], "ends": days[1]}, "unreadable", "batch")
    assert checked.flagged == list(range(200))


@pytest.mark.parametrize("rows", [60, 2000])
def test_real_shapes_are_no_batches(random, rows):
    is_few = random.random(rows) < 0.15
    shapes = [
        random.lognormal(3, 1, rows).round(2) * ~is_few,
        random.lognormal(3, 1, rows).round(2) * is_few,
        random.normal(50, 5, rows).round(1) * is_few,
        np.minimum(random.lognormal(6, 0.7, rows).round(), 999),
        np.maximum(random.normal(0, 80, rows).round(), -99),
        np.where(is_few, random.normal(50, 2, rows), random.normal(20, 2, rows)).round(1),
        np.where(is_few, random.normal(900, 5, rows), random.normal(20, 2, rows)).round(1),
        random.choice([19.0, 49, 99, 199, 499, 999], rows),
        random.choice([1.0, 2, 6, 12, 24, 120], rows),
        random.integers(-1, 9, rows),
        random.poisson(4, rows),
        random.pareto(0.7, rows).round(2),
        random.lognormal(3, 2.5, rows).round(2),
        random.standard_t(2, rows).round(2),
    ]
    for shape in shapes:
        assert Checked({"value": shape}, "batch").flagged == []


def test_a_few_large_round_payments_are_not_in_another_unit(random):
    large = [3e6, 1.2e6, 900_000, 600_000, 450_000, 400_000, 300_000, 200_000, 150_000]
    amounts = np.append(large, random.lognormal(6, 1.3, 50).round(2))
    assert Checked({"amount": amounts}, "batch").flagged == []


def test_a_group_that_other_columns_explain_is_no_batch(data, random):
    data["temp"][:100] *= 1000
    data["age"][100:200] = 0
    assert Checked(data, "batch").flagged == list(range(200))
    data["kind"] = ["furnace"] * 100 + ["room"] * (ROWS - 100)
    data["height"] = random.normal(170, 10, ROWS).round()
    data["height"][100:200] -= 110
    assert Checked(data, "batch").flagged == []
