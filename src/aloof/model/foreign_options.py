"""Options that people bring from scikit-learn and PyOD, and what to do instead."""

from collections.abc import Iterable

from aloof.errors import AloofError
from aloof.messages import Message, Option


class ForeignOptionError(AloofError, TypeError):
    """Also a `TypeError`, which is what Python raises for any other unknown argument."""


_CURES = {
    "n_jobs": Message("use-threads", "Give `threads`, or leave it out to use every core."),
    "novelty": Message("leave-out", "Leave it out: one fit scores both its own rows and new ones."),
    "leaf_size": Message("leave-out", "Leave it out: the search sizes its own leaves."),
    "random_state": Message("leave-out", "Leave it out: the same rows always get the same scores."),
    "metric_params": Message(
        "leave-out",
        "Give `p` for Minkowski distance. Mahalanobis distance takes the fitted rows' covariance.",
    ),
    "method": Message(
        "use-aggregate",
        "For PyOD's KNN(method=...), give `aggregate`; its 'largest' is {largest}.",
        largest=Option("aggregate", "kth"),
    ),
}


def refuse_foreign(options: Iterable[str]) -> None:
    for name in options:
        if name in _CURES:
            raise ForeignOptionError(
                "foreign-option", "aloof has no option {name}. {cure}", name=name, cure=_CURES[name]
            )
