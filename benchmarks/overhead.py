"""Time what surrounds a search: starting up, one new row, many small groups and scaling.

python benchmarks/overhead.py [whole_process one_new_row small_groups scalings first_run]
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.neighbors import LocalOutlierFactor
from sklearn.preprocessing import RobustScaler, StandardScaler

import aloof
from aloof.stats.columns import ColumnStatistics
from aloof.stats.scaling import fit_scaling
from harness import compile_bytecode, median_seconds, print_header, print_row

RANDOM = np.random.default_rng(0)
PEER_SCRIPT = """
import sys, pandas
from sklearn.neighbors import LocalOutlierFactor
table = pandas.read_csv(sys.argv[1])
print(table[LocalOutlierFactor().fit_predict(table) < 0])
"""


def compare(job: str, ours: Callable[[], object], peer: Callable[[], object], runs: int) -> None:
    own, theirs = median_seconds(ours, runs, budget=20), median_seconds(peer, runs, budget=20)
    print_row([job, own, theirs, theirs / own])


def whole_process() -> None:
    def python(*arguments: str) -> Callable[[], object]:
        command = [sys.executable, *arguments]
        return lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL)

    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder) / "small.csv")
        pl.DataFrame(RANDOM.normal(size=(300, 5)).round(3)).write_csv(path)
        ours, peer = python("-m", "aloof", "detect", path), python("-c", PEER_SCRIPT, path)
        compile_bytecode()
        ours()  # compiles, if need be
        compare("`aloof detect` on 300 x 5, whole process", ours, peer, runs=5)


def first_run() -> None:
    """With an empty compile cache, and then again."""
    compile_bytecode()
    for example in ("meters", "fleet"):
        with tempfile.TemporaryDirectory() as folder:
            run = partial(
                subprocess.run,
                cwd=folder,
                env=os.environ | {"NUMBA_CACHE_DIR": folder},
                check=True,
                capture_output=True,
            )
            command = [sys.executable, "-m", "aloof"]
            run([*command, "example", example, "in.csv"])
            detect = partial(run, [*command, "detect", "in.csv", "--report", "report.html"])
            first, later = median_seconds(detect, 1), median_seconds(detect)
        print(f"\n`detect --report` on the example {example}: {first:.1f} s, then {later:.2f} s.")


def one_new_row() -> None:
    for count in (300, 30_000):
        rows, row = RANDOM.normal(size=(count, 5)), RANDOM.normal(size=(1, 5))
        peer = partial(LocalOutlierFactor(novelty=True).fit(rows).score_samples, row)
        for estimator in (aloof.LOF(), aloof.AutoDetector()):
            ours = partial(estimator.fit(rows).score_samples, row)
            if isinstance(estimator, aloof.LOF):
                np.testing.assert_allclose(ours(), peer(), rtol=1e-9)
            compare(f"One new row, `{type(estimator).__name__}` on {count:,} x 5", ours, peer, 500)


def small_groups() -> None:
    groups = RANDOM.normal(size=(10_000, 30, 3))
    frame = pl.DataFrame(groups.reshape(-1, 3)).with_columns(meter=pl.int_range(300_000) // 30)

    def peer() -> list[np.ndarray]:
        scaled = ((rows - rows.mean(axis=0)) / rows.std(axis=0) for rows in groups)
        return [-LocalOutlierFactor().fit(rows).negative_outlier_factor_ for rows in scaled]

    ours = partial(aloof.detect, frame, by="meter")
    np.testing.assert_allclose(ours(method="lof").scores, np.concatenate(peer()), rtol=1e-8)
    theirs = median_seconds(peer, 1)
    for method in ("lof", "auto"):
        aloof.detect(frame[:90], method, by="meter")
        own = median_seconds(partial(ours, method=method), 1)
        print_row([f"`{method}` in 10,000 groups of 30 x 3", own, theirs, theirs / own])


def scalings() -> None:
    rows = RANDOM.normal(size=(1_000_000, 10))
    for scale, scaler, centre in (
        ("zscore", StandardScaler(), "mean_"),
        ("robust", RobustScaler(), "center_"),
    ):
        ours = partial(lambda scale: fit_scaling(scale, ColumnStatistics(rows)), scale)
        np.testing.assert_allclose(ours().centre, getattr(scaler.fit(rows), centre), atol=1e-12)
        compare(f"Fitting `{scale}` to 1,000,000 x 10", ours, partial(scaler.fit, rows), runs=3)


if __name__ == "__main__":
    parts = {
        part.__name__: part
        for part in (whole_process, one_new_row, small_groups, scalings, first_run)
    }
    print_header("Job", "aloof, s", "scikit-learn, s", "Ratio")
    for name in sys.argv[1:] or parts:
        parts[name]()
