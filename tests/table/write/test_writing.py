"""Every row and cell comes back, text never becomes a formula, and a failed write loses nothing."""

import json
import subprocess
import sys
import zipfile
from unittest.mock import Mock

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter

import aloof
from aloof.errors import AloofError
from aloof.runtime.atomic import atomic_path
from aloof.runtime.progress import Watcher, watching
from aloof.table import check_destination, read_table, to_frame, write_batches, write_table
from aloof.table.write import text as text_writers

ADDED = {
    "outlier_score": np.array([0.5, np.nan, 2.0]),
    "is_outlier": np.array([False, False, True]),
    "outlier_reason": pl.Series(["", "", "=x is high"]),
}
RAW = 'code;x ;land;n\r\n007;1,50;NA;-200\r\n07; 2;=DE;3\r\n7;n/a;"a;b";12..5\r\n'


def test_csv_to_csv_keeps_the_cells_and_the_style(read, tmp_path):
    write_table(read(RAW, na_values=-200), ADDED, tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_bytes().decode() == (
        "code;x ;land;n;outlier_score;is_outlier;outlier_reason\r\n"
        "007;1,50;NA;-200;0,5;false;\r\n"
        "07; 2;=DE;3;;false;\r\n"
        '7;n/a;"a;b";12..5;2,0;true;\'=x is high\r\n'
    )


@pytest.mark.parametrize("suffix", ["parquet", "arrow", "jsonl", "jsonl.gz", "xlsx"])
def test_other_formats_keep_the_text_that_numbers_would_lose(read, tmp_path, suffix):
    write_table(read(RAW, na_values=-200), ADDED, tmp_path / f"out.{suffix}")
    x = ["1.5", " 2", "n/a"] if suffix == "xlsx" else ["1,50", " 2", "n/a"]  # A sheet mixes types.
    assert read_table(tmp_path / f"out.{suffix}").cells.frame.drop("outlier_reason").rows() == [
        ("007", x[0], "NA", "-200", 0.5, False),
        ("07", x[1], "=DE", "3", None, False),
        ("7", x[2], "a;b", "12..5", 2.0, True),
    ]


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_error_values_are_gaps_and_are_written_back(tmp_path, suffix):
    with xlsxwriter.Workbook(tmp_path / "in.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["ratio", 1.5, None, 2.5, 4])
        sheet.write_column(0, 1, ["site", "a", "b", None, "a"])
        sheet.write_formula(2, 0, "=1/0", value="#DIV/0!")
        sheet.write_formula(3, 1, "=NA()", value="#N/A")
    table = read_table(tmp_path / "in.xlsx")
    np.testing.assert_array_equal(table.column("ratio").values, [1.5, np.nan, 2.5, 4])
    write_table(table, {}, tmp_path / f"out.{suffix}")
    rows = read_table(tmp_path / f"out.{suffix}").cells.frame.rows()
    assert rows == [("1.5", "a"), ("#DIV/0!", "b"), ("2.5", "#N/A"), ("4", "a")]


@pytest.mark.parametrize("suffix", ["tsv", "csv.gz", "csv.bz2", "csv.xz", "csv.zst"])
def test_text_formats_read_back(read, tmp_path, suffix):
    table = read(RAW)
    write_table(table, {}, tmp_path / f"out.{suffix}")
    assert read_table(tmp_path / f"out.{suffix}").cells.frame.equals(table.cells.frame)


def test_standard_output(capfdbinary):
    write_table(read_table([[1, 2], [3, 4.5]]), {"flag": [True, False]}, "-")
    assert capfdbinary.readouterr().out == b"x0,x1,flag\n1.0,2.0,true\n3.0,4.5,false\n"


def test_text_never_becomes_a_formula(tmp_path):
    texts = ["=1+1", " @SUM(A1)", "-5", "{=A1}", "-A1", "<r><f>1</f></r>", "http://a.example"]
    table = read_table(
        pl.DataFrame({"=name": texts, "kind": pl.Series(texts, dtype=pl.Categorical)})
    )
    write_table(table, {}, tmp_path / "out.csv")
    written = pl.read_csv(tmp_path / "out.csv", infer_schema=False)
    guarded = ["'=1+1", "' @SUM(A1)", "-5", "{=A1}", "'-A1", *texts[5:]]
    assert written.to_dict(as_series=False) == {"'=name": guarded, "kind": guarded}
    write_table(table, {}, tmp_path / "out.xlsx")
    sheet = zipfile.ZipFile(tmp_path / "out.xlsx").read("xl/worksheets/sheet1.xml")
    assert b"<f>" not in sheet
    assert b"<hyperlink" not in sheet
    assert read_table(tmp_path / "out.xlsx").text("kind") == [text.strip() for text in texts]


def test_json_records_keep_their_shape(read, tmp_path):
    records = [{"x": 1, "more": {"a": [1, "b"]}}, {"x": "2"}, {"x": 4.5, "outlier_score": 9}]
    table = read("\n".join(map(json.dumps, records)), name="in.jsonl")
    write_table(table, {"outlier_score": [1.0, np.inf, 3.0]}, tmp_path / "out.jsonl")
    assert list(map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())) == [
        records[0] | {"outlier_score": 1},
        records[1] | {"outlier_score": None},
        {"x": 4.5, "outlier_score_previous": 9, "outlier_score": 3},
    ]


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "jsonl", "parquet"])
def test_every_type_of_column_can_be_written(tmp_path, suffix):
    frame = pl.DataFrame({"x": [1.5, np.nan, 2], "n": [10**17 + 1, 2, None], "": [[1], [], None]})
    frame = frame.with_columns(
        *(
            pl.Series(str(kind), [1, 2, 3]).cast(kind)
            for kind in (pl.Date, pl.Time, pl.Decimal(9, 2))
        ),
        zoned=pl.Series([1, 2, 3]).cast(pl.Datetime("ms", "UTC")),
        lasted=pl.Series([1, 2, 3]).cast(pl.Duration("ms")),
        raw=pl.Series([b"\xff", b"", None]),
        record=pl.Series([{"a": 1}] * 3),
        nothing=None,
    )
    write_table(read_table(frame), ADDED, tmp_path / f"o.{suffix}")
    table = read_table(tmp_path / f"o.{suffix}")
    assert (table.row_count, len(table.columns)) == (3, frame.width + 3)
    assert table.text("n")[0] == str(10**17 + 1)


