"""The layouts that real exports have. No line that may be data is dropped."""

import io
import re
import zipfile
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
import xlsxwriter

from aloof.errors import AloofError
from aloof.table import read_table
from aloof.table.read.totals import ADDS_UP, CALLED_TOTAL
from support.workbooks import WORKBOOKS

PAIRS = np.random.default_rng(0).normal([50, 170], [3, 6], (30, 2)).round(1).tolist()


def lines(pattern, pairs=PAIRS):
    return "".join(pattern.format(n=n, a=a, b=b) + "\n" for n, (a, b) in enumerate(pairs, 1))


def names(table):
    return [column.name for column in table.columns]


def codes(table):
    return [note.code for note in table.notes]


def aside(tables):
    """For each reason, the positions in the whole table."""
    found, start = {}, 0
    for table in tables:
        for reason, rows in table.set_aside.items():
            found.setdefault(reason, []).extend((start + rows).tolist())
        start += table.row_count
    return found


def book(fill):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as workbook:
        fill(workbook.add_worksheet(), workbook)
    return file.getvalue()


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('"w" "h" "team"\n' + lines('"{n}" {a} {b} "a b"'), ["unnamed_1", "w", "h", "team"]),
        ('"w","h"\n' + lines('"{n}",{a},{b}'), ["unnamed_1", "w", "h"]),
        ("w\th\n" + lines("car{n}\t{a}\t{b}"), ["unnamed_1", "w", "h"]),
        ("n,w,h\n" + lines('"{n}"\t,{a},{b}'), ["n", "w", "h"]),
        ("n,w,h\n" + lines("{n}\t,{a},{b}"), ["n", "w", "h"]),
        ("Hill station\n" + lines("  {a}  {a}  {b}"), ["column_1", "column_2", "column_3"]),
        ("On the far hill\n" + lines("  {a}  {b}"), ["column_1", "column_2"]),
        ("Wind speed  Air temp\n" + lines("  {a}  {b}"), ["Wind speed", "Air temp"]),
        ("site kind w h\n" + lines("s{n} tall {a} {b}"), ["site", "kind", "w", "h"]),
        ("<W>,<H>\n" + lines("{a},{b}"), ["<W>", "<H>"]),
        (("w\th\n" + lines("{a}\t{b}")).encode("utf-16"), ["w", "h"]),
        ("id,w,h\nname,kg,cm\n" + lines("S{n},{a},{b}"), ["id", "w", "h"]),
        ("w,h\nm/s,°C\n" + lines("{a},{b}"), ["w", "h"]),
        ("id,Sales,\n,Food,Drink\n" + lines("S{n},{a},{b}"), ["id", "Sales Food", "Sales Drink"]),
        ("id,Sales,\n,2023,2024\n" + lines("S{n},{a},{b}"), ["id", "Sales 2023", "Sales 2024"]),
        (
            ",In,,Out,\nid,w,h,w,h\n" + lines("S{n},{b},{a},{a},{b}"),
            ["id", "In w", "In h", "Out w", "Out h"],
        ),
        (
            "Lat,Lon,Up\n59.9,10.7,94\nday,wind,rain\n" + lines("{n},{a},{b}"),
            ["day", "wind", "rain"],
        ),
        ("cal,1,2\n" * 4 + "id,w,h,u\n" + lines("S{n},1,{a},{b}"), ["id", "w", "h", "u"]),
        ("n | w | h\n--+---+--\n" + lines("{n} | {a} | {b}") + "(30 rows)\n", ["n", "w", "h"]),
        ("Report,,\n,w,h\n" + lines("S{n},{a},{b}"), ["unnamed_1", "w", "h"]),
    ],
    ids=lambda value: str(value)[:24],
)
def test_text_layouts(read, content, expected):
    table = read(content, "export.xls")
    assert (names(table), table.row_count, table.set_aside) == (expected, 30, {})
    numbers = [column.name for column in table.columns if column.role == "numeric"]
    assert table.matrix(numbers[-2:]).tolist() == PAIRS
    assert names(read(content, "later.xls", schema=table.schema)) == expected


