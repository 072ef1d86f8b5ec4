"""Type a whole table: settle the conventions that its columns share, then each column."""

from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import chain
from typing import Any, TypeVar

import polars as pl

from aloof.errors import AloofError
from aloof.runtime.messages import Message, Option, Row
from aloof.runtime.progress import tracked
from aloof.table.cells import Cells
from aloof.table.infer.column import RawColumn, apply, decide
from aloof.table.infer.dates import proven_order
from aloof.table.infer.overrides import Choice, gather_choices, match_schema
from aloof.table.infer.sentinels import sentinel_notes
from aloof.table.options import TableOptions
from aloof.table.read.forks import require_working_polars
from aloof.table.schema import ColumnSchema, Schema
from aloof.table.spellings import quote
from aloof.table.table import Table

_MOST_NOTES = 30
_FEW_ROWS = 2000
T = TypeVar("T")


def table_from_cells(cells: Cells, options: TableOptions, schema: Schema | None = None) -> Table:
    """Give each column a role, or take the roles from `schema`."""
    if cells.frame.is_empty():
        lacking = "rows" if cells.frame.width else "columns"
        raise AloofError("empty-table", "The table has no {lacking}.", lacking=lacking)
    if not all(kind.is_numeric() for kind in cells.frame.dtypes):
        require_working_polars()
    names = cells.frame.columns
    if schema:
        specs = match_schema(names, cells.named, schema)
        names = [spec.name for spec in specs]
    else:
        specs = [ColumnSchema(name, "numeric", match_case=options.match_case) for name in names]
    choices = list(gather_choices(names, options).values())
    specs = [
        replace(
            spec,
            na_values=spec.na_values + choice.na_values,
            keep_values=spec.keep_values + choice.keep_values,
        )
        for spec, choice in zip(specs, choices, strict=True)
    ]
    raws = _raw_columns(cells.frame, specs)
    for raw in raws:
        raw.whole_count = cells.whole_counts.get(raw.cells.name)
    marks = _DecimalMarks(cells, raws, options, schema)

    def infer(
        raw: RawColumn, spec: ColumnSchema, choice: Choice, notes: list[Message]
    ) -> ColumnSchema:
        spec, doubt = marks.infer(raw, spec) if spec.kind == "number" else (spec, "")
        if not schema:
            if (levels := cells.ordinal.get(spec.name)) and not choice.role:
                choice.role, choice.levels, choice.reason = "ordinal", levels, "it is ordered"
            spec = decide(raw, spec, choice, notes)
            is_array = cells.reading["format"] in ("array", "npy")
            if is_array and not choice.role and spec.role != "constant":
                spec = replace(spec, role="numeric", reason="it holds numbers")
        elif spec.role == "constant" and decide(raw, spec, Choice(), []).role != "constant":
            notes.append(
                Message(
                    "no-longer-constant",
                    "{column!r} varies here, but was constant when the model was fitted, so it is "
                    "not compared. Fit the model again to include it.",
                    column=spec.name,
                )
            )
        if doubt and spec.used and spec.kind == "number":
            notes.append(marks.explain(raw, spec, doubt))
        return _infer_date_order(raw, spec, options, notes)

    column_notes: list[list[Message]] = [[] for _ in raws]
    specs = _for_each_column(infer, raws, specs, choices, column_notes)
    if not schema and not any(spec.used for spec in specs):
        # With nothing else to compare, dates and numbers that look like a counter are the data.
        for place, spec in enumerate(specs):
            is_data = spec.kind != "text" and spec.role in ("id", "date")
            if is_data and not choices[place].role:
                specs[place] = replace(spec, role="numeric", reason="there is nothing else to use")

    columns = _for_each_column(apply, raws, specs, column_notes)
    read = [n if isinstance(n, Message) else Message("note", "{text}", text=n) for n in cells.notes]
    notes = [*read, *sentinel_notes(columns), *chain.from_iterable(column_notes)]
    if len(notes) > _MOST_NOTES:
        more = len(notes) - _MOST_NOTES
        notes[_MOST_NOTES:] = [
            Message("more-notes", "There are {more:,} more notes like these.", more=more)
        ]
    reading = dict(cells.reading)
    if mark := Counter(spec.decimal for spec in specs if spec.decimal).most_common(1):
        reading["decimal"] = mark[0][0]
    schema = schema or Schema(
        tuple(specs), cells.named, reading.get("separator", ""), reading.get("sheet", "")
    )
    return Table(cells.frame.height, columns, notes, reading, schema, cells)


def _for_each_column(work: Callable[..., T], raws: list[RawColumn], *more: list[Any]) -> list[T]:
    """Polars works on one column with one thread, so long columns are taken side by side."""
    if len(raws[0].cells) < 50_000:
        return list(map(work, raws, *more))
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        return list(tracked(pool.map(work, raws, *more), "Reading columns", len(raws)))


def _raw_columns(frame: pl.DataFrame, specs: list[ColumnSchema]) -> list[RawColumn]:
    """Most text is plain numbers, so all of it is cast at once, on every core."""
    if frame.height < _FEW_ROWS:  # Starting a query would take longer.
        texts = (column for column in frame if column.dtype == pl.String)
        plain = {text.name: text.cast(pl.Float64, strict=False).rechunk() for text in texts}
    else:
        plain = frame.select(pl.col(pl.String).cast(pl.Float64, strict=False)).rechunk().to_dict()
    return [
        RawColumn(column, plain.get(column.name), spec.na_values)
        for column, spec in zip(frame, specs, strict=True)
    ]


