"""Every cell and row comes back unchanged, from every format to every format."""

import csv
import json
import os
import re
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from itertools import product
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from python_calamine import CalamineWorkbook

from aloof.table import batches_to_frame, read_table, to_frame, write_batches, write_table
from support.workbooks import xlsx

FORMATS = ["csv", "tsv", "jsonl", "parquet", "arrow", "xlsx"]


def saved(path, header, rows):
    """Text cells in any format, by other libraries than aloof's writers."""
    format, frame = (
        path.suffix[1:],
        pl.DataFrame(rows, dict.fromkeys(header, pl.String), orient="row"),
    )
    if format in ("csv", "tsv"):
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file, delimiter="\t" if format == "tsv" else ",").writerows([header, *rows])
    elif format == "xlsx":
        with xlsxwriter.Workbook(path) as book:
            sheet = book.add_worksheet()
            for (r, row), c in product(enumerate([header, *rows]), range(len(header))):
                if row[c] is not None:
                    sheet.write_string(r, c, row[c])
    else:
        {"jsonl": frame.write_ndjson, "parquet": frame.write_parquet, "arrow": frame.write_ipc}[
            format
        ](path)
    return path


def loaded(path):
    """The columns of a file, again by other libraries."""
    format = path.suffix[1:]
    if format in ("parquet", "arrow"):
        return (
            pq.read_table(path) if format == "parquet" else pa.ipc.open_file(path).read_all()
        ).to_pydict()
    if format == "jsonl":
        records = list(map(json.loads, path.read_bytes().splitlines()))
        return {key: [record.get(key) for record in records] for key in records[0]}
    if format == "xlsx":
        header, *rows = (
            CalamineWorkbook.from_path(path)
            .get_sheet_by_index(0, load_merged_cells=False)
            .to_python()
        )
    else:
        with path.open(newline="", encoding="utf-8") as file:
            header, *rows = csv.reader(file, delimiter="\t" if format == "tsv" else ",")
    return {
        name: [None if row[p] == "" else row[p] for row in rows] for p, name in enumerate(header)
    }


def assert_same(found, typed, is_sheet=False, is_guarded=False):
    """One way of spelling the column's numbers must give all its cells as they were typed."""
    ways = [str, lambda number: str(number).removesuffix(".0")]
    if is_sheet:  # which shows numbers in a format
        ways += [f"{{:{group}.{places}f}}".format for group in ("", ",") for places in range(19)]
    if is_guarded:
        found = [re.sub(r"^'(?=\s*[-=+@]|\t)", "", cell) if cell else cell for cell in found]
    spelled = [[c if c is None or isinstance(c, str) else way(c) for c in found] for way in ways]
    assert typed in spelled, (typed, found)


AWKWARD = st.sampled_from(
    ["1.10", "1.1", "1E2", "007", "+4915112345", "€120", "unknown", "NA", "nan", "inf", "-0", "-",
     "89441000300000000001", "9007199254740993", "0.12345678901234567890", "1e-05", "5", "5.0",
     " 5", "12%", "=1+1", "-A1", "true", "2024-01-31", "a,b", 'say "hi"', "two\nlines", "\ttab",
     "é ", "_x0041_", "<r>x</r>", "1.", ".5", "Total", "#N/A", "0x1F", "1_000", None]
)  # fmt: skip
USUAL = st.sampled_from(
    [
        st.integers(-(2**64), 2**64).map(str),
        st.integers(0, 999).map(str),
        st.floats(allow_nan=False).map(repr),
        st.integers(-(10**7), 10**7).map(lambda cents: f"{cents / 100:.2f}"),
        st.integers(0, 10**7).map(lambda cents: f"{cents / 100:,.2f}"),
        AWKWARD,
    ]
)


@st.composite
def columns(draw, height=6):
    cells = draw(st.lists(draw(USUAL), min_size=height, max_size=height))
    for row in draw(st.lists(st.integers(0, height - 1), max_size=2)):
        cells[row] = draw(AWKWARD)
    return cells


