"""A file that is read in batches gives what it gives when it is read whole."""

import gzip
import io
import json
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import aloof
from aloof.cli import run
from aloof.engine.distance import Metric
from aloof.model import storage
from aloof.partitioned import forecast
from aloof.runtime import memory as budget
from aloof.table.read.parquet import parquet_files

ROWS = 1500
# Few parts and a quick method, since these tests are about the files.
QUICK = {"method": "knn", "n_neighbors": 3, "top": 5}
MEMORY = "150kB"


def numbers(columns=2):
    return np.round(np.random.default_rng(0).normal(50, 10, (ROWS, columns)), 3)


def lines(separator=","):
    return [separator.join(map(str, row)) for row in numbers().tolist()]


def assert_same_output(source, folder, suffix=".csv", **options):
    whole = aloof.detect(source, **QUICK | options)
    paged = aloof.detect(source, memory=MEMORY, **QUICK | options)
    assert len(paged._run.scored._batches.readers) > 1
    for key in ("rows", "outliers", "unscored", "columns", "compared", "reading"):
        assert paged.summary()[key] == whole.summary()[key]
    outputs = folder / f"whole{suffix}", folder / f"paged{suffix}"
    whole.write(outputs[0])
    paged.write(outputs[1])
    if suffix == ".parquet":
        assert_frame_equal(*map(pl.read_parquet, outputs), check_exact=True)
    else:
        assert outputs[1].read_bytes() == outputs[0].read_bytes()
    return paged


def replaced(rows, changes):
    return [changes.get(number, row) for number, row in enumerate(rows)]


TOTAL = f"Total,{numbers()[:, 1].sum():.3f}"
TEXTS = {
    "plain": "\n".join(["a,b", *lines()]).encode(),
    "no header": "\n".join(lines()).encode(),
    "title and footnote": "\n".join(["Survey", "", "a,b", *lines(), "", "Source: us"]).encode(),
    "total": "\n".join(["a,b", *lines(), TOTAL]).encode(),
    "commas": "\r\n".join(["a;b", *lines(";")]).replace(".", ",").encode("utf-8-sig"),
    "old line ends": "\r".join(["a,b", *lines()]).encode(),
    "utf-16": "\n".join(["größe\tb", *lines("\t")]).encode("utf-16"),
    "gzip": gzip.compress("\n".join(["a,b", *lines()]).encode()),
    "trailing separator": ",\n".join(["a,b", *lines(), ""]).encode(),
    "blank and bad cells": "\n".join(
        ["a,b", *replaced(lines(), {700: "", 900: "NA,3", 1200: "12..5,4", 1300: "NA,NA"})]
    ).encode(),
    "lines within quotes": "\n".join(
        ["a,b,note", *(f'{row},"so ""{n}""\nit,\nis so"' for n, row in enumerate(lines()))]
    ).encode(),
    "a quote as a letter": "\n".join(
        ["a,b,pipe", *(row + (',5" wide' if n % 7 else ",no") for n, row in enumerate(lines()))]
    ).encode(),
    "late encoding": "\n".join(
        ["a,b,town", *(row + (",Köln" if n > 1400 else ",Bonn") for n, row in enumerate(lines()))]
    ).encode("cp1252"),
}


@pytest.mark.parametrize("name", TEXTS)
def test_text_as_people_save_it(tmp_path, name):
    (tmp_path / "in.csv").write_bytes(TEXTS[name])
    assert_same_output(tmp_path / "in.csv", tmp_path)


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_roles_that_only_late_rows_settle(tmp_path, suffix):
    place = np.arange(ROWS)
    frame = pl.DataFrame(
        {
            "x": numbers()[:, 0],
            "shuffled": np.random.default_rng(1).permutation(ROWS),
            "wakes": np.where(place == 1400, 3, 7),
            "flag": np.where(place == 1300, 2, place % 2),
            "whole": np.where(place == 1450, "999.5", (place % 9).astype(str)),
            "kind": np.where(place == 1490, "aardvark", np.where(place % 2, "cat", "dog")),
            "day": np.where(place == 1200, "25/02/2024", np.where(place % 2, "1/2/24", "3/2/24")),
        }
    )
    source = tmp_path / f"in{suffix}"
    frame.write_csv(source) if suffix == ".csv" else frame.write_parquet(source)
    roles = assert_same_output(source, tmp_path, ".parquet").summary()["columns"]
    assert (roles["shuffled"], roles["wakes"], roles["flag"]) == ("id", "numeric", "numeric")


