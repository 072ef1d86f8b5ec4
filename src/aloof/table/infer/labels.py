"""Choose the fewest columns that say which row is which, with the date if there is one."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from aloof.table.infer.codes import are_years
from aloof.table.infer.kinds import Guess
from aloof.table.infer.names import DATE_PARTS, YEARS, mentions, words_of
from aloof.table.infer.raw import RawColumn
from aloof.table.schema import ColumnSchema

_MOST_CANDIDATES, _MOST_COLUMNS = 8, 3
# The share of rows that may have another's label. An export often has a few rows twice.
_SHARED = 0.05
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class Candidate(NamedTuple):
    raw: RawColumn
    spec: ColumnSchema
    guess: Guess

    @property
    def keys(self) -> NDArray[np.uint64]:
        """For each sampled row, a number that is equal where the cells are."""
        sampled = self.raw.sampled
        if not sampled.is_typed_number:  # Numbers need no Polars: see `RawColumn.distinct`.
            return sampled.remember("hashes", lambda: sampled.cells.hash().to_numpy())
        return sampled.distinct.places.astype(np.uint64)

    @property
    def is_filled(self) -> bool:
        cells = self.raw.sampled.cells
        return 10 * cells.null_count() <= len(cells)


def choose_label(columns: Sequence[Candidate]) -> tuple[str, ...]:
    """The label's columns, or none if nothing says more than a row's number."""
    when = _date_columns(columns)
    ids = [c for c in columns if c.guess.role == "id" and c.is_filled]
    # A name says more than a count, and a column on the left more than one on the right.
    ids = sorted(ids, key=lambda c: (c.guess.repeats, c.raw.is_plain or c.raw.is_typed_number))[
        :_MOST_CANDIDATES
    ]
    alone = next(([c] for c in ids if not c.guess.repeats and _shared([c]) <= _SHARED), None)
    chosen = alone or ([] if when and _shared(when) <= _SHARED else _fewest(ids, columns, when))
    in_order = [c for c in columns if any(c is other for other in chosen)]
    return tuple(c.spec.name for c in [*in_order, *when])


def _fewest(
    ids: list[Candidate], columns: Sequence[Candidate], when: list[Candidate]
) -> list[Candidate]:
    """The columns beside the date. If none are enough, those that do about as well as all."""
    categories = [
        c
        for c in columns
        if c.guess.role in ("categorical", "binary") and c.guess.kind == "text" and c.is_filled
    ]
    candidates = [*ids, *categories][:_MOST_CANDIDATES]
    if not candidates:
        return []
    least = _shared([*candidates, *when])
    if least <= _SHARED or (ids and least <= 0.5):
        # Without an ID, three categories of a small table may tell its rows apart by chance.
        for size in range(1, _MOST_COLUMNS + bool(ids)):
            for chosen in combinations(candidates, size):
                if _shared([*chosen, *when]) <= _SHARED + least * bool(ids):
                    return list(chosen)
    return ids[:1]


def _date_columns(columns: Sequence[Candidate]) -> list[Candidate]:
    """The first date, with its time of day; or else a year, with its month and so on."""
    dated = [c for c in columns if c.guess.role == "date" and c.is_filled]
    dates = [c for c in dated if c.guess.kind == "date"][:1]
    times = [c for c in dated if c.guess.kind == "time"][:1]
    if dates or times:
        return dates if dates and times and _shared(dates) <= _SHARED else dates + times
    numbers = [c for c in columns if c.guess.kind == "number" and c.guess.role != "id"]
    years = [
        c
        for c in numbers
        if mentions(c.spec.name, YEARS)
        and set(words_of(c.spec.name)) <= YEARS | {"id", "fiscal"}  # Not `Year built`.
        and are_years(c.raw.sampled_numbers(c.spec))
    ]
    parts = [c for c in numbers if " ".join(words_of(c.spec.name)) in DATE_PARTS] if years else []
    return [c for c in years[:1] + parts[:3] if c.is_filled]


def _shared(columns: Sequence[Candidate]) -> float:
    """Roughly the share of rows that an earlier row equals in these columns."""
    keys = columns[0].keys
    for column in columns[1:]:
        keys = keys * _MIXER + column.keys
    copies = int(np.count_nonzero(np.diff(np.sort(keys)) == 0))
    # Both rows of a pair are in the sample only for a share of the pairs.
    return copies / len(keys) / columns[0].raw.sample.share
