"""What each reading of one column of a panel should have been, and how sure that is."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Any, TypeVar, cast

import numpy as np

from aloof.engine import SearchSettings
from aloof.methods.series.noise import noise_of, resolutions
from aloof.methods.series.panels import FEWEST_READINGS, Panel
from aloof.methods.series.peers import follow_peers
from aloof.methods.series.robust import count_readings, shifted
from aloof.methods.series.seasons import expect, monthly_effects
from aloof.methods.series.shared import Shared, share
from aloof.runtime.arrays import Flags, Floats, Integers
from aloof.runtime.threads import Workers, slices

Lines = TypeVar("Lines")
_CELLS_AT_ONCE = 2**16  # so that the dozens of passes over them stay in the cache


@dataclass(frozen=True)
class Baseline:
    """Each array has a line for each series."""

    values: Floats  # for a register, the increase in one step
    expected: Floats
    level: Floats  # the slow part of what is expected
    explained: Floats  # the part that peers or the day of the month account for
    noise: Floats
    resolution: Floats
    lags: Integers
    weekends_apart: Flags
    follows_peers: Flags
    is_register: Flags


def lines_of(whole: Any, part: slice) -> Any:
    """Some lines of each array of a dataclass."""
    return replace(whole, **{f.name: getattr(whole, f.name)[part] for f in fields(whole)})


def in_parts(function: Callable[[slice], Lines], panel: Panel, search: SearchSettings) -> Lines:
    """Calls `function` on a few lines at a time, and joins the arrays or dataclasses it gives."""
    parts = slices(len(panel.series), max(_CELLS_AT_ONCE // panel.width, 1))
    made: list[Any] = Workers(search.threads).map(function, parts)
    if len(made) == 1:
        return made[0]
    if isinstance(made[0], np.ndarray):
        return cast(Lines, np.concatenate(made))
    names = (field.name for field in fields(made[0]))
    return replace(made[0], **{n: np.concatenate([getattr(m, n) for m in made]) for n in names})


def find_baseline(
    panel: Panel, values: Floats, period: int | None, cut: float, search: SearchSettings
) -> tuple[Baseline, Shared | None]:
    values = np.where(count_readings(values) >= FEWEST_READINGS, values, np.nan)
    times, step = panel.times, panel.step if panel.is_dated else None
    values, is_register = _as_increases(values, times / panel.step)
    resolution = in_parts(lambda part: resolutions(values[part]), panel, search)
    own = in_parts(lambda part: expect(values[part], times[part], step, period), panel, search)
    seasonal = own.expected.copy()

    def noise(part: slice) -> Floats:
        sure = np.where(doubt[part] > 0, np.nan, values[part])
        is_seldom_sure = 2 * count_readings(sure) < count_readings(values[part])
        sure = np.where(is_seldom_sure, values[part], sure)
        return noise_of(sure, own.expected[part], own.lags[part], resolution[part])

    if step:
        own.expected += in_parts(
            lambda part: monthly_effects(values[part] - seasonal[part], times[part], step),
            panel,
            search,
        )
    shared, follows_peers, doubt = None, np.zeros(len(values), bool), np.zeros((len(values), 1))
    if panel.is_fleet:
        alone = own.expected.copy()
        follows_peers, doubt = follow_peers(values, times, own, resolution, search)
        shared = share(values, alone, own.expected, resolution, cut)
    baseline = Baseline(
        values=values,
        expected=own.expected,
        level=own.level,
        explained=own.expected - seasonal,
        noise=np.hypot(in_parts(noise, panel, search), doubt),
        resolution=resolution,
        lags=own.lags,
        weekends_apart=own.weekends_apart,
        follows_peers=follows_peers,
        is_register=is_register,
    )
    return baseline, shared


def _as_increases(values: Floats, steps: Floats) -> tuple[Floats, Flags]:
    """A register, which only ever counts up, is judged by how much it gains in each step."""
    increases = values - shifted(values, 1)
    rises, falls = (np.count_nonzero(side, axis=1) for side in (increases > 0, increases < 0))
    is_register = rises >= 20 + 30 * falls
    if is_register.any():
        values = np.where(is_register[:, None], increases / (steps - shifted(steps, 1)), values)
    return values, is_register
