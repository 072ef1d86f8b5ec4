import numpy as np
import pytest

from aloof.methods.auto.duplicates import DuplicateCheck, row_keys
from support.checks import Checked


@pytest.fixture
def random():
    return np.random.default_rng(5)


def duplicates(data, sample_size=None, derived=()):
    checked = Checked(data, sample_size=sample_size)
    _, first, inverse = np.unique(row_keys(checked.rows), return_index=True, return_inverse=True)
    firsts = first[inverse]
    positions = np.flatnonzero(firsts != np.arange(len(firsts)))
    check = DuplicateCheck.learn(checked.sample, checked.context, derived)
    event = check and check.find(checked.rows[positions], positions, firsts[positions])
    return event.rows.tolist() if event else []


def payments(random, rows):
    return {
        "day": np.datetime64("2024-01-01") + random.integers(0, 365, rows),
        "shop": random.choice(list("ABCDEFGH"), rows),
        "amount": random.lognormal(4, 1, rows).round(2),
    }


def with_copies(data, rows):
    return {name: np.append(values, values[rows]) for name, values in data.items()}


def test_keys_are_equal_just_where_rows_are(random):
    rows = random.choice([0.0, -0.0, 1, 2, -1, 0.5, np.nan, -np.nan, np.inf], (5000, 4))
    plain = np.nan_to_num(rows + 0.0, nan=77)
    _, by_key = np.unique(row_keys(rows), return_inverse=True)
    _, by_row = np.unique(plain, axis=0, return_inverse=True)
    assert len(set(zip(by_key, by_row, strict=True))) == by_key.max() + 1 == by_row.max() + 1


@pytest.mark.parametrize("rows", [60, 1000])
def test_the_later_copy_is_flagged(random, rows):
    assert duplicates(with_copies(payments(random, rows), [3, 40])) == [rows, rows + 1]


def test_copies_are_found_though_the_sample_has_none(random):
    data = payments(random, 20_000) | {"weight": random.normal(size=20_000).round(3)}
    assert duplicates(with_copies(data, [3, 40]), sample_size=2000) == [20_000, 20_001]


def test_a_table_that_was_pasted_twice_is_found(random):
    data = {name: random.normal(size=200).round(3) for name in "abc"}
    assert duplicates(with_copies(data, slice(None))) == list(range(200, 400))


def test_a_common_charge_may_repeat_and_a_rare_one_may_not(random):
    data = payments(random, 3000)
    data["shop"][:1000], data["amount"][:1000] = "A", 3.62
    assert duplicates(with_copies(data, [2000, 2001, 2002])) == [3000, 3001, 3002]


@pytest.mark.parametrize("sample_size", [None, 2000])
def test_copies_by_chance_are_not_flagged(random, sample_size):
    rows = 20_000
    day = payments(random, rows)["day"]
    quantity, price = random.integers(1, 30, rows), random.integers(100, 400, rows) / 100
    mostly_zero = random.lognormal(size=(rows, 5)) * (random.random((rows, 5)) < 0.1)
    tables = [
        random.normal(size=(rows, 2)).round(2),
        random.normal(size=(rows, 3)).round(2),
        random.poisson(3, (rows, 8)),
        mostly_zero,
        {"day": day, "a": mostly_zero[:, 0], "b": mostly_zero[:, 1]},
        {"day": day, "price": price, "band": price // 0.1},
    ]
    for table in tables:
        assert duplicates(table, sample_size) == []
    ledger = {"day": day, "quantity": quantity, "price": price, "total": quantity * price}
    assert duplicates(ledger, sample_size, derived=[3]) == []
