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


class Lists(NamedTuple):
    """The locations of the i-th query of a batch are the entries from `offsets[i]` on."""

    offsets: Integers
    locations: Integers
    distances: Floats | None  # None if they are only candidates


def candidates_of(survivors: Survivors) -> Lists:
    """For the CPU to decide."""
    offsets = offsets_of(survivors.queries, len(survivors.is_lost))
    return Lists(download(offsets), download(survivors.locations.int()), None)


class DeviceDecider:
    """A table's locations on the device in float64."""

    def __init__(
        self,
        exact: Exact,
        locations: Floats,
        copies: Integers,
        workers: Workers,
        device: torch.device,
    ) -> None:
        self._exact, self._device = exact, device
        self._locations = upload_rows(locations, np.arange(len(locations)), device, workers)
        self._copies = upload(copies, np.int32, device)
        self._weights = upload(exact.weights, np.float64, device)

    def fetch(self, locations: Integers) -> torch.Tensor:
        return self._locations[upload(locations, np.int32, self._device)]

    def count(self, survivors: Survivors, queries: torch.Tensor, radius: float) -> Integers | None:
        """The rows within `radius` among each query's survivors; None if the CPU must tell."""
        distances = self._measure(queries, survivors.queries, survivors.locations)
        if distances is None:
            return None
        rows = self._copies[survivors.locations] * (distances <= radius)
        return download(
            rows.new_zeros(len(survivors.is_lost)).index_add_(0, survivors.queries, rows)
        )

    def neighbours(
        self, survivors: Survivors, queries: torch.Tensor, own: Integers, request: Request
    ) -> Lists | None:
        """Nearest first, and by location where they tie; None if the CPU must tell."""
        # Each sort keeps the order of the one before it among ties.
        locations, order = survivors.locations.int().sort()
        owners, locations = survivors.queries[order], locations.long()
        distances = self._measure(queries, owners, locations)
        if distances is None:
            return None
        order = distances.argsort(stable=True)
        order = order[owners[order].int().argsort(stable=True)]

        is_own = locations == upload(own, np.int32, self._device)[owners]
        is_itself = is_own & (self._copies[locations] == 1)
        order = order[(~is_itself & (distances <= request.radius))[order]]
        owners, distances = owners[order], distances[order]
        if len(order):
            offsets = offsets_of(owners, len(own))
            zeros = torch.zeros_like(offsets).index_add_(0, owners, (distances == 0).long())
            last = torch.minimum((offsets + zeros + request.wanted)[:-1], offsets[1:]) - 1
            kept = (distances <= distances[last][owners]).nonzero()[:, 0]
            order, owners, distances = order[kept], owners[kept], distances[kept]
        offsets = offsets_of(owners, len(own))
        return Lists(download(offsets), download(locations[order].int()), download(distances))

    def _measure(
        self, queries: torch.Tensor, owners: torch.Tensor, locations: torch.Tensor
    ) -> torch.Tensor | None:
        """The distance of each pair of a query and a location."""
        distances = queries.new_empty(len(owners))
        kernels.measure[math.ceil(len(owners) / TILE_PAIRS),](
            queries=queries,
            query_numbers=owners.contiguous(),
            rows=self._locations,
            row_numbers=locations,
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
