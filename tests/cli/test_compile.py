"""`aloof compile` leaves nothing for a first run to compile."""

import subprocess
import sys

import pytest

import aloof
from aloof import cli
from aloof.cli.compile import _NEEDED_OPTIONS, _tables
from aloof.methods import METHODS

# The cache may be warm already, so it counts the kernels that are loaded as well as compiled.
COMPILE_THEN_RUN = """
import numpy as np, polars as pl
from aloof.cli import run
from aloof.runtime.cache import KernelCache

needed, load = [], KernelCache.load_overload
KernelCache.load_overload = lambda self, *key: needed.append(self._name) or load(self, *key)
assert run(["compile", "--method", "auto"]) == 0
assert needed
needed.clear()

random = np.random.default_rng(1)
for rows, columns in [(30, 1), (800, 6), (9000, 12)]:
    values = random.standard_t(3, (rows, columns)).round(2)
    values[3, 0] = 500
    numbers = pl.DataFrame(values)
    mixed = numbers.with_columns(shop=random.choice(["east", "west", ""], rows))
    for table in (numbers, mixed):
        table.write_csv("table.csv")
        assert run("detect table.csv -o out.csv --report out.html --save model".split()) == 0
        assert run("score model out.csv".split()) == 0
assert not needed, needed
"""


def test_nothing_is_left_to_compile(tmp_path):
    command = [sys.executable, "-c", COMPILE_THEN_RUN]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("method", METHODS)
def test_every_method_takes_every_generated_table(method):
    for table in _tables(100):
        result = aloof.detect(table, method, **_NEEDED_OPTIONS.get(method, {}))
        assert len(result.scores) == 100


def test_it_refuses_to_compile_what_it_cannot_keep(tmp_path, monkeypatch, capsys):
    (tmp_path / "file").touch()
    monkeypatch.setattr("aloof.runtime.cache.cache_folders", lambda: [tmp_path / "file" / "cache"])
    assert cli.run(["compile"]) == 2
    assert "NUMBA_CACHE_DIR" in capsys.readouterr().err


def test_an_unknown_method_is_refused_before_any_work(capsys):
    assert cli.run(["compile", "--method", "knn", "--method", "lfo"]) == 2
    assert not capsys.readouterr().out