class _DecimalMarks:
    """Settles what 1,234 and 1.234 mean. Every other spelling of a number speaks for itself."""

    def __init__(
        self, cells: Cells, raws: list[RawColumn], options: TableOptions, schema: Schema | None
    ) -> None:
        self.cells, self.given, self.schema = cells, options.decimal, schema
        self.separator = cells.reading.get("separator", "")
        odd = [raw.survey for raw in raws if not raw.is_plain]
        self.votes = Counter(s.decimal for s in odd if s.decimal and s.share > 0.5)
        # The usual file needs no closer look at its plain columns.
        self.is_usual = self.separator == "," and not self.votes[","] and self.given != ","
        if not self.is_usual:
            self.votes.update(r.survey.decimal for r in raws if r.is_plain and r.survey.decimal)

    def infer(self, raw: RawColumn, spec: ColumnSchema) -> tuple[ColumnSchema, str]:
        """The column's decimal mark and unit; and `guess` or `error` if the mark is in doubt."""
        if raw.plain is None:
            return replace(spec, decimal=""), ""
        is_frozen = bool(self.schema and spec.decimal and self.schema.separator == self.separator)
        if raw.is_plain and self.is_usual and not (is_frozen and spec.decimal == ","):
            return replace(spec, decimal="."), ""
        seen, doubt = raw.survey, ""
        if not self.schema:
            spec = replace(spec, unit=seen.unit)
        shown = seen.decimal or next((mark for mark, _ in self.votes.most_common(1)), "")
        if self.given:
            decimal = self.given
        elif is_frozen and seen.ambiguous:
            decimal = shown or spec.decimal
            if decimal != spec.decimal:  # A few rows can't show that the convention has changed.
                doubt = "guess" if len(raw.cells) >= 20 else "error"
        elif raw.cells.name in self.cells.point_columns:
            decimal = seen.decimal or "."
        elif shown or not seen.ambiguous:
            decimal = shown
            # Beside 950, a column full of 1,360 may have been pasted in from another source.
            is_odd = not seen.decimal and seen.has_bare and seen.ambiguous_count > 2
            doubt = "guess" if is_odd and shown in seen.ambiguous else ""
        elif self.separator == ",":
            decimal, doubt = ".", "guess" if "," in seen.ambiguous else ""
        else:
            # If every cell has the mark, the two readings differ only in their unit.
            decimal = "," if "," in seen.ambiguous and self.separator == ";" else "."
            is_comma = "," in seen.ambiguous
            may_be_thousands = is_comma or self.separator == ";" or seen.ambiguous_count > 2
            unsafe = (seen.has_bare and may_be_thousands) or (self.schema and is_comma)
            doubt = "error" if unsafe else "guess"
        return replace(spec, decimal=decimal), doubt

    def explain(self, raw: RawColumn, spec: ColumnSchema, doubt: str) -> Message:
        """The note for a guess. Worse doubt is an error."""
        cell = raw.survey.ambiguous
        row = Row(int((raw.text == cell).arg_true()[0]))
        if doubt == "error":
            raise AloofError(
                "ambiguous-decimal",
                "The mark in {cell} in row {row} of column {column!r} may be a decimal mark or a "
                "thousands mark, and the file doesn't settle which. Name the decimal mark with "
                "{point} or {comma}",
                cell=quote(cell),
                row=row,
                column=spec.name,
                point=Option("decimal", "."),
                comma=Option("decimal", ","),
            )
        return Message(
            "decimal-guessed",
            "The mark in {cell} in row {row} of column {column!r} was taken for a {meaning} mark. "
            "`decimal` overrides this.",
            cell=quote(cell),
            row=row,
            column=spec.name,
            meaning="decimal" if spec.decimal in cell else "thousands",
        )


def _infer_date_order(
    raw: RawColumn, spec: ColumnSchema, options: TableOptions, notes: list[Message]
) -> ColumnSchema:
    if spec.kind != "date" or raw.plain is None or options.date_order:
        return replace(spec, date_order=options.date_order) if options.date_order else spec
    order, doubtful = proven_order(raw.text)
    if spec.date_order and order not in ("", spec.date_order) and spec.used:
        notes.append(
            Message(
                "date-order-changed",
                "The dates in {column!r} are {order}, where the model's were not.",
                column=spec.name,
                order=order,
            )
        )
    if doubtful and not spec.date_order:
        doubt = Message(
            "ambiguous-date",
            "{cell} in column {column!r} may have the day or the month first. "
            "Say which with {day_first} or {month_first}.",
            cell=quote(doubtful),
            column=spec.name,
            day_first=Option("date_order", "dmy"),
            month_first=Option("date_order", "mdy"),
        )
        if spec.used:
            raise AloofError.of(doubt)
        notes.append(doubt)
        return replace(spec, kind="text")
    return replace(spec, date_order="ymd" if spec.date_order == "ymd" else order or spec.date_order)