@settings(
    max_examples=int(os.environ.get("ALOOF_EXAMPLES", 6)),
    deadline=None,
    derandomize=True,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
@given(st.lists(columns(), min_size=4, max_size=6))
def test_every_cell_comes_back_through_all_pairs_of_formats(tmp_path, awkward):
    plain = [
        [f"R{row}" for row in range(6)],
        *([f"{row + n}.5" for row in range(6)] for n in (1, 4)),
    ]
    typed = {f"column {chr(97 + n)}": cells for n, cells in enumerate([*plain, *awkward])}
    for source in FORMATS:
        path = saved(
            tmp_path / f"in.{source}", list(typed), list(zip(*typed.values(), strict=True))
        )
        table, is_text = read_table(path), source in ("csv", "tsv")
        outputs = {"frame": to_frame(table, {}).to_dict(as_series=False)}
        for target in FORMATS:
            write_table(table, {}, tmp_path / f"out.{target}")
            outputs[target] = loaded(tmp_path / f"out.{target}")
        for target, found in outputs.items():
            assert list(found) == list(typed)
            for name, cells in typed.items():
                is_guarded = target in ("csv", "tsv") and not is_text
                assert_same(found[name], cells, target == "xlsx", is_guarded)
                assert is_text or {type(cell) for cell in found[name]} <= {str, type(None)}


@pytest.mark.parametrize(
    ("cells", "dtype"),
    [
        (["1", "20", None], pl.Int64),
        (["1.0", "2.5", "1e-05"], pl.Float64),
        (["1", "2.5", "0.30000000000000004"], pl.Float64),
        (["1.10", "2.00", "-3.25"], pl.Decimal(38, 2)),
        *(
            (["1.5", "2.5", odd], pl.String)
            for odd in ("1.10", "1E2", "+4915112345", "€120", "unknown", "0.12345678901234567891")
        ),
        (["89441000300000000000", "0", "89441000300000000001"], pl.String),
    ],
)
def test_text_becomes_numbers_only_if_every_batch_allows(tmp_path, in_batches, cells, dtype):
    cells = cells[:2] * 200 + cells
    path = saved(tmp_path / "in.csv", ["n", "x"], [(f"R{n}", cell) for n, cell in enumerate(cells)])
    assert to_frame(read_table(path), {}).schema["x"] == dtype
    batches = [(table, {}) for table in in_batches(path, 100)]
    assert batches_to_frame(batches).equals(to_frame(read_table(path), {}))
    write_batches(batches, tmp_path / "out.parquet")
    assert pl.read_parquet_schema(tmp_path / "out.parquet")["x"] == dtype
    assert_same(loaded(tmp_path / "out.parquet")["x"], cells)


def test_each_cell_of_a_sheet_keeps_its_own_type(read, tmp_path):
    due = [date(2024, 1, 1), "tbd", date(2024, 1, 3), True]
    account = [100.5, "12345678901234567", "007", 3]
    table = read(xlsx([["due", "account", "x"], *zip(due, account, [1, 2, 3, 5], strict=True)]))
    for suffix, days in {"xlsx": due, "jsonl": ["2024-01-01", "tbd", "2024-01-03", True]}.items():
        write_table(table.take(np.array([3, 2, 1, 0])), {}, tmp_path / f"out.{suffix}")
        found = loaded(tmp_path / f"out.{suffix}")
        assert (found["due"], found["account"]) == (days[::-1], account[::-1])


def test_a_sheet_gets_text_for_what_it_would_change(tmp_path):
    india = timezone(timedelta(hours=5, minutes=30))
    noon = datetime(2024, 1, 1, 12)
    columns = {
        "seen": ([datetime(1900, 1, 1, 8, 30), noon], ["1900-01-01 08:30:00", noon]),
        "fine": (
            pa.array([1, 10**9], pa.timestamp("ns")),
            ["1970-01-01 00:00:00.000000001", datetime(1970, 1, 1, 0, 0, 1)],
        ),
        "zoned": ([noon.replace(tzinfo=india)] * 2, ["2024-01-01 12:00:00+05:30"] * 2),
        "big": ([Decimal("12345678901234.123456"), Decimal("1.5")], ["12345678901234.123456", 1.5]),
        "long": ([2**60 + 1, 7], [str(2**60 + 1), 7]),
        "float": ([0.1 + 0.2, float("inf")], [0.1 + 0.2, "inf"]),
        "lasted": (
            [timedelta(hours=130), timedelta(seconds=-1.5)],
            [timedelta(hours=130), "-0:00:01.5"],
        ),
        "at": ([time(8, 30), time(8, 30, 0, 1)], [time(8, 30), "08:30:00.000001"]),
    }
    source = pa.table({name: values for name, (values, _) in columns.items()})
    write_table(read_table(source), {}, tmp_path / "out.xlsx")
    assert loaded(tmp_path / "out.xlsx") == {name: cells for name, (_, cells) in columns.items()}


def test_json_numbers_keep_their_digits(read, tmp_path):
    table = read(
        '{"x": 0.12345678901234567891, "n": 9007199254740993}\n{"x": 2, "n": 0.5}', "a.jsonl"
    )
    for suffix in FORMATS:
        write_table(table, {}, tmp_path / f"out.{suffix}")
        found = loaded(tmp_path / f"out.{suffix}")
        assert [str(found[name][0]) for name in "xn"] == ["0.12345678901234567891", str(2**53 + 1)]


def two(values, kind=None):
    return pa.array([values, None], kind)


ARROW_COLUMNS = {  # Each with the text of its first cell.
    "uuid": (two(UUID(int=7).bytes, pa.uuid()), "00000000-0000-0000-0000-000000000007"),
    "map": (two([("k", 1)], pa.map_(pa.string(), pa.int8())), '{"k": 1}'),
    "offset": (two(1, pa.timestamp("us", "+05:30")), "1970-01-01 05:30:00.000001+05:30"),
    "zone": (two(0, pa.timestamp("ms", "Asia/Tokyo")), "1970-01-01 09:00:00+09:00"),
    "wide decimal": (two(Decimal(10**45), pa.decimal256(50, 0)), str(10**45)),
    "half": (two(1.5, pa.float16()), "1.5"),
    "bytes": (two(b"\x00\xff", pa.binary(2)), "00ff"),
    "ordered": (pa.DictionaryArray.from_arrays([1, None], ["low", "high"], ordered=True), "high"),
    "category": (two("a").dictionary_encode(), "a"),
    "nested": (two([{"at": date(2024, 1, 1), "x": [0.5]}]), '[{"at": "2024-01-01", "x": [0.5]}]'),
    "annotated": (
        two({"a": 1}, pa.struct([pa.field("a", "int8", metadata={"k": b"\xff"})])),
        '{"a": 1}',
    ),
    "view": (two("a", pa.string_view()), "a"),
    "json": (two("{}", pa.json_()), "{}"),
    "seconds": (two(90, pa.duration("s")), "0:01:30"),
    "nothing": (pa.nulls(2), None),
}
ONLY_IN_ARROW = {
    "interval": (two((1, 2, 5 * 10**8), pa.month_day_nano_interval()), "P1M2DT0.5S"),
    "union": (pa.UnionArray.from_sparse(pa.array([1, 0], "int8"), [two(1), two("a")]), "a"),
    "runs": (pa.RunEndEncodedArray.from_arrays([2], ["a"]), "a"),
    "day": (two(date(2024, 1, 1), pa.date64()), "2024-01-01"),
}


@pytest.mark.parametrize("source", ["parquet", "arrow", "memory"])
def test_every_arrow_type_is_carried_through(tmp_path, capfd, source):
    known = ARROW_COLUMNS | (ONLY_IN_ARROW if source != "parquet" else {})
    whole = pa.table({"Unit  price": [1.5, 2]} | {name: c for name, (c, _) in known.items()})
    whole, path = whole.replace_schema_metadata({"by": "us"}), tmp_path / f"in.{source}"
    if source == "parquet":
        pq.write_table(whole, path)
        whole = pq.read_table(path)
    else:
        with pa.ipc.new_file(path, whole.schema) as writer:
            writer.write_table(whole)
    table = read_table(whole if source == "memory" else path)
    for suffix in FORMATS:
        write_table(table, {"score": [1.0, 2.0]}, tmp_path / f"out.{suffix}")
    carried = pa.ipc.open_file(tmp_path / "out.arrow").read_all().drop_columns("score")
    assert carried.equals(whole)
    assert carried.schema.metadata == {b"by": b"us"}
    shared = ["Unit  price", *ARROW_COLUMNS]
    assert pq.read_table(tmp_path / "out.parquet").select(shared).equals(whole.select(shared))
    texts = loaded(tmp_path / "out.csv")
    assert {name: texts[name][0] for name in known} == {name: t for name, (_, t) in known.items()}
    assert to_frame(table.take(np.array([1])), {}).shape == (1, whole.num_columns)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("has_periods", [False, True])
def test_pandas_reads_back_its_index_and_types(tmp_path, in_batches, has_periods):
    frame = pd.DataFrame(
        {
            "x": np.arange(40) / 3,
            "n": pd.array([None, *range(2**60, 2**60 + 39)], "Int64"),
            "Unit  price": np.float32(1.5),
            "kind": pd.Categorical(["a"] * 20 + ["b"] * 20),
            "outlier_score": pd.array(range(40), "UInt8"),
        },
        index=pd.Index([f"k{n}" for n in range(40)], name="key"),
    )
    if has_periods:
        frame["month"] = pd.period_range("2024-01", periods=40, freq="M")
    frame.to_parquet(path := tmp_path / "in.parquet", row_group_size=25)
    expected = frame.rename(columns={"outlier_score": "outlier_score_previous"})
    for tables in ([read_table(frame)], [read_table(path)], in_batches(path)):
        for suffix, load in {"parquet": pd.read_parquet, "arrow": pd.read_feather}.items():
            outputs = [(table, {"outlier_score": np.ones(table.row_count)}) for table in tables]
            write_batches(outputs, tmp_path / f"out.{suffix}")
            pd.testing.assert_frame_equal(load(tmp_path / f"out.{suffix}").iloc[:, :-1], expected)
        assert not has_periods or tables[0].text("month")[1] == "2024-02"


def test_a_duckdb_relation_and_its_parquet(tmp_path):
    duckdb = pytest.importorskip("duckdb")
    query = "select range / 3 x, to_hours(range) span, uuid() u, map {'k': 1} m from range(3)"
    duckdb.sql(query).write_parquet(str(tmp_path / "in.parquet"))
    for source in (duckdb.sql(query), tmp_path / "in.parquet"):
        table = read_table(source)
        assert to_frame(table, {}).row(1)[1::2] == ("P0M0DT3600S", '{"k": 1}')
        write_table(table, {}, tmp_path / "out.parquet")
        assert read_table(tmp_path / "out.parquet").cells.frame.equals(table.cells.frame)


def test_polars_frames_keep_their_types(tmp_path):
    kinds = {"kind": pl.Enum(["b", "a"]), "tags": pl.Map(pl.String, pl.Int8), "n": pl.Int128}
    frame = pl.DataFrame({"kind": ["a", "b"], "tags": [{"k": 1}, None], "n": [2**100, 1]}, kinds)
    for source in (
        frame,
        frame.drop("n").with_columns(pl.from_arrow(two(b"a" * 16, pa.uuid())).alias("u")),
    ):
        table = read_table(source)
        assert to_frame(table, {}).schema == source.schema
        assert table.text("tags")[1] is None
        for suffix in FORMATS:
            write_table(table, {}, tmp_path / f"out.{suffix}")
        assert loaded(tmp_path / "out.csv")["tags"] == ['{"k": 1}', None]
        assert pl.read_parquet_schema(tmp_path / "out.parquet")["kind"] == kinds["kind"]
    frame.write_parquet(tmp_path / "in.parquet")
    assert read_table(tmp_path / "in.parquet").text("n") == [str(2**100), "1"]


def test_spaces_give_way_to_commas(read, tmp_path):
    write_table(read("x y\n1.10 2\n3 4\n"), {"why": [None, "a b"]}, tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "x,y,why\n1.10,2,\n3,4,a b\n"


@pytest.mark.parametrize("encoding", ["cp1251", "cp1252", "gb18030", "utf-16", "utf-8-sig"])
def test_csv_is_written_in_the_encoding_that_it_was_read_in(tmp_path, in_batches, encoding):
    town = {"cp1252": "Genève", "gb18030": "北京市天津市"}.get(encoding, "Москва")
    content = (f"{town};x\r\n" + f"{town} 1;1,5\r\n{town} 2;2,5\r\n" * 200).encode(encoding)
    (path := tmp_path / "in.csv").write_bytes(content)
    for tables in ([read_table(path)], in_batches(path, 100)):
        write_batches([(table, {}) for table in tables], tmp_path / "out.csv")
        assert (tmp_path / "out.csv").read_bytes() == content
        assert encoding.startswith("utf") or tables[0].columns[0].name in str(tables[0].notes[0])
    write_table(read_table(path), {"reason": ["∑"] * 400}, tmp_path / "out.csv")
    assert read_table(tmp_path / "out.csv").text("reason")[0] in ("∑", None)  # ? is a gap.


def test_the_source_may_change_after_it_was_read():
    frame, array = pd.DataFrame({"x": [3.5, 1.5, 2.5]}), np.array([[3.5], [1.5], [2.5]])
    tables = read_table(frame), read_table(array)
    frame.sort_values("x", inplace=True)
    frame.iloc[0, 0] = array[0, 0] = 0
    for table in tables:
        assert to_frame(table, {"flag": [1, 0, 0]}).to_numpy().tolist()[:2] == [[3.5, 1], [1.5, 0]]
