"""Flags from the dataclasses that declare the options: `n_neighbors` is `--n-neighbors`."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import Field
from functools import cached_property
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

import click

from aloof.messages import Message


class Flag(click.Option):
    """An option of the Python interface. If it is not given, it is not passed on."""

    def __init__(self, field: Field[Any], section: str, description: str | None = None) -> None:
        flag = "--" + field.name.replace("_", "-")
        self.section = section
        choices = _alternatives(field.type)
        several = [kind for kind in choices if get_origin(kind) in (Sequence, Mapping, tuple, list)]
        settings: dict[str, Any] = {}
        if choices == [bool]:
            flag, settings = f"{flag}/--no-{flag[2:]}", {"default": None}
        elif any(get_args(kind)[:1] == (int,) for kind in several):
            settings = {"type": _whole_numbers, "metavar": "N,N,..."}
        elif several:
            settings = {"multiple": True, "metavar": "LIST"}
        elif choices == [int]:
            settings = {"type": int, "metavar": "N"}
        elif set(choices) <= {int, float}:
            settings = {"type": float, "metavar": "NUMBER"}
        elif int in choices:
            settings = {"type": _number_or_word, "metavar": "N"}
        super().__init__([flag], help=description or describe(field), **settings)


def denial(field: Field[Any], section: str) -> list[click.Option]:
    """`--no-time`, for an option that takes names, or else False."""
    if Literal[False] not in _alternatives(field.type):
        return []
    flag = "--no-" + field.name.replace("_", "-")
    option = click.Option(
        [flag], is_flag=True, default=None, help=f"Use no {field.name}, even if one is recognised."
    )
    vars(option)["section"] = section
    return [option]


def describe(field: Field[Any]) -> str:
    default = "" if field.default is None else f" Default: {field.default}."
    return field.metadata["help"] + default


def _alternatives(annotation: Any) -> list[Any]:
    kinds = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else [annotation]
    return [kind for kind in kinds if kind is not NoneType]


def _whole_numbers(text: str) -> tuple[int, ...]:
    return tuple(int(part) for part in text.split(","))


def _number_or_word(text: str) -> int | str:
    try:
        return int(text)
    except ValueError:
        return text


def given(options: Mapping[str, Any]) -> dict[str, Any]:
    """The flags that were on the command line."""
    found = {name: value for name, value in options.items() if value is not None and value != ()}
    for name in [name.removeprefix("no_") for name in found if name.startswith("no_")]:
        if name in found:
            raise click.UsageError(f"Give --{name} or --no-{name}, not both.")
        found[name] = not found.pop(f"no_{name}")
    return found


class Command(click.Command):
    """A command whose flags are made only once it is chosen, since that imports the methods."""

    def __init__(
        self, *arguments: Any, flags: Callable[[], list[click.Option]], **settings: Any
    ) -> None:
        super().__init__(*arguments, **settings)
        self._make_flags = flags

    @cached_property
    def _flags(self) -> list[click.Option]:
        return self._make_flags()

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        return [*super().get_params(ctx), *self._flags]

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                sections.setdefault(getattr(parameter, "section", "Options"), []).append(record)
        for title, records in sections.items():
            with formatter.section(title):
                formatter.write_dl(records)


def printable(text: str) -> str:
    """A user's text without the control characters that a terminal would obey."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)


def for_terminal(message: Message) -> str:
    """A message of the library, with its options spelled as flags."""
    return "\n".join(map(printable, message.spell(as_flags=True).split("\n")))
