"""Text: categories, the IDs of rows and of things that many rows share, and remarks."""

import re
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from aloof.errors import AloofError
from aloof.messages import Listing, Message, Option, Tally
from aloof.runtime.arrays import Floats, Integers
from aloof.table.categories import (
    Categories,
    absent_then_present,
    encode,
    find_categories,
    missing_spellings,
)
from aloof.table.column import FIRST_HASH, Column, Parsed
from aloof.table.infer.clues import MOST_SPELLINGS
from aloof.table.infer.codes import WRONG_SHARE
from aloof.table.infer.hashes import TextFinder, hash_texts
from aloof.table.infer.kinds.base import Guess, Kind
from aloof.table.infer.names import REMARKS, Sign, sign_of, words_of
from aloof.table.infer.overrides import Choice
from aloof.table.infer.raw import RawColumn
from aloof.table.schema import ColumnSchema
from aloof.table.spellings import fold, is_gap, listing, quote, read_number

# With more levels than this, few rows have enough neighbours in their own level, and the column
# would decide every Gower distance. A column that is named as an ID needs fewer still.
_MOST_CATEGORIES, _MOST_NAMED_AS_IDS = 100, 20
_MOST_LEVELS = 1000  # With the rare ones, such as typing errors.
_MOST_NAMES = 2000  # Kept of an ID that repeats.


