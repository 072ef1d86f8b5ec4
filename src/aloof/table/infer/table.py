"""Type a whole table: settle how to read each column, and then read the cells."""

from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import chain
from typing import Any, TypeVar

import numpy as np
import polars as pl

from aloof.errors import AloofError
from aloof.messages import Message
from aloof.runtime.arrays import Integers
from aloof.runtime.progress import tracked
from aloof.table.categories import unwrapped
from aloof.table.cells import Cells
from aloof.table.column import Column
from aloof.table.forks import require_working_polars
from aloof.table.infer import roles
from aloof.table.infer.decimal_marks import DecimalMarks
from aloof.table.infer.kinds import KINDS, Guess
from aloof.table.infer.labels import Candidate, choose_label
from aloof.table.infer.overrides import Choice, gather_choices, given_label, match_schema
from aloof.table.infer.raw import RawColumn
from aloof.table.infer.sample import RoleSample
from aloof.table.infer.sentinels import sentinel_notes
from aloof.table.infer.set_aside import set_aside_notes
from aloof.table.notes import arrange_notes
from aloof.table.options import TableOptions
from aloof.table.schema import ColumnSchema, Schema
from aloof.table.table import Table, table_without_rows

_FEW_ROWS = 2000
T = TypeVar("T")


def table_from_cells(cells: Cells, options: TableOptions, schema: Schema | None = None) -> Table:
    """Give each column a role, or take the roles from `schema`."""
    if cells.frame.is_empty() and schema:
        return table_without_rows(schema, cells.reading, cells)
    if cells.frame.is_empty():
        lacking = "rows" if cells.frame.width else "columns"
        raise AloofError("empty-table", "The table has no {lacking}.", lacking=lacking)
    sample, frame = RoleSample.of(*cells.frame.shape), cells.data_frame()
    sampled = None if sample.share == 1 else _rows_of(frame, sample.rows)
    inference = Inference(cells, frame, sampled, sample, options, schema)
    table = _read(cells, inference.raws, inference.outline())
    return replace(table, notes=arrange_notes([*inference.notes, *table.notes], table.columns))


def _rows_of(frame: pl.DataFrame, rows: Integers) -> pl.DataFrame:
    """A column at a time, since a whole frame takes the threads that a forked child has lost."""
    positions = pl.Series(rows, dtype=pl.get_index_type())
    return pl.DataFrame([column.gather(positions) for column in frame])


def batch_from_cells(cells: Cells, outline: Table) -> Table:
    """Some rows of the table whose `outline` has settled everything. Their notes merge."""
    sample = RoleSample(np.arange(cells.frame.height), cells.frame.height)
    return _read(cells, _raw_columns(cells.data_frame(), outline.columns, sample), outline)


def _read(cells: Cells, raws: list[RawColumn], outline: Table) -> Table:
    def read(raw: RawColumn, column: Column, notes: list[Message]) -> Column:
        return KINDS[column.kind].read(raw, column.spec, notes)

    column_notes: list[list[Message]] = [[] for _ in raws]
    columns = _for_each_column(read, raws, outline.columns, column_notes)
    notes = [*cells.notes, *set_aside_notes(cells), *chain(*column_notes)]
    return replace(outline, row_count=cells.frame.height, columns=columns, notes=notes, cells=cells)


