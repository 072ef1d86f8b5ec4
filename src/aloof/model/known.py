"""Recognising the findings of an earlier run, in a table that may be reordered or longer.

Row numbers, scores and expected values all change, and a spreadsheet respells dates. What lasts is
a row's label and its wrong value, a problem's sentence, and an event's place in time.
"""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from aloof.errors import AloofError
from aloof.methods.series.clock import MONTHS
from aloof.model.explaining import Explainer
from aloof.model.findings import (
    BETWEEN_NAMES,
    FURTHER_ROWS,
    WHOLESALE_KINDS,
    Finding,
    NamedRow,
    named_rows,
)
from aloof.runtime.arrays import Flags, Integers
from aloof.runtime.options import option
from aloof.table import is_frame, read_frame


@dataclass(frozen=True)
class ReviewOptions:
    # In Python also a frame, such as `Result.findings`.
    known: str | None = option(
        None, "An earlier findings file. Its findings are counted but not listed, and fail no gate."
    )


class _Earlier(NamedTuple):
    kind: str
    column: str | None
    rows: int
    group: str | None
    start: str | None
    end: str | None
    text: str  # without the names of its further rows
    further: Sequence[str]


class RowFacts(NamedTuple):
    named: NamedRow
    cells: Mapping[str, str]  # as reasons spell them, in the columns of the earlier findings


class KnownFindings:
    def __init__(self, source: Any) -> None:
        self.path = os.fspath(source) if isinstance(source, str | os.PathLike) else None
        self._earlier = list(_read(source))
        self._by_word: dict[tuple[str | None, str], list[int]] = defaultdict(list)
        self._by_kind: dict[str, list[_Earlier]] = defaultdict(list)
        self._by_place: dict[Any, list[_Earlier]] = defaultdict(list)
        for number, earlier in enumerate(self._earlier):
            if earlier.rows > 1 or earlier.further or earlier.kind in WHOLESALE_KINDS:
                self._by_kind[earlier.kind].append(earlier)
            self._by_place[_place_of(earlier)].append(earlier)
            for word in set(_words(earlier.text)):
                self._by_word[earlier.column, word].append(number)

    @classmethod
    def given(cls, options: Mapping[str, Any]) -> "KnownFindings | None":
        """They are read before the table, so that a wrong name costs no time."""
        return None if options.get("known") is None else cls(options["known"])

    @property
    def facts_of(self) -> Any:
        """Gives what `recognise_rows` needs to know of some flagged rows."""
        return partial(_facts, {earlier.column for earlier in self._earlier})

    def recognise_rows(self, rows: Sequence[RowFacts]) -> Flags:
        """For each flagged row. A name in an earlier finding vouches for one row alone."""
        is_known, is_spent = np.zeros(len(rows), bool), set[int]()
        alike: dict[tuple[str | None, Any], list[int]] = defaultdict(list)
        for place, row in enumerate(rows):
            verdict = row.named.verdict
            if isinstance(verdict.problem, int):
                continue  # An event is recognised as a whole.
            alike[verdict.kind, verdict.problem].append(place)
            if (
                number := next((n for n in self._naming(row) if n not in is_spent), None)
            ) is not None:
                is_known[place] = True
                is_spent.add(number)
        for (kind, problem), places in alike.items():
            own = [rows[place] for place in places]
            for earlier in self._by_kind.get(kind or "", ()) if problem else ():
                if _has(earlier.text, problem) or _is_same_batch(earlier, own[0]):
                    is_known[places] = _vouches(earlier, own, is_known[places])
        return is_known

    def has_event(self, finding: Finding) -> bool:
        return any(_is_same_event(own, finding) for own in self._by_place[_place_of(finding)])

    def _naming(self, row: RowFacts) -> Iterator[int]:
        """The earlier findings whose text has this row's label and wrong value."""
        verdict, label = row.named.verdict, row.named.label
        # The blame may have moved to another cell, but only a label shows that it is the same row.
        faults = [pair for pair in row.cells.items() if label or pair[0] == verdict.column]
        # A row that is odd as a whole has no wrong value, and its label alone must do.
        for column, cell in [*faults, *([(None, label)] if label else [])]:
            lists = [
                self._by_word.get((column, word), []) for word in _words(f"{cell} {label or ''}")
            ]
            for number in min(lists, key=len, default=[]):
                earlier = self._earlier[number]
                if label and not _has(earlier.text, f"{label}:"):
                    continue
                if _blames(earlier.text, column, cell) if column else earlier.kind == verdict.kind:
                    yield number


def _is_same_batch(earlier: _Earlier, row: RowFacts) -> bool:
    """Its sentence may list other columns now, but it still has the code or the misspelling."""
    cell = row.cells.get(earlier.column or "")
    is_same_column = earlier.column == row.named.verdict.column
    return earlier.kind in WHOLESALE_KINDS and is_same_column and _has(earlier.text, cell)


