"""Dates and times of day."""

from datetime import datetime

import numpy as np
import pytest

from aloof.errors import AloofError
from support.typed_tables import MEASURED, spelled, typed


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d/%m/%Y %H:%M", "%b %d, %Y", None])
@pytest.mark.parametrize("year", [2023, 2042, 1924])
def test_a_mistyped_year_is_pointed_out(form, year):
    days = [datetime(2024, 3, 1 + day % 28, 9) for day in range(100)]

    def notes():
        return typed(x=MEASURED[:100], day=[d.strftime(form) if form else d for d in days]).notes

    assert notes() == []
    days[40] = days[40].replace(year=year)
    (note,) = notes()
    assert str(year) in str(note) and "in row 41." in str(note)


def test_impossible_dates_are_pointed_out_and_long_tails_are_not():
    ages = np.random.default_rng(0).exponential(1500, 400).astype("timedelta64[D]")
    days = (np.datetime64("2024-01-01") - ages).astype(str).tolist()
    assert typed(x=MEASURED[:400], hired=days).notes == []
    days[1], days[5] = "2023-02-30", "0221-04-02"
    table = typed(x=MEASURED[:400], hired=days)
    assert table.column("hired").unreadable.tolist() == [1]
    stray, impossible = spelled(table)
    assert "'0221-04-02' in row 6." in stray and "'2023-02-30' in row 2." in impossible


def test_dates_are_compared_if_nothing_else_can_be():
    assert typed(day=["1970-01-02", "1970-01-05"]).column("day").role == "numeric"


def test_ambiguous_dates_matter_only_when_compared(read):
    content = "day,x\n01/02/2024,1\n03/02/2024,5\n"
    assert read(content).column("day").role == "date"
    with pytest.raises(AloofError, match="date_order"):
        read(content, columns="day,x")
    assert np.ptp(read(content, columns="day,x", date_order="dmy").column("day").values) == 2


@pytest.mark.parametrize(
    ("cell", "shown"),
    [
        ("2024-03-01T10:30:00+02:00", "2024-03-01 10:30:00"),
        ("2024-03-01 10:30:05.2Z", "2024-03-01 10:30:05"),
        ("3/31/2024 12:05 AM", "2024-03-31 00:05:00"),
        ("1st August 2024 1:05 pm", "2024-08-01 13:05:00"),
        ("31OCT2024", "2024-10-31"),
        ("2024年3月1日", "2024-03-01"),
        ("2024-03", "2024-03-01"),
        ("Sept 2024", "2024-09-01"),
        ("18.00.00", "18:00:00"),
        ("7:15", "07:15:00"),
    ],
)
def test_dates_and_times(cell, shown):
    column = typed(when=[cell, cell, "NA"], x=[1, 5, 2]).column("when")
    assert (column.role, column.show(column.values[0])) == ("date", shown)


@pytest.mark.parametrize(
    ("first", "step", "wild"),
    [
        (20240301, 1, 20420301),
        (45352, 1, 51926),
        (1_709_251_200_000, 86_400_000, 2_277_244_800_000),
    ],
)
def test_a_mistyped_year_is_pointed_out_among_dates_as_numbers(first, step, wild):
    days = [first + step * (day % 28) for day in range(99)]
    assert typed(x=MEASURED[:99], date=days).notes == []
    assert "in row 100." in spelled(typed(x=MEASURED[:100], date=[*days, wild]))[0]


@pytest.mark.parametrize("cells", [[20240301, 20240302], [45352, 45353], [1709251200, 1709337600]])
def test_dates_as_numbers_become_days(cells):
    table = typed(date=cells, x=[1, 5])
    assert table.column("date").show_all(table.column("date").values)[1] == "2024-03-02"
    assert typed(table.schema, date=["2024-03-01"], x=[1]).column("date").values[0] == 19_783


def test_an_order_that_nothing_proves_is_the_one_with_even_steps():
    months = [f"{month:02}/01/{year}" for year in (2023, 2024) for month in range(1, 13)]
    table = typed(month=months, x=MEASURED[:24])
    assert np.diff(table.column("month").values).min() == 28
    assert "was read with the month first" in spelled(table)[0]


def test_a_spreadsheets_days_under_another_name():
    days, x = [45352, 45353, 45360], [1, 5, 2]
    assert typed(day=days, x=x).column("day").values[0] == 19_783
    assert typed(options={"roles": "due=date"}, due=days, x=x).column("due").values[0] == 19_783
