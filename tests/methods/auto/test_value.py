"""The value check finds a wrong cell, says what it should be, and is quiet otherwise."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import aloof
from support.birds import birds, with_cell
from support.checks import Checked

FLIPPER, MASS = "Flipper (mm)", "Mass (g)"


def checked(data):
    return Checked(data, "value")


def reasons(data):
    return [diagnosis.reason for diagnosis in checked(data).diagnoses]


def generator(seed=0):
    return np.random.default_rng(seed)


def test_two_wild_prices_do_not_vouch_for_each_other():
    price = np.full(200, 19.99)
    price[[10, 50]] = 1999
    found = checked({"price": price, "weight": generator().normal(20, 2, 200).round(1)})
    assert found.flagged == [10, 50]
    assert found.diagnoses[0].reason == "price 1999.00; usually 19.99"
    assert found.problems == {"price is higher than usual"}


@pytest.mark.parametrize(("usual", "inexact"), [(0.3, 0.1 + 0.2), (0.0, 0.1 + 0.2 - 0.3)])
def test_a_computers_rounding_is_not_odd(usual, inexact):
    share = [inexact] + [usual] * 4999
    assert checked({"share": share, "other": generator().random(5000)}).flagged == []


def test_a_huge_payment_is_flagged_although_other_large_ones_lead_up_to_it():
    large = [31_400_000, 2_500_000, 1_300_000, 800_000, 650_000, 500_000, 350_000, 250_000]
    found = checked({"amount": np.r_[large, generator().lognormal(5.7, 1.1, 55).round(2)]})
    assert found.flagged[0] == found.scores.argmax() == 0
    assert set(found.flagged) <= set(range(len(large)))


def test_a_worse_fault_scores_higher_and_is_held_to_the_usual_range():
    amounts = generator().lognormal(5, 1.5, 1000).round(2)
    found = checked({"Amount": np.r_[26e6, -2500, amounts]})
    assert found.flagged == [0, 1]
    assert found.scores[0] > found.scores[1]
    blame = found.diagnoses[0].blamed[0]
    assert [blame.low, blame.high] == pytest.approx(np.quantile(amounts, [0.05, 0.95]), rel=0.1)


def test_scores_rise_with_the_size_of_the_fault():
    found = checked({"x": generator().normal(100, 5, 2000)})
    scores = found.later({"x": [100, 115, 140, 200, 1e3, 1e5, 1e9, 1e50]}).scores
    assert (np.diff(scores) > 0).all()
    assert found.flagged == [2, 3, 4, 5, 6, 7]


def test_a_combination_of_common_categories_that_never_occurs():
    kinds = generator().integers(3, size=300)
    table = pl.DataFrame(
        {
            "vehicle": np.array(["bus", "boat", "train"])[kinds],
            "fuel": np.array(["gas", "oil", "grid"])[kinds],
            "way": np.array(["road", "water", "rail"])[kinds],
            "colour": generator(1).choice(["red", "blue", "grey"], 300),
        }
    )
    boat = int(np.argmax(kinds == 1))
    found = checked(with_cell(table, boat, "way", "rail"))
    assert found.flagged == [boat]
    assert found.diagnoses[0].reason in (
        "way rail; expected water for vehicle boat",
        "way rail; expected water for fuel oil",
    )


def test_the_rows_on_either_side_of_a_wide_gap_are_told_apart():
    for seed in range(5):
        city = np.resize(["Boston", "Denver"], 1000)
        weight = generator(seed).uniform(10, 13, 1000).round(2) + 20 * (city == "Denver")
        assert checked({"city": city, "weight": weight}).flagged == []


def test_a_value_that_is_only_wrong_for_its_kind_names_the_kind():
    weather = np.resize(["Clear", "Fog"], 600)
    sight = generator().normal(np.where(weather == "Clear", 30, 2), 0.5).round(1)
    speed = generator(1).normal(np.where(weather == "Clear", 100, 40), 12).round()
    sight[0] = 12.0
    found = checked({"weather": weather, "sight": sight, "speed": speed})
    ((blame,),) = (diagnosis.blamed for diagnosis in found.diagnoses)
    assert found.flagged == [0]
    assert 28.5 < blame.low < blame.expected < blame.high < 31.5
    assert found.diagnoses[0].reason.startswith(
        f"sight 12.0; expected {blame.low} to {blame.high} for weather Clear"
    )


def test_a_product_that_holds_only_roughly_gives_the_expected_value():
    length, width = generator().lognormal(1, 0.5, (2, 1000))
    weight = length * width * generator(1).lognormal(0, 0.02, 1000)
    found = checked({"length": length, "width": width, "weight": weight})
    found.later({"length": [3.0, 3.0], "width": [2.0, 2.0], "weight": [6.1, 600]})
    assert found.flagged == [1] and found.blamed == ["weight"]
    assert found.diagnoses[0].blamed[0].expected == pytest.approx(6, rel=0.02)


def test_a_term_that_is_nearly_always_zero_is_part_of_the_sum():
    random = generator()
    parts = random.integers(300, 2000, (14, 2000)).astype(float)
    parts[2] *= random.random(2000) < 0.01
    table = {f"part {n}": part for n, part in enumerate(parts)} | {"total": parts[:3].sum(axis=0)}
    assert checked(table).flagged == []


def test_two_wrong_cells_are_both_named_and_neither_is_grounds_for_the_other():
    table = with_cell(with_cell(birds(seed=1), 3, MASS, 370_000.0), 3, FLIPPER, 19.0)
    found = checked(table)
    (diagnosis,) = found.diagnoses
    assert {found.columns[blame.column].name for blame in diagnosis.blamed} == {MASS, FLIPPER}
    assert ". Also " in diagnosis.reason
    assert diagnosis.reason.count(MASS) == diagnosis.reason.count(FLIPPER) == 1


def test_a_tenfold_cell_is_named_beside_a_worse_one():
    found = checked(with_cell(with_cell(birds(), 3, MASS, 37_000.0), 3, FLIPPER, 19.0))
    (diagnosis,) = found.suite.diagnose(found.rows[[3]], found.columns)
    assert {found.columns[blame.column].name for blame in diagnosis.blamed} == {MASS, FLIPPER}


def test_of_two_cells_that_disagree_the_one_that_the_rest_contradicts_is_blamed():
    found = checked(with_cell(with_cell(birds(), 0, FLIPPER, 222.0), 0, "Island", "Rock"))
    (diagnosis,) = found.suite.diagnose(found.rows[[0]], found.columns)
    assert diagnosis.reason.startswith(f"{FLIPPER} 222; expected 18")


def test_it_admits_when_either_of_two_columns_could_be_wrong():
    energy = generator().uniform(100, 900, 1000)
    cost = energy / 5 + generator(1).normal(0, 1, 1000)
    energy[0], cost[0] = 300, 140
    found = checked({"energy": energy, "cost": cost})
    (diagnosis,) = found.diagnoses
    assert {diagnosis.blamed[0].column, diagnosis.or_else} == {0, 1}
    assert diagnosis.reason.endswith(f"(or else {found.columns[diagnosis.or_else].name} is off)")


def test_an_ordinary_row_has_no_reason():
    found = checked(birds())
    assert found.suite.diagnose(found.rows[[found.scores.argmin()]], found.columns)[0].reason == ""


@pytest.mark.parametrize(("rows", "segment"), [(12_000, 24), (600, 6)])
def test_a_small_segment_is_explained_by_its_category(rows, segment):
    kind = generator().choice(["shop", "web"], rows).astype("U9")
    amount = generator(1).lognormal(4, 0.5, rows).round(2)
    kind[:segment], amount[:segment] = "wholesale", generator(2).uniform(2000, 5000, segment)
    amount[-1] = 90_000
    assert checked({"kind": kind, "amount": amount}).flagged == [rows - 1]


def test_a_column_that_was_constant_is_still_checked():
    found = checked({"volts": generator().normal(230, 0.5, 60).round(1), "errors": [0] * 60})
    found.later({"volts": [230.0, 230.0], "errors": [0, 500]})
    assert found.flagged == [1]
    assert found.diagnoses[0].reason == "errors 500; usually 0"


def test_a_few_minus_signs_are_flagged_but_not_a_tail_that_crosses_zero():
    fares = generator().lognormal(2.5, 0.5, 6000).round(2)
    fares[:8] *= -1
    assert checked({"fare": fares}).flagged == list(range(8))
    assert checked({"balance": generator().normal(2.5, 1, 2000)}).flagged == []


def test_an_empty_cell_is_no_fault_and_spoils_no_other():
    table = birds(1000)
    found = checked(table)
    for name in table.columns:
        emptied = table[:200].with_columns(pl.lit(None, table[name].dtype).alias(name))
        assert found.later(emptied).flagged == []


def trips(start, seed=0):
    random = generator(seed)
    miles = random.lognormal(1, 0.6, 1500).round(2)
    minutes = miles * 5 * random.lognormal(0, 0.2, 1500)
    begun = [start + timedelta(minutes=int(m)) for m in random.integers(40_000, size=1500)]
    ended = [at + timedelta(seconds=int(60 * m)) for at, m in zip(begun, minutes, strict=True)]
    return pl.DataFrame({"end": ended, "miles": miles, "start": begun})


def test_two_times_give_a_duration():
    table = trips(datetime(2024, 3, 1))
    true_end = table["end"][7]
    found = checked(with_cell(table, 7, "end", true_end + timedelta(hours=23)))
    (diagnosis,) = found.diagnoses
    assert found.flagged == [7] and found.blamed == ["end"]
    assert diagnosis.reason.startswith("start to end: 23 h; expected ")
    expected = datetime(1970, 1, 1) + timedelta(days=diagnosis.blamed[0].expected)
    assert abs(expected - true_end) < timedelta(minutes=10)


def test_a_later_months_dates_are_not_odd():
    assert checked(trips(datetime(2024, 3, 1))).later(trips(datetime(2024, 9, 1), 1)).flagged == []


def test_a_date_predicts_nothing_beyond_the_fitted_dates():
    def days(first):
        return [datetime(2024, 1, 1) + timedelta(days=first + day) for day in range(730)]

    load = 100 + 50 * np.sin(np.arange(730) / 58) + generator().normal(0, 1, 730)
    found = checked({"day": days(0), "load": load})
    assert found.later({"day": days(730), "load": load}).flagged == []


def test_groups_put_faults_on_one_scale():
    steady, varied = [51.29] * 7 + [51.3, 76.95], [218, 300, 250, 270, 240, 290, 230, 260, 121_930]
    table = {"vendor": ["A"] * 9 + ["B"] * 9, "Amount": steady + varied}
    result = aloof.detect(table, by="vendor", checks="value")
    assert result.is_outlier[17] and result.scores[17] > result.scores[8] + 0.5
    assert result.explain(17).text.endswith("for vendor B")


def test_a_row_is_held_to_its_group_or_else_to_the_whole_table():
    random = generator()
    shops = np.repeat(np.arange(150), 12)
    levels = random.lognormal(5, 1, 150)
    table = {
        "shop": [f"s{n}" for n in shops],
        "sales": levels[shops] * random.normal(1, 0.03, 1800),
    }
    model = aloof.detect(table, by="shop", checks="value").model
    later = {"shop": ["s0", "s0", "new", "new"], "sales": [levels[0], 3 * levels[0], 150.0, 1e9]}
    result = model.score(later)
    assert result.is_outlier.tolist() == [False, True, False, True]
    assert result.explain(1).text.endswith("for shop s0")
    assert "usually" in result.explain(3).text


CLEAN = {
    "normal": lambda random, shape: random.normal(size=shape),
    "lognormal": lambda random, shape: random.lognormal(3, 1.5, shape).round(2),
    "uniform": lambda random, shape: random.random(shape),
    "counts": lambda random, shape: random.poisson(4, shape),
    "mostly zero": lambda random, shape: (
        (random.random(shape) < 0.1) * random.lognormal(size=shape)
    ),
}


@pytest.mark.parametrize("kind", CLEAN)
def test_clean_rows_are_left_alone(kind):
    tables = [CLEAN[kind](generator(width), (2000, width)) for width in (1, 2, 5, 20)]
    assert sum(len(checked(table).flagged) for table in tables) <= 0.0005 * 8000


@pytest.mark.parametrize("width", [1, 10, 50])
def test_seven_sigma_in_a_normal_column_is_flagged_at_any_width(width):
    rows = generator().normal(50, 5, (1000, width))
    rows[0, 0], rows[1, -1] = 85, 15
    assert checked(rows).flagged == [0, 1]


@pytest.mark.parametrize("size", [1e300, 1e-300])
def test_groups_of_extreme_numbers_get_finite_scores(size):
    table = {"group": ["a", "b", "c"] * 10, "x": size * generator().uniform(1, 2, 30)}
    assert np.isfinite(aloof.detect(table, by="group", checks="value").scores).all()


def test_a_short_table_shows_a_plain_outlier_too():
    cost = generator().normal(100, 8, 36).round()
    cost[5] = 170
    assert checked({"cost": cost, "hours": generator(1).uniform(5, 9, 36)}).flagged == [5]


def test_a_new_value_among_some_that_keep_recurring_ranks_first():
    months = generator().choice([6, 12, 24, 36, 48, 60], 4000)
    months[9] = 38
    assert checked({"months": months, "amount": generator(1).random(4000)}).scores.argmax() == 9


def test_zero_is_an_error_only_where_the_values_stay_clear_of_it():
    random = generator()
    change, spots = random.standard_t(9, 3000), random.exponential(50, 300).round(3)
    weight = random.normal(70, 9, 300).round(1)
    change += np.sign(change) / 10
    change[:20], spots[:3], weight[:2] = 0, 0, 0
    assert not set(checked({"change": change}).flagged) & set(range(20))
    assert checked({"spots": spots}).flagged == []
    assert checked({"weight": weight}).flagged == [0, 1]


def test_a_longer_table_needs_higher_odds():
    rows = generator().normal(size=(40_000, 2))
    short, long = (Checked(part, "value", sample_size=1000) for part in (rows[:1000], rows))
    assert long.suite.checks[0].cut > 1.5 * short.suite.checks[0].cut


@pytest.mark.parametrize("wild", [1e300, -1e300, 1e-300])
def test_extreme_numbers_get_finite_scores(wild):
    table = with_cell(birds(seed=1), 5, FLIPPER, wild)
    found = checked(table)
    assert np.isfinite(found.scores).all() and found.blamed == [FLIPPER]
