"""Numbers: measurements, zeros and ones, and the digits that are really codes."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from aloof.messages import Message, Option
from aloof.runtime.arrays import Floats
from aloof.table.column import FIRST_HASH, Parsed
from aloof.table.infer import codes
from aloof.table.infer.clues import Clue
from aloof.table.infer.kinds.base import Guess, Kind, list_cells
from aloof.table.infer.kinds.text import guess_for_codes, hashed
from aloof.table.infer.names import Sign, sign_of
from aloof.table.infer.numbers import BOUND, parse_numbers, usual_decimals, usual_size
from aloof.table.infer.overrides import Choice
from aloof.table.infer.raw import RawColumn
from aloof.table.schema import ColumnSchema
from aloof.table.spellings import is_sign, quote

_MEASURED = Guess("number", "numeric", "it holds numbers")


class Numbers(Kind):
    def recognise(self, raw: RawColumn, spec: ColumnSchema, notes: list[Message]) -> Guess | None:
        if not holds_numbers(raw, spec, notes):
            return None
        ordered = raw.sampled_numbers(spec)
        is_flat = not len(ordered) or (ordered[0] == ordered[-1] and not _is_padded(raw))
        if (is_flat or (ordered[0], ordered[-1]) == (0, 1)) and (guess := _few_values(raw, spec)):
            return guess
        if spec.unit or not codes.is_whole(ordered):
            return replace(_MEASURED, doubtful=sign_of(spec.name) is Sign.CODE)  # As in 250.01.
        if reason := _spelled_as_codes(raw, ordered):
            return guess_for_codes(raw, spec, reason)
        if _are_lettered(raw):
            return replace(
                guess_for_codes(raw, spec, "its cells are codes, such as 1E2"), doubtful=True
            )
        is_padded = _is_padded(raw)
        verdict = codes.judge(spec.name, ordered, raw.sample, is_padded)
        if not verdict.is_code:
            return replace(_MEASURED, doubtful=verdict.doubtful)
        guess = guess_for_codes(raw, spec, verdict.reason)
        is_named = sign_of(spec.name) in (Sign.KIND, Sign.NUMBERED)
        is_number = guess.role == "id" and not (guess.repeats or is_padded)
        return replace(
            guess,
            kind="number" if is_number else "text",
            # As a category the column is still compared, and its name has vouched for that.
            doubtful=verdict.doubtful and (guess.role == "id" or not is_named),
            by_values_alone=verdict.by_values_alone,
        )

    def learn(self, raw: RawColumn, spec: ColumnSchema, choice: Choice) -> ColumnSchema:
        ordered = raw.sampled_numbers(spec)
        decimals = usual_decimals(ordered)
        if raw.plain is None or raw.is_plain:
            return replace(spec, decimals=decimals, size=usual_size(ordered))
        if _has_percents(raw, spec):  # The size is that of the cells that are written as usual.
            sampled = raw.sampled
            ordered = np.sort(sampled.numbers(spec).values[~_are_unlike(sampled, spec)])
            decimals = usual_decimals(ordered)
        is_money = spec.unit != "%" and is_sign(spec.unit)
        return replace(
            spec,
            size=usual_size(ordered),
            decimals=2 if decimals == 1 and is_money else decimals,
            thousands=raw.survey.thousands(spec.decimal),
            unit_last=raw.survey.unit_last,
        )

    def adapt(
        self, raw: RawColumn, spec: ColumnSchema, choice: Choice, notes: list[Message]
    ) -> ColumnSchema:
        if spec.used and _has_percents(raw, spec):
            spec = replace(spec, percent_factor=_percent_factor(raw, spec, notes))
        elif spec.percent_factor != 1:
            spec = replace(spec, percent_factor=1)
        return super().adapt(raw, spec, choice, notes)

    def parse(self, raw: RawColumn, spec: ColumnSchema) -> Parsed:
        values, bad, _ = parsed = raw.numbers(spec)
        if spec.role == "id":  # Such as C536379 among invoice numbers, or too many digits.
            is_long = np.abs(values) >= FIRST_HASH
            has_text = len(bad) or is_long.any()
            return hashed(raw, spec, np.where(is_long, np.nan, values)) if has_text else parsed
        if spec.percent_factor == 1:
            return parsed
        scaled = np.round(values * spec.percent_factor, 12)  # 0.07 * 100 is not quite 7.
        return Parsed(np.where(_are_unlike(raw, spec), scaled, values), bad)

    def remark(self, raw: RawColumn, spec: ColumnSchema, values: Floats) -> list[Message]:
        bounds = [cell for cell in raw.odd_spellings if re.search(BOUND, cell)]
        if not bounds:
            return []
        is_bound = raw.text.is_in(bounds).fill_null(False).to_numpy()
        rows = np.flatnonzero(is_bound & ~np.isnan(values))
        if not len(rows):
            return []
        return [
            Message(
                "bounds",
                "In {column!r}, a bound counts as the number at that bound: {cells}.",
                column=spec.name,
                cells=list_cells(raw, rows),
            )
        ]


def holds_numbers(raw: RawColumn, spec: ColumnSchema, notes: list[Message]) -> bool:
    """Whether the cells are numbers with a few bad ones, rather than codes with some digits."""
    if raw.is_typed_number or raw.is_plain:
        return True
    if raw.plain is None or not (raw.survey.share or raw.survey.cells == ()):
        return False
    sampled = raw.sampled
    values, bad, _ = sampled.numbers(spec)
    is_good = ~np.isnan(values)
    if not len(bad):
        return bool(is_good.any() or raw.survey.share > 0.5)
    good, distinct = int(is_good.sum()), len(np.unique(values[is_good]))
    words = sampled.text.gather(bad).n_unique()
    if distinct <= 10 and len(bad) > max(2 * words, codes.WRONG_SHARE * good):
        return False  # Levels such as 1, 2, 3 and other.
    if good > len(bad) <= max(1, len(values) / 10) or (words <= 3 and distinct > 10):
        return 4 * good >= len(bad)
    if good > len(bad) and sign_of(spec.name) in (Sign.MEASURE, Sign.NONE):
        notes.append(
            Message(
                "taken-for-text",
                "{column!r} is taken for text, because many of its cells are no numbers, such as "
                "{cell} in row {row}. {option} treats those as missing.",
                column=spec.name,
                cell=quote(cell := sampled.text[int(bad[0])]),
                row=raw.row_of(cell),
                option=Option("roles", f"{spec.name}=numeric"),
            )
        )
    return False


def is_0_or_1(values: Floats) -> bool:
    return bool(((values == 0) | (values == 1) | np.isnan(values)).all())


def _few_values(raw: RawColumn, spec: ColumnSchema) -> Guess | None:
    """One other value anywhere in the column overturns these."""
    values = raw.numbers(spec).values
    low, high = (float(end.reduce(values, initial=np.nan)) for end in (np.fmin, np.fmax))
    if np.isnan(low):
        return Guess("number", "constant", "it has no values")
    if low == high and abs(low) < FIRST_HASH:
        return Guess("number", "constant", "it has one value")
    if (low, high) == (0, 1) and is_0_or_1(values):
        return Guess("number", "binary", "it holds only 0 and 1")
    return None


def _spelled_as_codes(raw: RawColumn, ordered: Floats) -> str:
    """A reason, if nobody would write a measurement so."""
    median = ordered[len(ordered) // 2] if len(ordered) else 0
    if raw.cells.dtype.is_float() or median < 1e9:
        return ""
    too_long = "its numbers are too long to be measurements"
    if raw.is_typed_number:
        return too_long if median >= 1e15 else ""
    text = raw.sampled.text.drop_nulls()
    if 2 * text.str.contains(r"^\s*[0-9]{16,}\s*$").sum() > len(ordered):
        return too_long
    return "it holds telephone numbers" if text.str.starts_with("+").sum() > 0.9 * len(text) else ""


def _are_lettered(raw: RawColumn) -> bool:
    """Whether the E in 1E2 is a letter. A program would write 1E+02, and a person 100."""
    if raw.plain is None or not any("E" in cell for cell in raw.sampled.text.head(20) if cell):
        return False
    cells = raw.sampled.text.drop_nulls()
    are_most = 2 * cells.str.contains("^[0-9]+E[0-9]+$").sum() > len(cells)
    return are_most and cells.str.contains("E[0-2]$").any()


def _is_padded(raw: RawColumn) -> bool:
    """Whether zeros stand before the digits, in more cells than a slip would explain."""
    if raw.plain is None:
        return False
    text = raw.sampled.text
    low = text.filter((text < "1") & (text != "0"))
    padded = int(low.str.contains("^ *0[0-9]+ *$").sum()) if len(low) > 1 else 0
    if padded < 2:
        return False
    lengths = text.drop_nulls().str.strip_chars().str.len_bytes()
    return bool(
        20 * padded >= len(lengths) or (lengths == lengths.median()).sum() > 0.95 * len(lengths)
    )


def _has_percents(raw: RawColumn, spec: ColumnSchema) -> bool:
    if spec.unit or raw.plain is None or raw.is_plain:
        return spec.unit == "%"
    raw.numbers(spec)
    return any("%" in cell for cell in raw.odd_spellings)


def _are_unlike(raw: RawColumn, spec: ColumnSchema) -> np.ndarray:
    """The cells that have a percent sign where the column has none, or the other way round."""
    has_sign = raw.text.str.contains("%", literal=True).fill_null(False)
    return has_sign.to_numpy() != (spec.unit == "%")


def _percent_factor(raw: RawColumn, spec: ColumnSchema, notes: list[Message]) -> float:
    """A spreadsheet stores 12% as 0.12, and a person may type it as 12.

    Cells that are written unlike the rest of their column take the reading that fits its size.
    """
    unlike = raw.sampled.numbers(spec).values[_are_unlike(raw.sampled, spec)]
    size = usual_size(np.sort(unlike))
    if not size and raw.cells.dtype == pl.String:
        clue = Clue.NO_PERCENT_SIGN if spec.unit == "%" else Clue.PERCENT_SIGN
        size = usual_size(parse_numbers(clue.first_cells(raw.text), spec)[0])
    if not size:
        return 1
    factor = 100 if spec.unit == "%" else 0.01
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
    return factor if are_fractions else 1
