"""All that a detector does, written once."""

import inspect
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Self, TypeVar, cast

import numpy as np
from sklearn.utils.validation import check_is_fitted

from aloof.engine import Index
from aloof.engine.interface import NeighbourIndex
from aloof.estimators.inputs import CheckedEstimator
from aloof.estimators.matrices import index_for, suited_to
from aloof.estimators.sklearn_bases import OutlierMixin
from aloof.methods import METHODS, Method
from aloof.model.choices import AlgorithmName, DeviceName, MetricName, ScaleName
from aloof.model.detector import Detector, require_two_rows
from aloof.model.options import COMMON_OPTIONS, Options
from aloof.model.parameters import describe_option, with_parameters
from aloof.runtime.arrays import Flags, Floats, Integers
from aloof.runtime.options import declared_options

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

    @property
    def threshold_(self) -> float:
        """The cut: a row is an outlier if its score is above this."""
        return self._threshold

    @threshold_.setter
    def threshold_(self, threshold: float) -> None:
        self._threshold = float(threshold)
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
    algorithm: AlgorithmName = "auto"
    threads: int | None = None
    device: DeviceName = "cpu"

    def fit(self, X: Any, y: Any = None) -> Self:
        """Score the rows of `X`, and keep them for scoring new ones. `y` is ignored."""
        self.__dict__.pop("detector_", None)  # A failed fit must not leave parts of two fits.
        names = declared_options(METHODS[self._method], *COMMON_OPTIONS)
        options = Options.from_keywords(self._method, {name: getattr(self, name) for name in names})
        rows = self._validate(X, fitting=True)
        require_two_rows(len(rows))
        options.cut.count(len(rows))

        method, distance = options.method, options.distance
        if not self._has_own_distance and distance.metric is None and distance.p is None:
            distance = replace(distance, metric="euclidean")
        distance = distance.settled(
            method, False, method.default_scale if self._has_own_distance else "none"
        )
        self.detector_ = train(
            method, index_for(rows, distance, self._column_names, options.search)
        )

        fit = self.detector_.fit
        self.scores_ = fit.scores.copy()
        self.threshold_ = options.cut.place(fit.scores, fit.threshold, method.has_plateaus)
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
        """Negative for outliers."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> Integers:
        """-1 for an outlier, and 1 for any other row."""
        return np.where(self.outlier_score(X) > self.threshold_, -1, 1)

    def fit_predict(self, X: Any, y: Any = None) -> Integers:
        """`fit`, then `predict` for the same rows, with no second search."""
        return np.where(self.fit(X).is_outlier_, -1, 1)


def train(method: Method, index: NeighbourIndex) -> Detector:
    """`_takes_matrices` says which methods need no more of an index than that."""
    return Detector.train(method, cast(Index, index))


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
