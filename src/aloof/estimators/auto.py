"""The estimator for the default detector."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from aloof.estimators.base import OutlierEstimator, documented


@documented
@dataclass(eq=False, repr=False)
class AutoDetector(OutlierEstimator):
    """The default detector. It scales the columns for itself; 0 is typical and 1 is the cut.

    Parameters
    ----------
    checks : sequence of str, default=None
        The kinds of fault to look for, such as `["value", "row"]`. By default all.

    References
    ----------
    docs/methods/auto.md describes it, and names its sources.

    Examples
    --------
    >>> AutoDetector().fit_predict([[1], [2], [3], [4], [5], [100]]).tolist()
    [1, 1, 1, 1, 1, -1]
    """

    _method = "auto"
    _has_own_distance = True

    checks: Sequence[str] | None = field(default=None, kw_only=True)
