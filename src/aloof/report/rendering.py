"""The page, the display in a notebook, and the plots as figures."""

import os
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from aloof import __version__
from aloof.errors import AloofError
from aloof.report import content
from aloof.report.drawing import Axis, Dots, Picture
from aloof.report.figures import distribution, scatter, scatter_axes
from aloof.report.listing import Listing, json_numbers, to_draw
from aloof.report.method_figures import method_picture
from aloof.runtime.atomic import atomic_path
from aloof.table import check_destination

Result = Any

_FILES = Path(__file__).parent / "page"
_NOTEBOOK_ROWS = 10
_PLOTLY = "<plotly>"  # The script's place. No escaped text can hold a <.


def write_report(result: "Result", path: str | os.PathLike[str]) -> None:
    check_report_path(path, *result.inputs)
    script = _plotly_script().read_bytes()  # Decoding it would be a sixth of the work.
    before, _, after = _render_page(result).encode(errors="replace").partition(_PLOTLY.encode())
    with atomic_path(path) as temporary, temporary.open("wb") as file:
        file.writelines([before, script, after])


def check_report_path(path: str | os.PathLike[str], *inputs: str | None) -> None:
    # So that a slip such as `--report other.csv` cannot replace a table with a page.
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise AloofError(f"A report is a web page, so its name must end in .html; {path} does not.")
    check_destination(path, *inputs, is_table=False)


def _render_page(result: "Result") -> str:
    listing = Listing.of(result)
    dots = Dots.of(result, listing)
    axes = scatter_axes(dots)
    pictures = _pictures(dots, axes[0][1], axes[1][1])
    data = {
        "rows": listing.rows,
        "columns": listing.columns,
        "labels": listing.labels,
        "width": len(listing.names),
        "fitted": result.fitted,
        "figures": {name: picture.figure for name, picture in pictures.items()},
        "dots": (dots.rows + 1).tolist(),
        "axes": [
            {"layout": axis.layout, "values": json_numbers(to_draw(axis.values))}
            for _, axis in axes
        ],
    }
    return _template("page.html").render(
        **content.finding(result),
        **content.background(result),
        listed=listing.rows,
        by=result.model.selection.row_options.by,
        commonest=content.commonest_reasons(listing),
        pictures=pictures,
        axes=[name for name, _ in axes],
        data=data,
        style=_verbatim(_FILES / "page.css"),
        plotly=Markup(_PLOTLY),
        script=_verbatim(_FILES / "page.js"),
        version=__version__,
    )


def render_for_notebook(result: "Result") -> str:
    """Without scripts, which many notebook viewers remove."""
    return _template("notebook.html").render(
        **content.finding(result),
        listed=Listing.of(result, _NOTEBOOK_ROWS).rows,
        by=result.model.selection.row_options.by,
    )


def plotly_figures(result: "Result", x: str | None, y: str | None) -> dict[str, Any]:
    from plotly.graph_objects import Figure

    dots = Dots.of(result, Listing.of(result))
    axes = [
        usual if name is None else dots.column_axis(result.table.column(name))
        for name, (_, usual) in zip((x, y), scatter_axes(dots), strict=False)
    ]
    return {name: Figure(picture.figure) for name, picture in _pictures(dots, *axes).items()}


def _pictures(dots: Dots, x: Axis, y: Axis) -> dict[str, Picture]:
    pictures = {"scatter": scatter(dots, x, y), "scores": distribution(dots)}
    return pictures | ({"method": own} if (own := method_picture(dots)) else {})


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
        raise AloofError("The report needs Plotly. Install it with: pip install plotly")
    return Path(package.origin).parent / "package_data" / "plotly.min.js"


def _verbatim(path: Path) -> Markup:
    return Markup(path.read_text(encoding="utf-8"))
