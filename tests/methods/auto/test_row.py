"""The `row` check: its loops against their definitions, and the tables that it has to get right."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import aloof
from aloof.methods.auto.row.isolation import CLEARED, Peers
from aloof.methods.auto.row.kernels import KNOTS, interpolate, mean_nearest, nearest
from reference import naive_row

ROWS = 2000
ORDERS = [1, 2, 3, np.inf]


@pytest.fixture
def random():
    return np.random.default_rng(0)


def scores_of(data, **options):
    return aloof.detect(data, checks="row", **options).scores


def assert_first(scores, errors, others=2):
    """The first rows are flagged, they lead the ranking, and few others are flagged."""
    assert scores[:errors].min() > max(scores[errors:].max(), 1)
    assert (scores[errors:] > 1).sum() <= others


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize(("size", "count"), [(1, 1), (6, 6), (130, 1), (130, 21)])
def test_the_nearest_references_equal_brute_force(order, size, count, random):
    references, points = random.normal(size=(size, 3)), random.normal(size=(70, 3))
    weights, least = random.uniform(size=(size, 3)), random.uniform(size=size)
    points[::3, 0] = points[::6, 1] = np.nan
    found, numbers = nearest(points, references, count, order, weights, least)
    every = [np.maximum(naive_row.distances(p, references, order, weights), least) for p in points]
    assert_allclose(found, np.sort(every)[:, :count], rtol=1e-5)
    assert_allclose(np.take_along_axis(np.array(every), numbers, axis=1), found, rtol=1e-5)


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize(("size", "subsets"), [(1, 1), (6, 6), (7, 2), (131, 8)])
def test_the_mean_of_the_nearest_equals_brute_force(order, size, subsets, random):
    references, points = (random.integers(4, size=(n, 3)) * [0.25, 1, 1] for n in (size, 70))
    most = np.array([np.inf, 0.5, np.inf])
    expected = [naive_row.mean_nearest(p, references, subsets, order, most) for p in points]
    assert_allclose(mean_nearest(points, references, subsets, order, most), expected, rtol=1e-5)


def test_interpolation_equals_numpys(random):
    knots = np.sort([random.normal(size=KNOTS), random.integers(5, size=KNOTS), np.ones(KNOTS)])
    heights = np.stack([np.sin(knots), knots**2], axis=2)
    values = np.r_[random.normal(1, 3, (200, 3)), knots.T]
    found = interpolate(values, knots, heights)
    for curve, column in np.ndindex(2, 3):
        expected = np.interp(values[:, column], knots[column], heights[column, :, curve])
        assert_allclose(found[curve, :, column], expected, atol=1e-5)


@pytest.mark.parametrize("order", [1, 2])
def test_clearing_points_early_changes_no_isolation(order, random):
    sample = np.c_[random.normal(size=(400, 2)), random.poisson(3, 400)]
    sample[-8:], sample[-12:-8] = 9, -9
    points = np.r_[sample, random.normal(0, 4, (100, 3))]
    points[::7, 1] = np.nan
    peers = Peers.learn(sample, order, support=5, row_count=400)
    expected = np.array(naive_row.isolations(sample, points, order, support=5)) / peers.cut
    assert (expected > 1).sum() > 20
    assert_allclose(peers.measure(points), np.maximum(expected, CLEARED), rtol=1e-4)


def test_a_group_of_outliers_cannot_vouch_for_itself(random):
    rows = random.normal(size=(ROWS, 5))
    rows[:80] = random.normal(6, 0.1, (80, 5))
    rows[80:84] = np.linspace(2, 5, 4)[:, None]  # Nor do a few rows on the way there hide it.
    scores = scores_of(rows)
    assert scores[:80].min() > 1 > scores[84:].max()


@pytest.mark.parametrize("size", [8, 40])
def test_a_small_group_that_a_category_explains_is_not_odd(size, random):
    values = random.normal(50, 5, (ROWS, 3))
    values[-size:] *= 8
    values[0, :2] = 5, 500
    frame = pl.DataFrame(values, ["a", "b", "c"], orient="row")
    assert (scores_of(frame)[-size:] > 1).all()
    kinds = np.where(np.arange(ROWS) < ROWS - size, random.choice(["shop", "web"], ROWS), "trade")
    scores = scores_of(frame.with_columns(kind=kinds))
    assert_first(scores, 1)
    assert (scores[-size:] <= 1).mean() > 0.95
    assert np.median(scores[-size:]) < np.quantile(scores, 0.9)


def test_local_outliers_are_judged_by_their_own_cluster(random):
    rows = np.r_[random.uniform(0, 1, (ROWS, 2)), random.uniform(3, 13, (ROWS, 2))]
    rows[0], rows[1] = [1.4, 0.5], [13.4, 8]  # as far out as each other
    scores = scores_of(rows)
    assert_first(scores, 1, others=0)


def test_a_local_outlier_is_found_in_a_long_table(random):
    along = random.uniform(0, 6, 50_000)
    rows = np.c_[along, np.sin(along) + random.uniform(-0.01, 0.01, len(along))]
    rows[0, 1] += 0.1
    assert_first(scores_of(rows), 1)


def test_rows_between_many_clusters(random):
    offsets = random.normal(size=(60_000, 10))
    offsets[:20] *= 15 / np.linalg.norm(offsets[:20], axis=1, keepdims=True)
    rows = random.uniform(-30, 30, (200, 10))[random.integers(200, size=len(offsets))] + offsets
    assert_first(scores_of(rows), 20)


@pytest.mark.parametrize("column", ["skewed", "very skewed", "mostly zero", "rare flag", "counts"])
def test_awkward_columns_do_not_hide_a_far_row(column, random):
    awkward = {
        "skewed": random.lognormal(3, 1, (ROWS, 2)),
        "very skewed": random.lognormal(3, 2, (ROWS, 2)),
        "mostly zero": random.lognormal(3, 1, (ROWS, 2)) * (random.random((ROWS, 2)) < 0.1),
        "rare flag": random.random((ROWS, 2)) < 0.01,
        "counts": random.poisson(0.5, (ROWS, 2)),
    }
    rows = np.c_[random.normal(50, 5, (ROWS, 2)), awkward[column]]
    rows[0, :2] = 500, 5
    assert_first(scores_of(rows), 1)


@pytest.mark.parametrize("share", [0.05, 0.4])
def test_gaps_neither_hide_far_rows_nor_make_them(share, random):
    rows = random.normal(50, 5, (ROWS, 10)) + random.normal(0, 8, (ROWS, 1))
    rows[2:, 1:][random.random((ROWS - 2, 9)) < share] = np.nan
    rows[1:40, 1:] = np.nan
    rows[0, 4] = rows[1, 0] = 50_000
    assert_first(scores_of(rows), 2)


@pytest.mark.parametrize("columns", [30, 100])
def test_the_tail_of_a_factor_that_all_columns_share_is_ordinary(columns, random):
    rows = random.lognormal(size=(1500, 1)) * random.uniform(0.5, 2, columns)
    rows += random.normal(size=rows.shape)
    result = aloof.detect(rows, checks=["row"])
    assert result.is_outlier.mean() < 0.003
    assert rows.sum(axis=1).argmax() in result.ranked(5)
    rows[:30] = rows[:30] / 100 - 500
    assert aloof.detect(rows, checks=["row"]).is_outlier[:30].all()


def test_many_copies_are_ordinary(random):
    rows = random.uniform(40, 60, (ROWS, 3))
    rows[0, 0], rows[1:900], rows[900:1300] = 500, 50, 0
    assert_first(scores_of(rows), 1, others=0)


def test_categories_alone_are_ranked_by_their_combination(random):
    kinds = random.integers(3, size=300)
    frame = pl.DataFrame({name: [f"{name}{kind}" for kind in kinds] for name in "abc"})
    frame[7, "b"] = f"b{(kinds[7] + 1) % 3}"
    assert scores_of(frame).argmax() == 7


@pytest.mark.parametrize(
    ("values", "flagged"),
    [
        ([1, 2], []),
        ([1, 2, 3], []),
        ([0, 0, 1, 1], []),
        ([1, 2, 1000], [1000]),
        ([0, 0, 0, 1, 2, 3, 4, 50], [50]),
        ([5, 5, 5, 5, 5, 500], [500]),
        ([0.3] * 30 + [0.1 + 0.2] * 2, []),
        ([*range(9), 100, 110], [100, 110]),
        ([*range(9), -1.7e308, 1.7e308], [-1.7e308, 1.7e308]),
    ],
)
@pytest.mark.parametrize("checks", ["row", None])
def test_tiny_tables(values, flagged, checks):
    result = aloof.detect(values, checks=checks)
    assert np.isfinite(result.scores).all()
    assert np.array(values)[result.is_outlier].tolist() == flagged


def test_units_and_offsets_change_no_flag(random):
    rows = random.standard_t(3, (ROWS, 3)).round(1)
    flags = scores_of(rows) > 1
    assert flags.any()
    assert_array_equal(scores_of(rows * [3.7e-12, 1e9, 1] + [0, 5e9, 0]) > 1, flags)


def test_a_given_scale_is_kept(random):
    rows = random.uniform(size=(300, 3)) * [1000, 1000, 1]
    rows[0, 2] = 3
    assert scores_of(rows).argmax() == 0
    assert scores_of(rows, scale="none").argmax() != 0


def test_a_given_scale_may_have_any_size(random):
    rows = random.uniform(size=(300, 2))
    rows[:12] += 9
    for factor in (2.0**-40, 2.0**40):
        assert_first(scores_of(rows * factor, scale="none"), 12, others=0)


@pytest.mark.parametrize(
    "distance", [{"metric": "euclidean"}, {"metric": "chebyshev"}, {"metric": "cosine"}, {"p": 40}]
)
def test_other_metrics(distance, random):
    rows = random.uniform(1, 2, (300, 3))
    rows[0] = [-9, 9, 1]
    result = aloof.detect(rows, checks="row", scale="none", **distance)
    assert_first(result.scores, 1)
    assert result.details["metric"] == distance.get("metric", "minkowski")


def test_weights_say_how_much_a_column_counts(random):
    frame = pl.DataFrame({name: random.uniform(size=300) for name in "ab"})
    frame[0, "a"] = frame[1, "b"] = 4
    assert np.flatnonzero(scores_of(frame) > 1).tolist() == [0, 1]
    assert np.flatnonzero(scores_of(frame, weights={"b": 0.02}) > 1).tolist() == [0]


def test_rows_are_not_remote_for_having_columns_that_others_lack(random):
    rows = random.lognormal(3, 1, (ROWS, 40)) * random.lognormal(0, 1, (ROWS, 1))
    rows[160:, 2:] = np.nan
    assert (scores_of(rows) > 1).sum() <= 5
