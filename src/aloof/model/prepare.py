"""From a typed table in memory to a matrix: which rows are used, and in which groups."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from aloof.engine.distance import Metric
from aloof.engine.distance.metric import WHOLE_ROW_METRICS
from aloof.errors import AloofError
from aloof.messages import Listing, Message, Row
from aloof.model.distance import lacks_direction
from aloof.model.latitudes import require_on_earth
from aloof.model.options import Options, RowOptions
from aloof.model.places import placed_rows
from aloof.runtime.arrays import Flags, Floats, Integers, as_rows
from aloof.table import Column, Table
from aloof.table.column import require_finite
from aloof.table.spellings import fold

# A group's value in each `by` column; None is an empty cell. Without groups, the one key is ().
GroupKey: TypeAlias = tuple[str | None, ...]
UNKNOWN_GROUP = "the model does not know the group"


def name_group(key: GroupKey) -> str:
    return " / ".join("(empty)" if part is None else part for part in key)


@dataclass(frozen=True, eq=False)
class Selection:
    """Which of a table's cells make the matrix."""

    options: Options
    row_options: RowOptions
    names: tuple[str, ...]  # the places, then the compared columns, then those of the context
    context_count: int = 0
    known_groups: Mapping[GroupKey, Metric] | None = None  # for a later table, the model's
    is_fitted: bool = False  # whether those are of this very table, and lack only its small ones

    @property
    def judged(self) -> slice:
        """The columns that are compared, and that can be a reason."""
        places = self.options.method.places
        return slice(len(places.columns) if places else 0, len(self.names) - self.context_count)

    @property
    def is_vector(self) -> bool:
        return bool(self.row_options.vectors)

    @property
    def vector_column(self) -> str | None:
        """The column of lists that fills the matrix, if one does. `names` then repeats it."""
        return self.names[0] if isinstance(self.row_options.vectors, tuple) else None

    @property
    def split_by(self) -> Sequence[str]:
        """The columns whose groups are each fitted apart."""
        return () if self.options.method.takes_every_column else self.row_options.by or ()

    @property
    def by_places(self) -> tuple[int, ...]:
        """Where the matrix has the columns of `by`, if the method handles groups itself."""
        return () if self.split_by else tuple(map(self.names.index, self.row_options.by or ()))

    def columns_in(self, table: Table) -> list[Column]:
        """A later table may lack a column of the context, which is then empty."""
        present = {column.name: column for column in table.columns}
        saved = {spec.name: spec for spec in table.schema.columns}
        return [
            present.get(name) or Column.empty(saved[name], table.row_count) for name in self.names
        ]


@dataclass(frozen=True, eq=False)
class Prepared:
    """A table's matrix, and its rows sorted into groups and leftovers."""

    table: Table
    rows: Floats  # every row of the table
    groups: dict[GroupKey, Integers]  # the usable rows of each group, in order
    unscored: dict[str, Integers]  # for each reason, the rows that it leaves without a score
    is_finite: bool  # whether no cell is empty or unreadable
    notes: tuple[Message, ...] = ()

    def take(self, members: Integers) -> Floats:
        return self.rows if len(members) == len(self.rows) else self.rows.take(members, axis=0)

    def usable(self, selection: Selection) -> tuple[Integers, Floats]:
        """The usable rows of all groups, and their matrix.

        If the model has groups, a last column has each row's group as its place among them.
        """
        if not selection.split_by:
            members = self.groups.get((), np.empty(0, np.int64))
            return members, self.take(members)
        places = {key: place for place, key in enumerate(selection.known_groups or self.groups)}
        numbers = np.full(len(self.rows), -1)
        for key, members in self.groups.items():
            numbers[members] = places[key]
        members = np.flatnonzero(numbers >= 0)
        return members, np.c_[self.take(members), numbers[members]]

    def without(
        self, keys: Sequence[GroupKey], reason: str, notes: Sequence[Message]
    ) -> "Prepared":
        """The same table, with these groups left unscored."""
        if not keys:
            return self
        groups = dict(self.groups)
        unscored = {reason: np.sort(np.concatenate([groups.pop(key) for key in keys]))}
        return replace(
            self, groups=groups, unscored=self.unscored | unscored, notes=(*self.notes, *notes)
        )


