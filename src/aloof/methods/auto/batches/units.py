"""Values in another unit: a smaller cluster that a known conversion lays over the larger one."""

import re
from typing import NamedTuple

import numpy as np

from aloof.runtime.arrays import Floats


class Conversion(NamedTuple):
    """What is there = factor x what should be + offset."""

    factor: float
    offset: float
    meaning: str
    # How unlike the two clusters may be beyond chance, as a difference of their distributions, and
    # how roughly their ratio may be known. Real clusters often lie two or three times apart, and
    # seldom a thousand times.
    slack: float


def _both_ways(factor: float, slack: float, units: str = "") -> list[Conversion]:
    hint = f", as with {units}" if units else ", as if in another unit"
    return [
        Conversion(factor, 0.0, f"{factor:,.7g} times too large{hint}", slack),
        Conversion(1 / factor, 0.0, f"{factor:,.7g} times too small{hint}", slack),
    ]


CONVERSIONS = (
    *_both_ways(1e6, slack=0.15),
    *_both_ways(1000, slack=0.15),
    *_both_ways(100, slack=0.1),
    *_both_ways(10, slack=0.03),
    *_both_ways(3600, slack=0.03, units="seconds and hours"),
    *_both_ways(60, slack=0.03, units="minutes and hours, or seconds and minutes"),
    *_both_ways(12, slack=0.0, units="months and years, or inches and feet"),
    *_both_ways(3.785, slack=0.0, units="litres and gallons"),
    *_both_ways(3.281, slack=0.0, units="feet and metres"),
    *_both_ways(2.54, slack=0.0, units="centimetres and inches"),
    *_both_ways(2.205, slack=0.0, units="pounds and kilograms"),
    *_both_ways(1.609, slack=0.0, units="kilometres and miles"),
    Conversion(1.8, 32.0, "in Fahrenheit, among values in Celsius", slack=0.1),
    Conversion(1 / 1.8, -32 / 1.8, "in Celsius, among values in Fahrenheit", slack=0.1),
    Conversion(1.0, 273.15, "in kelvin, among values in Celsius", slack=0.1),
    Conversion(1.0, -273.15, "in Celsius, among values in kelvin", slack=0.1),
)
_FACTORS = [conversion for conversion in CONVERSIONS if not conversion.offset]
_SHIFTS = np.log([conversion.factor for conversion in _FACTORS])
_TEMPERATURES = [conversion for conversion in CONVERSIONS if conversion.offset]
_TEMPERATURE_NAME = re.compile(r"temp|°|deg|celsius|fahrenheit|dew|^t(m..|avg|\d*)$", re.IGNORECASE)
_FEWEST_ROWS, _FEWEST_OTHERS, _LARGEST_SHARE = 5, 20, 0.4
_QUARTERS = np.array([[1], [2], [3]])
_SEPARATION = 2.0  # between the clusters' medians, in the sum of their standard deviations


class OtherUnit(NamedTuple):
    conversion: Conversion
    low: float  # of the values that are in it; of their sizes, if it has no offset
    high: float
    misfit: float


