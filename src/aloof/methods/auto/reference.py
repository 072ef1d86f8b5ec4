"""All that the default detector knows of a table: bounded in size, and learned from a sample.

`Reference.score` judges each row on its own. So a table can be scored in any pieces, in any order
and on any machine, with the same answers.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from aloof.engine import SearchSettings
from aloof.engine.distance import ColumnKind, Metric
from aloof.methods.auto.geometry import Geometry, filled_cells
from aloof.methods.auto.peers import Peers, draw_peers, rarest_level
from aloof.methods.auto.remoteness import Core
from aloof.methods.base import State
from aloof.runtime.arrays import Flags, Floats, Integers
from aloof.runtime.jit import kernel
from aloof.runtime.progress import Watcher, current_watcher, watching
from aloof.runtime.threads import Workers, available_cores, slices
from aloof.stats.robust_scaler import Ruler
from aloof.stats.weighted_sample import Sample, quantile, select

THRESHOLD = 1.0
_NUMERIC = ColumnKind.NUMERIC.value

# For remoteness, isolation and the worst cell in turn. A sign's cut lies above its median by so
# many times the way to its 90th percentile, and at least by so much.
_CUT_SPREADS = 3.0, 3.0, 3.5
_LEAST_MARGINS = 2.0, 1.3, 2.75
# Columns that rise and fall together carry ordinary rows far beyond the ends of the core. So the
# margin of remoteness also spans this many such ways of the distance from the table's middle.
_EXTENT_SPREADS = 1.75
_CAUTIOUS_ROWS = 8  # A table of n rows is known less well, so its margins are 1 + 8 / n as wide.
# Remoteness ranks rows best. The two local signs decide flags, but below the cut they fall away
# faster than it does, and above the cut they rise more slowly.
_LOCAL_FALL, _LOCAL_RISE = 2.0, 0.25

_LIGHTEST = float(np.finfo(float).eps)
_HIGHEST_ORDER = 16.0  # No point's power of this order overflows.
_SAMPLE_CELLS, _SMALLEST_SAMPLE, _LARGEST_SAMPLE = 2**22, 2048, 16_384
_PIECE_CELLS, _SMALLEST_PIECE = 2**18, 1024


def sample_size(columns: int) -> int:
    """How many rows `Reference.learn` needs of a table that has more."""
    return min(max(_SAMPLE_CELLS // columns, _SMALLEST_SAMPLE), _LARGEST_SAMPLE)


@dataclass(eq=False)
class Reference:
    used: Integers  # the columns that count
    ruler: Ruler
    core: Core
    peers: Peers
    medians: Floats  # of the three signs
    margins: Floats  # from each median up to its cut
    threads: int | None

    @classmethod
    def learn(
        cls, sample: Sample, metric: Metric, search: SearchSettings
    ) -> tuple["Reference", Floats]:
        """Returns the scores of the sample's rows too.

        A Gower metric says only what kind each column is and how much it counts, and leaves the
        scaling to the ruler. Any other metric is the user's, and keeps its order and its scaling.
        """
        used = metric.weights.nonzero()[0]
        used = used if len(used) else np.arange(1)
        kinds = np.zeros(len(used)) if metric.kinds is None else metric.kinds[used]
        nominal = kinds != _NUMERIC
        rows = sample.rows.take(used, axis=1)
        repeated = sample.repeat(rows)
        rarest = rarest_level(len(repeated), nominal)
        ruler = Ruler.learn(repeated, nominal, metric.family == "gower", rarest)
        points = ruler.place(rows)
        sample, usual_cells = Sample(points, sample.copies), len(used)
        if has_gaps := bool(np.count_nonzero(np.isnan(points))):
            usual_cells = int(quantile(sample.repeat(filled_cells(points)), 0.5))
        geometry = Geometry.of(ruler, *_weights_and_order(metric, used, ruler), usual_cells, search)
        with watching(_Quiet(current_watcher())):
            drawn, gaps = draw_peers(geometry, sample, has_gaps)
            core = Core.learn(geometry, drawn)
            peers, local = Peers.learn(geometry, sample, drawn, gaps)

        if drawn is not sample:
            local = _in_pieces(peers.signs, points, search.threads)
        distances = _in_pieces(core.distances, points, search.threads)
        core = core.allowing(sample, distances)
        remoteness = core.remoteness(points, distances)
        medians, margins, scratch = np.empty(3), np.empty(3), np.empty((4, len(repeated)))
        distance = nominal, geometry.metric.weights, geometry.metric.order
        _set_cuts(points, sample.copies, remoteness, local, *distance, scratch, medians, margins)
        reference = cls(used, ruler, core, peers, medians, margins, search.threads)
        return reference, reference._combine(remoteness, local)

    def score(self, rows: Floats) -> Floats:
        """0 for a typical row and `THRESHOLD` at the cut. Rows are as `Metric.place` gives them."""
        return _in_pieces(self._score_piece, rows, self.threads) if len(rows) else np.empty(0)

    def _score_piece(self, rows: Floats) -> Floats:
        is_whole = len(self.used) == rows.shape[1]
        points = self.ruler.place(rows if is_whole else rows.take(self.used, axis=1))
        remoteness = self.core.remoteness(points, self.core.distances(points))
        return self._combine(remoteness, self.peers.signs(points))

    def _combine(self, remoteness: Floats, local: Floats) -> Floats:
        scores = np.empty(len(remoteness))
        _combine(remoteness, local, self.medians, self.margins, scores)
        return scores

    def to_state(self) -> State:
        core, peers = self.core, self.peers
        return {
            "used": self.used,
            "ruler": self.ruler._asdict(),
            "weights": core.geometry.metric.weights,
            "order": np.array([core.geometry.metric.order]),  # JSON has no infinity.
            "usual_cells": core.geometry.usual_cells,
            "core": {"points": core.points, "allowances": core.allowances},
            "peers": {
                "points": peers.index.rows,
                "categories": peers.categories,
                "floors": peers.floors,
                "log_cells": peers.log_cells,
                "log_spreads": peers.log_spreads,
                "usual_cells": peers.usual_cells,
            },
            "medians": self.medians,
            "margins": self.margins,
        }

    @classmethod
    def from_state(cls, state: State, search: SearchSettings) -> "Reference":
        ruler, order = Ruler(**state["ruler"]), float(state["order"][0])
        geometry = Geometry.of(ruler, state["weights"], order, state["usual_cells"], search)
        core, saved = Core(geometry, **state["core"]), dict(state["peers"])
        peers = Peers(geometry, geometry.index(saved.pop("points")), **saved)
        cuts = state["medians"], state["margins"]
        return cls(state["used"], ruler, core, peers, *cuts, search.threads)

    def fits(self, columns: int) -> bool:
        """Whether the arrays, which may come from a damaged file, suit each other and the rows."""
        ruler, core, peers, width = self.ruler, self.core, self.peers, len(self.used)
        by_column = (ruler.nominal, ruler.centres, ruler.units, peers.categories, peers.floors)
        return bool(
            {array.shape for array in (core.geometry.metric.weights, *by_column)} == {(width,)}
            and core.points.shape[1:] == peers.index.rows.shape[1:] == (width,)
            and (ruler.bends.shape, self.medians.shape, self.margins.shape)
            == ((2, width), (3,), (3,))
            and 0 <= self.used.min() <= self.used.max() < columns
            and ruler.level_counts.shape == (np.count_nonzero(ruler.nominal),)
            and ruler.level_counts.min(initial=0) >= 0
            and ruler.levels.shape == (ruler.level_counts.sum(),)
            and core.allowances.shape == peers.usual_cells.shape == (core.geometry.kind_edges[-1],)
            and peers.log_cells.shape == peers.index.distinct_rows.shape
            and peers.log_spreads.shape == (len(peers.log_cells), 1)
        )


def _weights_and_order(metric: Metric, used: Integers, ruler: Ruler) -> tuple[Floats, float]:
    """The distance between points. The heaviest column has weight 1, as the margins assume."""
    weights = np.ones(len(used)) if metric.family == "cosine" else metric.weights[used]
    if metric.family != "gower":
        weights *= ruler.units  # which undoes the ruler's scaling
    _relative_to_heaviest(weights)
    return weights, {"gower": 1.0, "cosine": 2.0}.get(metric.family, float(metric.order))


@kernel
def _relative_to_heaviest(weights: Floats) -> None:
    """A column that is constant in the sample has no unit, and counts as much as any."""
    heaviest = 0.0
    for weight in weights:
        heaviest = max(heaviest, abs(weight))
    for column in range(len(weights)):
        weight = abs(weights[column])
        weights[column] = max(weight / heaviest, _LIGHTEST) if weight > 0 else 1.0


@kernel
def _set_cuts(
    points: Floats,
    copies: Integers,
    remoteness: Floats,
    local: Floats,
    nominal: Flags,
    weights: Floats,
    order: float,
    signs: Floats,
    medians: Floats,
    margins: Floats,
) -> None:
    """`signs` is room for the three signs of each copy, and its distance from the middle."""
    order, count = min(order, _HIGHEST_ORDER), 0
    for row in range(len(points)):
        size = 0.0
        for column in range(len(nominal)):
            if not (nominal[column] or math.isnan(points[row, column])):
                term = abs(points[row, column] * weights[column])
                size += term if order == 1 else term**order
        size = size if order == 1 else size ** (1 / order)
        for _ in range(copies[row]):
            signs[0, count], signs[3, count] = remoteness[row], size
            signs[1, count], signs[2, count] = local[row, 0], local[row, 1]
            count += 1
    # Even in a tiny table, a few outliers must not set their own cut.
    middle = (count - 1) // 2
    high = max(min(int(0.9 * (count - 1)), count - 4), middle)
    extent = select(signs[3], high) - select(signs[3], middle)
    for sign in range(3):
        medians[sign] = select(signs[sign], middle)
        spread = select(signs[sign], high) - medians[sign]
        margin = max(_CUT_SPREADS[sign] * spread, _LEAST_MARGINS[sign])
        if sign == 0:
            margin = max(margin, _EXTENT_SPREADS * extent)
        margins[sign] = margin * (1 + _CAUTIOUS_ROWS / count)


@kernel
def _combine(
    remoteness: Floats, local: Floats, medians: Floats, margins: Floats, scores: Floats
) -> None:
    for row in range(len(scores)):
        isolation = (local[row, 0] - medians[1]) / margins[1]
        excess = max(isolation, (local[row, 1] - medians[2]) / margins[2]) - THRESHOLD
        nearby = THRESHOLD + excess * (_LOCAL_RISE if excess > 0 else _LOCAL_FALL)
        scores[row] = max((remoteness[row] - medians[0]) / margins[0], nearby)


def _in_pieces(work: Callable[[Floats], Floats], rows: Floats, threads: int | None) -> Floats:
    """Pieces are enough to keep the threads busy, and small enough for the cache and for Ctrl-C."""
    if len(rows) <= _SMALLEST_PIECE:
        return work(rows)
    workers = Workers(threads or available_cores())
    size = min(_PIECE_CELLS // rows.shape[1], -(-len(rows) // (2 * workers.count)))

    def work_quietly(piece: slice) -> Floats:
        with watching(_Quiet(current_watcher())):
            return work(rows[piece])

    pieces = slices(len(rows), max(size, _SMALLEST_PIECE))
    return np.concatenate(workers.map(work_quietly, pieces, "Scoring rows"))


class _Quiet(Watcher):
    """Hides the progress of the many short searches."""

    def __init__(self, outer: Watcher) -> None:
        self._outer = outer

    def compiling(self) -> None:
        self._outer.compiling()
