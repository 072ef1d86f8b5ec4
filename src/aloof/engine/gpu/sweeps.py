"""Sweeps a batch of queries over a table on the device, and returns the pairs that survive.

The rows are cut into groups. *Scouting* compares every pair, and keeps only each query's smallest
key in each group. The k-th smallest of those bounds the k-th distance. *Marking* then takes each
query back to the few groups that came under its bound, and notes the rows that do.
"""

import math
from typing import Any, NamedTuple

import numpy as np
import torch

from aloof.engine.gpu import kernels
from aloof.engine.gpu.bounds import limits_for
from aloof.engine.gpu.memory import download, upload
from aloof.engine.gpu.projected_rows import PADDED_TO, DeviceTable, Placed, pad
from aloof.engine.gpu.request import Request
from aloof.runtime.arrays import Flags, Floats, Integers

_WORD_ROWS, _FOLD_ROWS = kernels.WORD_ROWS.value, kernels.FOLD_ROWS.value
_MINIMA_FOR_EACH_WANTED = 4  # Then about a seventh more rows than wanted come under the bound.
_LEAST_SELECTED = 128  # Selecting among fewer minima than this is no quicker.
_GROUP_ROWS = 1024  # Shorter groups make marking quicker, and scouting slower.
_USUAL_MOST_GROUPS, _MOST_GROUPS = 512, 2**15
_MOST_BATCH_QUERIES = 2**18
_MOST_BATCH_CELLS = 2**42  # pairs times columns: few enough for Ctrl-C, even without tensor cores
_MINIMUM_BYTES, _PAIR_BYTES = 16, 128  # with the copies made in selecting and sorting them


class Tile(NamedTuple):
    """The pairs that one program compares at a time."""

    queries: int
    rows: int
    warps: int


def tile_for(table: DeviceTable, is_count: bool) -> Tile:
    """About the quickest on Hopper, of those that fit every GPU's registers and shared memory."""
    if not table.use_halves:
        # Each side must be shorter than the threads are many, or a thread gets only one query.
        has_two_sums = "shares" in table.estimate_arguments
        is_bulky = has_two_sums or table.rows.terms.dtype == torch.float64
        return Tile(64, 64, 4) if is_bulky else Tile(128, 128, 8)
    if table.is_wide:
        return Tile(128, 128, 8)
    return Tile(128, 64, 8 if is_count and table.columns > 64 else 4)


class Survivors(NamedTuple):
    """What is left for the first so many queries of a batch: as many as there was room for."""

    queries: torch.Tensor  # for each pair, the query's place in the batch, in rising order
    distinct_rows: torch.Tensor  # for each pair
    is_lost: Flags  # for each query, whether it has too many pairs, which are then left out
    is_blurred: Flags  # whether a finer estimate would leave it far fewer
    sure_counts: Integers  # the rows that were counted and not marked


def offsets_of(owners: torch.Tensor, count: int) -> torch.Tensor:
    """Where each number below `count` starts among these sorted ones, and where the last ends."""
    return torch.searchsorted(owners.contiguous(), torch.arange(count + 1, device=owners.device))


