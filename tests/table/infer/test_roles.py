"""Roles, categories, and the options that set them."""

import numpy as np
import pandas as pd
import pytest

from aloof.errors import AloofError
from aloof.table import TableOptions, read_table, type_cells
from aloof.table.read.frames import cells_from_frame
from support.typed_tables import MEASURED, NAN, assert_values, spelled, typed

RANDOM = np.random.default_rng(0)
BELL = np.random.default_rng(1).normal(300, 20, 200).astype(int).tolist()
EVEN = np.random.default_rng(1).integers(0, 360, 200).tolist()


@pytest.mark.parametrize(
    ("name", "cells", "role"),
    [
        ("load", [f"{v:04d}" for v in [*BELL, 30_000]], "numeric"),
        ("wind_dir", [f"{v:03d}" for v in EVEN], "numeric"),
        ("energy (kWh)", [f"{v:03d}" for v in EVEN], "numeric"),
        ("meter", [f"{v:03d}" for v in EVEN], "id"),
        ("store code", [f"{v:04d}" for v in BELL], "categorical"),
        ("site", [f"{v % 9:02d}" for v in EVEN], "categorical"),
        ("Mobile", [4_100_000_000 + 7919 * v for v in EVEN], "id"),
        ("Mobile", EVEN, "numeric"),
        ("Account No", [41_000_000 + 7919 * (v % 30) for v in EVEN], "id"),
        ("InvoiceNumber", [50_000 + v for v in BELL], "id"),
        ("Invoice", [50_000 + v for v in BELL], "numeric"),
        ("contact", [f"+4477009{v:05d}" for v in EVEN], "id"),
        ("Account balance", [41_000_000 + 7919 * v for v in EVEN], "numeric"),
        ("Reynolds number", [410_000 + 79 * v for v in BELL], "numeric"),
        ("Call duration", [f"00:{v % 60:02d}:10" for v in EVEN], "numeric"),
        ("Call start", [f"00:{v % 60:02d}:10" for v in EVEN], "date"),
    ],
)
def test_measurements_are_told_from_codes(name, cells, role):
    assert typed(**{name: cells}, x=MEASURED[: len(cells)]).column(name).role == role


@pytest.mark.parametrize(
    ("name", "values", "role"),
    [
        ("n", range(1, 61), "id"),
        ("n", RANDOM.permutation(60) + 5000, "id"),
        ("Unnamed: 0", np.arange(60) * 3, "id"),
        ("customerId", RANDOM.integers(0, 10**6, 60), "id"),
        ("Sample Number", [*range(1, 41), *range(1, 21)], "id"),
        ("card", 10**17 + RANDOM.integers(0, 10**6, 60), "id"),
        ("plate", [f"{n // 6 + 1}E{n % 6 + 1}" for n in range(60)], "id"),
        ("dilution", ["1E3", "1E4", "1E5"] * 20, "numeric"),
        ("serial", [f"SN-{n}" for n in range(60)], "id"),
        ("zip", ["02139", "10001", "94110"] * 20, "categorical"),
        ("zip", [12139, 10001, 94110] * 20, "categorical"),
        ("odometer", np.cumsum(RANDOM.integers(1, 90, 60)), "numeric"),
        ("depth", np.arange(60) * 10, "numeric"),
        ("salary", RANDOM.choice(90_000, 60, replace=False), "numeric"),
        ("n", [*range(59), 5000], "numeric"),
        ("paid", RANDOM.integers(0, 900, 60), "numeric"),
        ("number of rooms", RANDOM.integers(1, 7, 60), "numeric"),
        ("NO", [*range(30), *range(30)], "numeric"),
        ("run_time", RANDOM.integers(10**9, 2 * 10**9, 60), "numeric"),
        ("children", [1, 2] * 30, "numeric"),
        ("reading", [*map(str, MEASURED[:30]), *["<LOD"] * 30], "numeric"),
        ("timestamp", 1_700_000_000 + 60 * np.arange(60), "date"),
        ("order date", 45_000 + np.arange(60), "date"),
        ("rooms", ["1", "2", "3"] * 19 + ["many"] * 3, "categorical"),
        ("has_id", [0, 1] * 30, "binary"),
        ("ok", [True, False] * 30, "binary"),
        ("strand", ["+", "-"] * 30, "binary"),
        ("plan", ["none", "bank", "store"] * 20, "categorical"),
        ("story", [f"we went out to site {n} today" for n in range(60)], "text"),
        ("unit", ["kg", "KG ", None] * 20, "constant"),
        ("empty", [None] * 60, "constant"),
        ("parts", [["a", "b"]] * 60, "ignored"),
        ("outlier_score", MEASURED[:60], "ignored"),
    ],
)
def test_roles(name, values, role):
    column = typed(**{name: list(values), "other": MEASURED[:60]}).column(name)
    assert column.role == role
    assert column.reason


