"""What the tasks of a `NeighbourMethod` know of it, and how they run its stages."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from aloof.engine import Index, Neighbourhoods
from aloof.methods.dataset import Staged, StageNeeds
from aloof.partitioned.nearest.merge import ENTRY_BYTES
from aloof.partitioned.parts import Job
from aloof.runtime.arrays import Floats
from aloof.runtime.memory import SPARE_BYTES

# Hands each batch of some neighbourhoods to its argument.
Visit: TypeAlias = Callable[[Callable[[Neighbourhoods], None]], object]


@dataclass(frozen=True, eq=False)
class Work:
    job: Job
    method: Staged
    n_neighbors: int

    @property
    def needs(self) -> StageNeeds:
        return self.method.stage_needs

    @property
    def most_entries(self) -> int:
        """In a list, beyond distance 0."""
        return 2**31 if self.needs.ties else self.n_neighbors

    @property
    def room(self) -> int:
        """The most entries that a border batch may hold, each of which may need its row."""
        entry_bytes = ENTRY_BYTES + 12 * len(self.job.metric.weights)
        return max((self.job.task_bytes + SPARE_BYTES) // entry_bytes, 2 * self.job.capacity)

    @property
    def stage_count(self) -> int:
        no_rows = np.empty((0, len(self.job.metric.weights)))
        return len(self.method.stages(Index(no_rows, self.job.metric), self.n_neighbors))

    def run_stage(self, index: Index, earlier: list[Floats], visit: Visit) -> Floats:
        """The stage after the `earlier` ones. Distinct rows that are no queries get 0."""
        stages = self.method.stages(index, self.n_neighbors)
        stage, known = list(stages.values())[len(earlier)], dict(zip(stages, earlier, strict=False))
        values = np.zeros(len(index.copies))

        def consume(batch: Neighbourhoods) -> None:
            values[batch.own] = stage(batch._replace(queries=batch.own), known, known)

        visit(consume)
        return values
