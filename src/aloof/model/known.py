"""Recognising the findings of an earlier run, in a table that may be reordered or longer.

Row numbers, scores and expected values all change, and a spreadsheet respells dates. What lasts is
a row's label and its wrong value, a problem's sentence, and an event's place in time.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from aloof.errors import AloofError
from aloof.model.explaining import Explainer, Verdict
from aloof.model.findings import WHOLESALE_KINDS, Finding, verdicts_and_labels
from aloof.runtime.arrays import Integers
from aloof.runtime.options import option
from aloof.table import read_frame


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
    text: str


class RowFacts(NamedTuple):
    verdict: Verdict
    label: str | None
    cells: Mapping[str, str]  # as reasons spell them, in the columns of the earlier findings


class KnownFindings:
    def __init__(self, source: Any) -> None:
        self.path = os.fspath(source) if isinstance(source, str | os.PathLike) else None
        self._earlier = list(_read(source))
        self._by_word: dict[tuple[str | None, str], list[int]] = defaultdict(list)
        self._by_kind: dict[tuple[str, str | None], list[_Earlier]] = defaultdict(list)
        for number, earlier in enumerate(self._earlier):
            self._by_kind[earlier.kind, earlier.column].append(earlier)
            for word in set(_words(earlier.text)):
                self._by_word[earlier.column, word].append(number)

    @classmethod
    def given(cls, options: Mapping[str, Any]) -> "KnownFindings | None":
        """They are read before the table, so that a wrong name costs no time."""
        return None if options.get("known") is None else cls(options["known"])

    @property
    def facts_of(self) -> Any:
        """Gives what `recognise` needs to know of some flagged rows."""
        return partial(_facts, {earlier.column for earlier in self._earlier})

    def recognise(
        self, findings: Sequence[Finding], rows: Sequence[Sequence[RowFacts]], are_events: Any
    ) -> list[bool]:
        """For each finding, given its rows. An earlier one vouches for no more rows than it had."""
        spare = [earlier.rows for earlier in self._earlier]

        def is_vouched_for(row: RowFacts, count: int) -> bool:
            for number in self._naming(row):
                if spare[number] >= count:
                    spare[number] -= count
                    return True
            return False

        def is_known(finding: Finding, own: Sequence[RowFacts], is_event: bool) -> bool:
            alike = self._by_kind.get((finding.kind, finding.column), ())
            if is_event:
                return any(_is_same_event(earlier, finding) for earlier in alike)
            if finding.kind in WHOLESALE_KINDS:
                cell, problem = own[0].cells.get(finding.column or ""), own[0].verdict.problem
                return any(_has(e.text, cell) or _has(e.text, str(problem)) for e in alike)
            # One earlier finding had them all and names one of them, or each was its own.
            return any(is_vouched_for(row, len(own)) for row in own) or (
                len(own) > 1 and all(is_vouched_for(row, 1) for row in own)
            )

        return list(map(is_known, findings, rows, are_events))

    def _naming(self, row: RowFacts) -> Iterator[int]:
        """The earlier findings whose text has this row's label and wrong value."""
        # A row that is odd only as a whole has no wrong value, and its reason stands for one.
        for column, cell in [*row.cells.items(), (None, row.verdict.reason)]:
            for number in self._by_word.get((column, next(iter(_words(cell)), "")), ()):
                earlier = self._earlier[number]
                has_label = not row.label or _has(earlier.text, f"{row.label}:")
                if has_label and _has(_without_expectation(earlier.text, column), cell):
                    yield number


def _facts(names: set[str | None], explainer: Explainer, rows: Integers) -> list[RowFacts]:
    shown = {}
    for column in explainer.table.columns:
        if column.name in names:
            values, typed = column.values[rows], explainer.table.text(column.name, rows.tolist())
            pairs = zip(values.tolist(), typed, strict=True)
            shown[column.name] = [column.show(v) if np.isfinite(v) else t or "" for v, t in pairs]
    return [
        RowFacts(verdict, label, {name: cells[place] for name, cells in shown.items()})
        for place, (verdict, label) in enumerate(verdicts_and_labels(explainer, rows))
    ]


def _words(text: str) -> list[str]:
    return re.findall(r"\w+(?:[.,]\w+)*", text)


def _has(text: str, part: str | None) -> bool:
    """Whether the part is there whole, as 50 is not in 150 or 50.5."""
    return bool(part and re.search(rf"(?<![\w.,-]){re.escape(part)}(?![.,]?\w)", text))


def _without_expectation(text: str, column: str | None) -> str:
    """What follows the wrong value says what was expected, which another row may well hold."""
    clauses = [clause for clause in text.split("; ") if column is None or column in clause]
    return text if column is None or not clauses else clauses[0]


def _is_same_event(earlier: _Earlier, finding: Finding) -> bool:
    if earlier.group != finding.group:
        return False
    if finding.start is None:  # Only its figures may differ.
        gist = partial(re.sub, r"[:;].*|[^ ]*\d[^ ]*", "")
        return gist(earlier.text) == gist(finding.text) and finding.rows <= earlier.rows
    if earlier.text == finding.text:
        return True
    start, end, own_start, own_end = map(_moment, (*earlier[4:6], finding.start, finding.end))
    return start <= own_end and own_start <= end


def _moment(text: str | None) -> float:
    """NaN if a spreadsheet has respelled it in a way that could mean several days."""
    try:
        return float(text or "nan")
    except ValueError:
        iso = re.match(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d)?", text or "")
        return float(np.datetime64(iso[0], "m").astype(int)) if iso else np.nan


def _read(source: Any) -> Iterable[_Earlier]:
    import polars as pl

    is_path = isinstance(source, str | os.PathLike)
    frame = read_frame(source) if is_path else pl.DataFrame(source).cast(pl.String)
    frame = frame.rename({name: name.strip().lower() for name in frame.columns})
    if lacking := [name for name in ("kind", "column", "text") if name not in frame.columns]:
        raise AloofError(
            "not-findings",
            "`known` takes a file that `findings` wrote, but {name} has no column {lacking}.",
            name=os.fspath(source) if is_path else "this table",
            lacking=" or ".join(lacking),
        )
    for line in frame.iter_rows(named=True):
        cell = {name: (line.get(name) or "").strip() or None for name in _Earlier._fields}
        if cell["kind"] and cell["text"]:
            count = re.sub(r"\.0+$|\D", "", cell["rows"] or "") or "1"
            yield _Earlier(**cell | {"kind": cell["kind"].lower(), "rows": int(count)})  # type: ignore[arg-type]
