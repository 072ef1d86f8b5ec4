"""Findings by kind and column, and a choice of findings and rows in which each problem shows."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from aloof.model.findings import Finding
from aloof.model.reporting.limits import LONGEST_NAME, LONGEST_TEXT, shorten
from aloof.model.run import Run
from aloof.report import data
from aloof.runtime.arrays import Integers

_MOST_SORTED = 10_000  # of the worst findings, and as many again of those with several rows or none
_MOST_PROBLEMS = 8  # unless there are more kinds
_CLOSEST_ROWS = 5


class SortedOut(NamedTuple):
    findings: list[Finding]  # all that were looked at, the worst first
    problems: list[data.ProblemTile]
    listed: list[data.ListedFinding]  # those that most deserve a place first


def sort_out(run: Run, most_listed: int) -> SortedOut:
    new = np.flatnonzero(~run.is_known)
    places = np.union1d(new[:_MOST_SORTED], new[run.findings.sizes[new] != 1][:_MOST_SORTED])
    findings = run.findings.spell(places, run.model.selection.names, run.labelled, most_names=0)
    members = _main_problems(findings)
    problem_of = {own.finding: place for place, group in enumerate(members) for own in group}

    # By score alone, one bad sensor could fill the list.
    keys: list[list[Hashable]] = [
        [None] * len(findings),
        [(own.kind, own.column) for own in findings],
        [(own.kind, own.column, own.group) for own in findings],
    ]
    claims = np.min([np.argsort(_in_turn(own)) for own in keys], axis=0)
    claims[np.isin(places + 1, [group[0].finding for group in members])] = -1
    order = np.argsort(claims, kind="stable")[: max(most_listed, len(members))]
    listed = [as_listed(findings[p])._replace(problem=problem_of[places[p] + 1]) for p in order]
    return SortedOut(findings, list(map(_problem, members)), listed)


def as_listed(finding: Finding) -> data.ListedFinding:
    return data.ListedFinding(
        number=finding.finding,
        kind=finding.kind,
        column=finding.column,
        rows=finding.rows,
        row=finding.counted_from_1().row,
        group=finding.group and shorten(finding.group, LONGEST_NAME),
        start=finding.start,
        end=finding.end,
        score=finding.score,
        text=shorten(finding.text, LONGEST_TEXT),
    )


def choose_rows(run: Run, listed: Sequence[data.ListedFinding], most: int) -> Integers:
    """The oddest row of each finding, then the second of each, and so on."""
    if not len(run.findings):
        return run.ranked(_CLOSEST_ROWS)
    parts = [run.findings.rows_of(finding.number - 1)[:most] for finding in listed]
    rows = np.concatenate([np.empty(0, np.int64), *parts])
    turns = np.concatenate([np.empty(0, np.int64), *(np.arange(len(part)) for part in parts)])
    return rows[np.argsort(turns, kind="stable")[: max(most, len(listed))]]


def _in_turn(keys: Iterable[Hashable]) -> Integers:
    """The place of the first item of each key, then of the second of each, and so on."""
    seen, turns = Counter[Hashable](), []
    for key in keys:
        turns.append(seen[key])
        seen[key] += 1
    return np.argsort(turns, kind="stable")


def _main_problems(findings: Sequence[Finding]) -> list[list[Finding]]:
    """One for each kind; and while there is room, one for each of its largest columns."""
    by_column = defaultdict(list)
    for finding in findings:
        by_column[finding.kind, finding.column].append(finding)
    columns_left = Counter(kind for kind, _ in by_column)
    room, apart = _MOST_PROBLEMS - len(columns_left), set()
    for kind, column in sorted(by_column, key=lambda key: -_weight(by_column[key])):
        if room > 0 and column is not None and columns_left[kind] > 1:
            apart.add((kind, column))
            room, columns_left[kind] = room - 1, columns_left[kind] - 1
    members = defaultdict(list)
    for finding in findings:
        key = finding.kind, finding.column
        members[key if key in apart else finding.kind].append(finding)
    return list(members.values())


def _weight(findings: Sequence[Finding]) -> int:
    return sum(max(finding.rows, 1) for finding in findings)


def _problem(findings: Sequence[Finding]) -> data.ProblemTile:
    def commonest(names: Iterable[str | None]) -> list[str]:
        return [name for name, _ in Counter(filter(None, names)).most_common()]

    return data.ProblemTile(
        kind=findings[0].kind,
        columns=commonest(finding.column for finding in findings),
        groups=commonest(finding.group for finding in findings),
        findings=len(findings),
        rows=sum(finding.rows for finding in findings),
        worst=findings[0].finding,
    )
