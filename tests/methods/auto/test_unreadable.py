import numpy as np

from support.checks import Checked


def march(rows=100):
    return {
        "day": [f"2024-03-{1 + row % 28:02}" for row in range(rows)],
        "temp": [f"{15 + row % 70 / 10:.1f}" for row in range(rows)],
    }


def test_garbage_and_a_mistyped_year_are_flagged():
    data = march()
    data["temp"][10], data["day"][20], data["day"][30] = "2O00", "2042-03-05", "2024-02-30"
    checked = Checked(data, "unreadable")
    assert (checked.flagged, checked.blamed) == ([10, 20, 30], ["temp", "day", "day"])
    stray = checked.diagnoses[1]
    assert stray.reason == (
        "day 2042-03-05 is far from the other dates, 2024-03-01 to 2024-03-28; perhaps 2024-03-05"
    )


def test_other_units_in_a_column_are_one_finding():
    heights = ["165cm", "5'7", *(str(60 + row % 15) for row in range(98))]
    checked = Checked({"height": heights}, "unreadable")
    assert (checked.flagged, checked.problems) == ([0, 1], {"height is not a number"})


def test_infinity_is_flagged_and_a_gap_is_not():
    ratio = np.linspace(17, 23, 20)
    ratio[[3, 5, 7]] = np.inf, np.nan, -np.inf
    assert Checked({"ratio": ratio}, "unreadable").flagged == [3, 7]


def test_last_year_typed_for_this_one_is_flagged():
    data = march()
    data["day"][:2] = "2023-03-09", "2025-03-09"
    assert Checked(data, "unreadable").flagged == [0, 1]


def test_two_seasons_are_not_odd():
    data = march()
    data["day"][:25] = [day.replace("2024", "2019") for day in data["day"][:25]]
    assert Checked(data, "unreadable").flagged == []


def test_later_dates_are_not_odd_in_a_later_table():
    days = ["2024-04-02", "2027-11-30", "2204-04-02", "2014-04-02"]
    assert Checked(march(), "unreadable").later({"day": days, "temp": [16] * 4}).flagged == [2, 3]
