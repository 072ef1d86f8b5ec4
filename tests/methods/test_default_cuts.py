"""A method's own cut flags few clean rows, and still finds a far one."""

import numpy as np
import pytest

import aloof

METHODS = ["knn", "lof", "cof", "loop", "inflo", "ldof", "esd", "mahalanobis", "deviation"]
NORMAL = np.random.default_rng(0).normal(size=(1000, 3))


@pytest.mark.parametrize("method", [*METHODS, "zscore"])
@pytest.mark.parametrize("rows", [NORMAL, (2 * NORMAL[:, :2]).round()], ids=["normal", "rounded"])
def test_clean_rows_pass_and_a_far_one_does_not(method, rows):
    assert aloof.detect(rows, method).is_outlier.mean() < 0.025
    assert aloof.detect(np.r_[rows, [5 * rows.max(axis=0)]], method).is_outlier[-1]


@pytest.mark.parametrize("method", [method for method in METHODS if method != "loop"])
@pytest.mark.parametrize("shape", [(200, 1), (30, 20)])
def test_nothing_is_odd_on_a_grid(method, shape):
    """Except to loop, which is relative: beside no other difference, the corners stand out."""
    rows = np.indices(shape).reshape(2, -1).T * 0.1
    assert not aloof.detect(rows, method).is_outlier.any()


def test_loop_takes_rounding_for_no_difference():
    angles = np.arange(300) * 2 * np.pi / 300
    assert aloof.LoOP().fit(np.c_[np.cos(angles), np.sin(angles)]).scores_.max() < 1e-3


@pytest.mark.parametrize("method", ["cof", "inflo"])
def test_a_column_that_starts_late_flags_few_rows(method):
    rows = NORMAL.copy()
    rows[:400, 1:] = np.nan
    assert aloof.detect(rows, method).is_outlier.mean() < 0.025


def test_many_gaps_do_not_make_lof_flag_the_table():
    random = np.random.default_rng(5)
    rows = random.normal(size=(20_000, 3))
    rows[:, 1:][random.random((len(rows), 2)) < 0.1] = np.nan
    result = aloof.detect(rows, "lof")
    assert np.mean(result.scores > 2) > 0.05
    assert result.is_outlier.mean() < 0.005
    assert "Many rows lack 'x1', 'x2', so" in result.notes[-1]


def test_a_few_gaps_leave_the_cut_of_lof_alone():
    rows = np.random.default_rng(5).normal(size=(2000, 3))
    rows[:20, 1] = np.nan
    result = aloof.detect(rows, "lof")
    assert (result.threshold, result.notes) == (2, [])
