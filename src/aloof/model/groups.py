"""Working through the groups of `by`, and putting their scores on one scale."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from aloof.errors import AloofError
from aloof.methods.base import Fit
from aloof.model.prepare import GroupKey, name_group
from aloof.runtime.arrays import Floats, Integers
from aloof.runtime.progress import Watcher, current_watcher, watching

Outcome = TypeVar("Outcome")


class _GroupProgress(Watcher):
    """Turns the progress of many small searches into that of one task."""

    def __init__(self, outer: Watcher, total: int) -> None:
        self.outer, self.total, self.done = outer, total, 0

    def finish(self, rows: int) -> None:
        self.done += rows
        self.outer.advance("Judging groups", self.done, self.total)

    def compiling(self) -> None:
        self.outer.compiling()


def numbered_groups(rows: Floats) -> Iterator[tuple[int, Integers]]:
    """Where the last column numbers the groups: each one, and the ascending places of its rows."""
    order = np.argsort(rows[:, -1], kind="stable")
    numbers, starts = np.unique(rows[order, -1], return_index=True)
    return zip(numbers.astype(int).tolist(), np.split(order, starts[1:]), strict=False)


def map_groups(
    work: Callable[[GroupKey], Outcome], sizes: Mapping[GroupKey, int]
) -> dict[GroupKey, Outcome]:
    """`work` for each group in turn."""
    if () in sizes:
        return {(): work(())}
    progress = _GroupProgress(current_watcher(), sum(sizes.values()))
    outcomes = {}
    with watching(progress):
        for key, size in sizes.items():
            try:
                outcomes[key] = work(key)
            except AloofError as error:
                raise AloofError(
                    error.code,
                    "In the group {group}: {why}",
                    group=name_group(key),
                    why=error.message,
                ) from error
            progress.finish(size)
    return outcomes


@dataclass(frozen=True)
class CommonScale:
    """One threshold must serve all groups. Where their own cuts differ, each is moved to 1."""

    threshold: float
    change: str  # "none"; "ratio" to the cut; or "shift", for scores that can be negative

    @classmethod
    def of(cls, fits: Collection[Fit[Any]]) -> "CommonScale":
        thresholds = {float(fit.threshold) for fit in fits}
        if len(thresholds) == 1:
            return cls(thresholds.pop(), "none")
        signed = any((fit.scores < 0).any() for fit in fits)
        return cls(1.0, "shift" if signed else "ratio")

    def apply(self, scores: Floats, cut: float) -> Floats:
        """Scores on the common scale, given their group's own cut."""
        if self.change == "none":
            return scores
        if self.change == "ratio" and cut >= 0:
            moved = scores / cut if cut else scores
        else:
            moved = scores - cut + 1
        # Rounding must not take a flag away.
        return np.where(scores > cut, np.maximum(moved, np.nextafter(1, 2)), moved)
