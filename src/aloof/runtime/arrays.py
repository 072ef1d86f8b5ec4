"""The array types that the layers pass to each other."""

import math
from ctypes import addressof, c_char
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.signedinteger[Any]]
Flags: TypeAlias = NDArray[np.bool_]
# The precision of a filter is float32 or float64, chosen at run time.
Approximate: TypeAlias = NDArray[np.floating[Any]]

_FLOAT = np.dtype(np.float64)


def as_rows(values: Any) -> Floats:
    """The one array type that the kernels are compiled for."""
    if type(values) is np.ndarray and values.dtype is _FLOAT and values.flags.carray:
        return values  # `require` takes ten times as long to say so.
    return np.require(values, np.float64, ("C", "W", "A", "E"))


def aligned_empty(shape: tuple[int, ...], dtype: Any) -> Any:
    """An array that starts on a cache line, so that no vector load straddles two."""
    memory = np.empty(math.prod(shape) + 64, dtype)
    return np.ndarray(shape, dtype, memory, -addressof(c_char.from_buffer(memory.data)) % 64)
