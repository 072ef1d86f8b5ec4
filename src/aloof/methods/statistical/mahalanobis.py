"""Mahalanobis distance under a minimum covariance determinant (MCD) fit."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from aloof.errors import AloofError
from aloof.methods.base import Learned, RowMethod
from aloof.methods.dataset import (
    Context,
    Dataset,
    Scorer,
    State,
)
from aloof.methods.statistical.fast_mcd import tightest
from aloof.runtime.arrays import Flags, Floats
from aloof.runtime.options import option, require_between
from aloof.runtime.threads import Workers
from aloof.stats.columns import ColumnStatistics, Term
from aloof.stats.ellipsoid import FLAT, Ellipsoid, centred_rows
from aloof.stats.sampling import sample_of

MOST_COLUMNS = 1000
_SEARCHED_ROWS, _SEARCHED_COLUMNS = 500, 50
_REWEIGHTED_SHARE = 0.975
_MOST_STEPS, _LEAST_GAIN = 30, 1e-4  # of the concentration steps, and in the log determinant
_TAME = 1e4  # Rows are held to this many spreads while fitting, so that squares keep their digits.


@dataclass(frozen=True)
class Mahalanobis(RowMethod):
    name = "mahalanobis"
    finds = "rows outside one elliptical cloud, including those that only break a correlation"
    cost = "linear in the rows, and quadratic in the columns"
    citation = "Rousseeuw and Van Driessen (1999)"

    default_scale = None
    takes_categories = False
    takes_gaps = False
    unused_options = ("metric", "p", "weights")

    alpha: float = option(0.001, "The share of normally distributed rows that pass the cut.")

    def __post_init__(self) -> None:
        require_between("alpha", self.alpha, 0, 1)

    def rows_to_learn(self, rows: float, width: int) -> float:
        return rows

    def learn(self, data: Dataset[Any]) -> Learned:
        index = data.index()
        if index.rows.shape[1] > MOST_COLUMNS:
            raise AloofError(
                "too-many-columns",
                "mahalanobis takes at most {most} columns, and there are {count:,}. Choose some "
                "with `columns`, or use knn.",
                most=MOST_COLUMNS,
                count=index.rows.shape[1],
            )
        # In the order of their values, so that the table's order cannot change the fit.
        rows = np.repeat(index.distinct_rows, index.copies, axis=0)
        medians, spreads = _robust_units(rows)
        rows = np.clip((rows - medians) / spreads, -_TAME, _TAME)
        cloud, members = _Clouds(rows, index.workers).robust()
        ellipsoid = Ellipsoid(
            medians + cloud.centre * spreads, cloud.whitening / spreads[:, None], cloud.rank
        )
        count = int(members.sum())
        threshold = _limit(max(cloud.rank, 1), count, self.alpha)
        details = {"rank": cloud.rank, "rows_in_fit": count}
        state = {"ellipsoid": tuple(ellipsoid)}
        return Learned(state, threshold, details)

    def scorer(self, state: State, context: Context) -> Scorer:
        ellipsoid = Ellipsoid(*state["ellipsoid"])
        if not ellipsoid.fits(len(context.columns)):
            raise ValueError("its arrays do not fit together")
        return partial(ellipsoid.distances, workers=context.workers)


def _limit(rank: int, count: int, alpha: float) -> float:
    """The root of the chi-squared quantile, widened to Hotelling's for a fit to `count` rows."""
    from scipy.special import fdtri

    spare = max(count - rank, 1)
    return math.sqrt((count + 1) * rank / spare / fdtri(spare, rank, alpha))


def _robust_units(rows: Floats) -> tuple[Floats, Floats]:
    """Medians, and median absolute deviations; mean ones where most values are equal."""
    columns = ColumnStatistics(rows)
    spreads = ColumnStatistics(np.abs(rows - columns.median)).median
    if not spreads.all():
        spreads = np.where(spreads > 0, spreads, columns.average(Term.ABSOLUTE, columns.median))
    return columns.median, np.where(spreads > 0, spreads, 1.0)


class _Clouds:
    """Ellipsoids around subsets of some rows, whose columns all have a spread of about 1."""

    def __init__(self, rows: Floats, workers: Workers) -> None:
        self.rows, self.workers = rows, workers
        centre, centred = centred_rows(rows)
        self.covariance = centred.T @ centred / len(rows)
        self.whole = Ellipsoid.of(centre, self.covariance)

    def robust(self) -> tuple[Ellipsoid, Flags]:
        """The reweighted MCD fit, and the rows that it rests on."""
        from scipy.special import chdtri

        count, rank = len(self.rows), self.whole.rank
        if not rank or count <= 2 * rank + 2:  # Too few rows to leave any out.
            return self.whole, np.ones(count, bool)
        half = math.ceil((count + rank + 1) / 2)
        cloud, lowest = self._search(half / count), (rank, math.inf)
        for _ in range(_MOST_STEPS):
            distances = cloud.distances(self.rows, self.workers)
            nearest = distances <= np.partition(distances, half - 1)[half - 1]
            cloud, size = self._around(self.rows.compress(nearest, axis=0))
            if size > lowest:
                break
            lowest = size[0], size[1] - _LEAST_GAIN
        squares = cloud.distances(self.rows, self.workers) ** 2 / _consistency(rank, half / count)
        members = squares < chdtri(rank, 1 - _REWEIGHTED_SHARE)
        cloud, _ = self._around(self.rows.compress(members, axis=0))
        widening = math.sqrt(_consistency(rank, _REWEIGHTED_SHARE))
        return cloud._replace(whitening=cloud.whitening / widening), members

    def _search(self, share: float) -> Ellipsoid:
        """The ellipsoid of the tightest `share` of a sample."""
        sample = sample_of(self.rows, _SEARCHED_ROWS)
        if self.whole.rank > _SEARCHED_COLUMNS:  # Too wide for a sample: start at the medians.
            return Ellipsoid.of(np.zeros(sample.shape[1]), np.eye(sample.shape[1]))
        # Without the flat axes, along which every subset would have the determinant 0.
        axes = self.whole.whitening[:, -self.whole.rank :]
        return self._around(sample[tightest(sample @ axes, int(share * len(sample) + 0.5))])[0]

    def _around(self, members: Floats) -> tuple[Ellipsoid, tuple[int, float]]:
        """Their ellipsoid, and its size: its rank, and the log determinant within that rank.

        If most rows share a value, the tightest half is flat, and would put all others infinitely
        far away. Such a direction gets the variance that it has among all the rows.
        """
        centre, centred = centred_rows(members)
        covariance = centred.T @ centred / len(members)
        variances, axes = np.linalg.eigh(covariance)
        is_flat = variances <= FLAT * max(variances[-1], 1.0)
        size = int(np.count_nonzero(~is_flat)), np.log(variances[~is_flat]).sum()
        if size[0] < self.whole.rank:
            across = axes[:, is_flat] @ axes[:, is_flat].T
            covariance += across @ self.covariance @ across
            constant = np.diag(self.covariance) == 0
            covariance[constant] = covariance[:, constant] = 0
        return Ellipsoid.of(centre, covariance), size


def _consistency(rank: int, share: float) -> float:
    """How much larger a normal covariance is than that of its innermost `share`."""
    from scipy.special import chdtr, chdtri

    return float(share / chdtr(rank + 2, chdtri(rank, 1 - share)))
