"""A table in batches gets the columns, values and notes that it gets in memory."""

from functools import reduce

import numpy as np
import polars as pl
import pytest

import aloof
from aloof.table import TableOptions, arrange_notes, as_cells, read_table, type_batch
from aloof.table.infer import sample
from aloof.table.infer.excerpt import excerpt_of

ROWS = 3000
RANDOM = np.random.default_rng(0)
NUMBERS = RANDOM.normal(50, 5, ROWS).round(2).astype(str).tolist()
SHARES = RANDOM.uniform(0.1, 0.4, ROWS).round(2)


def late(early, *last):
    return [*(early * ROWS)[: ROWS - len(last)], *last]


COLUMNS = {
    "percents late": late(SHARES.astype(str).tolist(), *[f"{v:.0%}" for v in SHARES[:900]]),
    "one percent": late(SHARES.astype(str).tolist(), "20%"),
    "one fraction": late([f"{v:.0%}" for v in SHARES], "0.2"),
    "unit late": late(NUMBERS, *[f"{number} kg" for number in NUMBERS[:2000]]),
    "word late": late(NUMBERS, *["offline"] * 800),
    "words late": late(NUMBERS, *[f"word{row % 9}" for row in range(800)]),
    "sensor1": late(NUMBERS, "see row 7", "1.5"),
    "sensor2": ["2O00", *late(NUMBERS, "bad", "<3")[1:]],
    "date_order": late(["01/02/2024", "03/02/2024"], "02/13/2024", "02/30/2024", "02/02/2042"),
    "nearly constant": late(["5"], "6"),
    "nearly binary": late(["0", "1"], "0.5"),
    "nearly empty": late([None], "2,5", "1.234"),
    "site": late(["north", "south", "NORTH"], "east", "South"),
    "card": late(RANDOM.integers(10**9, 2 * 10**9, 300).astype(str).tolist(), "X1"),
    "key": [f"K{row}" for row in range(ROWS)],
    "quoted": late(NUMBERS, '="95.0"'),
    "lasted": late(["1:10:00", "2:20:00"], "130:21:00"),
    "gaps": late(NUMBERS, *["-999"] * 100),
}


@pytest.fixture(autouse=True)
def small_sample(monkeypatch):
    monkeypatch.setattr(sample, "_MOST_ROWS", 500)


def in_batches(source, size, schema=None):
    options, starts = TableOptions(), range(0, len(source), size)
    drawn = sample.RoleSample.of(*source.shape)
    batches = [as_cells(source[start : start + size], options, schema, "array") for start in starts]
    excerpts = (
        excerpt_of(batch, drawn.rows[drawn.rows // size == place] % size, options, "array")
        for place, batch in enumerate(batches)
    )
    outline = reduce(lambda a, b: a.joined(b, options), excerpts).outline(drawn, options, schema)
    tables = [type_batch(batch, outline, options) for batch in batches]
    notes = [n.renumbered(s.__add__) for s, t in zip(starts, tables, strict=True) for n in t.notes]
    return outline, tables, arrange_notes([*outline.notes, *notes], outline.columns)


def assert_same(source, size, schema=None):
    whole = read_table(source, schema=schema)
    outline, tables, notes = in_batches(source, size, schema)
    assert outline.schema.to_json() == whole.schema.to_json()
    assert list(map(str, notes)) == list(map(str, whole.notes))
    for column in whole.columns:
        values = np.concatenate([table.column(column.name).values for table in tables])
        np.testing.assert_array_equal(values, column.values, column.name)
    return whole


@pytest.mark.parametrize("step", [1, -1])
def test_cells_that_only_some_batches_have(step):
    whole = assert_same(pl.DataFrame(COLUMNS)[::step], 700)
    values = {column.name: column.values[::step] for column in whole.columns}
    assert values["percents late"].max() == 0.4
    assert (values["one percent"][-1], values["one fraction"][-1]) == (0.2, 20)
    assert (values["quoted"][-1], values["lasted"][-1]) == (95, 469_260)
    assert whole.column("date_order").date_order == "mdy"
    assert whole.column("nearly constant").role == whole.column("nearly binary").role == "numeric"


def test_a_later_table():
    first = {name: cells[:300] for name, cells in COLUMNS.items() if name != "nearly empty"}
    assert_same(pl.DataFrame(COLUMNS), 700, read_table(pl.DataFrame(first)).schema)


def test_an_array():
    rows = np.c_[SHARES, np.zeros(ROWS), np.ones(ROWS)]
    rows[-200:, 0], rows[-1, 1] = -999, 1
    assert [note.code for note in assert_same(rows, 700).notes] == ["likely-sentinel"]


def test_notes_on_disk_quote_cells_and_names_as_typed(tmp_path):
    path = tmp_path / "table.csv"
    columns = {"sensor1": "sensor1", "sensor2": "sensor2", "date_order": "one percent"}
    pl.DataFrame({name: COLUMNS[key] for name, key in columns.items()}).write_csv(path)
    notes = aloof.detect(path, "zscore", memory="150kB").notes
    assert notes == aloof.detect(path, "zscore").notes
    for words in ("'see row 7' in row 2999", "'2O00' in row 1, 'bad' in row 2999", "'date_order'"):
        assert words in " ".join(notes)
