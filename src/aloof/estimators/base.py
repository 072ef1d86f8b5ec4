"""All that an estimator does, written once."""

import inspect
import math
from dataclasses import replace
from functools import cache
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from aloof.errors import AloofError
from aloof.methods import METHODS
from aloof.model.detector import Detector, first_cell, require_two_rows
from aloof.model.distance import DistanceOptions, Layout, build_metric
from aloof.model.options import COMMON_OPTIONS, Recipe
from aloof.runtime.arrays import Floats, Integers, as_rows
from aloof.runtime.jit import kernel
from aloof.runtime.options import declared_options
from aloof.runtime.threads import Workers, available_cores, slices

_PART_VALUES = 2**18


class OutlierEstimator(OutlierMixin, BaseEstimator):
    """`class KNN(OutlierEstimator, method="knn")` is a whole estimator.

    Its parameters are the method's options and the common ones. It takes numbers as they are,
    with Euclidean distance, unless it is declared with `own_distance=True`. Each of the method's
    further output columns becomes a fitted attribute; override `_describe` to add others.

    Fitted attributes:

    - `scores_`: one for each row; higher is more unusual.
    - `threshold_` and `is_outlier_`: the cut, and which scores are above it.
    - `details_`: the search algorithm and why it was chosen, and the method's findings.
    """

    threads: int | None
    _method: ClassVar[str]
    _own_distance: ClassVar[bool]
    _options: ClassVar[tuple[str, ...]]

    def __init_subclass__(
        cls, method: str | None = None, own_distance: bool = False, **keywords: Any
    ) -> None:
        if method is not None:
            cls._method, cls._own_distance = method, own_distance
            _declare_parameters(cls, METHODS[method])
        super().__init_subclass__(**keywords)

    def __init__(self, *arguments: Any, **options: Any) -> None:
        """Each estimator replaces this with one that names its parameters."""

    def fit(self, X: Any, y: Any = None) -> Self:
        """Score the rows of `X`, and keep them for scoring new ones. `y` is ignored."""
        self.__dict__.pop("detector_", None)  # A failed fit must not leave parts of two fits.
        options = {name: getattr(self, name) for name in self._options}
        recipe = Recipe.from_options(self._method, options)
        rows = self._validate(X, fitting=True)
        require_two_rows(len(rows))
        recipe.cut.count(len(rows))

        method, distance = recipe.method, recipe.distance
        if not self._own_distance and distance.metric is None and distance.p is None:
            distance = _euclidean(distance)
        distance = distance.settled(
            method, False, method.default_scale if self._own_distance else "none"
        )
        metric = build_metric(rows, distance, Layout(list(map(str, self._column_names))))
        self.detector_ = Detector.train(method, rows, metric, recipe.search)

        fit = self.detector_.fit
        self.scores_ = fit.scores.copy()
        self.threshold_ = recipe.cut.place(fit.scores, fit.threshold, method.has_plateaus)
        self.is_outlier_ = self.scores_ > self.threshold_
        self.offset_ = -self.threshold_
        self.details_ = self.detector_.details
        self._describe(self.detector_)
        return self

    def _describe(self, detector: Detector) -> None:
        """Set the method's own fitted attributes."""
        for name, values in detector.fit.columns.items():
            setattr(self, f"{name}_", values.copy())

    def __sklearn_is_fitted__(self) -> bool:
        return "detector_" in vars(self)

    def outlier_score(self, X: Any) -> Floats:
        """Higher is more unusual. A row equal to a fitted row gets its fitted score."""
        if "detector_" not in self.__dict__:
            check_is_fitted(self)
        return self.detector_.score(self._validate(X, fitting=False))

    def score_samples(self, X: Any) -> Floats:
        """The score with scikit-learn's sign: lower is more unusual."""
        return -self.outlier_score(X)

    def decision_function(self, X: Any) -> Floats:
        """Negative for outliers."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> Integers:
        """-1 for an outlier, and 1 for any other row."""
        return np.where(self.outlier_score(X) > self.threshold_, -1, 1)

    def fit_predict(self, X: Any, y: Any = None) -> Integers:
        """`fit`, then `predict` for the same rows, with no second search."""
        return np.where(self.fit(X).is_outlier_, -1, 1)

    def _validate(self, X: Any, fitting: bool) -> Floats:
        if fitting:
            # scikit-learn keeps a frame's column names only if they are all text.
            self._column_names = _column_names(X)
        if fitting and _is_plain_table(X):
            self.n_features_in_ = X.shape[1]
            self.__dict__.pop("feature_names_in_", None)
            X = _copy(X, self.threads)
        elif fitting or not self._is_ready(X):
            X = X if fitting else self._in_fitted_order(X)
            # scikit-learn would take a masked value as it is, and Polars' dates as numbers.
            if isinstance(X, np.ma.MaskedArray):
                X = np.ma.filled(X.astype(np.float64), np.nan)
            if hasattr(X, "collect_schema") and any(kind.is_temporal() for kind in X.dtypes):
                _require_numeric_columns(X)
            try:
                X = validate_data(
                    self,
                    X,
                    reset=fitting,
                    dtype=np.float64,
                    order="C",
                    ensure_all_finite=False,
                    copy=fitting,
                )
            except (TypeError, ValueError) as error:
                _require_numeric_columns(X)
                if isinstance(error, TypeError):  # which scikit-learn's contract expects
                    raise
                raise AloofError(str(error)) from error
        rows = as_rows(X)
        if not _is_all_finite(rows, self.threads):
            finite = np.isfinite(rows)
            row, column = first_cell(~finite, self._column_names)
            value = str(rows[~finite][0]).replace("nan", "NaN")
            raise AloofError(
                f"Row {row}, column {column} (counting from 0) is {value}. Estimators take "
                "finite numbers: correct it, or use aloof.detect, which takes gaps."
            )
        return rows

    def _is_ready(self, X: Any) -> bool:
        return (
            _is_plain_table(X)
            and X.shape[1] == self.n_features_in_
            and "feature_names_in_" not in self.__dict__
        )

    def _in_fitted_order(self, X: Any) -> Any:
        """A frame's columns are matched by name."""
        fitted, given = self._column_names, _column_names(X)
        if not fitted or given == fitted or not set(fitted) <= set(given):
            return X
        return X.select(fitted) if hasattr(X, "column_names") else X[fitted]


