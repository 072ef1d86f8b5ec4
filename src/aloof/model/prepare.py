"""From a typed table to arrays: which rows are used, and in which groups."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np

from aloof.arrays import Floats, Integers, as_rows
from aloof.errors import AloofError
from aloof.methods.spatial import Spatial
from aloof.model.detector import first_cell
from aloof.model.places import placed_rows
from aloof.model.recipe import Recipe
from aloof.options import option, require_choice, require_count
from aloof.table import Table
from aloof.table.spellings import fold

# A group's value in each `by` column; None is an empty cell. Without `by`, the one key is ().
GroupKey: TypeAlias = tuple[str | None, ...]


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


class Prepared(NamedTuple):
    """A table's used columns as one array, and its rows sorted into groups and leftovers."""

    table: Table
    rows: Floats  # every row of the table
    groups: dict[GroupKey, Integers]  # the usable rows of each group, in order
    unscored: dict[str, Integers]  # for each reason, the rows that it leaves without a score

    def take(self, members: Integers) -> Floats:
        return self.rows if len(members) == len(self.rows) else self.rows.take(members, axis=0)

    def spelled_as(self, known: Collection[GroupKey], by: Sequence[str]) -> "Prepared":
        """The same groups, under the `known` keys that differ from theirs only in spelling."""
        if not by or all(key in known for key in self.groups):
            return self
        cased = [self.table.column(name).match_case for name in by]

        def folded(key: GroupKey) -> GroupKey:
            return tuple(part and fold(part, case) for part, case in zip(key, cased, strict=True))

        spellings = {folded(key): key for key in known if key not in self.groups}
        groups = {
            key if key in known else spellings.pop(folded(key), key): members
            for key, members in self.groups.items()
        }
        return self._replace(groups=groups)

    def without(self, keys: Iterable[GroupKey], reason: str) -> "Prepared":
        """The same table, with these groups left unscored."""
        groups = dict(self.groups)
        dropped = np.sort(np.concatenate([groups.pop(key) for key in keys]))
        return Prepared(self.table, self.rows, groups, {**self.unscored, reason: dropped})


def prepare(table: Table, names: Sequence[str], recipe: Recipe, options: RowOptions) -> Prepared:
    if isinstance(recipe.method, Spatial):
        rows = as_rows(placed_rows(table, names, recipe.method, partial(name_row, table)))
    else:
        rows = as_rows(table.matrix(names))
    unscored = {}
    if np.count_nonzero(np.isnan(rows)):
        unscored = _rows_with_gaps(table, rows, names, recipe, options.missing)
    usable = np.arange(len(rows))
    if unscored:
        usable = np.delete(usable, np.concatenate(list(unscored.values())))
    return Prepared(table, rows, _split(table, options.by or (), usable), unscored)


def name_row(table: Table, row: int) -> str:
    """A row as messages call it."""
    label, number = table.labels([row])[0], f"row {row + 1}"
    return label if label.startswith("row ") else f"{number} ({label})"


def _rows_with_gaps(
    table: Table, rows: Floats, names: Sequence[str], recipe: Recipe, missing: str
) -> dict[str, Integers]:
    gaps = np.isnan(rows)
    if missing == "error":
        row, column = first_cell(gaps, names)
        raise AloofError(
            f"Column {column} is empty in {name_row(table, row)}, and missing is set to error. "
            "Fill the gaps, or set missing to drop or compare."
        )
    reason = _why_gaps_are_dropped(recipe, missing)
    dropped = np.flatnonzero(gaps.any(axis=1) if reason else gaps.all(axis=1))
    return {reason or "every compared cell is empty": dropped} if dropped.size else {}


def _why_gaps_are_dropped(recipe: Recipe, missing: str) -> str | None:
    if missing == "drop":
        return "a cell is empty"
    if not recipe.method.takes_gaps:
        return f"a cell is empty, and the method {recipe.method.name} needs whole rows"
    if recipe.distance.metric == "cosine":
        return "a cell is empty, and cosine distance needs whole rows"
    return None


def _split(table: Table, by: Sequence[str], usable: Integers) -> dict[GroupKey, Integers]:
    if not usable.size:
        return {}
    if not by:
        return {(): usable}
    columns = [table.group_keys(name) for name in by]
    codes = np.array([column_codes[usable] for column_codes, _ in columns])
    order = np.lexsort(codes[::-1])  # stable, so each group keeps the table's order
    codes = codes[:, order]
    starts = np.flatnonzero(np.r_[True, (codes[:, 1:] != codes[:, :-1]).any(axis=0)])
    # A gap's code is -1, which picks the None at the end.
    spellings: list[list[str | None]] = [[*names, None] for _, names in columns]
    keys = (
        tuple(names[code] for names, code in zip(spellings, first, strict=True))
        for first in codes[:, starts].T.tolist()
    )
    members, edges = usable[order], [*starts.tolist(), len(usable)]
    return dict(zip(keys, (members[start:stop] for start, stop in pairwise(edges)), strict=True))


def require_enough_rows(usable: int, rows: int, reasons: Collection[str], recipe: Recipe) -> None:
    if usable < 2 and reasons:
        raise AloofError(
            f"Only {usable} of {rows:,} rows can be scored; in the others "
            f"{' or '.join(reasons)}. Leave out the emptiest columns with ignore."
        )
    recipe.cut.count(usable)  # refuses a `top` beyond the table before the search
