"""From flagged rows and events to findings: one for each problem, the worst first."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from aloof.methods.findings import Event
from aloof.model.explaining import Explainer, Verdict
from aloof.model.output import RowNumbers
from aloof.runtime.arrays import Flags, Floats, Integers

# Further rows with such a fault are nothing new. With any other, each row needs its own look, so
# a finding's text ends with the names of its further rows.
WHOLESALE_KINDS = ("batch", "typo")
FURTHER_ROWS, BETWEEN_NAMES, MOST_NAMES = ". Further rows: ", " | ", 100
_CELLS_OF_A_NAME = 4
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

    kind: str | None
    key: str | int | None  # as `Verdict.problem`
    group: str | None


class NamedRow(NamedTuple):
    verdict: Verdict
    label: str | None  # Without one, a row that no cell is blamed for goes by its first cells.
    cell: str | None  # the wrong one, as it was typed
    number: int  # from 1

    @property
    def name(self) -> str:
        return self.label or self.cell or f"row {self.number}"


def problems_of(explainer: Explainer, rows: Integers) -> list[Problem]:
    return [Problem(own.kind, own.problem, own.group) for own in explainer.verdicts(rows)]


def named_rows(explainer: Explainer, rows: Integers) -> list[NamedRow]:
    verdicts, numbers = explainer.verdicts(rows), explainer.table.numbers_of(rows).tolist()
    cells = {
        name: explainer.table.text(name, rows.tolist())
        for name in {verdict.column for verdict in verdicts}.intersection(
            column.name for column in explainer.table.columns
        )
        if name
    }
    first_cells = []
    if not all(verdict.column for verdict in verdicts):
        names = dict.fromkeys(column.name for column in explainer.columns)
        shown = [n for n in names if explainer.table.column(n).role != "vector"][:_CELLS_OF_A_NAME]
        first_cells = [explainer.table.text(name, rows.tolist()) for name in shown]
    named = []
    for place, (verdict, label) in enumerate(zip(verdicts, explainer.labels(rows), strict=True)):
        own = None if label == f"row {numbers[place] + 1}" else label
        cell = cells[verdict.column][place] if verdict.column in cells else None
        if not (own or verdict.column) and verdict.kind:
            own = " / ".join(texts[place] or "" for texts in first_cells)
        named.append(NamedRow(verdict, own or None, cell, numbers[place] + 1))
    return named


class Findings:
    """Holds numbers alone, since a finding's words take a look at its rows."""

    def __init__(
        self,
        flagged: Integers,
        scores: Floats,
        problems: Sequence[Problem] | None,
        is_known: Flags,
        events: Sequence[Event],
        without_rows: Sequence[Event],
    ) -> None:
        """The `flagged` rows ascend. Without `problems`, each is a finding of its own."""
        firsts = _first_with_the_same_problem(problems, is_known)
        by_score = np.argsort(-scores, kind="stable")
        _, oddest, inverse = np.unique(firsts[by_score], return_index=True, return_inverse=True)
        oddest = by_score[oddest]
        # A column that has changed as a whole casts doubt on every row, whatever their scale.
        highest = scores.max(initial=-np.inf)
        rowless = [max(e.score, highest) if e.kind == "drift" else e.score for e in without_rows]
        own_scores = np.append(scores[oddest], rowless)
        own_rows = np.append(flagged[oddest], np.full(len(rowless), -1))
        order = np.lexsort((own_rows, -own_scores))
        ranks, places = np.argsort(order), np.empty(len(flagged), np.int64)
        places[by_score] = ranks[inverse]

        self.of_rows = RowNumbers(flagged, places + 1)
        self.scores, self.sizes = own_scores[order], np.bincount(places, minlength=len(order))
        self.is_known = np.append(is_known[oddest], np.zeros(len(rowless), bool))[order]
        self.events = dict(zip(ranks[len(oddest) :].tolist(), without_rows, strict=True))
        self._by_finding = flagged[by_score[np.argsort(places[by_score], kind="stable")]]
        self._starts, self._in_several_groups = np.cumsum(self.sizes) - self.sizes, set()
        for place, first, problem in zip(places.tolist(), firsts, problems or (), strict=False):
            if isinstance(problem.key, int):
                self.events[place] = events[problem.key]
            if problems and problem.group != problems[first].group:
                self._in_several_groups.add(place)

    def __len__(self) -> int:
        return len(self.scores)

    def rows_of(self, place: int) -> Integers:
        """A finding's rows, the oddest first. Findings count from 0 here."""
        return self._by_finding[self._starts[place] :][: self.sizes[place]]

    def spell(
        self,
        places: Integers,
        columns: Sequence[str],
        look_at: Callable[[Integers], list[NamedRow]],
        most_names: int = MOST_NAMES,
    ) -> list[Finding]:
        """`columns` are the names of the matrix's."""
        rows = [
            self.rows_of(place)[: 1 if place in self.events else 1 + most_names]
            for place in places.tolist()
        ]
        seen = iter(look_at(np.concatenate([np.empty(0, np.int64), *rows])))
        return [
            self._finding(place, columns, [next(seen) for _ in own])
            for place, own in zip(places.tolist(), rows, strict=True)
        ]

    def _finding(self, place: int, columns: Sequence[str], rows: list[NamedRow]) -> Finding:
        size, event = int(self.sizes[place]), self.events.get(place)
        verdict = rows[0].verdict if rows else Verdict(None, "")
        finding = Finding(
            finding=place + 1,
            kind=verdict.kind or "row",
            column=verdict.column,
            rows=size,
            row=int(self.rows_of(place)[0]) if size else None,
            group=None if place in self._in_several_groups else verdict.group,
            start=None,
            end=None,
            score=float(self.scores[place]),
            known=bool(self.is_known[place]),
            text="" if event else _text(rows, size),
        )
        if not event:
            return finding
        return finding._replace(
            kind=event.kind,
            column=event.name if event.column is None else columns[event.column],
            group=event.group or finding.group,
            start=event.start,
            end=event.end,
            text=event.text,
        )


