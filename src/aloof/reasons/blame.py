"""Normal rows, and the cells of other rows that are out of line with them.

A wrong value pulls a search towards rows that are not like its row at all, and then the innocent
cells look odd. So each suspect cell is left out of the search in turn, and the blame goes to the
one that is far from the rows found while the rest of the row fits them. If several cells would
do, it goes to the one under which the row is the likeliest.

Each row is explained on its own, so a table can be explained in any pieces with the same answers.
"""

from typing import NamedTuple

import numpy as np

from aloof.engine import SearchSettings
from aloof.engine.distance import ColumnKind, Metric
from aloof.reasons.cells import CellScorer
from aloof.reasons.scaler import RobustScaler
from aloof.reasons.similar import NearestRows
from aloof.runtime.arrays import Flags, Floats, Integers
from aloof.runtime.progress import Watcher, watching
from aloof.runtime.threads import Workers, slices

SIMILAR_ROWS = 12
MOST_REASONS = 3

_SUSPECTS = 3
_LAST_RESORT = 1e-6  # of the suspicion of a cell within its range, so that all others come first
_WILD = 2.0  # units of the scaler beyond every normal row; such a cell is in no search
_GAP_PENALTY = 2.0  # A normal row's gap counts as a value this far above the highest.
_MISFIT = 0.5  # how much the strongest other cell counts against a suspect
_RIVAL_MARGIN = 0.7  # in merit, which is a logarithm: so half the strength
# A further reason has at least this strength, and this share of the first one's logarithm.
_FURTHER_STRENGTH, _FURTHER_SHARE = 3.5, 0.6

_REFERENCE_CELLS, _SMALLEST_REFERENCE = 20_480, 2048
_PIECE_CELLS, _SMALLEST_PIECE, _LARGEST_PIECE = 2**18, 128, 2**14


