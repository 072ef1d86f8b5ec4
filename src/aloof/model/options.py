"""The options of one run, sorted into the dataclasses that declare them."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from aloof.engine.settings import SearchSettings
from aloof.errors import AloofError
from aloof.methods import METHODS
from aloof.methods.base import Method
from aloof.model.distance import DistanceOptions
from aloof.runtime.options import (
    declared_options,
    option,
    option_names,
    pick,
    refuse_unknown,
    require_choice,
    require_count,
)
from aloof.stats.thresholds import Cut

DEFAULT_METHOD = "auto"
# What every method takes besides its own options, on an array as on a table.
COMMON_OPTIONS = (DistanceOptions, Cut, SearchSettings)
_IMMUTABLE = frozenset({type(None), bool, int, float, str})


@dataclass(frozen=True)
class RowOptions:
    """How a table's rows are compared, beyond what an array would need."""

    missing: str = option(
        "compare",
        "What to do with a row that has empty cells: compare it on its other columns, "
        "drop it (unscored, but still in the output) or stop with an error.",
    )
    weights: Mapping[str, float] | None = option(
        None, "How much columns count, where the rest count 1: price=2,colour=0.5."
    )
    by: Sequence[str] | None = option(
        None, "Judge each row within its group, named by these columns: site,meter."
    )
    min_group_size: int = option(5, "Leave the rows of smaller groups unscored.")

    def __post_init__(self) -> None:
        if self.missing is None:
            object.__setattr__(self, "missing", "compare")
        require_choice("missing", self.missing, ("compare", "drop", "error"))
        require_count("min_group_size", self.min_group_size, minimum=2)
        if self.by is not None:
            several = isinstance(self.by, Iterable) and not isinstance(self.by, str)
            object.__setattr__(self, "by", tuple(map(str, self.by if several else [self.by])))
        if self.weights is not None:
            object.__setattr__(self, "weights", _parse_weights(self.weights))


def _parse_weights(weights: object) -> dict[str, float]:
    try:
        if isinstance(weights, Mapping):
            pairs = list(weights.items())
        else:
            texts = [weights] if isinstance(weights, str) else weights
            pairs = [part.rsplit("=", 1) for text in texts for part in text.split(",")]  # type: ignore[attr-defined]
        parsed = {str(name).strip(): float(weight) for name, weight in pairs}
        if all(0 <= weight < math.inf for weight in parsed.values()):
            return parsed
    except (AttributeError, TypeError, ValueError):
        pass
    raise AloofError(
        f"weights must give columns numbers of at least 0, as in price=2, not {weights!r}."
    )


@dataclass(frozen=True)
class Recipe:
    """Everything that decides how an array of rows is scored and cut."""

    method: Method
    distance: DistanceOptions
    cut: Cut
    search: SearchSettings
    given: frozenset[str] = frozenset()  # the options that the user set

    @staticmethod
    def from_options(
        method: str, options: Mapping[str, Any], others: tuple[type, ...] = ()
    ) -> "Recipe":
        """Refuse any option that neither the recipe nor one of the `others` declares."""
        require_choice("method", method, METHODS)
        # Checking the options takes longer than fitting a small table, so it is done once.
        is_plain = _IMMUTABLE.issuperset(map(type, options.values()))
        return (_remembered if is_plain else _sort_options)(method, others, **options)


def _sort_options(method: str, others: tuple[type, ...], /, **options: Any) -> Recipe:
    kind = METHODS[method]
    known = option_names(kind, *COMMON_OPTIONS, *others)
    for name in options.keys() - known:
        if owners := methods_with(name):
            raise AloofError(
                f"{name} is not an option of the method {method}. Leave it out, or choose a "
                f"method that uses it: {', '.join(owners)}."
            )
    refuse_unknown(options, known)
    if unused := [name for name in kind.unused_options if options.get(name) is not None]:
        raise AloofError(f"The method {method} does not use {unused[0]}. Leave it out.")
    search = pick(SearchSettings, options)
    require_choice(f"For the method {method}, algorithm", search.algorithm, kind.algorithms)
    own, distance = pick(kind, options), pick(DistanceOptions, options)
    return Recipe(own, distance, _pick_cut(kind, options), search, frozenset(options))


_remembered = lru_cache(64, typed=True)(_sort_options)


def _pick_cut(kind: type[Method], options: Mapping[str, Any]) -> Cut:
    """The user's cut. A method whose own cut is the gap rule takes that rule's options itself."""
    own = declared_options(kind)
    cut = pick(Cut, {name: value for name, value in options.items() if name not in own})
    for name in sorted(own.keys() & option_names(Cut)):
        if cut != Cut() and options.get(name) not in (None, own[name].default):
            other = next(key for key, value in vars(cut).items() if value is not None)
            raise AloofError(f"{name} and {other} each set the cut. Give only one of them.")
    return cut


def methods_with(wanted: str) -> list[str]:
    """The names of the methods that declare this option."""
    return [name for name, kind in METHODS.items() if wanted in option_names(kind)]
