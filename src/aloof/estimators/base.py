"""All that a detector does, written once."""

import inspect
from copy import copy
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar, cast

import numpy as np
from sklearn.utils.validation import check_is_fitted

from aloof.engine import Index
from aloof.errors import AloofError
from aloof.estimators.calibrated import CalibratedDetector
from aloof.estimators.inputs import CheckedEstimator
from aloof.estimators.matrices import Rows, index_for, suited_to
from aloof.estimators.sklearn_bases import OutlierMixin
from aloof.methods import METHODS
from aloof.model.choices import AlgorithmName, DeviceName, MetricName, ScaleName
from aloof.model.detector import Detector, require_two_rows
from aloof.model.options import COMMON_OPTIONS, Options
from aloof.model.parameters import describe_option, with_parameters
from aloof.runtime.arrays import Flags, Floats, Integers
from aloof.runtime.options import declared_options
from aloof.stats.directions import FEWEST_VECTOR_COLUMNS, are_unit_rows
from aloof.stats.thresholds import Cut

if TYPE_CHECKING:
    from aloof.model.explained_array import Explanation

Estimator = TypeVar("Estimator", bound="type[OutlierEstimator]")

_ATTRIBUTES = """\
scores_ : ndarray of shape (n_samples,)
    One for each fitted row; higher is more unusual.
is_outlier_ : ndarray of shape (n_samples,)
    Which of those are above `threshold_`.
threshold_ : float
    The cut. Setting it moves `is_outlier_`, `predict` and `decision_function` together.
offset_ : float
    Minus `threshold_`, as scikit-learn has it.
details_ : dict
    The search algorithm and why it was chosen, and what the method derived.
n_features_in_ : int
    The number of fitted columns.
feature_names_in_ : ndarray of shape (n_features_in_,)
    Their names, if `X` had any."""


class _Fitted:
    """What `fit` sets. It is declared here, since a dataclass would take it for parameters."""

    scores_: Floats
    is_outlier_: Flags
    details_: dict[str, Any]
    detector_: Detector
    _fdr: float | None  # if that is the cut for new rows

    @property
    def threshold_(self) -> float:
        """The cut: a row is an outlier if its score is above this."""
        return self._threshold

    @threshold_.setter
    def threshold_(self, threshold: float) -> None:
        self._threshold, self._fdr = float(threshold), None
        self.is_outlier_ = self.detector_.fit.scores > threshold

    @property
    def offset_(self) -> float:
        """The cut with scikit-learn's sign."""
        return -self.threshold_

    @offset_.setter
    def offset_(self, offset: float) -> None:
        self.threshold_ = -offset


