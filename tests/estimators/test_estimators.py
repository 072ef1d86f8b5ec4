import inspect
import pickle
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.neighbors import LocalOutlierFactor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import aloof
from aloof import KNN, LOF, AloofError, AloofWarning, estimators
from support.contract import sample_rows

ESTIMATORS = {
    name: kind
    for name, kind in vars(estimators).items()
    if inspect.isclass(kind) and hasattr(kind, "_method")
}
# scikit-learn wants both labels on three clean blobs, where a cautious cut rightly flags nothing.
CHECKED_WITH = {"contamination": 0.1}
REQUIRED = {"SpatialOutlier": {"coordinates": (0,)}}


def column(*values):
    return np.array(values, dtype=float)[:, None]


@pytest.mark.filterwarnings("ignore::aloof.AloofWarning", "ignore:Skipping check")
@pytest.mark.parametrize("name", ESTIMATORS)
def test_check_estimator(name):
    check_estimator(getattr(aloof, name)(**CHECKED_WITH, **REQUIRED.get(name, {})))


def test_numbers_are_taken_as_they_are():
    random = np.random.default_rng(0)
    rows, new = random.normal(size=(2, 200, 3)) * [1, 10, 100]
    ours, theirs = LOF().fit(rows), LocalOutlierFactor(novelty=True).fit(rows)
    assert_allclose(ours.scores_, -theirs.negative_outlier_factor_, rtol=1e-9)
    assert_allclose(ours.score_samples(new), theirs.score_samples(new), rtol=1e-9)


def test_scale_equals_a_scaler_in_a_pipeline():
    rows = np.random.default_rng(0).normal(size=(100, 3)) * [1, 10, 100]
    pipeline = make_pipeline(StandardScaler(), KNN(5)).fit(rows)
    assert_allclose(KNN(5, scale="zscore").fit(rows).scores_, pipeline[-1].scores_)


def test_fitted_rows_get_their_fitted_scores():
    rows = column(0, 1, 2, 3, 50)
    estimator = KNN(n_neighbors=1).fit(rows)
    assert estimator.outlier_score(rows).tolist() == [1, 1, 1, 1, 47]
    assert estimator.outlier_score(column(50, 49, -0.0)).tolist() == [47, 1, 1]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_columns_are_matched_by_name(frame):
    a, b, c = sample_rows().T
    estimator = LOF().fit(frame({"a": a, "b": b, "c": c}))
    assert_array_equal(estimator.outlier_score(frame({"c": c, "a": a, "b": b})), estimator.scores_)
    with pytest.raises(AloofError, match="- b"):
        estimator.outlier_score(frame({"c": c, "a": a}))


@pytest.mark.parametrize(("value", "spelled"), [(np.nan, "NaN"), (-np.inf, "-inf")])
def test_bad_values_are_named_by_row_and_column(value, spelled):
    rows = sample_rows()
    estimator = KNN().fit(rows)
    rows[7, 2] = value
    with pytest.raises(AloofError, match=f"Row 7, column 2 .* is {spelled}"):
        estimator.predict(rows)
    with pytest.raises(AloofError, match="Row 7, column 'c'"):
        KNN().fit(pd.DataFrame(rows, columns=list("abc")))


def test_a_failed_fit_leaves_no_half_fitted_estimator():
    estimator = KNN().fit(sample_rows())
    with pytest.raises(AloofError, match="two usable rows"):
        estimator.fit([[1.0, 2.0]])
    with pytest.raises(NotFittedError):
        estimator.predict([[1.0, 2.0]])


def test_too_many_neighbours_are_clamped_with_a_warning():
    with pytest.warns(AloofWarning):
        assert KNN(n_neighbors=9).fit(column(0, 1, 5)).scores_.tolist() == [5, 4, 5]


def test_changing_the_arrays_afterwards_changes_nothing():
    rows = sample_rows()
    estimator = LOF().fit(rows)
    expected = LOF().fit(rows).outlier_score(np.r_[rows, rows + 0.1])
    rows[:] = 0
    estimator.scores_ /= estimator.scores_.max()
    again = np.r_[sample_rows(), sample_rows() + 0.1]
    assert_array_equal(estimator.outlier_score(again), expected)
    assert_array_equal(pickle.loads(pickle.dumps(estimator)).outlier_score(again), expected)


def test_parameters_are_the_declared_options():
    assert repr(KNN(5, metric="manhattan")) == "KNN(metric='manhattan', n_neighbors=5)"
    with pytest.raises(TypeError, match="n_neighbours"):
        LOF(n_neighbours=5)


@pytest.mark.parametrize(("name", "cure"), [("novelty", "Leave it out"), ("n_jobs", "threads")])
def test_an_option_of_scikit_learn_gets_our_way(name, cure):
    for call in (LOF, LOF().set_params, partial(aloof.detect, [1, 2, 3], "lof")):
        with pytest.raises(AloofError, match=f"{name}.*{cure}"):
            call(**{name: 1})


@pytest.mark.parametrize(("name", "value"), [("threshold_", 100), ("offset_", -1.05)])
def test_a_cut_set_by_hand_moves_every_verdict(name, value):
    rows = sample_rows()
    estimator = LOF().fit(rows)
    before = estimator.is_outlier_.sum()
    setattr(estimator, name, value)
    assert estimator.threshold_ == -estimator.offset_ == abs(value)
    assert estimator.is_outlier_.sum() != before
    assert_array_equal(estimator.predict(rows) == -1, estimator.is_outlier_)
    assert_array_equal(estimator.decision_function(rows) < 0, estimator.is_outlier_)