def test_a_counter_is_used_if_named_or_alone():
    assert typed(n=range(30)).column("n").role == "numeric"
    table = typed(options={"columns": ["n"]}, n=range(30), x=MEASURED[:30])
    assert [column.role for column in table.columns] == ["numeric", "ignored"]


def test_codes_keep_their_zeros_and_na_is_missing_unless_kept(read):
    content = "code,land,x\n007,NA,1\n07,DE,2\n7,DE,4\n"
    table = read(content)
    assert (table.column("code").role, table.labels(range(3))) == ("id", ["007", "07", "7"])
    assert table.text("land") == [None, "DE", "DE"]
    assert read(content, keep_values="NA").column("land").levels == ("DE", "NA")


def test_roles_as_a_command_line_spells_them():
    table = typed(
        options={
            "roles": ["zip=categorical,Mass, kg=id"],
            "ordinal": "size=S<M<L",
            "asymmetric": "fever,test=clear",
            "ignore": "Depth, m,x",
            "na_values": ["y=-1,unknown"],
        },
        zip=[10.0, 9.0, 10.0],
        size=["l", "S", "unknown"],
        fever=["yes", "yes", "no"],
        test=["clear", "sick", "clear"],
        x=[1, 2, 4],
        y=[-1, 2, 4],
        **{"Mass, kg": [1, 2, 4], "Depth, m": [1, 2, 4]},
    )
    roles = "categorical ordinal binary binary ignored numeric id ignored"
    assert [column.role for column in table.columns] == roles.split()
    assert table.column("zip").levels == ("9", "10")
    np.testing.assert_array_equal(
        table.matrix(["size", "fever", "test", "y"]).T,
        [[2, 0, NAN], [1, 1, 0], [1, 0, 1], [NAN, 2, 4]],
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": "sise"}, "Did you mean 'size'"),
        ({"roles": "size=big"}, "must be one of"),
        ({"roles": "size=numeric"}, "should hold numbers"),
        ({"roles": "size=binary"}, "can't be binary"),
        ({"ordinal": "size=S<M"}, "'L', with no rank"),
        ({"asymmetric": "size"}, "has two values"),
        ({"separator": "::"}, "one ASCII character"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(AloofError, match=message):
        typed(options=options, size=["S", "M", "L"])


def test_letter_case_can_matter():
    assert "'MW'" in spelled(typed(unit=["mW", "mW", "MW", "W"]))[0]
    table = typed(options={"match_case": True}, unit=["mW", "mW", "MW", "W"])
    assert table.column("unit").levels == ("MW", "W", "mW")


def test_an_ordered_pandas_category_is_ordinal():
    sizes = pd.Categorical(["L", "S", None], ["S", "M", "L"], ordered=True)
    assert_values(read_table(pd.DataFrame({"size": sizes})).column("size"), [2, 0, NAN])


def test_codes_do_not_depend_on_row_order():
    sites = ["b", "A", "a", "c", "B", "b"]
    assert_values(
        typed(site=sites).column("site"), typed(site=sites[::-1]).column("site").values[::-1]
    )


def test_long_columns_are_typed_as_short_ones():
    numbers = [f"{whole},5" for whole in range(26)]
    columns = {"x": [*numbers, "1.234,5", "12..5"], "site": ["a", "A", "b", "NA"] * 7}
    short, long = typed(**columns), typed(**{name: c * 2000 for name, c in columns.items()})
    assert long.schema == short.schema
    np.testing.assert_array_equal(long.matrix(["x", "site"])[-28:], short.matrix(["x", "site"]))
    assert [str(note)[:9] for note in long.notes] == ["'x' holds", "In 'site'"]


def test_group_keys_for_any_role():
    table = typed(meter_id=["m2", "m1", None, "m2"], level=["1,5", "10", "1.5", "2"])
    keys = [table.group_keys(name) for name in ("meter_id", "level")]
    assert [(codes.tolist(), names) for codes, names in keys] == [
        ([1, 0, -1, 1], ["m1", "m2"]),
        ([0, 2, 0, 1], ["1.5", "2", "10"]),
    ]


def test_rows_that_are_set_aside_are_no_evidence():
    cells = cells_from_frame({"site": ["a", "b", "Total", "a"], "ok": ["0", "1", "all", "1"]})
    cells.set_aside = {"it is a total": np.array([2])}
    table = type_cells(cells, TableOptions(), None, "array")
    assert [column.role for column in table.columns] == ["binary", "binary"]
    assert not len(table.column("ok").unreadable)
    assert [note.code for note in table.notes] == ["rows-set-aside"]
    assert table.text("site", [2]) == ["Total"]
