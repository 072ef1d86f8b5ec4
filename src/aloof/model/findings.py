"""From flagged rows and events to findings: one for each problem, the worst first."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from aloof.methods.findings import Event
from aloof.model.explaining import Explainer, Verdict
from aloof.model.output import RowNumbers
from aloof.runtime.arrays import Floats, Integers
from aloof.table.read.forks import require_working_polars

# Further rows with such a fault are nothing new. With any other, each row needs its own look.
WHOLESALE_KINDS = ("batch", "typo")
_FEWEST_ALIKE = 5  # A few odd values are more likely a few slips than one cause.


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

    def counted_from_1(self) -> "Finding":
        """As files and the command line count rows."""
        return self if self.row is None else self._replace(row=self.row + 1)


class Problem(NamedTuple):
    """What a flagged row has in common with others."""

    key: Any  # None for a row that is a finding of its own, and a number for an event
    group: str | None
    fewest_rows: int  # With fewer, each row is a finding of its own.


def problems_of(explainer: Explainer, rows: Integers) -> list[Problem]:
    problems = []
    for verdict in explainer.verdicts(rows):
        key, fewest = verdict.problem, 1
        if isinstance(key, str):
            fewest = _FEWEST_ALIKE if verdict.kind in ("value", "row") else 1
        problems.append(
            Problem((verdict.kind, key) if isinstance(key, str) else key, verdict.group, fewest)
        )
    return problems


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
        sizes = Counter(problem.key for problem in problems or ())
        for place, problem in enumerate(problems or ()):
            if problem.key is not None and sizes[problem.key] >= problem.fewest_rows:
                firsts[place] = seen.setdefault(problem.key, place)
        by_score = np.argsort(-scores, kind="stable")
        _, oddest, inverse = np.unique(firsts[by_score], return_index=True, return_inverse=True)
        oddest = by_score[oddest]
        own_scores = np.append(scores[oddest], [event.score for event in without_rows])
        own_rows = np.append(flagged[oddest], np.full(len(without_rows), -1))
        # A column that has changed as a whole casts doubt on every row, whatever their scale.
        is_drift = np.array([False] * len(oddest) + [e.kind == "drift" for e in without_rows], bool)
        own_scores[is_drift] = np.maximum(own_scores[is_drift], scores.max(initial=-np.inf))
        order = np.lexsort((own_rows, -own_scores))
        numbers = np.empty(len(flagged), np.int64)
        numbers[by_score] = np.argsort(order)[inverse] + 1

        self.of_rows = RowNumbers(flagged, numbers)
        self.scores, self.oddest_rows = own_scores[order], own_rows[order]
        self.sizes = np.bincount(numbers - 1, minlength=len(order))
        places = np.argsort(order)[len(oddest) :].tolist()
        self.events = dict(zip(places, without_rows, strict=True))
        self.events |= {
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

    def members(self) -> list[Integers]:
        """For each finding, the places of its rows among the flagged ones."""
        order = np.argsort(self.of_rows.numbers, kind="stable")
        return np.split(order, np.cumsum(self.sizes)[:-1]) if len(self) else []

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
            size, event = int(self.sizes[place]), self.events.get(place)
            verdict, label = seen.get(row, (Verdict(None, ""), None))
            column, group = verdict.column, verdict.group
            if event:
                column = event.name if event.column is None else names[event.column]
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
    """It names a row wherever the problem alone would not tell these rows from later ones."""
    worst = f"{label}: {verdict.reason}" if label else verdict.reason
    if size == 1:
        return f"{worst}. It {verdict.problem}" if verdict.kind == "rule" else worst
    if verdict.kind in WHOLESALE_KINDS:
        return str(verdict.problem)
    return f"{verdict.problem}, as in {worst}"


def as_frame(findings: Sequence[Finding]) -> Any:
    import polars as pl

    require_working_polars()

    kinds = {"finding": pl.Int64, "rows": pl.Int64, "row": pl.Int64}
    kinds |= {"score": pl.Float64, "known": pl.Boolean}  # type: ignore[dict-item]
    schema = {name: kinds.get(name, pl.String) for name in Finding._fields}
    return pl.DataFrame(findings, schema=schema, orient="row")
