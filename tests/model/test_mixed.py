"""Gower distance and gaps as `detect` serves them, to every method that takes them."""

import datetime
from functools import partial

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import aloof
from aloof import AloofError
from aloof.engine.distance.exact import distance_table
from reference import naive, naive_peaks

pytestmark = pytest.mark.filterwarnings("ignore::aloof.AloofWarning")
LEVELS = ["low", "mid", "high"]
DECLARED = {"ordinal": {"grade": LEVELS}, "asymmetric": ["fault"]}
METHODS = {"knn": {}, "lof": {}, "db": {"radius": 0.2, "max_count": 8}, "peaks": {}}


def gower_table(data, **options):
    result = aloof.detect(data, "knn", metric="gower", **options)
    index = result._run.model.detectors[()].index
    return distance_table(index.exact, index.place(index.rows), index.place(index.rows))


def test_the_worked_example():
    frame = pl.DataFrame(
        {
            "size": [20, 30, 60, None],
            "kind": list("abab"),
            "grade": ["low", "high", "mid", "high"],
            "fault": [0, 0, 1, 1],
        }
    )
    distances = gower_table(frame, **DECLARED)[np.triu_indices(4, 1)]
    assert_allclose(distances, [0.75, 0.625, 1, 0.8125, 1 / 3, 0.5])


@pytest.mark.parametrize(
    ("rows", "from_the_first"),
    [
        ([1, 2, 5], [0, 0.25, 1]),
        ([-10, -5, 0], [0, 0.5, 1]),
        ([(0, 0), (1, np.nan), (2, 4)], [0, 0.5, 1]),
    ],
)
def test_integers_negative_numbers_and_gaps(rows, from_the_first):
    assert gower_table(np.array(rows))[0].tolist() == from_the_first


def mixed(count, gaps, seed=0):
    """A frame with each kind of column, ties and copies; and its rows as numbers."""
    random = np.random.default_rng(seed)
    group = random.integers(0, 3, count)
    columns = [
        group * 20 + random.integers(0, 12, count),
        random.integers(0, 33, count),
        np.where(random.random(count) < 0.9, group, 3),
        random.integers(0, 3, count),
        random.random(count) < 0.2,
        random.random(count) < 0.5,
    ]
    rows = np.column_stack(columns).astype(float)
    rows[:, 1:][random.random((count, 5)) < gaps] = np.nan
    rows[-10:] = rows[:10]
    start = datetime.date(2024, 1, 1)
    spellings = {
        "size": float,
        "day": lambda days: start + datetime.timedelta(days),
        "kind": lambda code: "abcd"[code],
        "grade": lambda code: LEVELS[code],
        "fault": int,
        "shift": lambda code: ["day", "night"][code],
    }
    cells = {
        name: [None if np.isnan(value) else spell(int(value)) for value in values]
        for (name, spell), values in zip(spellings.items(), rows.T, strict=True)
    }
    return pl.DataFrame(cells), rows


def expected_scores(method, rows, distance):
    if method == "peaks":
        return naive_peaks.peaks(rows, distance).scores
    distances = naive.among(rows, distance)
    if method == "db":
        return (9 - np.minimum((distances <= 0.2).sum(axis=1), 9)) / 8
    return naive.knn(distances, 20) if method == "knn" else naive.lof(distances, rows, 20)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("gaps", [0, 0.1])
def test_a_mixed_table_equals_the_definition_in_any_order(method, gaps):
    frame, rows = mixed(300, gaps)
    options = {**METHODS[method], **DECLARED, "weights": {"size": 3, "shift": 0.5}}
    options |= {"columns": frame.columns, "metric": "gower"}
    distance = partial(
        naive.gower,
        ranges=np.nanmax(rows, axis=0) - np.nanmin(rows, axis=0),
        weights=np.array([3, 1, 1, 1, 1, 0.5]),
        nominal=(2, 5),
        asymmetric=(4,),
    )
    scores = aloof.detect(frame, method, **options).scores
    assert_allclose(scores, expected_scores(method, rows, distance), rtol=1e-12)
    assert np.ptp(scores) > 0
    order = np.random.default_rng(0).permutation(len(rows))
    assert_array_equal(aloof.detect(frame[order], method, **options).scores, scores[order])


@pytest.mark.parametrize("method", METHODS)
def test_numbers_with_gaps_equal_the_definition(method):
    random = np.random.default_rng(0)
    rows = np.round(random.normal(0, 0.3, (300, 3)), 1)
    rows[:, 1:][random.random((300, 2)) < 0.1] = np.nan
    scores = aloof.detect(rows, method, scale="none", **METHODS[method]).scores
    assert_allclose(scores, expected_scores(method, rows, naive.minkowski), rtol=1e-12)


def test_rows_that_share_no_column_make_clusters_of_their_own():
    values = np.r_[np.arange(40.0) ** 1.1, 200]
    rows = np.full((82, 2), np.nan)
    rows[:41, 0] = rows[41:, 1] = values
    result = aloof.detect(rows, "peaks", scale="none", fraction=0.1)
    alone = aloof.detect(values, "peaks", scale="none", fraction=0.1)
    assert result.details["cutoff"] == pytest.approx(alone.details["cutoff"] * 2**0.5)
    assert result.is_outlier.nonzero()[0].tolist() == [40, 81]
    assert result.to_frame()["cluster"].to_list() == [0] * 41 + [1] * 41


@pytest.mark.parametrize("method", METHODS)
def test_a_few_gaps_leave_a_large_table_its_tree(method):
    rows = np.random.default_rng(0).normal(size=(20_000, 3))
    rows[::500, 0] = rows[1::700, 2] = np.nan
    assert aloof.detect(rows, method, **METHODS[method]).details["algorithm"] != "dense"


@pytest.mark.parametrize("method", METHODS)
def test_incomplete_rows_can_be_dropped_or_refused(method):
    frame = mixed(200, 0.03)[0].drop("day")
    detect = partial(aloof.detect, method=method, metric="gower", **METHODS[method])
    is_whole = frame.select(pl.all_horizontal(pl.all().is_not_null())).to_series().to_numpy()
    result = detect(frame, missing="drop")
    assert_array_equal(result.scores[is_whole], detect(frame.drop_nulls()).scores)
    dropped = result.to_frame().filter(~is_whole)
    assert dropped["outlier_score"].null_count() == len(dropped) > 0
    assert not dropped["is_outlier"].any()
    assert set(dropped["outlier_reason"]) == {"Not scored: a cell is empty"}
    with pytest.raises(AloofError, match=f"is empty in row {is_whole.argmin() + 1}"):
        detect(frame, missing="error")


@pytest.mark.parametrize("method", METHODS)
def test_empty_columns_and_rare_or_unseen_categories_leave_no_row_unscored(method):
    frame = mixed(120, 0)[0].select(
        "size", "kind", empty=pl.lit(None, pl.Float64), own=pl.format("k{}", pl.int_range(120))
    )
    options = {**METHODS[method], "metric": "gower", "roles": {"own": "categorical"}}
    result = aloof.detect(frame, method, **options)
    assert np.isfinite(result.scores).all()
    later = frame[:3].with_columns(
        kind=pl.Series(["new", "other", None]), size=10.0, own=pl.lit("x")
    )
    scores = result.model.score(later).scores
    assert np.isfinite(scores).all()
    assert scores[0] == scores[1]
