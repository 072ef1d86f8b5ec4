"""One column at a time: decide how to parse it, and apply a decision to its cells."""

from dataclasses import replace
from functools import cached_property, partial

import numpy as np
import polars as pl

from aloof.errors import AloofError
from aloof.runtime.arrays import Floats, Integers
from aloof.runtime.messages import Listing, Message, Option, Row, Tally
from aloof.table.column import FIRST_HASH, Column, Parsed
from aloof.table.infer import roles
from aloof.table.infer.categories import (
    Categories,
    column_text,
    encode,
    find_categories,
    missing_spellings,
)
from aloof.table.infer.dates import moment_kind, parse_moments
from aloof.table.infer.hashes import hash_texts
from aloof.table.infer.numbers import (
    Survey,
    parse_numbers,
    sample,
    survey,
    usual_decimals,
    usual_size,
    without_sentinels,
)
from aloof.table.infer.overrides import Choice
from aloof.table.infer.stray_dates import days_of_numbers, stray_dates, stray_days
from aloof.table.schema import ColumnSchema
from aloof.table.spellings import is_gap, is_sign, listing, quote

_NO_ROWS = np.empty(0, dtype=np.int64)


class RawColumn:
    """A column's cells, and what has been worked out from them so far."""

    def __init__(
        self, cells: pl.Series, plain: pl.Series | None, na_values: tuple[str, ...]
    ) -> None:
        self.cells = cells
        self.plain = plain  # For text: its cells cast to floats.
        self.na_values = na_values
        self.whole_count: int | None = None  # See `Cells.whole_counts`.
        self._numbers: dict[tuple[str, str], tuple[Floats, Integers]] = {}
        self._categories: Categories | None = None

    @property
    def is_plain(self) -> bool:
        """Whether this is text in which every cell is a number as a program would print it."""
        return self.plain is not None and self.plain.null_count() == self.cells.null_count()

    @property
    def is_typed_number(self) -> bool:
        """Whether the source stores numbers, not text."""
        return self.cells.dtype.is_numeric() or self.cells.dtype in (pl.Duration, pl.Null)

    @cached_property
    def text(self) -> pl.Series:
        """The cells as text."""
        return column_text(self.cells)

    @cached_property
    def survey(self) -> Survey:
        """How the numbers in a column of text are spelled."""
        return Survey() if self.plain is None else survey(self.text, self.na_values)

    def numbers(self, spec: ColumnSchema) -> tuple[Floats, Integers]:
        """The values, and the rows whose cells are no numbers."""
        key = (spec.decimal or ".", spec.unit)
        if key not in self._numbers:
            if self.cells.dtype == pl.Duration:
                values, bad = self.cells.dt.total_microseconds().to_numpy() / 1e6, _NO_ROWS
            elif self.is_typed_number or self.cells.dtype == pl.Boolean:
                floats = self.cells.cast(pl.Float64)
                values, bad = floats.to_numpy(), _NO_ROWS
                # R's NA is a signalling NaN, on which NumPy warns.
                if np.count_nonzero(np.isnan(values)) > floats.null_count():
                    values = floats.fill_nan(None).to_numpy()
            else:
                values, bad = parse_numbers(self.text, spec, self.plain)
            self._numbers[key] = without_sentinels(values, spec.na_values), bad
        return self._numbers[key]

    def categories(self, spec: ColumnSchema) -> Categories:
        """The cells, grouped by spelling."""
        self._categories = self._categories or find_categories(self.text, spec)
        return self._categories


