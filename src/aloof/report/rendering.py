"""The page, the display in a notebook, and the plots as figures."""

import os
import sys
import zlib
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
from markupsafe import Markup

from aloof.errors import AloofError
from aloof.report import words
from aloof.report.data import Counts, ListedFinding, ListedRow, Report
from aloof.report.drawing import Axis, Figure, Picture, rounded, shorten
from aloof.report.figures import distribution, scatter, scatter_axes
from aloof.report.method_figures import method_figure
from aloof.report.time_figures import Chart, curve_chart, events_overview
from aloof.runtime.atomic import atomic_path
from aloof.runtime.version import VERSION
from aloof.table import check_destination

_FILES = Path(__file__).parent / "page"
_SCRIPTS = ("common.js", "lists.js", "export.js", "plots.js", "chosen.js", "main.js")
_PLOTLY = "<plotly>"  # The script's place. No escaped text can hold a <.
_FINDINGS_WITHOUT_SCRIPTS = 100


class Page(NamedTuple):
    parts: Sequence[bytes]

    @property
    def size(self) -> int:
        return sum(map(len, self.parts))

    def write(self, path: str | os.PathLike[str]) -> None:
        with atomic_path(path) as temporary, temporary.open("wb") as file:
            file.writelines(self.parts)


def check_report_path(path: str | os.PathLike[str], *inputs: str | None) -> None:
    # So that a slip such as `--report other.csv` cannot replace a table with a page.
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise AloofError(
            "bad-destination",
            "A report is a web page, so its name must end in .html; {path} does not.",
            path=str(path),
        )
    check_destination(path, *inputs, is_table=False)


def render_page(report: Report) -> Page:
    counts, listing, series = report.counts, report.listing, report.series
    axes = scatter_axes(report.dots, report.background.facts["places"])
    pictures = _pictures(report, axes[0], axes[1])
    problems = words.main_problems(listing, is_fleet=bool(series and series.size > 1))
    text = _template("page.html").render(
        **_heading(counts, listing.findings[:_FINDINGS_WITHOUT_SCRIPTS], report.notes),
        **words.how_it_was_read(report.background),
        problems=problems,
        sorted_count=sum(problem.findings for problem in listing.problems),
        has_list=bool(listing.findings or listing.rows),
        pictures=pictures,
        axes=[shorten(axis.name) for axis in axes],
        data=_page_data(report, pictures, axes),
        style=_verbatim("page.css"),
        plotly=Markup(_PLOTLY),
        script=Markup("\n").join(map(_verbatim, _SCRIPTS)),
        version=VERSION,
    )
    before, _, after = text.encode(errors="replace").partition(_PLOTLY.encode())
    # Decoding Plotly would be a sixth of the work.
    return Page([before, _plotly_script().read_bytes(), after])


def render_for_notebook(
    counts: Counts, findings: Sequence[ListedFinding], notes: Sequence[str]
) -> str:
    """Without scripts, which many notebook viewers remove."""
    return _template("notebook.html").render(**_heading(counts, findings, notes))


def plotly_figures(report: Report, x: str | None, y: str | None) -> dict[str, Any]:
    from plotly.graph_objects import Figure

    axes = scatter_axes(report.dots, report.background.facts["places"])
    across, up = (
        usual if name is None else next(axis for axis in axes if axis.name == name)
        for name, usual in zip((x, y), axes, strict=False)
    )
    pictures = _pictures(report, across, up)
    if report.series and report.series.curves:
        pictures["series"] = curve_chart(report.series, report.series.curves[0]).picture
    return {name: Figure(picture.figure) for name, picture in pictures.items()}


def _heading(
    counts: Counts, findings: Sequence[ListedFinding], notes: Sequence[str]
) -> dict[str, Any]:
    return {
        "counts": counts,
        "headline": words.headline(counts),
        "lead": words.lead(counts),
        "findings": findings,
        "kinds": words.KINDS,
        "notes": notes,
    }


