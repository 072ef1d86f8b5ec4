"""Write docs/reference.md from the public docstrings. `make docs` runs it."""

import inspect
import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import aloof

PAGE = Path(__file__).parent.parent / "docs" / "reference.md"
INTRODUCTION = """# Reference

Every public name of `aloof`. `make docs` writes this page from the docstrings, which `help` shows
with their examples. On the command line, the option `n_neighbors` is `--n-neighbors`."""
SHARED = """### What they share

They take these parameters by keyword.
The statistical and spatial ones refuse a `metric` or `p`."""
TABLE_LEVEL = ("detect", "Result", "Model", "load", "top_outliers", "AloofError", "AloofWarning")
# The sections that list entries, and what to call one.
ENTRY_TITLES = {
    "Parameters": "Parameter",
    "Other Parameters": "Option",
    "Attributes": "Attribute",
    "Returns": "Returns",
    "Raises": "Raises",
}

Entry = tuple[str, str, str, str]  # its section, name, type and meaning


def one_line(text: str) -> str:
    """Outside backticks, Markdown would take `small<medium<large` for a tag."""
    parts = " ".join(text.split()).split("`")
    parts[::2] = [part.replace("<", "&lt;") for part in parts[::2]]
    return "`".join(parts)


def parse(subject: Any) -> tuple[list[str], list[Entry]]:
    """The paragraphs and the entries of a docstring in NumPy's style."""
    summary, *parts = re.split(r"\n\n([\w ]+)\n-{3,}\n", inspect.getdoc(subject) or "")
    entries = []
    for title, body in zip(parts[::2], parts[1::2], strict=True):
        for entry in re.split(r"\n(?=\S)", body) if title in ENTRY_TITLES else ():
            heading, _, meaning = entry.partition("\n")
            name, _, kind = heading.partition(" : ")
            entries.append((ENTRY_TITLES[title], name, kind, one_line(meaning)))
    return [one_line(paragraph) for paragraph in summary.split("\n\n")], entries


def table(header: list[str], rows: list[list[str]]) -> str:
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in rows]
    return "\n".join(["| " + " | ".join(header) + " |", "|---" * len(header) + "|", *lines])


def entry_tables(entries: list[Entry]) -> Iterator[str]:
    for title in dict.fromkeys(entry[0] for entry in entries):
        rows = [[f"`{name}`", *rest] for section, name, *rest in entries if section == title]
        yield table([title, "Type", "Meaning"], rows)


def call(name: str, function: Any) -> str:
    """Without the types, and with a long list of keywords cut short."""
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != "self"
    ]
    if len(parameters) > 8:
        parameters = [each for each in parameters if each.kind is not each.KEYWORD_ONLY]
        parameters.append(inspect.Parameter("options", inspect.Parameter.VAR_KEYWORD))
    return f"{name}{inspect.Signature(parameters)}"


def members(kind: type) -> list[list[str]]:
    """Those that aloof defines, in the order of their definitions."""
    rows = {}
    for base in reversed(kind.__mro__):
        if not base.__module__.startswith("aloof."):
            continue
        for name, member in vars(base).items():
            is_property = isinstance(member, property | cached_property)
            if name[0] != "_" and (is_property or inspect.isfunction(member)) and member.__doc__:
                spelled = name if is_property else call(name, member)
                rows[name] = [f"`{spelled}`", " ".join(parse(member)[0])]
    return list(rows.values())


def describe(name: str, said: list[Any]) -> Iterator[str]:
    """One name's section, without the entries and members that are `said` elsewhere."""
    subject = getattr(aloof, name)
    paragraphs, entries = parse(subject)
    yield f"### `{name}`"
    if inspect.isfunction(subject) or hasattr(subject, "fit"):
        yield f"`aloof.{call(name, subject)}`"
    yield from paragraphs
    yield from entry_tables([entry for entry in entries if entry not in said])
    if inspect.isclass(subject) and (own := [row for row in members(subject) if row not in said]):
        yield table(["Member", "Meaning"], own)


def sections() -> Iterator[str]:
    detectors = [name for name in aloof.__all__ if hasattr(getattr(aloof, name), "outlier_score")]
    yield INTRODUCTION
    yield "## Tables"
    for name in TABLE_LEVEL:
        if name == "top_outliers":
            yield from describe(name, [e for e in parse(aloof.top_outliers)[1] if e[0] == "Option"])
            yield "It also takes `detect`'s options for reading, comparing and searching."
        else:
            yield from describe(name, [])

    yield "## Detectors"
    counts = Counter(entry for name in detectors for entry in parse(getattr(aloof, name))[1])
    shared = [entry for entry, count in counts.items() if count > len(detectors) / 2]
    shared_members = members(aloof.AutoDetector)
    yield SHARED
    yield from entry_tables(shared)
    yield table(["Member", "Meaning"], shared_members)
    for name in detectors:
        yield from describe(name, [*shared, *shared_members])

    yield "## The search, and scoring with labels"
    for name in aloof.__all__:
        if name not in (*TABLE_LEVEL, *detectors):
            yield from describe(name, [])


def reference() -> str:
    return "\n\n".join(sections()) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