def test_a_late_bad_cell_keeps_its_whole_column_as_typed(tmp_path):
    (tmp_path / "in.csv").write_text("\n".join(["a,b", "1.50,2", *lines(), "12..5,4"]))
    assert_same_output(tmp_path / "in.csv", tmp_path, ".parquet")
    assert pl.read_parquet(tmp_path / "paged.parquet")["a"][0] == "1.50"


def test_roles_of_a_table_longer_than_their_sample():
    count = 60_000
    frame = pl.DataFrame({"x": np.random.default_rng(0).normal(size=count)}).with_columns(
        counter=pl.int_range(count).shuffle(1),
        rare=(pl.int_range(count) == 41_234).cast(pl.Int64),
        kind=pl.when(pl.int_range(count) == 55_555).then(pl.lit("a")).otherwise(pl.lit("b")),
    )
    paged, whole = aloof.detect(frame, memory="6MB", **QUICK), aloof.detect(frame, **QUICK)
    assert paged.summary()["columns"] == whole.summary()["columns"]
    np.testing.assert_array_equal(paged.scores, whole.scores)
    assert paged.summary()["columns"]["counter"] == "id"


def test_notes_and_errors_name_the_row_in_the_whole_file(tmp_path):
    source = tmp_path / "in.csv"
    source.write_bytes(TEXTS["blank and bad cells"])
    notes = " ".join(aloof.detect(source, memory=MEMORY, **QUICK).notes)
    assert "'12..5' in row 1200" in notes
    assert "No score for 1 row" in notes
    for cell, message in [("inf,1", "Row 1401 of column 'a' is infinite"), ("1,2,3", "Line 1402")]:
        source.write_text("\n".join(["a,b", *replaced(lines(), {1400: cell})]))
        with pytest.raises(aloof.AloofError, match=rf"in\.csv: {message}"):
            aloof.detect(source, memory=MEMORY, **QUICK)


@pytest.mark.parametrize("order", ["C", "F"])
def test_npy(tmp_path, order):
    rows = numbers(3).astype(np.float32, order=order)
    rows[:1400, 2] = 1
    np.save(tmp_path / "in.npy", rows)
    assert_same_output(tmp_path / "in.npy", tmp_path, ".parquet")


def test_a_parquet_folder_is_one_table_in_natural_order(tmp_path):
    frame = pl.DataFrame(numbers(), schema=["a", "b"], orient="row")
    for number, part in enumerate(frame.iter_slices(130)):
        folder = tmp_path / "in" / f"site=no%20{number // 6}"
        folder.mkdir(parents=True, exist_ok=True)
        part = part.cast({"a": pl.Float32 if number == 3 else pl.Float64})
        part.write_parquet(folder / f"part.{number}.parquet")
    (tmp_path / "in" / "_SUCCESS").touch()
    written = assert_same_output(tmp_path / "in", tmp_path, ".parquet").to_frame()
    assert written["b"].equals(frame["b"])
    assert written["site"].unique(maintain_order=True).to_list() == ["no 0", "no 1"]
    with pytest.raises(aloof.AloofError, match="within the input"):
        aloof.detect(tmp_path / "in", **QUICK).write(folder / "part.11.parquet")