@cache
def _euclidean(distance: DistanceOptions) -> DistanceOptions:
    return replace(distance, metric="euclidean")


def _column_names(X: Any) -> list[Any]:
    return list(getattr(X, "column_names", None) or getattr(X, "columns", ()))


def _require_numeric_columns(X: Any) -> None:
    for name in _column_names(X):
        try:
            if np.asarray(X[name]).dtype.kind in "Mm":
                raise TypeError("it holds dates or times")
            np.asarray(X[name], np.float64)
        except (TypeError, ValueError) as error:
            raise AloofError(
                f"Column {name!r} does not hold numbers ({error}). Estimators take numbers: "
                "leave it out, or use aloof.detect, which takes text and dates."
            ) from error


def _copy(X: Any, threads: int | None) -> Floats:
    """The caller may go on to change the array."""
    if X.size <= _PART_VALUES:
        return np.array(X, np.float64, order="C")
    rows, parts = np.empty(X.shape), slices(len(X), max(_PART_VALUES // X.shape[1], 1))
    Workers(threads or available_cores()).map(lambda part: np.copyto(rows[part], X[part]), parts)
    return rows


def _is_all_finite(rows: Floats, threads: int | None) -> bool:
    if rows.size <= 8 * _PART_VALUES:
        return _is_finite(rows)
    workers, smallest = Workers(threads or available_cores()), 4 * _PART_VALUES // rows.shape[1]
    return all(workers.map_slices(lambda part: _is_finite(rows[part]), len(rows), smallest))


@kernel
def _is_finite(rows: Floats) -> bool:
    holds = True
    for value in rows.flat:
        holds &= math.isfinite(value)
    return holds


def _is_plain_table(X: Any) -> bool:
    """Whether scikit-learn's checks can be skipped: they cost more than scoring a row."""
    return type(X) is np.ndarray and X.dtype.kind in "fiu" and X.ndim == 2 and X.size > 0


def _declare_parameters(estimator: type[OutlierEstimator], method: type) -> None:
    """Give the estimator an `__init__` whose signature scikit-learn and `help` can read."""
    own = declared_options(method)
    options = declared_options(method, *COMMON_OPTIONS)
    first = next(iter(own), None)
    signature = inspect.Signature(
        [inspect.Parameter("self", inspect.Parameter.POSITIONAL_OR_KEYWORD)]
        + [
            inspect.Parameter(
                name,
                inspect.Parameter.POSITIONAL_OR_KEYWORD
                if name == first
                else inspect.Parameter.KEYWORD_ONLY,
                default=field.default,
                annotation=field.type,
            )
            for name, field in options.items()
        ]
    )

    defaults = {name: field.default for name, field in options.items()}

    def __init__(self: Any, *arguments: Any, **keywords: Any) -> None:
        if len(arguments) > (first not in (None, *keywords)) or keywords.keys() - defaults.keys():
            signature.bind(self, *arguments, **keywords)  # which says what is wrong, but is slow
        vars(self).update(defaults, **keywords, **dict(zip(own, arguments, strict=False)))

    __init__.__signature__ = signature  # type: ignore[attr-defined]
    __init__.__qualname__ = f"{estimator.__qualname__}.__init__"
    __init__.__doc__ = "\n".join(f"{n}: {field.metadata['help']}" for n, field in options.items())
    estimator.__init__ = __init__  # type: ignore[method-assign]
    estimator._options = tuple(options)
