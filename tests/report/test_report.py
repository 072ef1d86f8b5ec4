"""The report: as text and figures, and in headless Chromium where that is installed."""

import json
import re
import shutil
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import aloof
from aloof.cli import run
from support.birds import birds, with_cell
from support.contract import EVERY_METHOD, sample_rows

FLIPPER, MASS = "Flipper (mm)", "Mass (g)"
MARKUP = "</script><b>x</b><!--&amp;%{y}"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="module")
def table():
    odd = with_cell(with_cell(birds(), 0, FLIPPER, 222.0), 4, MASS, 37_500.0)
    return odd.with_columns(pl.Series("Ring ID", [f"B{row}" for row in range(len(odd))]))


@pytest.fixture(scope="module")
def result(table):
    return aloof.detect(table, top=12)


def page_data(result, folder):
    result.report(folder / "report.html")
    text = (folder / "report.html").read_text(encoding="utf-8")
    return json.loads(re.search(r'id="data">(.*?)</script>', text)[1])


def test_the_listed_rows_are_the_flagged_ones_with_their_explanations(result, tmp_path):
    data = page_data(result, tmp_path)
    assert [row["number"] - 1 for row in data["rows"]] == result.ranked(12).tolist()
    for row in data["rows"]:
        explanation = result.explain(row["number"] - 1)
        assert row["reason"] == explanation.text
        assert [number - 1 for number in row["similar"]] == explanation.similar_rows
        cell, column = row["cells"][4], data["columns"]["4"]
        values = [column["values"][place] for place in cell["values"]]
        assert values == [explanation.values[MASS], *explanation.similar_values[MASS]]


@pytest.mark.parametrize("cut", [{}, {"top": 40}, {"threshold": 1e9}, {"threshold": -1e9}])
def test_the_histogram_counts_every_row_on_its_own_side_of_the_cut(result, cut):
    recut = result.with_threshold(**cut)
    normal, flagged = recut.figures()["scores"].data
    assert (sum(normal.y), sum(flagged.y)) == ((~recut.is_outlier).sum(), recut.is_outlier.sum())
    assert max(normal.x, default=-np.inf) < recut.threshold < min(flagged.x, default=np.inf)


def test_the_scatter_plot_takes_the_columns_asked_for(result, table):
    figure = result.figures(x="Bill (mm)", y=FLIPPER)["scatter"]
    assert figure.layout.yaxis.title.text == FLIPPER
    for trace in figure.data:
        assert list(trace.y) == table[FLIPPER][np.array(trace.customdata) - 1].to_list()


@pytest.mark.parametrize(("method", "options"), EVERY_METHOD)
def test_every_method_has_a_report_for_fitted_and_for_new_rows(method, options, tmp_path):
    table = pl.DataFrame(sample_rows(), ["x0", "x1", "x2"])
    fitted = aloof.detect(table, method, top=1, **options)
    for result in (fitted, fitted.model.score(table[-20:] + 0.125)):
        first = page_data(result, tmp_path)["rows"][0]
        assert first["reason"] == result.explain(result.ranked(1)[0]).text
        assert result.figures().keys() >= {"scatter", "scores"}


@pytest.mark.parametrize(
    "columns",
    [
        {"x": [5.0] * 9},
        {"x": [1.0, 2.5]},
        {"x": [0.5, 1, 2, 3, 4, 1e308, -1e308], "y": [1e-300, 0, 0, 0, None, 2e-300, 3e-300]},
        {"a": ["u", "v"] * 30 + ["w"], "b": ["p", "q"] * 30 + ["p"]},
    ],
)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_awkward_tables_have_reports(columns, tmp_path):
    result = aloof.detect(pl.DataFrame(columns, strict=False))
    assert page_data(result, tmp_path)["rows"][0]["number"] == result.ranked(1)[0] + 1


def test_a_table_of_which_no_row_can_be_scored_has_a_report(table, tmp_path):
    result = aloof.detect(table, by="Species").model.score(with_cell(table[:1], 0, "Species", "?!"))
    assert page_data(result, tmp_path)["rows"] == []
    assert "the model does not know the group" in result._repr_html_()


