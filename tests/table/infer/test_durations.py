"""Lengths of time, and how they are told from times of day."""

from datetime import time, timedelta

import pytest

from support.typed_tables import MEASURED, typed


@pytest.mark.parametrize(
    ("name", "usual", "longest", "seconds", "shown"),
    [
        ("Duration", "2:{:02}:00", "130:21:00", 469_260, "130:21:00"),
        ("x", "2:{:02}:00", "130:21:00", 469_260, "130:21:00"),
        ("Dauer", "14:{:02}:00", "26:00:00.5", 93_600.5, "26:00:00.5"),
        ("lap time", "4:{:02}.2", "75:10.5", 4510.5, "75:10.5"),
        ("x", "41:{:02}", "1:02:10", 3730, "62:10"),
        ("hours worked", "7:{:02}", "100:30", 361_800, "100:30"),
        ("x", "0 days 01:{:02}:00", "3 days 00:00:01", 259_201, "72:00:01"),
        ("x", "1h {}m", "2d 3h 5s", 183_605, "51:00:05"),
        ("x", "PT{}M", "P1DT1H", 90_000, "25:00:00"),
        ("wait", "0:{:02}:00", "-0:05:00", -300, "-0:05:00"),
    ],
)
def test_the_longest_is_read(name, usual, longest, seconds, shown):
    table = typed(**{name: [*map(usual.format, range(30)), longest]}, y=MEASURED[:31])
    column = table.column(name)
    assert (column.role, column.values[-1], table.notes) == ("numeric", seconds, [])
    assert column.show(column.values[-1]) == shown


def test_typed_durations_and_times():
    table = typed(gap=[timedelta(days=3), timedelta(0)], runtime=[time(1), time(2, 30)])
    assert table.matrix(["gap", "runtime"]).tolist() == [[259_200, 3600], [0, 9000]]


def test_one_impossible_time_does_not_make_durations():
    cells = [f"{8 + row % 10}:{row:02}" for row in range(60)]
    column = typed(start=[*cells, "93:15"], x=MEASURED[:61]).column("start")
    assert (column.role, column.unreadable.tolist()) == ("date", [60])
