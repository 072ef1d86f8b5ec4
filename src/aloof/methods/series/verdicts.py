"""Joins the tests into one score, and one kind of fault, for each slot of some lines."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from aloof.engine import SearchSettings
from aloof.methods.series import clock, faults
from aloof.methods.series.baseline import Baseline
from aloof.methods.series.level import level_width
from aloof.methods.series.noise import widened
from aloof.methods.series.panels import Panel
from aloof.methods.series.robust import (
    count_readings,
    quantiles,
    running_maximum,
    running_mean,
    running_median,
    shifted,
    where_read,
)
from aloof.methods.series.seasons import find_cycles
from aloof.methods.series.shapes import FEWEST_WINDOWS, odd_shapes
from aloof.runtime.arrays import Flags, Floats, Integers

BAND_WIDTH = 2.0  # standard deviations on either side of what is expected
JUST_UNFLAGGED = 0.999
_SHORTEST_WAVE = 16  # slots
_STRETCHES = (5, 25)  # slots
_SHAPE_WEIGHT = 0.6  # Distances between windows have a heavier tail than noise.
_FAMILIAR = 0.2  # of the cut. A jump counts for less in a window that is no odder than this.
_CLOSE, _BROAD = 9, 100  # slots, over which evidence is pooled for the ranking


class Test(IntEnum):
    """Which test spoke against a reading. A higher one names an event that holds several."""

    NONE = 0
    JUMP = 1
    BAND = 2
    SHAPE = 3
    SHIFT = 4
    STUCK = 5


@dataclass(frozen=True)
class Verdicts:
    scores: Floats  # above 1 if, and only if, a test spoke
    tests: NDArray[np.int8]
    expected: Floats  # by the test that spoke
    noise: Floats
    cuts: Floats  # of each line, in standard deviations of the baseline's noise


class RowVerdicts(NamedTuple):
    """For each of a panel's rows."""

    scores: Floats
    tests: NDArray[np.int8]
    values: Floats  # for a register, the increase
    residuals: Floats
    expected: Floats  # what the cell should have held
    noise: Floats


def score_of(sizes: Any) -> Any:
    """From multiples of a test's cut to the scale of all checks."""
    return 1 + np.log(sizes) / 2


