"""Notes on numbers that probably stand for "no value". Nothing here imports Polars."""

from collections import defaultdict
from collections.abc import Iterable

from aloof.messages import Message, Option
from aloof.runtime.arrays import Floats
from aloof.stats.missing_codes import find_missing_codes, is_conventional
from aloof.table.spellings import listing


def may_be_sentinel(low: float, high: float) -> bool:
    """Whether a column with these ends deserves a closer look."""
    return (low <= -9 and is_conventional(low)) or (high >= 99 and is_conventional(high))


def _far_codes(ordered: Floats) -> list[float]:
    """A code such as -9999 need not repeat to be known, if it is far from all else."""
    found = []
    for end in (float(ordered[0]), float(ordered[-1])):
        others = ordered[ordered != end]
        if abs(end) >= 999 and is_conventional(end) and len(others) >= 10:
            low, high = float(others[0]), float(others[-1])
            if max(low - end, end - high) > 3 * (high - low) > 0:
                found.append(end)
    return found


def sentinel_notes(columns: Iterable[tuple[str, Floats]]) -> list[Message]:
    """One note for each likely sentinel, from each column's name and sorted sample."""
    found: defaultdict[str, list[str]] = defaultdict(list)
    for name, ordered in columns:
        if len(ordered) and may_be_sentinel(ordered[0], ordered[-1]):
            codes = [code.value for code in find_missing_codes(ordered) if code.is_certain]
            for code in codes or _far_codes(ordered):
                found[f"{code:.10g}"].append(name)
    notes = []
    for value, names in found.items():
        # A small or positive value may be real in the other columns.
        option = value if float(value) <= -99 else ",".join(f"{name}={value}" for name in names)
        notes.append(
            Message(
                "likely-sentinel",
                "{value} may mean 'no value': it stands apart in {columns}. "
                "{option} treats it as missing.",
                value=value,
                columns=listing(names, 3),
                option=Option("na_values", option),
            )
        )
    return notes
