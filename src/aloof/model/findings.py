"""From flagged rows and events to findings: one for each problem, the worst first."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from aloof.methods.findings import Event
from aloof.model.explaining import Explainer, Verdict
from aloof.model.output import RowNumbers
from aloof.runtime.arrays import Floats, Integers


class Finding(NamedTuple):
    """A line of `Result.findings`."""

    finding: int  # from 1
    kind: str
    column: str | None
    rows: int
    row: int | None  # the oddest, from 0
    group: str | None
    start: str | None
    end: str | None
    score: float
    known: bool
    text: str


class Problem(NamedTuple):
    """What a flagged row has in common with others."""

    key: Any  # None for a row that is a finding of its own, and a number for an event
    group: str | None


def problems_of(explainer: Explainer, rows: Integers) -> list[Problem]:
    return [
        Problem((own.kind, own.problem) if isinstance(own.problem, str) else own.problem, own.group)
        for own in explainer.verdicts(rows)
    ]


def verdicts_and_labels(explainer: Explainer, rows: Integers) -> list[tuple[Verdict, str | None]]:
    numbers = explainer.table.numbers_of(rows).tolist()
    labels = zip(explainer.labels(rows), numbers, strict=True)
    own = [None if label == f"row {number + 1}" else label for label, number in labels]
    return list(zip(explainer.verdicts(rows), own, strict=True))


class Findings:
    """Holds numbers alone, since a finding's words take a look at its oddest row."""

    def __init__(
        self,
        flagged: Integers,
        scores: Floats,
        problems: Sequence[Problem] | None,
        events: Sequence[Event],
        without_rows: Sequence[Event],
    ) -> None:
        """The `flagged` rows ascend. Without `problems`, each is a finding of its own."""
        firsts, seen = np.arange(len(flagged)), dict[Any, int]()
        for place, problem in enumerate(problems or ()):
            if problem.key is not None:
                firsts[place] = seen.setdefault(problem.key, place)
        by_score = np.argsort(-scores, kind="stable")
        _, oddest, inverse = np.unique(firsts[by_score], return_index=True, return_inverse=True)
        oddest = by_score[oddest]
        own_scores = np.append(scores[oddest], [event.score for event in without_rows])
        own_rows = np.append(flagged[oddest], np.full(len(without_rows), -1))
        order = np.lexsort((own_rows, -own_scores))
        numbers = np.empty(len(flagged), np.int64)
        numbers[by_score] = np.argsort(order)[inverse] + 1

        self.of_rows = RowNumbers(flagged, numbers)
        self.scores, self.oddest_rows = own_scores[order], own_rows[order]
        self.sizes = np.bincount(numbers - 1, minlength=len(order))
        self._events = {
            int(np.flatnonzero(order == len(oddest) + place)[0]): event
            for place, event in enumerate(without_rows)
        }
        self._events |= {
            int(numbers[first]) - 1: events[key]
            for key, first in seen.items()
            if isinstance(key, int)
        }
        self._in_several_groups = {
            int(numbers[place]) - 1
            for place, problem in enumerate(problems or ())
            if problems and problem.group != problems[firsts[place]].group
        }

    def __len__(self) -> int:
        return len(self.scores)

    def spell(
        self,
        places: Integers,
        names: Sequence[str],
        look_at: Callable[[Integers], list[tuple[Verdict, str | None]]],
    ) -> list[Finding]:
        """These findings, counted from 0. `names` are those of the matrix's columns."""
        rows = self.oddest_rows[places]
        seen = dict(zip(rows[rows >= 0].tolist(), look_at(rows[rows >= 0]), strict=True))
        findings = []
        for place, row in zip(places.tolist(), rows.tolist(), strict=True):
            size, event = int(self.sizes[place]), self._events.get(place)
            verdict, label = seen.get(row, (Verdict(None, ""), None))
            column, group = verdict.column, verdict.group
            if event and event.column is not None:
                column = names[event.column]
            findings.append(
                Finding(
                    finding=place + 1,
                    kind=event.kind if event else verdict.kind or "row",
                    column=column,
                    rows=size,
                    row=row if size else None,
                    group=(event and event.group)
                    or (None if place in self._in_several_groups else group),
                    start=event.start if event else None,
                    end=event.end if event else None,
                    score=float(self.scores[place]),
                    known=False,
                    text=event.text if event else _text(verdict, label, size),
                )
            )
        return findings


def _text(verdict: Verdict, label: str | None, size: int) -> str:
    if size > 1:
        return str(verdict.problem)
    return f"{label}: {verdict.reason}" if label else verdict.reason


def as_frame(findings: Sequence[Finding]) -> Any:
    import polars as pl

    kinds = {"finding": pl.Int64, "rows": pl.Int64, "row": pl.Int64}
    kinds |= {"score": pl.Float64, "known": pl.Boolean}  # type: ignore[dict-item]
    schema = {name: kinds.get(name, pl.String) for name in Finding._fields}
    return pl.DataFrame(findings, schema=schema, orient="row")
