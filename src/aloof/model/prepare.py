"""From a typed table to arrays: which rows are used, and in which groups."""

from collections.abc import Collection, Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np

from aloof.engine.distance import Metric
from aloof.errors import AloofError
from aloof.methods.spatial.method import Spatial
from aloof.model.detector import first_cell
from aloof.model.distance import lacks_direction, no_direction
from aloof.model.options import Recipe, RowOptions
from aloof.model.places import placed_rows
from aloof.runtime.arrays import Floats, Integers, as_rows
from aloof.table import Table
from aloof.table.spellings import fold

# A group's value in each `by` column; None is an empty cell. Without `by`, the one key is ().
GroupKey: TypeAlias = tuple[str | None, ...]


class Prepared(NamedTuple):
    """A table's used columns as one array, and its rows sorted into groups and leftovers."""

    table: Table
    rows: Floats  # every row of the table
    groups: dict[GroupKey, Integers]  # the usable rows of each group, in order
    unscored: dict[str, Integers]  # for each reason, the rows that it leaves without a score

    def take(self, members: Integers) -> Floats:
        return self.rows if len(members) == len(self.rows) else self.rows.take(members, axis=0)

    def require_directions(self, members: Integers, metric: Metric) -> None:
        """Refuse a row that cosine distance cannot place, by its number in the whole table."""
        if metric.family != "cosine":
            return
        if (still := lacks_direction(self.take(members), metric)).any():
            raise no_direction(self.table.name_row(int(members[still.argmax()])))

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
        rows = as_rows(placed_rows(table, names, recipe.method))
    else:
        rows = as_rows(table.matrix(names))
    unscored = {}
    if np.count_nonzero(np.isnan(rows)):
        unscored = _rows_with_gaps(table, rows, names, recipe, options.missing)
    usable = np.arange(len(rows))
    if unscored:
        usable = np.delete(usable, np.concatenate(list(unscored.values())))
    return Prepared(table, rows, _split(table, options.by or (), usable), unscored)


def _rows_with_gaps(
    table: Table, rows: Floats, names: Sequence[str], recipe: Recipe, missing: str
) -> dict[str, Integers]:
    gaps = np.isnan(rows)
    if missing == "error":
        row, column = first_cell(gaps, names)
        raise AloofError(
            f"Column {column} is empty in {table.name_row(row)}, and missing is set to error. "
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
