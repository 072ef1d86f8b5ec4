"""The two objects that users hold. Each gives the other, and shows only what the manual does."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from aloof.engine import SearchSettings
from aloof.model.archive import read_archive, write_archive
from aloof.model.findings import as_frame
from aloof.model.fitted import FittedModel
from aloof.model.p_values import p_values, under_cut
from aloof.model.run import Run
from aloof.model.saving import from_plain, to_plain
from aloof.model.score import score_data
from aloof.model.update import updated
from aloof.reasons import Explanation
from aloof.runtime.arrays import Flags, Floats, Integers
from aloof.runtime.options import option_names, pick, refuse_unknown
from aloof.stats.thresholds import Cut
from aloof.table import Table, check_destination, source_name

if TYPE_CHECKING:
    import polars as pl


class Result:
    """What `detect` and `Model.score` return, in memory, on disk or on a cluster.

    Arrays are in the input's order, and rows count from 0. For a table that is not in memory,
    only `scores`, `is_outlier` and `to_frame` bring a value for every row into it, and the input
    must stay as it is while the result is in use.

    Examples
    --------
    >>> import aloof
    >>> result = aloof.detect([0, 1, 2, 3, 50], "knn", n_neighbors=1, scale="none", top=1)
    >>> result.findings["row"].to_list(), result.explain(4).reasons[0].value
    ([4], 50.0)
    """

    def __init__(self, run: Run, cut: Cut | None = None) -> None:
        # Under `fdr` the scores are those of a calibrated model, so the first run is kept too.
        self._first_run, self._run = run, under_cut(run, cut)

    def __repr__(self) -> str:
        run = self._run
        return (
            f"<aloof.Result: {run.outlier_count:,} of {run.row_count:,} rows flagged by "
            f"{run.model.method.name}, threshold {run.threshold:.6g}>"
        )

    @cached_property
    def findings(self) -> "pl.DataFrame":
        """One row for each problem, the worst first. A problem may cover many rows, or none."""
        return as_frame(self._run.worst_findings())

    @property
    def scores(self) -> Floats:
        """Higher is more unusual. A row that cannot be scored has NaN."""
        return self._run.scores

    @property
    def is_outlier(self) -> Flags:
        """Whether each score is above the threshold."""
        return self._run.is_outlier

    @property
    def threshold(self) -> float:
        """The cut."""
        return self._run.threshold

    @cached_property
    def p_values(self) -> Floats:
        """For a later table: the chance that a clean row would be as odd as each of these.

        They are conformal, and hold for any method if the fitted rows were clean.
        """
        return p_values(self._first_run)

    @property
    def details(self) -> dict[str, Any]:
        """The distance, the search algorithm and why it was chosen, and what the method derived."""
        return self._run.details

    @property
    def notes(self) -> list[str]:
        """What a reader should know: guesses about the file, rows left out, ties at the cut."""
        return list(map(str, self._run.notes))

    @property
    def unscored(self) -> dict[str, Integers]:
        """For each reason, the rows that it left without a score."""
        return self._run.unscored

    @cached_property
    def model(self) -> "Model":
        """Scores later tables, and can be saved."""
        return Model((self._run if self._run.is_fitted else self._first_run).model)

    @property
    def table(self) -> Table:
        """The input as it was read. Each of its `columns` has a `name`, `role` and `reason`."""
        return self._run.table

    @property
    def explainer(self) -> "ReasonLines":
        """Gives the reasons of many rows at once."""
        return ReasonLines(self._run)

    def ranked(self, count: int) -> Integers:
        """The `count` rows with the highest scores, the oddest first."""
        return self._run.ranked(count)

    def explain(self, row: int) -> Explanation:
        """What is wrong with a row, flagged or not, and what its cells should have been."""
        return self._run.explain(row)

    def with_threshold(
        self,
        threshold: float | None = None,
        *,
        top: int | None = None,
        contamination: float | None = None,
        gap: float | None = None,
        max_outliers: int | None = None,
        fdr: float | None = None,
    ) -> "Result":
        """The same scores under a new cut, with no new search. By default, the method's own.

        `fdr` is the exception: it scores a later table again, as `p_values` does.
        """
        return Result(self._first_run, Cut(top, contamination, threshold, gap, max_outliers, fdr))

    def summary(self) -> dict[str, Any]:
        """The run as plain data, with its 10,000 worst findings. `--json` prints it."""
        return self._run.summary()

    def to_frame(self) -> Any:
        """The input, as the same kind of frame, with the scores, flags and reasons added."""
        return self._run.to_frame()

    def write(self, path: str | os.PathLike[str], *, only_flagged: bool = False) -> None:
        """Write what `to_frame` holds. The extension picks the format.

        With `only_flagged` it is a worklist: the flagged rows that are not `known`, the worst
        first, with their numbers.
        """
        self._run.write(path, only_flagged)

    def write_findings(self, path: str | os.PathLike[str]) -> None:
        """Write `findings`, with rows counted from 1. A later run can take the file as `known`."""
        self._run.write_findings(path)

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained web page, with the findings, the reasons and the plots."""
        from aloof.model.reporting import write_report

        write_report(self._run, path)

    def figures(self, x: str | None = None, y: str | None = None) -> dict[str, Any]:
        """The report's plots as Plotly figures: "scatter" (of the columns `x` and `y`, if given),
        "scores" and, where the run has them, "method", "series" and "events"."""
        from aloof.model.reporting import figures

        return figures(self._run, x, y)

    def close(self) -> None:
        """Free any scratch data now, and not when the result is dropped. It is then of no use."""
        self._run.scored.close()
        self._first_run.scored.close()

    def _repr_html_(self) -> str:
        from aloof.model.reporting import for_notebook

        return for_notebook(self._run)


