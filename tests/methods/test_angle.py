import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import aloof
from aloof import ABOD, KNN, AloofError, AloofWarning
from aloof.methods.angle import all_pairs as angle_all
from aloof.stats.thresholds import threshold_for_gap
from reference import naive_angle
from support.awkward import KINDS, seeded

FACTORS = ["weighted", "cosine", "angle"]
EXAMPLE = np.array([(0, 0), (1, 0), (0, 1), (1, 1), (0.5, 0.5), (5, 5)])


def normal(rows, columns, seed=0):
    return np.random.default_rng(seed).normal(size=(rows, columns))


def test_the_worked_example():
    weighted = ABOD(5, max_outliers=1).fit(EXAMPLE)
    assert_allclose(
        weighted.factors_, [0.1545, 0.187598, 0.187598, 0.247031, 0.649877, 4.6787e-6], rtol=5e-6
    )
    assert_allclose(weighted.scores_, -np.log(weighted.factors_))
    angle = ABOD(5, max_outliers=1, factor="angle").fit(EXAMPLE)
    assert_allclose(
        angle.factors_, [0.222066, 0.356006, 0.356006, 1.11033, 0.888264, 0.004408], atol=1e-6
    )
    assert weighted.is_outlier_.tolist() == angle.is_outlier_.tolist() == [False] * 5 + [True]


@pytest.mark.parametrize("factor", FACTORS)
@pytest.mark.parametrize("kind", ["normal", "ties", "tenths", "copies", "offset", "tiny units"])
@pytest.mark.parametrize(("columns", "k"), [(2, 5), (4, 33), (40, 20), (3, 66)])
def test_factors_equal_the_enumeration(factor, kind, columns, k):
    rows, new = np.split(KINDS[kind](np.random.default_rng(k), (320, columns)), [310])
    fitted = ABOD(k, factor=factor).fit(rows)
    expected = naive_angle.factors(rows, k, factor, np.r_[rows[:20], new])
    found = np.r_[fitted.factors_[:20], np.exp(-fitted.outlier_score(new))]
    assert_allclose(found, expected, rtol=1e-9)


def test_another_metric_picks_the_neighbours_and_scaling_bends_the_angles():
    rows = normal(80, 3) * [1, 10, 100]
    fitted = ABOD(8, metric="manhattan", scale="zscore").fit(rows)
    expected = naive_angle.factors(rows / rows.std(axis=0), 8, order=1.0)
    assert_allclose(fitted.factors_, expected, rtol=1e-9)


@pytest.mark.parametrize("algorithm", ["dense", "hypersphere"])
def test_the_search_changes_no_score(algorithm):
    rows = np.round(normal(600, 3), 1)
    assert_array_equal(ABOD(algorithm=algorithm).fit(rows).scores_, ABOD().fit(rows).scores_)


def test_weighted_equals_pyod():
    abod = pytest.importorskip("pyod.models.abod")
    rows = normal(60, 5)
    theirs = abod.ABOD(n_neighbors=10).fit(rows).decision_scores_
    assert_allclose(ABOD(10).fit(rows).factors_, -theirs, rtol=1e-9)


@pytest.fixture
def closed_form_only(monkeypatch):
    """Even a small table takes the closed form, and falling back on the pairs is a failure."""
    monkeypatch.setattr(angle_all, "enumeration_seconds", lambda *sizes: 1.0)
    monkeypatch.delattr(angle_all, "enumerate_pairs")


@pytest.mark.parametrize("factor", FACTORS)
@pytest.mark.parametrize("shape", [(30, 50), (700, 3)], ids=["wide", "long"])
def test_all_pairs_equal_the_enumeration(factor, shape):
    rows = np.round(normal(*shape), 1)[: 150 if factor == "angle" else None]
    new = normal(3, shape[1], seed=1)
    fitted = ABOD("all", factor=factor).fit(np.r_[rows, rows[:4]])
    expected = naive_angle.factors(rows, None, factor, np.r_[rows[:6], new])
    found = np.r_[fitted.factors_[:6], np.exp(-fitted.outlier_score(new))]
    assert_allclose(found, expected, rtol=1e-9)


@pytest.mark.parametrize("factor", ["weighted", "cosine"])
@pytest.mark.parametrize(
    "moved",
    [
        [[1e-9, 2e-9, -1e-9, 0]],
        [[0, 0, 0, 1e-9]],
        [[1e-9, 0, 0, 0], [0, 1e-9, 0, 0]],
        [[1e8, -2e8, 5e7, 0]],
        [[1e8, -2e8, 5e7, 0], [-1e8, 0, 0, 3e8]],
    ],
    ids=[
        "near",
        "near in a column of its own",
        "two near at a right angle",
        "remote",
        "two remote",
    ],
)
def test_the_closed_form_holds_with_very_near_and_very_remote_rows(closed_form_only, factor, moved):
    rows = normal(60, 4) * [1, 1, 1, 0]
    rows = np.r_[rows, rows[0] + moved]
    found = ABOD("all", factor=factor).fit(rows).factors_
    for row in (0, 1, len(rows) - 1):
        expected = naive_angle.precise_factor(rows[row], np.delete(rows, row, axis=0), factor)
        assert found[row] == pytest.approx(expected, rel=1e-6, abs=0)


def test_the_pairs_are_listed_where_the_closed_form_cancels_all_the_same(monkeypatch):
    monkeypatch.setattr(angle_all, "enumeration_seconds", lambda *sizes: 1.0)
    rows = np.r_[np.zeros((1, 24)), np.eye(24) * 1e-9, normal(20, 24)]
    expected = naive_angle.factor(rows[0], rows[1:], "weighted")
    assert ABOD("all").fit(rows).factors_[0] == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("factor", FACTORS)
