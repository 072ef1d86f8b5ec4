"""Judging a detector against labels in which 1 is an outlier."""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal, TypeAlias

import numpy as np
from sklearn import metrics

from aloof.errors import AloofError
from aloof.runtime.options import require_choice

ScorerName: TypeAlias = Literal[
    "roc_auc",
    "average_precision",
    "f1",
    "precision",
    "recall",
    "accuracy",
    "balanced_accuracy",
    "matthews_corrcoef",
]

_OF_SCORES = {
    "roc_auc": metrics.roc_auc_score,
    "average_precision": metrics.average_precision_score,
}
_OF_FLAGS = {
    "f1": partial(metrics.f1_score, zero_division=0),
    "precision": partial(metrics.precision_score, zero_division=0),
    "recall": partial(metrics.recall_score, zero_division=0),
    "accuracy": metrics.accuracy_score,
    "balanced_accuracy": metrics.balanced_accuracy_score,
    "matthews_corrcoef": metrics.matthews_corrcoef,
}


def scorer(name: ScorerName = "roc_auc") -> Callable[[Any, Any, Any], float]:
    """A `scoring` for scikit-learn's searches, for labels in which 1 or True is an outlier.

    scikit-learn's own `scoring="roc_auc"` takes 1 for an ordinary row, as its detectors do. With
    PyOD's labels it therefore prefers the worst parameters.

    Parameters
    ----------
    name : str, default='roc_auc'
        'roc_auc' or 'average_precision', which judge the ranking; or 'f1', 'precision', 'recall',
        'accuracy', 'balanced_accuracy' or 'matthews_corrcoef', which judge the flags.

    Returns
    -------
    callable
        It takes a fitted detector or pipeline, rows and their labels. Higher is better.

    Examples
    --------
    >>> from aloof import KNN
    >>> scorer("roc_auc")(KNN(1).fit([[0], [1], [2]]), [[1.5], [40]], [0, 1])
    1.0
    """
    require_choice("name", name, [*_OF_SCORES, *_OF_FLAGS])
    return partial(_judge, name)


def _judge(name: str, estimator: Any, X: Any, y: Any) -> float:
    if not np.isin(y, (0, 1)).all():
        raise AloofError(
            "bad-labels",
            "The labels must be 1 or True for an outlier, and 0 or False for any other row. If -1 "
            "marks the outliers, give y == -1.",
        )
    is_outlier = np.asarray(y).astype(bool)
    if name in _OF_SCORES:
        return float(_OF_SCORES[name](is_outlier, -estimator.score_samples(X)))
    return float(_OF_FLAGS[name](is_outlier, estimator.predict(X) == -1))