@pytest.mark.parametrize("ending", ["\n", ""])
def test_absent_last_cells_are_empty(read, ending):
    rows = [f"{a},{b}" + ",late" * (n % 7 == 0) for n, (a, b) in enumerate(PAIRS)]
    table = read("w,h,remark\n" + "\n".join(rows) + ending)
    assert table.matrix(["w", "h"]).tolist() == PAIRS
    assert table.text("remark")[:2] == ["late", None]
    assert re.search(r"too few cells.*line 3 .* 23 more", str(table.notes[0]))


@pytest.mark.parametrize(
    ("first", "last", "reason"),
    [
        (",city,w\nA0,Oslo,failed\n", "", None),
        ("A0,Oslo,failed\n", "", None),
        ("id,city,w\nAnn,Bern,bad\n", "", None),
        ("id,city,w\n-,-,-\n", "", None),
        ("id,city,w\n", "Notes Inc,,\n", None),
        ("id,city,w\n", "Bank of the Northern Lakes Corp,,\n", "it may be a footnote"),
        ("id,city,w\n", "Prepared by the finance team\n", "it may be a footnote"),
        ("id,city,w\n", "Re: the offer,,\n", "it may be a footnote"),
        ("id,city,w\n", "\nMax,,60\n", CALLED_TOTAL),
        ("id,city,w\n", "Total,,51.5\n", CALLED_TOTAL),
        ("id,city,w\n", "Average,,50.1\n", CALLED_TOTAL),
    ],
)
def test_a_line_that_may_be_data_stays(tmp_path, in_batches, first, last, reason):
    path = tmp_path / "in.csv"
    path.write_text(first + lines("A{n},Oslo,{a}", PAIRS * 20) + last)
    for tables in ([read_table(path)], in_batches(path, 150)):
        assert sum(table.row_count for table in tables) == 601
        assert aside(tables) == ({reason: [600]} if reason else {})


def test_words_in_place_of_values_may_be_units(read):
    table = read("w,h\nscruples,cubits\n" + lines("{a},{b}"))
    assert aside([table]) == {"it may be a row of units": [0]}


def ledger(subtotal="{} Total", total="Grand Total", on_top=False, groups=30):
    rows, random = [], np.random.default_rng(1)
    values = random.normal([1000, 20], [80, 2], (groups, 12, 2)).round(1)
    for number, group in enumerate(values):
        own = [[f"D{number}", f"item {n}", *pair] for n, pair in enumerate(group.tolist())]
        summed = [subtotal.format(f"D{number}"), "", *group.sum(axis=0).round(1).tolist()]
        rows += [summed, *own] if on_top else [*own, summed]
    rows.append([total, "", *values.sum(axis=(0, 1)).round(1).tolist()])
    return rows, [place for place, row in enumerate(rows) if not row[1]]


def as_csv(rows, number=str):
    spelled = ([c if isinstance(c, str) else number(c) for c in row] for row in rows)
    return "dept;item;cost;hours\n" + "".join(";".join(row) + "\n" for row in spelled)


@pytest.mark.parametrize(
    ("style", "number"),
    [
        ({}, str),
        ({"on_top": True}, "${:,.1f}".format),
        ({"subtotal": "Zwischensumme", "total": "Summe"}, lambda v: str(v).replace(".", ",")),
        ({"subtotal": "", "total": ""}, str),
        ({"subtotal": "小计", "total": "合计"}, str),
    ],
)
def test_totals_are_kept_and_set_aside_wherever_they_stand(tmp_path, in_batches, style, number):
    rows, totals = ledger(**style)
    path = tmp_path / "in.csv"
    path.write_text(as_csv(rows, number), encoding="utf-8")
    table, batches = read_table(path), in_batches(path, 50)
    assert len(batches) > 1
    assert table.row_count == len(rows)
    assert aside([table]) == aside(batches) == {ADDS_UP: totals}
    assert f"in row {totals[0] + 1}," in str(table.notes[codes(table).index("rows-set-aside")])
    assert aside([table.take(np.array([totals[1], 5, totals[0]]))]) == {ADDS_UP: [0, 2]}


