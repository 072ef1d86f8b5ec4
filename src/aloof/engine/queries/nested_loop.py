"""Knorr and Ng's block nested loop: count with only two blocks of the table in memory at a time."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np

from aloof.engine.queries.scan import scan
from aloof.engine.search.counter import TASK, CountQuestion
from aloof.runtime.arrays import Floats, Integers
from aloof.runtime.progress import current_watcher

# Reads the rows of a slice, from memory or from a file, as `IndexedRows.place` would return them.
BlockReader: TypeAlias = Callable[[slice], Floats]
# Given a block, some queries and their counts so far, returns the counts with that block's rows.
BlockCounter: TypeAlias = Callable[[CountQuestion, Floats, Floats, Integers], Integers]


def blocks_for(rows: int, buffer: float) -> list[slice]:
    """The blocks of which two fill a buffer of this percentage of the rows."""
    count = min(math.ceil(200 / Fraction(str(buffer))), rows)
    return [slice(rows * block // count, rows * (block + 1) // count) for block in range(count)]


@dataclass
class NestedLoop:
    question: CountQuestion
    blocks: list[slice]
    read: BlockReader
    count_in: BlockCounter = scan
    reads: list[int] = field(default_factory=list)  # the blocks read so far, in order

    def rounds(self) -> Iterator[tuple[slice, Integers]]:
        """Each block, with the counts of its rows. Four blocks go A:BCD, D:ABC, C:DAB, B:CAD."""
        total = len(self.blocks)
        first, held = 0, self._load(0)
        second, beside = first, held
        for done in range(total):
            counts = np.zeros(len(held), np.int32)
            self._compare(held, held, counts)
            if second != first:
                self._compare(held, beside, counts)
            # The highest block that has never been first comes last, to start the next round.
            following = total - 1 - done if done < total - 1 else first
            for block in range(total):
                if block in (first, second, following):
                    continue
                if counts.min() >= self.question.enough:
                    break
                beside = self._load(block)
                self._compare(held, beside, counts)
            if following != first:
                beside = self._load(following)
                self._compare(held, beside, counts)
            current_watcher().advance(TASK, done + 1, total)
            yield self.blocks[first], np.minimum(counts, self.question.enough)
            first, second, held, beside = following, first, beside, held

    def details(self) -> dict[str, Any]:
        blocks, reads = len(self.blocks), len(self.reads)
        return {"blocks": blocks, "block_reads": reads, "passes": reads / blocks}

    def _load(self, block: int) -> Floats:
        self.reads.append(block)
        return self.read(self.blocks[block])

    def _compare(self, queries: Floats, block: Floats, counts: Integers) -> None:
        undecided = np.flatnonzero(counts < self.question.enough)
        if len(undecided):
            chosen = queries if len(undecided) == len(queries) else queries[undecided]
            counts[undecided] = self.count_in(self.question, block, chosen, counts[undecided])
