"""Notes on numbers that probably stand for "no value". Nothing here imports Polars."""

from collections import defaultdict
from collections.abc import Iterable

from aloof.runtime.arrays import Floats
from aloof.runtime.messages import Message, Option
from aloof.stats.missing_codes import find_missing_codes, is_conventional
from aloof.table.spellings import listing


def may_be_sentinel(low: float, high: float) -> bool:
    """Whether a column with these ends deserves a closer look."""
    return (low <= -9 and is_conventional(low)) or (high >= 99 and is_conventional(high))


def sentinel_notes(columns: Iterable[tuple[str, Floats]]) -> list[Message]:
    """One note for each likely sentinel, from each column's name and sorted sample."""
    found: defaultdict[str, list[str]] = defaultdict(list)
    for name, ordered in columns:
        if len(ordered) and may_be_sentinel(ordered[0], ordered[-1]):
            for code in find_missing_codes(ordered):
                if code.is_certain:
                    found[f"{code.value:.10g}"].append(name)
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
