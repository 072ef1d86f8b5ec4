"""One score from a row's oddness, isolation and remoteness."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from aloof.methods.auto.check import THRESHOLD, Check, CheckContext, softplus
from aloof.methods.auto.durations import restore_spans
from aloof.methods.auto.row.inputs import Inputs
from aloof.methods.auto.row.isolation import CLEARED, Peers, peer_count
from aloof.methods.auto.row.kernels import KNOTS
from aloof.methods.auto.row.levels import Levels
from aloof.methods.auto.row.marginals import Marginals
from aloof.methods.auto.row.oddness import Oddness
from aloof.methods.auto.row.remoteness import remoteness_cuts
from aloof.methods.auto.row.space import RowSpace, ScaledRows
from aloof.methods.base import State
from aloof.methods.findings import ColumnInfo, Diagnosis
from aloof.runtime.arrays import Flags, Floats

_HALFWAY = 4.0  # the oddness, from the median, that scores half of the threshold
_SUPPORT, _LEAST_SUPPORT = 5, 3  # the rows that make a group, in a table and in a sample of one
_RISE = 0.5  # of the score past the cut, with the logarithm of isolation
_JUST_BELOW = 0.01
_WORSE = 1.5  # A mended row that is so many times as isolated was better as it stood.
_CLEARLY_WRONG = 2.0  # A cell that is off by so many standard deviations explains its row.


@dataclass(frozen=True, eq=False)
class RowCheck(Check):
    kind = "row"

    inputs: Inputs
    space: RowSpace
    oddness: Oddness
    peers: Peers | None  # None if there are only categories
    allowances: Floats  # by sign and level
    median_oddness: float
    remoteness_cut: float
    ranking_cut: float  # Remoter rows come first among those that are not flagged.
    cells: Check | None = None  # which knows what a cell should be

    @classmethod
    def learn(cls, sample: Floats, context: CheckContext) -> Self | None:
        inputs = Inputs.choose(sample, context)
        sample = inputs.of(sample)
        space = RowSpace.learn(sample, inputs.metric)
        if not len(space.weights):
            return None
        placed, peers = space.place(sample), None
        if len(space.numbers):
            points = placed.filled[: peer_count(len(space.numbers))]
            support = _support(len(points), context.row_count)
            peers = Peers.learn(points, space.order, support, context.row_count, bool(context.by))
        unexcused = np.zeros((3, len(space.levels.codes)))
        self = cls(inputs, space, Oddness.learn(placed, space), peers, unexcused, 0.0, 0.0, 0.0)
        signs = self._signs(placed)
        fewest = _support(len(sample), context.row_count)
        self = replace(self, allowances=space.levels.allowances(placed.levels, signs, fewest))
        oddness, _, remoteness = self._excuse(signs, placed)
        ranking_cut, remoteness_cut = remoteness_cuts(remoteness, context.row_count)
        return replace(
            self,
            median_oddness=float(np.median(oddness)),
            remoteness_cut=remoteness_cut,
            ranking_cut=ranking_cut,
        )

    def score(self, rows: Floats) -> Floats:
        scores: Floats = self._scores_by_sign(rows).max(axis=0)
        return scores

    def diagnose(self, rows: Floats, columns: Sequence[ColumnInfo]) -> list[Diagnosis]:
        """Where no cell is clearly wrong, the reason is left to the row's similar rows."""
        diagnoses = [Diagnosis(self.kind, "")] * len(rows)
        for row, cell in enumerate(self.cells.diagnose(rows, columns) if self.cells else ()):
            if cell.blamed and cell.blamed[0].strength >= _CLEARLY_WRONG:
                diagnoses[row] = cell._replace(kind=self.kind)
        for row in np.flatnonzero(self._scores_by_sign(rows)[2] > THRESHOLD).tolist():
            diagnoses[row] = diagnoses[row]._replace(problem="far from the bulk of the rows")
        return diagnoses

    def consulting(self, others: Sequence[Check]) -> Self:
        return replace(self, cells=next((c for c in others if c.kind == "value"), None))

    def refutes(self, rows: Floats, mended: Floats) -> Flags:
        if not self.peers:
            return super().refutes(rows, mended)
        least = CLEARED / _WORSE
        before, after = (self.peers.measure(self._place(r).points, least) for r in (rows, mended))
        return (after > _WORSE * before) & (before <= CLEARED)

    def _place(self, rows: Floats) -> ScaledRows:
        return self.space.place(self.inputs.of(rows))

    def _scores_by_sign(self, rows: Floats) -> Floats:
        placed = self._place(rows)
        oddness, log_isolation, remoteness = self._excuse(self._signs(placed), placed)
        lead = softplus(oddness - self.median_oddness)
        ranked = THRESHOLD * lead / (lead + _HALFWAY)
        slopes = np.where(log_isolation > 0, _RISE, -THRESHOLD / math.log(CLEARED))
        excess, remote = remoteness - self.ranking_cut, np.zeros(len(rows))
        remote[excess > 0] = THRESHOLD - _JUST_BELOW / (1 + excess[excess > 0])
        excess = remoteness - self.remoteness_cut
        remote[excess > 0] = THRESHOLD + np.arcsinh(excess[excess > 0])
        return np.array([ranked, THRESHOLD + slopes * log_isolation, remote])

    def _signs(self, rows: ScaledRows) -> Floats:
        """Oddness, the logarithm of isolation, and remoteness: scales on which to subtract."""
        count = len(rows.points)
        isolation = self.peers.measure(rows.points) if self.peers else np.full(count, CLEARED)
        # Rows must not be remote merely for having the columns that most rows leave empty.
        fullness = self.oddness.fullness[: rows.filled.shape[1]].astype(np.float32)
        points = rows.filled * (fullness / fullness.max(initial=0))
        remoteness = np.sqrt(np.einsum("ij,ij->i", points, points))
        return np.array([self.oddness.measure(rows), np.log(isolation), remoteness])

    def _excuse(self, signs: Floats, rows: ScaledRows) -> Floats:
        """The signs, less the most that any of a row's categories explains."""
        excused: Floats = signs - self.allowances[:, rows.levels].max(axis=2, initial=0)
        return excused

    def to_state(self) -> State:
        space, oddness, peers = self.space, self.oddness, self.peers
        state: State = {
            "spans": [[span.start, span.end] for span in self.inputs.spans],
            "numbers": space.numbers,
            "categories": space.categories,
            "centres": space.centres,
            "units": space.units,
            "level_codes": space.levels.codes,
            "level_edges": space.levels.edges,
            "level_counts": space.levels.counts,
            "allowances": self.allowances,
            "knots": oddness.marginals.knots,
            "heights": oddness.marginals.heights,
            "fullness": oddness.fullness,
            "core": oddness.core,
            "offset": float(oddness.offset),
            "slopes": oddness.slopes,
            "median_oddness": self.median_oddness,
            "remoteness_cut": self.remoteness_cut,
            "ranking_cut": self.ranking_cut,
        }
        if peers:
            state["peers"] = {
                "points": peers.points,
                "radii": peers.radii,
                "resolutions": peers.resolutions,
                "isolations": peers.isolations,
                "cut": peers.cut,
            }
        return state

    @classmethod
    def from_state(cls, state: State, context: CheckContext) -> Self:
        inputs = Inputs(context, restore_spans(state["spans"], context.columns))
        _require_fitting_arrays(state, len(inputs.metric.weights))
        space = RowSpace(
            metric=inputs.metric,
            numbers=state["numbers"],
            categories=state["categories"],
            centres=state["centres"],
            units=state["units"],
            levels=Levels(state["level_codes"], state["level_edges"], state["level_counts"]),
        )
        oddness = Oddness(
            space=space,
            marginals=Marginals(state["knots"], state["heights"]),
            fullness=state["fullness"],
            core=state["core"],
            offset=float(state["offset"]),
            slopes=state["slopes"],
        )
        peers = None
        if saved := state.get("peers"):
            peers = Peers(
                order=space.order,
                points=saved["points"],
                radii=saved["radii"],
                resolutions=saved["resolutions"],
                isolations=saved["isolations"],
                cut=float(saved["cut"]),
            )
        return cls(
            inputs=inputs,
            space=space,
            oddness=oddness,
            peers=peers,
            allowances=state["allowances"],
            median_oddness=float(state["median_oddness"]),
            remoteness_cut=float(state["remoteness_cut"]),
            ranking_cut=float(state.get("ranking_cut") or state["remoteness_cut"]),
        )


