"""The default method, which docs/methods/auto.md describes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from aloof.errors import AloofError
from aloof.messages import Message, Option
from aloof.methods.auto import check
from aloof.methods.auto.duplicates import find_duplicates
from aloof.methods.auto.groups import ROWS_PER_GROUP, Groups
from aloof.methods.auto.in_time import (
    judge_in_time,
    table_context,
    with_cells_blamed,
    without_stray_times,
)
from aloof.methods.auto.rules import RuleCheck
from aloof.methods.auto.suite import CheckSuite, SuiteScorer
from aloof.methods.base import Fit, Learned, PlainColumns, RowMethod
from aloof.methods.dataset import Context, Dataset, PerRow, Scorer, State
from aloof.methods.findings import SERIES_KINDS, TABLE_KINDS, Diagnosis
from aloof.methods.sampling import Strata, draw_sample
from aloof.methods.series import SeriesLayout, Settings, TimeOptions, recognise
from aloof.methods.series.description import NOT_A_SERIES
from aloof.methods.series.history import with_later_readings
from aloof.methods.vectors import Vectors
from aloof.runtime.arrays import Floats
from aloof.runtime.options import option, require_choice

CHECK_KINDS = (*TABLE_KINDS, *SERIES_KINDS)
_SAMPLE_CELLS, _SMALLEST_SAMPLE, _LARGEST_SAMPLE = 2**22, 2048, 16_384
_GROUP_CELLS = 2**23  # that the samples of all groups may hold together


@dataclass(frozen=True)
class Auto(TimeOptions, RowMethod):
    name = "auto"
    finds = "wrong values, broken rules, typos, bad batches, duplicates and odd rows"
    cost = "linear: it learns from a bounded sample"
    citation = (
        "our own blend; the nearest row of a sample: Sugiyama and Borgwardt (2013); "
        "local ratios: Breunig et al. (2000)"
    )

    default_metric = "manhattan"
    scales_itself = True
    takes_every_column = True
    diagnoses = True
    oldest_format = 2

    checks: Sequence[str] | None = option(
        None, f"The kinds of fault to look for, of {', '.join(CHECK_KINDS)}. By default all."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.checks is not None:
            object.__setattr__(self, "checks", _as_kinds(self.checks))

    @property
    def kinds(self) -> Sequence[str]:
        return self.checks or CHECK_KINDS

    def for_vectors(self) -> RowMethod:
        return Vectors()

    def rows_to_learn(self, rows: float, width: int) -> float:
        return min(rows, _sample_size(width))

    def row_seconds(self, width: int) -> float:
        return 3e-7 * width

    def learn(self, data: Dataset[Any]) -> Learned:
        layout = None
        if self.time is not False and not set(self.kinds).isdisjoint(SERIES_KINDS):
            layout = recognise(data, self)
        context = table_context(data.context, layout) if layout else data.context
        state, suite = learn_suite(data, context, self.kinds)
        state["series"] = layout and layout.to_state()
        details: dict[str, Any] = {"checks": [each.kind for each in suite.checks]}
        if data.context.metric.family == "gower":
            details |= {"metric": "manhattan", "scale": "adaptive"}
        if data.context.by:
            details["groups"] = state["groups"]["count"]
        for each in suite.checks:
            if isinstance(each, RuleCheck):
                details["rules"] = each.describe(data.context.columns)
        if data.context.search.device == "cuda":
            details |= {"device": "cpu", "device_reason": "rows are compared with a small sample"}
        return Learned(state, check.THRESHOLD, details)

    def scorer(self, state: State, context: Context) -> SuiteScorer:
        layout = state.get("series") and SeriesLayout.from_state(
            state["series"], len(context.columns)
        )
        context = table_context(context, layout) if layout else context
        groups = None
        if context.by:
            groups = Groups.from_state(state["groups"], context.by, len(context.columns))
        suite = CheckSuite.from_state(state["checks"], check.CheckContext.of(context, groups))
        if context.is_later:
            suite = suite.for_later_table(context.columns)
        elif layout:
            suite = without_stray_times(suite, layout)
        return SuiteScorer(suite, context.workers, is_of_series=bool(layout))

    def judge(self, data: Dataset[PerRow], learned: Learned) -> Fit[PerRow]:
        if learned.state.get("series"):
            settings = Settings(frozenset(self.kinds), len(data), self.period, self.timezone)
            fit = judge_in_time(data, learned, settings, partial(learned.scorer, self))
        else:
            fit = super().judge(data, learned)
            if set(self.kinds) <= set(SERIES_KINDS):
                fit = replace(fit, notes=[*fit.notes, NOT_A_SERIES])
        # An estimator's `predict` sees each row alone, and must agree with its `fit_predict`.
        if "duplicate" not in self.kinds or isinstance(data.context.columns, PlainColumns):
            return fit
        scorer = learned.scorer(self, data.context)
        assert isinstance(scorer, SuiteScorer)
        rules = [each for each in scorer.suite.checks if isinstance(each, RuleCheck)]
        derived = rules[0].derived if rules else ()
        copies = find_duplicates(data, _sample_size(len(data.context.columns)), derived)
        if copies is None:
            return fit
        scores = data.raise_scores(fit.scores, copies.rows, np.full(len(copies.rows), copies.score))
        return replace(fit, scores=scores, events=[*fit.events, copies])

    def continued(
        self, state: State, context: Context, rows: Floats, keep_last: int | None
    ) -> State | None:
        if not state.get("series"):
            return None
        return state | {
            "series": with_later_readings(state["series"], rows, context.columns, keep_last)
        }

    def why_no_refit(self, state: State) -> Message | None:
        if not state.get("series"):
            return None
        return Message(
            "is-series",
            "judges readings in time, which a sample of rows cannot stand for. To take them as a "
            "plain table, fit with {option}",
            option=Option("time", False),
        )

    def diagnose(self, scorer: Scorer, rows: Floats, context: Context) -> list[Diagnosis]:
        assert isinstance(scorer, SuiteScorer)
        diagnoses = scorer.suite.diagnose(rows, context.columns)
        if scorer.is_of_series:
            return with_cells_blamed(diagnoses, scorer.suite, rows, context.columns)
        return diagnoses


def learn_suite(
    data: Dataset[Any], context: Context, kinds: Sequence[str]
) -> tuple[State, CheckSuite]:
    """The checks of these kinds, and the state from which `Auto.scorer` restores them."""
    width = len(context.columns)
    sample, groups = draw_sample(data, _sample_size(width)).rows, None
    if context.by:
        stratified = sample
        if len(sample) < len(data):
            strata = Strata([context.by], ROWS_PER_GROUP, _GROUP_CELLS // width)
            stratified = draw_sample(data, _sample_size(width), strata=strata).rows
        groups = Groups.learn(stratified, sample, context)
    suite = CheckSuite.learn(sample, check.CheckContext.of(context, groups), kinds)
    return {"checks": suite.to_state(), "groups": groups and groups.to_state()}, suite


def _sample_size(width: int) -> int:
    return min(max(_SAMPLE_CELLS // width, _SMALLEST_SAMPLE), _LARGEST_SAMPLE)


def _as_kinds(given: object) -> tuple[str, ...]:
    """From one name or several, which may be joined with commas."""
    listed = given if isinstance(given, list | tuple | set | frozenset) else [given]
    names = [part for name in listed for part in str(name).replace(",", " ").split()]
    for name in names:
        require_choice("checks", name, CHECK_KINDS)
    if not names:
        raise AloofError("bad-option-value", "`checks` is empty. Leave it out to run them all.")
    return tuple(kind for kind in CHECK_KINDS if kind in names)
