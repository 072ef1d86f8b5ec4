"""Results for a reader, or as JSON. Users' text is always `Text`, so Rich reads no markup in it."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import click
import numpy as np
from rich import box
from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from aloof.cli.flags import for_terminal, printable
from aloof.report.summary import describe_columns, describe_run, spell_number, spell_pairs
from aloof.runtime.messages import count_of, share_of

if TYPE_CHECKING:
    from aloof.model.run import Run
    from aloof.table import Table

_WIDEST_CELL = 28
_WIDTH_WITHOUT_TERMINAL = 120


class Listed(NamedTuple):
    row: int
    label: str
    score: float
    is_outlier: bool
    reason: str
    group: str


def show_result(
    result: "Run", source: str, count: int, as_json: bool, files: list[str], to_stderr: bool
) -> None:
    """The finding, the oddest rows, what they were compared on, and the notes."""
    summary = result.summary(as_flags=True) if as_json else result.facts()
    ranked = result.ranked(min(count, summary["outliers"] or 3))
    seen = zip(
        ranked.tolist(),
        result.scored.scores_of(ranked).tolist(),
        result.labelled(ranked),
        strict=True,
    )
    rows = [
        Listed(
            row,
            label or f"row {row + 1}",
            score,
            score > result.threshold,
            own.reason,
            own.group or "",
        )
        for row, score, (own, label) in seen
    ]
    if as_json:
        summary["highest"] = [
            {"row": row + 1, "label": label, "score": score, "is_outlier": flag, "reason": reason}
            for row, label, score, flag, reason, _ in rows
        ]
        return _print_json(summary)

    console = _console(to_stderr)
    console.print(_finding(summary, source))
    if rows:
        console.print()
        if not summary["outliers"]:
            console.print("The highest scores, none of them above the threshold:")
        _print_grid(console, _oddest_rows(rows, result.model.selection.row_options.by))
        if summary["outliers"] > len(rows):
            more = summary["outliers"] - len(rows)
            console.print(f"... and {more:,} more. --show N lists more, and -o FILE writes all.")
    console.print()
    _print_grid(console, _facts(describe_run(summary)))
    _print_notes(console, result.notes)
    if files:
        console.print(Text(printable(f"Wrote {' and '.join(files)}.")))
    return None


def _finding(summary: Mapping[str, Any], source: str) -> Text:
    count, rows = summary["outliers"], summary["rows"]
    found = count_of(count, "outlier") if count else "No outliers"
    share = f" ({share_of(count, rows)})" if count else ""
    where = "standard input" if source == "-" else printable(source)
    return Text.assemble((found, "bold"), f" in the {count_of(rows, 'row')} of {where}{share}.")


def _oddest_rows(rows: list["Listed"], by: Sequence[str] | None) -> Grid:
    """Each row's number, label, score and group, then its reason, which alone may wrap."""
    numbers, labels, scores, _, reasons, groups = zip(*rows, strict=True)
    columns = [("Row", [f"{row + 1:,}" for row in numbers], True)]
    if any(label != f"row {row + 1}" for row, label in zip(numbers, labels, strict=True)):
        columns.append(("Label", list(labels), False))
    columns.append(("Score", [spell_number(score, 3) for score in scores], True))
    if by:
        columns.append((" / ".join(by), list(groups), False))

    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for title, _, is_number in columns:
        justify: Any = "right" if is_number else "left"
        grid.add_column(
            Text(printable(title)), justify=justify, max_width=_WIDEST_CELL, no_wrap=True
        )
    grid.add_column("Reason", overflow="fold")
    for line in zip(*(cells for _, cells, _ in columns), reasons, strict=True):
        grid.add_row(*(Text(printable(cell)) for cell in line))
    return grid


def show_table(table: "Table", source: str, as_json: bool) -> None:
    """How the file was read, and each column's role, gaps and values."""
    described = describe_columns(table)
    if as_json:
        roles = {column.name: column.role for column in table.columns}
        return _print_json(
            {"rows": table.row_count, "columns": roles, "column_details": described}
            | {"reading": table.reading, "notes": list(map(str, table.notes))}
        )

    console = _console()
    size = f"{table.row_count:,} rows, {len(table.columns):,} columns"
    console.print(Text.assemble((printable(source), "bold"), f": {size}"))
    _print_grid(console, _facts({"Read as": spell_pairs(table.reading)}))
    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for title in ("Column", "Role", "Why", "Missing", "Values"):
        grid.add_column(title, justify="right" if title == "Missing" else "left", overflow="fold")
    for column in described:
        grid.add_row(*(Text(printable(str(cell or ""))) for cell in column.values()))
    _print_grid(console, grid)
    _print_notes(console, [note.spell(as_flags=True) for note in table.notes])
    return None


def show_methods(as_json: bool) -> None:
    from aloof.methods import METHODS
    from aloof.model.options import DEFAULT_METHOD
    from aloof.runtime.options import declared_options

    described: dict[str, dict[str, Any]] = {
        name: {
            "finds": kind.finds,
            "cost": kind.cost,
            "options": {option: field.default for option, field in declared_options(kind).items()},
            "citation": kind.citation,
        }
        for name, kind in METHODS.items()
    }
    if as_json:
        return _print_json(described)
    console = _console()
    for name, method in described.items():
        flags = " ".join("--" + option.replace("_", "-") for option in method["options"])
        console.print(Text.assemble((name, "bold"), " (the default)" * (name == DEFAULT_METHOD)))
        facts = {"Finds": method["finds"], "Cost": method["cost"], "Options": flags}
        facts["Source"] = method["citation"]
        _print_grid(console, _facts({f"  {title}": text for title, text in facts.items()}))
        console.print()
    return None


def _console(to_stderr: bool = False) -> Console:
    console = Console(stderr=to_stderr, highlight=False, markup=False, emoji=False)
    if not console.is_terminal:
        console.width = max(console.width, _WIDTH_WITHOUT_TERMINAL)
    return console


def _facts(facts: Mapping[str, str]) -> Grid:
    grid = Grid.grid(padding=(0, 2))
    grid.add_column(style="dim", no_wrap=True)
    grid.add_column(overflow="fold")
    for title, text in facts.items():
        if text:
            grid.add_row(title, Text("\n".join(map(printable, text.split("\n")))))
    return grid


def _print_grid(console: Console, grid: Grid) -> None:
    """Without the spaces that Rich pads each line with."""
    for segments in console.render_lines(grid, pad=False):
        line = Text.assemble(*((segment.text, segment.style or "") for segment in segments))
        line.rstrip()
        console.print(line)


def _print_notes(console: Console, notes: Iterable[Any]) -> None:
    for note in notes:
        console.print(Text.assemble(("Note: ", "yellow"), for_terminal(note)), soft_wrap=True)


def _print_json(value: Any) -> None:
    click.echo(json.dumps(_strict(value), indent=2, default=str))


def _strict(value: Any) -> Any:
    """JSON has neither NumPy's types nor infinity."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(name): _strict(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
