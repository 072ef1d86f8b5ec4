"""An option is declared once, as a dataclass field; `detect` and the command line read it there."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import Field, field, fields
from difflib import get_close_matches
from functools import cache
from numbers import Integral, Real
from typing import Any, TypeVar, cast

from aloof.errors import AloofError

Options = TypeVar("Options")


def option(default: Any, description: str) -> Any:
    """Declare a field that users can set. Its annotation tells the command line how to parse it."""
    return field(default=default, metadata={"help": description})


def declared_options(*kinds: Any) -> dict[str, Field[Any]]:
    """The fields that these dataclasses declare with `option`. The first of a name holds."""
    found: dict[str, Field[Any]] = {}
    for kind in kinds:
        for declared in fields(kind):
            if "help" in declared.metadata:
                found.setdefault(declared.name, declared)
    return found


@cache
def option_names(*kinds: type) -> frozenset[str]:
    return frozenset(declared_options(*kinds))


def pick(kind: type[Options], options: Mapping[str, Any]) -> Options:
    """An instance of the frozen dataclass `kind`, from those of the options that it declares."""
    declaring: type = kind
    names = option_names(declaring)
    if names.isdisjoint(options):
        return cast(Options, _defaults(declaring))
    return kind(**{name: options[name] for name in names if name in options})


@cache
def _defaults(kind: type) -> Any:
    return kind()


def refuse_unknown(options: Iterable[str], known: Collection[str]) -> None:
    for name in options:
        if name not in known:
            close = get_close_matches(name, known, n=1)
            cure = f"Did you mean {close[0]}?" if close else f"Use: {', '.join(sorted(known))}."
            raise AloofError(f"There is no option {name} here. {cure}")


def require_count(name: str, value: object, minimum: int = 1) -> None:
    """Refuse anything but a whole number of at least `minimum`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise AloofError(f"{name} must be a whole number of at least {minimum}, not {value!r}.")


def require_between(name: str, value: object, low: float, high: float = math.inf) -> None:
    """Refuse anything but a number strictly between `low` and `high`."""
    if isinstance(value, bool) or not isinstance(value, Real) or not low < float(value) < high:
        wanted = f"above {low:g}" + (f" and below {high:g}" if high < math.inf else "")
        raise AloofError(f"{name} must be a finite number {wanted}, not {value!r}.")


def require_choice(name: str, value: object, choices: Collection[str]) -> None:
    """Refuse anything but one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise AloofError(f"{name} must be one of {', '.join(choices)}, not {value!r}.")
