"""A model of each column given the others, learned from a sample of rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from aloof.methods.base import State
from aloof.methods.expected.column import ColumnModel
from aloof.methods.expected.encoding import (
    Coding,
    EncodedRows,
    hash_values,
    require,
    resolution_of,
    rounded,
    saved_array,
)
from aloof.methods.expected.linear import LinearFitter
from aloof.methods.expected.peers import best_keys
from aloof.methods.expected.view import Effort, Expectations, TrainingRows
from aloof.methods.row_hashes import hash_rows
from aloof.runtime.arrays import Flags, Floats, Integers
from aloof.runtime.threads import Workers, serial_blas, slices

_SAMPLE_CELLS, _FEWEST_SAMPLED, _MOST_SAMPLED = 200_000, 2048, 16_384
_FEWEST_VALUES = 5
_MANY_CELLS, _WIDE, _TOO_WIDE_FOR_TREES = 1_000_000, 40, 300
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
        resolutions = np.array(list(map(resolution_of, sample.values.T))) * ~nominal
        values = rounded(sample.values, resolutions)
        columns = _canonical_order(values)
        rows, copy_numbers = _shuffle(values.take(columns, axis=1))
        rows = rows[: np.clip(_SAMPLE_CELLS // len(columns), _FEWEST_SAMPLED, _MOST_SAMPLED)]
        codings = [
            Coding.learn(values[rows, column], float(resolutions[column]), bool(bounded[column]))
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
            shared = TrainingRows(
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

    def are_outside(self, rows: Rows) -> Flags:
        """For each cell, whether it is a number beyond all but the strays of its column."""
        lowest, highest = np.full((2, len(self.columns)), np.nan)
        for model, place in zip(self.models, self.judged.tolist(), strict=True):
            if model.marginal is not None:
                knee = self.codings[model.column].knee
                lowest[place], highest[place] = model.marginal.extent(knee)
        outside: Flags = (rows.values < lowest) | (rows.values > highest)
        return outside

    def _pieces(self, rows: Rows) -> Iterator[tuple[slice, EncodedRows]]:
        size = min(max(_PIECE_CELLS // len(self.columns), _SMALLEST_PIECE), _LARGEST_PIECE)
        for piece in slices(len(rows.values), size):
            yield piece, self._encode(rows.take(piece))

    def _encode(self, rows: Rows) -> EncodedRows:
        cells = EncodedRows.encode(self.codings, rows.values.take(self.columns, axis=1))
        if rows.group_centres is None or rows.group_spreads is None:
            return cells
        centres, spreads = rows.group_centres.T[self.columns], rows.group_spreads.T[self.columns]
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
    pairs = _TREE_PAIRS // 2 if cells > _MANY_CELLS or width > _WIDE else _TREE_PAIRS
    return Effort(
        tree_pairs=0 if width > _TOO_WIDE_FOR_TREES else pairs,
        residual_pairs=0 if width > _WIDE else pairs,
        least_gain=_LEAST_GAIN if cells > 3 * _MANY_CELLS else 0.0,
    )


def _canonical_order(rows: Floats) -> Integers:
    """The order in which ties between columns are broken, which one row seldom changes."""
    filled = np.nan_to_num(rows)
    weighted = filled * (hash_values(rows) >> 54)[:, None]
    return np.lexsort([np.sort(lines.T).sum(axis=1) for lines in (weighted, filled)])


def _shuffle(rows: Floats) -> tuple[Integers, Integers]:
    """The rows in an order that their values give, and how many copies come before each."""
    identities = hash_rows(rows, salts=np.arange(1, rows.shape[1] + 1))
    order = np.argsort(identities)
    first_copies = np.searchsorted(identities[order], identities[order])
    copy_numbers = np.empty(len(order), np.int64)
    copy_numbers[order] = np.arange(len(order)) - first_copies
    # Not by `identities`, all of which change if two columns change places in the canonical order.
    keys = hash_values(np.column_stack([rows, -0.5 - copy_numbers]))
    keys *= (2 * copy_numbers + 1).astype(np.uint64)
    return order[np.argsort(keys[order], kind="stable")], copy_numbers
