"""Several files, or a folder of them, are one table: in memory and in batches alike."""

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from aloof.errors import AloofError
from aloof.table import check_destination, read_table, write_batches, write_table
from support.workbooks import xlsx


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "exports"
    (folder / "late").mkdir(parents=True)
    (folder / "day2.csv").write_text("Export\n\nsite,x\na,1.5\nb,2.5\nTotal,4.0\n")
    (folder / "day10.csv").write_text("X ;Site;note\n3.25;a;new\n7.5;c;\n")
    (folder / "late" / "day2.csv").write_text("site,x\nb,9.5\n")
    (folder / "README.txt").write_text("About these files")
    return folder


def test_a_folder_is_one_table(folder, tmp_path, in_batches):
    table = read_table(folder)
    assert table.cells.frame.rows() == [
        ("a", "1.5", None, "day2.csv"),
        ("b", "2.5", None, "day2.csv"),
        ("Total", "4.0", None, "day2.csv"),
        ("a", "3.25", "new", "day10.csv"),
        ("c", "7.5", None, "day10.csv"),
        ("b", "9.5", None, "late/day2.csv"),
    ]
    assert [rows.tolist() for rows in table.set_aside.values()] == [[2]]
    assert any("'note' is absent from 'day2.csv'" in str(note) for note in table.notes)
    assert not table.column("file").used
    write_table(table, {}, tmp_path / "whole.parquet")
    write_batches([(t, {}) for t in in_batches(folder)], tmp_path / "parts.parquet")
    whole = pl.read_parquet(tmp_path / "whole.parquet")
    assert whole["x"].to_list() == [1.5, 2.5, 4.0, 3.25, 7.5, 9.5]
    assert whole.equals(pl.read_parquet(tmp_path / "parts.parquet"))


def test_formats_may_differ_and_no_digit_is_lost(tmp_path, in_batches):
    paths = [tmp_path / name for name in ("a.csv", "b.xlsx", "c.parquet")]
    paths[0].write_text("file,x\np,1.10\nq,2\n")
    paths[1].write_bytes(xlsx([["file", "x"], ["r", 3.5], ["s", 4]]))
    pl.DataFrame({"file": ["t"], "x": [2**60 + 1]}).write_parquet(paths[2])
    for tables in ([read_table(paths)], in_batches(paths)):
        frame = pl.concat(table.cells.frame for table in tables)
        assert frame.columns == ["file", "x", "file_3"]
        assert frame["x"].to_list() == ["1.10", "2", "3.5", "4.0", str(2**60 + 1)]


def test_parquet_files_keep_their_types(tmp_path, in_batches):
    source = pa.table({"x": pa.array([1, 5], pa.int8()), "k": ["a", "b"]}, metadata={"by": "us"})
    paths = [tmp_path / "a.parquet", tmp_path / "b.parquet"]
    for path in paths:
        pq.write_table(source, path)
    for tables in ([read_table(paths)], in_batches(paths)):
        write_batches([(table, {}) for table in tables], tmp_path / "out.parquet")
        written = pq.read_table(tmp_path / "out.parquet")
        assert written.drop_columns("file").equals(pa.concat_tables([source, source]))
        assert written.schema.metadata == {b"by": b"us"}


def test_a_parquet_file_hides_no_others(folder):
    pl.DataFrame({"site": ["z"], "x": [1.5]}).write_parquet(folder / "more.parquet")
    assert read_table(folder).text("file")[-2:] == ["late/day2.csv", "more.parquet"]


def test_what_is_refused(folder, in_batches):
    first = folder / "day2.csv"
    with pytest.raises(AloofError, match="named twice"):
        read_table([first, folder])
    with pytest.raises(AloofError, match="is the input"):
        check_destination(first, read_table([folder / "day10.csv", first]).source)
    (folder / "other.csv").write_text("u,v\n1,2\n3,4\n")
    with pytest.raises(AloofError, match=r"other\.csv has other columns"):
        read_table(folder)
    (folder / "other.csv").write_text("site,x\na,1\nb,2\nc,2,3\n")
    with pytest.raises(AloofError, match=r"^\S*other\.csv: Line 4"):
        read_table(folder)
