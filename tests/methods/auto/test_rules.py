import numpy as np
import pytest

from support.checks import Checked

ROWS = 600


@pytest.fixture
def random():
    return np.random.default_rng(7)


def money(random, rows=ROWS, size=3.0):
    return random.lognormal(size, 0.8, rows).round(2)


def counts(random, rows=ROWS):
    return random.integers(1, 30, rows).astype(float)


def sometimes(random, values, share):
    return np.where(random.random(len(values)) < share, values, 0.0)


def days(numbers):
    return np.datetime64("2024-01-01") + np.asarray(numbers).astype("timedelta64[D]")


def ledger(random, rows=ROWS):
    quantity, price = counts(random, rows), money(random, rows)
    return {"quantity": quantity, "price": price, "total": (quantity * price).round(2)}


def test_a_ledger_has_one_rule_and_one_wrong_row(random):
    data = ledger(random)
    data["quantity"][0], data["price"][0], data["total"][0] = 21, 23.99, 604.55
    checked = Checked(data, "rule")
    assert checked.rules == {"quantity x price = total"}
    assert checked.flagged == [0]
    (diagnosis,) = checked.diagnoses
    assert diagnosis.reason == "total 604.55; quantity x price = 503.79"
    assert diagnosis.problem == "breaks the rule that quantity x price = total"
    assert diagnosis.blamed[0][:2] == (2, pytest.approx(503.79))


FORMULAS = {
    "a + b = y": lambda a, b, n, r: a + b,
    "a + b + n = y": lambda a, b, n, r: a + b + n,
    "1.08 x a = y": lambda a, b, n, r: (1.08 * a).round(2),
    "1.8 x a + 32 = y": lambda a, b, n, r: (1.8 * a + 32).round(1),
    "(a + b) / 3 = y": lambda a, b, n, r: ((a + b) / 3).round(2),
    "a / n = y": lambda a, b, n, r: (a / n).round(3),
    "100 x a / b = y": lambda a, b, n, r: np.floor(1000 * a / b) / 10,
    "a / r^2 = y": lambda a, b, n, r: (a / r**2).round(1),
    "a x n x r = y": lambda a, b, n, r: (a * n * r).round(2),
    "a x n + b = y": lambda a, b, n, r: (a * n + b).round(2),
    "a x n x (1 - r) = y": lambda a, b, n, r: (a * n * (1 - r)).round(2),
    "n x (a + b) = y": lambda a, b, n, r: (n * (a + b)).round(2),
}


@pytest.mark.parametrize("rule", FORMULAS)
def test_each_form_is_stated_once_and_its_breaks_are_found(random, rule):
    data = {"a": money(random), "b": money(random), "n": counts(random)}
    data["r"] = random.integers(5, 40, ROWS) / 100
    data["y"] = FORMULAS[rule](**data)
    data["y"][:5] = 99_999
    checked = Checked(data, "rule")
    assert checked.rules == {rule}
    assert checked.flagged == [0, 1, 2, 3, 4]
    assert checked.blamed == ["y"] * 5


def test_a_balance_is_carried_forward(random):
    data = {"opening": money(random, size=7), "paid": money(random), "drawn": money(random, size=4)}
    data["closing"] = (data["opening"] + data["paid"] - data["drawn"]).round(2)
    data["drawn"][3] += 0.1
    checked = Checked(data, "rule")
    assert len(checked.rules) == 1
    assert checked.flagged == [3]


@pytest.mark.parametrize("empty", [0.0, np.nan])
@pytest.mark.parametrize(
    "shares", [(0.1, 0.1, 0.1, 0.1), (1, 0.5, 0.02, 0.002), (0.04, 0.03, 0.02)]
)
def test_a_sum_of_mostly_zero_columns_keeps_its_rarest_term(random, shares, empty):
    data = {f"c{i}": sometimes(random, money(random, 2000), s) for i, s in enumerate(shares)}
    total = sum(data.values()).round(2)
    total[wrong := total.argmax()] += 5
    data = {name: np.where(values == 0, empty, values) for name, values in data.items()}
    checked = Checked(data | {"total": total}, "rule")
    assert checked.rules == {" + ".join(data) + " = total"}
    assert checked.flagged == [wrong]


def test_a_term_that_the_sample_never_saw_is_no_break(random):
    data = {"a": money(random), "b": money(random), "fee": np.zeros(ROWS)}
    unseen = np.random.default_rng(0).permutation(ROWS)[-1]
    data["fee"][unseen] = 7.5
    checked = Checked(data | {"total": sum(data.values()).round(2)}, "rule", sample_size=300)
    assert checked.rules == {"a + b = total"}
    assert checked.flagged == []


