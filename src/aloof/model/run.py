"""A scored table under a cut, wherever it is kept. `aloof.Result` is its public face."""

import math
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from aloof.messages import Message, count_of, share_of
from aloof.methods.findings import Event
from aloof.methods.series.view import SeriesView
from aloof.model.drift import find_drift, profile_positions
from aloof.model.events import NO_EVENTS, Events
from aloof.model.explaining import Explainer, Verdict, View, require_row
from aloof.model.findings import (
    MOST_NAMES,
    Finding,
    Findings,
    NamedRow,
    as_frame,
    named_rows,
    problems_of,
)
from aloof.model.fitted import FittedModel
from aloof.model.known import KnownFindings
from aloof.model.output import Annotations, RowNumbers
from aloof.model.tables import ScoredTable
from aloof.reasons import Explanation
from aloof.runtime.arrays import Flags, Floats, Integers
from aloof.runtime.options import declared_options
from aloof.stats.ranking import Ranking
from aloof.stats.thresholds import Cut
from aloof.table import Table, check_destination, write_frame

_MOST_FINDINGS_IN_A_SUMMARY = 10_000


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    model: FittedModel
    scored: ScoredTable
    threshold: float
    remarks: Sequence[Message] = ()  # from preparing and fitting; `notes` has all
    method_details: dict[str, Any] = field(default_factory=dict)
    events: Events = NO_EVENTS
    series: SeriesView | None = None  # if the rows were judged in time
    cut: Cut = field(default_factory=Cut)
    ranks: tuple[Integers, Integers] | None = None  # if the method lists rows: those, and ranks
    # For the table that was fitted: its model under another cut. Other rows may then be normal.
    recut: Callable[[FittedModel], FittedModel] | None = None
    known: KnownFindings | None = None
    in_memory: Callable[[], "Run"] | None = None  # the same run, if it is on disk but may fit
    rescore: Callable[[FittedModel], "Run"] | None = None  # a later table, by another model

    @property
    def is_fitted(self) -> bool:
        return self.recut is not None

    @property
    def table(self) -> Table:
        return self.scored.table

    @property
    def row_count(self) -> int:
        return self.scored.row_count

    @property
    def outlier_count(self) -> int:
        return self.scored.ranking.around(self.threshold).above

    @property
    def inputs(self) -> tuple[Any, ...]:
        """The files that it came from, which no output may replace."""
        known = self.known and self.known.path
        return self.table.source, *self.model.inputs, self.model.path, known

    @cached_property
    def view(self) -> View:
        return View(self.model, self.threshold, self.is_fitted, self.events)

    # Scores and flags.

    @cached_property
    def scores(self) -> Floats:
        return self.scored.scores()

    @cached_property
    def is_outlier(self) -> Flags:
        return np.concatenate([*self.scored.ranking.over_chunks(np.greater, self.threshold)])

    def ranked(self, count: int) -> Integers:
        floor = self.threshold if count <= self.outlier_count else -math.inf
        rows, scores = self._gather(_highest, count, floor)
        return rows[_highest(scores, count, -math.inf)[0]]

    def with_cut(self, cut: Cut) -> "Run":
        model, ranking = self.model, self.scored.ranking
        if cut.top and not self.is_fitted:  # A pipeline's batches may be of any length.
            cut = replace(cut, top=min(cut.top, len(ranking)) or None)
        threshold = cut.place(ranking, model.scale.threshold, model.method.has_plateaus)
        if self.recut:
            selection = replace(model.selection, options=replace(model.options, cut=cut))
            share = flagged_share(ranking, threshold)
            model = replace(model, selection=selection, threshold=threshold, flagged_share=share)
            model = model if model.normal_cut == self.model.normal_cut else self.recut(model)
        return replace(self, model=model, threshold=threshold, cut=cut).with_lesser_events()

    def with_lesser_events(self) -> "Run":
        """In a series, a cut below the method's own flags readings that are in no event yet."""
        if not self.series:
            return self
        own_cut = self.model.scale.threshold
        events = [event for event in self.events.events if event.score > own_cut]
        if self.threshold < own_cut:
            rows, scores = self._gather(_above, self.threshold)
            events += self.series.lesser_events(rows[scores <= own_cut], scores[scores <= own_cut])
        return replace(self, events=Events(events))

    @cached_property
    def unscored_counts(self) -> dict[str, int]:
        """For each reason, how many rows it left without a score."""
        counts = self.scored.unscored_counts
        lost = self.row_count - len(self.scored.ranking) - sum(counts.values())
        return dict(sorted(counts.items())) | (
            {self.model.method.why_unscored: lost} if lost else {}
        )

    @cached_property
    def unscored(self) -> dict[str, Integers]:
        rows = self._gather(_without_score)[0]
        reasons = np.array(self.scored.visit(self.view, rows, Explainer.why_unscored), object)
        return {reason: rows[reasons == reason] for reason in self.unscored_counts}

    def _gather(self, choose: Callable[..., Any], *arguments: Any) -> tuple[Integers, Floats]:
        """The rows that `choose` picks from each chunk of the scores, and their scores."""
        rows, scores, start = [], [], 0
        for places, values, size in self.scored.ranking.over_chunks(choose, *arguments):
            rows.append(start + places)
            scores.append(values)
            start += size
        return np.concatenate(rows), np.concatenate(scores)

    # Reasons and findings.

    def explain(self, row: int) -> Explanation:
        return self.scored.visit(self.view, self._positions([row]), Explainer.explanations)[0]

    def verdicts(self, rows: Sequence[int] | Integers) -> list[Verdict]:
        return self.scored.visit(self.view, self._positions(rows), Explainer.verdicts)

    def labelled(self, rows: Integers) -> list[NamedRow]:
        return self.scored.visit(self.view, rows, named_rows) if len(rows) else []

    def _positions(self, rows: Sequence[int] | Integers) -> Integers:
        return np.array([require_row(row, self.row_count) for row in rows], np.int64)

    @cached_property
    def findings(self) -> Findings:
        flagged, scores = self._gather(_above, self.threshold)
        events, problems = self.events.events, None
        if len(flagged) and (events or self.model.method.diagnoses):
            problems = self.scored.visit(self.view, flagged, problems_of)
        without_rows = [
            event for event in events if not len(event.rows) and event.score > self.threshold
        ]
        is_known = np.zeros(len(flagged), bool)
        if self.known and len(flagged):
            facts = self.scored.visit(self.view, flagged, self.known.facts_of)
            is_known = self.known.recognise_rows(facts)
        without_rows += self._drift()
        findings = Findings(flagged, scores, problems, is_known, events, without_rows)
        if self.known:
            places = np.array(list(findings.events), np.int64)
            spelled = findings.spell(places, self.model.selection.names, self.labelled)
            findings.is_known[places] = list(map(self.known.has_event, spelled))
        return findings

    def worst_findings(
        self, count: int | None = None, with_known: bool = True, most_names: int = MOST_NAMES
    ) -> list[Finding]:
        """`most_names` limits the further rows that a finding's text names."""
        places = np.flatnonzero(~self.is_known | with_known)[:count]
        return self.findings.spell(places, self.model.selection.names, self.labelled, most_names)

    @property
    def is_known(self) -> Flags:
        """For each finding, whether the user has seen it before."""
        return self.findings.is_known

    @property
    def new_outliers(self) -> Integers:
        """The flagged rows whose findings are not known."""
        rows, numbers = self.findings.of_rows
        return rows[~self.is_known[numbers - 1]]

    def _drift(self) -> list[Event]:
        selection = self.model.selection
        if self.is_fitted or not self.row_count or selection.is_vector:
            return []
        positions = profile_positions(self.row_count, len(selection.names))
        sample = np.array(self.scored.visit(self.view, positions, _matrix_rows))
        layout = self.series.layout if self.series else None
        return find_drift(self.model.baseline, selection, self.table, sample, layout)

    # Output.

    @property
    def annotations(self) -> Annotations:
        ranks = None
        if self.ranks:
            order = np.argsort(self.ranks[0])
            ranks = RowNumbers(self.ranks[0][order], self.ranks[1][order])
        return Annotations(self.findings.of_rows, ranks)

    def write(self, path: str | os.PathLike[str], only_flagged: bool = False) -> None:
        check_destination(path, *self.inputs, on_cluster=self.scored.is_on_cluster)
        has_sheets = Path(path).suffix.lower() == ".xlsx"
        findings = self.findings_for_files() if has_sheets else None
        if only_flagged:
            rows = self.new_outliers
            rows = rows[np.argsort(-self.scored.scores_of(rows), kind="stable")]
            self.scored.write_rows(self.view, self.annotations, rows, path, findings=findings)
        else:
            self.scored.write(self.view, self.annotations, path, findings=findings)

    def write_findings(self, path: str | os.PathLike[str]) -> None:
        check_destination(path, *self.inputs)
        write_frame(self.findings_for_files(), path, beside=self.table)

    def findings_for_files(self) -> Any:
        return as_frame([finding.counted_from_1() for finding in self.worst_findings()])

    def to_frame(self) -> Any:
        return self.scored.to_frame(self.view, self.annotations)

    # What it says of itself.

    @cached_property
    def details(self) -> dict[str, Any]:
        distance = self.model.options.distance
        details = {name: value for name, value in vars(distance).items() if value is not None}
        details["scale"] = distance.scale or "zscore"  # None if it standardises for itself
        if by := self.model.selection.row_options.by:
            details["by"] = list(by)
        return details | self.method_details | self.scored.details

    @cached_property
    def notes(self) -> list[Message]:
        """What a reader should know: guesses about the file, rows left out, ties at the cut."""
        notes = [*self.table.notes, *self.remarks]
        named = {note.values["reason"] for note in notes if note.code == "rows-set-aside"}
        for reason, count in self.unscored_counts.items():
            if reason in named:
                continue
            rows = count_of(count, "row")
            notes.append(
                Message("unscored", "No score for {rows}, because {why}.", rows=rows, why=reason)
            )
        tie = self.cut.explain_tie(self.scored.ranking, self.threshold)
        return notes + list(
            filter(None, (tie, self._explain_no_gap(), self._explain_share(), self._explain_fdr()))
        )

    def facts(self) -> dict[str, Any]:
        """The summary without its findings and notes, which take longer."""
        method, selection = self.model.method, self.model.selection
        compared = set(selection.names[selection.judged])
        return {
            "rows": self.row_count,
            "outliers": self.outlier_count,
            "unscored": sum(self.unscored_counts.values()),
            "method": method.name,
            "options": {name: getattr(method, name) for name in declared_options(method)},
            "threshold": self.threshold,
            "details": self.details,
            "columns": {column.name: column.role for column in self.table.columns},
            "compared": [column.name for column in self.table.columns if column.name in compared],
            "checked": list(selection.names[selection.judged.stop :]),
            "places": list(selection.names[: selection.judged.start]),
            "reading": self.table.reading,
        }

    def summary(self, as_flags: bool = False) -> dict[str, Any]:
        findings = self.worst_findings(_MOST_FINDINGS_IN_A_SUMMARY)
        return self.facts() | {
            "finding_count": len(self.findings),
            "known": int(self.is_known.sum()),
            "findings": [(f.counted_from_1() if as_flags else f)._asdict() for f in findings],
            "notes": [note.spell(as_flags) for note in self.notes],
            "note_codes": [note.code for note in self.notes],
        }

    def _explain_no_gap(self) -> Message | None:
        """A note if the gap rule made the cut, and flags nothing."""
        rule = self.model.method if self.is_fitted and self.cut == Cut() else self.cut
        if getattr(rule, "gap", None) is None or self.outlier_count:
            return None
        return Message(
            "no-gap",
            "No step of {gap:g} parts the highest scores from the rest, so the gap rule flags "
            "nothing. To flag the highest all the same, give `top` or `contamination`.",
            gap=vars(rule)["gap"],
        )

    def _explain_fdr(self) -> Message | None:
        if self.cut.fdr is None or not self.is_fitted:
            return None
        return Message(
            "fdr-is-for-later",
            "`fdr` holds for the tables that this model scores, and takes these rows to be clean. "
            "Here the method's own cut is shown.",
        )

    def _explain_share(self) -> Message | None:
        """A note if a later table's flagged share is far from the fitted table's."""
        if self.is_fitted or self.cut.fdr or self.threshold != self.model.threshold:
            return None
        scored, flagged = len(self.scored.ranking), self.outlier_count
        before = self.model.flagged_share
        # A share of 0 says only that it is below one row of the fitted table.
        ceiling = 3 * max(before, 1 / self.model.row_count) * scored
        floor = before * scored / 3
        # Sharp is a factor of 3, and beyond that 3 sigma of the count's own noise.
        if floor - 3 * math.sqrt(floor) <= flagged <= ceiling + 3 * math.sqrt(ceiling) + 2:
            return None
        return Message(
            "flagged-share",
            "{now} of these rows are flagged, against {before} when the model was fitted. Check "
            "the units and the source; if the data has changed for good, fit the model again.",
            now=share_of(flagged, scored),
            before=share_of(before),
        )