def test_mahalanobis_shows_its_location_and_covariance():
    covariance, units = np.array([[1, 0.8, 0], [0.8, 1, 0], [0, 0, 0]]), np.array([1e9, 1e-9, 1])
    rows = np.random.default_rng(0).multivariate_normal([5, 0, 7], covariance, 3000)
    rows[:30, 0] += 50
    fitted = aloof.Mahalanobis().fit(rows * units)
    assert_allclose(fitted.location_ / units, [5, 0, 7], atol=0.06)
    assert_allclose(fitted.covariance_ / np.outer(units, units), covariance, atol=0.08)
    offsets = rows * units - fitted.location_
    assert_allclose(np.sqrt((offsets @ fitted.precision_ * offsets).sum(axis=1)), fitted.scores_)


def test_integer_column_names_are_matched_too():
    frame = pd.DataFrame(np.random.default_rng(0).normal([0, 10, 100], size=(60, 3)))
    for first, later in [(frame, frame[[2, 0, 1]]), (frame[[2, 0, 1]], frame)]:
        estimator, result = aloof.KNN().fit(first), aloof.detect(first, "knn")
        assert (estimator.outlier_score(later) == estimator.scores_).all()
        assert (result.model.score(later).scores == result.scores).all()
    assert result.explain(result.ranked(1)[0]).text.startswith("column ")


@pytest.mark.parametrize("cells", [["a", "b", "c"], pd.date_range("2024-01-01", periods=3)])
def test_a_column_that_holds_no_numbers_is_named(cells):
    with pytest.raises(aloof.AloofError, match="Column 'odd' does not hold numbers"):
        aloof.KNN(1).fit(pd.DataFrame({"x": [1.0, 2, 3], "odd": cells}))


@pytest.mark.parametrize("kind", [pl.Date, pl.Datetime, pl.Duration, pl.Time])
def test_polars_dates_are_not_taken_for_numbers(kind):
    frame = pl.DataFrame(sample_rows()).with_columns(day=pl.int_range(pl.len()).cast(kind))
    with pytest.raises(AloofError, match="'day' does not hold numbers"):
        KNN().fit(frame)


def test_a_masked_value_is_not_taken_for_a_number():
    with pytest.raises(AloofError, match="Row 170, column 2"):
        KNN().fit(np.ma.masked_greater(sample_rows(), 70))


@pytest.mark.parametrize("rows", [6, 300])
def test_details_name_the_search_of_a_small_table(rows):
    details = aloof.DBOutlier().fit(np.random.default_rng(0).normal(size=(rows, 2))).details_
    assert (details["algorithm"], details["distinct_rows"]) == ("dense", rows)


def test_an_estimator_that_has_scored_a_row_can_be_pickled():
    rows = np.random.default_rng(0).normal(size=(9000, 2))
    estimator, row = KNN().fit(rows), rows[:1] + 1
    expected = estimator.outlier_score(row)
    assert pickle.loads(pickle.dumps(estimator)).outlier_score(row) == expected


@pytest.mark.parametrize("count", [4, 5])
def test_the_median_of_the_distances(count):
    rows = np.random.default_rng(0).integers(6, size=(60, 2))
    distances = np.sort(np.linalg.norm(rows[:, None] - rows, axis=2))[:, 1 : count + 1]
    assert_allclose(KNN(count, aggregate="median").fit(rows).scores_, np.median(distances, axis=1))


@pytest.mark.parametrize("kind", [LOF, aloof.ABOD, aloof.ESD])
def test_with_threshold_gives_a_copy_whose_clone_cuts_alike(kind):
    rows = sample_rows()
    fitted = kind(top=3).fit(rows)
    other = fitted.with_threshold(top=9)
    assert (fitted.is_outlier_.sum(), (other.predict(rows) == -1).sum()) == (3, 9)
    assert clone(other).fit(rows).threshold_ == other.threshold_
    assert other.with_threshold().threshold_ == kind().fit(rows).threshold_


@pytest.mark.parametrize("name", ["LOF", "AutoDetector", "ZScore", "SpatialOutlier"])
def test_explain_names_the_odd_cell(name):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)), columns=list("abc"))
    frame.loc[7, "b"] = 40
    options = {"coordinates": ["c"]} if name == "SpatialOutlier" else {}
    fitted = getattr(aloof, name)(**options).fit(frame)
    explanation = fitted.explain(7)
    assert (explanation.reasons[0].column, explanation.score) == ("b", fitted.scores_[7])
    assert explanation.is_outlier and 7 not in explanation.similar_rows
    new = pd.Series({"c": 0, "a": -50, "b": 0})
    assert pickle.loads(pickle.dumps(fitted)).explain(new).reasons[0].column == "a"
    with pytest.raises(AloofError, match="one row"):
        fitted.explain(frame)


def test_a_grid_search_with_labels_picks_the_best():
    random = np.random.default_rng(0)
    rows = np.r_[random.normal(size=(300, 2)), random.normal(8, 0.05, (15, 2))]
    labels = np.arange(315) >= 300
    pipeline, grid = make_pipeline(StandardScaler(), KNN()), {"knn__n_neighbors": [1, 30]}
    for name in ("roc_auc", "f1"):
        search = GridSearchCV(pipeline, grid, scoring=aloof.scorer(name), cv=StratifiedKFold(3))
        assert search.fit(rows, labels).best_params_ == {"knn__n_neighbors": 30}
        assert search.best_score_ > 0.8
    with pytest.raises(AloofError, match="y == -1"):
        aloof.scorer()(search, rows, 1 - 2 * labels)
