"""What holds for every method. A method joins these tests by being in the registry."""

import json
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import aloof
from aloof.methods import METHODS
from support.contract import EVERY_METHOD, sample_rows

pytestmark = pytest.mark.filterwarnings("ignore::aloof.AloofWarning")
ROWS = sample_rows()
NEW_ROWS = np.r_[sample_rows(seed=1)[::12] + 0.1, ROWS[:3], [[1e12, 0, 0]]]


@pytest.fixture(scope="module", params=EVERY_METHOD, ids=list(METHODS))
def run(request):
    method, required = request.param
    return lambda rows, **options: aloof.detect(rows, method, **required, **options)


@pytest.fixture(scope="module")
def result(run):
    return run(ROWS)


def test_the_far_row_has_the_highest_score(result):
    assert np.isfinite(result.scores).all()
    assert result.scores[-1] == result.scores.max() > np.median(result.scores)
    assert_array_equal(result.is_outlier, result.scores > result.threshold)
    json.dumps(result.details)


def test_row_order_changes_nothing(run, result):
    order = np.random.default_rng(0).permutation(len(ROWS))
    shuffled = run(ROWS[order])
    assert_array_equal(shuffled.scores, result.scores[order])
    assert shuffled.threshold == result.threshold


def test_threads_change_nothing(run):
    assert_array_equal(run(ROWS, threads=1).scores, run(ROWS, threads=3).scores)


@pytest.mark.parametrize("unit", [2.0**-40, 2.0**40])
@pytest.mark.parametrize("options", [{}, {"scale": "none"}], ids=["scaled", "unscaled"])
def test_units_change_no_flag(run, unit, options):
    assert_array_equal(run(ROWS * unit, **options).is_outlier, run(ROWS, **options).is_outlier)


def test_copies_get_one_score(result):
    assert_array_equal(result.scores[:5], result.scores[160:165])
    assert_array_equal(result.scores[:5], result.scores[165:170])


def test_identical_rows_are_not_flagged(run):
    result = run(np.full((4, 3), 5.0))
    assert np.isfinite(result.scores).all()
    assert not result.is_outlier.any()


def test_fitted_rows_get_their_fitted_scores(result):
    assert_array_equal(result.model.score(ROWS[::-1]).scores, result.scores[::-1])


def test_a_row_scores_the_same_alone_and_in_a_batch(result):
    batch = result.model.score(NEW_ROWS)
    alone = [result.model.score(row[None]).scores[0] for row in NEW_ROWS]
    assert_array_equal(alone, batch.scores)
    assert np.isfinite(batch.scores).all()
    assert batch.scores[-1] == batch.scores.max() > batch.scores.min()


def test_a_row_with_a_gap_is_scored_or_explained(run):
    rows = ROWS.copy()
    rows[20, 2] = np.nan
    result = run(rows)
    explained = [row for rows in result.unscored.values() for row in rows]
    assert np.flatnonzero(~np.isfinite(result.scores)).tolist() == explained
    assert explained in ([], [20])


@pytest.mark.parametrize("count", [0, 1])
def test_too_few_rows_are_refused(run, count):
    with pytest.raises(aloof.AloofError, match="row"):
        run(ROWS[:count])


@pytest.mark.parametrize("count", [2, 3, 5])
def test_tiny_tables_get_finite_scores(run, count):
    result = run(ROWS[-count:])
    assert np.isfinite(result.scores).all()
    assert np.isfinite(result.model.score(NEW_ROWS).scores).all()


SCORE_IN_A_NEW_PROCESS = """
import sys, pathlib, numpy, aloof
folder = pathlib.Path(sys.argv[1])
rows = numpy.load(folder / "rows.npy")
for path in folder.glob("*.aloof"):
    model = aloof.load(path)
    batch, alone = model.score(rows), model.score(rows[:1])
    numpy.savez(path.with_suffix(".npz"), batch.scores, batch.is_outlier, alone.scores)
"""


def test_saved_models_score_the_same_in_a_new_process(tmp_path):
    np.save(tmp_path / "rows.npy", NEW_ROWS)
    expected = {}
    for method, required in EVERY_METHOD:
        model = aloof.detect(ROWS, method, **required).model
        model.save(tmp_path / f"{method}.aloof")
        expected[method] = model.score(NEW_ROWS)
    subprocess.run([sys.executable, "-c", SCORE_IN_A_NEW_PROCESS, tmp_path], check=True)
    for method, result in expected.items():
        with np.load(tmp_path / f"{method}.npz") as saved:
            scores, flags, alone = saved.values()
        assert_array_equal(scores, result.scores, method)
        assert_array_equal(flags, result.is_outlier, method)
        assert_array_equal(alone, result.scores[:1], method)
