"""Completes docstrings, in NumPy's style, from the options' own declarations."""

import inspect
import re
import textwrap
from collections.abc import Sequence
from dataclasses import Field
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin

_SECTIONS = ("Parameters", "Attributes", "Returns", "Other Parameters", "Raises", "References")


def describe_option(
    declared: Field[Any], annotation: Any, default: Any, methods: Sequence[str] = ()
) -> str:
    """An entry of a docstring. The default is `...` where each method has its own."""
    heading = f"{declared.name} : {_name_type(annotation)}"
    heading += "" if default is ... else f", default={default!r}"
    text = declared.metadata["help"] + (f" For {', '.join(methods)}." if methods else "")
    return heading + "\n" + textwrap.fill(text, 92, initial_indent="    ", subsequent_indent="    ")


def with_parameters(docstring: str | None, section: str, entries: Sequence[str]) -> str | None:
    """The docstring with these entries at the end of a section, which is added if need be."""
    if docstring is None:  # under python -OO
        return None
    summary, *parts = re.split(r"\n\n([\w ]+)\n-{3,}\n", inspect.cleandoc(docstring))
    sections = dict(zip(parts[::2], parts[1::2], strict=True))
    sections[section] = "\n".join([*filter(None, [sections.get(section)]), *entries])
    titles = sorted(sections, key=lambda title: [*_SECTIONS, title].index(title))
    return "\n\n".join([summary, *(f"{t}\n{'-' * len(t)}\n{sections[t]}" for t in titles)])


def _name_type(annotation: Any) -> str:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType):
        return " or ".join(dict.fromkeys(map(_name_type, arguments)))
    if origin is Literal:
        return "{" + ", ".join(map(repr, arguments)) + "}"
    name: str = (origin or annotation).__name__
    return {"NoneType": "None", "Sequence": "list", "Mapping": "dict"}.get(name, name)
