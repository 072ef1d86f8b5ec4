"""One column's model: a mixture of its marginal distribution and of its views."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from aloof.methods.base import State
from aloof.methods.expected.densities import PEERS, STEP_IN_SPREADS, TOP_SHARE, fit_weights, mix
from aloof.methods.expected.encoding import Coding, EncodedRows, require, saved_array, to_logs
from aloof.methods.expected.growing import GAP_CODE, RARE_CODE
from aloof.methods.expected.linear import Trend
from aloof.methods.expected.marginal import ERROR_RATE, Marginal, level_chances
from aloof.methods.expected.peers import NO_KEY, key_of_segments
from aloof.methods.expected.tails import Tails
from aloof.methods.expected.view import RANGE_IN_SPREADS, Expectations, PredictorSet, TrainingRows
from aloof.runtime.arrays import Floats, Integers

# Rows whose peers agree get weights of their own: by the forest (2 ways) and by the key (3 ways).
_STRATA = 6
_FOREST_AGREES, _KEY_AGREES = 0.9, 0.8
_GROUP_MERIT = 0.9  # The user's groups come before any view but one that has nearly all the weight.
_SURPRISING = 10.0  # odds, or widths of the column
_PRIOR = 0.25  # rows for each component


class _Opinions(NamedTuple):
    components: Floats  # a line for each, with its probability of each cell
    strata: Integers
    as_error: Floats
    pooled: list[Floats]  # for each view


@dataclass(frozen=True)
class ColumnModel:
    column: int
    marginal: Marginal | None  # None for a category
    views: list[PredictorSet]
    weights: Floats  # for each component and stratum

    @classmethod
    def learn(cls, sample: TrainingRows, column: int) -> Self:
        cells = sample.cells
        marginal = None if cells.nominal[column] else Marginal.learn(cells, column)
        baselines = _baselines(sample, column, marginal)
        views = [PredictorSet.learn(sample, column, baseline) for baseline in baselines]
        if marginal and len(views) > 1:  # Other cells, or its group, may put a cell anywhere.
            marginal = replace(marginal, tails=Tails.unbounded())
        if (key := int(sample.keys[column])) != NO_KEY:
            views.append(PredictorSet.learn(sample, column, baselines[0], key))
        model, opinions = cls._weighed(cells, column, marginal, views)
        if len(useful := model._useful(cells, opinions, sample.effort.least_gain)) < len(views):
            model, opinions = cls._weighed(cells, column, marginal, useful)
        is_odd = np.maximum(*model._odds_and_sizes(cells, opinions)) > _SURPRISING
        if (key := key_of_segments(cells, column, is_odd)) == NO_KEY:
            return model
        segments = PredictorSet.learn(sample, column, baselines[0], key)
        marginal = marginal and replace(marginal, tails=Tails.unbounded())
        return cls._weighed(cells, column, marginal, [*model.views, segments])[0]

    @classmethod
    def _weighed(
        cls, cells: EncodedRows, column: int, marginal: Marginal | None, views: list[PredictorSet]
    ) -> tuple[Self, _Opinions]:
        model = cls(column, marginal, views, np.empty((0, 0)))
        opinions, filled = model._opinions(cells), cells.filled(column)
        weights = fit_weights(
            chances=opinions.components.take(filled, axis=1),
            as_errors=ERROR_RATE * opinions.as_error[filled],
            strata=opinions.strata[filled],
            stratum_count=_STRATA,
            prior=_PRIOR,
        )
        return replace(model, weights=weights), opinions

    def _useful(
        self, cells: EncodedRows, opinions: _Opinions, least_gain: float
    ) -> list[PredictorSet]:
        """The views that are left when those that add too little are dropped, one by one."""
        kept = list(range(len(self.views)))
        if not least_gain or len(kept) == 1:
            return self.views
        filled = cells.filled(self.column)
        weights = self.weights.take(opinions.strata[filled], axis=1)
        chances = self._by_view(weights * opinions.components.take(filled, axis=1))
        weights, as_errors = self._by_view(weights), ERROR_RATE * opinions.as_error[filled]

        def likelihood(views: list[int]) -> float:
            lines = [0, *(1 + view for view in views)]
            return float(np.log(chances[lines].sum(0) / weights[lines].sum(0) + as_errors).mean())

        while len(kept) > 1:
            spared = (view for view in kept if not self.views[view].is_by_group)
            rest = max(([other for other in kept if other != v] for v in spared), key=likelihood)
            if likelihood(kept) - likelihood(rest) >= least_gain:
                break
            kept = rest
        return [self.views[view] for view in kept]

    def _by_view(self, lines: Floats) -> Floats:
        """The sum of the marginal's components, and then of each view's."""
        ends = np.cumsum(_component_counts(self.marginal, self.views))
        return np.array([part.sum(axis=0) for part in np.split(lines, ends[:-1])])

    def odds(self, cells: EncodedRows) -> tuple[Floats, Floats]:
        """How much likelier each cell is as an error than as right, and how large that error is.

        The size is in widths of the column, and is 1 for a category. A gap's odds are 0.
        """
        return self._odds_and_sizes(cells, self._opinions(cells))

    def _odds_and_sizes(self, cells: EncodedRows, opinions: _Opinions) -> tuple[Floats, Floats]:
        odds, values = self._odds(cells, opinions), cells.values[self.column]
        if self.marginal is None:
            return odds, np.ones(len(odds))
        width = self.marginal.width
        sizes = np.fmax(np.abs(values - self.marginal.bulk[1]) / width, 0)
        # Only where the size matters is it worth measuring from the nearest expectation.
        if len(rows := np.flatnonzero((odds > _SURPRISING) | (sizes > _SURPRISING))):
            some, misses = cells.take(rows), []
            for view, pooled in zip(self.views, opinions.pooled, strict=True):
                misses.append(
                    np.abs(values[rows] - view.middles(some, self.column, pooled[:, rows]))
                )
            sizes[rows] = np.nan_to_num(np.fmin.reduce(misses) / width, nan=sizes[rows])
        return odds, sizes

    def _odds(self, cells: EncodedRows, opinions: _Opinions) -> Floats:
        as_right = np.zeros(len(cells.folds))
        mix(opinions.components, self.weights, opinions.strata, as_right)
        if self.marginal is not None:
            as_right = self.marginal.limit(as_right, cells, self.column)
        return np.where(cells.codes[self.column] == GAP_CODE, 0.0, opinions.as_error / as_right)

    def expect(self, cells: EncodedRows) -> Expectations:
        """By the view with the most weight, among those that dispute the cell if any do."""
        own, rows = cells.values[self.column], np.arange(len(cells.folds))
        opinions = self._opinions(cells)
        merits = self._by_view(self.weights.take(opinions.strata, axis=1))[1:]
        candidates = [view.expect(cells, self.column) for view in self.views]
        for merit, view, candidate in zip(merits, self.views, candidates, strict=True):
            merit += _GROUP_MERIT * view.is_by_group
            merit += (candidate.value != own) & ~((candidate.low <= own) & (own <= candidate.high))
            merit[np.isnan(candidate.value)] = -1
        best = merits.argmax(axis=0)
        chosen = Expectations(
            *(np.array(part)[best, rows] for part in zip(*candidates, strict=True))
        )
        coding = cells.codings[self.column]
        # What nearly every row has needs no grounds, and a tree's would be chance.
        is_general = (chosen.value == coding.dominant) & ~(chosen.low < chosen.high)
        chosen.grounds[is_general], chosen.is_by_group[is_general] = 0, False
        if self.marginal is not None:
            return _tidy(chosen, own, self.marginal, coding.knee)
        # A normal deviate that is as unlikely.
        return chosen._replace(strength=np.sqrt(2 * np.log1p(self._odds(cells, opinions))))

    def _opinions(self, cells: EncodedRows) -> _Opinions:
        if self.marginal is None:
            alone, as_error = level_chances(cells.codings[self.column], cells.codes[self.column])
        else:
            alone, as_error = self.marginal.chances(cells, self.column)
        counts = _component_counts(self.marginal, self.views)
        components, start = np.empty((sum(counts), len(alone))), counts[0]
        all_pooled: list[Floats] = []
        components[0] = alone
        if self.marginal is None:  # How often a level is one of a kind differs between the strata.
            components[1] = cells.codes[self.column] == RARE_CODE
        strata = np.zeros(len(alone), np.int32)
        for view in self.views:
            lines = components[start : (start := start + view.component_count)]
            pooled = view.fill_chances(cells, self.column, self.marginal, alone, out=lines)
            if view.has_key and not any(other.has_key for other in self.views[: len(all_pooled)]):
                strata += 2 * (pooled[PEERS] > 0)
                strata += 2 * ((pooled[PEERS] > 1) & (pooled[TOP_SHARE] > _KEY_AGREES))
            elif view.has_modes and not all_pooled:
                strata += pooled[TOP_SHARE] > _FOREST_AGREES
            all_pooled.append(pooled)
        return _Opinions(components, strata, as_error, all_pooled)

    def to_state(self) -> State:
        return {
            "column": self.column,
            "marginal": self.marginal and self.marginal.to_state(),
            "views": [view.to_state() for view in self.views],
            "weights": self.weights,
        }

    @classmethod
    def from_state(cls, state: State, codings: list[Coding]) -> Self:
        column = int(state["column"])
        require(0 <= column < len(codings))
        marginal = None if codings[column].is_nominal else Marginal.from_state(state["marginal"])
        views = [PredictorSet.from_state(view, codings, column) for view in state["views"]]
        require(views)
        count = sum(_component_counts(marginal, views))
        return cls(
            column, marginal, views, saved_array(state["weights"], np.float64, count, _STRATA)
        )


def _component_counts(marginal: Marginal | None, views: list[PredictorSet]) -> list[int]:
    return [2 if marginal is None else 1, *(view.component_count for view in views)]


def _tidy(expected: Expectations, own: Floats, marginal: Marginal, knee: float) -> Expectations:
    """Without needless digits, or a range that goes beyond what the column has."""
    is_alone = ~(expected.grounds.any(axis=1) | expected.is_by_group) | np.isnan(expected.value)
    low, value, high = np.where(
        is_alone, marginal.usual[:, None], [expected.low, expected.value, expected.high]
    )
    spreads = np.where(own > value, high - value, value - low) / RANGE_IN_SPREADS
    strength = np.abs(own - value) / np.maximum(spreads, STEP_IN_SPREADS * marginal.step)
    numbers, is_exact = np.array([low, value, high]), low == high
    lowest, highest = marginal.extent(knee)
    is_inside = (lowest <= value) & (value <= highest) & ~is_exact
    numbers = np.where(is_inside, numbers.clip(lowest, highest), numbers)
    if marginal.usual[0] >= 0:
        numbers = numbers.clip(0)
    low, value, high = numbers
    precision = np.minimum(np.abs(numbers), high - low) / np.array([[10], [100], [10]])
    powers = np.floor(np.log10(np.maximum(precision, marginal.step * 1.001)))
    larger, smaller = 10 ** powers.clip(0), 10 ** (-powers).clip(0)  # whole, and so exact
    short = np.rint(numbers * smaller / larger) * larger / smaller + 0.0
    hides_the_fault = ((own < low) & (own >= short[0])) | ((own > high) & (own <= short[2]))
    low, value, high = np.where(is_exact | hides_the_fault, numbers, short)
    grounds = expected.grounds * ~is_alone[:, None]
    return expected._replace(value=value, low=low, high=high, strength=strength, grounds=grounds)


def _baselines(sample: TrainingRows, column: int, marginal: Marginal | None) -> list[Trend | None]:
    """A constant first; then a sum or product of other columns, and the group's centre."""
    if marginal is None:
        return [None]
    cells, is_log = sample.cells, marginal.is_log
    low, middle, high = (
        to_logs(marginal.bulk, cells.codings[column].knee) if is_log else marginal.bulk
    )
    baselines: list[Trend | None] = [
        Trend(is_log, intercept=float(middle), unit=float(high - low) or marginal.step)
    ]
    if (linear := sample.fitter.fit(column, marginal.step)) is not None:
        baselines.append(linear)
    if not np.isnan(cells.in_groups(column, is_log=False)[0][cells.filled(column)]).all():
        baselines.append(Trend(is_log, intercept=0.0, unit=1.0, is_by_group=True))
    return baselines
