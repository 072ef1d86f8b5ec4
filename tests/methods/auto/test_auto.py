"""The default detector: its definition, and the tables that it has to get right."""

import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import aloof
from aloof import AutoDetector
from aloof.engine import Index, SearchSettings
from aloof.engine.distance import Metric
from aloof.methods.auto.geometry import Geometry
from aloof.methods.auto.method import Auto
from aloof.methods.auto.reference import Reference
from aloof.methods.auto.remoteness import Core
from aloof.stats.robust_scaler import Ruler
from aloof.stats.weighted_sample import Sample, select
from reference import naive_auto

ROWS = 2000


@pytest.fixture
def random():
    return np.random.default_rng(0)


def mixed_index(rows, nominal=None, **search):
    ones = np.ones(rows.shape[1])
    kinds = np.zeros(len(ones), int) if nominal is None else nominal.astype(int)
    return Index(rows, Metric("gower", ones, 1.0, kinds, ones), SearchSettings(**search))


def scores_of(rows, nominal=None, **search):
    return Auto().fit(mixed_index(np.array(rows, float), nominal, **search)).scores


def assert_first(scores, errors, others=0.01):
    """The first rows are flagged, they lead the ranking, and few others are flagged."""
    assert scores[:errors].min() > max(scores[errors:].max(), 1)
    assert (scores[errors:] > 1).mean() <= others


