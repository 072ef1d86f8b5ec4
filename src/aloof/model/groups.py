"""Working through the groups of `by`, and putting their scores on one scale."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from aloof.arrays import Flags, Floats, Integers
from aloof.errors import AloofError
from aloof.metrics import Metric
from aloof.model.detector import Detector
from aloof.model.prepare import GroupKey, Prepared, name_row
from aloof.progress import Watcher, current_watcher, watching


@dataclass(frozen=True, eq=False)
class Group:
    """Rows of a table, and the detector that scored them."""

    key: GroupKey
    members: Integers  # row numbers in the table; after `detect`, in the order of the index's rows
    detector: Detector
    # If the detector holds only a sample: the place in it of each member, or a copy, or -1.
    places: Integers | None = None

    @property
    def name(self) -> str:
        return name_group(self.key)


def name_group(key: GroupKey) -> str:
    return " / ".join("(empty)" if part is None else part for part in key)


class _GroupProgress(Watcher):
    """Turns the progress of many small searches into that of one task."""

    def __init__(self, outer: Watcher, total: int) -> None:
        self.outer, self.total, self.done = outer, total, 0

    def finish(self, rows: int) -> None:
        self.done += rows
        self.outer.advance("Judging groups", self.done, self.total)

    def compiling(self) -> None:
        self.outer.compiling()


Outcome = TypeVar("Outcome")


def map_groups(
    work: Callable[[GroupKey, Integers], Outcome], groups: Mapping[GroupKey, Integers]
) -> list[Outcome]:
    """`work` for each group in turn."""
    if () in groups:
        return [work((), groups[()])]
    progress = _GroupProgress(current_watcher(), sum(map(len, groups.values())))
    outcomes = []
    with watching(progress):
        for key, members in groups.items():
            try:
                outcomes.append(work(key, members))
            except AloofError as error:
                raise AloofError(f"In the group {name_group(key)}: {error}") from error
            progress.finish(len(members))
    return outcomes


def require_directions(prepared: Prepared, members: Integers, metric: Metric) -> None:
    """Refuse a row that cosine distance cannot place, by its number in the whole table."""
    if metric.family != "cosine":
        return
    if (still := lacks_direction(prepared.take(members), metric)).any():
        raise no_direction(name_row(prepared.table, int(members[still.argmax()])))


def lacks_direction(rows: Floats, metric: Metric) -> Flags:
    return np.logical_not(((rows != metric.centre) & (metric.weights != 0)).any(axis=1))


def no_direction(row: str) -> AloofError:
    return AloofError(
        f"After scaling, {row} is all zeros, so it has no direction for cosine distance. Remove "
        "the row, or choose another metric."
    )


@dataclass(frozen=True)
class CommonScale:
    """One threshold must serve all groups. Where their own cuts differ, each is moved to 1."""

    threshold: float
    change: str  # "none"; "ratio" to the cut; or "shift", for scores that can be negative

    @classmethod
    def of(cls, detectors: Collection[Detector]) -> "CommonScale":
        thresholds = {float(detector.fit.threshold) for detector in detectors}
        if len(thresholds) == 1:
            return cls(thresholds.pop(), "none")
        signed = any((detector.fit.scores < 0).any() for detector in detectors)
        return cls(1.0, "shift" if signed else "ratio")

    def gather(self, row_count: int, groups: Sequence[Group], parts: Sequence[Floats]) -> Floats:
        """The groups' scores in the table's order, with NaN for the rows in none of them."""
        if len(parts) == 1 and len(parts[0]) == row_count:
            return self.apply(parts[0], groups[0].detector).copy()
        scores = np.full(row_count, np.nan)
        for group, part in zip(groups, parts, strict=True):
            scores[group.members] = self.apply(part, group.detector)
        return scores

    def apply(self, scores: Floats, detector: Detector) -> Floats:
        """One detector's scores on the common scale."""
        if self.change == "none":
            return scores
        cut = detector.fit.threshold
        if self.change == "ratio" and cut >= 0:
            moved = scores / cut if cut else scores
        else:
            moved = scores - cut + 1
        # Rounding must not take a flag away.
        return np.where(scores > cut, np.maximum(moved, np.nextafter(1, 2)), moved)
