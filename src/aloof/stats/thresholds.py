"""Where to cut the scores. A row is an outlier if its score is above the threshold."""

import math
from dataclasses import dataclass
from fractions import Fraction
from numbers import Real

import numpy as np

from aloof.errors import AloofError
from aloof.messages import Message, Option
from aloof.runtime.arrays import Floats
from aloof.runtime.options import option, require_between, require_count
from aloof.stats.ranking import Ranking


@dataclass(frozen=True)
class Cut:
    """The user's choice of cut. With none, the method's own holds, and may flag nothing."""

    top: int | None = option(None, "Flag this many rows: those with the highest scores.")
    contamination: float | None = option(None, "Flag this share of the rows, at most 0.5.")
    threshold: float | None = option(None, "Flag the rows that score above this.")
    gap: float | None = option(
        None, "Flag the rows above the lowest step of this size among the highest scores."
    )
    max_outliers: int | None = option(
        None, "The most rows that gap may flag. By default 5% of the rows."
    )
    fdr: float | None = option(
        None,
        "In later tables, flag so that on average at most this share of the flags are false. "
        "The fitted rows must be clean.",
    )

    def __post_init__(self) -> None:
        given = [name for name, value in vars(self).items() if value is not None]
        if self.max_outliers is not None:
            if self.gap is None:
                raise AloofError(
                    "option-needs-another",
                    "`max_outliers` limits the rows that `gap` flags. Give `gap` as well.",
                )
            require_count("max_outliers", self.max_outliers)
            given.remove("max_outliers")
        if self.gap is not None:
            require_between("gap", self.gap, 0)
        if self.fdr is not None:
            require_between("fdr", self.fdr, 0, 1)
        if len(given) > 1:
            raise AloofError(
                "two-cuts",
                "{first} and {second} each set the cut. Give only one of them.",
                first=Option(given[0]),
                second=Option(given[1]),
            )
        if self.top is not None:
            require_count("top", self.top)
        share = self.contamination
        if share is not None and not (_is_finite(share) and 0 < share <= 0.5):
            raise AloofError(
                "bad-option-value",
                "`contamination` must be a share above 0 and at most 0.5, not {share!r}. "
                "Leave it out for the method's own cut.",
                share=share,
            )
        if self.threshold is not None and not _is_finite(self.threshold):
            raise AloofError(
                "bad-option-value",
                "`threshold` must be a finite number, not {value!r}.",
                value=self.threshold,
            )

    def count(self, rows: int) -> int | None:
        """How many of so many rows were asked for, if the cut is by rank."""
        if self.contamination is not None:
            return count_of_share(self.contamination, rows)
        if self.top is not None and self.top > rows:
            raise AloofError(
                "top-too-large",
                "`top` is {top:,}, but only {rows:,} rows can be scored. Lower it.",
                top=self.top,
                rows=rows,
            )
        return self.top

    def place(self, scores: Floats | Ranking, own: float, has_plateaus: bool = False) -> float:
        """The threshold for these scores (NaN where unscored), given the method's `own`.

        If the method `has_plateaus`, a tie at a score that it finds normal is not flagged.
        """
        if self.top is None and self.contamination is None and self.gap is None:
            return float(own if self.threshold is None else self.threshold)
        if not len(ranking := Ranking.of(scores)):
            return float(own)
        if self.gap is not None:
            return threshold_for_gap(ranking, self.gap, self.max_outliers)
        count = self.count(len(ranking)) or 0
        return threshold_for_count(ranking, count, own if has_plateaus else -math.inf)

    def explain_tie(self, scores: Floats | Ranking, threshold: float) -> Message | None:
        """Why more or fewer rows are flagged than were asked for, if they are."""
        if self.top is None and self.contamination is None:
            return None
        ranking = Ranking.of(scores)
        cut = ranking.around(threshold)
        asked = self.count(cut.total)
        if asked is None or cut.above == asked:
            return None
        if cut.above > asked:
            return Message(
                "tie-flagged",
                "The cut flags {flagged:,} instead of {asked:,}, because {tied:,} rows tie at the "
                "cut and are flagged together.",
                flagged=cut.above,
                asked=asked,
                tied=ranking.around(ranking.next_to(threshold)[1]).equal,
            )
        return Message(
            "tie-not-flagged",
            "The cut flags {flagged:,} instead of {asked:,}, because the next {tied:,} rows tie at "
            "an ordinary score.",
            flagged=cut.above,
            asked=asked,
            tied=cut.equal,
        )


def count_of_share(share: float, total: int) -> int:
    """This share of `total`, rounded up; but 0.07 of 100 is 7, and 1 / 11 of 11 is 1.

    A float is a hair off the share that was meant. The text of a float32 is nearer than its value.
    """
    return math.ceil(Fraction(str(share)) * total * (1 - 1e-13))


def threshold_for_count(ranking: Ranking, count: int, ordinary: float = -math.inf) -> float:
    """The highest score that is left unflagged when the `count` highest are flagged.

    Rows that tie at the cut share one verdict. They are all flagged, unless the tie reaches down
    to the median score or is no higher than `ordinary`: then they are ordinary rows.
    """
    place = len(ranking) - count
    (last,) = ranking.at(place)
    cut = ranking.around(last)
    splits_tie = cut.below < place or not (cut.below or cut.above)
    if splits_tie and (cut.below <= (len(ranking) - 1) // 2 or last <= ordinary):
        return last
    return ranking.next_to(last)[0] if cut.below else math.nextafter(last, -math.inf)


def threshold_for_gap(
    scores: Floats | Ranking, gap: float, max_outliers: int | None = None
) -> float:
    """The gap rule: flag the most rows, up to `max_outliers`, that stand `gap` above the rest.

    The threshold lies just under `gap` above the highest unflagged score. So a new row is flagged
    if it stands as far out as the rule asks, even where no fitted row does.
    """
    count = len(ranking := Ranking.of(scores))
    most = min(max_outliers or default_max_outliers(count), count - 1)
    for highest in ranking.ascending(count - most - 1):
        if len(steps := np.flatnonzero(np.diff(highest) >= gap)):
            break
    last_normal = highest[steps[0] if len(steps) else -1]
    # The sum is rounded, and must still pass neither of the scores that it lies between.
    first_odd = highest[steps[0] + 1] if len(steps) else math.inf
    return float(max(np.nextafter(min(last_normal + gap, first_odd), -np.inf), last_normal))


def default_max_outliers(rows: int) -> int:
    return -(-rows // 20)


def _is_finite(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
