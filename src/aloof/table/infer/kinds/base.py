"""What every kind of column can do."""

from abc import ABC, abstractmethod
from collections import Counter
from dataclasses import dataclass
from functools import partial
from itertools import compress

import numpy as np
import polars as pl

from aloof.errors import AloofError
from aloof.messages import Listing, Message, Row
from aloof.runtime.arrays import Floats, Integers
from aloof.table.categories import column_text
from aloof.table.column import NO_ROWS, Column, Parsed
from aloof.table.infer.overrides import Choice
from aloof.table.infer.raw import RawColumn
from aloof.table.schema import ColumnSchema
from aloof.table.spellings import fold, is_gap, quote


@dataclass(frozen=True)
class Guess:
    """What a column seems to be."""

    kind: str
    role: str
    reason: str
    unit: str | None = None  # For the kinds that find their own.
    repeats: bool = False
    doubtful: bool = False  # Whether whole numbers might as well be, or not be, codes.
    by_values_alone: bool = False  # Whether they were taken for codes with no help from the name.


class Kind(ABC):
    """A way to read cells. The steps run in this order; a later file skips the first two."""

    @abstractmethod
    def recognise(self, raw: RawColumn, spec: ColumnSchema, notes: list[Message]) -> Guess | None:
        """A guess at the column, if its cells are of this kind."""

    def learn(self, raw: RawColumn, spec: ColumnSchema, choice: Choice) -> ColumnSchema:
        """Add what a model freezes to a column that has its role."""
        return spec

    def adapt(
        self, raw: RawColumn, spec: ColumnSchema, choice: Choice, notes: list[Message]
    ) -> ColumnSchema:
        """Add what holds for one input only, so that each cell can then be read on its own."""
        sampled = raw.sampled
        if spec.used and not (raw.is_plain or raw.is_typed_number):
            values, bad, _ = self.parse(sampled, spec)
            if len(bad) > 1 and np.isnan(values).all():
                raise AloofError(
                    "nothing-readable",
                    "{column!r} should hold {what}, but holds cells such as {cell}. Check that "
                    "the columns are the right ones, or give this one another role.",
                    column=spec.name,
                    what=_what(spec),
                    cell=quote(sampled.text[int(bad[0])]),
                )
        return spec

    @abstractmethod
    def parse(self, raw: RawColumn, spec: ColumnSchema) -> Parsed:
        """The values. No cell's value depends on another cell."""

    def read(self, raw: RawColumn, spec: ColumnSchema, notes: list[Message]) -> Column:
        """The column, with notes that merge across batches. Most unused ones are parsed later."""
        if not (spec.used or spec.role == "date"):
            return Column(**vars(spec), load=partial(self.parse, raw, spec))
        parsed = self.parse(raw, spec)
        if len(parsed.unreadable):
            notes.append(
                Message(
                    "unreadable-cells",
                    "{column!r} holds {what}, so these count as missing: {cells}.",
                    column=spec.name,
                    what=_what(spec),
                    cells=list_cells(raw, parsed.unreadable),
                )
            )
        notes += self.remark(raw, spec, parsed.values)
        return Column(**vars(spec), load=partial(Parsed, *parsed))

    def remark(self, raw: RawColumn, spec: ColumnSchema, values: Floats) -> list[Message]:
        """Further notes on cells that were read."""
        return []


def _what(spec: ColumnSchema) -> str:
    return f"{spec.kind}s" + (f" in {spec.unit}" if spec.unit and spec.kind == "number" else "")


def list_cells(raw: RawColumn, rows: Integers) -> Listing:
    """These cells as typed, with their rows."""
    texts = column_text(raw.cells.gather(rows[:5]))
    cells = [
        Message("cell", "{text} in row {row}", text=quote(text), row=Row(int(row)))
        for text, row in zip(texts, rows, strict=False)
    ]
    return Listing(cells, total=len(rows))


def with_unreadable(raw: RawColumn, spec: ColumnSchema, values: Floats) -> Parsed:
    """Values read from text. A cell that gave none is unreadable, unless it says "missing"."""
    is_failure = np.isnan(values)
    if np.count_nonzero(is_failure) == raw.cells.null_count():
        return Parsed(values, NO_ROWS)
    rows = np.flatnonzero(is_failure)
    cells = raw.text.gather(rows).fill_null("")
    missing = set(map(fold, spec.na_values))
    gaps = [cell for cell in cells.unique() if is_gap(cell) or (missing and fold(cell) in missing)]
    return Parsed(values, rows[~cells.is_in(gaps).to_numpy()] if gaps else rows)


def mostly_match(raw: RawColumn, pattern: str) -> bool:
    """Whether nine in ten of the sample's cells do, in lower case and gaps aside."""
    is_sparse = len(raw.survey.cells) < 20 and raw.sample.share < 1  # The sample is mostly gaps.
    counts = Counter(raw.survey.cells) if is_sparse else raw.sampled.distinct.counts()
    cells = pl.Series([cell.strip().lower() for cell in counts], dtype=pl.String)
    matches = cells.str.contains(f"^(?:{pattern})$").to_list()
    good = sum(compress(counts.values(), matches))
    others = compress(counts, (not is_match for is_match in matches))
    bad = sum(counts[cell] for cell in others if not is_gap(cell) and cell not in raw.na_values)
    return good > 0 and bad <= max(1, good / 9)