def test_an_earlier_score_is_kept(read, tmp_path):
    table = read("x,outlier_score,outlier_score_previous\n1,7,4\n2,8,5\n4,9,6\n")
    write_table(table, ADDED, tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().splitlines()[:2] == [
        "x,outlier_score_previous_previous,outlier_score_previous,outlier_score,is_outlier,"
        "outlier_reason",
        "1,7,4,0.5,false,",
    ]


def test_frames_come_back_in_kind(tmp_path):
    source = pd.DataFrame(
        {"x": pd.array([1, None, 4], "Int64"), 5: [1.5, "2", None], "outlier_score": [7, 8, 9]},
        index=pd.Index(["a", "a", "c"], name="key"),
    )
    before, table = source.copy(), read_table(source)
    result = to_frame(table, ADDED)
    pd.testing.assert_frame_equal(source, before)
    pd.testing.assert_frame_equal(result.iloc[:, :2], source.iloc[:, :2])
    assert result.iloc[2].tolist()[2:] == [9, 2.0, True, "=x is high"]
    assert table.labels([2]) == ["c"]
    write_table(table, ADDED, tmp_path / "out.csv")
    assert read_table(tmp_path / "out.csv").text("key") == ["a", "a", "c"]

    arrow = pa.table({"x": pa.array([1, 2, 4], pa.int8()), "y": ["1", "2", "5"]})
    assert to_frame(read_table(arrow), ADDED).select(["x", "y"]).equals(arrow)
    polars = pl.DataFrame({" x": ["1", "2", "5"]})
    assert to_frame(read_table(polars), ADDED).select(" x").equals(polars)


@pytest.mark.parametrize("suffix", ["csv", "parquet", "jsonl", "xlsx"])
def test_batches_make_one_file(read, tmp_path, suffix):
    first = read("x,site\n1,a\n3,b\n")
    second = read("x,site\n2.5,c\n", schema=first.schema)
    write_batches([(first, {"s": [1, 2]}), (second, {"s": [7]})], tmp_path / f"out.{suffix}")
    table = read_table(tmp_path / f"out.{suffix}")
    assert table.matrix(["x", "s"]).tolist() == [[1, 1], [3, 2], [2.5, 7]]


def test_bad_destinations(read, tmp_path):
    read(RAW)
    (tmp_path / "link.csv").symlink_to(tmp_path / "table.csv")
    for name, message in {
        "table.csv": "is the input",
        "link.csv": "is the input",
        "out.pdf": "Cannot tell what to write",
        "nowhere/out.csv": "no folder",
        ".": "is a folder",
    }.items():
        with pytest.raises(AloofError, match=message):
            check_destination(tmp_path / name, tmp_path / "table.csv")


def test_a_sheet_never_cuts_a_cell_short(tmp_path):
    with pytest.raises(AloofError, match="Row 2, column 1"):
        write_table(read_table({"note": ["a", "b" * 40_000]}), {}, tmp_path / "out.xlsx")
    assert list(tmp_path.iterdir()) == []


def test_an_interrupted_write_keeps_the_old_file_and_its_mode(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("old")
    path.chmod(0o600)
    with pytest.raises(KeyboardInterrupt), atomic_path(path) as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")
    with atomic_path(path) as temporary:
        temporary.write_text("new")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
def test_a_full_disk_leaves_earlier_outputs_intact(tmp_path):
    paths = [tmp_path / f"out.{s}" for s in ("csv", "csv.gz", "jsonl", "parquet", "arrow", "xlsx")]
    for path in paths:
        path.write_text("old")
    code = """if True:
        import resource, sys, numpy
        from aloof.errors import AloofError
        from aloof.table import read_table, write_table
        table = read_table(numpy.random.default_rng(0).random((3000, 3)))
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
        for path in sys.argv[1:]:
            try:
                write_table(table, {}, path)
            except AloofError as error:
                print(str(error).startswith("Cannot write"))
    """
    run = subprocess.run([sys.executable, "-B", "-c", code, *paths], capture_output=True, text=True)
    assert (run.stdout.split(), run.stderr) == (["True"] * len(paths), "")
    assert {path: path.read_text() for path in tmp_path.iterdir()} == dict.fromkeys(paths, "old")


def test_no_output_replaces_any_input(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = pl.DataFrame({"id": range(30), "rate": np.random.default_rng(0).normal(size=30)})
    frame.write_csv("first.csv")
    frame.write_csv("later.csv")
    pl.DataFrame({"from": range(29), "to": range(1, 30)}).write_csv("edges.html")
    (tmp_path / "edges.csv").symlink_to("edges.html")
    fitted = aloof.detect("first.csv", "spatial", edges="edges.csv")
    fitted.model.save("model.csv")
    later, loaded = fitted.model.score("later.csv"), aloof.load("model.csv")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    monkeypatch.chdir(tmp_path.parent)
    for write, name in [
        (fitted.write, "first.csv"),
        (fitted.write, "edges.csv"),
        (fitted.with_threshold(top=1).write, "edges.csv"),
        (fitted.report, "edges.html"),
        (fitted.model.save, "edges.csv"),
        (later.write, "first.csv"),
        (later.write, "later.csv"),
        (loaded.score(frame).write, "model.csv"),
    ]:
        with pytest.raises(AloofError, match="is the input"):
            write(tmp_path / name)
    loaded.save(tmp_path / "model.csv")  # A model may be saved where it came from.
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize("source", ["jsonl", "csv"])
@pytest.mark.parametrize("suffix", ["csv.gz", "jsonl", "xlsx"])
def test_slow_reads_and_writes_report_their_progress(read, tmp_path, monkeypatch, source, suffix):
    monkeypatch.setattr(text_writers, "_STEP_CELLS", 1)
    text = '{"x": 1, "y": 2}\n' * 50 if source == "jsonl" else "x,y\n" + '5" pipe,2\n' * 51
    watcher = Mock(Watcher)
    with watching(watcher):
        table = read(text, f"in.{source}")
        write_table(table, {}, tmp_path / f"out.{suffix}")
    midway = {task for (task, done, total), _ in watcher.advance.call_args_list if 0 < done < total}
    assert midway >= {"Reading the file", "Writing rows"}
    assert read_table(tmp_path / f"out.{suffix}").row_count == table.row_count