def _pictures(report: Report, x: Axis, y: Axis) -> dict[str, Picture]:
    """In the order of the page."""
    counts, series, findings = report.counts, report.series, report.listing.findings
    is_cut = len(findings) < counts.findings - counts.known
    pictures = {
        "events": series and events_overview(series, findings, is_cut),
        # With findings, each shows its own series.
        "series": None
        if findings or not (series and series.curves)
        else curve_chart(series, series.curves[0]).picture,
        "method": report.picture and method_figure(report.picture),
        "scatter": scatter(report.dots, x, y),
        "scores": distribution(report.histogram),
    }
    return {name: picture for name, picture in pictures.items() if isinstance(picture, Picture)}


def _page_data(report: Report, pictures: dict[str, Picture], axes: list[Axis]) -> dict[str, Any]:
    listing, series = report.listing, report.series
    figures = {name: picture.figure for name, picture in pictures.items()}
    # The page fills these in from the axes that are chosen.
    traces = [trace | {"x": [], "y": []} for trace in figures["scatter"]["data"]]
    figures["scatter"] = figures["scatter"] | {"data": traces}
    of_finding, of_row = (series.curve_of_finding, series.curve_of_row) if series else ({}, {})
    # All that the page's saved state can refer to.
    names = [axis.name for axis in axes] + [column.name for column in listing.columns]
    choices = names, listing.problems, listing.findings
    return {
        "fingerprint": zlib.crc32(ascii(choices).encode()),
        "counts": report.counts._replace(chosen_cut={})._asdict(),
        "kinds": {kind: own._asdict() for kind, own in words.KINDS.items()},
        "problems": [
            problem._asdict() | {"columns": None, "groups": None} for problem in listing.problems
        ],
        "findings": [
            _finite(own)._asdict() | {"curve": of_finding.get(own.number)}
            for own in listing.findings
        ],
        "rows": [
            _finite(row)._asdict()
            | {"similar": row.similar and row.similar._asdict(), "curve": of_row.get(row.number)}
            for row in listing.rows
        ],
        "columns": [column._asdict() for column in listing.columns],
        "width": listing.width,
        "others": listing.others,
        "areOthersFitted": listing.are_others_fitted,
        "isFleet": bool(series and series.size > 1),
        "figures": figures,
        "curves": [_packed(curve_chart(series, own)) for own in series.curves] if series else [],
        "dots": report.dots.numbers.tolist(),
        "axes": [
            {"name": shorten(axis.name), "layout": axis.layout}
            | {
                "values": (
                    axis if axis.is_date else axis._replace(values=rounded(axis.values))
                ).at()
            }
            for axis in axes
        ],
    }


def _finite(scored: ListedFinding | ListedRow) -> ListedFinding | ListedRow:
    """JSON has no infinity."""
    return scored._replace(score=min(max(scored.score, -sys.float_info.max), sys.float_info.max))


def _packed(chart: Chart) -> dict[str, Any]:
    """The times are the largest part, so the lines that share them leave them to the first."""
    title, caption, drawn = chart.picture
    first, *others = drawn["data"]
    traces: list[Figure] = [own | {"x": None} if own["x"] is first["x"] else own for own in others]
    figure = drawn | {"data": [first, *traces]}
    return {"title": title, "caption": caption, "figure": figure, "windows": chart.windows}


@cache
def _template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_FILES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {
        "separators": (",", ":"),
        "allow_nan": False,
        "ensure_ascii": False,
    }
    environment.filters["commas"] = "{:,}".format
    return environment.get_template(name)


def _plotly_script() -> Path:
    """Found without importing Plotly, which the page does not otherwise need."""
    package = find_spec("plotly")
    if package is None or package.origin is None:
        raise AloofError(
            "needs-plotly", "The report needs Plotly. Install it with: pip install plotly"
        )
    return Path(package.origin).parent / "package_data" / "plotly.min.js"


def _verbatim(name: str) -> Markup:
    return Markup((_FILES / name).read_text(encoding="utf-8"))