def decide(
    raw: RawColumn, spec: ColumnSchema, choice: Choice, notes: list[Message]
) -> ColumnSchema:
    """Complete `spec`, which has the column's name and conventions, with a role and levels."""
    kind, role, reason = _guess(raw, spec, notes if not choice.role else [])
    if choice.role:
        role, reason = choice.role, choice.reason
    elif choice.wanted and role in ("id", "text", "date"):
        has_values = kind != "text" or raw.is_plain
        role, reason = "numeric" if has_values else "categorical", "you named it"
    if role == "numeric" and kind == "text":
        kind = "number"
    elif (
        role in ("categorical", "ordinal")
        or (role == "binary" and not _is_0_or_1(raw, spec, kind))
        or (role == "binary" and choice.present not in ("", "1"))
    ):
        kind = "text"
    spec = replace(spec, role=role, reason=reason, kind=kind)
    if kind != "number":
        spec = replace(spec, decimal="", unit="")
    spec = replace(spec, time_zone=getattr(raw.cells.dtype, "time_zone", None) or "")
    if kind == "number":
        decimals = usual_decimals(raw.numbers(spec)[0])
        spec = replace(
            spec,
            decimals=2 if decimals == 1 and spec.unit != "%" and is_sign(spec.unit) else decimals,
            thousands="" if raw.is_plain else raw.survey.thousands(spec.decimal),
            unit_last=not raw.is_plain and raw.survey.unit_last,
        )
    if not spec.used:
        return spec
    size = usual_size(raw.numbers(spec)[0]) if kind == "number" else 0.0
    spec = replace(spec, asymmetric=choice.asymmetric, size=size)
    return replace(spec, levels=_levels(raw, spec, choice)) if kind == "text" else spec


def _is_0_or_1(raw: RawColumn, spec: ColumnSchema, kind: str) -> bool:
    if kind != "number":
        return False
    values = raw.numbers(spec)[0]
    return bool(((values == 0) | (values == 1) | np.isnan(values)).all())


def _guess(raw: RawColumn, spec: ColumnSchema, notes: list[Message]) -> tuple[str, str, str]:
    """The column's kind, its role and the reason."""
    dtype = raw.cells.dtype
    if dtype in (pl.Date, pl.Datetime, pl.Time):
        moment = "time" if dtype == pl.Time else "date"
        return moment, *roles.guess_for_moments(spec.name, moment)
    if dtype.is_nested() or dtype in (pl.Binary, pl.Object):
        return "text", "ignored", "it holds lists, records or bytes"
    why = ""
    if raw.is_typed_number or _holds_numbers(raw, spec, notes):
        values = raw.numbers(spec)[0]
        role, reason = roles.guess_for_numbers(spec.name, values, raw.whole_count)
        if role == "date" or not _holds_codes(raw, values):
            return "number", role, reason
        why = ", and its digits are codes: padded with zeros, after a plus, or very long"
    elif dtype == pl.String and (kind := moment_kind(raw.text, spec.na_values)):
        return kind, *roles.guess_for_moments(spec.name, kind)

    rows, distinct = len(raw.text), 5 * roles.MOST_LEVELS
    if rows > distinct and any(t.n_unique() > distinct for t in (raw.text[:20_000], raw.text)):
        # Too many to be categories however they are spelled, so spare folding them all.
        examples, count = sample(raw.text), raw.text.count()
    else:
        found = raw.categories(spec)
        examples, distinct, count = list(found.levels), len(found.names), found.counts.total()
    if dtype in (pl.Categorical, pl.Enum) and 2 < distinct <= 20:
        return "text", "categorical", "it is declared as a category"
    role, reason = roles.guess_for_text(spec.name, examples or [""], distinct, count, rows)
    return "text", role, reason + why


def _holds_numbers(raw: RawColumn, spec: ColumnSchema, notes: list[Message]) -> bool:
    """Whether text is numbers with a few bad cells, rather than codes of which some are digits."""
    if raw.is_plain or raw.survey.share < 0.2:
        return raw.is_plain
    values, bad = raw.numbers(spec)
    if not len(bad):
        return True
    good = values[~np.isnan(values)]
    distinct, words = len(np.unique(good)), raw.text.gather(bad).n_unique()
    if distinct <= 10 and len(bad) > 2 * words:
        return False  # Levels such as 1, 2, 3 and 4+.
    if len(good) > len(bad) <= max(1, len(values) / 10) or (words <= 3 and distinct > 10):
        return True
    if len(good) > len(bad) and not moment_kind(raw.text):
        notes.append(
            Message(
                "taken-for-text",
                "{column!r} is taken for text, because many of its cells are no numbers, such as "
                "{cell} in row {row}. {option} treats those as missing.",
                column=spec.name,
                cell=quote(raw.text[int(bad[0])]),
                row=Row(int(bad[0])),
                option=Option("roles", f"{spec.name}=numeric"),
            )
        )
    return False