class Texts(Kind):
    def recognise(self, raw: RawColumn, spec: ColumnSchema, notes: list[Message]) -> Guess:
        guess = guess_for_codes(raw, spec)
        if guess.role == "constant" or sign_of(spec.name) is Sign.ID:
            return guess
        counts = _sampled_counts(raw, spec)
        if raw.cells.dtype in (pl.Categorical, pl.Enum) and 2 < len(counts) <= 20:
            return Guess("text", "categorical", "it is declared as a category")
        examples = sorted(_counted(raw))[:: len(counts) // 100 + 1]
        words = np.mean([_words_in(text) for text in examples if not is_gap(text)] or [0])
        is_named = words_of(spec.name)[-1] in REMARKS
        is_sparse = 2 * counts.sum() < len(raw.sample.rows)
        is_varied = guess.role == "id" and (words >= 10 or not guess.repeats)
        is_prose = is_named and words >= 4 and not guess.repeats
        if is_prose or ((is_named or words >= 4) and (is_sparse or is_varied)):
            return Guess("text", "text", "it holds remarks")
        return guess

    def learn(self, raw: RawColumn, spec: ColumnSchema, choice: Choice) -> ColumnSchema:
        if spec.used:
            return replace(spec, levels=_levels(raw, spec, choice))
        return replace(spec, levels=_commonest(raw, spec)) if spec.repeats else spec

    def adapt(
        self, raw: RawColumn, spec: ColumnSchema, choice: Choice, notes: list[Message]
    ) -> ColumnSchema:
        if not spec.used or spec.role == "ordinal" or spec.asymmetric:
            return spec
        # New categories are numbered here, so that all batches number them alike.
        unseen = _categories(raw, spec).unseen(spec) if has_few_spellings(raw) else ()
        return (
            replace(spec, levels=spec.levels + unseen, new_levels=len(unseen)) if unseen else spec
        )

    def parse(self, raw: RawColumn, spec: ColumnSchema) -> Parsed:
        if spec.repeats:
            return _levels_or_hashes(raw, spec)
        if spec.role != "ignored":
            return hashed(raw, spec)
        # A column that the model doesn't know may turn out to hold numbers, such as coordinates.
        if raw.is_typed_number or raw.is_plain:
            numbers = raw.numbers(spec).values
            if not (is_long := np.abs(numbers) >= FIRST_HASH).any():
                return Parsed(numbers)
            return hashed(raw, spec, np.where(is_long, np.nan, numbers))
        return hashed(raw, spec, None if raw.plain is None else raw.plain.to_numpy())

    def read(self, raw: RawColumn, spec: ColumnSchema, notes: list[Message]) -> Column:
        if not spec.used:
            return super().read(raw, spec, notes)
        found = _categories(raw, spec)
        values, unseen = encode(raw.distinct, found, spec)
        if merged := [text for text in found.merged(spec) if not text[-1:].isdigit()]:
            notes.append(
                Message(
                    "spellings-merged",
                    "In {column!r}, {spellings} counted as another spelling of the same "
                    "category. `match_case` keeps them apart.",
                    column=spec.name,
                    spellings=Listing(sorted(map(quote, merged))),
                )
            )
        fitted = len(spec.levels) - spec.new_levels
        if new := spec.levels[fitted:] + unseen:
            is_new = values >= fitted
            notes.append(_new_categories(spec, new, int(is_new.sum())))
            if spec.role == "ordinal" or spec.asymmetric:
                values = np.where(is_new, np.nan, values)
            else:
                spec = replace(spec, levels=spec.levels + unseen)
        return Column(**vars(spec), load=partial(Parsed, values))


def guess_for_codes(raw: RawColumn, spec: ColumnSchema, why: str = "") -> Guess:
    """A category, an ID that repeats or a plain ID. `why` is why its digits are no measurement."""
    sign, counts = sign_of(spec.name), _sampled_counts(raw, spec)
    filled = counts.sum() / raw.sample.share
    is_id = sign is Sign.ID or (why and sign not in (Sign.CODE, Sign.KIND))
    most = min(max(10, filled / 2), _MOST_NAMED_AS_IDS if is_id else _MOST_CATEGORIES)
    why = why or ("its name says so" if sign is Sign.ID else "")
    # The rarest levels may be typing errors.
    common = np.searchsorted(counts.cumsum(), (1 - WRONG_SHARE) * counts.sum()) + 1
    is_unique = len(counts) == counts.sum() > 2 and raw.sample.share == 1
    if common <= most and not is_unique and has_few_spellings(raw):
        distinct = len(_categories(raw, spec).names)
        if distinct < 2:
            return Guess("text", "constant", "it has one value" if distinct else "it has no values")
        if distinct <= _MOST_LEVELS and not (is_id and 2 * distinct > filled):
            reason = f"it has {distinct:,} different {'codes' if why else 'values'}"
            return Guess("text", "binary" if distinct == 2 else "categorical", reason)
    if repeats(raw, spec):
        reason = why or "its values are too many to be categories"
        return Guess("text", "id", f"{reason}; many rows share each", repeats=True)
    return Guess("text", "id", why or "its values seldom repeat")


def repeats(raw: RawColumn, spec: ColumnSchema) -> bool:
    """Whether most rows share their value with another. The commonest may be a placeholder."""
    counts = _sampled_counts(raw, spec)
    counts = counts[1:] if len(counts) > 10 else counts
    shared = counts[counts > 1].sum()
    # A row's partner is in the sample only for a share of the rows.
    return bool(shared >= max(0.5 * raw.sample.share * counts.sum(), 4))


def hashed(raw: RawColumn, spec: ColumnSchema, known: Floats | None = None) -> Parsed:
    """The `known` values and, for the other cells that aren't gaps, their hashes."""
    values = np.full(len(raw.cells), np.nan) if known is None else known.copy()
    rows = np.flatnonzero(np.isnan(values))
    text = (raw.text if len(rows) == len(values) else raw.text.gather(rows)).str.strip_chars()
    text = text.set(text.is_in(list(missing_spellings(spec))).fill_null(False), None)
    values[rows] = hash_texts(text)
    return Parsed(values, text_of=TextFinder(values[rows], text))


def _levels_or_hashes(raw: RawColumn, spec: ColumnSchema) -> Parsed:
    places = {fold(level, spec.match_case): place for place, level in enumerate(spec.levels)}
    names, missing = list(map(_name, raw.distinct.spellings)), missing_spellings(spec)
    hashes = hash_texts(names)
    values = [
        np.nan if name in missing else places.get(fold(name, spec.match_case), other)
        for name, other in zip(names, hashes.tolist(), strict=True)
    ]
    return Parsed(raw.distinct.spread(values), text_of=TextFinder(hashes, names))


def _name(spelling: str) -> str:
    """A cell trimmed, and without the decimals of a code that was saved as a float."""
    name = spelling.strip()
    return name[:-2] if name.endswith(".0") and name[:-2].isdigit() else name


def _words_in(text: str) -> float:
    """Chinese and Japanese have no spaces between their words."""
    return max(
        len(text.split()), 0 if text.isascii() else len(re.findall("[\u3040-\u9fff]", text)) / 3
    )


def has_few_spellings(raw: RawColumn) -> bool:
    return len(raw.cells) <= MOST_SPELLINGS or len(raw.distinct.spellings) <= MOST_SPELLINGS


def _categories(raw: RawColumn, spec: ColumnSchema) -> Categories:
    """Of the whole column, with the counts of the sample."""

    def work() -> Categories:
        return find_categories(dict.fromkeys(raw.distinct.spellings, 0) | _counted(raw), spec)

    return raw.remember("categories", work)


def _counted(raw: RawColumn) -> dict[str, int]:
    """Each spelling in the sample, and its count."""
    return raw.remember("counted", raw.sampled.distinct.counts)


def _sampled_counts(raw: RawColumn, spec: ColumnSchema) -> Integers:
    """How often each value is in the sample, the commonest first."""

    def work() -> Integers:
        counts: dict[str, int] = _counted(raw)
        if len(counts) > 5 * _MOST_CATEGORIES:  # Too many however they are spelled.
            missing = missing_spellings(spec)
            counts = {text: count for text, count in counts.items() if text not in missing}
        else:
            is_whole = raw.sampled is raw
            counts = (_categories(raw, spec) if is_whole else find_categories(counts, spec)).counts
        return np.sort(np.fromiter(counts.values(), np.int64))[::-1]

    return raw.remember("counts", work)


def _commonest(raw: RawColumn, spec: ColumnSchema) -> tuple[str, ...]:
    """The commonest spelling of each of the commonest values, sorted.

    A model saves them, so none may single out a row.
    """
    counts, missing = _counted(raw), missing_spellings(spec)
    ranked = sorted(sorted(counts), key=counts.__getitem__, reverse=True)[:_MOST_NAMES]
    shared = (spelling for spelling in ranked if counts[spelling] > 1)
    names = [name for name in map(_name, shared) if name not in missing]
    return tuple(
        sorted(
            {(name if spec.match_case else name.casefold()): name for name in names[::-1]}.values()
        )
    )


def _levels(raw: RawColumn, spec: ColumnSchema, choice: Choice) -> tuple[str, ...]:
    found = _categories(raw, replace(spec, levels=choice.levels))
    if choice.asymmetric:
        return absent_then_present(spec.name, found, choice.present)
    if spec.role == "binary" and len(found.levels) > 2:
        raise AloofError(
            "not-binary",
            "{column!r} can't be binary: it holds {levels}. Make it categorical.",
            column=spec.name,
            levels=listing(found.levels),
        )
    if spec.role != "ordinal" or (not choice.levels and all(map(read_number, found.levels))):
        return found.levels  # Numbers are sorted by value.
    if unranked := encode(raw.distinct, found, replace(spec, levels=choice.levels))[1]:
        raise AloofError(
            "unranked-levels",
            "The ordinal column {column!r} holds {levels}, with no rank. Give all its levels, "
            "lowest first: {option}.",
            column=spec.name,
            levels=listing(unranked),
            option=Option("ordinal", f"{spec.name}=low<middle<high"),
        )
    return choice.levels


def _new_categories(spec: ColumnSchema, unseen: tuple[str, ...], count: int) -> Message:
    values = {
        "column": spec.name,
        "count": Tally(count),
        "categories": Listing(sorted(map(quote, unseen))),
    }
    if spec.role == "ordinal" or spec.asymmetric:
        return Message(
            "unranked-categories",
            "{column!r} has new categories in {count:,} of the rows: {categories}. They have no "
            "place among its levels, so they count as missing.",
            **values,
        )
    return Message(
        "new-categories",
        "{column!r} has new categories in {count:,} of the rows: {categories}.",
        **values,
    )
