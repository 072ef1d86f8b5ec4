"""An option is declared once, as a dataclass field; `detect` and the command line read it there."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import Field, field, fields
from difflib import get_close_matches
from numbers import Integral, Real
from typing import Any, TypeVar

from aloof.errors import AloofError
from aloof.messages import Listing, Message, Option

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


def option_names(*kinds: type) -> frozenset[str]:
    return frozenset(declared_options(*kinds))


def pick(kind: type[Options], options: Mapping[str, Any]) -> Options:
    """An instance of the frozen dataclass `kind`, from those of the options that it declares."""
    return kind(**{name: options[name] for name in option_names(kind) if name in options})


def refuse_unknown(options: Iterable[str], known: Collection[str]) -> None:
    for name in options:
        if name in known:
            continue
        if close := get_close_matches(name, known, n=1):
            raise AloofError(
                "unknown-option",
                "There is no option {option} here. Did you mean {close}?",
                option=Option(name),
                close=Option(close[0]),
            )
        raise AloofError(
            "unknown-option",
            "There is no option {option} here. Use: {known}.",
            option=Option(name),
            known=Listing([Option(each) for each in sorted(known)], most=len(known)),
        )


def require_count(name: str | Message, value: object, minimum: int = 1) -> None:
    """Refuse anything but a whole number of at least `minimum`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        _refuse(name, value, wanted=f"a whole number of at least {minimum}")


def require_between(name: str | Message, value: object, low: float, high: float = math.inf) -> None:
    """Refuse anything but a number strictly between `low` and `high`."""
    if isinstance(value, bool) or not isinstance(value, Real) or not low < float(value) < high:
        below = f" and below {high:g}" if high < math.inf else ""
        _refuse(name, value, wanted=f"a finite number above {low:g}{below}")


def require_choice(name: str | Message, value: object, choices: Collection[str]) -> None:
    """Refuse anything but one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        _refuse(name, value, wanted=f"one of {', '.join(choices)}")


def _refuse(name: str | Message, value: object, wanted: str) -> None:
    """`name` is an option's, or a phrase that says which value is meant."""
    raise AloofError(
        "bad-option-value",
        "{option} must be {wanted}, not {value}.",
        option=Option(name) if isinstance(name, str) and name.isidentifier() else name,
        wanted=wanted,
        value=repr(value),
    )
