"""Does the work of `search.decider` on the device, with the same bits.

IEEE 754 fixes the result of each float64 subtraction, product, sum and square root, so the same
steps in the same order agree. Only the usual case is repeated here: complete rows of numbers, at
distances that neither overflow nor underflow. The CPU decides all others.
"""

import math
from typing import NamedTuple

import numpy as np
import torch

from aloof.engine.distance.exact import Exact
from aloof.engine.gpu import kernels
from aloof.engine.gpu.memory import download, upload, upload_rows
from aloof.engine.gpu.request import Request
from aloof.engine.gpu.sweeps import Survivors, offsets_of
from aloof.runtime.arrays import Floats, Integers
from aloof.runtime.threads import Workers

TILE_PAIRS = 128


class DecidedLists(NamedTuple):
    """The distinct rows of the i-th query of a batch are the entries from `offsets[i]` on."""

    offsets: Integers
    distinct_rows: Integers
    distances: Floats | None  # None if they are only candidates


def candidates_of(survivors: Survivors) -> DecidedLists:
    """For the CPU to decide."""
    offsets = offsets_of(survivors.queries, len(survivors.is_lost))
    return DecidedLists(download(offsets), download(survivors.distinct_rows.int()), None)


class DeviceDecider:
    """A table's distinct rows on the device in float64."""

    def __init__(
        self,
        exact: Exact,
        distinct_rows: Floats,
        copies: Integers,
        workers: Workers,
        device: torch.device,
    ) -> None:
        self._exact, self._device = exact, device
        self._distinct_rows = upload_rows(
            distinct_rows, np.arange(len(distinct_rows)), device, workers
        )
        self._copies = upload(copies, np.int32, device)
        self._weights = upload(exact.weights, np.float64, device)

    def fetch(self, distinct_rows: Integers) -> torch.Tensor:
        return self._distinct_rows[upload(distinct_rows, np.int32, self._device)]

    def count(self, survivors: Survivors, queries: torch.Tensor, radius: float) -> Integers | None:
        """The rows within `radius` among each query's survivors; None if the CPU must tell."""
        distances = self._measure(queries, survivors.queries, survivors.distinct_rows)
        if distances is None:
            return None
        rows = self._copies[survivors.distinct_rows] * (distances <= radius)
        return download(
            rows.new_zeros(len(survivors.is_lost)).index_add_(0, survivors.queries, rows)
        )

    def neighbours(
        self, survivors: Survivors, queries: torch.Tensor, own: Integers, request: Request
    ) -> DecidedLists | None:
        """Nearest first, and by distinct row where they tie; None if the CPU must tell."""
        # Each sort keeps the order of the one before it among ties.
        distinct_rows, order = survivors.distinct_rows.int().sort()
        owners, distinct_rows = survivors.queries[order], distinct_rows.long()
        distances = self._measure(queries, owners, distinct_rows)
        if distances is None:
            return None
        order = distances.argsort(stable=True)
        order = order[owners[order].int().argsort(stable=True)]

        is_own = distinct_rows == upload(own, np.int32, self._device)[owners]
        is_itself = is_own & (self._copies[distinct_rows] == 1)
        order = order[(~is_itself & (distances <= request.radius))[order]]
        owners, distances = owners[order], distances[order]
        if len(order):
            offsets = offsets_of(owners, len(own))
            zeros = torch.zeros_like(offsets).index_add_(0, owners, (distances == 0).long())
            last = torch.minimum((offsets + zeros + request.wanted)[:-1], offsets[1:]) - 1
            kept = (distances <= distances[last][owners]).nonzero()[:, 0]
            order, owners, distances = order[kept], owners[kept], distances[kept]
        offsets = offsets_of(owners, len(own))
        return DecidedLists(
            download(offsets), download(distinct_rows[order].int()), download(distances)
        )

    def _measure(
        self, queries: torch.Tensor, owners: torch.Tensor, distinct_rows: torch.Tensor
    ) -> torch.Tensor | None:
        """The distance of each pair of a query and a distinct row."""
        distances = queries.new_empty(len(owners))
        kernels.measure[math.ceil(len(owners) / TILE_PAIRS),](
            queries=queries,
            query_numbers=owners.contiguous(),
            rows=self._distinct_rows,
            row_numbers=distinct_rows,
            weights=self._weights,
            distances=distances,
            pairs=len(owners),
            columns=queries.shape[1],
            squared=self._exact.order == 2,
            is_cosine=self._exact.is_cosine,
            tile_pairs=TILE_PAIRS,
            enable_fp_fusion=False,
        )
        return None if distances.isinf().any() else distances
