"""A full disk or Ctrl-C leaves a clear message, no output under its name, and no scratch data."""

import signal
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl
import psutil
import pytest

import aloof
from aloof.cli import run
from aloof.runtime.progress import Watcher, watching

resource = pytest.importorskip("resource")

ROWS = 20_000


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The input, an earlier output, and the scratch folder, which is also the temporary one."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    random = np.random.default_rng(0)
    frame = pl.DataFrame({"x": random.normal(size=ROWS)})
    frame = frame.with_columns(id=pl.Series([random.bytes(50).hex() for _ in range(ROWS)]))
    frame.write_parquet("in.parquet")
    Path("out.parquet").write_text("earlier")
    Path("out.csv").write_text("earlier")
    yield tmp_path
    names = {path.name for path in tmp_path.rglob("*")}
    assert names == {"scratch", "in.parquet", "out.parquet", "out.csv"}
    assert Path("out.parquet").read_text() == Path("out.csv").read_text() == "earlier"


def open_scratch_files(folder):
    if sys.platform != "linux":
        pytest.skip("needs /proc")
    links = Path(f"/proc/{psutil.Process().pid}/fd").iterdir()
    return [link for link in links if str(folder / "scratch") in str(link.resolve())]


@contextmanager
def files_of_at_most(size):
    """Writing past the limit fails as it does on a full disk, though with another number."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_a_full_scratch_folder(folder):
    with files_of_at_most(100_000), pytest.raises(aloof.AloofError) as caught:
        aloof.detect("in.parquet", "knn", memory="1MB")
    assert str(caught.value).startswith(f"Cannot keep scratch data in {folder / 'scratch'}")
    assert not open_scratch_files(folder)


@pytest.mark.parametrize("output", ["out.parquet", "out.csv"])
def test_a_full_disk_for_the_output(folder, output):
    result = aloof.detect("in.parquet", "knn", memory="1MB")
    with files_of_at_most(300_000), pytest.raises(aloof.AloofError, match=f"Cannot write {output}"):
        result.write(output)
    assert open_scratch_files(folder)
    result.close()
    assert not open_scratch_files(folder)


class Interrupter(Watcher):
    def __init__(self, task):
        self.task = task

    def advance(self, task, done, total):
        if task == self.task and done == 4:
            # The handler itself, since a test run in the background inherits an ignored signal.
            signal.default_int_handler(signal.SIGINT, None)


@pytest.mark.parametrize("output", ["out.parquet", "out.csv"])
@pytest.mark.parametrize("task", ["Finding neighbours", "Writing rows"])
def test_ctrl_c(folder, monkeypatch, capsys, task, output):
    monkeypatch.setattr("aloof.cli.commands.reporting", lambda: watching(Interrupter(task)))
    assert run(["detect", "in.parquet", "--method", "knn", "--memory", "1MB", "-o", output]) == 130
    assert "Interrupted" in capsys.readouterr().err


def test_an_input_that_changes_is_not_written_with_stale_scores(folder):
    result = aloof.detect("in.parquet", "knn", memory="1MB")
    pl.read_parquet("in.parquet").reverse().write_parquet("in.parquet")
    with pytest.raises(aloof.AloofError, match="changed while it was being read"):
        result.write("out.parquet")


def test_scratch_data_goes_with_its_result(folder):
    result = aloof.detect("in.parquet", "knn", memory="1MB", scratch=folder / "scratch")
    assert open_scratch_files(folder)
    del result
    assert not open_scratch_files(folder)