@pytest.mark.parametrize("groups", [1, 15])
def test_row_groups_that_outgrow_the_budget_are_refused(tmp_path, monkeypatch, groups):
    monkeypatch.setattr(storage, "SPARE_BYTES", 0)
    source, rows = tmp_path / "in.parquet", np.random.default_rng(0).normal(size=21_000)
    pd.DataFrame({"x": rows}).to_parquet(source, row_group_size=len(rows) // groups)
    (file,) = parquet_files(source)
    assert file.footer().group_bytes == source.stat().st_size / groups
    if groups == 1:
        with pytest.raises(aloof.AloofError, match="smaller row groups"):
            aloof.detect(source, memory="200kB")


def test_a_pandas_frame_comes_back_as_one():
    frame = pd.DataFrame(numbers(), columns=["a", "b"], index=[f"r{n}" for n in range(ROWS)])
    paged, whole = aloof.detect(frame, memory=MEMORY, **QUICK), aloof.detect(frame, **QUICK)
    pd.testing.assert_frame_equal(paged.to_frame(), whole.to_frame())
    assert paged.findings.equals(whole.findings)


def test_standard_input(tmp_path, monkeypatch):
    (tmp_path / "in.csv").write_bytes(TEXTS["gzip"])
    pipe = io.TextIOWrapper(io.BufferedReader(io.BytesIO(TEXTS["gzip"])))
    monkeypatch.setattr(sys, "stdin", pipe)
    paged = aloof.detect("-", memory=MEMORY, **QUICK)
    assert paged.to_frame().equals(aloof.detect(tmp_path / "in.csv", **QUICK).to_frame())


@pytest.mark.parametrize("options", [{"method": "lof"}, {"method": "peaks"}, {"by": "site"}])
def test_scoring_in_batches(tmp_path, options):
    frame = pl.DataFrame(numbers(), schema=["a", "b"], orient="row")
    frame = frame.with_columns(site=pl.Series(["north", "south", "east"] * (ROWS // 3)))
    model = aloof.detect(frame[:600].filter(pl.col("site") != "east"), **options).model
    frame.write_csv(tmp_path / "in.csv")
    paged, whole = model.score(tmp_path / "in.csv", memory=MEMORY), model.score(tmp_path / "in.csv")
    assert paged.details["backend"] == "disk"
    assert paged.to_frame().equals(whole.to_frame())
    assert paged.notes == whole.notes
    assert paged.with_threshold(top=4).threshold == whole.with_threshold(top=4).threshold


def test_a_model_of_auto_from_disk_scores_as_one_from_memory(tmp_path):
    rows = np.random.default_rng(0).standard_t(4, (20_000, 2))
    aloof.detect(rows, memory="1MB").model.save(tmp_path / "model.aloof")
    model, later = aloof.load(tmp_path / "model.aloof"), np.vstack([rows[:300], rows[:300] * 3])
    assert f"on {len(rows):,} rows" in repr(model)
    assert model.score(later).to_frame().equals(aloof.detect(rows).model.score(later).to_frame())
    with pytest.raises(aloof.AloofError, match="holds every row"):
        aloof.detect(rows, memory="1MB", **QUICK).model.score(later)


@pytest.mark.parametrize("command", [["detect", "--method", "lof"], ["top", "-n", "7"]])
def test_the_command_line(tmp_path, capsys, command):
    (tmp_path / "in.csv").write_bytes(TEXTS["blank and bad cells"])
    printed = []
    for name, more in [("whole.csv", []), ("paged.csv", ["--memory", MEMORY])]:
        output = ["--json", "-o", str(tmp_path / name)]
        assert run([*command, str(tmp_path / "in.csv"), *output, *more]) == 0
        printed.append(json.loads(capsys.readouterr().out))
    assert printed[1]["details"]["backend"] == "disk"
    assert printed[1]["highest"] == printed[0]["highest"]
    assert (tmp_path / "paged.csv").read_bytes() == (tmp_path / "whole.csv").read_bytes()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--method", "peaks"], "the method peaks needs the whole table"),
        (["--method", "angle", "--n-neighbors", "all"], "all pairs need"),
        (["--method", "lof", "--save", "model"], "a model of lof holds every row"),
    ],
)
def test_what_cannot_keep_the_budget_says_so_at_once(tmp_path, monkeypatch, capsys, flags, message):
    monkeypatch.chdir(tmp_path)
    # The last line would be an error too, had the file been read.
    (tmp_path / "in.csv").write_bytes(TEXTS["plain"] + b"\n1,2,3\n1,2")
    assert run(["detect", "in.csv", "--memory", MEMORY, *flags]) == 2
    assert message in capsys.readouterr().err


def test_too_many_columns_for_the_budget_are_refused_at_once():
    with pytest.raises(aloof.AloofError, match=r"of 1,000 columns .* Raise memory to 175MB"):
        aloof.detect(np.random.default_rng(0).random((2100, 1000)), "knn", memory="8MB")


def test_wide_rows_are_written_in_small_groups(tmp_path, monkeypatch):
    monkeypatch.setattr("aloof.table.write.columnar._GROUP_BYTES", 10_000)
    aloof.detect(numbers(), memory=MEMORY, **QUICK).write(tmp_path / "out.parquet")
    (file,) = parquet_files(tmp_path / "out.parquet")
    assert 0 < file.footer().group_bytes < (tmp_path / "out.parquet").stat().st_size / 1.5


def test_a_table_that_fits_stays_in_memory():
    assert type(aloof.detect(numbers(), "peaks", memory="1GB")) is aloof.Result


def test_an_unasked_move_to_disk_takes_nothing_away(tmp_path, monkeypatch):
    rows = np.random.default_rng(0).normal(size=(6000, 2))
    whole = aloof.detect(rows, "knn").with_threshold(top=5)
    monkeypatch.setattr(storage, "_SMALL_INPUT", 0)
    monkeypatch.setattr(storage, "free_memory", lambda: 8 * rows.nbytes)
    paged = aloof.detect(rows, "knn").with_threshold(top=5)
    assert paged.details["backend"] == "disk"
    paged.model.save(tmp_path / "model.aloof")
    for model in (paged.model, aloof.load(tmp_path / "model.aloof")):
        assert (
            model.score(2 * rows[:99])
            .to_frame()
            .equals(whole.model.score(2 * rows[:99]).to_frame())
        )
    paged.report(tmp_path / "page.html")
    assert paged.explain(paged.ranked(1)[0]).text in (tmp_path / "page.html").read_text("utf-8")
    assert type(aloof.detect(rows, "inflo")) is aloof.Result


def test_a_long_job_is_announced_before_it_is_read(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(forecast, "_TEXT_CELL", 1.0)
    (tmp_path / "in.csv").write_bytes(TEXTS["plain"] + b"\n1,2,3\n1,2")
    assert run(["detect", str(tmp_path / "in.csv"), "--memory", MEMORY]) == 2
    assert capsys.readouterr().err.startswith("This will take roughly")


def test_the_forecast_tells_independent_columns_from_related_ones():
    random = np.random.default_rng(0)
    tables = random.normal(size=(999, 40)), random.normal(size=(999, 3)) @ random.random((3, 40))
    slow, quick = (forecast.search_seconds(t, Metric.minkowski(40), 1e6, 10**6) for t in tables)
    assert quick < 10 and slow > 600


def test_a_container_limit_sends_a_table_to_disk(tmp_path, monkeypatch):
    (tmp_path / "cgroup").write_text("0::/outer/inner\n")
    for name, limit in [("outer", "30000000"), ("outer/inner", "max")]:
        (group := tmp_path / name).mkdir()
        (group / "memory.max").write_text(limit)
        (group / "memory.current").write_text("25000000")
        (group / "memory.stat").write_text("anon 20000000\ninactive_file 5000000\n")
    rows = np.random.default_rng(0).normal(size=(70_000, 2))
    assert "backend" not in aloof.detect(rows, **QUICK).details
    monkeypatch.setattr(budget, "_CGROUPS", tmp_path)
    monkeypatch.setattr(budget, "_MEMBERSHIP", tmp_path / "cgroup")
    assert storage.free_memory() == 10_000_000
    details = aloof.detect(rows, **QUICK).details
    assert (details["backend"], details["memory"]) == ("disk", "5MB")


def test_sizes():
    sizes = {"512MB": 512_000_000, "1.5 GiB": 3 * 2**29, "64k": 64_000, "10B": 10, 2048: 2048}
    assert {size: budget.parse_size(size) for size in sizes} == sizes
    for size in ("512", "lots", "-1GB", "0MB", 0, True):
        with pytest.raises(aloof.AloofError, match="size with its unit"):
            aloof.detect([1, 2, 3], memory=size)