def test_the_page_of_a_wide_table_with_many_outliers_is_bounded(tmp_path):
    rows = np.random.default_rng(0).normal(size=(3000, 60))
    rows[:1200:2, 59] = 50 + rows[:1200:2, 0]
    result = aloof.detect(rows, "knn", contamination=0.5)
    data = page_data(result, tmp_path)
    assert (tmp_path / "report.html").stat().st_size < 10e6
    for row in data["rows"]:
        assert set(row["blamed"]) <= {cell["column"] for cell in row["cells"]}


def test_a_notebook_shows_the_finding_without_scripts(table):
    shown = aloof.detect(table.rename({MASS: MARKUP}), top=2)._repr_html_()
    assert "2 of the 300 rows stand out." in shown
    assert "&lt;/script&gt;&lt;b&gt;x&lt;/b&gt;" in shown and "script>" not in shown


def test_the_command_line_writes_reports_and_never_over_a_table(table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table.write_csv("birds.csv")
    table[1:4].write_csv("later.csv")
    assert run(["detect", "birds.csv", "--top", "2", "--report", "a.html", "--save", "m"]) == 0
    assert run(["score", "m", "later.csv", "--report", "b.html"]) == 0
    assert "2 of the 300 rows in birds.csv stand out." in (tmp_path / "a.html").read_text("utf-8")
    assert "None of the 3 rows in later.csv stands out." in (tmp_path / "b.html").read_text("utf-8")
    assert run(["detect", "birds.csv", "--report", "later.csv"]) == 2
    assert pl.read_csv("later.csv").height == 3


def test_nothing_of_the_report_is_imported_unless_it_is_asked_for():
    code = "import sys, aloof.cli.display, aloof.model.fit, aloof.model.explaining"
    loaded = subprocess.check_output(
        [sys.executable, "-c", f"{code}; print(*sys.modules)"], text=True
    )
    assert not {"aloof.report.rendering", "jinja2", "plotly"} & set(loaded.split())


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a result's report. Any console message, error or request then fails the test."""
    page, trouble, path = browser.new_page(), [], tmp_path / "report.html"
    page.set_default_timeout(180_000)  # A busy machine is no failure.
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(str(error)))
    page.on("request", lambda sent: sent.url == path.as_uri() or trouble.append(sent.url))

    def open_report(result, width=1280):
        result.report(path)
        page.set_viewport_size({"width": width, "height": 1400})
        page.goto(path.as_uri())
        return page

    yield open_report
    page.close()
    assert trouble == []


def hover_over_the_oddest(page):
    box = (
        page.locator("#scatter .scatterlayer .trace").nth(1).locator(".point").first.bounding_box()
    )
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    return page.locator("#scatter .hovertext").text_content()


def test_a_reader_can_sort_find_choose_and_hover(show, result):
    page = show(result)
    assert page.inner_text("h1") == "12 of the 300 rows stand out."
    assert page.inner_text("#chosen-title") == "B4 beside its similar rows"
    assert f"B4row 5, score {result.scores[4]:.3g}{MASS} 37500" in hover_over_the_oddest(page)

    numbers = (np.flatnonzero(result.is_outlier) + 1).astype(str).tolist()
    for expected in (numbers, numbers[::-1]):
        page.click("#listing th[data-sort=number]")
        assert page.locator("#listing .row").all_inner_texts() == expected
    page.fill("#filter", "222")
    page.locator("#listing tbody tr:visible").click()
    first = result.explain(0).reasons[0]
    cells = page.locator("#cells .blamed td").all_inner_texts()
    assert cells[:3] == [FLIPPER, "222", f"{first.low:g} to {first.high:g}"]
    assert page.locator("#similar tbody tr").count() == 13

    page.locator("#scatter select").last.select_option("Score")
    assert page.text_content("#scatter .ytitle").startswith("Score")
    assert page.evaluate("plots[0].data[2].y[0]") == pytest.approx(result.scores[0], abs=1e-4)
    titles = page.eval_on_selector_all("#scatter .modebar-btn", "all => all.map(b => b.ariaLabel)")
    assert len(titles) == 4 and not re.search("share|cloud", " ".join(titles), re.IGNORECASE)


