"""A bad file gets a clear error with the place: never a traceback, a hang or a silent misread."""

import bz2
import csv
import gzip
import io
import json
import lzma
import os
import zipfile
from contextlib import suppress
from datetime import date, datetime

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from aloof.errors import AloofError
from aloof.table import TableOptions, read_table, type_cells, write_table
from aloof.table.read import excel as workbook
from aloof.table.read import opening
from aloof.table.read.batches import open_file
from support.workbooks import WORKBOOKS

# Set ALOOF_EXAMPLES for a longer search.
PROPERTY = settings(
    max_examples=int(os.environ.get("ALOOF_EXAMPLES", 40)),
    deadline=10_000,
    derandomize=True,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
FRAME = pl.DataFrame({"name": ["a", "b, c", "d"], "x": [1.5, None, 4], "n": [3, 9, 5]})
TYPED = FRAME.with_columns(
    day=date(2024, 3, 1), at=datetime(2024, 3, 1, 9), kind=pl.col("name").cast(pl.Categorical)
).with_columns(days=pl.concat_list("day"))
GOOD = "x,y,z\n" + "1,2,3\n4,5,7\n" * 150
TWO_TABLES = [["x", "y"], *([n, n / 3] for n in range(10)), [], ["u", "v"], [1, 2], [4, 3]]


def saved(write):
    file = io.BytesIO()
    write(file)
    return file.getvalue()


def sheet(cells):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        page = book.add_worksheet()
        for place, value in cells.items():
            page.write(place, value)
    return file.getvalue()


SAMPLES = {
    "csv": saved(FRAME.write_csv),
    "csv.gz": gzip.compress(saved(FRAME.write_csv), mtime=0),
    "csv.bz2": bz2.compress(saved(FRAME.write_csv)),
    "csv.xz": lzma.compress(saved(FRAME.write_csv)),
    "jsonl": saved(FRAME.write_ndjson),
    "json": saved(FRAME.write_json),
    "parquet": saved(TYPED.write_parquet),
    "arrow": saved(TYPED.write_ipc),
    "arrows": saved(TYPED.write_ipc_stream),
    **{suffix: save([FRAME.columns, *FRAME.rows()]) for suffix, save in WORKBOOKS.items()},
    "npy": saved(lambda file: np.save(file, np.eye(3))),
    "arff": b"@relation r\n@attribute k {a,'b c'}\n@attribute x real\n@data\n'b c',1\na,?\n{1 2}\n",
}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "is empty"),
        ("a.csv", "x,y\n", "no rows"),
        ("a.csv", ",,\n,,\n", "no table"),
        ("a.csv", np.random.default_rng(0).bytes(5000), "binary"),
        ("a.csv", bytes(5000), "binary"),
        ("a.csv", "<!DOCTYPE html>\n<p>Please log in</p>", "web page"),
        ("a.csv", GOOD + "1,2", "Line 302 has 2 cells where the table has 3"),
        ("a.csv", GOOD + "1,2\n", "Line 302 has 2 cells"),
        ("a.csv", GOOD + "1,2\n3,4\n" + GOOD[6:], "Line 302 has 2 cells"),
        ("a.txt", (GOOD + "1,2\n" + GOOD[6:]).replace(",", " "), "Line 302 has 2 cells"),
        ("a.xls", "<div>\n<table><tr><td>1,5</td></tr></table></div>", "It is a web page"),
        ("a.xls", "<html><body>Log in</body></html>".encode("utf-16"), "It is a web page"),
        ("a.csv", GOOD + "\nsite,load\na,1\nb,2\nc,4\n", "several tables.* line 303"),
        ("a.csv", GOOD + "\nCosts\nu,v,w,t\n1,1,2,3\n2,2,4,1\n", "several tables.* line 304"),
        ("a.csv", "u,v\n1,2\n3,4\n5,7\n\n" + GOOD, "several tables.* line 6"),
        ("a.xlsx", WORKBOOKS["xlsx"](TWO_TABLES), "several tables.* line 13"),
        ("a.jsonl", "".join(f'{{"k{n}": 1}}\n' for n in range(10_000)), "10,000 different keys"),
        ("a.csv", GOOD + "1,2,3,4\n", "Line 302 has 4 cells"),
        ("a.csv", "x,y\n1,5,2,5\n3,5,4,5\n", "Line 2 has 4 cells"),
        ("a.csv", 'Title\n\nx,y,z\n"a\nb",1,2\n\nc,2,1,1\nd,3,4\ne,1,1\n', "Line 7 has 4 cells"),
        ("a.csv", "kind,x\nthe long one,1\nthe long one,2\nthe long o", "Line 4 has 1 cell"),
        ("a.csv", GOOD + '1,2,"3\n' + GOOD[6:], "Line 302 has a quote"),
        ("a.csv", GOOD + '1,2,"a\n1,2,3\n1,2,"b\n', "Line 302 has a quote"),
        ("a.csv", GOOD + '1,2,"a\n1,2,3\n1,2,"b"c"\n', "Line 302 has a quote"),
        ("a.csv", GOOD + "1,2," + "a" * 1_000_001, "line 302 is longer than the limit"),
        ("a.csv", "1," * 50_001, "the limit is 50,000"),
        ("a.jsonl", '{"x": 1}\n{"x": 2}\n{"x": ', "Line 3 is not a JSON record"),
        ("a.jsonl", '{"x": 1}\n7\n', "Line 2 is not a JSON record"),
        ("a.jsonl", "[" * 100_000, "Line 1 is not a JSON record"),
        ("a.json", '{"rows": [{"x": 1}, {"x": 2}]}', "under 'rows'"),
        ("a.arff", SAMPLES["arff"] + b"a\n", "Line 8 has 1 value"),
        ("a.parquet", "x,y\n1,2\n", "not a file in Parquet format"),
        ("a.npy", saved(lambda f: np.save(f, np.array([{}]), allow_pickle=True)), "of numbers"),
        ("a.xlsx", sheet({}), "no table"),
        ("a.xlsx", sheet({"A1": "x", "A2": 1, "XFD1048576": 2}), "stray far cell"),
        *[
            (f"a.{s}", SAMPLES[s][: len(SAMPLES[s]) // 2], "damaged|cut short")
            for s in SAMPLES
            if s not in ("csv", "arff")
        ],
    ],
    ids=lambda value: str(value)[:24],
)
def test_the_error_names_the_file_and_the_cause(read, name, content, message):
    with pytest.raises(AloofError, match=f"{name}: .*({message})"):
        read(content, name)