def _matrix_rows(explainer: Explainer, rows: Integers) -> Any:
    return explainer.prepared.rows[rows]


def flagged_share(ranking: Ranking, threshold: float) -> float:
    """The share of the scored rows that are outliers."""
    return ranking.around(threshold).above / max(1, len(ranking))


_Chosen = tuple[Integers, Floats, int]  # rows of a chunk, their scores, and the chunk's length


def _above(scores: Floats, floor: float) -> _Chosen:
    rows = np.flatnonzero(scores > floor)
    return rows, scores[rows], len(scores)


def _without_score(scores: Floats) -> _Chosen:
    rows = np.flatnonzero(np.isnan(scores))
    return rows, scores[rows], len(scores)


def _highest(scores: Floats, count: int, floor: float) -> _Chosen:
    """The `count` highest, the oddest first. A `floor` spares ranking the many rows below it."""
    rows = np.flatnonzero(scores >= floor)
    if 0 < count < len(rows):
        own = scores[rows]
        lowest = np.partition(own, len(rows) - count)[len(rows) - count]
        # Of those that tie at the end, only the first can be listed, and they may be very many.
        rows = np.sort(np.concatenate([rows[own > lowest], rows[own == lowest][:count]]))
    rows = rows[np.argsort(-scores[rows], kind="stable")[:count]]
    return rows, scores[rows], len(scores)