@np.errstate(all="ignore")
def find_other_unit(ordered: Floats, name: str) -> OtherUnit | None:
    """From one column's values, sorted and without gaps or codes."""
    sizes = ordered[np.searchsorted(ordered, 0, "right") :]
    if len(ordered) and ordered[0] < 0:
        sizes = np.sort(np.abs(ordered[ordered != 0]))
    if len(sizes) < _FEWEST_ROWS + _FEWEST_OTHERS:
        return None
    # On a scale of logarithms, a factor is a shift.
    found = [
        OtherUnit(_FACTORS[place], float(np.exp(low)), float(np.exp(high)), misfit)
        for place, low, high, misfit in _matches(
            np.log(sizes), np.ones(len(_SHIFTS)), _SHIFTS, _FACTORS
        )
    ]
    if -100 < ordered[len(ordered) // 2] < 400:
        factors, offsets = np.array([conversion[:2] for conversion in _TEMPERATURES]).T
        matches = _matches(ordered, factors, offsets, _TEMPERATURES)
        # Any column of small numbers has a conversion to Fahrenheit, so ask more of one whose name
        # does not say that it is a temperature.
        is_named = bool(_TEMPERATURE_NAME.search(name))
        found += [
            OtherUnit(_TEMPERATURES[place], low, high, misfit)
            for place, low, high, misfit in matches
            if is_named or np.count_nonzero((ordered >= low) & (ordered <= high)) >= 25
        ]
    return min(found, key=lambda unit: unit.misfit, default=None)


def _matches(
    ordered: Floats, factors: Floats, offsets: Floats, conversions: list[Conversion]
) -> list[tuple[int, float, float, float]]:
    """For each conversion that fits: its place, the range of its values, and its misfit."""
    count = len(ordered)
    median = ordered[count // 2]
    images = factors * median + offsets
    cuts = np.searchsorted(ordered, (factors * median + images) / (1 + factors))
    is_above = images > median
    sizes = np.where(is_above, count - cuts, cuts)
    rest = count - sizes
    is_possible = (sizes >= max(_FEWEST_ROWS, count / 200)) & (sizes < rest)
    if not is_possible.any():
        return []
    # The larger cluster's quartiles say at little cost that most conversions cannot fit: the
    # clusters would overlap, or there are fewer values at the image than on the way to it.
    starts = np.where(is_above, 0, cuts)
    lower, middle, upper = ordered[np.minimum(starts + rest * _QUARTERS // 4, count - 1)]
    spread, image = (upper - lower) / 1.35, factors * middle + offsets
    is_possible &= (spread > 0) & (abs(image - middle) > 0.8 * _SEPARATION * (1 + factors) * spread)
    places = np.array([(factors * middle + image) / (1 + factors), image])
    on_the_way, at_image = np.searchsorted(ordered, places + spread) - np.searchsorted(
        ordered, places - spread
    )
    is_possible &= at_image > on_the_way / np.where(is_above, 5, 1)
    found = []
    for place in np.flatnonzero(is_possible).tolist():
        side = 1 if is_above[place] else -1
        match = _match(
            side * ordered[::side],
            cut=int(rest[place]),
            factor=factors[place],
            offset=side * offsets[place],
            slack=conversions[place].slack,
            is_logarithm=not conversions[place].offset,
        )
        if match:
            low, high = sorted([side * match[0], side * match[1]])
            found.append((place, low, high, match[2]))
    return found


def _match(
    ordered: Floats, cut: int, factor: float, offset: float, slack: float, is_logarithm: bool
) -> tuple[float, float, float] | None:
    """The range and the misfit of a smaller cluster that begins at about `cut`."""
    for _ in range(3):
        if not _FEWEST_OTHERS <= cut <= len(ordered) - _FEWEST_ROWS:
            return None
        median, spread = ordered[cut // 2], (ordered[cut * 5 // 6] - ordered[cut // 6]) / 1.93
        distance = (factor * median + offset - median) / (1 + factor)
        if distance <= 0:
            return None
        # Where the two are equally likely, which is nearer to the smaller one.
        border = median + distance + spread**2 * np.log(cut / (len(ordered) - cut)) / distance / 2
        cut = int(np.searchsorted(ordered, border))
    usual, converted = ordered[:cut], (ordered[cut:] - offset) / factor
    if distance < _SEPARATION * spread or not (
        _FEWEST_ROWS <= len(converted) <= _LARGEST_SHARE * len(ordered)
    ):
        return None
    # Round numbers, such as packs of 6 and of 60, match by custom.
    if np.count_nonzero(np.diff(usual)) < 12 or np.count_nonzero(np.diff(converted)) < 4:
        return None
    # A long tail has about as many values at the border as in the middle of its far part, and a
    # few scattered values fit any factor. Cents among dollars may too, but have no decimals.
    reach = spread * min(factor, 1) / 2
    windows = np.add.outer([border, ordered[(cut + len(ordered)) // 2]], [-reach, reach])
    in_valley, at_peak = np.diff(np.searchsorted(ordered, windows))[:, 0]
    is_vague = is_logarithm and spread / np.sqrt(len(converted)) > 0.02 + slack
    is_doubtful = is_vague or in_valley > 0.35 * at_peak
    if is_doubtful and not (
        is_logarithm and slack >= 0.1 and _loses_decimals(ordered, cut, offset)
    ):
        return None
    # The distance of Kolmogorov and Smirnov.
    ranks = np.searchsorted(usual, converted[:, None] + [-1e-9, 1e-9]) / len(usual)
    own = np.searchsorted(converted, converted[:, None] + [-1e-9, 1e-9]) / len(converted)
    misfit = float(np.abs(ranks - own).max())
    if misfit > min(slack + 1.7 * np.sqrt(1 / len(usual) + 1 / len(converted)), 0.35 + slack):
        return None
    highest = usual[len(usual) - 1 - len(usual) // 200] + 3 * spread
    return float(border), float(factor * highest + offset), misfit


def _loses_decimals(logarithms: Floats, cut: int, shift: float) -> bool:
    """Whether the large values are whole until they are converted. Round sums stay whole."""

    def whole_share(part: Floats) -> float:
        values = np.exp(np.minimum(part, 20))
        return float(np.mean(np.abs(values - np.rint(values)) < 1e-4))

    usual, large = logarithms[cut // 2 : cut], logarithms[cut:]
    return whole_share(large) > 0.8 and max(whole_share(usual), whole_share(large - shift)) < 0.3