def awkward_table(random):
    count, width = random.choice([7, 30, 120, 250]), random.integers(1, 7)
    makers = [
        lambda: random.normal(size=count),
        lambda: random.lognormal(0, 1.5, count),
        lambda: -random.exponential(size=count) * (random.random(count) < 0.4),
        lambda: random.poisson(2, count),
        lambda: random.random(count) < 0.3,
        lambda: random.choice(4, count, p=[0.6, 0.3, 0.08, 0.02]),
    ]
    chosen = random.integers(len(makers), size=width)
    rows = np.array([makers[number]() for number in chosen], float).T.copy()
    rows[2 : random.choice([2, count // 3])] = rows[2]
    if random.random() < 0.5:
        gaps = random.random(rows.shape) < 0.2
        rows[gaps & ~gaps.all(axis=1, keepdims=True)] = np.nan
    rows[0], rows[1] = np.where(chosen < 3, random.choice([3, 1e12]), 1), 0
    return rows, chosen == len(makers) - 1


@pytest.mark.parametrize("seed", range(40))
def test_scores_follow_the_definition(seed):
    rows, nominal = awkward_table(np.random.default_rng(seed))
    assert_allclose(scores_of(rows, nominal), naive_auto.auto(rows, nominal), 1e-7, 1e-7)


@pytest.mark.parametrize("order", [1, 2, 3, np.inf])
@pytest.mark.parametrize("core_size", [1, 6, 130])
def test_distances_to_the_core_equal_brute_force(order, core_size, random):
    nominal, weights = np.array([False, True, False]), np.array([1, 0.5, 0.3])
    core, points = (random.integers(4, size=(n, 3)) * [0.25, 1, 1] for n in (core_size, 70))
    points[::3, 0] = points[::6, 1] = np.nan
    ruler = Ruler.learn(core, nominal, straighten=False)
    geometry = Geometry.of(ruler, weights, order, 3, SearchSettings())
    expected = []
    for point in points:
        terms = (naive_auto.differences(point, core, nominal) * weights)[:, ~np.isnan(point)]
        ordered = np.sort(np.linalg.norm(terms, order, axis=1))
        nearest = ordered[int(ordered[0] == 0) :][: max(core_size // 32, 2)]
        expected.append(nearest.mean() if len(nearest) else 0)
    assert_allclose(Core(geometry, core, np.empty(0)).distances(points), expected)


def test_selection_equals_sorting(random):
    for values in (random.normal(size=40), random.integers(3, size=41), abs(np.arange(-20, 20))):
        found = [select(values.astype(float), rank) for rank in range(len(values))]
        assert found == sorted(values)


@pytest.fixture(scope="module")
def long_table():
    """Long enough for every sample to be a part of it, with ties, gaps and a category."""
    random = np.random.default_rng(1)
    rows = np.c_[
        random.normal(size=40_000).round(1),
        random.lognormal(size=40_000).round(2),
        random.integers(3, size=40_000),
    ]
    rows[random.random(40_000) < 0.1, 1] = np.nan
    nominal = np.array([False, False, True])
    return rows, nominal, scores_of(rows, nominal)


def test_order_threads_and_algorithm_change_nothing(long_table, random):
    rows, nominal, scores = long_table
    order = random.permutation(len(rows))
    again = scores_of(rows[order], nominal, threads=3, algorithm="dense")
    assert_array_equal(again, scores[order])


def test_units_and_offsets_change_nothing_despite_ties(long_table):
    rows, nominal, scores = long_table
    assert_allclose(scores_of(rows * [3.7e-12, 1e9, 1] + [0, 5e9, 0], nominal), scores, atol=1e-6)


def test_a_saved_reference_scores_any_piece_as_the_fit_did(long_table):
    rows, nominal, scores = long_table
    reference = Reference.from_state(Auto().fit(mixed_index(rows, nominal)).state, SearchSettings())
    for piece in (slice(0, 1), slice(1, 50), slice(50, 5000), slice(0, 0)):
        assert_array_equal(reference.score(rows[piece]), scores[piece])
    assert len(reference.peers.index.rows) < 7000


def test_a_sample_does_not_fall_in_step_with_the_table():
    day, hour = np.divmod(np.arange(24 * 512.0), 24)
    drawn = Sample(np.c_[day, hour], np.ones(len(day), int)).thin(512)
    assert np.bincount(drawn.rows[:, 1].astype(int), minlength=24).min() >= 19


@pytest.mark.parametrize("width", [1, 2, 5, 20, 100])
@pytest.mark.parametrize("shape", ["normal", "uniform"])
def test_clean_tables_get_few_flags(shape, width, random):
    rows = getattr(random, shape)(size=(3000, width))
    assert AutoDetector().fit(rows).is_outlier_.mean() <= 0.005


def test_a_thousand_normal_rows_get_a_handful_of_flags(random):
    assert aloof.detect(random.normal(size=(1000, 4))).is_outlier.sum() <= 6


def test_correlated_columns_get_few_flags(random):
    rows = random.normal(size=(ROWS, 40)) + random.normal(0, 2, (ROWS, 1))
    assert (scores_of(rows) > 1).mean() <= 0.005


@pytest.mark.parametrize("column", ["skewed", "very skewed", "mostly zero", "rare flag", "counts"])
def test_awkward_columns_do_not_crowd_out_slipped_decimals(column, random):
    awkward = {
        "skewed": random.lognormal(3, 1, (ROWS, 2)),
        "very skewed": random.lognormal(3, 2, (ROWS, 2)),
        "mostly zero": random.lognormal(3, 1, (ROWS, 2)) * (random.random((ROWS, 2)) < 0.1),
        "rare flag": random.random((ROWS, 2)) < 0.01,
        "counts": random.poisson(0.5, (ROWS, 2)),
    }
    rows = np.c_[random.normal(50, 5, (ROWS, 2)), awkward[column]]
    rows[0, 0], rows[1, 1] = 500, 5
    assert_first(scores_of(rows), 2)


def test_a_rare_category_with_its_own_range_is_ordinary(random):
    rows = np.c_[random.normal(50, 5, (ROWS, 3)), np.zeros(ROWS)]
    rows[-40:] = rows[-40:] * 8 + [0, 0, 0, 1]
    rows[0, 0] = 5
    assert_first(scores_of(rows, np.arange(4) == 3), 1)


def test_an_error_in_one_column_of_fifty_is_not_diluted(random):
    rows = random.normal(50, 5, (ROWS, 50))
    rows[0, 3], rows[1, 20] = 95, 5
    assert_first(scores_of(rows), 2)


@pytest.mark.parametrize("share", [0.05, 0.4])
def test_gaps_neither_hide_errors_nor_make_them(share, random):
    rows = random.normal(50, 5, (ROWS, 10)) + random.normal(0, 8, (ROWS, 1))
    rows[2:][random.random((ROWS - 2, 10)) < share] = np.nan
    rows[1:40, 1:], rows[2:40, 0] = np.nan, random.normal(50, 9, 38)
    rows[0, 4] = rows[1, 0] = 500
    assert_first(scores_of(rows), 2)


def test_a_group_of_outliers_cannot_vouch_for_itself(random):
    rows = random.normal(size=(ROWS, 5))
    rows[:80] = random.normal(6, 0.1, (80, 5))
    assert_first(scores_of(rows), 80)


def test_a_local_outlier_is_found_in_a_long_table(random):
    along = random.uniform(0, 6, 100_000)
    rows = np.c_[along, np.sin(along) + random.uniform(-0.01, 0.01, len(along))]
    rows[0, 1] += 0.1
    assert_first(scores_of(rows), 1)


def test_a_value_that_is_wrong_only_for_its_kind_of_row(random):
    species = np.arange(330) % 3
    means = np.array([[39, 18.3, 190, 3700], [49, 18.4, 196, 3730], [47, 15, 217, 5070]])
    sizes = random.normal(size=(330, 1)) * 0.6 + random.normal(size=(330, 4)) * 0.8
    values = means[species] + sizes * [2.7, 1.1, 6.5, 450]
    values[0] = [39.1, 18.7, 222, 3750]
    frame = pl.DataFrame(values, ["bill", "depth", "flipper", "mass"], orient="row").with_columns(
        species=np.array(["Adelie", "Chinstrap", "Gentoo"])[species],
        sex=np.where(sizes.sum(axis=1) > 0, "male", "female"),
    )
    assert_first(aloof.detect(frame).scores, 1)


def test_a_value_that_belongs_to_another_category(random):
    grade = np.arange(ROWS) % 3
    rows = np.c_[grade * 10 + random.uniform(size=ROWS), grade]
    rows[0, 0] = 20.5
    assert_first(scores_of(rows, np.array([False, True])), 1)


def test_many_copies_are_ordinary_wherever_they_lie(random):
    rows = random.uniform(40, 60, (ROWS, 3))
    rows[0, 0], rows[1:900], rows[900:1300] = 500, 50, 0
    assert_first(scores_of(rows), 1)


@pytest.mark.parametrize(
    ("values", "flagged"),
    [
        ([1, 2], []),
        ([1, 2, 3], []),
        ([0, 0, 1, 1], []),
        ([1, 2, 1000], [1000]),
        ([0, 0, 0, 1, 2, 3, 4, 50], [50]),
        ([5, 5, 5, 5, 5, 500], [500]),
        ([*range(9), 100, 110], [100, 110]),
        ([*range(9), -1.7e308, 1.7e308], [-1.7e308, 1.7e308]),
    ],
)
def test_tiny_tables(values, flagged):
    result = aloof.detect(values)
    assert np.isfinite(result.scores).all()
    assert np.array(values)[result.is_outlier].tolist() == flagged


def test_a_lone_value_is_found_even_if_the_sample_misses_it(random):
    rows = np.c_[random.uniform(size=100_000), np.full(100_000, 9.99)]
    rows[0, 1] = 99.9
    assert_first(scores_of(rows), 1)


def test_new_rows(random):
    frame = pl.DataFrame({"x": random.uniform(size=300), "kind": ["a", "b"] * 150})
    new = pl.DataFrame({"x": [0.5, 0.5, None, 9.0], "kind": ["a", "unseen", "b", "a"]})
    assert aloof.detect(frame).model.score(new).is_outlier.tolist() == [False, False, False, True]


def test_a_given_scale_is_kept(random):
    rows = random.uniform(size=(300, 3)) * [1000, 1000, 1]
    rows[0, 2] = 1.6
    assert aloof.detect(rows).scores.argmax() == 0
    assert aloof.detect(rows, scale="none").scores.argmax() != 0


@pytest.mark.parametrize("metric", ["euclidean", "chebyshev", "cosine"])
def test_other_metrics(metric, random):
    rows = random.uniform(1, 2, (300, 3))
    rows[0] = [-9, 9, 1]
    result = aloof.detect(rows, metric=metric, scale="none")
    assert_first(result.scores, 1)
    assert result.details["metric"] == metric


def test_a_column_of_weight_zero_is_left_out(random):
    frame = pl.DataFrame({"a": random.normal(size=99), "b": random.normal(size=99)})
    with_noise = frame.with_columns(c=random.standard_cauchy(99))
    assert_allclose(aloof.detect(with_noise, weights={"c": 0}).scores, aloof.detect(frame).scores)


def test_it_imports_no_slow_library():
    code = (
        "import sys, aloof; aloof.detect([[1, 2], [2, 3], [3, 5], [90, 1]]);"
        "sys.exit('sklearn' in sys.modules or 'scipy.stats' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_categories_too_rare_to_have_neighbours_count_as_one(random):
    rows = np.c_[random.uniform(size=ROWS), np.arange(ROWS) % 3]
    rows[:600, 1] = 3
    pooled = scores_of(rows, np.array([False, True]))
    rows[:600, 1] += np.arange(600) // 2
    assert_allclose(scores_of(rows, np.array([False, True])), pooled)