@dataclass(eq=False, repr=False, kw_only=True)
class OutlierEstimator(OutlierMixin, _Fitted, CheckedEstimator):
    """A subclass is a dataclass that names its `_method` and repeats that method's options.

    The fields are what editors and type checkers read; tests/test_signatures.py holds them to the
    declared options. Each of the method's further output columns becomes a fitted attribute;
    override `_describe` to add others.
    """

    _method: ClassVar[str]
    # Unless this is set, numbers are taken as they are, with Euclidean distance.
    _has_own_distance: ClassVar[bool] = False

    metric: MetricName | None = None
    p: float | None = None
    scale: ScaleName | None = None
    top: int | None = None
    contamination: float | None = None
    threshold: float | None = None
    gap: float | None = None
    max_outliers: int | None = None
    fdr: float | None = None
    algorithm: AlgorithmName = "auto"
    threads: int | None = None
    device: DeviceName = "cpu"

    def fit(self, X: Any, y: Any = None) -> Self:
        """Score the rows of `X`, and keep them for scoring new ones. `y` is ignored."""
        self.__dict__.pop("detector_", None)  # A failed fit must not leave parts of two fits.
        declared = declared_options(METHODS[self._method], *COMMON_OPTIONS)
        names = [field.name for field in fields(self) if field.name in declared]
        options = Options.from_keywords(self._method, {name: getattr(self, name) for name in names})
        rows = self._validate(X, fitting=True)
        require_two_rows(len(rows))
        options.cut.count(len(rows))

        self._is_vector = (
            isinstance(rows, np.ndarray)
            and rows.shape[1] >= FEWEST_VECTOR_COLUMNS
            and options.suggest_vectors(self._has_own_distance and are_unit_rows(rows))
        )
        options = options.for_vectors() if self._is_vector else options
        method, distance = options.method, options.distance
        if not self._has_own_distance and distance.metric is None and distance.p is None:
            distance = replace(distance, metric="euclidean")
        scale = method.default_scale if self._has_own_distance else "none"
        self._options = replace(options, distance=distance.settled(method, False, scale))
        detector = self._train(rows)
        self._derived: dict[Any, Any] = {}  # what `p_values` and `explain` have built
        self.detector_ = detector
        self.scores_, self.details_ = detector.fit.scores.copy(), detector.details
        self._place(options.cut)
        self._describe(detector)
        return self

    def _train(self, rows: Rows) -> Detector:
        options = self._options
        index = index_for(rows, options.distance, self._column_names, options.search)
        # `_takes_matrices` says which methods need no more of an index than its neighbours.
        return Detector.train(options.method, cast(Index, index))

    def _place(self, cut: Cut) -> None:
        fit, method = self.detector_.fit, self.detector_.method
        self.threshold_ = cut.place(fit.scores, fit.threshold, method.has_plateaus)
        self._fdr = cut.fdr
        if cut.fdr is not None:
            self._calibrated()  # so that any refusal comes now

    def _describe(self, detector: Detector) -> None:
        """Set the method's own fitted attributes."""
        for name, values in detector.fit.columns.items():
            setattr(self, f"{name}_", values.copy())

    def __sklearn_is_fitted__(self) -> bool:
        return "detector_" in vars(self)

    def outlier_score(self, X: Any) -> Floats:
        """Higher is more unusual. A row equal to a fitted row gets its fitted score."""
        rows = self._new_rows(X)
        return self.detector_.score(rows)

    def _new_rows(self, X: Any) -> Any:
        if "detector_" not in self.__dict__:
            check_is_fitted(self)
        return suited_to(self.detector_.index, self._validate(X, fitting=False))

    def score_samples(self, X: Any) -> Floats:
        """The score with scikit-learn's sign: lower is more unusual."""
        return -self.outlier_score(X)

    def decision_function(self, X: Any) -> Floats:
        """Negative for outliers. With `fdr`, a row's verdict depends on the rest of `X`."""
        rows = self._new_rows(X)
        if self._fdr is None:
            return self.threshold_ - self.detector_.score(rows)
        return self._calibrated().decisions(rows, self._fdr)

    def predict(self, X: Any) -> Integers:
        """-1 for an outlier, and 1 for any other row."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def fit_predict(self, X: Any, y: Any = None) -> Integers:
        """`fit`, then `is_outlier_` as -1 and 1, with no second search."""
        return np.where(self.fit(X).is_outlier_, -1, 1)

    def p_values(self, X: Any) -> Floats:
        """For each new row, the chance that a clean one would be as odd.

        They are conformal, and hold for any method if the fitted rows were clean. The first call
        fits again to half of those rows, and scores the other half.
        """
        rows = self._new_rows(X)
        return self._calibrated().p_values(rows)

    def _calibrated(self) -> CalibratedDetector:
        if "calibrated" not in self._derived:
            self._derived["calibrated"] = CalibratedDetector.of(self.detector_, self._train)
        return cast(CalibratedDetector, self._derived["calibrated"])

    def with_threshold(
        self,
        threshold: float | None = None,
        *,
        top: int | None = None,
        contamination: float | None = None,
        gap: float | None = None,
        max_outliers: int | None = None,
        fdr: float | None = None,
    ) -> Self:
        """A fitted copy under a new cut, with no new search. By default, the method's own."""
        check_is_fitted(self)
        cut, other = Cut(top, contamination, threshold, gap, max_outliers, fdr), copy(self)
        own = declared_options(self.detector_.method)
        # Its parameters follow, so that a clone has the same cut. A few are the method's own too.
        for name, value in vars(cut).items():
            if name not in own or cut != Cut():
                setattr(other, name, own[name].default if value is None and name in own else value)
        other.scores_ = self.scores_.copy()
        other._place(cut)
        return other

    def explain(self, row: Any) -> "Explanation":
        """What sets a row apart: a fitted one by its number from 0, or any one by its values."""
        from aloof.model.explained_array import ExplainedArray  # which imports the tables

        check_is_fitted(self)
        if not isinstance(self.detector_.index, Index):
            raise AloofError(
                "needs-array",
                "Reasons compare columns, so they need rows of values in an array, and neither "
                "sparse rows nor precomputed distances. NearestNeighbors lists the nearest rows.",
            )
        if (key := ("explained", self.threshold_)) not in self._derived:
            self._derived[key] = ExplainedArray(
                self.detector_,
                self._options,
                self._names_in_order(),
                self.threshold_,
                self._is_vector,
            )
        explained: ExplainedArray = self._derived[key]
        if np.ndim(row) == 0:
            return explained.fitted_row(row)
        if np.ndim(row) == 1:  # A row of a pandas frame keeps its names.
            row = row.to_frame().T if hasattr(row, "iloc") else np.asarray(row)[None]
        if len(rows := self._new_rows(row)) != 1:
            raise AloofError(
                "bad-row", "explain takes one row, and there are {count:,}.", count=len(rows)
            )
        return explained.new_row(rows)

    def _names_in_order(self) -> list[str]:
        """What to call the columns of the rows that `_validate` returns."""
        numbered = [f"x{place}" for place in range(self.n_features_in_)]
        return list(map(str, self._column_names)) or numbered


def documented(estimator: Estimator) -> Estimator:
    """Add the parameters and attributes that all detectors share to one's docstring."""
    declared = declared_options(*COMMON_OPTIONS)
    own = inspect.get_annotations(estimator)
    entries = [
        describe_option(declared[field.name], field.type, field.default)
        for field in fields(OutlierEstimator)
        if field.name not in own
    ]
    docstring = with_parameters(estimator.__doc__, "Parameters", entries)
    estimator.__doc__ = with_parameters(docstring, "Attributes", [_ATTRIBUTES])
    return estimator
