"""What every estimator checks: its parameters' names, and `X`."""

from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.utils.validation import validate_data

from aloof.engine.scanned.rows import MatrixRows
from aloof.errors import AloofError
from aloof.estimators.matrices import Rows, as_compressed, first_entry, require_distances
from aloof.estimators.sklearn_bases import BaseEstimator
from aloof.model.foreign_options import refuse_foreign
from aloof.runtime.arrays import Floats, as_rows
from aloof.runtime.threads import Workers, slices

_PART_VALUES = 2**18


class CheckedEstimator(BaseEstimator):
    # Whether it needs only a `NeighbourIndex`, and so takes sparse rows and precomputed distances.
    _takes_matrices: ClassVar[bool] = False

    metric: Any
    threads: int | None
    n_features_in_: int
    feature_names_in_: Any

    def __new__(cls, *arguments: Any, **parameters: Any) -> Self:
        # A user's subclass may have given such a name a meaning.
        if cls.__module__.startswith("aloof."):
            refuse_foreign(parameters)
        return super().__new__(cls)

    def set_params(self, **parameters: Any) -> Self:
        """Set parameters, as for any estimator of scikit-learn's."""
        refuse_foreign(parameters.keys() - vars(self).keys())
        super().set_params(**parameters)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self._takes_matrices
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        return tags

    def _validate(self, X: Any, fitting: bool) -> Rows:
        """Finite rows in the kernels' layout. Values to be fitted are a copy; distances are not."""
        is_sparse, is_distances = sparse.issparse(X), self.metric == "precomputed"
        if (is_sparse or is_distances) and not self._takes_matrices:
            raise AloofError(
                "needs-array",
                "{estimator} takes neither sparse rows nor precomputed distances. Use KNN, LOF or "
                "LoOP, or give the rows' values as an array.",
                estimator=type(self).__name__,
            )
        if fitting:
            # scikit-learn keeps a frame's column names only if they are all text.
            self._column_names = _column_names(X)
        if fitting and _is_plain_table(X) and not is_distances:
            self.n_features_in_ = X.shape[1]
            self.__dict__.pop("feature_names_in_", None)
            X = _copy(X, self.threads)
        elif fitting or not self._is_ready(X):
            X = self._convert(X if fitting else self._in_fitted_order(X), fitting)
        matrix = as_compressed(X, keep_zeros=is_distances) if is_sparse else as_rows(X)
        if entry := first_entry(matrix, np.isfinite):
            row, column, value = entry
            names = self._column_names
            raise _not_finite(row, repr(str(names[column])) if names else str(column), value)
        if is_distances:
            require_distances(matrix, fitting)
        return MatrixRows(matrix) if is_sparse or is_distances else matrix

    def _convert(self, X: Any, fitting: bool) -> Any:
        # scikit-learn would take a masked value as it is, and Polars' dates as numbers.
        if isinstance(X, np.ma.MaskedArray):
            X = np.ma.filled(X.astype(np.float64), np.nan)
        if hasattr(X, "collect_schema") and any(kind.is_temporal() for kind in X.dtypes):
            _require_numeric_columns(X)
        try:
            return validate_data(
                self,
                X,
                reset=fitting,
                dtype=np.float64,
                order="C",
                ensure_all_finite=False,
                accept_sparse="csr",
                copy=fitting and self.metric != "precomputed",
            )
        except (TypeError, ValueError) as error:
            _require_numeric_columns(X)
            if isinstance(error, TypeError):  # which scikit-learn's contract expects
                raise
            raise AloofError("bad-array", "{cause}", cause=str(error)) from error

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


def _not_finite(row: int, column: str, value: float) -> AloofError:
    return AloofError(
        "not-finite",
        "Row {row}, column {name} (counting from 0) is {value}. Estimators take finite numbers: "
        "correct it, or use aloof.detect, which takes gaps.",
        row=row,
        name=column,
        value=str(value).replace("nan", "NaN"),
    )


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
                "not-numbers",
                "Column {column!r} does not hold numbers ({cause}). Estimators take numbers: "
                "leave it out, or use aloof.detect, which takes text and dates.",
                column=name,
                cause=str(error),
            ) from error


def _copy(X: Any, threads: int | None) -> Floats:
    """The caller may go on to change the array."""
    if X.size <= _PART_VALUES:
        return np.array(X, np.float64, order="C")
    rows, parts = np.empty(X.shape), slices(len(X), max(_PART_VALUES // X.shape[1], 1))
    Workers(threads).map(lambda part: np.copyto(rows[part], X[part]), parts)
    return rows


def _is_plain_table(X: Any) -> bool:
    """Whether scikit-learn's checks can be skipped: they cost more than scoring a row."""
    return type(X) is np.ndarray and X.dtype.kind in "fiu" and X.ndim == 2 and X.size > 0
