"""Puts a table's projected rows on the device, in the form that one estimate needs."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch

from aloof.engine.distance.estimates import WithCategories, WithGaps
from aloof.engine.distance.projection import Projection
from aloof.engine.gpu import bounds
from aloof.engine.gpu.memory import download, free_bytes, upload
from aloof.runtime.arrays import Floats, Integers
from aloof.runtime.threads import slices
from aloof.stats.sampling import sample_positions

PADDED_TO = 128  # a multiple of the side of every tile
_LEAST_HALF_COLUMNS = 16  # which the tensor cores take at a time
_MOST_HELD_COLUMNS = 128  # Up to here, a tile of queries stays on the chip for a whole sweep.
_WIDE_TILE_COLUMNS = 64
_SAMPLE_ROWS = 256
_PIECE_CELLS = 2**25
_CONVERTED_BYTES = 128  # a few times what a cell needs on its way


class Placed(NamedTuple):
    """Projected rows on the device. The tensors are padded, and `lengths` is not."""

    values: torch.Tensor  # by row and column; only halves are also stored in that order
    terms: (
        torch.Tensor
    )  # the squared length of a half, 0 for a projected row, and infinity for padding
    lengths: Floats


class DeviceTable:
    """A table's distinct rows on the device. With `use_halves`, they are for the tensor cores.

    They are shuffled, so that any run of rows is a fair sample and holds few of a query's
    neighbours. The shuffle affects only the time that a search takes.
    """

    def __init__(
        self,
        projection: Projection,
        use_halves: bool,
        fetch: Callable[[Integers], torch.Tensor],
        copies: Integers,
        device: torch.device,
    ) -> None:
        """`fetch` brings the distinct rows with these numbers to the device, in float64."""
        self.projection, self.device, self.use_halves = projection, device, use_halves
        self.size, self.columns = len(copies), len(projection.exact.weights)
        direct, transform = projection.direct[1], projection.transform
        self._centre, self._factors, self._counted = (
            upload(values, values.dtype, device)
            for values in (transform.centre, transform.factors, transform.counted)
        )
        if use_halves:
            sample = fetch(sample_positions(self.size, _SAMPLE_ROWS))
            self.scale = bounds.half_scale(download(self._project(sample)[1]))
            self.bounds = bounds.half_bounds(direct, self.scale, self.columns)
            held = max(1 << (self.columns - 1).bit_length(), _LEAST_HALF_COLUMNS)
            self.tile_columns = held if held <= _MOST_HELD_COLUMNS else _WIDE_TILE_COLUMNS
            self.columns += -self.columns % self.tile_columns
        else:
            self.scale, self.tile_columns = 1.0, 0
            self.bounds = bounds.plain_bounds(direct, projection.precision)
        self.is_wide = self.columns > self.tile_columns > 0
        seeded = torch.Generator(device).manual_seed(0)
        self.distinct_row_at = torch.randperm(self.size, generator=seeded, device=device)
        order = download(self.distinct_row_at)
        self.rows = self._place(lambda part: fetch(order[part]), self.size)
        self.copies = self.shuffled(copies)
        self.estimate_arguments = self._estimate_arguments()

    def shuffled(self, numbers: Integers) -> torch.Tensor:
        """A number for each distinct row, in the order of `rows`."""
        return pad(upload(numbers, np.int32, self.device)[self.distinct_row_at])

    def place_queries(self, rows: torch.Tensor) -> Placed:
        return self._place(rows.__getitem__, len(rows))

    def _place(self, fetch: Callable[[slice], torch.Tensor], count: int) -> Placed:
        """Converted piece by piece, so that the device needs little more than the result."""
        dtype = torch.float64 if self.projection.precision is np.float64 else torch.float32
        terms = pad(torch.zeros(count, dtype=dtype, device=self.device), math.inf)
        if self.use_halves:
            values = terms.new_zeros((len(terms), self.columns), dtype=torch.float16)
        else:
            values = terms.new_zeros((self.columns, len(terms))).T
        lengths = torch.empty(count, dtype=torch.float64, device=self.device)

        cells = min(_PIECE_CELLS, free_bytes(self.device) // _CONVERTED_BYTES)
        for part in slices(count, max(cells // self.columns, 1)):
            piece, lengths[part] = self._project(fetch(part))
            piece = piece.to(dtype)
            if self.use_halves:
                piece = piece.mul_(self.scale).clamp_(-bounds.LARGEST_HALF, bounds.LARGEST_HALF)
                piece = piece.masked_fill_(piece.abs() < bounds.SMALLEST_HALF, 0).half()
                terms[part] = piece.double().square_().sum(dim=1)
            values[part, : piece.shape[1]] = piece
        return Placed(values, terms, download(lengths * self.scale).copy())

    def _project(self, rows: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The projected rows of `Projection.projected_rows` before they are rounded, and their
        lengths."""
        transform, longest = self.projection.transform, self.projection.transform.longest
        values = (rows - self._centre).mul_(self._factors)
        counted = values.where(self._counted, 0).nan_to_num_(0)
        lengths = torch.linalg.vector_norm(counted, 2 if transform.is_squared else 1, dim=1)
        clipped = values.clamp(-longest, longest).where(self._counted, values)
        return clipped, lengths.where(lengths < longest, math.inf)

    def _estimate_arguments(self) -> dict[str, torch.Tensor]:
        """What the kernel needs to know of gaps and categories."""
        estimate: Any = self.projection.direct[0]
        arrays: dict[str, Any] = {}
        if isinstance(estimate, WithGaps):
            arrays.update(
                shares=estimate.shares, absent=estimate.absent, ceiling=[estimate.ceiling]
            )
            estimate = estimate.inner
        if isinstance(estimate, WithCategories):
            arrays.update(caps=estimate.caps)
        precision = self.projection.precision
        return {name: upload(array, precision, self.device) for name, array in arrays.items()}


def pad(values: torch.Tensor, padding: float = 0) -> torch.Tensor:
    """A number for each row, filled up to whole tiles."""
    return torch.nn.functional.pad(values, (0, -len(values) % PADDED_TO), value=padding)
