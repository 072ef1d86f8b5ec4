"""Numbers as people type them, and cells that are none."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aloof.errors import AloofError
from aloof.table import read_table
from support.typed_tables import MEASURED, NAN, assert_values, spelled, typed


def test_late_decimal(read):
    column = read("x\n" + "".join(f"{row % 17}\n" for row in range(150)) + "999.5\n").column("x")
    assert (column.role, column.values[-1]) == ("numeric", 999.5)


@pytest.mark.parametrize(
    ("cell", "value"),
    [("NA", NAN), ("nan", NAN), (" 3.5", 3.5), ("1,5", 1.5), ("1.234,5", 1234.5), ("−2", -2),
     ("$7", 7), ("１２", 12), ("1,23,456.5", 123456.5), ("1,234", 1234)],
)  # fmt: skip
def test_a_number_as_text(read, cell, value):
    table = read("x,y\n" + "".join(f"{x},a\n" for x in MEASURED) + f'"{cell}",b\n')
    assert (table.column("x").role, table.notes) == ("numeric", [])
    assert_values(table.column("x"), [*MEASURED, value])


@pytest.mark.parametrize("cell", ["12..5", "12 kg", "5k", "1o", "10²", "1,2,3", "1-2", "--3"])
def test_one_bad_cell_is_reported_by_row(cell):
    table = typed(x=[*map(str, MEASURED), cell])
    assert table.column("x").role == "numeric"
    assert_values(table.column("x"), [*MEASURED, NAN])
    assert f"{cell!r} in row 501" in spelled(table)[0]


def test_another_unit_is_a_bad_cell():
    table = typed(x=[f"{x} kg" for x in MEASURED] + ["700 g"])
    assert_values(table.column("x"), [*MEASURED, NAN])
    assert table.column("x").show(51.25) == "51.25 kg"


@pytest.mark.parametrize("copies", [1, 400])
def test_ways_to_write_a_debt(copies):
    column = typed(x=["($1,200.50)", "-$3", "$-4", "$5", "$6-"] * copies).column("x")
    assert_values(column, [-1200.5, -3, -4, 5, -6] * copies)
    assert column.show(-3) == "-$3.00"


def test_percent_signs_that_come_and_go_are_pointed_out():
    table = typed(x=["5%", "7.5%", "0", "9%"])
    assert (table.column("x").values.tolist(), table.notes) == ([5, 7.5, 0, 9], [])
    assert "12% was taken to equal 0.12" in spelled(typed(table.schema, x=[0.05]))[0]


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    st.lists(st.integers(-(10**10), 10**10), min_size=3, max_size=9, unique=True),
    st.sampled_from([",.", ".,", " ,", "\u202f,", "'."]),
    st.sampled_from(["{}", "{} €", "${}", "{}%", " {} "]),
    st.sampled_from([1, 400]),  # Long columns take a faster path.
)
def test_spelled_numbers_read_back(cents, marks, frame, copies):
    spell = str.maketrans(",.", marks)
    cells = [frame.format(f"{cent / 100:,.2f}".translate(spell)) for cent in cents]
    assert_values(typed(x=cells * copies).column("x"), [cent / 100 for cent in cents] * copies)


def test_ambiguous_marks_are_never_settled_silently(read):
    with pytest.raises(AloofError, match=r"'1\.234' in row 2 of column 'x'.*decimal="):
        read("x;y\n950;a\n1.234;b\n")
    assert read("x;y\n950;a\n1.234;b\n", ignore="x").row_count == 2
    assert_values(read("x;y\n950;0,5\n1.234;2\n").column("x"), [950, 1234])
    assert_values(read("x;y\n950;0.5\n1.234;2\n").column("x"), [950, 1.234])
    assert "a decimal mark" in spelled(read("x;y\n9,500;a\n1,234;b\n"))[0]
    assert "a decimal mark" in spelled(read("x\n0\n2.125\n50\n"))[0]
    assert "a thousands mark" in spelled(read('x,y\n950,a\n"1,234",b\n'))[0]


def test_a_mark_that_only_other_columns_settle_is_pointed_out_beside_plain_numbers(read):
    text = "gas;sensor\n2,6;1,360\n2,2;955\n1,6;1,272\n1,2;1,197\n"
    assert "'1,360' in row 1 of column 'sensor' was taken for a decimal" in spelled(read(text))[0]
    assert read(text.replace("955", "1,955")).notes == []
    assert read(text.replace("1,360", "1,36")).notes == []


@pytest.mark.filterwarnings("error")
def test_a_signalling_nan_is_a_gap():
    values = np.array(MEASURED)
    values.view(np.uint64)[3] = 0x7FF0_0000_0000_07A2
    column = typed(x=values).column("x")
    assert (column.role, np.flatnonzero(np.isnan(column.values)).tolist()) == ("numeric", [3])


def test_one_stray_comma_does_not_turn_decimals_into_thousands(read):
    lines = "".join(f"{x + 0.001:.3f},{round(x)}\n" for x in MEASURED)
    table = read("x,y\n" + lines + '"1,5","2,5"\n')
    assert table.matrix(["x", "y"]).max() < 100


def test_sentinels_are_pointed_out_with_the_option(read):
    content = "x;y\n" + "".join(f"{x};{x - 50:.1f}\n" for x in MEASURED) + "-200;-200.0\n" * 9
    content = content.replace(".", ",")
    assert "--na-values=-200 " in spelled(read(content))[0]
    table = read(content, na_values=-200)
    assert (table.notes, np.isnan(table.matrix(["x", "y"])).sum()) == ([], 18)
    assert np.isnan(read("x;y\n-200;1\n", schema=table.schema).column("x").values[0])
    random = np.random.default_rng(0)
    assert typed(x=random.integers(-1, 8, 200), y=random.integers(0, 100, 200)).notes == []


def test_infinity_stays_a_value(read):
    assert_values(read("x,y\n1,2\n3,-inf\n").column("y"), [2, -np.inf])
    assert_values(read_table([[1, 2], [3, np.inf]]).column("x1"), [2, np.inf])
    assert_values(read("x,y\n1,2\n3,inf\n2,5\n", na_values="inf").column("y"), [2, NAN, 5])


def test_bounds_are_numbers_at_their_bound():
    cells = [*map(str, MEASURED[:20]), *["<0.05", "< 1"] * 10, ">24000", "≥3", "10+"]
    table = typed(x=cells)
    assert_values(table.column("x"), [*MEASURED[:20], *[0.05, 1] * 10, 24_000, 3, 10])
    assert "'<0.05' in row 21" in spelled(table)[0]
    assert typed(x=MEASURED[:20], band=["<=50K", ">50K"] * 10).column("band").role == "binary"


def test_cells_that_are_guarded_from_a_spreadsheet():
    table = typed(ref=[f'="{row:05}"' for row in range(9)], x=[f'="{x}"' for x in MEASURED[:9]])
    assert_values(table.column("x"), MEASURED[:9])
    assert table.labels([3]) == ["00003"]