def test_markup_in_a_cell_or_a_header_shows_as_text(show, table):
    marked = with_cell(table, 4, "Ring ID", MARKUP).rename({MASS: f"质量{MARKUP}"})
    marked = marked.with_columns(pl.col("Species").replace("Middle", MARKUP))
    page = show(aloof.detect(marked), width=380)
    assert page.locator("#listing .name").first.inner_text() == MARKUP
    assert page.inner_text("#chosen-title") == f"{MARKUP} beside its similar rows"
    assert page.locator("#cells td").all_inner_texts()[:6:5] == [f"质量{MARKUP}", MARKUP]
    page.locator("#scatter select").first.select_option(f"质量{MARKUP}")
    assert page.text_content("#scatter .xtitle").startswith(f"质量{MARKUP}")
    page.locator("#scatter .plot").scroll_into_view_if_needed()
    assert hover_over_the_oddest(page).startswith(MARKUP)
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


PICTURES = {
    "peaks": {},
    "angle": {"n_neighbors": 20},
    "db": {"radius": 2, "max_count": 3, "scale": "none", "columns": ["x0", "x1"]},
    "spatial": {"coordinates": "x1,x2"},
}


def pictured(method, **more):
    table = pl.DataFrame(sample_rows(), ["x0", "x1", "x2"])
    if "by" in more:
        table = table.with_columns(half=pl.Series(["even", "odd"] * len(table))[: len(table)])
    result = aloof.detect(table, method, **(PICTURES[method] | more))
    return result, {trace.name: trace for trace in result.figures()["method"].data}


def test_the_decision_graph_has_each_row_at_its_density_and_stars_the_centres():
    result, traces = pictured("peaks")
    detector = result._run.model.detectors[()]
    state, distinct_rows = detector.fit.state, detector.index.inverse
    for trace in traces.values():
        at = distinct_rows[np.array(trace.customdata, int) - 1]
        assert (list(trace.x), list(trace.y)) == (list(state["rho"][at]), list(state["delta"][at]))
    stars = distinct_rows[np.array(traces["Cluster centre"].customdata) - 1]
    assert sorted(stars) == sorted(state["centres"])


def test_the_gap_lies_between_the_flagged_factors_and_the_others():
    result, traces = pictured("angle")
    (gap,) = result.figures()["method"].layout.shapes
    assert (gap.y0, gap.y1) == pytest.approx((max(traces["Flagged"].y), min(traces["Normal"].y)))


def test_each_row_lies_in_a_cell_whose_colour_agrees_with_its_verdict():
    result, traces = pictured("db")
    cells = {name.partition(":")[0]: trace for name, trace in traces.items() if ":" in name}
    for (x, y, _), is_outlier in zip(sample_rows(), result.is_outlier, strict=True):
        (colour,) = (
            colour
            for colour, bars in cells.items()
            for left, base, height in zip(bars.x, bars.base, bars.y, strict=True)
            if left <= x < left + bars.width and base <= y < base + height
        )
        assert colour in (("White", "Yellow") if is_outlier else ("White", "Pink", "Red"))


def test_the_map_shades_the_rows_of_the_oddest_group_by_their_value():
    result, traces = pictured("spatial", by="half")
    rows = np.array(traces["Normal"].customdata) - 1
    assert set(rows % 2) == {result.ranked(1)[0] % 2}
    drawn = [traces["Normal"].marker.color, traces["Normal"].x, traces["Normal"].y]
    assert np.array_equal(np.transpose(drawn), sample_rows()[rows])


@pytest.mark.parametrize("method", PICTURES)
def test_each_picture_is_drawn_in_the_browser(show, method):
    assert show(pictured(method)[0]).locator("#method .point").count() > len(sample_rows())
