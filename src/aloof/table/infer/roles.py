"""Give each column a role: its own guess, revised by the other columns and by the user's word."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from aloof.messages import Message, Option
from aloof.table.infer.codes import follows
from aloof.table.infer.kinds import KINDS, Guess
from aloof.table.infer.kinds.date import counted_in
from aloof.table.infer.kinds.number import is_0_or_1
from aloof.table.infer.kinds.text import guess_for_codes, has_few_spellings, repeats
from aloof.table.infer.overrides import Choice
from aloof.table.infer.raw import RawColumn
from aloof.table.options import USED_ROLES
from aloof.table.schema import ColumnSchema
from aloof.table.spellings import listing
from aloof.table.vectors import vector_length

_MOST_PARTNERS = 30


def guess_column(raw: RawColumn, spec: ColumnSchema, notes: list[Message]) -> Guess:
    """What the column's own cells and name say."""
    has_brackets = not raw.is_plain and any("[" in cell for cell in raw.survey.some_cells)
    if (has_brackets or raw.plain is None) and (length := vector_length(raw.sampled.cells)):
        return Guess("text", "vector", f"it holds lists of {length:,} numbers")
    if raw.cells.dtype.is_nested() or raw.cells.dtype in (pl.Binary, pl.Object):
        return Guess("text", "ignored", "it holds lists, records or bytes")
    guesses = (kind.recognise(raw, spec, notes) for kind in KINDS.values())
    return next(guess for guess in guesses if guess)


def revised(
    raws: Sequence[RawColumn], specs: Sequence[ColumnSchema], guesses: Sequence[Guess]
) -> list[Guess]:
    """Numbers that only look like codes are measurements if they follow one, or if none is left."""
    columns = list(zip(raws, specs, guesses, strict=True))
    if not any(guess.by_values_alone for guess in guesses):
        return list(guesses)
    measured = [(raw, spec, g) for raw, spec, g in columns if g.role == "numeric"]
    dated = [(raw, spec, g) for raw, spec, g in columns if g.kind == "date"]
    partners = [
        KINDS[guess.kind].parse(raw.sampled, _with_kind(spec, guess)).values
        for raw, spec, guess in sorted(measured + dated, key=lambda c: c[1].name)[:_MOST_PARTNERS]
    ]
    return [
        Guess("number", "numeric", "it holds numbers", doubtful=True)
        if guess.by_values_alone
        and (not measured or follows(raw.sampled.numbers(spec).values, partners))
        else guess
        for raw, spec, guess in columns
    ]


def with_role(raw: RawColumn, spec: ColumnSchema, guess: Guess, choice: Choice) -> ColumnSchema:
    """Complete `spec`, which has the column's name and decimal mark."""
    if choice.role:
        may_count_time = choice.role == "date" and guess.kind in ("number", "text")
        if may_count_time and (unit := counted_in("date", raw.sampled_numbers(spec))):
            guess = replace(guess, kind="date", unit=unit)
        guess = replace(guess, role=choice.role, reason=choice.reason)
    elif choice.wanted and guess.role not in USED_ROLES | {"constant", "vector", "ignored"}:
        is_text = guess.kind == "text" and not (raw.is_plain or raw.is_typed_number)
        guess = replace(guess, role="categorical" if is_text else "numeric", reason=choice.reason)
    is_shared = guess.role == "id" and (guess.repeats or (choice.role and repeats(raw, spec)))
    guess = replace(guess, repeats=bool(is_shared))
    kind = _kind_for(raw, spec, guess, choice)
    if kind != guess.kind:
        guess = replace(guess, kind=kind, unit=None)
    spec = _with_kind(spec, guess)
    if spec.role == "vector":
        spec = replace(spec, length=vector_length(raw.sampled.cells))
    if choice.asymmetric and spec.used:
        spec = replace(spec, asymmetric=True)
    return KINDS[kind].learn(raw, spec, choice)


def as_last_resort(
    raw: RawColumn, spec: ColumnSchema, guess: Guess, choice: Choice
) -> ColumnSchema:
    """With nothing else to compare, dates, counters and many-level categories are the data."""
    is_data = guess.role in ("id", "date") and (guess.kind != "text" or guess.repeats)
    if is_data and not choice.role and (guess.kind != "text" or has_few_spellings(raw)):
        choice = replace(choice, wanted=True, reason="there is nothing else to use")
    return with_role(raw, spec, guess, choice)


def _with_kind(spec: ColumnSchema, guess: Guess) -> ColumnSchema:
    is_number = guess.kind == "number"
    return replace(
        spec,
        kind=guess.kind,
        role=guess.role,
        reason=guess.reason,
        repeats=guess.repeats,
        unit=spec.unit if is_number else guess.unit or "",
        decimal=spec.decimal if guess.kind != "text" else "",
    )


def _kind_for(raw: RawColumn, spec: ColumnSchema, guess: Guess, choice: Choice) -> str:
    """How the cells must be read to serve in their role."""
    if guess.role == "numeric":
        is_count = guess.kind == "date" and guess.unit not in ("", "YYYYMMDD")
        return "number" if guess.kind == "text" or is_count else guess.kind
    if guess.role == "binary":
        is_flag = guess.kind == "number" and choice.present in ("", "1")
        return "number" if is_flag and is_0_or_1(raw.numbers(spec).values) else "text"
    if guess.role in USED_ROLES or guess.repeats:
        return "text"
    if guess.role == "id" and guess.kind != "number":
        return "text"
    return guess.kind


def doubt_notes(
    raws: Sequence[RawColumn], specs: Sequence[ColumnSchema], guesses: Sequence[Guess]
) -> list[Message]:
    """Name the whole numbers whose role rests on thin evidence, with the option that changes it."""
    doubtful = [
        (r, s)
        for r, s, g in zip(raws, specs, guesses, strict=True)
        if g.doubtful and s.reason == g.reason
    ]
    notes = []
    if names := [spec.name for _, spec in doubtful if spec.role != "numeric"]:
        notes.append(
            Message(
                "taken-for-codes",
                "The numbers in {columns} were taken for codes. For a column that measures "
                "something, say so with {option}.",
                columns=listing(names, 12),
                option=Option("roles", f"{names[0]}=numeric"),
            )
        )
    for raw, spec in doubtful:
        if spec.role == "numeric":
            role = "id" if guess_for_codes(raw, spec, "codes").role == "id" else "categorical"
            notes.append(
                Message(
                    "may-be-codes",
                    "{column!r} is compared as a measurement. If its numbers are codes, say so "
                    "with {option}.",
                    column=spec.name,
                    option=Option("roles", f"{spec.name}={role}"),
                )
            )
    return notes
