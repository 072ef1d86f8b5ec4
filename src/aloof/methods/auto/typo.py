"""The `typo` check: a rare category that is one slip of the hand from a common one."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from aloof.methods.auto.check import THRESHOLD, Check, CheckContext
from aloof.methods.auto.roles import is_label
from aloof.methods.base import State
from aloof.methods.findings import Blame, ColumnInfo, Diagnosis
from aloof.runtime.arrays import Floats

_FEWEST_COMMON = 4  # rows
_TIMES_AS_COMMON = 5
_SLIPS_PER_CELL = 0.002
_LOWEST_ODDS = 10  # on a slip, against another name that happens to be so alike
# The chance that two unrelated words are one slip apart, by their length from 3 letters.
_ALIKE = (0.02, 3e-3, 6e-4, 1e-4, 3e-5)
_WORD = re.compile(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\d_A-Z]*")
_GRADE = re.compile("[IVXLS]+")  # III and XXL are one slip from II and XL
_LONGEST = 80


class _Typo(NamedTuple):
    meant: int  # the code of the common level
    score: float


@dataclass(frozen=True)
class _Spelling:
    """The levels of one column."""

    place: int
    levels: Sequence[str]
    counts: Floats  # of each level in the sample

    @cached_property
    def _common_by_form(self) -> dict[str, list[int]]:
        """Two texts are one slip apart only if they share a form: whole, or less a character."""
        index = defaultdict(list)
        for code in np.flatnonzero(self.counts >= _FEWEST_COMMON).tolist():
            for form in _forms(self.levels[code]):
                index[form].append(code)
        return index

    @cached_property
    def is_open(self) -> bool:
        """Whether new names keep coming, as customers' do. They are then too many to look at."""
        return bool(np.count_nonzero(self.counts <= 1) > max(self.counts.sum() / 20, 100))

    def _near(self, text: str) -> list[int]:
        return sorted({c for form in _forms(text) for c in self._common_by_form.get(form, ())})

    @cached_property
    def _rare_names(self) -> float:
        """About how many real names are rare. The more there are, the likelier is chance."""
        rare = np.flatnonzero(self.counts < _FEWEST_COMMON).tolist()
        unlike_any = sum(not self._near(self.levels[code]) for code in rare)
        return 0.3 + unlike_any + float(np.sum(1 / self.counts[self.counts >= _FEWEST_COMMON]))

    def typo(self, text: str, count: float) -> _Typo | None:
        count = max(count, 1)
        near = [code for code in self._near(text) if self.levels[code] != text]
        if not near:
            return None
        meant = max(near, key=lambda code: self.counts[code])
        if self.counts[meant] < _TIMES_AS_COMMON * count - 1:
            return None
        # Common levels that differ in the same place are a family of codes, and this is one more.
        for form in _forms(text) & _forms(self.levels[meant]):
            others = [code for code in self._common_by_form[form] if self.levels[code] != text]
            if sum(self.counts[others] * _TIMES_AS_COMMON > self.counts[meant]) > 1:
                return None
        alike = _chance_alike(self.levels[meant], text)
        odds = _SLIPS_PER_CELL * self.counts[meant] / (self._rare_names * alike * count**2)
        if odds <= _LOWEST_ODDS:
            return None
        return _Typo(meant, THRESHOLD + min(0.5 + np.log10(odds / _LOWEST_ODDS) / 2, 3.0))

    @cached_property
    def typos(self) -> dict[int, _Typo]:
        """By their codes."""
        rare = np.flatnonzero(self.counts * _TIMES_AS_COMMON <= self.counts.max() + 1).tolist()
        found = {code: self.typo(self.levels[code], self.counts[code]) for code in rare}
        return {code: typo for code, typo in found.items() if typo}


def _forms(text: str) -> set[str]:
    text = text.casefold()
    if not 2 <= len(text) <= _LONGEST:
        return set()
    return {text, *(text[:i] + text[i + 1 :] for i in range(len(text)))}


