import numpy as np
import polars as pl
import pytest

from aloof.methods.drift import Profile
from aloof.table import read_table
from support.checks import as_saved, matrix_of


def orders(random, rows, month=1):
    start = np.datetime64(f"2024-{month:02}-01")
    return {
        "order_id": [f"R{month}-{row}" for row in range(rows)],
        "placed": start + random.integers(0, 28, rows),
        "month": np.full(rows, month),
        "price": random.lognormal(3, 1, rows).round(2),
        "items": random.poisson(2, rows) + 1.0,
        "refund": random.lognormal(3, 0.5, rows).round(2) * (random.random(rows) < 0.1),
        "weight": np.where(random.random(rows) < 0.3, np.nan, random.normal(5, 1, rows)),
        "errors": np.zeros(rows),
        "country": random.choice(["DE", "FR", "IT", "ES"], rows, p=[0.6, 0.2, 0.15, 0.05]),
    }


class Fitted:
    def __init__(self, data):
        self.table = read_table(pl.DataFrame(data))
        profile = Profile.learn(matrix_of(self.table), self.table.row_count, self.table.columns)
        self.profile = Profile.from_state(as_saved(profile.to_state()), len(self.table.columns))

    def drift(self, data):
        table = read_table(pl.DataFrame(data), schema=self.table.schema)
        return [event.text for event in self.profile.compare(matrix_of(table), table.columns)]


@pytest.fixture(scope="module")
def fitted():
    return Fitted(orders(np.random.default_rng(0), 3000))


@pytest.mark.parametrize("rows", [1, 5, 30, 5000])
def test_next_month_is_no_drift(fitted, rows):
    assert fitted.drift(orders(np.random.default_rng(1), rows, month=2)) == []


BROKEN = [
    ("price", lambda x: x * np.nan, "price has gone empty; it was filled in 100%"),
    ("price", lambda x: np.where(np.arange(len(x)) % 2, x, np.nan), "price is filled in 50% of"),
    ("price", lambda x: x * 0, "price is 0.00 in every row; it varied"),
    ("price", lambda x: x * 100, "price has moved: it is mostly"),
    ("weight", lambda x: x + 1.5, "weight has moved"),
    ("weight", lambda x: 5 + 4 * (x - 5), "weight has moved"),
    ("refund", lambda x: x * 100, "refund has moved, where it is not 0.00"),
    ("refund", lambda x: x * 0, "refund is 0.00 in every row"),
    ("errors", lambda x: x + np.arange(len(x)) % 3, "errors has moved: it is mostly 0 to 2, and"),
    ("country", lambda x: np.where(x == "DE", "Germany", x), "country has new categories in"),
    ("country", lambda x: np.where(x == "DE", "ES", x), "country has moved: "),
    ("country", lambda x: ["FR"] * len(x), "country is FR in every row"),
    ("order_id", lambda x: ["R0"] * len(x), "order_id is R0 in every row"),
    ("placed", lambda x: pl.Series([None] * len(x), dtype=pl.Date), "placed has gone empty"),
]


@pytest.mark.parametrize(("name", "spoil", "text"), BROKEN)
def test_each_broken_kind_is_one_finding(fitted, name, spoil, text):
    data = orders(np.random.default_rng(2), 400, month=2)
    data[name] = spoil(data[name])
    (found,) = fitted.drift(data)
    assert found.startswith(text)


@pytest.mark.parametrize("factor", [np.nan, 0, 10_000])
def test_a_gross_change_shows_in_a_short_file(fitted, factor):
    data = orders(np.random.default_rng(2), 6, month=2)
    data["price"] *= factor
    assert len(fitted.drift(data)) == 1


@pytest.mark.parametrize(("fitted_rows", "rows"), [(15, 15), (30, 1000), (1000, 8), (200, 60)])
def test_at_most_one_healthy_file_in_fifty_drifts(fitted_rows, rows):
    random = np.random.default_rng(3)
    columns = Fitted(orders(random, 50)).table.columns[3:7] * 2

    def draw(count):
        tables = [list(orders(random, count).values())[3:7] for _ in range(2)]
        return np.column_stack(tables[0] + tables[1])

    alarms = 0
    for _ in range(100):
        profile = Profile.learn(draw(fitted_rows), fitted_rows, columns)
        alarms += bool(profile.compare(draw(rows), columns))
    assert alarms <= 2


def test_a_profile_for_other_columns_is_refused(fitted):
    with pytest.raises(ValueError, match="does not fit"):
        Profile.from_state(fitted.profile.to_state(), 3)