def prepare(table: Table, selection: Selection) -> Prepared:
    prepared = prepare_every_group(table, selection)
    if selection.known_groups is not None:
        prepared = _in_known_groups(prepared, selection.known_groups, selection)
        return _with_directions(prepared, selection.known_groups)
    if not selection.split_by:
        return prepared
    sizes = {key: len(members) for key, members in prepared.groups.items()}
    large, notes = large_groups(sizes, selection.row_options.min_group_size)
    return prepared.without(
        [key for key in sizes if key not in large], _too_small(selection), notes
    )


def prepare_every_group(table: Table, selection: Selection) -> Prepared:
    """However small or unknown it is."""
    rows = _matrix(table, selection)
    if selection.options.distance.metric == "haversine":
        require_on_earth(rows, selection.names, partial(name_row, table))
    is_finite = bool(np.isfinite(rows).all())
    faults = {} if is_finite else _faulty_rows(table, rows, selection)
    unscored, is_usable = {}, np.ones(len(rows), bool)
    for reason, found in (table.set_aside | faults).items():
        if len(found := found[is_usable[found]]):
            unscored[reason], is_usable[found] = found, False
    usable = np.flatnonzero(is_usable) if unscored else np.arange(len(rows))
    groups = split_rows(table, selection.split_by, usable)
    return Prepared(table, rows, groups, unscored, is_finite)


def _matrix(table: Table, selection: Selection) -> Floats:
    method, names = selection.options.method, selection.names
    if selection.vector_column:
        return table.vectors(selection.vector_column, len(names))
    if method.places:
        return as_rows(placed_rows(table, names, method.places))
    is_array = isinstance(table.cells, np.ndarray)
    if not method.takes_every_column or (is_array and len(table.columns) >= len(names)):
        return as_rows(table.matrix(names))
    for name in selection.row_options.by or ():
        table.column(name)  # which refuses a later table that lacks it
    columns = selection.columns_in(table)
    if is_array:  # of the compared columns alone
        return as_rows(np.column_stack([column.values for column in columns]))
    rows = as_rows(replace(table, columns=columns).matrix(names))
    for place, column in enumerate(columns):
        rows[column.unreadable, place] = np.inf
    return rows


def _faulty_rows(table: Table, rows: Floats, selection: Selection) -> dict[str, Integers]:
    """For each reason, the rows that their empty or infinite cells leave without a score."""
    options, missing = selection.options, selection.row_options.missing
    rows = rows[:, : selection.judged.stop]
    gaps, faults = np.isnan(rows), {}
    is_counted = np.ones(len(rows), bool)
    for aside in table.set_aside.values():
        is_counted[aside] = False
    if not options.method.takes_every_column:
        is_infinite = np.isinf(rows).any(axis=1) & is_counted
        if is_infinite.any() and selection.known_groups is None:
            for name, values in zip(selection.names, rows.T, strict=False):
                require_finite(name, np.where(is_counted, values, 0))
        faults["a cell is infinite"] = np.flatnonzero(is_infinite)
    if missing == "error":
        _require_no_gaps(table, gaps & is_counted[:, None], selection.names)
    reason = _why_gaps_are_dropped(options, missing)
    dropped = np.flatnonzero(gaps.any(axis=1) if reason else gaps.all(axis=1))
    return faults | {reason or "every compared cell is empty": dropped}


def _require_no_gaps(table: Table, gaps: Flags, names: Sequence[str]) -> None:
    if gaps.any():
        row, column = divmod(int(gaps.argmax()), gaps.shape[1])
        raise AloofError(
            "empty-cell",
            "Column {column!r} is empty in {row}, and `missing` is set to error. Fill the gaps, "
            "or set `missing` to drop or compare.",
            column=names[column],
            row=name_row(table, row),
        )


