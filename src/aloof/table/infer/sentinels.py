"""Numbers that probably stand for "no value". Nothing here imports Polars."""

import re
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from aloof.runtime.arrays import Floats
from aloof.runtime.messages import Message, Option
from aloof.table.column import Column
from aloof.table.spellings import listing

_NINES = re.compile(r"-9+(\.9+)?|99+(\.9+)?|-999\.25|-32768|32767|65535")
_ROUND = re.compile(r"-1|-[1-9]00+")


def sentinel_notes(columns: Iterable[Column]) -> list[Message]:
    """One note for each likely sentinel, with the option that makes it missing."""
    found: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for column in columns:
        if column.role == "numeric" and column.kind == "number":
            for value, count in _likely_sentinels(column.values).items():
                found[value][column.name] = count
    notes = []
    for value, counts in found.items():
        # A small or positive value may be real in the other columns.
        everywhere = float(value) <= -99
        option = value if everywhere else ",".join(f"{name}={value}" for name in counts)
        notes.append(
            Message(
                "likely-sentinel",
                "{value} may mean 'no value': it stands apart in {columns}. "
                "{option} treats it as missing.",
                value=value,
                columns=listing(counts, 3),
                option=Option("na_values", option),
            )
        )
    return notes


def may_be_sentinel(low: float, high: float) -> bool:
    """Whether a column with these ends deserves a pass over its values."""
    return ((low == -1 or low <= -9) and _is_round(low)) or (high >= 99 and _is_round(high))


def _is_round(end: float) -> bool:
    spelled = f"{end:.7g}"
    return bool(_NINES.fullmatch(spelled) or _ROUND.fullmatch(spelled))


def _likely_sentinels(values: Floats) -> dict[str, int]:
    """Round values that stand apart at either end, as -200 or 9999 do, and their counts."""
    found = {}
    for end in (np.fmin.reduce(values), np.fmax.reduce(values)):
        if not _is_round(end):
            continue
        spelled = f"{end:.7g}"
        nines = _NINES.fullmatch(spelled)
        rest = values[(values != end) & ~np.isnan(values)]
        count = int(np.count_nonzero(values == end))
        if len(np.unique(rest[:1000])) < 5 or (count < 2 and not (nines and abs(end) >= 999)):
            continue
        low, high = rest.min(), rest.max()
        gap = max(low - end, end - high)
        only_negative = end < 0 <= low and (end < -1 or high > 10 or low > 0)
        if only_negative or gap > high / 2 - low / 2:
            found[spelled] = count
    return found