def _first_with_the_same_problem(problems: Sequence[Problem] | None, is_known: Flags) -> Integers:
    """Rows that have been looked at and new ones are never one finding."""
    firsts, seen = np.arange(len(is_known)), dict[Any, int]()
    keys = [(p.kind, p.key, known) for p, known in zip(problems or (), is_known, strict=False)]
    sizes = Counter(keys)
    for place, key in enumerate(keys):
        if key[1] is not None and (key[0] not in ("value", "row") or sizes[key] >= _FEWEST_ALIKE):
            firsts[place] = seen.setdefault(key, place)
    return firsts


def _text(rows: list[NamedRow], size: int) -> str:
    (verdict, label, cell, _), *further = rows
    # The reason of an unreadable cell would only repeat the problem.
    fault = cell if cell and size > 1 and verdict.kind == "unreadable" else verdict.reason
    worst = f"{label}: {fault}" if label else fault
    if size == 1:
        return f"{worst}. It {verdict.problem}" if verdict.kind == "rule" else worst
    if verdict.kind in WHOLESALE_KINDS:
        return str(verdict.problem)
    names = BETWEEN_NAMES.join(
        name if count == 1 else f"{name} ({count} times)"
        for name, count in Counter(row.name for row in further).items()
    )
    return f"{verdict.problem}, as in {worst}" + (FURTHER_ROWS + names if further else "")


def as_frame(findings: Sequence[Finding]) -> Any:
    import polars as pl

    kinds: dict[str, Any] = {"finding": pl.Int64, "rows": pl.Int64, "row": pl.Int64}
    kinds |= {"score": pl.Float64, "known": pl.Boolean}
    schema = {name: kinds.get(name, pl.String) for name in Finding._fields}
    return pl.DataFrame(findings, schema=schema, orient="row")