@pytest.mark.parametrize("n_neighbors", [3, "all"])
def test_copies_lines_and_single_columns_get_finite_scores(factor, n_neighbors):
    fit = ABOD(n_neighbors, factor=factor).fit
    copies = fit([(0, 0)] * 4 + [(1, 0), (0, 1), (1, 1), (2, 1), (30, 30)]).scores_
    assert np.isfinite(copies).all()
    assert copies.argmax() == 8
    steps = np.arange(40.0)[:, None] ** 1.5
    for rows in (steps, steps * [1, 0.1, -3]):
        assert np.isfinite(fit(rows).scores_).all()


@pytest.mark.parametrize("factor", FACTORS)
def test_rounding_opens_no_gap_between_rows_that_are_all_alike(factor):
    assert np.ptp(ABOD(20, factor=factor, scale="zscore").fit(np.eye(70) * 0.3).scores_) == 0


@pytest.mark.parametrize("n_neighbors", [10, "all"])
@pytest.mark.parametrize("power", [-600, 100])
def test_units_shift_every_score_alike(n_neighbors, power):
    rows = normal(500, 2)
    scaled, plain = (ABOD(n_neighbors).fit(rows * unit).scores_ for unit in (2.0**power, 1))
    assert_allclose(scaled - 4 * power * np.log(2), plain, atol=1e-9)


def test_too_few_rows_or_neighbours_are_said():
    with pytest.warns(AloofWarning, match="at least 4 distinct rows"):
        assert ABOD().fit([[0], [1], [1], [9]]).scores_.tolist() == [0] * 4
    with pytest.warns(AloofWarning, match="only 6 distinct rows, so n_neighbors is 5"):
        ABOD().fit(np.r_[EXAMPLE, EXAMPLE])
    with pytest.warns(AloofWarning, match="n_neighbors is 3 instead of 2"):
        ABOD(2).fit(EXAMPLE)


@pytest.mark.parametrize(
    "options", [{"n_neighbors": "all", "factor": "angle"}, {"n_neighbors": 19_000}]
)
def test_hours_of_work_are_refused_before_they_start(options):
    with pytest.raises(AloofError, match=r"would take about .* hours"):
        ABOD(threads=1, **options).fit(normal(20_000, 50))


def test_categories_and_rows_with_gaps_are_named():
    x, y = normal(60, 2).T.copy()
    x[7] = np.nan
    result = aloof.detect(pl.DataFrame({"x": x, "y": y, "kind": list("abc") * 20}), "angle")
    notes = " ".join(result.notes)
    assert "takes numbers only: kind" in notes
    assert "No score for 1 row" in notes
    assert np.flatnonzero(np.isnan(result.scores)).tolist() == [7]
    assert "needs whole rows" in result.to_frame()["outlier_reason"][7]


@seeded(200)
@given(
    st.lists(st.integers(-40, 40), min_size=1, max_size=30),
    st.sampled_from([0.1, 0.3, 1.5]),
    st.integers(1, 35),
)
def test_the_gap_rule_equals_its_definition(tenths, gap, most):
    scores = np.array(tenths) * 0.1
    flags = scores > threshold_for_gap(scores, gap, most)
    assert_array_equal(flags, naive_angle.gap_rule(scores, gap, most))


def test_the_gap_rule_flags_planted_rows_and_says_when_it_finds_none():
    rows = normal(500, 10)
    clean = aloof.detect(rows, "angle")
    assert not clean.is_outlier.any()
    assert any("No step of 1.5" in note for note in clean.notes)
    assert clean.model.score(np.r_[rows[:1] * 1.01, np.eye(10)[:1] * 20]).is_outlier.tolist() == [
        0,
        1,
    ]
    planted = np.r_[rows, np.eye(10)[:3] * 15]
    result = aloof.detect(planted, "angle")
    assert result.is_outlier.nonzero()[0].tolist() == [500, 501, 502]
    assert not any("No step" in note for note in result.notes)
    assert aloof.detect(planted, "angle", max_outliers=2).is_outlier.sum() == 0
    assert aloof.detect(planted, "angle", top=7).is_outlier.sum() == 7


def test_any_method_can_cut_by_the_gap_rule():
    rows = np.array([[0], [1], [2], [3], [4], [5], [15], [45.0]])
    assert KNN(1, gap=5, max_outliers=3).fit(rows).is_outlier_.nonzero()[0].tolist() == [6, 7]
    result = aloof.detect(rows, "knn", n_neighbors=1, scale="none", gap=5)
    assert result.is_outlier.nonzero()[0].tolist() == [7]
    assert not result.with_threshold(gap=25, max_outliers=3).is_outlier.any()


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("angle", {"n_neighbors": "most"}, "whole number or all"),
        ("angle", {"factor": "sine"}, "weighted, cosine, angle"),
        ("angle", {"gap": 0}, "gap must be"),
        ("angle", {"max_outliers": 0}, "max_outliers must be"),
        ("angle", {"gap": 2, "top": 1}, "each set the cut"),
        ("angle", {"metric": "gower"}, "cannot use Gower"),
        ("knn", {"gap": 2, "top": 1}, "each set the cut"),
        ("knn", {"max_outliers": 2}, "Give gap as well"),
    ],
)
def test_bad_options_are_refused(method, options, message):
    with pytest.raises(AloofError, match=message):
        aloof.detect(EXAMPLE, method, **options)
