"""One generated table, saved in the ways that people save tables, must always read the same."""

import bz2
import csv
import gzip
import io
import json
import lzma
import sys
import zipfile
from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter

from aloof.table import Schema, TableOptions, read_table
from support.workbooks import WORKBOOKS

COUNT = 30
RANDOM = np.random.default_rng(0)
DATA = {
    "meter": [f"M{row:03}" for row in range(COUNT)],
    "day": [date(2024, 1, 1) + timedelta(days=3 * row) for row in range(COUNT)],
    "site": RANDOM.choice(["Köln, Süd", "Zürich", "Genève"], COUNT).tolist(),
    "energy": RANDOM.normal(0, 4000, COUNT).round(2).tolist(),
    "pulses": RANDOM.integers(100, 30_000, COUNT).tolist(),
    "load": [None if row % 7 == 3 else round(RANDOM.random(), 3) for row in range(COUNT)],
}
ROLES = ["id", "date", "categorical", "numeric", "numeric", "numeric"]
SWAP = str.maketrans(".,", ",.")


def rows(number=str, day=str, site=str, gap=""):
    spell = [str, day, site, number, number, lambda value: gap if value is None else number(value)]
    records = zip(*DATA.values(), strict=True)
    return [list(DATA), *([f(v) for f, v in zip(spell, row, strict=True)] for row in records)]


def text(table=None, **style):
    file = io.StringIO()
    csv.writer(file, **{"lineterminator": "\n"} | style).writerows(table or rows())
    return file.getvalue()


def workbook(*sheets, corner=(0, 0)):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"default_date_format": "yyyy-mm-dd"}) as book:
        for table in sheets:
            sheet = book.add_worksheet()
            for place, row in enumerate(table):
                sheet.write_row(corner[0] + place, corner[1], row)
    return file.getvalue()


def written(method):
    file = io.BytesIO()
    getattr(pl.DataFrame(DATA), method)(file)
    return file.getvalue()


def zipped(content):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("export/table.csv", content)
    return file.getvalue()


def same(value):
    return value


def arff():
    kinds = ["string", "date", "{'Köln, Süd', Zürich, Genève}", "real", "integer", "NUMERIC"]
    declared = [f"@attribute '{name}' {kind}" for name, kind in zip(DATA, kinds, strict=True)]
    data = text(rows(gap="?")[1:], quotechar="'")
    return "\n".join(["% made up", "@RELATION meters", *declared, "", "@data", data])


CLEAN, NATIVE = rows(), rows(same, same, gap=None)
TOTAL = ["Total", "", "", sum(DATA["energy"]), sum(DATA["pulses"]), ""]
SAVED = {
    "clean": text(),
    "windows lines": text(lineterminator="\r\n"),
    "old mac lines": text(lineterminator="\r"),
    "no last line end": text().rstrip(),
    "semicolons": text(delimiter=";"),
    "tabs": text(delimiter="\t"),
    "bars": text(delimiter="|"),
    "separator line": "sep=;\n" + text(delimiter=";"),
    "all quoted": text(quoting=csv.QUOTE_ALL),
    "spaces in cells": text([[f" {cell} " for cell in row] for row in CLEAN]),
    "spaces around quotes": "".join('"' + '" , "'.join(row) + '"\n' for row in CLEAN),
    "separator at line end": text([[*row, ""] for row in CLEAN]),
    "separator at data line end": text(CLEAN[:1] + [[*row, ""] for row in CLEAN[1:]]),
    "decimal commas": text(rows(lambda v: str(v).translate(SWAP)), delimiter=";"),
    "quoted decimal commas": text(rows(lambda v: f"{v:,}".translate(SWAP))),
    "thousands commas": text(rows(lambda v: f"{v:,}")),
    "thousands points": text(rows(lambda v: f"{v:,}".translate(SWAP)), delimiter=";"),
    "thousands spaces": text(rows(lambda v: f"{v:,}".replace(",", "\u202f"))),
    "thousands apostrophes": text(rows(lambda v: f"{v:,}".replace(",", "’"))),
    "dollars": text(rows(lambda v: f"{'-' * (v < 0)}${abs(v):,}")),
    "euros": text(rows(lambda v: f"{v:,} €".translate(SWAP)), delimiter=";"),
    "percent": text(rows(lambda v: f"{v}%")),
    "brackets": text(rows(lambda v: f"({-v})" if v < 0 else str(v))),
    "trailing minus": text(rows(lambda v: f"{-v}-" if v < 0 else str(v))),
    "unicode minus": text(rows(lambda v: str(v).replace("-", "−"))),
    "exponents": text(rows(lambda v: f"{v:.12E}")),
    **{f"gap {gap}": text(rows(gap=gap)) for gap in ["NA", "nan", "None", "-", "#DIV/0!", " "]},
    **{
        f"dates {form}": text(rows(day=lambda day, form=form: day.strftime(form)))
        for form in ["%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d-%b-%y", "%a, %B %d, %Y", "%Y/%m/%d"]
    },
    "letter case": text().replace("Zürich", "ZÜRICH", 1).replace("Genève", "Gene\u0300ve", 2),
    "title": "Meter export\nPrinted: 2024-05-01, 10:00\n\n" + text(),
    "padded title": text([["Meter export", *[""] * 5], ["Site:", "all", *[""] * 4], *CLEAN]),
    "comments": "# a, b, c, d, e, f, g\n# Source: made up\n" + text(),
    "units": text([CLEAN[0], ["", "", "-", "kWh", "count", "%"], *CLEAN[1:]]),
    "footnotes": text() + "Source: made up, by us, for a, test, of, long, notes\n* Estimated\n",
    "footnote apart": text([*CLEAN, [""] * 6, ["Confidential", *[""] * 5]]),
    "total": text([*CLEAN, TOTAL]),
    "blank rows": text([*CLEAN[:5], [], [""] * 6, ["  "], *CLEAN[5:], [], [""] * 6]),
    "repeated header": text([*CLEAN[:9], CLEAN[0], *CLEAN[9:]]),
    **{name: text().encode(name) for name in ["utf-8-sig", "utf-16", "utf-16-le", "cp1252"]},
    "gzip": gzip.compress(text().encode()),
    "bzip2": bz2.compress(text().encode()),
    "xz": lzma.compress(text().encode()),
    "zip": zipped(text()),
    "workbook": workbook(NATIVE),
    "workbook of text": workbook(rows(lambda v: f"{v:,}", gap="n/a")),
    "workbook with NA": workbook(rows(same, same, gap="NA")),
    "workbook with cover": workbook([["About"]], [["Export"], [], *NATIVE, TOTAL], corner=(2, 1)),
    **{suffix: save([["Export", *[None] * 5], *NATIVE]) for suffix, save in WORKBOOKS.items()},
    "parquet": written("write_parquet"),
    "arrow": written("write_ipc"),
    "arrow stream": written("write_ipc_stream"),
    "json lines": written("write_ndjson"),
    "json array": written("write_json"),
    "arff": arff(),
}


