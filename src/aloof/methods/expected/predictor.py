"""A model of each column given the others, learned from a sample of rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from aloof.methods.base import State
from aloof.methods.expected.column import ColumnModel
from aloof.methods.expected.encoding import (
    Cells,
    Coding,
    Hashes,
    hash_cells,
    require,
    resolution_of,
    rounded,
    saved_array,
    scramble,
)
from aloof.methods.expected.linear import LinearFitter
from aloof.methods.expected.peers import best_keys
from aloof.methods.expected.view import Effort, Expectations, Sample
from aloof.runtime.arrays import Flags, Floats, Integers
from aloof.runtime.threads import Workers, serial_blas, slices

_SAMPLE_CELLS, _FEWEST_SAMPLED, _MOST_SAMPLED = 200_000, 2048, 16_384
_FEWEST_VALUES = 5
_MANY_CELLS, _MANY_COLUMNS = 1_000_000, 40
_TREE_PAIRS, _LEAST_GAIN = 4, 0.05
_PIECE_CELLS, _SMALLEST_PIECE, _LARGEST_PIECE = 2**20, 1024, 8192


class Rows(NamedTuple):
    """Values, in which NaN is a gap. With groups, each cell's centre and spread in its group."""

    values: Floats
    group_centres: Floats | None = None
    group_spreads: Floats | None = None

    def take(self, rows: slice | Integers) -> "Rows":
        return Rows(*(None if part is None else part[rows] for part in self))  # type: ignore[arg-type]


@dataclass(frozen=True)
class CellPredictor:
    """A row's answers depend on no other row, and on the order of neither rows nor columns."""

    columns: Integers  # their places in the rows, in an order that their contents give
    codings: list[Coding]
    models: list[ColumnModel]

    @classmethod
    def learn(
        cls,
        sample: Rows,
        *,
        nominal: Flags,
        judged: Flags,
        bounded: Flags,
        row_count: int,
        workers: Workers,
    ) -> Self:
        """Model the `judged` columns. The others only help to predict them.

        A `bounded` column, such as a date, predicts nothing outside of the range that it has here.
        `row_count` is that of the whole table, whose scoring must not take too long.
        """
        resolutions = [
            0.0 if is_nominal else resolution_of(values)
            for values, is_nominal in zip(sample.values.T, nominal, strict=True)
        ]
        values = np.array(list(map(rounded, sample.values.T, resolutions)))
        hashes = hash_cells(values)
        columns = _canonical_order(values, hashes)
        rows, copy_numbers = _shuffle(hashes[columns])
        rows = rows[: np.clip(_SAMPLE_CELLS // len(columns), _FEWEST_SAMPLED, _MOST_SAMPLED)]
        codings = [
            Coding.learn(values[column, rows], resolutions[column], bool(bounded[column]))
            for column in columns
        ]
        cells = cls(columns, codings, [])._encode(sample.take(rows))
        halves = cells.folds ^ np.where(copy_numbers[rows] % 2, 255, 0).astype(np.uint8)
        targets = [
            place
            for place, column in enumerate(columns)
            if judged[column] and len(cells.filled(place)) >= _FEWEST_VALUES
        ]
        with serial_blas():
            fitter = LinearFitter(cells, can_be_input=~bounded[columns])
            shared = Sample(
                cells, halves, _effort(row_count, len(columns)), best_keys(cells), fitter
            )
            models = workers.for_size(cells.values.size // 8).map(
                lambda column: ColumnModel.learn(shared, column), targets
            )
        return cls(columns, codings, models)

    def odds(self, rows: Rows) -> Iterator[tuple[slice, Floats, Floats]]:
        """For each piece of the rows, `ColumnModel.odds` with a line for each of `judged`."""
        for piece, cells in self._pieces(rows):
            odds, sizes = zip(*(model.odds(cells) for model in self.models), strict=True)
            yield piece, np.array(odds), np.array(sizes)

    @property
    def judged(self) -> Integers:
        """The places of the columns that have a model."""
        return self.columns[[model.column for model in self.models]]

    def expect(self, rows: Rows, column: int) -> Expectations:
        """What these rows should hold in one of the `judged` columns."""
        model = self.models[self.judged.tolist().index(column)]
        pieces = [model.expect(cells) for _, cells in self._pieces(rows)]
        whole = Expectations(*map(np.concatenate, zip(*pieces, strict=True)))
        return whole._replace(grounds=whole.grounds[:, np.argsort(self.columns)])

    def _pieces(self, rows: Rows) -> Iterator[tuple[slice, Cells]]:
        size = min(max(_PIECE_CELLS // len(self.columns), _SMALLEST_PIECE), _LARGEST_PIECE)
        for piece in slices(len(rows.values), size):
            yield piece, self._encode(rows.take(piece))

    def _encode(self, rows: Rows) -> Cells:
        values, centres, spreads = (None if p is None else p.T[self.columns] for p in rows)
        values = np.array(list(map(rounded, values, (c.resolution for c in self.codings))))
        hashes = scramble(hash_cells(values).sum(axis=0))
        cells = Cells.encode(self.codings, values, hashes)
        return cells._replace(group_centres=centres, group_spreads=spreads)

    def to_state(self) -> State:
        return {
            "columns": self.columns,
            "codings": [coding.to_state() for coding in self.codings],
            "models": [model.to_state() for model in self.models],
        }

    @classmethod
    def from_state(cls, state: State, column_count: int) -> Self:
        columns = saved_array(state["columns"], np.int64, column_count)
        codings = [Coding.from_state(coding) for coding in state["codings"]]
        require(sorted(columns) == list(range(len(codings))))
        return cls(columns, codings, [ColumnModel.from_state(m, codings) for m in state["models"]])


def _effort(row_count: int, width: int) -> Effort:
    """A wide table gets fewer trees, which are slow to grow, and a long one fewer views too."""
    cells = row_count * width
    return Effort(
        tree_pairs=_TREE_PAIRS // 2
        if cells > _MANY_CELLS or width > _MANY_COLUMNS
        else _TREE_PAIRS,
        least_gain=_LEAST_GAIN if cells > 3 * _MANY_CELLS else 0.0,
    )


def _canonical_order(values: Floats, hashes: Hashes) -> Integers:
    """The order in which ties between columns are broken, which one row seldom changes."""
    ordered = np.sort(np.nan_to_num(values), axis=1)
    in_their_rows = scramble(hashes + scramble(hashes.sum(axis=0))).sum(axis=1)
    return np.lexsort((in_their_rows, ordered.sum(axis=1)))


def _shuffle(hashes: Hashes) -> tuple[Integers, Integers]:
    """The rows in an order that their values give, and how many copies come before each."""
    # A plain sum is the same for rows with the same values in other columns.
    places = np.arange(len(hashes), dtype=np.uint64)[:, None]
    identities = scramble(hashes + places).sum(axis=0)
    order = np.argsort(identities)
    first_copies = np.searchsorted(identities[order], identities[order])
    copy_numbers = np.empty(len(order), np.int64)
    copy_numbers[order] = np.arange(len(order)) - first_copies
    keys = scramble(hashes.sum(axis=0) + copy_numbers.astype(np.uint64))
    return order[np.argsort(keys[order], kind="stable")], copy_numbers
