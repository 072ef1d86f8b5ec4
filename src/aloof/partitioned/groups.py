"""Scores rows a group at a time. Rows are shuffled so that a group meets, and scores go back."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from aloof.methods.dataset import Context, Grouping, GroupScorer
from aloof.partitioned.backends import Each, Inbox, Outbox
from aloof.partitioned.pages import Pages, by_page, read_page
from aloof.runtime.arrays import Integers
from aloof.runtime.threads import slices


def score_groups(
    pages: Pages,
    context: Context,
    grouping: Grouping,
    make_scorer: Callable[[Context], GroupScorer[Any]],
) -> tuple[Pages, list[Any]]:
    """As `Dataset.score_groups`."""
    backend = pages.backend
    grouped, scattered, scores = backend.shuffle(), backend.shuffle(), backend.shuffle()
    starts = pages.starts
    counts = backend.run(
        "Grouping rows", _send, pages.partitions, pages.shuffle, Each(starts), grouping, grouped.out
    )
    groups = np.flatnonzero(sizes := np.sum(counts, axis=0)).tolist()
    # A group cannot be split, so where it outgrows one task's share, fewer tasks run at once.
    fitting = backend.task_bytes * backend.slots // (int(sizes.max()) * grouping.row_bytes)
    at_once = len(groups) if fitting >= backend.slots else max(fitting, 1)
    search = replace(context.search, threads=backend.task_threads)
    scorer = backend.share(make_scorer, replace(context, search=search))
    summaries = []
    for some in slices(len(groups), at_once):
        summaries += backend.run(
            "Scoring groups", _score, groups[some], grouped, scorer, starts, scattered.out
        )
    backend.run(
        "Noting scores", _collect, pages.partitions, scattered, Each(pages.sizes), scores.out
    )
    return pages.beside(scores), summaries


def _send(_: int, page: Inbox, start: int, grouping: Grouping, send: Outbox) -> Integers:
    rows = read_page(page)
    counts = np.zeros(grouping.count, np.int64)
    for group, places in grouping.split(rows):
        send(group, rows[places], start + places)
        counts[group] = len(places)
    return counts


def _score(_: int, inbox: Inbox, scorer: GroupScorer[Any], starts: Integers, send: Outbox) -> Any:
    rows, positions = _joined(inbox)
    scores, summary = scorer(rows, positions)
    for page, part, places in by_page(starts, positions):
        send(page, places, scores[part])
    return summary


def _collect(partition: int, inbox: Inbox, size: int, send: Outbox) -> None:
    page = np.empty((size, 1))
    places, scores = _joined(inbox)
    page[places, 0] = scores
    send(partition, page)


def _joined(inbox: Inbox) -> Iterator[Any]:
    return map(np.concatenate, zip(*(message for _, message in inbox), strict=True))