def _vouches(earlier: _Earlier, rows: Sequence[RowFacts], is_known: Flags) -> Flags:
    """Which of the rows that have an earlier finding's problem were in it, or are known anyway."""
    if earlier.kind in WHOLESALE_KINDS:
        return np.ones(len(rows), bool)
    names, is_known = Counter(earlier.further), is_known.copy()
    for place in np.flatnonzero(~is_known).tolist():
        if names[rows[place].named.name] > 0:
            names[rows[place].named.name] -= 1
            is_known[place] = True
    # A long finding names only its oddest rows. If most of those are here, so are the others,
    # unless there are more than it had.
    unnamed = earlier.rows - 1 - len(earlier.further)
    are_here = 2 * names.total() < len(earlier.further)
    return is_known | (are_here and np.count_nonzero(~is_known) <= unnamed)


def _facts(names: set[str | None], explainer: Explainer, rows: Integers) -> list[RowFacts]:
    shown = {}
    for column in explainer.table.columns:
        if column.name in names:
            values, typed = column.values[rows], explainer.table.text(column.name, rows.tolist())
            pairs = zip(values.tolist(), typed, strict=True)
            shown[column.name] = [column.show(v) if np.isfinite(v) else t or "" for v, t in pairs]
    return [
        RowFacts(named, {name: cells[place] for name, cells in shown.items()})
        for place, named in enumerate(named_rows(explainer, rows))
    ]


def _words(text: str) -> list[str]:
    return re.findall(r"\w+(?:[.,]\w+)*", text)


def _has(text: str, part: str | None) -> bool:
    """Whether the part is there whole, as 50 is not in 150 or 50.5."""
    if not part or part not in text:
        return False
    return bool(re.search(rf"(?<![\w.,-]){re.escape(part)}(?![.,]?\w)", text))


def _blames(text: str, column: str, cell: str) -> bool:
    """What follows the wrong value says what was expected, which another row may well hold."""
    first_clause = next((clause for clause in text.split("; ") if _has(clause, column)), text)
    return _has(text, f"{column} {cell}") or _has(first_clause, cell)


def _place_of(event: _Earlier | Finding) -> tuple[str, str | None, str]:
    """A spreadsheet turns the group 007 into 7, and true into TRUE."""
    return event.kind, event.column, (event.group or "").strip().lstrip("0").lower()


def _is_same_event(earlier: _Earlier, finding: Finding) -> bool:
    if finding.start is None:  # Only its figures may differ.
        gist = partial(re.sub, r"[:;].*|[^ ]*\d[^ ]*", "")
        return gist(earlier.text) == gist(finding.text)
    if earlier.text == finding.text:
        return True
    start, end = _moment(finding.start), _moment(finding.end)
    span = [_moment(earlier.start), _moment(earlier.end)]
    if np.isnan(span).any():  # 1/2/2026 is ambiguous, but the sentence has its times too.
        span = _moments_in(earlier.text) or span
    return min(span) <= end and start <= max(span)


def _moment(text: str | None) -> float:
    """In minutes, if it is a date. NaN if a spreadsheet has respelled that."""
    try:
        return float((text or "nan").replace(",", "."))
    except ValueError:
        return next(iter(_moments_in(text or "")), np.nan)


def _moments_in(text: str) -> list[float]:
    """Those in ISO 8601, and months such as January 2026."""
    dates = re.findall(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d)?", text)
    for month, year in re.findall(rf"({'|'.join(MONTHS)}) (\d{{4}})", text):
        dates.append(f"{year}-{MONTHS.index(month) + 1:02}")
    try:
        return np.array(dates, "M8[m]").astype(float).tolist()
    except ValueError:
        return []


def _read(source: Any) -> Iterable[_Earlier]:
    import polars as pl

    is_path = isinstance(source, str | os.PathLike)
    if not (is_path or is_frame(source) or (isinstance(source, list) and not source)):
        raise AloofError(
            "not-findings",
            "`known` takes one file that `findings` wrote, or the findings of a result, and not "
            "a {kind}.",
            kind=type(source).__name__,
        )
    frame = read_frame(source) if is_path else pl.DataFrame(source).cast(pl.String)
    if not frame.width:  # JSON Lines without findings has no names either.
        return
    frame = frame.rename({name: name.strip().lower() for name in frame.columns})
    if lacking := [name for name in ("kind", "column", "text") if name not in frame.columns]:
        raise AloofError(
            "not-findings",
            "`known` takes a file that `findings` wrote, but {name} has no column {lacking}.",
            name=os.fspath(source) if is_path else "this table",
            lacking=" or ".join(lacking),
        )
    for line in frame.iter_rows(named=True):
        kind, column, rows, group, start, end, text = (
            (line.get(name) or "").strip() or None for name in _Earlier._fields[:-1]
        )
        if kind and text:
            count = int(re.sub(r"\.0+$|\D", "", rows or "") or 1)
            text, _, names = text.partition(FURTHER_ROWS)
            parts = (
                re.fullmatch(r"(?s)(.*?)(?: \((\d{1,3}) times\))?", n)
                for n in names.split(BETWEEN_NAMES)
            )
            further = [
                part[1] for part in parts if part and part[1] for _ in range(int(part[2] or 1))
            ]
            yield _Earlier(kind.lower(), column, count, group, start, end, text, further)
