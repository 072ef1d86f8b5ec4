"""One wild value must not hide the next."""

import math

import numpy as np
import polars as pl
import pytest

import aloof
from aloof.stats.columns import ColumnStatistics
from aloof.stats.scaling import fit_scaling, trimmed_ranges


def tame_values(values):
    """The definition, as the manual gives it."""
    values = np.sort(values[~np.isnan(values)])
    if len(values) < 8:
        return values
    median = np.median(values)
    first = values[math.ceil((values < median).sum() / 10)]
    last = values[-1 - math.ceil((values > median).sum() / 10)]
    reach = 3 * (last - first) or math.inf
    return values[(first - reach <= values) & (values <= last + reach)]


def awkward_columns(random, rows):
    some = random.random((6, rows))
    columns = [
        random.normal(size=rows),
        random.standard_cauchy(rows),
        random.lognormal(sigma=2, size=rows),
        -random.exponential(size=rows),
        random.poisson(0.3, rows),
        np.where(some[0] < 0.03, -999, random.normal(20, 2, rows)),
        np.where(some[1] < 0.05, random.lognormal(sigma=3, size=rows), 0),
        np.where(some[2] < 0.01, 1e9, 7),
        np.where(some[3] < 0.9, np.nan, random.standard_cauchy(rows)),
    ]
    return np.column_stack(columns)


@pytest.mark.parametrize("rows", [7, 8, 9, 20, 101, 513, 4000])
def test_units_are_those_of_the_values_that_are_not_wild(rows):
    for seed in range(10):
        table = awkward_columns(np.random.default_rng([seed, rows]), rows)
        columns = ColumnStatistics(table)
        scaling, ranges = fit_scaling("trimmed", columns), trimmed_ranges(columns)
        for place in np.flatnonzero(columns.varies):
            tame = tame_values(table[:, place])
            assert scaling.centre[place] == pytest.approx(tame.mean())
            assert scaling.weights[place] == pytest.approx(1 / tame.std())
            assert ranges[place] == np.ptp(tame)


@pytest.mark.parametrize(
    "values",
    [
        np.random.default_rng(0).normal(size=5000),
        np.r_[np.zeros(9890), np.random.default_rng(0).exponential(size=110)],
        np.r_[np.zeros(999), 1e9],
        np.r_[np.zeros(990), np.ones(10)],
        np.r_[np.full(900, 0.3), np.full(99, 0.1 + 0.2), 5],
    ],
    ids=["normal", "mostly zero", "all but one zero", "rare ones", "rounding"],
)
def test_a_column_without_wild_values_gets_its_z_scores(values):
    columns = ColumnStatistics(values[:, None])
    assert np.array_equal(fit_scaling("trimmed", columns), fit_scaling("zscore", columns))


def readings(rows, wild):
    values = np.random.default_rng(0).normal([20, 50], [2, 5], (rows, 2)).round(1)
    values[:2, 0] = wild, 200
    return pl.DataFrame(values, ["temp", "humidity"])


@pytest.mark.parametrize("wild", [1e9, -3.4e38, 1e200])
@pytest.mark.parametrize("categories", [False, True])
@pytest.mark.parametrize("method", ["lof", "knn"])
def test_the_second_wild_value_is_found(method, categories, wild):
    table = readings(200, wild)
    if categories:
        table = table.with_columns(room=pl.Series(["hall", "attic"] * 100))
    result = aloof.detect(table, method)
    assert np.argsort(-result.scores)[:2].tolist() == [0, 1]
    assert result.is_outlier[:2].all()
    whole_range = {"metric": "gower", "scale": "minmax"} if categories else {"scale": "zscore"}
    assert not aloof.detect(table, method, **whole_range).is_outlier[1]


def test_the_largest_float_is_scored():
    scores = aloof.detect(readings(200, -np.finfo(float).max), "lof").scores
    assert np.isfinite(scores).all()
    assert scores.argmax() == 0


def test_gower_distance_past_the_range_is_exact_with_gaps():
    random = np.random.default_rng(0)
    rows = random.standard_cauchy((1500, 3))
    rows[:, 1:][random.random((1500, 2)) < 0.2] = np.nan
    ranges = [np.ptp(tame_values(column)) for column in rows.T]
    distances = np.nanmean(np.abs(rows[:, None] - rows) / ranges, axis=2)
    result = aloof.detect(rows, "knn", metric="gower", n_neighbors=3)
    assert result.scores == pytest.approx(np.sort(distances)[:, 3])


@pytest.mark.parametrize("options", [{}, {"metric": "gower"}])
def test_memory_and_disk_trim_alike(tmp_path, options):
    readings(30_000, 1e9).write_csv(path := tmp_path / "readings.csv")
    in_memory = aloof.detect(path, "knn", **options)
    on_disk = aloof.detect(path, "knn", memory="2MB", **options)
    assert on_disk.details["backend"] == "disk"
    assert np.array_equal(on_disk.scores, in_memory.scores)
    assert in_memory.is_outlier[:2].all()