def _support(size: int, row_count: int) -> int:
    """How many rows of a sample make a group. Each row of a long table's sample stands for many."""
    return min(max(math.ceil(_SUPPORT * size / row_count), _LEAST_SUPPORT), max(size // 2, 1))


def _require_fitting_arrays(state: State, width: int) -> None:
    numbers, categories = len(state["numbers"]), len(state["categories"])
    edges, peers = state["level_edges"], state.get("peers", {})
    levels, peer_rows = len(state["level_codes"]), len(peers.get("points", ()))
    shapes = {
        **dict.fromkeys(("numbers", "centres", "units", "resolutions"), (numbers,)),
        **dict.fromkeys(("level_codes", "level_counts"), (levels,)),
        **dict.fromkeys(("radii", "isolations"), (peer_rows,)),
        "level_edges": (categories + 1,),
        "allowances": (3, levels),
        "knots": (numbers, KNOTS),
        "heights": (numbers, KNOTS, 2),
        "fullness": (numbers + categories,),
        "core": (max(len(state["core"]), 1), numbers + categories),
        "slopes": (2,),
        "points": (max(peer_rows, 1), numbers),
    }
    arrays, places = state | peers, np.r_[state["numbers"], state["categories"]]
    if (
        any(arrays[name].shape != shape for name, shape in shapes.items() if name in arrays)
        or not np.isin(places, np.arange(width)).all()
        or (edges[0], edges[-1]) != (0, levels)
        or (np.diff(edges) < 1).any()
    ):
        raise ValueError("the arrays of the row check do not fit each other")
