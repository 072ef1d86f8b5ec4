"""`db` on a table in pages: by cells, by the block nested loop, or by parts of space."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from aloof.engine import SearchSettings
from aloof.engine.distance import Metric
from aloof.engine.distance.exact import Exact
from aloof.engine.queries.count_by_cells import unusable_algorithm, why_no_cells
from aloof.engine.queries.nested_loop import NestedLoop, blocks_for
from aloof.engine.queries.scan import scan
from aloof.engine.search.counter import CountQuestion
from aloof.errors import AloofError
from aloof.messages import Message
from aloof.methods.db import scores_of
from aloof.partitioned.backends import Inbox, Outbox
from aloof.partitioned.backends.tasks import only
from aloof.partitioned.count.cells import OutgrownError, count_by_cells
from aloof.partitioned.count.prefilter import prefilter
from aloof.partitioned.nearest import borders
from aloof.partitioned.pages import Pages, Patches
from aloof.partitioned.parts import Job, PartIndex, deliver, split_by_space
from aloof.partitioned.regions import PartBounds
from aloof.runtime.arrays import Floats, Integers
from aloof.runtime.memory import show_size
from aloof.runtime.threads import Workers
from aloof.stats.sampling import sample_of

_MOST_CELL_COLUMNS = 4  # Beyond this, layer 2 is too large for cells to pay.
_QUESTIONS_FOR_EACH_ROW = 2  # The most that may wait in scratch space at a time.
_FEW_QUESTIONS = 256  # These are compared with every row sooner than a tree is built.


@dataclass(frozen=True, eq=False)
class Counting:
    pages: Pages
    metric: Metric
    search: SearchSettings
    radius: float
    most: int  # the papers' M
    has_gaps: bool

    def scores(self, buffer: float | None) -> tuple[Pages, dict[str, Any]]:
        """The scores, and details that count the pages really read."""
        pages, algorithm = self.pages, self.search.algorithm
        sample = np.ascontiguousarray(self.metric.place(sample_of(pages.small_sample, 4096).copy()))
        pages.shuffle.reads.clear()
        if algorithm == "nested-loop" or (algorithm == "auto" and buffer is not None):
            return self._by_nested_loop(buffer)
        sample[0, 0] = np.nan if self.has_gaps else sample[0, 0]
        obstacle = why_no_cells(Exact.of(self.metric), sample, self.radius)
        if obstacle and algorithm == "cell":
            raise unusable_algorithm("cell", obstacle)
        suits = algorithm == "auto" and pages.width <= _MOST_CELL_COLUMNS and not obstacle
        cause: Message | str | None = (
            str(obstacle) if obstacle else "a grid of the whole table would not pay"
        )
        if not pages.backend.is_local:
            cause = "each worker counts within its own parts"
        elif suits or algorithm == "cell":
            try:
                (scores, details), cause = self._by_cells(sample, may_guess=suits), None
            except OutgrownError as outgrown:
                cause = str(outgrown)  # Its memory is free again only after this block.
        if cause:
            may_prefilter = algorithm in ("auto", "cell") and not obstacle
            scores, details = self._by_prefiltered_parts(sample if may_prefilter else None)
            details = {"algorithm": "partition", "reason": str(cause), **details}
        reads, count = pages.shuffle.reads, len(pages.partitions)
        return scores, details | {
            "blocks": count,
            "block_reads": reads.total(),
            "passes": reads.total() / count,
            "most_reads_of_a_block": max(reads.values()),
        }

    @property
    def _question(self) -> CountQuestion:
        backend = self.pages.backend
        workers = Workers(backend.slots * backend.task_threads)
        return CountQuestion(Exact.of(self.metric), self.radius, self.most + 1, workers)

    def _by_cells(self, sample: Floats, may_guess: bool) -> tuple[Pages, dict[str, Any]]:
        found = count_by_cells(self.pages, self.metric, self._question, sample, may_guess)
        patches = Patches(self.pages)
        patches.set(found[0], scores_of(found[1], self.most))
        reason = "the cells fit the budget" if may_guess else "it was asked for"
        return patches.finish(), {"algorithm": "cell", "reason": reason, **found[2]}

    def _by_nested_loop(self, buffer: float | None) -> tuple[Pages, dict[str, Any]]:
        pages, backend = self.pages, self.pages.backend
        fitting = Job.on(backend, self.metric, self.search, 0).capacity * backend.slots // 2
        blocks = blocks_for(len(pages), buffer or min(200 * fitting / len(pages), 100))
        if buffer and (size := math.ceil(len(pages) / len(blocks))) > fitting:
            needed = backend.task_bytes * backend.slots * size / fitting
            raise AloofError(
                "over-budget",
                "A buffer of {buffer:g}% would take {size}, which is over the "
                "budget. Lower `buffer`, or leave it out to use the whole budget.",
                buffer=buffer,
                size=show_size(needed),
            )

        def read(block: slice) -> Floats:
            return np.ascontiguousarray(
                self.metric.place(pages.take(np.arange(block.start, block.stop)))
            )

        loop, patches = NestedLoop(self._question, blocks, read), Patches(pages)
        for block, counts in loop.rounds():
            odd = np.flatnonzero(counts <= self.most)
            patches.set(block.start + odd, scores_of(counts[odd], self.most))
        reason = "a buffer was given" if self.search.algorithm == "auto" else "it was asked for"
        return patches.finish(), {"algorithm": "nested-loop", "reason": reason, **loop.details()}

    def _by_prefiltered_parts(self, sample: Floats | None) -> tuple[Pages, dict[str, Any]]:
        prefiltered = (
            None if sample is None else prefilter(self.pages, self.metric, self._question, sample)
        )
        if prefiltered is None:
            return self._by_parts(self.pages)
        cleared = {"rows_set_aside": len(self.pages) - len(prefiltered.kept)}
        if not len(prefiltered.kept):
            return Patches(self.pages).finish(), cleared
        scores, details = self._by_parts(prefiltered.kept)
        return prefiltered.spread(scores), cleared | details

    def _by_parts(self, pages: Pages) -> tuple[Pages, dict[str, Any]]:
        """Each part counts its own rows. Those that still lack company ask the parts around."""
        backend = pages.backend
        job = Job.on(backend, self.metric, self.search, 0)
        work = _Work(job, self.radius, self.most)
        parts = split_by_space(pages, job)
        counts, border_batches, answers, delivered = (backend.shuffle() for _ in range(4))
        counted = parts.run(
            "Counting neighbours",
            _count,
            parts.pieces,
            counts.out,
            border_batches.out,
            parts.bounds,
            work,
        )
        questions = {
            border_batch: count for part in counted for border_batch, count in part.items()
        }
        for fetch_round in borders.fetch_rounds(questions, _QUESTIONS_FOR_EACH_ROW * len(pages)):
            asked = borders.ask(backend, fetch_round, border_batches, parts.bounds, job.exact)
            parts.run("Answering other parts", _answer, parts.pieces, asked, answers.out, work)
        parts.pieces = backend.shuffle()
        backend.run(
            "Sending scores", _finish, parts.partitions, counts, answers, delivered.out, work
        )
        details = {"parts": len(counted), "border_queries": sum(questions.values())}
        return parts.merge(delivered), details


@dataclass(frozen=True, eq=False)
class _Work:
    job: Job
    radius: float
    most: int


def _count(
    part: int,
    pieces: Inbox,
    keep: Outbox,
    send_border_batch: Outbox,
    bounds: PartBounds,
    work: _Work,
) -> dict[int, int]:
    index, origins = PartIndex.gather(pieces, work.job)
    if index.weights is None:
        counts = index.count_rows(work.radius, work.most + 1)
    else:
        counts = index.count_within(work.radius, None, work.most + 1)[index.inverse]
    numbers = np.flatnonzero(counts <= work.most).astype(np.int32)
    keep(part, origins, numbers, counts[numbers])
    batcher = borders.Batcher(part, bounds, index.exact, work.job.capacity // 4, send_border_batch)
    queries = borders.BorderQueries(
        numbers, index.rows[numbers], np.full(len(numbers), work.radius)
    )
    batcher.assign(queries, np.ones(len(numbers), np.int64))
    return batcher.questions


def _answer(_: int, pieces: Inbox, asked: Inbox, send: Outbox, work: _Work) -> None:
    whole = None
    for questions in borders.questions_in(asked, work.job.capacity // 4):
        whole = whole or PartIndex.gather(pieces, work.job)[0]
        if not len(near := questions.rows_in_reach(whole.exact, whole.rows)):
            continue
        rows, queries = whole.rows[near], questions.queries
        if whole.weights is None and len(queries.rows) <= _FEW_QUESTIONS:
            question = CountQuestion(whole.exact, work.radius, work.most + 1, whole.workers)
            counts = scan(question, rows, queries.rows, np.zeros(len(queries.rows), np.int32))
        else:
            weights = None if whole.weights is None else whole.weights[near]
            index = PartIndex(rows, work.job, weights)
            counts = index.count_within(work.radius, queries, work.most + 1)
        found = np.flatnonzero(counts)
        for border_batch, chosen in borders.grouped(questions.border_batches[found], found):
            send(borders.home_of(border_batch), questions.numbers[chosen], counts[chosen])


def _finish(_: int, own: Inbox, answers: Inbox, send: Outbox, work: _Work) -> None:
    origins, numbers, found = only(own)
    counts: Integers = found.astype(np.int64)
    for _, (asking, more) in answers:
        counts[np.searchsorted(numbers, asking)] += more
    scores = np.zeros(origins[1].sum())
    scores[numbers] = scores_of(np.minimum(counts, work.most + 1), work.most)
    deliver(scores, origins, send)
