"""The page in headless Chromium, where that is installed, on a desktop, a phone and paper."""

import csv
import shutil
from datetime import datetime

import numpy as np
import polars as pl
import pytest

import aloof
from aloof.table.write.text import guarded
from support.ledger import with_cells
from support.reports import MARKUP, faulty_fleet, faulty_ledger, pictured

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
NO_GPU = ["--disable-gpu", "--disable-software-rasterizer"]  # Imitating one takes seconds.
DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 380, "height": 700}
DEVICES = {
    "desktop": {"viewport": DESKTOP},
    "phone": {"viewport": PHONE, "has_touch": True, "is_mobile": True},
}
LINES, CHOSEN = "#list tbody tr", "#list tr[aria-selected=true]"
TYPED = ["=1+1", "-2+3 is my guess", "@home", 'two\nlines,\t"quoted"', "-12.5", MARKUP]
# The middle of each flagged mark on the screen, with its number.
MARKS = """name => {
  const plot = document.querySelector(`#${name} .plot`);
  const marks = [...plot.querySelectorAll(".scatterlayer .trace")].flatMap((group) => {
    const trace = plot.data[group.__data__[0].trace.index];
    return trace.meta ? [...group.querySelectorAll(".point")].map((point) => [point, trace]) : [];
  });
  return marks.map(([point, trace]) => {
    const box = point.getBoundingClientRect();
    return [trace.customdata[point.__data__.i], box.x + box.width / 2, box.y + box.height / 2];
  });
}"""
CROPPED = """[...document.querySelectorAll("td, .main-svg, .scroll, .sideways")].filter((part) => {
  const hidden = [part.scrollWidth - part.clientWidth, part.scrollHeight - part.clientHeight];
  return part.getBoundingClientRect().right > innerWidth + 1 || Math.max(...hidden) > 8;
}).map((part) => part.outerHTML.slice(0, 80))"""


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=QUIET + NO_GPU)


@pytest.fixture(scope="module")
def trouble():
    return []


@pytest.fixture(autouse=True)
def _no_message_error_or_request(trouble):
    yield
    seen, trouble[:] = trouble[:], []
    assert seen == []


@pytest.fixture(scope="module")
def show(browser, trouble, tmp_path_factory):
    """Opening a tab and loading Plotly are most of the cost, so each device has one tab."""
    folder, tabs, shown = tmp_path_factory.mktemp("pages"), {}, {}

    def new_tab(device):
        # Far from Greenwich, so that a time which moved with the reader would show.
        context = browser.new_context(timezone_id="Pacific/Auckland", **DEVICES[device])
        context.grant_permissions(["clipboard-read", "clipboard-write"])
        page, own = context.new_page(), (folder / f"{device}.html").as_uri()
        page.set_default_timeout(180_000)  # A busy machine is no failure.
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(str(error)))
        page.on("request", lambda sent: sent.url == own or trouble.append(sent.url))
        return page

    def open_report(result, device="desktop"):
        page = tabs[device] = tabs.get(device) or new_tab(device)
        if shown.get(device) is not result:
            result.report(path := folder / f"{device}.html")
            page.reload() if device in shown else page.goto(path.as_uri())
            shown[device] = result
        return page

    return open_report


@pytest.fixture(scope="module")
def table():
    cells = {(3 + 10 * turn, "remark"): text for turn, text in enumerate(TYPED)}
    cells |= {(13, "price"): None, (7, "order"): MARKUP}
    return with_cells(faulty_ledger(), cells).rename({"quantity": f"数量{MARKUP}"})


@pytest.fixture(scope="module")
def result(table):
    return aloof.detect(table, top=165)


@pytest.fixture
def page(show, result):
    page = show(result)
    page.evaluate("change(FIRST_STATE); scrollTo(0, 0); getSelection().removeAllRanges()")
    return page


def choose_axes(page, across=None, up=None):
    for select, name in zip(page.locator("#scatter select").all(), (across, up), strict=True):
        if name:
            select.select_option(name)
    page.locator("#scatter .plot").scroll_into_view_if_needed()


def column(page, title):
    place = page.locator("#list th").all_text_contents().index(title) + 1
    return page.locator(f"#list td:nth-child({place})").all_text_contents()


def is_as_wide_as_the_screen(page):
    return page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]


def test_the_first_screen_names_the_problems_and_each_filters_the_list(page, result):
    tiles = page.locator(".tile")
    for words in ("weight is -999", "Bostn", "Broken rule in total"):
        box = tiles.filter(has_text=words).bounding_box()
        assert box["y"] + box["height"] < 800
    assert page.locator(LINES).count() == len(result.findings)
    tiles.filter(has_text="Bostn").click()
    assert page.locator(LINES).count() == 1 and "Bostn" in page.inner_text("#about")
    assert page.inner_text("#status").startswith("1 finding under “Typo in city”")


