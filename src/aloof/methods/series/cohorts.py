"""A fleet is judged in cohorts of whole series, which bounds the memory wherever its rows are."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from aloof.methods.dataset import Dataset, Grouping
from aloof.methods.findings import ColumnInfo, Event
from aloof.methods.row_hashes import hash_rows, salts_of
from aloof.methods.sampling import draw_sample
from aloof.methods.series import clock, merging, sentences
from aloof.methods.series.events import Episode
from aloof.methods.series.layout import SeriesLayout, is_dated, number_series, written_zone
from aloof.runtime.arrays import Floats, Integers

_READINGS = 2**19  # in a cohort, unless that would leave it
_FEWEST_SERIES = 16  # too few for peers
_BYTES_PER_READING, _BYTES_PER_CELL = 330, 32


def cohorts_of(data: Dataset[Any], layout: SeriesLayout) -> Grouping:
    count = -(-len(data) // _READINGS) if layout.entity else 1
    if count > 1:
        keys = draw_sample(data, 4 * _FEWEST_SERIES * count).rows[:, list(layout.entity)]
        count = min(count, max((int(number_series(keys).max()) + 1) // _FEWEST_SERIES, 1))
    row_bytes = _BYTES_PER_READING + _BYTES_PER_CELL * len(data.context.columns)
    return Grouping(partial(_cohort_of, layout.entity, count), count, row_bytes)


def _cohort_of(entity: tuple[int, ...], count: int, rows: Floats) -> Integers:
    hashes = hash_rows(rows, salts_of(np.array(entity, np.intp), rows.shape[1]))
    return (hashes % np.uint64(count)).astype(np.intp)


def events_of(
    episodes: Sequence[Episode],
    columns: Sequence[ColumnInfo],
    layout: SeriesLayout,
    timezone: str | None,
) -> list[Event]:
    """From the episodes of all cohorts. Starts and ends are in the zone of the table's times."""
    episodes, dated = merging.across_cohorts(episodes), is_dated(layout.time, columns)
    ends = np.array([(episode.start, episode.end) for episode in episodes]).ravel()
    if timezone and dated and (known := ends == ends).any():
        ends[known] = clock.in_zone(ends[known], timezone, written_zone(layout, columns))

    def spell(time: float, step: float) -> str | None:
        return None if time != time else clock.iso(time, step) if dated else f"{time:.15g}"

    return [
        Event(
            kind=episode.kind,
            text=sentences.among(episode.text, *episode.among)
            if episode.among[0]
            else episode.text,
            score=episode.score,
            column=episode.column,
            rows=episode.rows,
            expected=episode.expected,
            series=episode.series,
            start=spell(start, episode.step),
            end=spell(end, episode.step),
        )
        for episode, (start, end) in zip(episodes, ends.reshape(-1, 2).tolist(), strict=True)
    ]