class Inference:
    """All that is decided about an input, from its cells or from an `Excerpt` of them."""

    def __init__(
        self,
        cells: Cells,
        frame: pl.DataFrame,
        sampled: pl.DataFrame | None,
        sample: RoleSample,
        options: TableOptions,
        schema: Schema | None,
    ) -> None:
        """`cells` says how the input was read. `sampled` is None if `frame` is its own sample."""
        self.cells, self.options, self.schema = cells, options, schema
        if schema:
            specs = match_schema(frame.columns, cells.named, schema)
        else:
            specs = [
                ColumnSchema(
                    name,
                    "numeric",
                    match_case=options.match_case,
                    names_files=name == cells.file_column,
                )
                for name in frame.columns
            ]
        self.choices = list(gather_choices([spec.name for spec in specs], options).values())
        self.specs = list(map(_with_missing_values, specs, self.choices))
        self.raws = _raw_columns(frame, self.specs, sample, sampled)
        self.notes: list[Message] = []

    def outline(self) -> Table:
        """The table without any rows."""
        cells, raws = self.cells, self.raws
        marks = DecimalMarks(cells, raws, self.options, self.schema)
        specs, doubts = zip(*map(marks.infer, raws, self.specs), strict=True)
        if self.schema:
            label = self.schema.label
            self.notes += _no_longer_constant(raws, specs)
        else:
            specs, label = self._with_roles(specs)
        for raw, spec, doubt in zip(raws, specs, doubts, strict=True):
            if doubt and spec.used and spec.kind == "number":
                self.notes.append(marks.explain(raw, spec, doubt))

        def adapt(raw: RawColumn, spec: ColumnSchema, choice: Choice) -> ColumnSchema:
            return KINDS[spec.kind].adapt(raw, spec, choice, self.notes)

        specs = tuple(map(adapt, raws, specs, self.choices))
        self.notes += sentinel_notes(
            (spec.name, raw.sampled_numbers(spec))
            for raw, spec in zip(raws, specs, strict=True)
            if spec.role == "numeric" and spec.kind == "number"
        )
        reading = dict(cells.reading)
        if mark := Counter(spec.decimal for spec in specs if spec.decimal).most_common(1):
            reading["decimal"] = mark[0][0]
        names = [spec.name for spec in specs]
        given = given_label(names, self.options)
        schema = self.schema or Schema(
            columns=specs,
            named=cells.named,
            separator=reading.get("separator", ""),
            sheet=reading.get("sheet", ""),
            label=given or label,
        )
        # A frame's index is its owner's own choice of a label.
        label = given or tuple(name for name in label if name in names and cells.index is None)
        columns = list(map(Column.empty, specs))
        no_cells = np.empty((0, len(specs)))
        return Table(0, columns, self.notes, reading, schema, no_cells, label=label)

    def _with_roles(
        self, specs: Sequence[ColumnSchema]
    ) -> tuple[tuple[ColumnSchema, ...], tuple[str, ...]]:
        """The columns with their roles, and the label."""
        raws, choices = self.raws, self.choices
        guesses = roles.revised(raws, specs, _for_each_column(self._guess, raws, specs, choices))
        decided = _for_each_column(roles.with_role, raws, specs, guesses, choices)
        if not any(spec.used or spec.role == "vector" for spec in decided):
            decided = list(map(roles.as_last_resort, raws, specs, guesses, choices))
        self.notes += roles.doubt_notes(raws, decided, guesses)
        # A column that `columns` leaves out may still label the rows.
        candidates = [
            Candidate(raw, spec, guess if choice.unnamed else replace(guess, role=spec.role))
            for raw, spec, guess, choice in zip(raws, decided, guesses, choices, strict=True)
        ]
        return tuple(decided), choose_label(candidates)

    def _guess(self, raw: RawColumn, spec: ColumnSchema, choice: Choice) -> Guess:
        if (levels := self.cells.ordinal.get(spec.name)) and not choice.role:
            choice.role, choice.levels, choice.reason = "ordinal", levels, "it is ordered"
        if spec.names_files:
            return Guess("text", "id", "it names the files", repeats=True)
        guess = roles.guess_column(raw, spec, [] if choice.role else self.notes)
        if self.cells.reading["format"] in ("array", "npy") and guess.role != "constant":
            return Guess("number", "numeric", "it holds numbers")
        return guess


def _with_missing_values(spec: ColumnSchema, choice: Choice) -> ColumnSchema:
    if not (choice.na_values or choice.keep_values):
        return spec
    return replace(
        spec,
        na_values=spec.na_values + choice.na_values,
        keep_values=spec.keep_values + choice.keep_values,
    )


def _no_longer_constant(raws: Sequence[RawColumn], specs: Sequence[ColumnSchema]) -> list[Message]:
    return [
        Message(
            "no-longer-constant",
            "{column!r} varies here, but was constant when the model was fitted, so it is not "
            "compared. Fit the model again to include it.",
            column=spec.name,
        )
        for raw, spec in zip(raws, specs, strict=True)
        if spec.role == "constant" and roles.guess_column(raw, spec, []).role != "constant"
    ]


def _for_each_column(
    work: Callable[..., T], raws: list[RawColumn], *more: Sequence[Any]
) -> list[T]:
    """Polars works on one column with one thread, so long columns are taken side by side."""
    if len(raws[0].cells) < 50_000:
        return list(map(work, raws, *more))
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        return list(tracked(pool.map(work, raws, *more), "Reading columns", len(raws)))


def _raw_columns(
    frame: pl.DataFrame,
    specs: Sequence[ColumnSchema],
    sample: RoleSample,
    sampled: pl.DataFrame | None = None,
) -> list[RawColumn]:
    if not all(kind.is_numeric() for kind in frame.dtypes):
        require_working_polars()
    parts = [None] * len(specs) if sampled is None else _raw_columns(sampled, specs, sample)
    # Most text is plain numbers, so all of it is cast at once, on every core.
    if frame.height < _FEW_ROWS:  # Starting a query would take longer.
        texts = (column for column in frame if column.dtype == pl.String)
        floats = {text.name: text.cast(pl.Float64, strict=False).rechunk() for text in texts}
    else:
        floats = frame.select(pl.col(pl.String).cast(pl.Float64, strict=False)).rechunk().to_dict()
    raws = []
    for cells, spec, part in zip(frame, specs, parts, strict=True):
        plain = floats.get(cells.name)
        is_odd = plain is not None and plain.null_count() > cells.null_count()
        if is_odd and spec.lenient and (bare := unwrapped(cells)) is not cells:
            cells, plain = bare, bare.cast(pl.Float64, strict=False)
        raws.append(RawColumn(cells, plain, spec.na_values, sample, part))
    return raws