def name_row(table: Table, row: int) -> Message:
    """A row by its number, and its label if it has one."""
    label = table.labels([row])[0]
    if label == f"row {table.numbers_of([row])[0] + 1}":
        return Message("row", "row {row}", row=Row(row))
    return Message("row", "row {row} ({label})", row=Row(row), label=label)


def _why_gaps_are_dropped(options: Options, missing: str) -> str | None:
    if missing == "drop":
        return "a cell is empty"
    if not options.method.takes_gaps:
        return f"a cell is empty, and the method {options.method.name} needs whole rows"
    if options.distance.metric in WHOLE_ROW_METRICS:
        return f"a cell is empty, and {options.distance.metric} distance needs whole rows"
    return None


def split_rows(table: Table, by: Sequence[str], usable: Integers) -> dict[GroupKey, Integers]:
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


def large_groups(
    sizes: dict[GroupKey, int], minimum: int
) -> tuple[dict[GroupKey, int], list[Message]]:
    """The sizes of those that can be judged, and a note on any others."""
    small = {key: size for key, size in sizes.items() if size < minimum}
    if not small:
        return sizes, []
    if len(small) == len(sizes):
        raise AloofError(
            "groups-too-small",
            "No group has {minimum} usable rows; the largest has {largest}. Group by another "
            "column, or lower `min_group_size`.",
            minimum=minimum,
            largest=max(small.values()),
        )
    note = Message(
        "small-groups",
        "{count:,} of {total:,} groups are too small to judge: {groups}. `min_group_size` sets "
        "the limit.",
        count=len(small),
        total=len(sizes),
        groups=Listing(list(map(name_group, small))),
    )
    return {key: size for key, size in sizes.items() if key not in small}, [note]


def _too_small(selection: Selection) -> str:
    return f"the group has fewer than {selection.row_options.min_group_size} usable rows"


def folded_key(key: GroupKey, cased: Sequence[bool]) -> GroupKey:
    """What all spellings of a group share. `cased` has each column's `match_case`."""
    return tuple(part and fold(part, case) for part, case in zip(key, cased, strict=True))


def _in_known_groups(
    prepared: Prepared, known: Collection[GroupKey], selection: Selection
) -> Prepared:
    """Groups take the known keys that differ from theirs only in spelling. The rest are left."""
    if all(key in known for key in prepared.groups):
        return prepared
    cased = [prepared.table.column(name).match_case for name in selection.split_by]
    folded = partial(folded_key, cased=cased)
    spellings = {folded(key): key for key in known if key not in prepared.groups}
    groups = {
        key if key in known else spellings.pop(folded(key), key): members
        for key, members in prepared.groups.items()
    }
    prepared = replace(prepared, groups=groups)
    unseen = [key for key in groups if key not in known]
    if selection.is_fitted:
        return prepared.without(unseen, _too_small(selection), [])
    note = Message(
        "new-groups",
        "The model does not know these groups: {groups}. Fit it again to include them.",
        groups=Listing(sorted(map(name_group, unseen))),
    )
    return prepared.without(unseen, UNKNOWN_GROUP, [note])


def _with_directions(prepared: Prepared, metrics: Mapping[GroupKey, Metric]) -> Prepared:
    """One row that cosine distance cannot place must not fail the rest of a later table."""
    groups, dropped = {}, []
    for key, members in prepared.groups.items():
        if metrics[key].family != "cosine":
            return prepared
        is_lost = lacks_direction(prepared.take(members), metrics[key])
        dropped += members[is_lost].tolist()
        if not is_lost.all():
            groups[key] = members[~is_lost]
    reason = "it is all zeros, and so has no direction for cosine distance"
    unscored = {reason: np.sort(dropped)} if dropped else {}
    return replace(prepared, groups=groups, unscored=prepared.unscored | unscored)
