"""Small phrases that messages share."""

from collections.abc import Sequence
from decimal import Decimal


def count_of(count: int, noun: str) -> str:
    """`1 row`, `2,000 rows`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some_of(names: Sequence[str], most: int = 5) -> str:
    """The first few names, and how many more there are."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def share_of(count: float, total: float = 1) -> str:
    """`12%`, `1.3%`, `0.068%`: two significant digits."""
    return f"{Decimal(f'{100 * count / total:.2g}'):f}%"
