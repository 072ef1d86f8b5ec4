"""Tables and notes for a reader. Users' text is always `Text`, so Rich reads no markup in it."""

import json
import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import click
import numpy as np
from rich import box
from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from aloof.cli.flags import for_terminal, printable
from aloof.messages import Message
from aloof.report.summary import describe_columns, spell_pairs

if TYPE_CHECKING:
    from aloof.table import Table

_WIDEST_CELL = 28
_WIDTH_WITHOUT_TERMINAL = 120


def print_columns(
    console: Console, columns: Mapping[str, Sequence[str]], numbers: Collection[str]
) -> None:
    """A table of which only the last column may wrap."""
    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    *narrow, last = columns
    for title in narrow:
        justify: Any = "right" if title in numbers else "left"
        grid.add_column(title, justify=justify, max_width=_WIDEST_CELL, no_wrap=True)
    grid.add_column(last, overflow="fold")
    for line in zip(*columns.values(), strict=True):
        grid.add_row(*(Text(printable(cell)) for cell in line))
    _print_grid(console, grid)


def print_facts(console: Console, facts: Mapping[str, str]) -> None:
    _print_grid(console, _facts(facts))


def show_table(table: "Table", source: str, as_json: bool) -> None:
    """How the file was read, and each column's role, gaps and values."""
    described = describe_columns(table)
    if as_json:
        roles = {column.name: column.role for column in table.columns}
        return print_json(
            {"rows": table.row_count, "columns": roles, "column_details": described}
            | {
                "reading": table.reading,
                "notes": [note.spell(as_flags=True) for note in table.notes],
            }
            | {"note_codes": [note.code for note in table.notes]}
        )

    console = open_console()
    size = f"{table.row_count:,} rows, {len(table.columns):,} columns"
    console.print(Text.assemble((printable(source), "bold"), f": {size}"))
    _print_grid(console, _facts({"Read as": spell_pairs(table.reading)}))
    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for title in ("Column", "Role", "Why", "Missing", "Values"):
        grid.add_column(title, justify="right" if title == "Missing" else "left", overflow="fold")
    for column in described:
        grid.add_row(*(Text(printable(str(cell or ""))) for cell in column.values()))
    _print_grid(console, grid)
    print_notes(console, table.notes)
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
        return print_json(described)
    console = open_console()
    for name, method in described.items():
        flags = " ".join("--" + option.replace("_", "-") for option in method["options"])
        console.print(Text.assemble((name, "bold"), " (the default)" * (name == DEFAULT_METHOD)))
        facts = {"Finds": method["finds"], "Cost": method["cost"], "Options": flags}
        facts["Source"] = method["citation"]
        _print_grid(console, _facts({f"  {title}": text for title, text in facts.items()}))
        console.print()
    return None


def open_console(to_stderr: bool = False) -> Console:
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


def print_notes(console: Console, notes: Iterable[Message]) -> None:
    for note in notes:
        console.print(Text.assemble(("Note: ", "yellow"), for_terminal(note)), soft_wrap=True)


def print_json(value: Any) -> None:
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
