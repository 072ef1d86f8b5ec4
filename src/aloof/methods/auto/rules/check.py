"""All the rules of a table as one check."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from aloof.methods.auto.check import Check, CheckContext
from aloof.methods.auto.roles import is_label
from aloof.methods.auto.rules.blame import Commonness, Suspect, weigh
from aloof.methods.auto.rules.equation import Equation
from aloof.methods.auto.rules.lookup import Lookup, find_lookups
from aloof.methods.auto.rules.order import Order, find_orders
from aloof.methods.auto.rules.precision import Precision
from aloof.methods.auto.rules.rule import Rule
from aloof.methods.auto.rules.search import find_equations
from aloof.methods.base import State
from aloof.methods.findings import Blame, ColumnInfo, Diagnosis
from aloof.runtime.arrays import Floats

_FORMS: dict[str, type[Rule]] = {form.form: form for form in (Equation, Lookup, Order)}
_CLOSE_ODDS = 0.25  # a second suspect with this share of the first one's odds is named too


@dataclass(frozen=True)
class RuleCheck(Check):
    """Gaps, zeros and wild values make NaN and infinity all along, and those compare as false."""

    kind = "rule"

    rules: Sequence[Rule]
    marginals: Mapping[int, Commonness]  # of the rules' columns, for blame
    others: Sequence[Check] = ()

    @classmethod
    def learn(cls, sample: Floats, context: CheckContext) -> Self | None:
        columns = context.columns
        with np.errstate(all="ignore"):
            rules: list[Rule] = [*find_equations(sample, columns)]
            stated = {frozenset(rule.columns) for rule in rules}
            others = [
                *find_lookups(sample, columns, is_whole=len(sample) >= context.row_count),
                *find_orders(sample, columns),
            ]
            rules += [rule for rule in others if frozenset(rule.columns) not in stated]
            if not rules:
                return None
            used = sorted({column for rule in rules for column in rule.columns})
            numbers = [column for column in used if not is_label(columns[column])]
            precision = Precision.of(sample, columns, numbers)
        steps = np.where(precision.step > 0, precision.step, 1e-9 * precision.size)
        return cls(rules, {c: Commonness.of(sample[:, c], float(steps[c])) for c in used})

    def score(self, rows: Floats) -> Floats:
        return self._scores(rows).max(axis=0)

    def without_faults(self, rows: Floats) -> Floats:
        """Empties every cell of a broken rule, since the blame may be a guess."""
        breaks = self._scores(rows) > 0
        if not breaks.any():
            return rows
        rows = rows.copy()
        for rule, is_broken in zip(self.rules, breaks, strict=True):
            rows[np.flatnonzero(is_broken)[:, None], rule.columns] = np.nan
        return rows

    def _scores(self, rows: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return np.array([rule.score(rows) for rule in self.rules])

    def consulting(self, others: Sequence[Check]) -> Self:
        return replace(self, others=others)

    def _misfit(self, rows: Floats) -> Floats:
        return sum((check.misfit(rows) for check in self.others), np.zeros(len(rows)))

    @property
    def derived(self) -> list[int]:
        """The columns that an equation works out from others."""
        return [rule.subject for rule in self.rules if isinstance(rule, Equation)]

    def describe(self, columns: Sequence[ColumnInfo]) -> list[dict[str, Any]]:
        """The rules as JSON values, in the order of their columns."""
        return [
            {
                "rule": rule.statement(columns),
                "form": rule.form,
                "columns": [columns[place].name for place in sorted(rule.columns)],
            }
            for rule in sorted(self.rules, key=lambda rule: sorted(rule.columns))
        ]

    def diagnose(self, rows: Floats, columns: Sequence[ColumnInfo]) -> list[Diagnosis]:
        diagnoses = [Diagnosis(self.kind, "")] * len(rows)
        scores = self._scores(rows)
        patterns, pattern_of = np.unique(scores.T > 0, axis=0, return_inverse=True)
        for number, pattern in enumerate(patterns):
            if not pattern.any():
                continue
            members = np.flatnonzero(pattern_of == number)
            broken = [self.rules[place] for place in np.flatnonzero(pattern).tolist()]
            with np.errstate(all="ignore"):
                suspects = weigh(rows[members], broken, self.rules, self.marginals, self._misfit)
                reasons = [rule.reasons(rows[members], columns) for rule in broken]
            problems = [f"breaks the rule that {rule.statement(columns)}" for rule in broken]
            for i, row in enumerate(members):
                ranked = sorted(suspects, key=lambda suspect: -suspect.log_odds[i])
                first, second = ranked[:2]
                # The rule to name is the worst broken of those that hold the blamed cell.
                holds = [first.column in rule.columns for rule in broken]
                named = int(np.argmax(scores[pattern, row] * holds))
                is_close = second.log_odds[i] - first.log_odds[i] >= np.log(_CLOSE_ODDS)
                blame, reason = _blame(first, i), reasons[named][i]
                if blame.column != broken[named].subject and np.isfinite(blame.expected):
                    reason += _likelier(blame, rows[row], columns[blame.column])
                diagnoses[row] = Diagnosis(
                    kind=self.kind,
                    reason=reason,
                    blamed=[blame],
                    problem=problems[named],
                    or_else=second.column if is_close else None,
                )
        return diagnoses

    def to_state(self) -> State:
        return {
            "rules": {str(i): {"form": r.form, **r.to_state()} for i, r in enumerate(self.rules)},
            "columns": list(self.marginals),
            "steps": [marginal.step for marginal in self.marginals.values()],
            "quantiles": np.array([marginal.quantiles for marginal in self.marginals.values()]),
        }

    @classmethod
    def from_state(cls, state: State, context: CheckContext) -> Self:
        saved = [state["rules"][str(i)] for i in range(len(state["rules"]))]
        rules = [_FORMS[rule["form"]].from_state(rule) for rule in saved]
        parts = zip(state["columns"], state["quantiles"], state["steps"], strict=True)
        marginals = {column: Commonness(quantiles, step) for column, quantiles, step in parts}
        used = {column for rule in rules for column in rule.columns}
        if not rules or not used <= set(marginals) <= set(range(len(context.columns))):
            raise ValueError("the rules do not fit the columns")
        return cls(rules, marginals)


def _likelier(blame: Blame, row: Floats, column: ColumnInfo) -> str:
    """For a blamed cell that is another than the one which the rule's words point at."""
    own, expected = column.show(row[blame.column]), column.show(blame.expected)
    return f". The likelier error is {column.name} {own}; expected {expected}"


def _blame(suspect: Suspect, row: int) -> Blame:
    value, low, high = (float(values[row]) for values in suspect.repair[:3])
    # An exact value needs no range: that is only its rounding.
    return (
        Blame(suspect.column, value)
        if np.isfinite(value)
        else Blame(suspect.column, value, low, high)
    )
