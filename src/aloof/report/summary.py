"""A run and its table in words, which the terminal and the report share."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from aloof.messages import Message, some_of

if TYPE_CHECKING:
    from aloof.table import Column, Table

_MOST_NAMES = 12
# What a finding says better.
_NOTES_OF_KINDS = {
    "unreadable-cells": "unreadable",
    "likely-sentinel": "batch",
    "stray-dates": "unreadable",
}


def describe_run(summary: Mapping[str, Any]) -> dict[str, str]:
    """The method, its settings and the columns, each under a title."""
    details = dict(summary["details"])
    settings = summary["options"] | {name: details.get(name) for name in ("metric", "p", "scale")}
    # A method may report the value that it derived for an option.
    settings |= {name: details[name] for name in settings if name in details}
    facts = {
        "Method": f"{summary['method']} ({spell_pairs(settings)})",
        "Threshold": spell_number(summary["threshold"], 6),
    }
    by = details.pop("by", [])
    if by:
        count = details.pop("groups", None)
        facts["Groups"] = (f"{count:,}, by " if count else "by ") + ", ".join(by)
    rules = sorted(details.pop("rules", ()), key=lambda rule: rule["form"] != "equation")
    facts["Rules"] = "\n".join(rule["rule"] for rule in rules)
    details.pop("series", None)  # A note says what was recognised.
    if algorithm := details.pop("algorithm", None):
        facts["Search"] = f"{algorithm}: {why}" if (why := details.get("reason")) else algorithm
    details.pop("reason", None)
    facts["Found"] = spell_pairs({name: details[name] for name in details if name not in settings})

    roles, compared = summary["columns"], set(summary["compared"])
    facts["Compared"] = _by_role({name: roles[name] for name in summary["compared"]})
    used = {*compared, *by, *summary["places"]}
    checked = {name: roles[name] for name in summary["checked"] if name in roles.keys() - used}
    facts["Also checked"] = _by_role(checked)
    used |= checked.keys()
    facts["Left out"] = _by_role({name: role for name, role in roles.items() if name not in used})
    return facts


def notes_beyond(
    notes: Iterable[Message], findings: Iterable[tuple[str, str | None]]
) -> list[Message]:
    """The notes that say more than findings of these kinds in these columns do."""
    said = {(kind, name) for kind, column in findings for name in (column, None)}
    return [n for n in notes if (_NOTES_OF_KINDS.get(n.code), n.values.get("column")) not in said]


def _by_role(roles: Mapping[str, str]) -> str:
    names: dict[str, list[str]] = {}
    for name, role in roles.items():
        names.setdefault(role, []).append(name)
    return "\n".join(f"{role}: {some_of(named, _MOST_NAMES)}" for role, named in names.items())


def describe_columns(table: "Table", most: int | None = None) -> list[dict[str, Any]]:
    """Each column's role, gaps and values."""
    columns = table.columns[:most]
    extents: Iterable[tuple[float, float, int]] = map(_extent, columns)
    if isinstance(table.cells, np.ndarray) and table.row_count:
        from aloof.stats.columns import ColumnStatistics  # which imports Numba

        # One pass over an array's rows is many times faster than one over each column.
        extents = zip(*ColumnStatistics(table.cells).extent, strict=True)
    return [
        {"name": column.name, "role": column.role, "why": column.reason}
        | _contents(column, table.row_count, *extent)
        for column, extent in zip(columns, extents, strict=False)
    ]


def _has_values(column: "Column") -> bool:
    return column.used or column.role == "date"


def _extent(column: "Column") -> tuple[float, float, int]:
    """The lowest value, the highest and the number of values."""
    values = column.values if _has_values(column) else np.empty(0)
    count = int(np.count_nonzero(~np.isnan(values)))
    return (np.nanmin(values), np.nanmax(values), count) if count else (0.0, 0.0, 0)


def _contents(column: "Column", rows: int, low: float, high: float, count: int) -> dict[str, Any]:
    """The number of gaps, and the levels of a category or the range of a number."""
    text = ""
    if column.levels and column.used:
        text = some_of(column.levels, 4)
    elif count and _has_values(column):
        text = f"{column.show(low)} to {column.show(high)}"
    return {"missing": rows - int(count) if column.used else None, "values": text}


def spell_pairs(values: Mapping[str, Any]) -> str:
    def spell(value: Any) -> str:
        if isinstance(value, float):
            return spell_number(value, 6)
        if isinstance(value, Mapping):
            return f"({spell_pairs(value)})"
        if isinstance(value, list | tuple):
            return f"({some_of([spell(item) for item in value], 6)})"
        return repr(value) if isinstance(value, str) and not value[:1].isalnum() else str(value)

    return ", ".join(
        f"{name.replace('_', ' ')} {spell(value)}"
        for name, value in values.items()
        if value is not None
    )


def spell_number(value: float, digits: int) -> str:
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e9 else f"{value:.{digits}g}"
