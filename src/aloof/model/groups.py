"""Working through the groups of `by`, and putting their scores on one scale."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from aloof.errors import AloofError
from aloof.methods import Method
from aloof.model.detector import Detector
from aloof.model.prepare import GroupKey, Prepared
from aloof.runtime.arrays import Floats, Integers
from aloof.runtime.messages import count_of, some_of
from aloof.runtime.progress import Watcher, current_watcher, watching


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


def notes_on_groups(method: Method, groups: list[Group], scale: CommonScale) -> Iterator[str]:
    counts = [getattr(group.detector.method, "n_neighbors", None) for group in groups]
    if narrowed := len(counts) - counts.count(getattr(method, "n_neighbors", None)):
        small = count_of(narrowed, "small group")
        yield f"In {small}, n_neighbors is half the rows, or at least 3."
    if scale.change != "none":
        yield "Each group has its own cut, so scores are given relative to it: 1 is the cut."


def without_small_groups(prepared: Prepared, minimum: int, notes: list[str]) -> Prepared:
    small = {key: members for key, members in prepared.groups.items() if len(members) < minimum}
    if not small:
        return prepared
    if len(small) == len(prepared.groups):
        raise AloofError(
            f"No group has {minimum} usable rows; the largest has "
            f"{max(map(len, small.values()))}. Group by another column, or lower min_group_size."
        )
    notes.append(
        f"{len(small):,} of {len(prepared.groups):,} groups are too small to judge: "
        f"{some_of([name_group(key) for key in small])}. min_group_size sets the limit."
    )
    reason = f"the group has fewer than {minimum} usable rows"
    return prepared.without(small, reason)
