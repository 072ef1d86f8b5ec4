"""Joins the events of several columns, or of several series, that are one thing."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from aloof.messages import some_of
from aloof.methods.findings import ColumnInfo
from aloof.methods.series.events import NEAR, Episode
from aloof.runtime.arrays import Floats


def across_columns(episodes: Sequence[Episode], columns: Sequence[ColumnInfo]) -> list[Episode]:
    """What happened to several columns of a series at the same time is one event."""
    groups: list[list[Episode]] = []
    running: list[list[Episode]] = []
    for episode in sorted(episodes, key=lambda e: (e.series is None, e.series or 0, e.start)):
        running = [
            group
            for group in running
            if group[0].series == episode.series and group[0].end + episode.step >= episode.start
        ]
        group = next((group for group in running if _coincide(group[0], episode)), None)
        if group is None:
            groups.append(group := [])
            running.append(group)
        group.append(episode)
    merged = []
    for group in groups:
        worst = _united(group)
        places = sorted({e.column for e in group if e.column is not None} - {worst.column})
        if places:
            others = some_of([columns[place].name for place in places], 3)
            verb = "are" if len(places) > 1 else "is"
            worst = replace(worst, text=f"{worst.text}; {others} {verb} off too")
        merged.append(worst)
    return merged


def _coincide(first: Episode, second: Episode) -> bool:
    overlap = min(first.end, second.end) - max(first.start, second.start) + NEAR * first.step
    return 2 * overlap >= max(first.end - first.start, second.end - second.start)


def across_series(episodes: Sequence[Episode], spans: Floats) -> list[Episode]:
    """What most series began to do at once is one event. `spans` has their first and last times."""
    groups = defaultdict(list)
    for episode in episodes:
        length = round((episode.end - episode.start) / episode.step) * (episode.kind == "missing")
        groups[episode.kind, episode.column, round(episode.start / episode.step), length].append(
            episode
        )
    merged, common = [], []
    for group in groups.values():
        first = group[0]
        present = len(group) >= 3 and np.count_nonzero(
            (spans[:, 0] <= first.start) & (spans[:, 1] >= first.start - 2 * first.step)
        )
        if present and len(group) > present / 2:
            among = len(group), max(int(present), len(group))
            common.append(replace(_united(group), kind="shared", series=None, among=among))
        else:
            merged += group
    # The fleet's own movement at such a time is the same thing again.
    return common + [
        episode
        for episode in merged
        if episode.kind != "shared"
        or not any(c.start <= episode.end and episode.start <= c.end for c in common)
    ]


def across_cohorts(episodes: Sequence[Episode]) -> list[Episode]:
    """Each cohort of a large fleet reports what its own series shared."""
    groups: list[list[Episode]] = []
    shared = (episode for episode in episodes if episode.kind == "shared")
    for episode in sorted(shared, key=lambda e: (e.column is None, e.column or 0, e.start, e.end)):
        if groups and groups[-1][0].column == episode.column and _coincide(groups[-1][0], episode):
            groups[-1].append(episode)
        else:
            groups.append([episode])
    merged = [episode for episode in episodes if episode.kind != "shared"]
    for group in groups:
        having, present = np.sum([episode.among for episode in group], axis=0).tolist()
        merged.append(replace(_united(group), among=(having, present)))
    return merged


def _united(group: Sequence[Episode]) -> Episode:
    """The worst, with the rows of all. It expects nothing of rows that are off in other columns."""
    worst = max(group, key=lambda episode: (episode.score, episode.text))
    if len(group) == 1:
        return worst
    ordered = sorted(group, key=lambda episode: episode.column != worst.column)
    rows, firsts = np.unique(np.concatenate([e.rows for e in ordered]), return_index=True)
    expected = [e.expected + (0 if e.column == worst.column else np.nan) for e in ordered]
    return replace(
        worst,
        start=min(episode.start for episode in group),
        end=max(episode.end for episode in group),
        rows=rows,
        expected=np.concatenate(expected)[firsts],
    )