def _holds_codes(raw: RawColumn, values: Floats) -> bool:
    """Whether digits spell codes: they have leading zeros, or are too long for a float to hold."""
    if raw.cells.dtype.is_float() or not roles.is_whole(values):
        return False
    if np.fmin.reduce(values) >= 1e15:
        return bool(raw.text.str.contains(r"^\s*[0-9]{16,}\s*$").any())
    if raw.plain is None:
        return False
    if np.fmin.reduce(values) >= 1e9 and raw.text.str.starts_with("+").all():
        return True  # Telephone numbers.
    padded = int(raw.text.filter(raw.text < "1").str.contains("^ *0[0-9]+ *$").sum())
    if not padded:
        return False
    lengths = raw.text.filter(pl.Series(~np.isnan(values))).str.strip_chars().str.len_bytes()
    # One value may have overflowed the width, and it is the one that matters.
    if lengths.quantile(0.01, "higher") == lengths.quantile(0.99, "lower"):
        return not roles.is_padded_measurement(raw.cells.name, values)
    return 20 * padded >= len(lengths)


def _levels(raw: RawColumn, spec: ColumnSchema, choice: Choice) -> tuple[str, ...]:
    found = raw.categories(replace(spec, levels=choice.levels))
    if choice.asymmetric:
        return roles.absent_then_present(spec.name, found.levels, found.counts, choice.present)
    if spec.role == "binary" and len(found.levels) > 2:
        raise AloofError(
            f"{spec.name!r} can't be binary: it holds {listing(found.levels)}. Make it categorical."
        )
    if spec.role != "ordinal":
        return found.levels
    if not choice.levels and (raw.is_typed_number or _holds_numbers(raw, spec, [])):
        return found.levels  # Which are sorted by value.
    if unranked := encode(raw.text, found, replace(spec, levels=choice.levels))[1]:
        raise AloofError(
            f"The ordinal column {spec.name!r} holds {listing(unranked)}, with no rank. Give all "
            f"its levels, lowest first: --ordinal {spec.name + '=low<middle<high'!r}."
        )
    return choice.levels


def apply(raw: RawColumn, spec: ColumnSchema, notes: list[Message]) -> Column:
    """Parse the cells as `spec` says. A column that isn't compared is parsed only on demand."""
    if spec.role == "date":
        notes += _stray_date_notes(raw, spec)
    if not spec.used:
        return Column(**vars(spec), load=partial(_unused_values, raw, spec))
    if spec.kind == "text":
        spec, values = _apply_levels(raw, spec, notes)
        return Column(**vars(spec), load=partial(Parsed, values))
    values, bad = _parse(raw, spec)
    if spec.unit == "%" or (not raw.is_plain and raw.survey.unit == "%"):
        values = _infer_percents(raw, spec, values, notes)
    if len(bad):
        what = f"{spec.kind}s" + (f" in {spec.unit}" if spec.unit else "")
        if len(bad) > 1 and np.isnan(values).all():
            raise AloofError(
                "nothing-readable",
                "{column!r} should hold {what}, but holds {cells}. Check that the columns are the "
                "right ones, or give this one another role.",
                column=spec.name,
                what=what,
                cells=_list_cells(raw, bad),
            )
        notes.append(
            Message(
                "unreadable-cells",
                "{column!r} holds {what}, so these count as missing: {cells}.",
                column=spec.name,
                what=what,
                cells=_list_cells(raw, bad),
            )
        )
    return Column(**vars(spec), load=partial(Parsed, values, bad))


def _list_cells(raw: RawColumn, rows: Integers) -> Listing:
    texts = column_text(raw.cells.gather(rows[:5]))
    cells = [
        Message("cell", "{text} in row {row}", text=quote(text), row=Row(int(row)))
        for text, row in zip(texts, rows, strict=False)
    ]
    return Listing(cells, total=len(rows))


def _stray_date_notes(raw: RawColumn, spec: ColumnSchema) -> list[Message]:
    """Dates are not compared, or all of next month's rows would be odd. So name the wild ones."""
    rows = _NO_ROWS
    if spec.kind == "number":
        rows = stray_days(days_of_numbers(raw.numbers(spec)[0]))
    elif spec.kind != "time" and raw.cells.dtype in (pl.String, pl.Date, pl.Datetime):
        rows = stray_dates(raw.cells, spec.date_order)
    if not len(rows):
        return []
    return [
        Message(
            "stray-dates",
            "Check the dates in {column!r} that are impossible or far from the rest: {cells}.",
            column=spec.name,
            cells=_list_cells(raw, rows),
        )
    ]


