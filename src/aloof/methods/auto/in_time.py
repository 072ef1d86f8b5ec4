"""`auto` on a series: the checks of a table and the judgement in time, joined into one score.

The checks that hold in any season come first, and the cells that they condemn are left out of the
series. `value` and `row` know only the fitted season. So `value` sees a row's measures only if time
doubts one of them, and `row` only if the series is too short for time to judge.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from aloof.methods.auto.check import THRESHOLD
from aloof.methods.auto.suite import CheckSuite, SuiteScorer
from aloof.methods.auto.unreadable import UnreadableCheck
from aloof.methods.base import Fit, Learned
from aloof.methods.dataset import Context, Dataset, Grouping, PerRow
from aloof.methods.findings import ColumnInfo, Diagnosis
from aloof.methods.series.analysis import Settings, analyse
from aloof.methods.series.cohorts import cohorts_of, events_of
from aloof.methods.series.curves import Curves
from aloof.methods.series.description import Census, describe, too_large
from aloof.methods.series.events import Episode
from aloof.methods.series.history import history_for, last_readings
from aloof.methods.series.layout import SeriesLayout, is_dated
from aloof.methods.series.view import SeriesView
from aloof.runtime.arrays import Floats, Integers

_IN_ANY_SEASON = ("unreadable", "batch", "typo", "rule")
_NO_ONE_CELL = "no single value explains its score"
_SPARE_BYTES = 300_000_000  # that one cohort may take beyond a small budget


class _Found(NamedTuple):
    """In one cohort. Rows are positions in the dataset."""

    episodes: list[Episode]
    census: Census
    history: Floats | None
    curves: Curves | None


def table_context(context: Context, layout: SeriesLayout) -> Context:
    """For the table's checks: the entity makes the groups, and what tells the time is no value."""
    weights = context.metric.weights.copy()
    weights[[*layout.time, *layout.entity, *layout.calendar]] = 0
    return replace(context, metric=replace(context.metric, weights=weights), by=layout.entity)


def without_stray_times(suite: CheckSuite, layout: SeriesLayout) -> CheckSuite:
    """A series finds its own mistyped years, and knows them from a meter that ran years earlier."""
    checks = [
        replace(check, periods=[p for p in check.periods if p.place not in layout.time])
        if isinstance(check, UnreadableCheck)
        else check
        for check in suite.checks
    ]
    return replace(suite, checks=checks)