def test_a_stray_cell_far_from_a_table_adds_one_column(read):
    cells = {f"A{row}": row / 7 for row in range(2, 30)}
    table = read(sheet({"A1": "x", **cells, "XFD3": 0}), "a.xlsx")
    assert [column.name for column in table.columns] == ["x", "unnamed_2"]


def test_what_cannot_be_opened(read, tmp_path):
    for path in (tmp_path / "absent.csv", tmp_path):
        with pytest.raises(AloofError, match="readable file"):
            read_table(path)
    with pytest.raises(AloofError, match="no sheet 'Data'"):
        read(SAMPLES["xlsx"], sheet="Data")
    with pytest.raises(AloofError, match="Line 2 is not text in ascii"):
        read("x\né\n", encoding="ascii")


def test_unpacked_size_is_limited(read, monkeypatch):
    monkeypatch.setattr(opening, "LARGEST_UNPACKED_TEXT", 1000)
    monkeypatch.setattr(workbook, "LARGEST_UNPACKED_WORKBOOK", 1000)
    for content in (gzip.compress(GOOD.encode()), SAMPLES["xlsx"]):
        with pytest.raises(AloofError, match="unpacks to more than"):
            read(content)


def use_or_refuse(read, content, name, folder):
    """Whatever is accepted must work in full."""
    with suppress(AloofError):
        table = read(content, name)
        for column in table.columns:
            assert len(column.values) == len(table.group_keys(column.name)[0]) == table.row_count
            assert column.show(column.values[0]) is not None
        assert len(table.labels([0])) == 1
        read(content, name, schema=table.schema)
        for suffix in ("csv", "jsonl"):
            write_table(table, {"score": np.zeros(table.row_count)}, folder / f"out.{suffix}")


@st.composite
def damaged(draw, content):
    content = bytearray(content)
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(content)))
        patch = draw(st.binary(max_size=4) | st.sampled_from([b'"', b",", b"\n", b"9999", b"{"]))
        content[start : start + draw(st.sampled_from([len(patch), 0, 1, 10**6]))] = patch
    return bytes(content)


@pytest.mark.parametrize("suffix", SAMPLES)
@PROPERTY
@given(data=st.data())
def test_damaged_files(read, tmp_path, capfd, monkeypatch, suffix, data):
    monkeypatch.setattr(workbook, "MOST_SHEET_CELLS", 10**7)  # Stops a runaway sooner.
    use_or_refuse(read, data.draw(damaged(SAMPLES[suffix])), f"in.{suffix}", tmp_path)
    assert capfd.readouterr() == ("", "")


