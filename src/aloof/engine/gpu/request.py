"""What the engine asks of the GPU. Importing this file does not import PyTorch."""

from typing import NamedTuple

from aloof.runtime.arrays import Integers


class Request(NamedTuple):
    """The rows within `radius`, out to the `wanted`-th at a positive distance."""

    wanted: int
    radius: float
    ranks: Integers | None = None  # if given, only distinct rows ranked before a query's are seen
    enough: int | None = None  # if given, rows are counted instead, at least up to this number