class Sweeper:
    """Serves one request, with `capacity` candidates a query and about `room` bytes in all."""

    def __init__(self, table: DeviceTable, request: Request, capacity: int, room: int) -> None:
        self._table, self._request, self._capacity = table, request, capacity
        self._tile = tile_for(table, request.enough is not None)
        self._ranks = None if request.ranks is None else table.shuffled(request.ranks)
        self._reach = float(table.projection.projected_row_distance(request.radius)) * table.scale
        self._slots = min(capacity, -(-table.size // _WORD_ROWS))
        self._groups, self._lanes = self._grouping(table.size)
        self._most_pairs = room // 2 // _PAIR_BYTES

        minima = self._groups * self._lanes
        query_bytes = _MINIMUM_BYTES * minima + 9 * self._slots + 16 * table.columns
        cells = table.size * max(table.columns // (8 if table.use_halves else 1), 8)
        size = min(_MOST_BATCH_QUERIES, room // 2 // query_bytes, _MOST_BATCH_CELLS // cells)
        if request.wanted < table.size:
            size = min(size, self._most_pairs // (request.wanted * 3 // 2 + 2))
        self.batch_size = max(size // PADDED_TO, 1) * PADDED_TO

    def count_sample(self, query_rows: torch.Tensor, rows: int) -> Integers:
        """How many rows are surely within the radius, among about so many of the distinct rows."""
        queries = self._table.place_queries(query_rows)
        arguments = self._counting_arguments(queries)
        self._scout(queries, rows, arguments)
        return download(arguments["sure_counts"].sum(dim=0))[: len(queries.lengths)]

    def survivors(self, query_rows: torch.Tensor, numbers: Integers) -> Survivors:
        """`numbers` are the queries' places in the request's ranks."""
        table, request, count = self._table, self._request, len(numbers)
        queries = table.place_queries(query_rows)
        arguments = {} if request.enough is None else self._counting_arguments(queries)
        if request.ranks is not None:
            arguments["query_ranks"] = pad(upload(request.ranks[numbers], np.int32, table.device))
        minima = self._scout(queries, table.size, arguments)

        kth_keys = self._kth_positive(minima, queries.lengths)
        limits = limits_for(table.bounds, queries.lengths, self._reach, kth_keys)
        highest_keys = self._upload_keys(limits.highest_keys)
        if request.enough is not None:
            highest_keys[arguments["sure_counts"].sum(dim=0) >= request.enough] = -math.inf
        is_visited = (minima.amin(dim=1) if self._lanes > 1 else minima[:, 0]) <= highest_keys
        del minima
        marks, lengths = self._mark(queries, is_visited, highest_keys, arguments)

        pair_queries, positions, is_lost = self._unpack(marks[:count], lengths[:count])
        served = len(is_lost)
        sure_counts = np.zeros(served, np.int64)
        if request.enough is not None:
            sure_counts = download(arguments["sure_counts"].sum(dim=0))[:served]
        return Survivors(
            pair_queries,
            table.distinct_row_at[positions],
            is_lost | (limits.highest_keys[:served] == -math.inf),
            limits.is_blurred[:served],
            sure_counts,
        )

    def _grouping(self, rows: int) -> tuple[int, int]:
        """The number of groups, and of the minima that are kept for each."""
        wanted, blocks = self._request.wanted, -(-rows // self._tile.rows)
        minima = _MINIMA_FOR_EACH_WANTED * wanted if wanted < rows else 1
        groups = min(
            max(min(rows // _GROUP_ROWS, _USUAL_MOST_GROUPS), minima), blocks, _MOST_GROUPS
        )
        return groups, _FOLD_ROWS if groups < minima else 1

    def _counting_arguments(self, queries: Placed) -> dict[str, Any]:
        no_bound = np.full(len(queries.lengths), math.inf)
        limits = limits_for(self._table.bounds, queries.lengths, self._reach, no_bound)
        return {"sure_keys": self._upload_keys(limits.sure_keys), "copies": self._table.copies}

    def _scout(self, queries: Placed, rows: int, arguments: dict[str, Any]) -> torch.Tensor:
        """The minima by group, lane and query. A count's totals are added to `arguments`."""
        (groups, lanes), padded = self._grouping(rows), len(queries.terms)
        minima = queries.terms.new_empty((groups, lanes, padded))
        if "sure_keys" in arguments:
            arguments["sure_counts"] = self._table.copies.new_empty((groups, padded))
        self._launch(queries, padded, rows, minima=minima, keeps_lanes=lanes > 1, **arguments)
        return minima

    def _kth_positive(self, minima: torch.Tensor, lengths: Floats) -> Floats:
        """A key that `wanted` rows at a positive distance are within, or infinity."""
        wanted, minima = self._request.wanted, minima.flatten(0, 1)
        if wanted > len(minima):
            return np.full(len(lengths), math.inf)
        # Where there are plenty, merging them hardly loosens the bound.
        merged = max(len(minima) // max(_MINIMA_FOR_EACH_WANTED * wanted, _LEAST_SELECTED), 1)
        minima = minima[len(minima) % merged :].unflatten(0, (merged, -1)).amin(dim=0)
        # A smallest key that could belong to a row at distance 0 proves nothing.
        with np.errstate(over="ignore"):
            zero_keys = self._upload_keys(self._table.bounds.margins.highest_key(0.0, lengths))
        proofs = minima.masked_fill_(minima <= zero_keys, math.inf)[:, : len(lengths)]
        return download(proofs.kthvalue(wanted, dim=0).values.double())

    def _mark(
        self,
        queries: Placed,
        is_visited: torch.Tensor,
        limits: torch.Tensor,
        arguments: dict[str, Any],
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Each query's list of marks, and its length. `is_visited` goes by group and query."""
        marks = limits.new_empty((len(limits), self._slots), dtype=torch.int64)
        lengths = limits.new_zeros(len(limits), dtype=torch.int32)
        groups, visitors = is_visited.nonzero(as_tuple=True)
        if len(visitors):
            offsets = offsets_of(groups, len(is_visited))
            self._launch(
                queries,
                int(offsets.diff().max()),
                self._table.size,
                visitors=visitors.clone(memory_format=torch.contiguous_format),
                visitor_offsets=offsets,
                limits=limits,
                marks=marks,
                mark_counts=lengths,
                slots=self._slots,
                **arguments,
            )
        return marks, lengths

    def _unpack(
        self, marks: torch.Tensor, lengths: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor, Flags]:
        """The query and the row of each pair, and which of the queries served are lost."""
        is_lost = lengths > self._slots
        lengths = lengths.masked_fill(is_lost, 0)
        served = self._fitting(lengths)
        slots = torch.arange(int(lengths.max()), device=marks.device)
        owners, slots = (slots < lengths[:served, None]).nonzero(as_tuple=True)
        entries = marks[owners, slots]

        masks = upload(1 << np.arange(8), np.uint8, marks.device)
        flags = (entries.int().view(torch.uint8)[:, None] & masks).view(-1, _WORD_ROWS)
        counts = torch.zeros_like(lengths, dtype=torch.int64)
        counts.index_add_(0, owners, flags.bool().sum(dim=1, dtype=torch.uint8).long())
        is_lost |= counts > self._capacity
        served = self._fitting(counts.masked_fill(is_lost, 0)[:served])
        flags.masked_fill_((is_lost[owners] | (owners >= served))[:, None], 0)
        entry, bit = flags.nonzero(as_tuple=True)
        return owners[entry], (entries[entry] >> 32) * _WORD_ROWS + bit, download(is_lost[:served])

    def _fitting(self, pairs: torch.Tensor) -> int:
        """How many of the queries with so many pairs there is room for."""
        return max(int((pairs.cumsum(0) <= self._most_pairs).sum()), 1)

    def _upload_keys(self, keys: Floats) -> torch.Tensor:
        return pad(upload(keys, self._table.projection.precision, self._table.device), -math.inf)

    def _launch(self, queries: Placed, most_queries: int, rows: int, **arguments: Any) -> None:
        """Compare the first so many rows with the queries, of which no group meets more."""
        table, tile = self._table, self._tile
        arguments |= table.estimate_arguments | {
            "queries": queries.values,
            "query_terms": queries.terms,
            "query_count": len(queries.terms),
            "rows": table.rows.values,
            "row_terms": table.rows.terms,
            "row_ranks": self._ranks,
            "row_count": len(table.rows.terms),
            "columns": table.columns,
            "blocks": -(-rows // tile.rows),
            "squared": table.bounds.margins.is_squared,
            "tile_queries": tile.queries,
            "tile_rows": tile.rows,
            "tile_columns": table.tile_columns,
            "is_wide": table.is_wide,
        }
        kernels.sweep[-(-most_queries // tile.queries), self._grouping(rows)[0]](
            **dict.fromkeys(kernels.sweep.arg_names) | arguments,
            num_warps=tile.warps,
            num_stages=3,
            enable_fp_fusion=True,  # The margins hold either way.
        )
