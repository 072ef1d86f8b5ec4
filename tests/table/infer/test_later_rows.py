"""Reading later rows with a frozen schema."""

import numpy as np
import pytest

from aloof.errors import AloofError
from aloof.table import Schema, read_table
from support.typed_tables import assert_values, spelled, typed


@pytest.mark.parametrize(
    ("first", "later", "expected"),
    [
        (["5%", "7%", "12%"], [0.07, 0, 0.9], [7, 0, 90]),
        (["5%", "7%", "12%"], [7, 0, 90], [7, 0, 90]),
        (["5%", "7%", "12%"], ["0.1%", "0.07", "5%"], [0.1, 7, 5]),
        (["0.5%", "0.7%", "0.2%"], [0.4, 0.6], [0.4, 0.6]),
        ([0.05, 0.07, 0.12], ["7%", "90%"], [0.07, 0.9]),
        ([5, 7, 12], ["7%", "90%"], [7, 90]),
    ],
)
def test_later_percentages_take_the_unit_of_the_first(first, later, expected):
    schema = Schema.from_json(typed(x=first).schema.to_json())
    assert typed(schema, x=later).column("x").values.tolist() == expected


def test_a_row_reads_the_same_alone_as_in_a_batch(read):
    header, lines = "x;site;day\n", ["1.234;a;01/02/2024\n", "2,5;b;25/02/2024\n", "7;b;NA\n"]
    table = read(header + "".join(lines), columns="x,site,day")
    for row, line in enumerate(lines):
        alone = read(header + line, schema=table.schema).matrix(["x", "site", "day"])
        np.testing.assert_array_equal(alone[0], table.matrix(["x", "site", "day"])[row])


def test_a_changed_decimal_mark_is_not_misread(read):
    schema = read("x;y\n1.5;2\n2.5;7\n").schema
    with pytest.raises(AloofError, match="decimal="):
        read("x;y\n1,234;2,5\n", schema=schema)
    assert_values(read("x;y\n1,234;2,5\n", schema=schema, decimal=",").column("x"), [1.234])


def test_new_rows_match_by_name_and_report_new_categories():
    schema = typed(x=[1.5, 2, 4], site=["a", "b", "a"], tag=["p", "q", "r"]).schema
    table = typed(schema, extra=[0, 0], **{"SITE ": ["c", "B"]}, x=[3, 3])
    assert table.matrix(["x", "site"]).tolist() == [[3, 2], [3, 1]]
    assert table.column("site").show(2) == "c"
    assert "new categories" in spelled(table)[0]
    assert table.schema is schema
    with pytest.raises(AloofError, match="no column 'x'"):
        typed(schema, site=["a"])


def test_arrays_match_by_position():
    schema = typed(name=["p", "q", "r"], x=[1.5, 2, 4], y=[3, 1, 7]).schema
    assert read_table([[5, 6]], schema=schema).matrix(["y", "x"]).tolist() == [[6, 5]]
    with pytest.raises(AloofError, match="by position"):
        read_table([5, 6], schema=schema)


@pytest.mark.parametrize(
    "column",
    [{"name": "x"}, {"name": "x", "role": "odd"}, {"name": "x", "role": "id", "levels": 3}, 7],
)
def test_a_damaged_schema(column):
    with pytest.raises(AloofError, match="damaged"):
        Schema.from_json({"columns": [column]})


def test_a_constant_column_that_comes_to_vary_is_pointed_out():
    schema = typed(x=[1.5, 2.5], faults=[0, 0], unit=["kWh", "kWh"]).schema
    assert typed(schema, x=[1.5, 2.5], faults=[0, 0], unit=["kWh", "kWh"]).notes == []
    notes = typed(schema, x=[1.5, 2.5], faults=[0, 7], unit=["kWh", "Wh"]).notes
    assert [str(note).split(" varies")[0] for note in notes] == ["'faults'", "'unit'"]


def test_a_dict_of_cells_is_one_row():
    schema = typed(x=[1.5, 2.5], site=["north", "south"]).schema
    table = read_table({"site": "south", "x": 4}, schema=schema)
    assert table.matrix(["x", "site"]).tolist() == [[4, 1]]


def test_a_version_1_schema_reads_cells_as_it_did():
    saved = [
        {"name": "ref", "role": "id", "kind": "text"},
        {"name": "x", "role": "numeric"},
        {"name": "at", "role": "numeric", "kind": "date"},
        {"name": "duration", "role": "numeric", "kind": "time"},
    ]
    old = Schema.from_json({"columns": saved})
    for schema in (old, Schema.from_json(old.to_json())):
        table = typed(
            schema,
            ref=["a", "b", "c"],
            x=["<5", '="6"', "7"],
            at=["1970-01-02T14:00:00+02:00"] * 3,
            duration=["26:30:00", "130:00:00", "1:00"],
        )
        expected = [[np.nan, np.nan, 7], [1.5] * 3, [26.5, np.nan, 1]]
        np.testing.assert_array_equal(table.matrix(["x", "at", "duration"]).T, expected)
        assert table.labels([1]) == ["b"]


@pytest.mark.parametrize("first", [[False, True], ["f", "t"], ["No", "Yes"], [0, 1]])
@pytest.mark.parametrize("later", [[True, False], ["t", "f"], ["TRUE", "False"], [1, 0]])
def test_a_flag_may_be_spelled_another_way(first, later):
    table = typed(typed(ok=first * 2).schema, ok=later)
    assert (table.column("ok").values.tolist(), table.notes) == ([1, 0], [])


@pytest.mark.parametrize("empty", [[], np.empty((0, 2)), {"x": [], "site": []}])
def test_a_later_table_may_be_empty(empty):
    schema = typed(x=[1.5, 2.5], site=["north", "south"]).schema
    assert read_table(empty, schema=schema).matrix(["x", "site"]).shape == (0, 2)