def test_totals_in_a_workbook_and_in_a_frame(read):
    rows, totals = ledger(groups=3)
    header = ["dept", "item", "cost", "hours"]
    assert aside([read(WORKBOOKS["xlsx"]([header, *rows]))]) == {ADDS_UP: totals}
    assert aside([read_table(pd.DataFrame(rows, columns=header))]) == {ADDS_UP: totals}
    rows[totals[1]][2:] = [7.0, 7.0]
    assert aside([read(as_csv(rows))])[CALLED_TOTAL] == [totals[1]]


def test_totals_of_groups_that_are_named_only_once(read):
    rows, totals = ledger()
    lines = (f"{name if item in ('', 'item 0') else ''},{a},{b}\n" for name, item, a, b in rows)
    assert aside([read("dept,cost,hours\n" + "".join(lines))]) == {ADDS_UP: totals}


def test_a_firm_called_total_is_scored(read):
    random = np.random.default_rng(2)
    firms = random.choice(["Total", "Shell", "Eni", "Total Wine", ""], 3000).tolist()
    rows = map("{},{}\n".format, [*firms, "Total"], random.integers(1, 60, 3001))
    assert read("firm,litres\n" + "".join(rows)).set_aside == {}


def test_merged_cells(read):
    def fill(sheet, _):
        sheet.merge_range("B2:D2", "Harvest")
        sheet.merge_range("B4:B5", "Farm")
        sheet.merge_range("C4:D4", "Sales")
        sheet.write_row("C5", ["Food", "Drink"])
        for number, farm in enumerate(["Hill", "Dale", "Moor"]):
            sheet.merge_range(5 + 10 * number, 1, 14 + 10 * number, 1, farm)
        for number, pair in enumerate(PAIRS):
            sheet.write_row(5 + number, 2, pair)

    for options in ({}, {"skip_rows": 3}):
        table = read(book(fill), **options)
        assert names(table) == ["Farm", "Sales Food", "Sales Drink"]
        assert table.text("Farm") == ["Hill"] * 10 + ["Dale"] * 10 + ["Moor"] * 10


def test_a_sheets_durations_may_pass_a_day(read):
    def fill(sheet, workbook):
        style = workbook.add_format({"num_format": "h:mm:ss"})
        sheet.write_column(0, 0, ["lasted", 0.25, 0.5], style)
        sheet.write(3, 0, 5.5, workbook.add_format({"num_format": "[h]:mm:ss"}))
        sheet.write_column(4, 0, [1.5, 2], style)

    hours = [timedelta(hours=count) for count in (6, 12, 132, 36, 48)]
    assert read(book(fill)).typed("lasted").to_list() == hours


@pytest.mark.parametrize("saved", ["0", "", "7"])
def test_formulas_that_were_never_calculated(read, saved):
    def fill(sheet, _):
        sheet.write_row(0, 0, ["w", "h", "ratio"])
        for number, pair in enumerate(PAIRS, 1):
            sheet.write_row(number, 0, [*pair, "=A2/B2"])

    source, file = zipfile.ZipFile(io.BytesIO(book(fill))), io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name in source.namelist():
            archive.writestr(
                name, source.read(name).replace(b"</f><v>0", f"</f><v>{saved}".encode())
            )
    table = read(file.getvalue())
    assert ("formulas-not-calculated" in codes(table)) == (saved != "7")
    assert table.text("ratio") == ["7" if saved == "7" else None] * 30


def test_a_sheet_of_nothing_but_such_formulas_is_refused(read):
    with pytest.raises(AloofError, match="formulas in 'ratio' were never calculated"):
        read(WORKBOOKS["xlsx"]([["site", "ratio"], *([f"S{n}", "=1/3"] for n in range(9))]))