def _infer_percents(
    raw: RawColumn, spec: ColumnSchema, values: Floats, notes: list[Message]
) -> Floats:
    """A spreadsheet stores 12% as 0.12, and a person may type it as 12.

    Cells that are written unlike the rest of their column take the reading that fits its size.
    """
    has_sign = raw.text.str.contains("%", literal=True).fill_null(False).to_numpy()
    unlike = (has_sign != (spec.unit == "%")) & (np.abs(values) > 0)
    if not unlike.any():
        return values
    factor, size = 100 if spec.unit == "%" else 0.01, usual_size(values[unlike])
    are_fractions = spec.size > 0 and (
        size < spec.size / 10 if factor > 1 else size > spec.size * 10
    )
    notes.append(
        Message(
            "mixed-percents",
            "{column!r} has come both with and without percent signs. By the sizes of its "
            "numbers, 12% was taken to equal {number}.",
            column=spec.name,
            number=0.12 if are_fractions else 12,
        )
    )
    # Rounded, because 0.07 * 100 is not quite 7.
    return np.where(unlike, np.round(values * factor, 12), values) if are_fractions else values


def _parse(raw: RawColumn, spec: ColumnSchema) -> tuple[Floats, Integers]:
    if spec.kind == "number":
        return raw.numbers(spec)
    is_typed = raw.cells.dtype in (pl.Date, pl.Datetime, pl.Time)
    values = parse_moments(
        raw.cells if is_typed else raw.text, spec.kind, spec.date_order, spec.time_zone
    )
    rows = np.flatnonzero(np.isnan(values))
    cells = raw.text.gather(rows).fill_null("")
    return values, rows[np.array([not (is_gap(c) or c in spec.na_values) for c in cells], bool)]


def _unused_values(raw: RawColumn, spec: ColumnSchema) -> Parsed:
    """Text is hashed, except that an unknown column may turn out to hold numbers."""
    if spec.role != "id" and spec.kind != "text":
        return Parsed(*_parse(raw, spec))
    if spec.role == "ignored" and (raw.is_typed_number or raw.is_plain):
        return Parsed(*raw.numbers(spec))
    values = np.full(len(raw.cells), np.nan)
    if spec.kind == "number":
        numbers, bad = raw.numbers(spec)
        is_long = np.abs(numbers) >= FIRST_HASH
        if not (len(bad) or is_long.any()):
            return Parsed(numbers)
        values = np.where(is_long, np.nan, numbers)
    text = raw.text.str.strip_chars()
    text = text.set(text.is_in(list(missing_spellings(spec))).fill_null(False), None)
    values = np.where(np.isnan(values), hash_texts(text), values)
    return Parsed(values, text_of=partial(_text_with, values, text))


def _text_with(values: Floats, text: pl.Series, value: float) -> str | None:
    row = int((values == value).argmax())
    return text[row] if values[row] == value else None


def _apply_levels(
    raw: RawColumn, spec: ColumnSchema, notes: list[Message]
) -> tuple[ColumnSchema, Floats]:
    found = raw.categories(spec)
    values, unseen = encode(raw.text, found, spec)
    if merged := [text for text in found.merged() if not text[-1:].isdigit()]:
        notes.append(
            Message(
                "spellings-merged",
                "In {column!r}, {spellings} counted as another spelling of the same category. "
                "`match_case` keeps them apart.",
                column=spec.name,
                spellings=Listing(sorted(map(quote, merged))),
            )
        )
    if not unseen:
        return spec, values
    is_new = values >= len(spec.levels)
    is_closed = spec.role == "ordinal" or spec.asymmetric
    notes.append(
        Message(
            "new-categories",
            "{column!r} has new categories in {count:,} of the rows: {categories}."
            + (" They have no place among its levels, so they count as missing." * is_closed),
            column=spec.name,
            count=Tally(is_new.sum()),
            categories=Listing(sorted(map(quote, unseen))),
        )
    )
    if is_closed:
        return spec, np.where(is_new, np.nan, values)
    return replace(spec, levels=spec.levels + unseen), values
