"""A forked child gives an answer or an error, and never waits for Polars' lost threads."""

import multiprocessing
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest

import aloof

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="elsewhere processes are not forked"),
    pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning"),
]

ROWS = np.r_[[[9.0, 9, 9]], np.random.default_rng(0).normal(size=(2999, 3))]
NUMBERS = pd.DataFrame(ROWS, columns=list("xyz"))
TABLES = {
    "array": ROWS,
    "numbers": NUMBERS,
    "counts": NUMBERS.assign(y=(ROWS[:, 1] * 99).astype(int), z=NUMBERS.z.mask(NUMBERS.z < -2)),
    "yes or no": NUMBERS.assign(is_open=ROWS[:, 1] > 0),
    "ones": NUMBERS.assign(is_late=(ROWS[:, 2] > 0) * 1, same=7),
    "with dates": NUMBERS.assign(day=pd.date_range("2024", periods=3000)[::-1]),
    "with an ID": NUMBERS.assign(id=np.arange(3000), shop=np.arange(3000) % 3),
    "long": pd.concat([NUMBERS, *[NUMBERS[1:]] * 3])
    .reset_index(drop=True)
    .assign(id=lambda frame: frame.index, card_id=lambda frame: frame.index % 500),
    "in Polars": pl.DataFrame(ROWS).with_columns(id=pl.int_range(3000)),
    "with text": NUMBERS.assign(kind=["a", "b"] * 1500),
    "categories": NUMBERS.assign(kind=pd.Categorical(["a", "b"] * 1500)),
    "file": "rows.csv",
}
ONLY_NUMBERS = ("array", "numbers", "counts", "ones", "with an ID", "long", "in Polars")
USES = {
    "scores": lambda result: result.scores,
    "findings": lambda result: result.findings,
    "explain": lambda result: str(result.explain(0)),
    "summary": lambda result: result.summary(),
    "to_frame": lambda result: result.to_frame(),
    "write": lambda result: result.write("out.csv"),
    "save": lambda result: (result.model.save("model"), aloof.load("model")),
}


def attempt(method, table, use):
    try:
        USES[use](result := aloof.detect(TABLES[table], method, top=1))
    except aloof.AloofError as error:
        return error.code
    return result.ranked(1).tolist()


@pytest.mark.parametrize("method", ["auto", "knn"])
def test_after_the_parent_has_read_a_file(tmp_path, monkeypatch, method):
    monkeypatch.chdir(tmp_path)
    NUMBERS.to_csv("rows.csv", index=False)
    assert all(attempt(method, table, "summary") == [0] for table in TABLES)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        for table in TABLES:
            for use in USES:
                found = pool.apply_async(attempt, (method, table, use)).get(30)
                must_work = use == "scores" and table in ONLY_NUMBERS
                assert found == [0] or (found == "forked-after-polars" and not must_work)


ONLY_THE_CHILD_IMPORTS_ALOOF = """
import multiprocessing, sys
import polars as pl

def work():
    import aloof
    try:
        return len(aloof.detect(sys.argv[1], "zscore").to_frame())
    except aloof.AloofError as error:
        return error.code

for _ in range(2):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        print(pool.apply_async(work).get(60))
    pl.read_csv(sys.argv[1])
"""


def test_a_child_is_refused_only_if_its_parent_had_used_polars(tmp_path):
    NUMBERS.to_csv(path := tmp_path / "rows.csv", index=False)
    command = [sys.executable, "-c", ONLY_THE_CHILD_IMPORTS_ALOOF, path]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.stdout.split() == ["3000", "forked-after-polars"], done.stderr
