"""Arrays and nested lists."""

import subprocess
import sys

import numpy as np
import pytest

from aloof.errors import AloofError
from aloof.table import TableOptions, read_table
from support.typed_tables import MEASURED


def test_an_array_gets_the_sentinel_note():
    rows = np.c_[MEASURED, MEASURED]
    rows[::50, 1] = -200
    assert "'x1'. --na-values=-200" in read_table(rows).notes[0].spell(as_flags=True)


def test_arrays_are_measurements_and_large_ones_are_not_copied(tmp_path, monkeypatch):
    monkeypatch.setattr("aloof.table._MOST_COPIED_BYTES", 1000)
    array = np.column_stack([np.arange(500.0), np.arange(500) == 3, np.ones(500)])
    np.save(tmp_path / "array.npy", array)
    for table in (read_table(tmp_path / "array.npy"), read_table(array)):
        assert [column.role for column in table.columns] == ["numeric", "numeric", "constant"]
    assert np.shares_memory(table.matrix(["x0", "x1", "x2"]), array)
    table = read_table(array, TableOptions(roles="x1=categorical", na_values=499))
    assert [column.role for column in table.columns] == ["numeric", "categorical", "constant"]
    assert np.isnan(table.column("x0").values[-1])


@pytest.mark.parametrize(
    "source",
    [[], [[]], [[1, 2], [3]], ["a", "b"], np.zeros((2, 2, 2)), [1j], 5, None, {"a": 1, "b": [2]}],
)
def test_what_is_no_table(source):
    with pytest.raises(AloofError):
        read_table(source)


def test_an_array_needs_no_file_library():
    code = (
        "import sys, aloof.table as t; t.read_table([1, 2]).labels([0]);"
        "assert not {'polars', 'chardet', 'clevercsv', 'pandas'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
