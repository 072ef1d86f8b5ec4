"""The plain data that `report` shows, gathered from a run in memory, on disk or on a cluster.

It takes two looks at the input: at the oddest row of each finding, and at the rows that are shown.

- `limits`      how much a page holds
- `private`     what the page must not say of rows that are not flagged
- `problems`    findings by kind and column, and which of them are listed
- `rows`        the look at the rows that are listed or drawn, and `listing` for the first
- `plots`       the dots, the histogram and the method's picture
- `curves`      the series of the listed findings
"""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from aloof.messages import some_of
from aloof.model.reporting import plots, problems
from aloof.model.reporting.curves import series_of
from aloof.model.reporting.limits import MOST_BYTES, MOST_COLUMNS, PageLimits
from aloof.model.reporting.listing import listed_rows
from aloof.model.reporting.private import private_columns, without_names
from aloof.model.reporting.rows import RowRequest, look_at
from aloof.model.run import Run
from aloof.report import data, rendering
from aloof.report.summary import describe_columns, notes_beyond
from aloof.table.forks import require_working_polars

_NOTEBOOK_FINDINGS = 10


def write_report(run: Run, path: str | os.PathLike[str]) -> None:
    rendering.check_report_path(path, *run.inputs)
    limits = PageLimits()
    # Long texts are the one thing that the limits do not foresee.
    while (page := rendering.render_page(gather(run, limits))).size > MOST_BYTES:
        if limits == (limits := limits.halved()):
            break
    page.write(path)


def figures(run: Run, x: str | None, y: str | None) -> dict[str, Any]:
    x, y = (name if name is None else run.table.column(name).name for name in (x, y))
    report = gather(
        run, PageLimits(compared_cells=0), [name for name in (x, y) if name is not None]
    )
    return rendering.plotly_figures(report, x, y)


def for_notebook(run: Run) -> str:
    findings = run.worst_findings(_NOTEBOOK_FINDINGS, with_known=False, most_names=0)
    return rendering.render_for_notebook(
        _counts(run), list(map(problems.as_listed, findings)), list(map(str, run.notes))
    )


def gather(run: Run, limits: PageLimits, axes: Sequence[str] = ()) -> data.Report:
    """`axes` are columns to offer for the scatter plot, besides the usual ones."""
    require_working_polars()
    private, width = private_columns(run), len(run.table.columns)
    most_rows = max(min(limits.rows, limits.cells // max(min(width, MOST_COLUMNS), 1)), 1)
    sorted_out = problems.sort_out(run, min(limits.findings, max(2 * most_rows // 3, 1)))
    chosen = problems.choose_rows(run, sorted_out.listed, most_rows)
    request = RowRequest.of(run, sorted_out, chosen, private, limits, axes)
    seen = look_at(run, request, plots.rows_to_draw(run, chosen, limits.dots))
    rows, columns = listed_rows(run, request, seen)

    by_number = {row.number: row for row in rows}
    findings = [
        finding._replace(group=finding.group or by_number[finding.row].group)
        if finding.rows == 1 and finding.row in by_number
        else finding
        for finding in sorted_out.listed
    ]
    listing = data.FindingList(
        problems=sorted_out.problems,
        findings=sorted(findings, key=lambda finding: finding.number),
        rows=rows,
        columns=columns,
        width=width,
        others="neighbours" if run.model.method.places else "similar rows",
        are_others_fitted=not run.is_fitted,
    )
    notes = notes_beyond(without_names(run, private), [(f.kind, f.column) for f in findings])
    return data.Report(
        counts=_counts(run),
        notes=[note.spell(as_flags=True) for note in notes],
        listing=listing,
        dots=plots.dots_of(run, request, seen, by_number, out_of=len(run.scored.ranking)),
        histogram=plots.histogram_of(run),
        background=_background(run, private),
        series=series_of(run, findings, rows, sorted_out.findings, limits),
        picture=plots.method_picture(run, request, by_number, limits.dots),
    )


def _counts(run: Run) -> data.Counts:
    source = run.table.source
    paths = [source] if isinstance(source, str) else source or []
    return data.Counts(
        # The page is made to be sent on, and a folder's name is the sender's business.
        source=some_of([Path(path).name for path in paths if path != "-"], 2),
        rows=run.row_count,
        flagged=run.outlier_count,
        unscored=sum(run.unscored_counts.values()),
        findings=len(run.findings),
        known=int(run.is_known.sum()),
        new_rows=int(run.findings.sizes[~run.is_known].sum()),
        chosen_cut={name: value for name, value in vars(run.cut).items() if value is not None},
    )


def _background(run: Run, private: frozenset[str]) -> data.Background:
    columns = [
        column | {"values": ""} if column["name"] in private else column
        for column in describe_columns(run.table, MOST_COLUMNS)
    ]
    facts, places = run.facts(), run.model.method.places
    if places and places.edges:
        facts["options"] = facts["options"] | {"edges": Path(places.edges).name}
    return data.Background(facts, run.model.method.finds, columns)
