"""What many series did at once. That excuses their readings, and is reported once instead."""

from typing import NamedTuple

import numpy as np

from aloof.methods.series.panels import FEWEST_IN_FLEET
from aloof.methods.series.peers import rough_noise, units
from aloof.methods.series.robust import count_readings, median, spread
from aloof.runtime.arrays import Floats, Integers

_LEAST_MOVE = 2.5  # standard deviations, by which the middle series must be off
_FEWEST_TOGETHER = 3


class Shared(NamedTuple):
    """For each of some slots, of the series that were off together in it."""

    slots: Integers
    sizes: Floats  # of the middle residual, with its sign; 1 at the cut
    values: Floats  # the median
    expected: Floats
    having: Integers  # how many series
    present: Integers  # of how many


def share(
    values: Floats, alone: Floats, expected: Floats, resolution: Floats, cut: float
) -> Shared:
    """`alone` is what each line's own pattern suggests, and `expected` allows for its peers.

    Where most of the fleet moved, `expected` is changed to go along with it.
    """
    standard = (values - alone) / rough_noise(values, alone, resolution)
    present = count_readings(standard.T)[:, 0]
    middle = np.where(present >= FEWEST_IN_FLEET, median(standard.T), np.nan)
    # Series that always move together, as with the weather, must go further.
    sizes = middle / np.fmax(_LEAST_MOVE, cut * spread(middle[None])[0])
    is_general = np.abs(sizes) > 1
    # A smaller group may have been excused already, by being each other's peers.
    is_off = (np.abs(standard) > cut) & (2 * np.abs(values - expected) < np.abs(values - alone))
    slots = np.flatnonzero(is_general | (np.count_nonzero(is_off, axis=0) >= _FEWEST_TOGETHER))
    goes_along = standard[:, slots] * np.sign(middle[slots]) > 2
    is_off = np.where(is_general[slots], goes_along, is_off[:, slots])

    def typical(lines: Floats) -> Floats:
        return median(np.where(is_off, lines[:, slots], np.nan).T)

    general = np.flatnonzero(is_general)
    unit = units(values, alone)[:, general]
    changes = ((values[:, general] - alone[:, general]) / unit).T
    centre = median(changes)
    reach = 4 * median(np.abs(changes - centre[:, None]))
    expected[:, general] = np.clip(
        values[:, general],
        np.fmin(expected[:, general], alone[:, general] + (centre - reach) * unit),
        np.fmax(expected[:, general], alone[:, general] + (centre + reach) * unit),
    )
    return Shared(
        slots=slots,
        sizes=np.where(is_general[slots], sizes[slots], typical(standard) / cut),
        values=typical(values),
        expected=typical(alone),
        having=np.count_nonzero(is_off, axis=0),
        present=present[slots],
    )
