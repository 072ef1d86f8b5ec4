"""What every reader produces: the rows as they were typed, before any column has a role."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from decimal import Decimal
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from aloof.errors import AloofError
from aloof.messages import Message
from aloof.runtime.arrays import Integers
from aloof.table.limits import require_few_columns

READING = "Reading the file"  # As progress calls it.


@dataclass(eq=False)
class Cells:
    """The data rows of a table. Text is untouched, so that it can be written back."""

    frame: pl.DataFrame  # Its column names are trimmed and distinct.
    reading: dict[str, Any]  # How it was read, for the user and for the writer.
    notes: list[Message] = field(default_factory=list)
    header: Sequence[str] | None = None  # The names as typed, where they may differ.
    named: bool = True  # False if the names are made up.
    # Text columns that a program wrote, in which 1.234 can't be a thousand and more.
    point_columns: frozenset[str] = frozenset()
    ordinal: dict[str, tuple[str, ...]] = field(default_factory=dict)  # Declared by the source.
    newline: str = "\n"
    index: pl.DataFrame | None = None  # A pandas index that says more than the row number.
    ends_with_index: bool = False  # Whether the last column is that index, since it holds times.
    # Rows that are kept but not scored: a clause such as "it is a total of other rows", and the
    # rising positions of the rows that it holds for. No row is listed twice.
    set_aside: dict[str, Integers] = field(default_factory=dict)
    file_column: str | None = None  # Of several files read as one: the column of their names.

    # The rest is what `frame` cannot hold, and is for the writers alone.
    original: Any = None  # These rows as a pandas or Arrow table, or as JSON records.
    in_kind: bool = False  # Whether the user passed `original`, and so expects the like back.
    arrow_schema: Any = None  # The input's Arrow types, if `frame` holds all of its values.
    # Each cell's own value, for the columns that are text in `frame` as they mix types.
    mixed: dict[str, np.ndarray] = field(default_factory=dict)

    def data_frame(self) -> pl.DataFrame:
        """The frame with the rows that are set aside made empty, since they are no evidence."""
        if not self.set_aside:
            return self.frame
        is_data = np.ones(self.frame.height, bool)
        is_data[np.concatenate(list(self.set_aside.values()))] = False
        return self.frame.select(pl.when(pl.Series(is_data)).then(pl.all()).name.keep())

    def take(self, rows: Any) -> "Cells":
        """Some rows, by a slice or by their numbers."""
        set_aside = {}
        for reason, positions in self.set_aside.items():
            is_aside = np.zeros(self.frame.height, bool)
            is_aside[positions] = True
            if len(taken := np.flatnonzero(is_aside[rows])):
                set_aside[reason] = taken
        return replace(
            self,
            frame=self.frame[rows],
            index=None if self.index is None else self.index[rows],
            set_aside=set_aside,
            original=None if self.original is None else _take(self.original, rows),
            mixed={name: values[rows] for name, values in self.mixed.items()},
        )

    def for_typing(self) -> "Cells":
        """These cells without what only the writers need."""
        return replace(self, original=None, in_kind=False, arrow_schema=None, mixed={})


def _take(original: Any, rows: Any) -> Any:
    if hasattr(original, "iloc"):
        return original.iloc[rows]
    if isinstance(rows, slice) or isinstance(original, pl.DataFrame):
        return original[rows]
    if isinstance(original, list):
        return [original[row] for row in rows]
    import pyarrow as pa

    rows = np.asarray(rows, np.int64)
    try:
        return original.take(pl.Series(rows).to_arrow())  # Given NumPy's, it would import pandas.
    except pa.ArrowNotImplementedError:  # Not for every type, but each can be sliced.
        runs = np.split(rows, np.flatnonzero(np.diff(rows) != 1) + 1) if len(rows) else []
        return pa.concat_tables([original[:0], *(original.slice(r[0], len(r)) for r in runs)])


def distinct_names(header: Iterable[str]) -> list[str]:
    """Usable column names: trimmed, `unnamed_3` for a blank, and `x_2` for a second `x`."""
    trimmed = [" ".join(name.split()) for name in header]
    # Polars would take the names * and ^x$ for patterns.
    trimmed = ["" if n == "*" else n.lstrip("^") if n.endswith("$") else n for n in trimmed]
    blank = "unnamed" if any(trimmed) else "column"
    require_few_columns(len(trimmed))
    taken, names = set(trimmed), dict[str, None]()
    for place, name in enumerate(trimmed, start=1):
        if not name or name in names:
            name = f"{name or blank}_{place}"
            while name in taken:
                name += "_"
            taken.add(name)
        names[name] = None
    return list(names)


def as_text(value: Any) -> str:
    """A Python value as a CSV file would hold it."""
    if isinstance(value, str):
        return value
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    if isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False, default=as_text)
    if isinstance(value, bytes):
        return value.hex()
    if isinstance(value, Decimal):
        return f"{value:f}" if abs(value.adjusted()) < 100 else str(value)
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def column_from_values(name: str, values: Sequence[Any]) -> pl.Series:
    """A typed column if one type holds every value, and otherwise text, so that none is lost."""
    types = set(map(type, values)) - {type(None)}
    try:
        if types == {int, float} and all(type(v) is not int or float(v) == v for v in values):
            return pl.Series(name, values, dtype=pl.Float64)
        if types == {list} and set(map(type, chain.from_iterable(filter(None, values)))) == {float}:
            return pl.Series(name, values, dtype=pl.List(pl.Float64))  # such as embeddings
        if len(types) == 1 and not types & {dict, list}:
            column = pl.Series(name, values)
            # Polars rounds long decimals, and moves all moments to the first one's time zone.
            may_differ = column.dtype in (pl.Decimal, pl.Datetime, pl.Time)
            if column.dtype != pl.Object and not (may_differ and column.to_list() != list(values)):
                return column
    except (TypeError, ValueError, OverflowError, RuntimeError, pl.exceptions.PolarsError):
        pass  # An integer too long for any type, say.
    texts = (None if value is None else as_text(value) for value in values)
    return pl.Series(name, [t and t.encode(errors="replace").decode() for t in texts], pl.String)


def cells_from_columns(
    header: Sequence[str], columns: Iterable[Sequence[Any] | pl.Series], reading: dict[str, Any]
) -> Cells:
    """From columns that are typed already, or are Python values with a type each."""
    typed, mixed, with_fractions = [], {}, set()
    for name, values in zip(distinct_names(header), columns, strict=True):
        if isinstance(values, pl.Series):
            typed.append(values.alias(name))
            continue
        typed.append(column_from_values(name, values))
        if typed[-1].dtype == pl.String and (types := set(map(type, values)) - {str, type(None)}):
            mixed[name] = np.fromiter(values, object, len(values))
            if types & {float, Decimal}:
                with_fractions.add(name)
    return Cells(
        pl.DataFrame(typed),
        reading,
        header=header,
        point_columns=frozenset(with_fractions),
        mixed=mixed,
    )


@contextmanager
def parsing(what: str) -> Iterator[None]:
    """Turn whatever a library raises on a damaged file into one clear error."""
    try:
        yield
    except AloofError:
        raise
    except MemoryError as error:
        raise AloofError(
            "file-too-large", "It is damaged, or too large for the memory. Try `memory`."
        ) from error
    except (Exception, pl.exceptions.PanicException) as error:
        raise AloofError(
            "damaged-file",
            "It is damaged, cut short or not {what} ({detail}). Export or copy it again.",
            what=what,
            detail=(str(error).strip() or type(error).__name__).splitlines()[0][:200],
        ) from error
