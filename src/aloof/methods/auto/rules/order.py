"""One date before another, and one year before another."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import Self

import numpy as np

from aloof.methods.auto.roles import in_order_of_values, is_date, is_measurement
from aloof.methods.auto.rules.rule import Repair, Rule
from aloof.methods.base import State
from aloof.methods.findings import ColumnInfo
from aloof.runtime.arrays import Flags, Floats

_FEWEST_ROWS, _MOST_COLUMNS = 20, 16


@dataclass(frozen=True, eq=False)
class Order(Rule):
    form = "order"

    earlier: int
    subject: int
    typical: float  # time from the one to the other
    # 1 if only one of the two has times of day: a bare date may mean any time on that day.
    grace: float

    @property
    def columns(self) -> tuple[int, ...]:
        return self.subject, self.earlier

    def applies(self, rows: Floats) -> Flags:
        return ~np.isnan(rows[:, self.subject] - rows[:, self.earlier])

    def score(self, rows: Floats) -> Floats:
        early_by = rows[:, self.earlier] - rows[:, self.subject]
        broken = np.flatnonzero((early_by > 0) & (early_by >= self.grace))
        scores = np.zeros(len(rows))
        scores[broken] = np.minimum(2.5 + np.log10(1 + early_by[broken] / self.typical), 10)
        return scores

    def repair(self, rows: Floats, column: int) -> Repair:
        unknown, any_share = np.full(len(rows), np.nan), np.full(len(rows), 0.5)
        if column == self.subject:
            return Repair(unknown, rows[:, self.earlier], unknown, share=any_share)
        return Repair(unknown, unknown, rows[:, self.subject], share=any_share)

    def statement(self, columns: Sequence[ColumnInfo]) -> str:
        return f"{columns[self.subject].name} is not before {columns[self.earlier].name}"

    def reasons(self, rows: Floats, columns: Sequence[ColumnInfo]) -> list[str]:
        earlier, later = columns[self.earlier], columns[self.subject]
        return [
            f"{later.name} {later.show(row[self.subject])} is before "
            f"{earlier.name} {earlier.show(row[self.earlier])}"
            for row in rows
        ]

    def to_state(self) -> State:
        return {
            "earlier": self.earlier,
            "later": self.subject,
            "typical": self.typical,
            "grace": self.grace,
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(state["earlier"], state["later"], state["typical"], state["grace"])


def find_orders(sample: Floats, columns: Sequence[ColumnInfo]) -> list[Order]:
    """Those from which all others follow: ordered before shipped, and shipped before delivered."""
    dates = [place for place, column in enumerate(columns) if is_date(column)]
    years = [place for place, column in enumerate(columns) if _is_year(column, sample[:, place])]
    found = {
        (earlier, later): order
        for places in (dates, years)
        if len(places) > 1
        for earlier, later in permutations(in_order_of_values(sample, places)[:_MOST_COLUMNS], 2)
        if (order := _order(sample, earlier, later))
    }
    # A column with gaps is no stepping stone: it says nothing in the rows where it is empty.
    complete = [place for place in dates + years if np.isnan(sample[:, place]).mean() < 0.01]
    return [
        order
        for (earlier, later), order in found.items()
        if not any((earlier, step) in found and (step, later) in found for step in complete)
    ]


def _is_year(column: ColumnInfo, values: Floats) -> bool:
    name = column.name.casefold()
    if not (is_measurement(column) and any(word in name for word in ("year", "yr", "jahr"))):
        return False
    values = values[~np.isnan(values)]
    return len(values) > 0 and np.mean((values % 1 == 0) & (values > 1500) & (values < 2200)) > 0.95


def _order(sample: Floats, earlier: int, later: int) -> Order | None:
    both = sample[:, [earlier, later]]
    both = both[~np.isnan(both).any(axis=1)]
    gaps = both[:, 1] - both[:, 0]
    if len(gaps) < _FEWEST_ROWS or np.mean(gaps > 0) < 0.2:
        return None
    has_times = (both % 1 != 0).mean(axis=0) > 0.5
    grace = float(has_times[0] and not has_times[1])
    gaps = np.sort(np.where(gaps > -grace, np.maximum(gaps, 0), gaps))
    broken = int(np.searchsorted(gaps, 0))
    if broken > max(0.03 * len(gaps), 1):
        return None
    # Columns whose ranges hardly meet are in order whatever their rows say.
    if np.mean(both[1:, 1] < both[:-1, 0]) * len(gaps) < 3 * broken + 5:
        return None
    # A delay that may as well be negative thins out smoothly through 0. A rule has an edge there.
    if broken:
        beyond = gaps[broken] - gaps[broken // 2]
        if beyond <= gaps[min(4 * broken + 4, len(gaps) // 2)] - gaps[broken]:
            return None
    positive = gaps[gaps > 0]
    return Order(earlier, later, typical=float(positive[len(positive) // 2]), grace=grace)