def judge_in_time(
    data: Dataset[PerRow],
    learned: Learned,
    settings: Settings,
    make_scorer: Callable[[Context], Any],
) -> Fit[PerRow]:
    """The state of a fitted table gains the history that later tables are judged with."""
    state = learned.state
    columns, is_later = data.context.columns, "history" in state["series"]
    layout = SeriesLayout.from_state(state["series"], len(columns))
    cohorts = cohorts_of(data, layout)
    if (size := len(data) // cohorts.count * cohorts.row_bytes) > data.budget + _SPARE_BYTES:
        note = too_large(columns, layout, size)
        return Fit(data.score_rows(make_scorer), THRESHOLD, state, learned.details, notes=[note])
    make = partial(
        _CohortScorer,
        make_scorer=make_scorer,
        layout=layout,
        settings=settings,
        history=state["series"].get("history"),
        cohorts=cohorts.count,
    )
    scores, found = data.score_groups(cohorts, partial(make, keeps_curves=data.is_in_memory))
    if not is_later:
        history = np.concatenate([cohort.history for cohort in found])
        state = state | {"series": state["series"] | {"history": history}}
    censuses = [cohort.census for cohort in found]
    firsts = np.cumsum([0, *(len(census.steps) for census in censuses)])
    episodes = [
        episode if episode.series is None else replace(episode, series=first + episode.series)
        for first, cohort in zip(firsts.tolist(), found, strict=False)
        for episode in cohort.episodes
    ]
    details, notes = describe(columns, layout, censuses, settings.timezone)
    curves_of: Callable[[int], Any] = [cohort.curves for cohort in found].__getitem__
    if not data.is_in_memory:
        curves_of = lru_cache(1)(partial(_curves_again, data, cohorts, censuses, make))
    view = SeriesView(
        layout=layout,
        infos=columns,
        timezone=settings.timezone,
        is_dated=is_dated(layout.time, columns),
        steps=np.concatenate([census.steps for census in censuses]),
        members=data.table_rows(np.concatenate([census.members for census in censuses])),
        names=[None] * firsts[-1],
        firsts=firsts[:-1],
        curves_of=curves_of,
        table_rows=data.table_rows,
    )
    return Fit(
        scores=scores,
        threshold=THRESHOLD,
        state=state,
        details=learned.details | details,
        events=events_of(episodes, columns, layout, settings.timezone),
        notes=notes,
        series=view if details else None,
    )


def _curves_again(
    data: Dataset[Any],
    cohorts: Grouping,
    censuses: Sequence[Census],
    make: Callable[..., "_CohortScorer"],
    cohort: int,
) -> Curves | None:
    group = int(cohorts.group_of(data.take(censuses[cohort].members[:1]))[0])
    return make(data.context, keeps_curves=True)(*data.take_group(cohorts, group))[1].curves


@dataclass(frozen=True)
class _CohortScorer:
    context: Context
    make_scorer: Callable[[Context], SuiteScorer]
    layout: SeriesLayout
    settings: Settings
    history: Floats | None
    cohorts: int
    keeps_curves: bool

    def __call__(self, rows: Floats, positions: Integers) -> tuple[Floats, _Found]:
        layout, columns, table = self.layout, self.context.columns, self.make_scorer(self.context)
        firm = _only(table, _IN_ANY_SEASON)
        scores, sound = firm(rows), _without_faults(firm.suite, rows, layout)
        earlier = rows[:0]
        if self.history is not None:
            earlier = history_for(sound, self.history, layout, columns)
        all_rows, all_sound = (
            np.vstack([earlier, own]) if len(earlier) else own for own in (rows, sound)
        )
        analysis = analyse(
            all_rows, all_sound, columns, layout, self.settings, self.context.search, len(earlier)
        )

        is_judged = ~np.isnan(analysis.scores)
        compared = np.count_nonzero(table_context(self.context, layout).metric.weights)
        has_others = compared > len(layout.measures)
        # Time has said all there is to say of a lone measure, or of measures that move together.
        is_vouched = is_judged & (analysis.is_as_expected | (compared == 1))
        for kind, is_hidden in (("value", is_vouched), ("row", is_judged)):
            wanted = np.flatnonzero(~is_hidden | has_others)
            seen = sound[wanted]
            seen[np.flatnonzero(is_hidden[wanted])[:, None], list(layout.measures)] = np.nan
            scores[wanted] = np.maximum(scores[wanted], _only(table, [kind])(seen))
        # Below the cut, time alone ranks the rows that it has judged.
        scores = np.fmax(np.where(is_judged & (scores <= THRESHOLD), 0, scores), analysis.scores)
        curves = replace(analysis.curves, positions=positions)
        history = None
        if self.history is None:  # Without its faults, which would hide the next ones like them.
            kept = curves.readings.take(scores[curves.readings.rows] <= THRESHOLD)
            history = last_readings(sound, layout, kept, self.cohorts)
        found = _Found(
            episodes=[replace(e, rows=positions[e.rows]) for e in analysis.episodes],
            census=Census.of(curves, is_judged, positions),
            history=history,
            curves=curves if self.keeps_curves else None,
        )
        return scores, found


def with_cells_blamed(
    diagnoses: list[Diagnosis], suite: CheckSuite, rows: Floats, columns: Sequence[ColumnInfo]
) -> list[Diagnosis]:
    """A row without a reason would get one from its similar rows, which might blame its entity."""
    cells = next((check for check in suite.checks if check.kind == "value"), None)
    wanting = [place for place, diagnosis in enumerate(diagnoses) if not diagnosis.reason]
    if cells and wanting:
        found = cells.diagnose(np.where(np.isinf(rows), np.nan, rows)[wanting], columns)
        for place, diagnosis in zip(wanting, found, strict=True):
            diagnoses[place] = diagnosis._replace(kind="row")
    return [own if own.reason else Diagnosis("row", _NO_ONE_CELL) for own in diagnoses]


def _only(scorer: SuiteScorer, kinds: Sequence[str]) -> SuiteScorer:
    checks = [check for check in scorer.suite.checks if check.kind in kinds]
    return replace(scorer, suite=replace(scorer.suite, checks=checks))


def _without_faults(suite: CheckSuite, rows: Floats, layout: SeriesLayout) -> Floats:
    sound = suite.without_faults(rows)
    # A misspelt entity is a series of its own, and not part of one without a name.
    if sound is not rows:
        sound[:, list(layout.entity)] = rows[:, list(layout.entity)]
    return sound