def for_rows(panel: Panel, cells: Floats, baseline: Baseline, slots: Verdicts) -> RowVerdicts:
    """`cells` are the rows' own values."""
    scores, values, expected, noise = (
        lines.ravel()[panel.cells]
        for lines in (slots.scores, baseline.values, slots.expected, slots.noise)
    )
    tests = slots.tests.ravel()[panel.cells]
    # A slot was judged by one of its readings. Any others are held to its band.
    others = panel.sharing[cells[panel.sharing] != values[panel.sharing]]
    others = others[~baseline.is_register[panel.cells[others] // panel.width]]
    values[others] = cells[others]
    sizes = np.abs(values - expected)[others] / baseline.noise.ravel()[panel.cells[others]]
    sizes /= slots.cuts[panel.cells[others] // panel.width, 0]
    tests[others] = np.where(sizes > 1, Test.BAND, Test.NONE)
    scores[others] = np.where(
        sizes > 1, score_of(sizes), np.minimum(scores[others], JUST_UNFLAGGED)
    )
    residuals = values - expected
    tests[np.isnan(residuals)], scores[np.isnan(cells)] = Test.NONE, 0
    return RowVerdicts(scores, tests, values, residuals, cells - residuals, noise)


def judge(baseline: Baseline, panel: Panel, cut: float, search: SearchSettings) -> Verdicts:
    """Each test gives sizes that are 1 at its cut, and a slot takes the largest."""
    values, noise = baseline.values, baseline.noise
    residuals = values - baseline.expected
    standard, cuts = residuals / noise, widened(cut, count_readings(values))
    usual_noise = quantiles(noise, [0.5])[0]
    floor = baseline.resolution / 2 / usual_noise
    windows, is_waveform = _windows(baseline, panel)
    reach = int(windows.max())
    day = min(panel.slots_in(clock.DAY) if panel.is_dated else reach, panel.width // 24)

    unexplained = values - baseline.explained
    shapes, nearby_shapes = _shapes(unexplained, windows, is_waveform, search) / cuts
    points = off_band = faults.beyond_habit(np.abs(standard) / cuts, day)
    for width in _STRETCHES:
        if panel.width >= 16 * width:
            sizes = faults.stretches(standard, width, cut, floor)
            off_band = np.fmax(off_band, faults.beyond_habit(sizes, day))
    jumps, suggested, jump_unit = faults.jumps(standard, floor)
    jumps = faults.beyond_habit(jumps / cuts, day)
    if day >= faults.SHORTEST_DAY:
        jumps *= (nearby_shapes / _FAMILIAR).clip(0.5, 1)
    if is_waveform.any():  # Its cycles vary in length, so what matches another cycle is sound.
        doubt = np.where(is_waveform[:, None], nearby_shapes.clip(0.5, 1), 1)
        jumps, off_band = jumps * doubt, off_band * doubt
    stuck = faults.stuck_runs(values, standard, cut)
    adjusted, window = residuals + baseline.level, min(max(panel.width // 32, 14), 500)
    levels = running_median(adjusted, window)
    shifts, changes = faults.shifts(adjusted, levels, window, cut, baseline.resolution / 2)

    if (is_stuck := stuck > 1).any():  # The ends of a stuck run are no further faults.
        shifts = np.where(running_maximum(stuck, window // 2) > 1, 0, shifts)
        jumps = np.where(running_maximum(stuck, 3) > 1, np.minimum(jumps, 1), jumps)
    if (shifts > 1).any():
        blur = level_width(int(baseline.lags.max()), panel.width) // 2
        is_beside = faults.beside_shifts(residuals, changes, shifts > 1, blur)
        faults.join_undone(shifts, changes)
        off_band = np.where(is_beside, np.minimum(off_band, 1), off_band)
        standard = standard * ~is_beside
    sizes = np.fmax(np.fmax(off_band, jumps), np.fmax(np.where(is_stuck, 2 * stuck, 0), shifts))
    odd = faults.beyond_habit(where_read(_SHAPE_WEIGHT * shapes, values), day)
    sizes = _with_odd_shapes(sizes, odd, standard, reach)
    if baseline.is_register.any():
        # One wrong reading makes two wrong increases, of which the second undoes the first.
        undoes = (shifted(sizes, 1) > 1) & (np.abs(residuals / shifted(residuals, 1) + 1) < 0.3)
        sizes[undoes & baseline.is_register[:, None]] = 0
    is_flagged = (sizes > 1) & (values == values)
    is_grown = faults.grown(is_flagged, standard) & ~is_flagged & (sizes > 0)
    tests = np.select(
        [~(is_flagged | is_grown), is_stuck, shifts > 1, is_grown | (off_band > 1), jumps > 1],
        [np.int8(test) for test in (Test.NONE, Test.STUCK, Test.SHIFT, Test.BAND, Test.JUMP)],
        np.int8(Test.SHAPE),
    )

    suspicion = _suspicion(
        sizes=where_read(sizes, values),
        points=points,
        displaced=np.abs(levels - quantiles(levels, [0.5])[0]) / usual_noise / cuts,
        # Where peers explain a series, its residuals say more than its shapes.
        shapes=shapes * ~baseline.follows_peers[:, None],
    )
    flagged_scores = score_of(np.maximum(sizes, 1.001)) + suspicion / 2
    is_jump = tests == Test.JUMP
    expected = np.where(is_jump, baseline.expected + suggested * noise, baseline.expected)
    return Verdicts(
        scores=np.where(tests > 0, flagged_scores, suspicion / (suspicion + 0.3)),
        tests=tests,
        expected=np.where(tests == Test.SHIFT, values - changes, expected),
        noise=np.where(is_jump, jump_unit * noise, noise),
        cuts=cuts,
    )


def _shapes(
    values: Floats, windows: Integers, is_waveform: Flags, search: SearchSettings
) -> Floats:
    """How odd the window around each slot is, and the oddest that holds it.

    In a line too short for shapes none is odd, and none is familiar.
    """
    shapes = np.zeros((2, *values.shape))
    shapes[1] = np.inf
    keys = 2 * windows + is_waveform
    for key in np.unique(keys[windows * FEWEST_WINDOWS <= values.shape[1]]).tolist():
        lines, window = keys == key, key // 2
        shapes[0, lines] = own = odd_shapes(values[lines], window, search, bool(key % 2))
        shapes[1, lines] = running_maximum(own, window // 2)
    return shapes


def _with_odd_shapes(sizes: Floats, odd: Floats, standard: Floats, window: int) -> Floats:
    """Where no plainer fault explains an odd window, its readings that are well off are blamed."""
    if not (odd > 1).any():
        return sizes
    is_blamed = (np.abs(standard) > 2.5) & (running_mean(standard**2, window) > 2)
    is_blamed &= ~(running_maximum(sizes, window) > 1)
    return np.fmax(sizes, np.where(is_blamed, running_maximum(odd, window // 2), 0))


def _suspicion(sizes: Floats, points: Floats, displaced: Floats, shapes: Floats) -> Floats:
    """Ranks the slots: by their own evidence, and by that around them, since trouble lasts."""
    return np.nan_to_num(
        0.1 * np.log1p(sizes)
        + 0.2 * np.log1p(_nearby(sizes, _CLOSE))
        + 0.3 * np.log1p(_nearby(points, _CLOSE))
        + 0.15 * np.log1p(np.nan_to_num(displaced))
        + np.log1p(_nearby(shapes, _BROAD))
    )


def _nearby(sizes: Floats, width: int) -> Floats:
    """The root of a mean square that weighs nearer slots more."""
    squares = np.minimum(sizes, 1000) ** 2
    return np.sqrt(np.abs(running_mean(running_mean(squares, width), width)))


def _windows(baseline: Baseline, panel: Panel) -> tuple[Integers, Flags]:
    """The length of the shapes to compare in each line, and whether the line is a waveform: one
    with a cycle of its own, such as a heartbeat, and not the calendar's."""
    if not panel.is_dated:
        cycles = np.where(baseline.lags > 0, baseline.lags, find_cycles(baseline.values))
        return np.where(cycles > 0, np.maximum(cycles, _SHORTEST_WAVE), 64), cycles > 0
    lags, day = baseline.lags, panel.slots_in(clock.DAY)
    is_waveform = (lags >= _SHORTEST_WAVE) & (lags < day / 2)
    return np.where(is_waveform, lags, day if 12 <= day <= 100 else 32), is_waveform