def test_many_small_counts_add_up(random):
    data = {f"q{i:02}": random.integers(1, 6, ROWS) for i in range(20)}
    total = sum(data.values())
    total[9] += 1
    assert Checked(data | {"score": total}, "rule").flagged == [9]


def test_a_rare_discount_lengthens_the_rule(random):
    data = ledger(random)
    data["discount"] = sometimes(random, random.choice([5.0, 10, 15], ROWS), 0.02)
    data["total"] = (data["total"] * (1 - data["discount"] / 100)).round(2)
    checked = Checked(data, "rule")
    assert checked.rules == {"quantity x price x (1 - discount / 100) = total"}
    assert checked.flagged == []


@pytest.mark.parametrize("count", [60, 150])
def test_many_totals_in_cents_do_not_unseat_the_rule(random, count):
    data = ledger(random)
    data["total"][:count] *= 100
    assert Checked(data, "rule").flagged == list(range(count))


def test_a_relation_that_many_rows_lack_is_no_rule(random):
    data = ledger(random)
    data["total"][:90] += money(random, 90)
    assert Checked(data, "rule").rules == set()


def test_the_rest_of_the_row_helps_to_place_the_blame(random):
    shop = random.integers(0, 4, ROWS)
    data = {"shop": [f"shop {s}" for s in shop], "code": [f"code {s}" for s in shop]}
    data["size"] = (100 * shop + random.normal(0, 5, ROWS)).round()
    first, second = np.flatnonzero(shop == 0)[:2]
    data["shop"][first], data["code"][second] = "shop 3", "code 3"
    checked = Checked(data, "rule", "value")
    blamed = dict(zip(checked.flagged, checked.blamed, strict=True))
    assert (blamed[first], blamed[second]) == ("shop", "code")


def test_a_kind_of_row_is_exempt(random):
    data = ledger(random) | {"kind": ["gift"] * 20 + ["sale"] * (ROWS - 20)}
    data["total"][:21] = 0
    checked = Checked(data, "rule")
    assert checked.rules == {"quantity x price = total, unless kind is gift"}
    assert checked.flagged == [20]


def test_rules_that_follow_from_others_are_left_out_and_the_rest_place_the_blame(random):
    data = ledger(random) | {"postage": money(random, size=1)}
    data["due"] = (data["total"] + data["postage"]).round(2)
    for row, name in enumerate(["quantity", "price", "total", "postage", "due"]):
        data[name][row] *= -1 if name == "postage" else 100
    checked = Checked(data, "rule")
    assert checked.rules == {"quantity x price = total", "total + postage = due"}
    assert checked.blamed == ["quantity", "price", "total", "postage", "due"]


@pytest.mark.parametrize("seed", range(6))
def test_rules_that_share_columns_are_stated_in_their_shortest_forms(seed):
    random = np.random.default_rng(seed)
    cost, bottles = money(random, size=2), counts(random)
    ml = random.choice([50.0, 375, 750, 1000, 1750], ROWS)
    price = np.floor(150 * cost + 0.5001) / 100
    data = {"cost": cost, "price": price, "bottles": bottles, "ml": ml}
    data |= {"sale": (price * bottles).round(2), "litres": ml * bottles / 1000}
    for values in data.values():
        values[random.integers(0, ROWS, 2)] *= 3
    rules = {"1.5 x cost = price", "price x bottles = sale", "bottles x ml / 1000 = litres"}
    assert Checked(data, "rule").rules == rules


def test_rounding_is_allowed_for(random):
    a, b, rate = random.lognormal(3, 1, (3, ROWS))
    data = {"a": a.round(1), "b": b.round(1), "sum": (a + b).round(1)}
    data |= {"rate": rate.round(2), "cost": (a * rate).round(2)}
    checked = Checked(data, "rule")
    assert len(checked.rules) == 2
    assert checked.flagged == []


def test_single_precision_breaks_no_rule(random):
    a, b = random.lognormal(3, 2, (2, ROWS)).astype(np.float32)
    checked = Checked({"a": a, "b": b, "product": a * b}, "rule")
    assert (checked.rules, checked.flagged) == ({"a x b = product"}, [])


def test_a_worse_break_scores_higher(random):
    data = ledger(random)
    data["total"][:3] += [1, 100, 10_000]
    assert 1 < (scores := Checked(data, "rule").scores)[0] < scores[1] < scores[2]


@pytest.mark.parametrize("rows", [12, 40, 500])
def test_there_are_no_chance_rules(random, rows):
    common = random.normal(20, 5, (rows, 1))
    tables = [
        random.normal(size=(rows, 25)).round(1),
        random.poisson(0.3, (rows, 25)),
        random.integers(1, 4, (rows, 10)),
        (common + random.normal(0, 0.3, (rows, 6))).round(1),
        (common / 5 + random.normal(0, 0.3, (rows, 6))).round(),
        random.lognormal(size=(rows, 20)).round(2) * (random.random((rows, 20)) < 0.05),
    ]
    for table in tables:
        assert Checked(table, "rule").rules == set()