def test_a_row_shows_and_is_found_by_any_of_its_cells(page, table):
    page.fill("#search", "ref 21x")
    assert "Filtered to the 1 with “ref 21x”" in page.inner_text("#status")
    page.click(LINES)
    shown = page.locator("#cells td:nth-child(2) span").all_text_contents()
    assert sorted(shown) == sorted(table.cast(pl.String).row(21))
    assert page.inner_text("#cells .blamed small") == "expected Boston"


def test_a_cut_list_says_so_and_dates_sort_as_dates(page):
    page.click("[data-list=rows]")
    assert "165 flagged rows, the worst first. The first 50 are shown" in page.inner_text("#status")
    page.click("#more")
    for is_falling in (False, True):
        page.get_by_role("button", name="day", exact=True).click()
        days = [datetime.strptime(day, "%d/%m/%Y") for day in column(page, "day")]
        assert len(days) == 165 and days == sorted(days, reverse=is_falling)


def test_a_stated_range_agrees_with_the_rows_listed_or_says_that_it_is_trimmed(page):
    page.locator(LINES).filter(has_text="similar rows have").first.click()
    stated = page.locator("#cells tr").filter(has=page.get_by_text("price", exact=True))
    place = page.locator("#similar th").all_text_contents().index("price") + 1
    listed = sorted(
        page.locator(f"#similar td:nth-child({place})").all_text_contents()[1:], key=float
    )
    assert stated.locator("td").nth(2).inner_text() == f"{listed[0]} to {listed[-1]}"
    is_whole = page.locator("#cells .blamed td").nth(2).inner_text() in page.inner_text("#about")
    assert is_whole or "trimmed" in page.inner_text("#key")


def test_the_download_and_a_copy_keep_text_as_text(page, table):
    page.locator(".tile", has_text="-999").click()
    page.click("[data-list=rows]")
    with page.expect_download() as started:
        page.click("#download")
    assert started.value.suggested_filename == "rows-150-of-165.csv"
    with started.value.path().open(encoding="utf-8-sig", newline="") as file:
        saved = {int(line["row"]): line for line in csv.DictReader(file)}
    safe = guarded(pl.Series(TYPED)).to_list()
    assert [saved[4 + 10 * turn]["remark"] for turn in range(len(TYPED))] == safe
    assert safe[0] == "'=1+1" and list(saved[4])[1 : 1 + table.width] == table.columns

    page.click("#copy")
    page.get_by_text("Copied 150").wait_for()
    lines = page.evaluate("navigator.clipboard.readText()").splitlines()
    assert len(lines) == 151 and {line.count("\t") for line in lines} == {len(saved[4]) - 1}
    page.evaluate("getSelection().selectAllChildren(document.querySelector('#list tbody'))")
    page.keyboard.press("Control+C")
    assert page.evaluate("navigator.clipboard.readText()").splitlines() == lines[1:51]
    assert "\t'=1+1\t" in lines[1]


def test_flagged_marks_win_over_normal_ones_and_a_click_scrolls_nothing(page):
    page.fill("#search", "Bostn")
    choose_axes(page, "price", "day")
    top, marks = page.locator("#scatter .plot").bounding_box()["y"], page.evaluate(MARKS, "scatter")
    places = np.array(marks)[:, 1:]
    alone = [m for m in marks if np.sort(np.hypot(*(places - m[1:]).T))[1] > 4]
    for number, x, y in alone[::20]:
        page.mouse.move(x + 1, y)
        page.locator("#scatter .hovertext", has_text=f"Row {number:,},").wait_for()
        page.mouse.click(x + 1, y)
        assert f"(row {number:,})" in page.inner_text("#row h3")
        assert f"(row {number:,})" in page.inner_text("#scatter .remark")
        assert page.locator("#scatter .plot").bounding_box()["y"] == pytest.approx(top, abs=1)
        assert page.locator(CHOSEN).count() == 1
    assert len(alone) > 100


def test_a_row_that_cannot_be_drawn_is_said_to_be_so(page):
    choose_axes(page, "price", "total")
    page.click("[data-list=rows]")
    page.fill("#search", "A-00013")
    page.click(LINES)
    assert "(row 14) can't be drawn here: it has no usable value in price" in page.inner_text(
        "#scatter .remark"
    )


def test_one_axis_keeps_its_zoom_and_back_restores_the_view(page):
    def view():
        titles = [page.text_content(f"#scatter .{axis}title") for axis in "xy"]
        selects = [select.input_value() for select in page.locator("#scatter select").all()]
        return titles, selects, page.inner_text("#row h3"), page.inner_text(CHOSEN)

    def ranges():
        return page.eval_on_selector(
            "#scatter .plot", "p => [p.layout.xaxis.range, p.layout.yaxis.range]"
        )

    choose_axes(page, "price", "weight")
    box, whole = page.locator("#scatter .nsewdrag").bounding_box(), ranges()
    page.mouse.move(box["x"] + 100, box["y"] + 50)
    page.mouse.down()
    page.mouse.move(box["x"] + 250, box["y"] + 150, steps=3)
    page.mouse.up()
    zoomed, before = ranges(), view()
    choose_axes(page, up="total")
    assert ranges()[0] == zoomed[0] != whole[0] and ranges()[1][1] > 2000
    page.locator(LINES).nth(2).click()
    after = view()
    page.go_back()
    page.go_back()
    assert view() == before != after


