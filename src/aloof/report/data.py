"""What a report is made of: texts, numbers and arrays, all of bounded size.

Rows and findings have their numbers from 1, as the page shows them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from aloof.runtime.arrays import Flags, Floats, Integers


class Counts(NamedTuple):
    source: str  # the file's name without its folder, or empty
    rows: int
    flagged: int
    unscored: int
    findings: int  # with the known ones
    known: int
    new_rows: int  # the flagged rows whose findings are not known
    chosen_cut: Mapping[str, Any]  # the options that set it, if any did


class ProblemTile(NamedTuple):
    """Findings of one kind, in one column or in several."""

    kind: str
    columns: Sequence[str]  # the commonest first, as are the groups
    groups: Sequence[str]
    findings: int
    rows: int
    worst: int  # the number of a listed finding


class ListedFinding(NamedTuple):
    number: int
    kind: str
    column: str | None
    rows: int
    row: int | None
    group: str | None
    start: str | None
    end: str | None
    score: float
    text: str
    problem: int | None = None  # its place among the problems


class SimilarRows(NamedTuple):
    numbers: Sequence[int]  # empty if the model does not know them
    cells: Mapping[int, Sequence[int]]  # by column, places in that column's `texts`


class ListedRow(NamedTuple):
    number: int
    score: float
    cells: Sequence[str]  # as typed, one for each listed column
    values: Sequence[float | None]  # those that are numbers or dates, for sorting
    similar: SimilarRows | None
    # Only a flagged row has the rest.
    finding: int | None = None
    label: str | None = None
    group: str | None = None
    kind: str | None = None
    reason: str = ""
    column: str | None = None
    expected: str | None = None
    blamed: Sequence[int] = ()  # places among the listed columns


class ListedColumn(NamedTuple):
    """A listed column, with each value that a similar row has in it."""

    name: str
    texts: Sequence[str]
    values: Sequence[float | None]


class FindingList(NamedTuple):
    """The findings that are not known, and their rows; or else the rows that came closest."""

    problems: Sequence[ProblemTile]
    findings: Sequence[ListedFinding]
    rows: Sequence[ListedRow]  # the oddest first
    columns: Sequence[ListedColumn]
    width: int  # of the table
    others: str  # what to call the similar rows
    are_others_fitted: bool  # whether those are rows of another table, which a model learned from


class Variable(NamedTuple):
    """What an axis can show."""

    name: str
    values: Floats  # one for each dot; dates are seconds since 1970
    kind: str = "number"  # or "date", "time" or "category"
    ticks: Mapping[float, str] | None = None  # if the values mean nothing to a reader


@dataclass(frozen=True, eq=False)
class Dots:
    """The rows that a plot shows: the listed ones, oddest first, then a sample of the others."""

    numbers: Integers
    scores: Floats
    is_flagged: Flags
    is_known: Flags
    variables: Sequence[Variable]  # the most blamed first
    groups: Variable | None
    listed: Mapping[int, ListedRow]
    out_of: int


class Histogram(NamedTuple):
    """Bar 0 ends at the `edge`, so that each bar is wholly flagged or not at all."""

    counts: Integers
    first: int  # the number of the first bar
    edge: float
    width: float
    cut: float | None
    highest: float
    is_clipped: bool  # whether the last bar holds all higher scores too


class PictureData(NamedTuple):
    name: str  # as the method declares it
    group: str | None
    dots: Dots
    values: Mapping[str, Any]  # `methods.pictures` says what each has
    columns: Sequence[str]  # those of the rows that the method was given: any places come first


class DrawnCurve(NamedTuple):
    """One column of one series, in the order of time. A NaN among the values breaks the line."""

    series: str | None
    measure: str
    times: Floats  # seconds since 1970, or plain numbers
    values: Floats
    expected: Floats
    low: Floats
    high: Floats
    numbers: Integers
    is_flagged: Flags
    readings: int  # in the whole series
    events: Mapping[int, tuple[float, float]]  # by finding, its start and end
    windows: Mapping[int, tuple[float, float]]  # by finding, the stretch that shows it well


class Series(NamedTuple):
    time: str
    is_dated: bool
    size: int  # how many series there are
    curves: Sequence[DrawnCurve]
    curve_of_finding: Mapping[int, int]
    curve_of_row: Mapping[int, int]
    spans: Mapping[int, tuple[float, float]]  # of the listed findings that are events in time


class Background(NamedTuple):
    """How the file was read and the rows were scored."""

    facts: Mapping[str, Any]  # as in `Result.summary`
    finds: str
    columns: Sequence[Mapping[str, Any]]  # as `summary.describe_columns` gives them


@dataclass(frozen=True, eq=False)
class Report:
    counts: Counts
    notes: Sequence[str]
    listing: FindingList
    dots: Dots
    histogram: Histogram
    background: Background
    series: Series | None = None
    picture: PictureData | None = None