def assert_is_the_data(table):
    if table.set_aside:
        assert [rows.tolist() for rows in table.set_aside.values()] == [[COUNT]]
        table = table.take(np.arange(COUNT))
    assert [column.role for column in table.columns] == ROLES
    site = table.columns[2]
    assert [site.show(code) for code in site.values] == DATA["site"]
    assert site.levels == ("Genève", "Köln, Süd", "Zürich")
    assert [table.columns[1].show(day) for day in table.columns[1].values] == [
        str(day) for day in DATA["day"]
    ]
    expected = np.array([DATA[name] for name in ("energy", "pulses", "load")], dtype=float).T
    np.testing.assert_array_equal(table.matrix([c.name for c in table.columns[3:]]), expected)
    assert [label[:4] for label in table.labels([0, COUNT - 1])] == ["M000", "M029"]
    json.dumps(table.reading)


@pytest.mark.parametrize("way", SAVED)
def test_every_way_of_saving_reads_the_same(read, way):
    table = read(SAVED[way], name="export")
    assert [column.name for column in table.columns] == list(DATA)
    assert_is_the_data(table)


@pytest.mark.parametrize("way", SAVED)
def test_next_month_may_be_saved_another_way(read, way):
    schema = Schema.from_json(json.loads(json.dumps(read(text()).schema.to_json())))
    assert_is_the_data(read(SAVED[way], name="export", schema=schema))


def test_no_header(read):
    table = read(text(CLEAN[1:]))
    assert_is_the_data(table)
    assert table.notes[0].code == "no-header"


@pytest.mark.parametrize(
    "make",
    [
        pl.DataFrame,
        pl.LazyFrame,
        pd.DataFrame,
        pa.table,
        dict,
        lambda d: pl.DataFrame(d).to_dicts(),
    ],
)
def test_frames(make):
    assert_is_the_data(read_table(make(DATA)))


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(SAVED["gzip"])))
    assert_is_the_data(read_table("-"))


def test_each_guess_has_an_override(read):
    content = "a~b\nx~y\n1.234~01/02/03\n950~04/05/06\n7~07/08/09\n".replace("x", "é")
    options = {"separator": "~", "skip_rows": 1, "skip_footer": 1, "decimal": ",", "header": True}
    table = read(content.encode("cp850"), encoding="cp850", date_order="ymd", **options)
    assert table.column("é").values.tolist() == [1234, 950]
    assert table.column("y").show(table.column("y").values[0]) == "2001-02-03"
    assert read("1,2\n3,4\n5,7\n", header=True).row_count == 2
    assert read("a,b\n3,4\n5,7\n", header=False).row_count == 3


def test_sheets_by_name_or_number(tmp_path):
    path = tmp_path / "book.xlsx"
    path.write_bytes(workbook(NATIVE, [["x"], [1e-12], [0.1234567890123456]]))
    assert "'Sheet2'" in str(read_table(path).notes[0])
    for sheet in ("sheet2", "2", 2):
        table = read_table(path, TableOptions(sheet=sheet))
        assert table.column("x").values.tolist() == [1e-12, 0.1234567890123456]
    assert read_table(path, schema=table.schema).reading["sheet"] == "Sheet2"