def test_the_keyboard_chooses_with_the_arrows_and_not_with_tab(page):
    page.locator("#list th button").last.focus()
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("ArrowDown")
    assert page.inner_text("#about h2").startswith("Finding 3")
    page.keyboard.press("Tab")
    assert page.evaluate("!document.activeElement.closest('#list')")
    page.keyboard.press("Shift+Tab")
    assert page.locator(f"{CHOSEN}:focus .rank").inner_text() == "3"
    page.get_by_role("button", name="Rows", exact=True).press("Enter")
    assert page.locator(f"{LINES} .extent").first.inner_text() == "150 rows"
    assert page.evaluate("document.activeElement.textContent") == "Rows"


def test_markup_shows_as_text_and_no_button_uploads_anything(page):
    page.locator(LINES).filter(has_text=MARKUP).first.click()
    assert page.inner_text("#row h3").startswith(MARKUP)
    choose_axes(page, f"数量{MARKUP}", "total")
    assert page.text_content("#scatter .xtitle").startswith(f"数量{MARKUP}")
    page.mouse.move(*next(mark[1:] for mark in page.evaluate(MARKS, "scatter") if mark[0] == 8))
    page.locator("#scatter .hovertext", has_text=MARKUP).wait_for()
    titles = page.eval_on_selector_all("#scatter .modebar-btn", "all => all.map(b => b.ariaLabel)")
    assert len(titles) == 4 and not any(
        "share" in t.lower() or "cloud" in t.lower() for t in titles
    )


def test_on_paper_nothing_is_cropped_and_a_filter_is_stated(page):
    page.click("[data-list=rows]")
    page.fill("#search", "Denver")
    page.locator("#similar").evaluate("details => details.open = true")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 688, "height": 800})  # A4, within its margins
    try:
        assert page.evaluate(CROPPED) == [] and "with “Denver”" in page.inner_text("#status")
        assert page.is_visible("#status") and not page.is_visible("#search")
    finally:
        page.set_viewport_size(DESKTOP)
        page.emulate_media(media="screen")
        page.evaluate("dispatchEvent(new Event('afterprint'))")


def test_on_a_phone_a_swipe_scrolls_and_a_tap_chooses(show, result):
    page = show(result, "phone")
    page.tap("[data-list=rows]")
    assert is_as_wide_as_the_screen(page)
    choose_axes(page, "price", "total")
    _, x, y = next(mark for mark in page.evaluate(MARKS, "scatter") if mark[0] == 22)
    chosen = page.inner_text("#row h3")
    page.touchscreen.tap(x, y)
    page.locator("#row h3", has_text="(row 22)").wait_for()
    assert chosen != page.inner_text("#row h3")

    before, session = page.evaluate("scrollY"), page.context.new_cdp_session(page)
    for step, kind in enumerate(["touchStart", *["touchMove"] * 6, "touchEnd"]):
        points = [] if kind == "touchEnd" else [{"x": x, "y": y - 20 * step}]
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    page.wait_for_function("before => scrollY > before + 50", arg=before)


def test_an_event_in_the_overview_shows_its_series_around_it(show):
    result = aloof.detect(faulty_fleet())
    page = show(result, "phone")
    gap = result.findings.row(by_predicate=pl.col("kind") == "missing")[0]
    page.locator("#events .plot").scroll_into_view_if_needed()
    page.mouse.click(*next(mark[1:] for mark in page.evaluate(MARKS, "events") if mark[0] == gap))
    assert page.inner_text("#curve h3") == "kWh, in meter-m8-x" and page.is_hidden("#row")

    def layout(path):
        return page.eval_on_selector("#curve .plot", f"plot => plot.layout.{path}")

    (shade,), (start, end) = layout("shapes"), layout("xaxis.range")
    assert "2024-01-10" < start < shade["x0"] == "2024-01-21T19:30" < shade["x1"] < end
    page.click("#whole")
    assert layout("xaxis.range")[0] < "2024-01-02" and is_as_wide_as_the_screen(page)


def test_a_page_that_is_written_again_starts_afresh(show, page):
    page.locator(".tile").last.click()
    nothing_flagged = pictured("peaks")[0].with_threshold(1e9)
    show(nothing_flagged)
    assert page.locator(LINES).count() == 5 and "not beyond the cut" in page.inner_text("#reason")
    assert page.locator("#method .point").count() > len(nothing_flagged.scores)


def test_without_scripts_the_findings_can_still_be_read(browser, result, tmp_path):
    result.report(tmp_path / "report.html")
    page = browser.new_page(java_script_enabled=False)
    page.goto((tmp_path / "report.html").as_uri(), timeout=180_000)
    assert "probably a typo for Boston" in page.inner_text("noscript.card")
    assert page.is_visible("noscript.card") and page.is_hidden("#scatter")
