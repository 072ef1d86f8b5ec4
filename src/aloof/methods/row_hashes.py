"""A hash of each row's values, for samples that do not depend on the rows' order."""

import numpy as np
from numpy.typing import NDArray

from aloof.runtime.arrays import Floats, Integers, as_rows
from aloof.runtime.jit import kernel

Hashes = NDArray[np.uint64]

_SIGN, _INFINITY = 1 << 63, 0x7FF0_0000_0000_0000


def hash_rows(rows: Floats, salts: Integers) -> Hashes:
    """Equal rows get equal hashes. A column's salt says which it is, and 0 leaves it out."""
    hashes = np.empty(len(rows), np.uint64)
    _hash(as_rows(rows).view(np.uint64), salts.astype(np.uint64), hashes)
    return hashes


def further_copies(hashes: Hashes, positions: Integers) -> tuple[Integers, Integers]:
    """Of ascending positions, those whose hash an earlier one has, and the first that has it."""
    ordered = np.sort(hashes)
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    if not len(repeated):  # the usual case, which needs no argsort
        none = np.empty(0, np.int64)  # An empty slice would keep all the positions in memory.
        return none, none
    places = np.flatnonzero(repeated[np.searchsorted(repeated[:-1], hashes)] == hashes)
    _, first, inverse = np.unique(hashes[places], return_index=True, return_inverse=True)
    firsts = places[first[inverse]]
    return positions[places[places != firsts]], positions[firsts[places != firsts]]


def salts_of(columns: Integers, width: int) -> Integers:
    """Salts for these columns alone."""
    salts = np.zeros(width, np.int64)
    salts[columns] = 1 + np.arange(len(columns))
    return salts


@kernel
def _hash(bits: Hashes, salts: Hashes, hashes: Hashes) -> None:
    for row in range(len(hashes)):
        total = np.uint64(0)
        for column in range(len(salts)):
            cell = bits[row, column]
            magnitude = cell & np.uint64(_SIGN - 1)
            # All NaNs are one value, and so are 0 and -0.
            cell = np.uint64(_INFINITY + 1) if magnitude > np.uint64(_INFINITY) else cell
            cell = cell if magnitude else np.uint64(0)
            # SplitMix64's finaliser.
            cell += salts[column] * np.uint64(0x9E37_79B9_7F4A_7C15)
            cell = (cell ^ cell >> np.uint64(30)) * np.uint64(0xBF58_476D_1CE4_E5B9)
            cell = (cell ^ cell >> np.uint64(27)) * np.uint64(0x94D0_49BB_1331_11EB)
            total += cell ^ cell >> np.uint64(31) if salts[column] else np.uint64(0)
        hashes[row] = total