def reference_size(columns: int) -> int:
    """How many normal rows to draw from a table that has more."""
    return max(_REFERENCE_CELLS // columns, _SMALLEST_REFERENCE)


class Attribution(NamedTuple):
    """One line of each array for each odd row."""

    similar: Integers  # the numbers of its similar rows in the reference, the most similar first
    columns: Integers  # up to MOST_REASONS that set it apart, the strongest first, then -1
    strengths: Floats  # of those columns
    rivals: Integers  # a column that would explain the row about as well as its one reason, or -1


class Reference:
    """Normal rows of raw values, in which NaN is a gap and a category is a whole-number code.

    `weights` say how much each column counts; one of weight 0 is never a reason. With
    `raw_units` they are per unit of the file, as for a distance that is not scaled.
    """

    def __init__(
        self,
        rows: Floats,
        nominal: Flags,
        weights: Floats | None = None,
        search: SearchSettings | None = None,
        raw_units: bool = False,
    ) -> None:
        self.rows, self.nominal = rows, nominal
        search = search or SearchSettings()
        self._workers = Workers(search.threads)
        self._scaler = RobustScaler.learn(rows, nominal, compress_tails=not raw_units)
        points = self._scaler.place(rows)
        self._scorer = CellScorer.learn(points, nominal)

        weights = np.ones(len(nominal)) if weights is None else weights
        if raw_units:
            units = self._scaler.units
            weights = weights * np.where(units > 0, units, units.max() or 1.0)
        self._weights = weights / (weights.max() or 1.0)
        self._lowest = np.nan_to_num(np.fmin.reduce(points))
        self._highest = np.nan_to_num(np.fmax.reduce(points))
        # So a row that lacks what the odd row has is never its likeliest neighbour.
        filled = np.where(np.isnan(points), self._highest + _GAP_PENALTY, points)
        kinds = np.where(nominal, ColumnKind.NOMINAL, ColumnKind.NUMERIC)
        search_weights = np.maximum(self._weights, np.finfo(np.float32).eps)
        self._nearest = NearestRows(filled, Metric("minkowski", search_weights, 1.0, kinds), search)
        self._count = min(SIMILAR_ROWS, max(len(rows) // 4, min(len(rows) - 1, 4), 1))

    def explain(self, rows: Floats, itself: Integers | None = None) -> Attribution:
        """`itself` has each row's own number in the reference, or -1 if it is not among them."""
        own = np.full(len(rows), -1) if itself is None or len(self.rows) < 2 else itself

        def explain_piece(piece: slice) -> Attribution:
            with watching(Watcher()):  # The many short searches are one task.
                return self._explain(self._scaler.place(rows[piece]), own[piece])

        threads, most = self._workers.count, min(_PIECE_CELLS // rows.shape[1] + 1, _LARGEST_PIECE)
        count = -(-len(rows) // (most * threads)) * threads  # as many pieces for each thread
        pieces = slices(len(rows), max(-(-len(rows) // count), _SMALLEST_PIECE))
        parts = self._workers.map(explain_piece, pieces, "Finding reasons")
        return Attribution(*map(np.concatenate, zip(*parts, strict=True)))

    def compare(self, rows: Floats, others: Floats, similar: Integers) -> Attribution:
        """Explain rows against the `others` that the caller has chosen, by number, for each."""
        points = self._scaler.place(rows)
        scorer = self._scorer._replace(points=self._scaler.place(others))
        strengths, _ = scorer.strengths(points, similar)
        # These need not be normal rows, and one wild value among them can be the whole reason.
        inside = ~strengths.any(axis=1)
        strengths[inside] = np.abs(
            points[inside] - np.nanmean(scorer.points[similar[inside]], axis=1)
        )
        return _attribution(similar, np.nan_to_num(strengths) * self._weights)

    def _explain(self, points: Floats, itself: Integers) -> Attribution:
        queries = self._queries(points)
        similar = self._nearest.nearest(queries, self._count, itself)
        strengths, offsets = self._scorer.strengths(points, similar)
        strengths *= self._weights
        merits = _merits(strengths, strengths.argmax(axis=1))
        rows, suspects = self._suspects(points, queries, strengths, offsets)
        if not len(rows):
            return _attribution(similar, strengths)
        trials = self._try(points, queries, itself, rows, suspects)

        def adopt(chosen: Integers) -> None:
            rows = trials.rows[chosen]
            similar[rows], strengths[rows] = trials.similar[chosen], trials.strengths[chosen]
            merits[rows] = trials.merits[chosen]

        is_better = (trials.merits >= merits[trials.rows]) & (trials.merits != 0)
        adopt(trials.best(is_better.nonzero()[0], trials.merits[is_better]))
        adopt(self._likeliest(points, trials, strengths.argmax(axis=1)))
        attribution = _attribution(similar, strengths)

        # If two columns must agree and don't, nothing may show which of them is wrong.
        first, second = attribution.columns[trials.rows, :2].T
        is_rival = (
            (first >= 0)
            & (second < 0)
            & (trials.merits >= merits[trials.rows] - _RIVAL_MARGIN)
            & (trials.strengths_at(trials.suspects) >= _FURTHER_STRENGTH)
            & (trials.strengths_at(first) < _FURTHER_STRENGTH)
        )
        rivals = trials.best(is_rival.nonzero()[0], trials.merits[is_rival])
        attribution.rivals[trials.rows[rivals]] = trials.suspects[rivals]
        return attribution

    def _suspects(
        self, points: Floats, queries: Floats, strengths: Floats, offsets: Floats
    ) -> tuple[Integers, Integers]:
        """The rows and columns of the cells that are worth a search without them."""
        suspicion, is_subtle = strengths.copy(), ~strengths.any(axis=1)
        # A row that is odd only as a whole has company in each cell. Its rarest are the suspects.
        suspicion[is_subtle] = self._scorer.rarities(points[is_subtle]) * self._weights
        # A wrong value can draw the search so far that it seems to fit, and only others are off.
        # That is no worry where a wild cell, which is in no search, explains the row already.
        searched = ~np.isnan(queries)
        is_tame = (searched | np.isnan(points)).all(axis=1, keepdims=True)
        suspicion += is_tame * (offsets + 1) * (self._weights * _LAST_RESORT)
        suspicion *= searched & (searched.sum(axis=1, keepdims=True) > 1)
        suspects = np.argsort(-suspicion, axis=1, kind="stable")[:, :_SUSPECTS]
        rows, turns = np.nonzero(np.take_along_axis(suspicion, suspects, axis=1) > 0)
        return rows, suspects[rows, turns]

    def _try(
        self, points: Floats, queries: Floats, itself: Integers, rows: Integers, suspects: Integers
    ) -> "_Trials":
        asked = queries.take(rows, axis=0)
        similar = self._nearest.nearest_without(asked, suspects, self._count, itself[rows])
        strengths = self._scorer.strengths(points.take(rows, axis=0), similar)[0] * self._weights
        return _Trials(rows, suspects, similar, strengths, _merits(strengths, suspects))

    def _likeliest(self, points: Floats, trials: "_Trials", blamed: Integers) -> Integers:
        """For each row that several cells would explain, the trial under which it is likeliest.

        Once a cell is clearly off, how far matters less than how usual the row is without it.
        """
        is_clear = trials.strengths.argmax(axis=1) == trials.suspects
        is_clear &= trials.strengths_at(trials.suspects) >= _FURTHER_STRENGTH
        is_doubtful = np.zeros(len(points), bool)
        is_doubtful[trials.rows[is_clear & (trials.suspects == blamed[trials.rows])]] = True
        is_doubtful &= np.bincount(trials.rows[is_clear], minlength=len(points)) > 1
        rivals = np.flatnonzero(is_clear & is_doubtful[trials.rows])
        if not len(rivals):
            return rivals
        widths = self._scorer.widths(
            points[trials.rows[rivals]], trials.similar[rivals], trials.suspects[rivals]
        )
        log_volumes = (np.log(widths) * self._weights).sum(axis=1)
        return trials.best(rivals, trials.merits[rivals] - log_volumes)

    def _queries(self, points: Floats) -> Floats:
        """The points without their wild cells, unless nothing else is left to search by."""
        tamed = np.where(self.nominal, points, np.clip(points, self._lowest, self._highest))
        queries = np.where(np.abs(points - tamed) > _WILD, np.nan, tamed)
        is_empty = np.isnan(queries[:, self._weights > 0]).all(axis=1)
        queries[is_empty] = np.nan_to_num(tamed[is_empty])
        return queries


class _Trials(NamedTuple):
    """Searches that each leave out one suspect cell of a row. Those of a row are side by side."""

    rows: Integers
    suspects: Integers
    similar: Integers
    strengths: Floats
    merits: Floats

    def strengths_at(self, columns: Integers) -> Floats:
        return self.strengths[np.arange(len(columns)), columns]

    def best(self, numbers: Integers, scores: Floats) -> Integers:
        """Among these trials, each row's with the highest score; the last, if they tie."""
        numbers = numbers[np.lexsort((scores, self.rows[numbers]))]
        return numbers[np.diff(self.rows[numbers], append=-1) != 0]


def _merits(strengths: Floats, suspects: Integers) -> Floats:
    """How well each row is explained by its suspect alone."""
    logs, rows = np.log1p(strengths), np.arange(len(suspects))
    own = logs[rows, suspects]
    logs[rows, suspects] = 0
    merits: Floats = own - _MISFIT * logs.max(axis=1)
    return merits


def _attribution(similar: Integers, strengths: Floats) -> Attribution:
    columns = np.argsort(-strengths, axis=1, kind="stable")[:, :MOST_REASONS]
    strongest = np.take_along_axis(strengths, columns, axis=1)
    is_reason = strongest >= np.maximum(strongest[:, :1] ** _FURTHER_SHARE, _FURTHER_STRENGTH)
    is_reason[:, 0] = strongest[:, 0] > 0
    return Attribution(
        similar, np.where(is_reason, columns, -1), strongest, np.full(len(similar), -1)
    )