def read_in_batches(path):
    source = open_file(str(path), TableOptions(), None, None)
    batches = source.batches(max(2, int(source.rows) // 4))
    source.check(batches)
    return [type_cells(batch(), TableOptions(), None, source.array_format) for batch in batches]


@pytest.mark.parametrize("suffix", ["csv", "csv.gz", "parquet", "npy"])
@PROPERTY
@given(data=st.data())
def test_damaged_files_in_batches(tmp_path, capfd, suffix, data):
    path = tmp_path / f"in.{suffix}"
    path.write_bytes(data.draw(damaged(SAMPLES[suffix])))
    with suppress(AloofError):
        for table in read_in_batches(path):
            write_table(table, {}, tmp_path / "out.csv")
    assert capfd.readouterr() == ("", "")


def test_a_panic_in_polars_is_a_quiet_error(tmp_path, capfd):
    """Polars trusts the description of an Enum's levels that it keeps beside the Arrow schema."""
    frame = pl.DataFrame({"kind": ["a", "b"]}, {"kind": pl.Enum(["a", "b"])}).to_arrow()
    field = frame.field(0).with_type(pa.dictionary(pa.uint8(), pa.large_string()))
    field = field.with_metadata(dict.fromkeys(field.metadata, "x;y"))
    pq.write_table(frame.cast(pa.schema([field])), tmp_path / "in.parquet")
    with pytest.raises(AloofError, match=r"damaged.*unwrap"):
        read_in_batches(tmp_path / "in.parquet")
    assert read_table(tmp_path / "in.parquet").text("kind") == ["a", "b"]
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("reader", [read_table, read_in_batches])
def test_the_damaged_file_of_a_folder_is_named(tmp_path, reader):
    for number, end in enumerate([None, -20, None]):
        (tmp_path / f"part-{number}.parquet").write_bytes(SAMPLES["parquet"][:end])
    with pytest.raises(AloofError, match=r"part-1\.parquet: It is damaged"):
        reader(tmp_path)


@pytest.mark.parametrize(
    ("dtype", "spelled"),
    [
        (pl.Date, "5881580-07-11"),
        (pl.Datetime("us"), "294247-01-10"),
        (pl.Datetime("ms", "Asia/Tokyo"), "292278994-08-17"),
        (pl.Duration("us"), "2562047788:00:54.775807"),
    ],
)
@pytest.mark.parametrize("is_nested", [False, True])
def test_a_date_that_stands_for_never_is_kept(tmp_path, capfd, dtype, spelled, is_nested):
    largest = 2**31 - 1 if dtype == pl.Date else 2**63 - 1
    frame = pl.DataFrame({"until": pl.Series([*range(9), largest]).cast(dtype), "x": range(10)})
    if is_nested:
        frame = frame.with_columns(pl.concat_list("until"))
    frame.write_parquet(tmp_path / "in.parquet")
    table = read_table(tmp_path / "in.parquet")
    assert table.text("until")[-1]
    for suffix in ("csv", "jsonl", "xlsx", "parquet"):
        write_table(table, {}, tmp_path / f"out.{suffix}")
    assert spelled in (tmp_path / "out.csv").read_text()
    assert pl.read_parquet(tmp_path / "out.parquet").equals(frame)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("suffix", ["xlsx", "xlsb", "ods"])
@PROPERTY
@given(data=st.data())
def test_a_damaged_sheet_in_a_sound_archive(read, tmp_path, suffix, data):
    source, file = zipfile.ZipFile(io.BytesIO(SAMPLES[suffix])), io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name in source.namelist():
            part = source.read(name)
            is_sheet = name.endswith(("sheet1.xml", "sheet1.bin", "content.xml"))
            archive.writestr(name, data.draw(damaged(part)) if is_sheet else part)
    use_or_refuse(read, file.getvalue(), f"in.{suffix}", tmp_path)


CELLS = st.text(max_size=4) | st.sampled_from(
    ["", " ", "0", "1", "007", "2.5", "1,234", "1e308", "-1e308", "inf", "NA", "-", "$5", "5 kg",
     '"', "Total", "# note", "Source: x", "01/02/2024", "2024-02-30", "18.00.00", "9" * 30,
     "^a.*$", "*"]
)  # fmt: skip


@settings(PROPERTY, max_examples=4 * PROPERTY.max_examples)
@given(
    rows=st.integers(1, 4).flatmap(
        lambda width: (
            st.lists(st.lists(CELLS, min_size=width, max_size=width + 1), max_size=7)
            | st.lists(st.lists(CELLS, min_size=width, max_size=width), max_size=7)
        )
    ),
    separator=st.sampled_from(",;\t| "),
)
def test_any_text(read, tmp_path, rows, separator):
    use_or_refuse(read, "\n".join(map(separator.join, rows)), "in.csv", tmp_path)


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | CELLS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(CELLS, inner, max_size=2),
    max_leaves=3,
)


@PROPERTY
@given(records=st.lists(st.dictionaries(st.sampled_from(["a", "b", " a", ""]), VALUES), max_size=5))
def test_any_json(read, tmp_path, records):
    use_or_refuse(read, "\n".join(map(json.dumps, records)), "in.jsonl", tmp_path)


@PROPERTY
@given(rows=st.lists(st.lists(st.text(',"\n;a é', max_size=5), min_size=2, max_size=2), max_size=6))
def test_quoted_cells_come_back_as_pythons_parser_reads_them(read, tmp_path, rows):
    rows = [["n", "a", "b"], ["0", "p", "q"], *([str(n), *row] for n, row in enumerate(rows))]
    file = io.StringIO()
    csv.writer(file).writerows(rows)
    write_table(read(file.getvalue()), {}, tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(newline="", encoding="utf-8") as written:
        assert list(csv.reader(written)) == rows