class ReasonLines:
    """What `Result.explainer` is."""

    def __init__(self, run: Run) -> None:
        self._run = run

    def lines(self, rows: Sequence[int] | Integers) -> list[str]:
        """For each of these rows, the line that `outlier_reason` would hold."""
        return [verdict.reason for verdict in self._run.verdicts(rows)]


class Model:
    """Scores later tables with the roles, scaling, groups and threshold of the fitted one.

    Examples
    --------
    >>> import aloof
    >>> model = aloof.detect([0, 1, 2, 3, 4], "zscore").model
    >>> model.score([2, 50]).is_outlier.tolist()
    [False, True]
    """

    def __init__(self, fitted: FittedModel) -> None:
        self._fitted = fitted

    def __repr__(self) -> str:
        fitted, judged = self._fitted, self._fitted.selection.judged
        return (
            f"<aloof.Model: {fitted.method.name} on {fitted.row_count:,} rows and "
            f"{judged.stop:,} columns, threshold {fitted.threshold:.6g}>"
        )

    @property
    def threshold(self) -> float:
        """The cut that later tables are held to."""
        return self._fitted.threshold

    def score(self, data: Any, *, fdr: float | None = None, **options: Any) -> Result:
        """Score another table. `options` say how to read it (`sheet`, `encoding` and so on) and
        where a large one goes (`memory`, `client`). With `fdr`, on average at most that share of
        the flags are false, if the fitted rows were clean."""
        cut = None if fdr is None else Cut(fdr=fdr)
        return Result(score_data(self._fitted, data, **options), cut)

    def update(
        self, data: Any, *, keep_last: int | None = None, keep_flagged: bool = False, **options: Any
    ) -> Self:
        """Append a table's rows and fit again, in place. `options` are those of `score`.

        The rows that the model flags are left out unless `keep_flagged`, since a few like
        incidents would hide the next. With `keep_last`, only so many of the latest rows are kept.
        """
        run = self.score(data, **options)._run
        self._fitted = updated(self._fitted, run, keep_last, keep_flagged)
        return self

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file, which contains rows of the fitted table."""
        check_destination(path, *self._fitted.inputs, is_table=False)
        write_archive(path, to_plain(self._fitted.for_saving()))


def load(path: str | os.PathLike[str], **options: Any) -> Model:
    """Read a saved model. `options` steer its searches: `threads`, `algorithm` and `device`."""
    return Model(load_fitted(path, **options))


def load_fitted(path: str | os.PathLike[str], **options: Any) -> FittedModel:
    refuse_unknown(options, option_names(SearchSettings))
    search = pick(SearchSettings, options)
    fitted = read_archive(path, lambda plain, version: from_plain(plain, version, search))
    return replace(fitted, path=str(source_name(path)))
