"""Rows that are totals of other rows, wherever they stand.

A row that is called a total, or has no name at all, is a candidate. Arithmetic decides, since
Total is also a firm. Each batch gives up its candidates and its running sums, so a table in
batches gets the same answer as a whole one.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from aloof.runtime.arrays import Flags, Floats, Integers
from aloof.runtime.threads import Workers

ADDS_UP = "it is a total of other rows"
CALLED_TOTAL = "it may be a total or a summary"

_WORDS = (
    "(?:sub|grand|zwischen|gesamt)?(?:total(?:s|e|es)?|totaal|totaux|totalt|sum|summe|suma|somme)"
    "|gesamt|insgesamt|ergebnis|gesamtergebnis|razem|итого?|всего"
)
TOTAL = rf"(?i)(?:^|[^\w])(?:{_WORDS})(?:$|[^\w])|[合总總小][计計]"
# Every spelling that TOTAL allows has one of these in it, and they are far quicker to look for.
_STEMS = "|".join(
    spell(stem)
    for stem in ("tota", "sum", "somme", "gesamt", "ergebnis", "razem", "итог", "всего", "计", "計")
    for spell in (str.lower, str.title, str.upper)
)

_MOST_LABELS, _MOST_SUMS = 2, 6  # The columns that are looked at.
_PROBES = 16
_LEVELS_BACK = 64  # A total may span so many subtotals, or else the whole table.
# Printed totals are rounded. A row without a name has only arithmetic to speak for it.
_NAMED_TOLERANCE, _UNNAMED_TOLERANCE = 1e-2, 1e-4


class _Candidates(NamedTuple):
    positions: Integers
    labels: list[str]  # empty for a row without a name


@dataclass(frozen=True)
class TotalFinder:
    """Knows the places of the columns that name a row, and of those that might be added up."""

    labels: tuple[int, ...]
    numeric: tuple[int, ...]

    @classmethod
    def of(cls, numeric: Sequence[int], width: int) -> "TotalFinder":
        holds_numbers = set(numeric)
        labels = [place for place in range(width) if place not in holds_numbers][:_MOST_LABELS]
        return cls(tuple(labels), tuple(numeric[-_MOST_SUMS:]))

    def find(self, frame: pl.DataFrame) -> dict[str, Integers]:
        """The positions of the totals, by the reason for setting them aside."""
        return self.find_in_batches([lambda: frame], suspected=[True])[0]

    def may_be_in(self, text: str, separator: str) -> bool:
        """False if these lines of CSV have no candidate, which is quicker than parsing them."""
        mark = f"\\x{ord(separator):02x}"
        before = "\n" if self.labels[:1] in ((), (0,)) else mark
        pattern = f'{_STEMS}|{before}(?:{mark}|[\r\n]|"")'
        lines = "\n" + text.removesuffix("\n") + "\n"
        return bool(pl.Series([lines]).str.contains(pattern).item())

    def find_in_batches(
        self, batches: Sequence[Callable[[], pl.DataFrame]], suspected: Iterable[bool]
    ) -> list[dict[str, Integers]]:
        """The same for each batch of one table. Only the `suspected` ones may have candidates."""
        found = [
            self._candidates(batch()) if is_so else _Candidates(np.empty(0, np.int64), [])
            for batch, is_so in zip(batches, suspected if self.numeric else (), strict=False)
        ]
        labels = np.array([label for candidates in found for label in candidates.labels], object)
        if not len(labels):
            return [{} for _ in batches]
        sums = self._sums((batch(), c.positions) for batch, c in zip(batches, found, strict=True))
        adds_up, is_doubted = np.zeros((2, len(labels)), bool)
        # Either kind of candidate may be data, which the other kind's totals then include.
        is_named = labels != ""
        for kind in (is_named, ~is_named, np.ones_like(is_named)):
            if kind.any():
                adds_up[kind] |= _add_up(labels[kind], sums.among(kind))
        if 2 * np.count_nonzero(adds_up & is_named) > np.count_nonzero(is_named):
            is_doubted = is_named & ~adds_up
        answers, start = [], 0
        for positions, _ in found:
            own = slice(start, start := start + len(positions))
            reasons = {ADDS_UP: positions[adds_up[own]], CALLED_TOTAL: positions[is_doubted[own]]}
            answers.append({reason: rows for reason, rows in reasons.items() if len(rows)})
        return answers

    def _candidates(self, frame: pl.DataFrame) -> _Candidates:
        named: dict[int, str] = {}
        unnamed = np.arange(frame.height)
        for place in self.labels or (0,):
            is_empty = frame.to_series(place).is_null()
            unnamed = unnamed[is_empty.to_numpy()[unnamed]] if is_empty.any() else unnamed[:0]
        if len(unnamed) > _PROBES:  # If none of the first adds up, they are rows with a gap.
            first = self._sums([(frame.head(unnamed[_PROBES]), unnamed[:_PROBES])])
            if not _add_up(np.full(_PROBES, "", object), first).any():
                unnamed = unnamed[unnamed == frame.height - 1]
        # People type Total into the first column, whatever else it holds.
        for place in dict.fromkeys((0, *self.labels)):
            column = frame.to_series(place)
            if column.dtype != pl.String:
                continue
            if place not in self.labels:
                rows = (column > ":").arg_true()
            elif column.str.join("\n").str.contains(_STEMS).item():  # One long search is quicker.
                rows = column.str.contains(_STEMS).arg_true()
            else:
                continue
            if len(rows):
                rows = rows.filter(column.gather(rows).str.contains(TOTAL))
                named = dict(zip(rows, column.gather(rows), strict=True)) | named
        positions = np.union1d(np.fromiter(named, np.int64), unnamed)
        return _Candidates(positions, [named.get(row, "") for row in positions.tolist()])

    def _sums(self, batches: Iterable[tuple[pl.DataFrame, Integers]]) -> "_Sums":
        own, runs, counts = [], [], []
        open_run, rows_above = np.zeros(1), 0
        for frame, positions in batches:
            columns = [frame.to_series(place) for place in self.numeric]
            readings = Workers().for_size(frame.height).map(_readings, columns)
            own.append(np.array([[r[positions] for r in pair] for pair in readings]).T)
            closed = np.array([[_runs(r, positions) for r in pair] for pair in readings]).T
            closed[0] += open_run
            runs.append(closed[:-1])
            counts.append(rows_above + positions)
            open_run, rows_above = closed[-1], rows_above + frame.height
        edges = np.concatenate([[0], *counts, [rows_above]])
        edges[1:] -= np.arange(len(edges) - 1)
        with np.errstate(all="ignore"):
            sums = np.concatenate([0 * open_run[None], *runs, open_run[None]]).cumsum(axis=0)
        return _Sums(np.concatenate(own), sums, edges)


class _Sums(NamedTuple):
    """The edges are the table's start, each candidate, and its end.

    Numbers are by readings and by columns: text is read with a decimal point, and with a comma.
    """

    own: Floats  # each candidate's numbers
    above: Floats  # the sums of the rows above each edge that are no candidates
    counts: Integers  # and how many they are

    def among(self, is_kept: Flags) -> "_Sums":
        """With the other candidates counted as data."""
        others = np.concatenate([self.above[:1], self.own * ~is_kept[:, None, None]])
        edges = np.concatenate([[True], is_kept, [True]])
        before = np.maximum(np.flatnonzero(edges) - 1, 0)
        with np.errstate(all="ignore"):
            above = self.above[edges] + others.cumsum(axis=0)[before]
        counts = self.counts[edges] + np.append(0, ~is_kept).cumsum()[before]
        return _Sums(self.own[is_kept], above, counts)


def _runs(values: Floats, positions: Integers) -> Floats:
    """The sums of the values before, between and after these positions."""
    padded = np.concatenate([[0], values])
    padded[positions + 1] = 0
    with np.errstate(all="ignore"):
        return np.add.reduceat(padded, np.append(0, positions + 1))


def _readings(column: pl.Series) -> list[Floats]:
    """With a decimal point, and with a comma. What is no number is 0."""
    plain = column.cast(pl.Float64, strict=False)
    readings = np.tile(plain.to_numpy(), (2, 1))
    if column.dtype == pl.String and plain.null_count() > column.null_count():
        rows = (plain.is_null() | column.str.contains(".", literal=True)).arg_true()
        bare = pl.first().str.strip_chars()
        is_negative = bare.str.contains("^[(\u2212]") | bare.str.ends_with("-")
        digits = bare.str.strip_suffix("-").str.replace_all(r"[^-0-9.,]+", "")
        pointed = digits.str.replace_all(",", "", literal=True)
        with_comma = digits.str.replace_many([".", ","], ["", "."])
        found = (  # A query works on its cells and columns side by side.
            column.gather(rows)
            .to_frame()
            .lazy()
            .select(
                (text.cast(pl.Float64, strict=False) * (1 - 2 * is_negative.cast(int))).alias(name)
                for name, text in (("pointed", pointed), ("with_comma", with_comma))
            )
            .collect()
        )
        readings[0, rows] = plain.gather(rows).fill_null(found["pointed"])
        readings[1, rows] = found["with_comma"]
    return list(np.where(np.isfinite(readings), readings, 0))


def _add_up(labels: np.ndarray, found: _Sums) -> Flags:
    """Which candidates are the sums of a run of rows above or below them."""
    own, sums, counts = found
    is_named, here = labels != "", np.arange(1, len(labels) + 1)
    slack = np.abs(own) * np.where(is_named, _NAMED_TOLERANCE, _UNNAMED_TOLERANCE)[:, None, None]
    filled = np.count_nonzero(own, axis=2)

    def spanned(which: Integers, other: Integers) -> Integers:
        """How many rows lie between these candidates and those edges, if they add up; else 0."""
        other = np.clip(other, 0, len(labels) + 1)
        rows = counts[here[which]] - counts[other]
        values, allowed = own[which], slack[which]
        with np.errstate(all="ignore"):
            run = (sums[here[which]] - sums[other]) * np.sign(rows)[:, None, None]
            is_sum = np.abs(run - values) < allowed
            is_mean = np.abs(run / np.abs(rows)[:, None, None] - values) < allowed
        agrees = is_sum.any(axis=2) & (2 * (is_sum | is_mean).sum(axis=2) >= filled[which])
        return np.abs(rows) * agrees.any(axis=1)

    every = here - 1
    edges = (here - 1, here + 1, np.zeros_like(here), np.full_like(here, len(labels) + 1))
    rows = np.max([spanned(every, other) for other in edges], axis=0)
    if 3 * np.count_nonzero(rows > 1) >= len(labels):  # Then there may be totals of subtotals.
        for step in range(2, min(_LEVELS_BACK, len(labels)) + 1):
            rest = np.flatnonzero(rows < 2)
            rows[rest] = np.max(
                [rows[rest], *(spanned(rest, rest + 1 + s) for s in (step, -step))], 0
            )
    # The total of one row is a mere copy of it, which counts only among better totals.
    adds_up = (rows > 1) | ((rows == 1) & is_named & (4 * np.count_nonzero(rows > 1) >= len(rows)))
    # A few of a firm's many rows may add up by chance.
    kinds = np.unique(labels, return_inverse=True)[1]
    is_usual = (2 * np.bincount(kinds, adds_up) >= np.bincount(kinds))[kinds]
    return adds_up & (is_usual | ((rows == counts[-1]) & (rows > 2)))