def test_a_rule_is_found_among_many_columns(random):
    data = {f"noise{i}": money(random) for i in range(300)} | ledger(random)
    data["sum"] = (data["noise1"] + data["noise77"] + data["noise200"]).round(2)
    rules = {"quantity x price = total", "noise1 + noise77 + noise200 = sum"}
    assert Checked(data, "rule").rules == rules


def test_the_order_of_columns_changes_no_score(random):
    data = ledger(random) | {"tax": money(random)}
    data |= {"copy": data["total"].copy(), "due": (data["total"] + data["tax"]).round(2)}
    for row, name in enumerate(data):
        data[name][row] *= 3
    backwards = dict(reversed(data.items()))
    assert np.array_equal(Checked(data, "rule").scores, Checked(backwards, "rule").scores)


def places(random):
    town = random.integers(0, 24, ROWS)
    return {
        "town": [f"town {chr(65 + t)}" for t in town],
        "county": [f"county {t // 3}" for t in town],
        "state": [f"state {t // 12}" for t in town],
        "colour": random.choice(["red", "green", "blue"], ROWS).tolist(),
    }


def test_lookups_are_stated_in_short_steps(random):
    data = places(random)
    row = data["town"].index("town A")
    data["county"][row] = "county 7"
    checked = Checked(data, "rule")
    assert checked.rules == {"town fixes county", "county fixes state"}
    assert (checked.flagged, checked.blamed) == ([row], ["county"])
    assert checked.columns[1].show(checked.diagnoses[0].blamed[0].expected) == "county 0"


def test_a_new_key_breaks_no_lookup(random):
    later = {"town": ["new", "town A"], "county": ["county 1"] * 2, "state": ["state 0"] * 2}
    assert Checked(places(random), "rule").later(later | {"colour": ["red"] * 2}).flagged == [1]


def test_a_price_that_changed_breaks_no_lookup(random):
    item = random.integers(0, 10, ROWS)
    price = item + 0.99 + (item < 5) * (np.arange(ROWS) < 60)
    assert Checked({"item": [f"item {i}" for i in item], "price": price}, "rule").flagged == []


def test_one_date_comes_before_another(random):
    ordered = random.integers(0, 300, ROWS)
    shipped = ordered + random.integers(0, 9, ROWS)
    arrived = shipped + random.integers(1, 5, ROWS)
    ordered[4], shipped[4], arrived[4] = 60, 31, 64
    data = {"ordered": days(ordered), "shipped": days(shipped), "arrived": days(arrived)}
    checked = Checked(data, "rule")
    assert checked.rules == {"shipped is not before ordered", "arrived is not before shipped"}
    assert checked.flagged == [4]
    assert checked.diagnoses[0].reason == "shipped 2024-02-01 is before ordered 2024-03-01"


def test_a_delay_that_is_sometimes_negative_is_no_rule(random):
    planned = random.integers(0, 300, 3000)
    actual = planned + random.normal(10, 4.5, 3000).round().astype(int)
    assert Checked({"planned": days(planned), "actual": days(actual)}, "rule").rules == set()


def test_dates_and_lengths_of_time_add_up(random):
    start, nights = random.integers(0, 300, ROWS), random.integers(1, 15, ROWS)
    data = {"start": days(start), "nights": nights, "end": days(start + nights)}
    nights[2] += 1
    checked = Checked(data, "rule")
    assert "start + nights days = end" in checked.rules
    assert checked.flagged == [2]
    assert Checked({"sent": days(start), "due": days(start + 30)}, "rule").rules == {
        "sent + 30 days = due"
    }


def test_extreme_values_give_finite_scores(random):
    data = ledger(random)
    data["price"][:3], data["total"][3] = [1e308, -1e308, 0], 1e300
    checked = Checked(data, "rule")
    assert np.isfinite(checked.scores).all()
    assert checked.blamed == ["price", "price", "price", "total"]


def test_the_reason_names_a_blamed_cell_that_the_rule_does_not_work_out(random):
    quantity, price = random.integers(1, 9, 500), random.uniform(5, 20, 500).round(2)
    quantity[0], price[0] = 4, 12.5
    total = (quantity * price).round(2)
    price[0] = 1250
    checked = Checked({"quantity": quantity, "price": price, "total": total}, "rule", "value")
    assert checked.diagnoses[0].reason == (
        "total 50.00; quantity x price = 5000.00. "
        "The likelier error is price 1250.00; expected 12.50"
    )
