"""The options of one run, sorted into the dataclasses that declare them."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from aloof.engine.settings import SearchSettings
from aloof.errors import AloofError
from aloof.messages import Message, Option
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
    min_group_size: int = option(
        5, "Judge smaller groups against the whole table (auto), or leave them unscored."
    )
    vectors: Sequence[str] | Literal[False] | Literal[True] | None = option(
        None,
        "The column whose cells are lists of numbers, such as embeddings. Rows are compared by "
        "it alone, by cosine distance and unscaled. By default, any such column.",
    )

    def __post_init__(self) -> None:
        if self.vectors is not None and not isinstance(self.vectors, bool):
            object.__setattr__(self, "vectors", _as_names(self.vectors))
        if self.missing is None:
            object.__setattr__(self, "missing", "compare")
        require_choice("missing", self.missing, ("compare", "drop", "error"))
        require_count("min_group_size", self.min_group_size, minimum=2)
        if self.by is not None:
            object.__setattr__(self, "by", _as_names(self.by))
        if self.weights is not None:
            object.__setattr__(self, "weights", _parse_weights(self.weights))


def _as_names(given: Any) -> tuple[str, ...]:
    several = isinstance(given, Iterable) and not isinstance(given, str)
    return tuple(map(str, given if several else [given]))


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
        "bad-option-value",
        "`weights` must give columns numbers of at least 0, as in price=2, not {given!r}.",
        given=weights,
    )


@dataclass(frozen=True)
class Options:
    """All that decides how an array of rows is scored and cut."""

    method: Method
    distance: DistanceOptions
    cut: Cut
    search: SearchSettings
    given: frozenset[str] = frozenset()  # the options that the user set

    @classmethod
    def from_keywords(
        cls, method: str, given: Mapping[str, Any], others: tuple[type, ...] = ()
    ) -> "Options":
        """Refuse any option that neither these nor one of the `others` declares."""
        require_choice("method", method, METHODS)
        kind = METHODS[method]
        known = option_names(kind, *COMMON_OPTIONS, *others)
        for name in given.keys() - known:
            if owners := methods_with(name):
                raise AloofError(
                    "option-of-another-method",
                    "{option} is not an option of the method {method}. Leave it out, or choose a "
                    "method that uses it: {owners}.",
                    option=Option(name),
                    method=method,
                    owners=", ".join(owners),
                )
        refuse_unknown(given, known)
        if unused := [name for name in kind.unused_options if given.get(name) is not None]:
            raise AloofError(
                "unused-option",
                "The method {method} does not use {option}. Leave it out.",
                method=method,
                option=Option(unused[0]),
            )
        search = pick(SearchSettings, given)
        what = Message("algorithm", "For the method {method}, `algorithm`", method=method)
        require_choice(what, search.algorithm, kind.algorithms)
        own, distance = pick(kind, given), pick(DistanceOptions, given)
        return cls(own, distance, _pick_cut(kind, given), search, frozenset(given))

    def suggest_vectors(self, are_unit_rows: bool) -> bool:
        """Whether many columns of numbers are meant as one vector, though nobody has said so."""
        if self.method.for_vectors() is self.method:
            return False
        if self.distance == DistanceOptions():
            return are_unit_rows
        return self.distance.metric == "cosine" and self.distance.scale in (None, "none")

    def for_vectors(self) -> "Options":
        """With the defaults that suit vectors filled in: cosine distance, and no scaling."""
        method, distance = self.method.for_vectors(), self.distance
        if distance.metric is None and distance.p is None and "metric" not in method.unused_options:
            distance = replace(distance, metric="cosine")
        return replace(self, method=method, distance=distance.settled(method, False, "none"))


def _pick_cut(kind: type[Method], options: Mapping[str, Any]) -> Cut:
    """The user's cut. A method whose own cut is the gap rule takes that rule's options itself."""
    own = declared_options(kind)
    cut = pick(Cut, {name: value for name, value in options.items() if name not in own})
    for name in sorted(own.keys() & option_names(Cut)):
        if cut != Cut() and options.get(name) not in (None, own[name].default):
            other = next(key for key, value in vars(cut).items() if value is not None)
            raise AloofError(
                "two-cuts",
                "{one} and {other} each set the cut. Give only one of them.",
                one=Option(name),
                other=Option(other),
            )
    return cut


def methods_with(wanted: str) -> list[str]:
    """The names of the methods that declare this option."""
    return [name for name, kind in METHODS.items() if wanted in option_names(kind)]
