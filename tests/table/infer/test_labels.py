"""What rows are called."""

from datetime import date, datetime, timedelta

import pandas as pd
import pytest

from aloof.errors import AloofError
from aloof.table import Schema, TableOptions, read_table
from support.typed_tables import MEASURED, typed

X = MEASURED[:120]
INVOICES = [f"INV{row:03}" for row in range(120)]
DAYS = [date(2024, 1, 1) + timedelta(row // 4) for row in range(120)]
SITES = ["north", "south", "east", "west"] * 30


@pytest.mark.parametrize(
    ("columns", "label"),
    [
        ({"n": range(120), "invoice": INVOICES}, "INV005"),
        ({"day": DAYS, "site": SITES, "invoice": INVOICES}, "INV005 2024-01-02"),
        ({"day": DAYS, "shift": ["a", "b"] * 60, "site": SITES}, "south 2024-01-02"),
        (
            {
                "yearID": [1980 + row // 30 for row in range(120)],
                "lgID": ["AL", "NL"] * 60,
                "teamID": [f"T{row % 30}" for row in range(120)],
            },
            "T5 1980",
        ),
        (
            {
                "VendorID": [1, 2] * 60,
                "pickup": [datetime(2024, 1, 1, 9) + timedelta(minutes=m) for m in range(120)],
                "dropoff": [datetime(2024, 1, 1, 10) + timedelta(minutes=m) for m in range(120)],
            },
            "2024-01-01 09:05:00",
        ),
        ({"day": DAYS, "at": ["06:00", "12:00", "18:00", "23:00"] * 30}, "2024-01-02 12:00"),
        ({"site": SITES}, "row 6"),
    ],
)
def test_the_fewest_columns_that_identify_a_row(columns, label):
    assert typed(**columns, x=X).labels([5]) == [label]


def test_columns_keeps_the_label_and_ignore_removes_it():
    columns = {"invoice": INVOICES, "x": X, "y": X[::-1]}
    assert typed(options={"columns": "x"}, **columns).labels([5]) == ["INV005"]
    assert typed(options={"ignore": "invoice"}, **columns).labels([5]) == ["row 6"]


def test_a_given_label_is_saved_and_may_be_absent_later():
    table = typed(options={"label": "Site,invoice"}, invoice=INVOICES, site=SITES, x=X)
    assert table.labels([5]) == ["south INV005"]
    schema = Schema.from_json(table.schema.to_json())
    assert typed(schema, x=[1.0], site=["east"], invoice=["A"]).labels([0]) == ["east A"]
    assert typed(schema, x=[1.0], site=["east"]).labels([0]) == ["east"]
    with pytest.raises(AloofError, match="Did you mean 'site'"):
        typed(options={"label": "sight"}, site=SITES, x=X)


def test_an_index_is_the_label_unless_another_is_given():
    frame = pd.DataFrame({"invoice": INVOICES, "x": X}, index=[f"r{row}" for row in range(120)])
    assert read_table(frame).labels([5]) == ["r5"]
    assert read_table(frame, TableOptions(label="invoice")).labels([5]) == ["INV005"]
    assert read_table([[7, 1.5], [9, 2.5]], TableOptions(label="x0")).labels([1]) == ["9"]
