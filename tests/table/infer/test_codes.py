"""Whole numbers that name things, and whole numbers that measure them."""

import numpy as np
import polars as pl
import pytest

import aloof
from aloof.table import Schema, read_table
from support.typed_tables import spelled, typed

ROWS = 600
RANDOM = np.random.default_rng(0)
AMOUNTS = RANDOM.lognormal(4, 1, ROWS).round(2)


def drawn(values):
    return RANDOM.choice(values, ROWS)


VENDORS = drawn(RANDOM.integers(2000, 9000, 60))
STORES = RANDOM.integers(1, 46, ROWS)
CUSTOMERS = RANDOM.choice(10_000, ROWS, replace=False) + 410_000
BELL = RANDOM.normal(5200, 600, ROWS).astype(int)
COUNTS = RANDOM.poisson(2, ROWS)
CARDS = drawn(RANDOM.integers(5_142_100_000, 5_142_300_000, 30))
PARCELS = drawn(RANDOM.integers(500, 950, 20)) * 10**6 + RANDOM.permutation(ROWS) * 7
SPELLINGS = [
    *("VendorNum", "CARDNUM", "acct_no", "meter_number", "Store", "Store #", "empid"),
    *("Kundennummer", "Kunden-Nr.", "Zählernummer", "N° client", "numéro de compte", "cod_cliente"),
    *("Nº Factura", "klantnummer", "asiakasnumero", "müşteri no", "Номер клиента", "客户编号"),
    *("顧客番号", "고객번호"),
]
CODES = [
    *((name, values, "id") for name in SPELLINGS for values in (STORES, CUSTOMERS)),
    ("q7", VENDORS, "id"),
    ("ügyfél", CARDS, "id"),
    ("q7", PARCELS, "id"),
    ("MERCHZIP", drawn([94105, 37129, 20706, 10001]), "categorical"),
    ("PLZ", drawn([80331, 10115, 50667]), "categorical"),
    ("cost_center", drawn(range(4100, 4900, 100)), "categorical"),
    ("payment_type", np.minimum(COUNTS, 4) + 1, "categorical"),
    ("RatecodeID", np.minimum(COUNTS, 4) + 1, "categorical"),
    ("Unnamed: 0", np.arange(ROWS), "id"),
    ("q7", RANDOM.permutation(ROWS) + 1, "id"),
    ("Buchungstag", 20240301 + STORES % 28, "date"),
    ("q7", 1_700_000_040 + 900 * np.arange(ROWS), "date"),
]
MEASUREMENTS = [
    *(("q7", values) for values in (BELL, COUNTS, STORES, CUSTOMERS, BELL.cumsum())),
    *(
        (name, BELL)
        for name in (
            "minutes_on_phone",
            "lines of code",
            "Invoice",
            "Reynolds number",
            "COD",
            "DNI",
        )
    ),
    *((name, COUNTS) for name in ("num_items", "item_num", "customers", "number", "Anzahl Kunden")),
    *((name, VENDORS) for name in ("price", "Rechnungsbetrag", "importe", "金额", "load (kW)")),
    ("humid", STORES),
    ("q7", drawn([1999, 2499, 2990, 3499, 4999, 5490, 7999])),
    ("q7", (RANDOM.normal(115, 15, ROWS).round() * 28.35).round()),  # Grams that were ounces.
    ("q7", drawn([1951, 1961, 1972, 1981, 1993, 2001, 2012])),
    ("yearID", 1960 + STORES),
]
CASES = [*CODES, *((name, values, "numeric") for name, values in MEASUREMENTS)]


def spoiled(values):
    """With 1% of the values wrong, each in another way."""
    values = values.astype(np.int64)
    values[:6] = [values[0] * 10, values[1] // 10, -values[2], 0, 999, values[-1]]
    return RANDOM.permutation(values)


@pytest.mark.parametrize(("name", "values", "role"), CASES, ids=[case[0] for case in CASES])
def test_a_role_outlasts_wrong_values_and_another_order(name, values, role):
    for cells in (values, spoiled(values)):
        assert typed(**{name: cells}, amount=AMOUNTS).column(name).role == role


def test_numbers_that_follow_a_measurement_are_one():
    assert typed(q7=VENDORS, y=VENDORS / 7 + AMOUNTS).column("q7").role == "numeric"
    assert typed(q7=VENDORS).column("q7").role == "numeric"


def test_a_doubtful_role_gets_a_note_whose_advice_works():
    (note,) = spelled(typed(q7=VENDORS, amount=AMOUNTS))
    assert "--roles q7=numeric" in note
    table = typed(options={"roles": "q7=numeric"}, q7=VENDORS, amount=AMOUNTS)
    assert (table.column("q7").values.tolist(), table.notes) == (VENDORS.tolist(), [])
    (note,) = spelled(typed(q7=VENDORS, y=VENDORS / 7 + AMOUNTS))
    assert "--roles q7=id" in note
    table = typed(options={"roles": "q7=id"}, q7=VENDORS, y=VENDORS / 7 + AMOUNTS)
    assert (table.column("q7").repeats, table.notes) == (True, [])


def test_a_name_that_the_values_contradict_gets_a_note():
    assert "--roles ID=numeric" in spelled(typed(ID=BELL, amount=AMOUNTS))[0]
    assert "If its numbers are codes" in spelled(typed(icd_code=VENDORS / 100, amount=AMOUNTS))[0]


def test_one_padded_cell_does_not_make_codes():
    scores = [*map(str, RANDOM.integers(100, 999, ROWS - 2)), "0512", "950000"]
    assert typed(q7=scores, amount=AMOUNTS).column("q7").values[-2:].tolist() == [512, 950_000]


def test_an_id_with_a_few_values_is_a_category():
    assert typed(lgID=drawn(["AL", "NL", "FL"]), x=AMOUNTS).column("lgID").role == "categorical"


def test_a_code_with_many_levels_keeps_them_but_stays_out_of_distances():
    towns = [f"Town {number}" for number in range(150)] * 4
    table = typed(town=towns, amount=AMOUNTS)
    column = table.column("town")
    assert (column.role, column.repeats) == ("id", True)
    assert column.show_all(column.values) == towns
    schema = Schema.from_json(table.schema.to_json())
    later = typed(schema, town=[" TOWN 7", "Twon 7", None], amount=[1.0] * 3).column("town")
    assert later.values[0] == column.values[7]
    assert later.show_all(later.values) == ["Town 7", "Twon 7", "missing"]
    with_towns = aloof.detect(pl.DataFrame({"town": towns, "amount": AMOUNTS}), "knn")
    without = aloof.detect(pl.DataFrame({"amount": AMOUNTS}), "knn")
    np.testing.assert_array_equal(with_towns.scores, without.scores)
    assert typed(town=towns).column("town").role == "categorical"  # Nothing else is left.


def test_typing_errors_do_not_turn_a_category_into_an_id():
    towns = [f"Town {row % 95}" for row in range(2000)]
    towns[:20] = [f"Twon {row}" for row in range(20)]
    assert typed(town=towns, x=np.arange(2000) / 7).column("town").role == "categorical"


def test_a_sample_sees_the_repeats_of_a_long_sorted_table():
    lines = np.arange(120_000)
    table = read_table(pl.DataFrame({"order_id": lines // 3, "line": lines, "x": lines / 7}))
    assert [(c.role, c.repeats) for c in table.columns[:2]] == [("id", True), ("id", False)]
