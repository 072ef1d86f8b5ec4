"""Chosen rows in a chosen order, and a frame of findings that can be read back."""

import re
import zipfile
from datetime import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

from aloof.table import read_frame, read_table, write_frame, write_rows

FINDINGS = pl.DataFrame(
    {
        "finding": [1, 2],
        "column": ["=cost", None],
        "group": ["007", "-A1"],
        "start": [datetime(2024, 1, 1, 9), None],
        "score": [7.5, 3.0],
        "known": [False, True],
        "text": ["cost is 9, where 2 is usual", 'a "b"; c'],
    }
)


def with_added(table, start=0):
    rows = start + np.arange(table.row_count)
    blamed = pl.Series(["y" if row == 450 else None for row in rows], dtype=pl.String)
    return table, {"outlier_score": rows / 2, "outlier_column": blamed}


@pytest.fixture
def path(tmp_path):
    rows = (f"R{n},{n}.10,{n * 7 % 100}.5\n" for n in range(500))
    (tmp_path / "in.csv").write_text("id,x,y\n" + "".join(rows))
    return tmp_path / "in.csv"


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet", "xlsx"])
@pytest.mark.parametrize("order", [[450, 3, 260], []])
def test_rows_are_written_in_order_with_their_numbers(path, in_batches, suffix, order):
    tables, whole, output = in_batches(path, 100), read_table(path), path.with_name(f"o.{suffix}")
    starts = np.cumsum([0, *(table.row_count for table in tables)])
    rows = np.array(sorted(order), int)
    cut = whole.take(rows), {name: values[rows] for name, values in with_added(whole)[1].items()}
    for batches in ([with_added(whole)], map(with_added, tables, starts), [cut]):
        write_rows(batches, output, order)
        found = read_frame(output)
        if order or suffix != "jsonl":
            assert found.columns[:2] == ["row", "id"]
            assert found.select("row", "id", pl.col("outlier_score").cast(float)).rows() == [
                (str(row + 1), f"R{row}", row / 2) for row in order
            ]


def test_a_pandas_index_follows_its_rows(tmp_path):
    frame = pd.DataFrame({"row": [1.5, 2.5, 4]}, pd.Index(["a", "b", "c"], name="key"))
    write_rows([(read_table(frame), {})], tmp_path / "out.csv", [2, 0])
    assert (tmp_path / "out.csv").read_text() == "outlier_row,key,row\n3,c,4.0\n1,a,1.5\n"


def test_a_workbook_is_a_worklist(path):
    output = path.with_name("out.xlsx")
    write_rows([with_added(read_table(path))], output, [450, 3], FINDINGS)
    archive = zipfile.ZipFile(output)
    rows, findings = (archive.read(f"xl/worksheets/sheet{n}.xml").decode() for n in (1, 2))
    assert 'state="frozen"' in rows
    assert '<autoFilter ref="A1:F3"/>' in rows
    assert "<f>" not in findings
    styles = re.findall("<xf [^>]*", archive.read("xl/styles.xml").decode().split("<cellXfs")[1])
    cells = re.findall(r'<c r="(\w+)" s="(\d+)"', rows)
    assert [cell for cell, style in cells if 'fillId="0"' not in styles[int(style)]] == ["D2"]
    assert read_frame(output)["finding"].to_list() == ["1", "2"]


@pytest.mark.parametrize("suffix", ["csv", "tsv.gz", "jsonl", "parquet", "arrow", "xlsx"])
def test_findings_are_read_back_as_text(tmp_path, suffix):
    write_frame(FINDINGS, tmp_path / f"out.{suffix}")
    assert read_frame(tmp_path / f"out.{suffix}").drop("score").rows() == [
        ("1", "=cost", "007", "2024-01-01 09:00:00", "false", FINDINGS["text"][0]),
        ("2", None, "-A1", None, "true", FINDINGS["text"][1]),
    ]
    assert suffix != "csv" or ",'=cost," in (tmp_path / "out.csv").read_text()
    write_frame(FINDINGS.clear(), tmp_path / f"out.{suffix}")
    assert read_frame(tmp_path / f"out.{suffix}").is_empty()
