"""Equations in words."""

import math
from collections.abc import Sequence

from aloof.methods.auto.roles import is_date
from aloof.methods.findings import ColumnInfo

_Terms = Sequence[tuple[float, tuple[int, ...]]]
_PER_DAY = {"days": 1, "weeks": 1 / 7, "hours": 24, "minutes": 1440, "seconds": 86_400}


def significant_digits(number: float) -> int:
    """The digits that it takes to write the number; none for a power of ten."""
    digits = f"{abs(number):.11e}".partition("e")[0].replace(".", "").rstrip("0")
    return 0 if digits == "1" else len(digits)


def expression(terms: _Terms, columns: Sequence[ColumnInfo]) -> str:
    """What the first column of the first term equals, if the terms add up to zero."""
    (lead, (subject, *divisors)), *others = terms
    others = [(-factor / lead, places) for factor, places in others]
    # What all terms share is written once: `quantity x price x (1 - discount)`.
    shared = [place for place in others[0][1] if all(place in term[1] for term in others)]
    size = min(abs(factor) for factor, _ in others)
    if not all(math.isclose(abs(factor), size) for factor, _ in others):
        size = 1.0
    if len(others) == 1 or (not shared and math.isclose(size, 1)):
        text = _sum(others, columns, is_time=is_date(columns[subject]))
        text = f"({text})" if divisors and len(others) > 1 else text
    else:
        inner = [(f / size, tuple(p for p in places if p not in shared)) for f, places in others]
        text = _scaled(size, [*_names(shared, columns), f"({_sum(inner, columns)})"])
    return " / ".join([text, *_names(divisors, columns)])


def _sum(terms: _Terms, columns: Sequence[ColumnInfo], is_time: bool = False) -> str:
    """What is added comes before what is taken away, a date first, and a constant last."""
    parts = []
    for factor, places in terms:
        is_length = is_time and not any(is_date(columns[place]) for place in places)
        text = (_length_of_time if is_length else _scaled)(abs(factor), _names(places, columns))
        parts.append((factor < 0, is_length, not places, sorted(places), text))
    text = " ".join(f"{'-' if part[0] else '+'} {part[-1]}" for part in sorted(parts))
    return text[2:] if text.startswith("+") else "-" + text[2:]


def _names(places: Sequence[int], columns: Sequence[ColumnInfo]) -> list[str]:
    return [columns[place].name + "^2" * (places.count(place) > 1) for place in sorted(set(places))]


def _scaled(factor: float, names: list[str]) -> str:
    product = " x ".join(names)
    if not names:
        return f"{factor:.10g}"
    if math.isclose(factor, 1):
        return product
    is_long = significant_digits(factor) > max(3, significant_digits(1 / factor))
    if is_long or (factor <= 0.01 and significant_digits(1 / factor) <= 1):
        return f"{product} / {1 / factor:.10g}"
    return f"{factor:.10g} x {product}"


def _length_of_time(days: float, names: list[str]) -> str:
    for unit, count in _PER_DAY.items():
        if names and math.isclose(days * count, 1):
            return f"{' x '.join(names)} {unit}"
        if not names and count >= 1 and math.isclose(days * count, round(days * count)):
            return f"{days * count:.0f} {unit[:-1] if round(days * count) == 1 else unit}"
    return f"{_scaled(days, names)} days"