def _chance_alike(common: str, rare: str) -> float:
    """That a real name differs from the common one in this way. Infinite if it is no slip."""
    first, second = common.lower(), rare.lower()
    if first == second or len(first) != len(common):  # Case counts only if the user asked for it.
        return np.inf
    shortest = min(len(first), len(second))
    start = next((i for i in range(shortest) if first[i] != second[i]), shortest)
    same_end = next((i for i in range(shortest - start) if first[~i] != second[~i]), None)
    same_end = shortest - start if same_end is None else same_end
    old, new = common[start : len(common) - same_end], rare[start : len(rare) - same_end]
    is_swap = len(old) == 2 and old.lower() == new.lower()[::-1]
    if not is_swap and max(len(old), len(new)) > 1:
        return np.inf
    # Digits and signs tell things apart: N123 and N124, AA and AA+. B0ston is a slip all the same.
    is_inside = bool(old) and 0 < start < len(common) - 1
    if re.search(r"[\d+#<>=*]", old) or (re.search(r"[\d+#<>=*]", new) and not is_inside):
        return np.inf
    words = list(_WORD.finditer(common))
    if not any(character.isalnum() for character in old + new):  # a space, a hyphen or a stop
        is_in_number = re.fullmatch(r"\d", common[start - 1 : start]) or re.match(
            r"\d", common[start + len(old) :]
        )
        word = "" if is_in_number else "".join(match[0] for match in words)
    else:
        touched = [m[0] for m in words if m.start() <= start < m.end() + (not old)]
        word = max(touched, key=len, default="")
        if not old and new.isupper() and not word.isupper():  # Plan and PlanB
            return np.inf
    if len(word) < 3 or _GRADE.fullmatch(word + new):
        return np.inf
    # Short words in capitals are codes, which crowd together; and a first letter is seldom wrong.
    is_doubtful = (word.isupper() and len(word) <= 4) or (start == 0 and len(old) == len(new) == 1)
    alike = _ALIKE[min(len(word) - 3, len(_ALIKE) - 1)]
    return alike / 10 if is_swap else alike * 5 if is_doubtful else alike


@dataclass(frozen=True)
class TypoCheck(Check):
    kind = "typo"

    spellings: Sequence[_Spelling]
    # Those of a later table, which name the levels that the fitted one did not have.
    later_columns: Sequence[ColumnInfo] | None = field(default=None, compare=False)

    @classmethod
    def learn(cls, sample: Floats, context: CheckContext) -> Self | None:
        spellings = []
        for place, column in enumerate(context.columns):
            if is_label(column) and any(map(_WORD.search, column.levels)):
                codes = sample[:, place]
                codes = codes[codes < len(column.levels)].astype(np.intp)
                counts = np.bincount(codes, minlength=len(column.levels)).astype(float)
                if counts.max() >= _FEWEST_COMMON:
                    spellings.append(_Spelling(place, column.levels, counts))
        return cls(spellings) if spellings else None

    def for_later_table(self, columns: Sequence[ColumnInfo]) -> Self:
        return replace(self, later_columns=columns)

    @cached_property
    def _judged(self) -> dict[int, dict[float, _Typo | None]]:
        """By column and code: the new levels, which each run of the rows would meet again."""
        return {}

    def _typos(self, spelling: _Spelling, codes: Floats) -> dict[int, _Typo]:
        if self.later_columns is None or spelling.is_open:
            return spelling.typos
        column = self.later_columns[spelling.place]
        unseen = np.unique(codes[codes >= len(spelling.levels)]).tolist()
        judged = self._judged.setdefault(spelling.place, {})
        for code in set(unseen) - judged.keys():
            judged[code] = spelling.typo(column.show(code), count=1)
        return spelling.typos | {int(code): typo for code in unseen if (typo := judged[code])}

    def _find(self, rows: Floats) -> list[tuple[int, int, _Typo]]:
        """The row and the column of each typo, from the least sure."""
        found = []
        for spelling in self.spellings:
            codes = rows[:, spelling.place]
            if typos := self._typos(spelling, codes):
                hits = np.flatnonzero(np.isin(codes, list(typos))).tolist()
                found += [(row, spelling.place, typos[int(codes[row])]) for row in hits]
        return sorted(found, key=lambda hit: hit[2].score)

    def score(self, rows: Floats) -> Floats:
        scores = np.zeros(len(rows))
        for row, _, typo in self._find(rows):
            scores[row] = typo.score
        return scores

    def without_faults(self, rows: Floats) -> Floats:
        if found := self._find(rows):
            rows = rows.copy()
            for row, place, _ in found:
                rows[row, place] = np.nan
        return rows

    def diagnose(self, rows: Floats, columns: Sequence[ColumnInfo]) -> list[Diagnosis]:
        diagnoses = [Diagnosis(self.kind, "")] * len(rows)
        for row, place, typo in self._find(rows):
            column = columns[place]
            typed, meant = column.show(rows[row, place]), column.show(typo.meant)
            reason = f"{column.name} {typed}; probably a typo for {meant}"
            diagnoses[row] = Diagnosis(self.kind, reason, [Blame(place, typo.meant)], reason)
        return diagnoses

    def to_state(self) -> State:
        return {
            "columns": [spelling.place for spelling in self.spellings],
            "level_counts": [len(spelling.counts) for spelling in self.spellings],
            "counts": np.concatenate([spelling.counts for spelling in self.spellings]),
        }

    @classmethod
    def from_state(cls, state: State, context: CheckContext) -> Self:
        spellings = []
        parts = np.split(state["counts"], np.cumsum(state["level_counts"])[:-1])
        for place, counts in zip(state["columns"], parts, strict=True):
            levels = context.columns[place].levels if 0 <= place < len(context.columns) else ()
            if not 0 < len(counts) <= len(levels):
                raise ValueError("the counts do not fit the levels")
            spellings.append(_Spelling(place, levels[: len(counts)], counts))
        return cls(spellings)
