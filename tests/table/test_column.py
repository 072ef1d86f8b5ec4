"""A column's values, its unreadable cells, and how it writes a value."""

from datetime import datetime

import numpy as np
import polars as pl
import pytest

from aloof.table.infer.hashes import hash_texts
from support.typed_tables import MEASURED, typed


@pytest.mark.parametrize(
    ("cells", "bad"),
    [
        (list(map(str, MEASURED[:30])), "2O00"),
        ([str(150 + row % 23 * 2) for row in range(30)], "5'11\""),
        ([f"2023-03-{day:02}" for day in range(1, 31)], "2023-02-30"),
        ([f"10:{minute:02}:00" for minute in range(30)], "soon"),
    ],
)
def test_unreadable_cells_follow_their_rows(cells, bad):
    table = typed(x=[*cells[:7], bad, "NA", *cells[9:]], y=MEASURED[:30])
    assert table.column("x").unreadable.tolist() == [7]
    assert np.flatnonzero(np.isnan(table.column("x").values)).tolist() == [7, 8]
    assert table.take(np.array([9, 8, 7, 0])).column("x").unreadable.tolist() == [2]
    assert table.outline().column("x").unreadable.tolist() == []


def test_ids_have_values_that_are_equal_where_their_cells_are():
    table = typed(order_id=[*(f"A{row}" for row in range(30)), " A3 ", None], x=MEASURED[:32])
    column = table.column("order_id")
    assert len(set(column.values[:30])) == 30
    assert column.values[30] == column.values[3] and np.isnan(column.values[31])
    assert column.show(column.values[17]) == "A17"
    later = typed(table.schema, order_id=["A17"], x=[1.0])
    assert later.column("order_id").values[0] == column.values[17]


def test_a_hash_depends_on_its_text_alone():
    texts = [f"é{row}" * (row % 9) for row in range(20_000)] + ["x" * 70_000, "a", "a\0"]
    hashes = hash_texts(pl.Series(texts))
    assert len(set(hashes)) == len(set(texts))
    np.testing.assert_array_equal(hash_texts(pl.Series(texts[::-1])), hashes[::-1])
    assert (
        hash_texts(pl.Series(["Boston"]))[0] == 7639212093670393
    )  # Saved models hold such hashes.


def test_long_numbers_are_different_groups():
    table = typed(acct=[2**60, 2**60 + 1, 5] * 4, x=MEASURED[:12])
    assert table.group_keys("acct")[1] == ["5", str(2**60), str(2**60 + 1)]


def test_dates_are_as_the_clock_showed_them():
    noon = pl.Series([datetime(2024, month, 1, 12) for month in (1, 7)])
    table = typed(at=noon.dt.replace_time_zone("Europe/Berlin"), x=[1, 5])
    assert (table.column("at").values % 1).tolist() == [0.5, 0.5]
    assert table.column("at").time_zone == "Europe/Berlin"
    later = typed(table.schema, at=noon.dt.replace_time_zone("UTC"), x=[1, 5])
    np.testing.assert_allclose(later.column("at").values % 1 * 24, [13, 14])


@pytest.mark.parametrize(
    ("cells", "value", "shown", "plain"),
    [
        (["1.204,55 €", "3,10 €", "17,25 €"], 2503.7912345, "2.503,79 €", "2503,79"),
        (["$1,204.50", "$3.10", "$17.20"], -2503.5, "-$2,503.50", "-2503.50"),
        (["1 204 kg", "3 kg", "17 kg"], 12345.678912, "12 346 kg", "12346"),
        ([19.99, 5.25, 7.5], 19.999, "19.999", "19.999"),
        ([19.99, 5.25, 7.5], 0.1 + 0.2, "0.30", "0.30"),
        ([19.99, 5.25, 7.5], 1e-9 / 3, "3.33333e-10", "3.33333e-10"),
        ([1 / 3, 2 / 7, 0.9], 1 / 3, "0.333333", "0.333333"),
        (["5%", "7%", "12%"], 8.123456, "8%", "8"),
    ],
)
def test_numbers_are_shown_as_the_file_has_them(cells, value, shown, plain):
    column = typed(x=cells).column("x")
    assert (column.show(value), column.show_plain(value)) == (shown, plain)
